/* GPUs that read as busy while a kernel only waits, for good. */
#include "diagnose/rule.h"

/* A collective may wait for a rank that saves or validates, so a long run needs a long silence. */
static const double SHORTEST_HANG_S = 4, LEAST_HANG_SHARE = 0.25, LONG_HANG_S = 300;
static const double SHORTEST_PROGRESS_S = 1.5, MOST_EARLIER_SPIN = 0.2;
/* Looks that are far apart, or few, may each have caught another job. */
static const double LONGEST_STEP_S = 600, FEWEST_STEPS = 4;
/* A watchdog may still log now and then. */
static const double MOST_PRINTING = 0.1;
/* Tearing a job down shows as a moment of work. */
static const double MOST_WORK_AFTER_S = 1.5;

bool gw_ends_in_spin(const gw_use *use)
{
    const gw_effort *effort = &use->gpu->effort;
    const gw_spin *spin = &effort->spin;
    return use->works && !use->crowded && !use->cut && use->gpu->step_s <= LONGEST_STEP_S &&
           spin->length_s >= GW_MAX(SHORTEST_HANG_S, FEWEST_STEPS * use->gpu->step_s) &&
           (spin->length_s >= LEAST_HANG_SHARE * use->span_s || spin->length_s >= LONG_HANG_S) &&
           effort->work_after_spin_s <= MOST_WORK_AFTER_S + use->gpu->step_s;
}

static bool made_progress(const gw_spin *spin)
{
    return spin->earlier_work_s >= SHORTEST_PROGRESS_S &&
           spin->earlier_spin_s <= MOST_EARLIER_SPIN * spin->earlier_work_s;
}

/* It has not worked since the others began to spin. */
static bool has_stopped(const gw_use *use, double since_s)
{
    return use->idle || (use->works && !use->cut && use->tail.length_s >= SHORTEST_HANG_S &&
                         use->work.to_s < since_s + MOST_WORK_AFTER_S + use->gpu->step_s);
}

static size_t rank_count(const gw_timeline *timeline)
{
    size_t ranks = 0;
    for (size_t i = 0; i < timeline->process_count; i++)
        ranks += timeline->processes[i].owner == GW_OWNER_JOB && timeline->processes[i].use_count;
    return ranks;
}

/* With no progress before it, only ranks that all stand still tell a hang from small kernels. */
static bool all_ranks_stand(const gw_diagnosis *diagnosis, double since_s)
{
    size_t standing = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if ((gw_ends_in_spin(use) && use->gpu->effort.spin.printing_s == 0) ||
            has_stopped(use, since_s))
            standing++;
        else if (use->works && !use->cut)
            return false;
    }
    /* A rank that is not seen may be the one that works. */
    const gw_ending *ending = &diagnosis->timeline->ending;
    if (gw_has_holes(diagnosis->timeline) && !ending->status && !ending->signal)
        return false;
    size_t ranks = rank_count(diagnosis->timeline);
    return ranks > 1 || (ranks == 0 && standing > 1);
}

static void describe_spin(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *use)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_spin *spin = &use->gpu->effort.spin;
    char signs[200] = "";
    if (spin->power_w.length_s > 0)
        GW_APPENDF(signs, ", at %.0f W", gw_weighted_mean(&spin->power_w));
    if (spin->power_w.length_s > 0 && use->gpu->stats[GW_POWER_LIMIT_W].count)
        GW_APPENDF(signs, " of %.0f", use->gpu->stats[GW_POWER_LIMIT_W].max);
    if (spin->sm_pct.length_s > 0)
        GW_APPENDF(signs, ", with %.0f%% of its SMs active", gw_weighted_mean(&spin->sm_pct));
    if (spin->memory_pct.length_s > 0)
        GW_APPENDF(signs, ", with memory activity at %.0f%%", gw_weighted_mean(&spin->memory_pct));
    gw_evidence(finding, "From %s on, %s read a flat 100%%%s.",
                gw_time(timeline, spin->from_s).text,
                gw_gpu_label(timeline, (size_t)(use - diagnosis->uses)).text, signs);
    if (made_progress(spin))
        gw_evidence(finding, "Before that it had worked differently, for %s.",
                    gw_time(timeline, spin->earlier_work_s).text);
    if (gw_host_knows(&timeline->host_side.sums, GW_PRINTED_KIB_S))
        gw_evidence(finding, "Meanwhile the job printed, wrote and read next to nothing.");
    if (!made_progress(spin))
        gw_evidence(finding,
                    "Processes that run very small kernels and print nothing look the same.");
    else if (timeline->ending.known && !timeline->ending.status && !timeline->ending.signal)
        gw_evidence(finding, "The job then ended well, so this may also be a last phase of very "
                             "small kernels.");
    gw_add_span(finding, spin->from_s, spin->to_s);
}

static void add_stopped_ranks(const gw_diagnosis *diagnosis, gw_finding *finding, double since_s)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (finding->gpus[i] || !has_stopped(use, since_s) || gw_is_explained(diagnosis, i))
            continue;
        gw_involve(diagnosis, finding, i, GW_WARNING,
                   use->idle ? gw_unused_s(diagnosis, i) : gw_idle_s(&use->tail));
        finding->explains[i] = true;
        gw_evidence(
            finding,
            "%s stood idle meanwhile%s: its rank is likely the one that the others wait for.",
            gw_gpu_label(diagnosis->timeline, i).text,
            !use->idle && use->activity->memory.count && use->tail.held_s < use->tail.length_s / 2
                ? ", and its process had left it"
                : "");
    }
}

/* Tasks start, and recordings are written, within a few seconds of each other. */
static void add_lost_task(const gw_timeline *timeline, gw_finding *finding, double since_s)
{
    static const double TASK_SLACK_S = 3;
    const gw_team_task *first = NULL;
    for (size_t i = 0; i < timeline->team.count; i++)
        if (!first || timeline->team.tasks[i].duration_s < first->duration_s)
            first = &timeline->team.tasks[i];
    if (first && first->duration_s < since_s + TASK_SLACK_S &&
        first->duration_s < timeline->duration_s - TASK_SLACK_S)
        gw_evidence(finding, "At %s, %s%s%s: the others may wait for it.",
                    gw_seconds(first->duration_s).text,
                    first->ending.known ? "" : "the recording of ", gw_task_label(first).text,
                    first->ending.known ? " ended" : " stops");
}

const char *gw_rule_hang(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *first = NULL;
    const char *doubt = NULL;
    bool ended_badly = timeline->ending.status || timeline->ending.signal;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_spin *spin = &use->gpu->effort.spin;
        if (!gw_ends_in_spin(use))
            continue;
        if (spin->printing_s > MOST_PRINTING * spin->length_s + use->gpu->step_s) {
            doubt =
                made_progress(spin) ? "a GPU may only spin, but the job goes on printing" : doubt;
            continue;
        }
        if (!made_progress(spin) &&
            (spin->earlier_spin_s > SHORTEST_HANG_S || !all_ranks_stand(diagnosis, spin->from_s))) {
            doubt = timeline->ending.known && !ended_badly
                        ? doubt
                        : "a GPU may only spin, but no earlier progress was seen";
            continue;
        }
        bool certain = ended_badly || (timeline->unfinished && made_progress(spin));
        gw_involve(diagnosis, finding, i, certain ? GW_ERROR : GW_WARNING, 0);
        gw_book(diagnosis, finding, i, GW_WHILE_BUSY, spin->length_s);
        first = first ? first : use;
    }
    if (!first)
        return doubt ? doubt : gw_why_no_effort(diagnosis);
    const gw_spin *spin = &first->gpu->effort.spin;
    finding->speedup_max = GW_NO_SPEEDUP;
    gw_summarise(finding, "%s spun for the last %s with no sign of progress",
                 gw_subject(diagnosis, finding).text, gw_time(timeline, spin->length_s).text);
    describe_spin(diagnosis, finding, first);
    add_lost_task(timeline, finding, spin->from_s);
    add_stopped_ranks(diagnosis, finding, spin->from_s);
    GW_COPY(finding->fix, "Most often this is a collective that one rank never entered: compare "
                          "the ranks' stacks (`py-spy dump`, "
                          "`gdb -p`), and run with NCCL_DEBUG=INFO. If it hangs from the start, "
                          "try NCCL_P2P_DISABLE=1, and check ACS and the IOMMU. "
                          "A lone process may be in a kernel that never ends.");
    return NULL;
}

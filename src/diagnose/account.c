#include "diagnose/account.h"

#include "diagnose/rule.h"

#include <string.h>

/* A gain below this is not worth a sentence. */
static const double NOTABLE_SPEEDUP = 1.05;

static bool involves(const gw_diagnosis *diagnosis, const char *id, size_t position)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (diagnosis->findings[i].gpus[position] && strcmp(diagnosis->findings[i].id, id) == 0)
            return true;
    return false;
}

/* In a log, a GPU that is empty before, after or between jobs was nobody's. */
static double logger_only_s(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    if (diagnosis->timeline->source == GW_SOURCE_RUN ||
        diagnosis->timeline->source == GW_SOURCE_TRACE || !use->works ||
        !use->activity->memory.count || use->work.held_s <= 0)
        return 0;
    double empty_s = use->tail.length_s - use->tail.held_s;
    if (!involves(diagnosis, "slow-start", position))
        empty_s += use->lead.length_s - use->lead.held_s;
    if (!use->stalls && use->gaps.held_s < use->gaps.length_s / 2)
        empty_s += use->gaps.length_s - use->gaps.held_s;
    /* A few moments more or less are not worth a second length in the verdict. */
    return empty_s > 0.15 * use->activity->whole.length_s ? empty_s : 0;
}

/* A GPU that stayed empty in a log is nobody's; so it is left out, unless all did. */
static gw_totals add_up(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool any_used = false;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        any_used |= diagnosis->uses[i].works || diagnosis->uses[i].idle;
    gw_totals sum = {0};
    bool counted[GW_MAX_TEAM_GPUS] = {0};
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_stretch *whole = &use->activity->whole;
        if (!gw_is_ours(use) || use->inseparable || whole->length_s <= 0 ||
            (any_used && !use->works && !use->idle)) {
            sum.empty_gpus += gw_is_left_empty(diagnosis, i);
            continue;
        }
        sum.gpus++;
        counted[i] = true;
        double empty_s = logger_only_s(diagnosis, i);
        sum.logger_only_s = GW_MAX(sum.logger_only_s, empty_s);
        sum.length_s += whole->length_s - empty_s;
        sum.busy_s += whole->busy_s;
        sum.longest_s = GW_MAX(sum.longest_s, whole->length_s - empty_s);
    }
    sum.nodes = timeline->team.count ? gw_node_count(timeline, counted) : 1;
    return sum;
}

/* The lead or tail of a job that we saw begin or end, where it is too short for a finding. */
static double ordinary_end_s(const gw_diagnosis *diagnosis, bool lead)
{
    const gw_timeline *timeline = diagnosis->timeline;
    double length_s = 0;
    if (timeline->source != GW_SOURCE_RUN || (lead ? timeline->attached : timeline->unfinished))
        return 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (use->works && !involves(diagnosis, lead ? "slow-start" : "idle-tail", i) &&
            (lead || !gw_is_explained(diagnosis, i)))
            length_s += gw_idle_s(lead ? &use->lead : &use->tail);
    }
    return length_s;
}

static double book(gw_diagnosis *diagnosis, const char *cause, double gpu_s)
{
    if (gpu_s > 0)
        diagnosis->account[diagnosis->account_count++] = (gw_booking){cause, gpu_s};
    return GW_MAX(gpu_s, 0);
}

/* As if the loss went away, and nothing else then became the limit. */
static double bound_on_speedup(const gw_diagnosis *diagnosis, const gw_finding *finding)
{
    double own_s = 0, others_s = 0, lost_s = finding->lost_gpu_s;
    bool larger_batch_helps =
        strcmp(finding->id, "host-bound") == 0 || strcmp(finding->id, "small-batch") == 0;
    bool any_own_works = false;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        bool works = use->works || (finding->booked_s[i][GW_IN_GAPS] > 0);
        any_own_works |= finding->gpus[i] && works;
        /* A larger batch also fills the SMs that were empty while kernels ran. */
        if (finding->gpus[i] && larger_batch_helps && use->gpu->effort.sm_pct.integral > 0)
            lost_s += use->work.busy_s * GW_MAX(1 - gw_per_busy(&use->gpu->effort.sm_pct) / 100, 0);
        if (finding->gpus[i])
            own_s += works ? use->span_s : gw_unused_s(diagnosis, i);
        else if (works)
            others_s += use->span_s;
    }
    /* Idle GPUs are worth what the job would gain by spreading its work over them. */
    double whole_s = any_own_works ? own_s : others_s > 0 ? own_s + others_s : 0;
    return lost_s > 0 && whole_s > 1.001 * lost_s ? whole_s / (whole_s - lost_s) : GW_NO_SPEEDUP;
}

static void state_speedup(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    if (finding->speedup_max == 0)
        finding->speedup_max = bound_on_speedup(diagnosis, finding);
    if (finding->speedup_max >= NOTABLE_SPEEDUP)
        GW_APPENDF(finding->fix, " At best %.*fx faster.", finding->speedup_max < 9.95,
                   finding->speedup_max);
}

gw_totals gw_keep_account(gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_totals sum = add_up(diagnosis);
    double working_s = sum.busy_s;
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        for (size_t gpu = 0; gpu < timeline->gpu_count; gpu++)
            working_s -= diagnosis->findings[i].booked_s[gpu][GW_WHILE_BUSY];
    sum.working_s = working_s;
    double booked_s = book(diagnosis, "working", working_s);
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        booked_s += book(diagnosis, diagnosis->findings[i].id, diagnosis->findings[i].lost_gpu_s);
        state_speedup(diagnosis, &diagnosis->findings[i]);
    }
    double allotted_s = timeline->source == GW_SOURCE_RUN
                            ? (double)(sum.gpus + sum.empty_gpus) * timeline->duration_s
                            : sum.length_s;
    booked_s +=
        book(diagnosis, "start-up", GW_MIN(ordinary_end_s(diagnosis, true), allotted_s - booked_s));
    booked_s += book(diagnosis, "shut-down",
                     GW_MIN(ordinary_end_s(diagnosis, false), allotted_s - booked_s));
    diagnosis->allotted_gpu_s = GW_MAX(allotted_s, booked_s);
    book(diagnosis, "unexplained", diagnosis->allotted_gpu_s - booked_s);
    return sum;
}

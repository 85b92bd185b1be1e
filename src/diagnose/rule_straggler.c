/* Ranks that wait for the slowest, mostly with GPUs that read as busy meanwhile. */
#include "diagnose/barrier.h"
#include "diagnose/lock_step.h"
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

static const double WARN_SLOWER = 0.8, SLOWER_CLOCK = 0.82;

const char *gw_why_no_effort(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_stat *stats = use->gpu->stats;
        if (use->works && use->activity->peak_util_pct >= GW_WAITERS_PCT &&
            !stats[GW_SM_ACTIVE_PCT].count &&
            !(stats[GW_POWER_W].count && stats[GW_POWER_LIMIT_W].count))
            return "needs SM activity, or power with its limit";
    }
    return gw_why_no_pace(diagnosis);
}

static size_t position_of(const gw_diagnosis *diagnosis, const gw_use *use)
{
    return (size_t)(use - diagnosis->uses);
}

static const char *command_on(const gw_timeline *timeline, size_t position)
{
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        if (process->owner == GW_OWNER_JOB && process->use_count == 1 &&
            process->uses->gpu == position && process->command)
            return process->command;
    }
    return NULL;
}

/* One GPU that differs from several is telling. Of just two, each may run a model of its own.
 * Ranks of one launch often differ in their arguments, so that is no sign among them. */
static bool is_surely_lock_step(const gw_diagnosis *diagnosis, const gw_use *slow,
                                const gw_hold_up *found)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *peer = found->waiter;
    const char *own = command_on(timeline, position_of(diagnosis, slow)),
               *other = command_on(timeline, position_of(diagnosis, peer));
    const gw_team_task *task = gw_task_of_gpu(timeline, position_of(diagnosis, slow));
    bool ranked = task && task->rank != GW_NO_RANK;
    bool independent = !ranked && own && other && strcmp(own, other) != 0;
    bool lags = gw_paced_pct(slow) < GW_WAITERS_PCT ||
                gw_busy_clock_mhz(slow->gpu) < SLOWER_CLOCK * gw_busy_clock_mhz(peer->gpu);
    return found->waiters > 1 || (gw_are_alike(slow, peer) && lags && !independent);
}

/* What the host's side did while a GPU rested. `metric` compares one task with another. */
static const struct {
    const char *did, *figure, *fix;
    gw_metric metric;
} HOST_STATES[GW_HOST_STATE_COUNT] = {
    [GW_HOST_SHORT_OF_CORES] = {"queued for CPU cores", "cores' worth of queueing",
                                "Give that task as many cores as the others: check its CPU "
                                "binding, and what else runs on that node.",
                                GW_QUEUED_CORES},
    [GW_HOST_READING] = {"waited for storage", "threads blocked on a file system",
                         "Check that node's path to the storage, or copy the data to a local disk.",
                         GW_BLOCKED_TASKS},
    [GW_HOST_LOADING] = {"had loaders that could not keep up", "cores for loading",
                         "Even out the shards of the data, or give that task more loaders.",
                         GW_LOADER_CORES},
    [GW_HOST_FEEDING] = {"computed flat out in the thread that feeds it", "cores for that thread",
                         NULL, GW_THREAD_CORES},
};

/* Only a task with one working GPU has host figures that are that rank's own. */
static bool has_own_host(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (i != position && diagnosis->uses[i].works &&
            gw_task_of_gpu(timeline, i) == gw_task_of_gpu(timeline, position))
            return false;
    return true;
}

static void blame_host(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *slow,
                       const gw_use *peer)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t position = position_of(diagnosis, slow);
    const gw_host_sums *own = &gw_host_side_of(timeline, position)->sums,
                       *other = &gw_host_side_of(timeline, position_of(diagnosis, peer))->sums;
    bool is_own = has_own_host(diagnosis, position);
    for (gw_host_state state = 0; state < GW_HOST_STATE_COUNT; state++) {
        gw_metric metric = HOST_STATES[state].metric;
        if (!HOST_STATES[state].did || !gw_mostly_waits_on(slow, state) ||
            (state == GW_HOST_FEEDING && !is_own))
            continue;
        gw_phrase figures = {""};
        if (own != other && gw_host_knows(own, metric) && gw_host_knows(other, metric))
            figures = gw_phrasef(": %.2f %s, where the other had %.2f", gw_host_mean(own, metric),
                                 HOST_STATES[state].figure, gw_host_mean(other, metric));
        gw_evidence(finding, "While it rested, %s %s%s.", own != other ? "its task" : "the job",
                    HOST_STATES[state].did, figures.text);
        if (is_own)
            GW_COPY(finding->fix, HOST_STATES[state].fix);
        return;
    }
    if (is_own)
        gw_explain_wait(diagnosis, finding, slow->work.from_s, slow->work.to_s);
}

static void blame_gpu(gw_finding *finding, const gw_use *slow, const gw_use *peer)
{
    static const char CHECK[] = "Leave that GPU out, or have its cooling and power checked.",
                      SHARE[] = "Give every rank the same amount of work.";
    double own_mhz = gw_busy_clock_mhz(slow->gpu), other_mhz = gw_busy_clock_mhz(peer->gpu);
    if (gw_models_differ(&slow->gpu->names, &peer->gpu->names)) {
        gw_evidence(finding, "Its model is %s, and the other's %s.", slow->gpu->names.name,
                    peer->gpu->names.name);
        GW_COPY(finding->fix, "Ask for GPUs of one model, or give the slower ones less work.");
    } else if (own_mhz > 0 && other_mhz > 0) {
        gw_evidence(finding, "Its SM clock averaged %.0f MHz, and the other's %.0f.", own_mhz,
                    other_mhz);
        GW_COPY(finding->fix, own_mhz < SLOWER_CLOCK * other_mhz ? CHECK : SHARE);
    } else {
        GW_COPY(finding->fix, "If that GPU's clock is lower than the others', leave it out or have "
                              "it checked. Otherwise give every rank the same amount of work.");
    }
}

static void say_why_slow(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *slow,
                         const gw_use *peer, bool by_gpu)
{
    if (by_gpu) {
        blame_gpu(finding, slow, peer);
        return;
    }
    blame_host(diagnosis, finding, slow, peer);
    if (finding->fix[0])
        return;
    GW_APPENDF(finding->fix,
               "Find what that rank's host side does that the others' does not: logging or saving "
               "on one rank, a costlier shard of the data, or fewer cores.%s",
               diagnosis->timeline->job_traits & GW_TRAIT_PYTHON
                   ? " `gpuwhy attach --stacks PID` shows the line."
                   : "");
}

static gw_phrase effort_text(const gw_use *use)
{
    const gw_effort *effort = &use->gpu->effort;
    gw_phrase text = gw_phrasef("%.0f%% utilisation", gw_paced_pct(use));
    if (effort->sm_pct.length_s > 0)
        GW_APPENDF(text.text, " with %.0f%% SM activity", gw_weighted_mean(&effort->sm_pct));
    else if (effort->power_w.length_s > 0)
        GW_APPENDF(text.text, " at %.0f W", gw_weighted_mean(&effort->power_w));
    return text;
}

static bool may_be_slow(const gw_diagnosis *diagnosis, const gw_use *use)
{
    /* One rank that saves for all is a checkpoint. */
    return use->works && !use->crowded && gw_paced_s(use) >= GW_SHORTEST_PACE_S &&
           !gw_is_explained(diagnosis, position_of(diagnosis, use)) &&
           (gw_paced_pct(use) >= GW_WAITERS_PCT || !gw_mostly_waits_on(use, GW_HOST_WRITING));
}

static void add_slow(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *use,
                     gw_severity severity)
{
    size_t position = position_of(diagnosis, use);
    gw_involve(diagnosis, finding, position, severity, 0);
    gw_book(diagnosis, finding, position, GW_IN_GAPS, INFINITY);
    gw_book(diagnosis, finding, position, GW_BETWEEN_KERNELS, INFINITY);
}

static void name_straggler(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_team_task *task = gw_task_of_gpu(diagnosis->timeline, position);
    gw_phrase label = gw_gpu_label(diagnosis->timeline, position);
    gw_phrase pid =
        finding->pid_count == 1 ? gw_phrasef(" (PID %d)", finding->pids[0]) : (gw_phrase){""};
    bool is_rank = task && task->rank != GW_NO_RANK && has_own_host(diagnosis, position);
    if (is_rank)
        gw_summarise(finding, "the other ranks wait for rank %d, which has %s%s", task->rank,
                     label.text, pid.text);
    else
        gw_summarise(finding, "the other ranks wait for the one on %s%s", label.text, pid.text);
    if (task && !is_rank && task->rank != GW_NO_RANK)
        GW_APPENDF(finding->summary, ", a process of rank %d's task", task->rank);
    else if (task && !is_rank)
        GW_APPENDF(finding->summary, ", recorded in %s", basename(task->file));
}

static void name_several(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *slow)
{
    gw_phrase named = gw_rank_subject(diagnosis, finding);
    bool one_node = gw_node_count(diagnosis->timeline, finding->gpus) == 1;
    finding->headline = one_node ? "One node holds up the others." : "Some ranks hold up the rest.";
    gw_summarise(finding, "the other ranks wait for %s%s%s", named.text[0] ? named.text : "those",
                 named.text[0] ? ", with " : " on ", gw_subject(diagnosis, finding).text);
    if (one_node)
        GW_APPENDF(finding->fix, " All are on %s: have that node checked, or leave it out.",
                   slow->gpu->names.host);
}

/* Those that the same ranks wait for as well. */
static void add_fellows(const gw_ranks *ranks, gw_finding *finding, const gw_use *slow,
                        const gw_use *waiter)
{
    const gw_diagnosis *diagnosis = ranks->diagnosis;
    const gw_timeline *timeline = diagnosis->timeline;
    size_t count = 1;
    for (const gw_use *use = diagnosis->uses; use < diagnosis->uses + timeline->gpu_count; use++) {
        if (use == slow || !may_be_slow(diagnosis, use) || gw_waits_for(ranks, use, slow) ||
            !gw_waits_for(ranks, waiter, use))
            continue;
        add_slow(diagnosis, finding, use, GW_INFO);
        count++;
    }
    if (count > 1)
        name_several(diagnosis, finding, slow);
}

/* The finding names the slow GPUs alone, though most of the loss is the others'. */
static void report_straggler(const gw_ranks *ranks, gw_finding *finding, const gw_use *slow,
                             const gw_hold_up *found)
{
    const gw_diagnosis *diagnosis = ranks->diagnosis;
    const gw_timeline *timeline = diagnosis->timeline;
    size_t position = position_of(diagnosis, slow);
    bool sure = is_surely_lock_step(diagnosis, slow, found);
    add_slow(diagnosis, finding, slow, sure && found->share <= WARN_SLOWER ? GW_WARNING : GW_INFO);
    if (!sure)
        finding->headline = "One rank may hold up the other.";
    finding->share = gw_book_waiting_ranks(diagnosis, finding, position);
    name_straggler(diagnosis, finding, position);
    gw_evidence(finding,
                "%s read %s. The others read like %s, %s. If they are ranks in lock step, they "
                "spin in a collective for about %.0f%% of the time, which counts as busy.",
                gw_gpu_label(timeline, position).text, effort_text(slow).text,
                gw_gpu_label(timeline, position_of(diagnosis, found->waiter)).text,
                effort_text(found->waiter).text, 100 * (1 - found->share));
    gw_add_span(finding, slow->work.from_s, slow->work.to_s);
    say_why_slow(diagnosis, finding, slow, found->waiter, gw_paced_pct(slow) >= GW_WAITERS_PCT);
    if (timeline->team.count)
        add_fellows(ranks, finding, slow, found->waiter);
}

static void book_barrier(const gw_diagnosis *diagnosis, gw_finding *finding,
                         const gw_barrier *found)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (found->parts[i] == GW_HOLDS_UP)
            gw_involve(diagnosis, finding, i, found->waiters > 1 ? GW_WARNING : GW_INFO, 0);
        if (found->parts[i] == GW_NO_PART || (found->parts[i] == GW_HOLDS_UP && found->by_gpu))
            continue;
        double lost_s = (1 - found->share) * gw_paced_s(use);
        lost_s -= gw_book(diagnosis, finding, i, GW_IN_GAPS, lost_s);
        gw_book(diagnosis, finding, i, GW_BETWEEN_KERNELS, lost_s);
    }
    finding->share = 1 - found->share;
    finding->speedup_max = 1 / (1 - finding->share * gw_paced_s(found->slow) / found->slow->span_s);
}

static void report_barrier(const gw_diagnosis *diagnosis, gw_finding *finding,
                           const gw_barrier *found)
{
    const gw_use *slow = found->slow, *waiter = found->waiter;
    book_barrier(diagnosis, finding, found);
    if (found->waiters == 1)
        finding->headline = "One rank may hold up the other.";
    name_straggler(diagnosis, finding, position_of(diagnosis, slow));
    gw_evidence(finding,
                "%s read %s. The others read like %s, %s, and %s. If they are ranks in lock step, "
                "they wait at a barrier for about %.0f%% of the time.",
                gw_gpu_label(diagnosis->timeline, position_of(diagnosis, slow)).text,
                effort_text(slow).text,
                gw_gpu_label(diagnosis->timeline, position_of(diagnosis, waiter)).text,
                effort_text(waiter).text,
                found->by_gpu ? "ended with it" : "their hosts had nothing to do",
                100 * finding->share);
    gw_add_span(finding, slow->work.from_s, slow->work.to_s);
    say_why_slow(diagnosis, finding, slow, waiter, found->by_gpu);
    if (found->slow_count > 1)
        name_several(diagnosis, finding, slow);
}

const char *gw_rule_straggler(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    gw_ranks ranks = gw_ranks_of(diagnosis);
    gw_hold_up worst = {.share = 1};
    const gw_use *slowest = NULL;
    size_t working = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        working += use->works;
        if (!may_be_slow(diagnosis, use))
            continue;
        gw_hold_up found = gw_hold_up_by(&ranks, use);
        if (found.share < worst.share) {
            worst = found;
            slowest = use;
        }
    }
    if (slowest) {
        report_straggler(&ranks, finding, slowest, &worst);
        return NULL;
    }
    gw_barrier barrier;
    if (gw_find_barrier(diagnosis, &barrier)) {
        report_barrier(diagnosis, finding, &barrier);
        return NULL;
    }
    if (gw_has_holes(diagnosis->timeline))
        return "the others may wait for a rank whose recording is missing or cut";
    return working > 1 ? gw_why_no_effort(diagnosis) : gw_why_no_pace(diagnosis);
}

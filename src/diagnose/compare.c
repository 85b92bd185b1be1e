#include "diagnose/compare.h"

#include <math.h>
#include <string.h>

/* Two runs of the same steps agree in their working time to within this. */
static const double SAME_WORK = 0.15, SAME_LENGTH = 0.15;
/* Shares of the time that the prediction said could be saved. */
static const double CAME = 0.75, PARTLY = 0.2;
static const double NOTABLE_SPEEDUP = 1.05;

static gw_change *change_for(gw_comparison *comparison, const char *cause)
{
    for (size_t i = 0; i < comparison->change_count; i++)
        if (strcmp(comparison->changes[i].cause, cause) == 0)
            return &comparison->changes[i];
    gw_change *change = &comparison->changes[comparison->change_count++];
    change->cause = cause;
    return change;
}

static void list_changes(gw_comparison *comparison)
{
    change_for(comparison, "working");
    for (int side = 0; side < 2; side++) {
        const gw_diagnosis *run = comparison->runs[side];
        for (size_t i = 0; i < run->finding_count; i++)
            change_for(comparison, run->findings[i].id)->findings[side] = &run->findings[i];
    }
    for (int side = 0; side < 2; side++) {
        const gw_diagnosis *run = comparison->runs[side];
        for (size_t i = 0; i < run->account_count; i++) {
            gw_change *change = change_for(comparison, run->account[i].cause);
            change->gpu_s[side] = run->account[i].gpu_s;
            change->share[side] = run->account[i].gpu_s / run->allotted_gpu_s;
        }
    }
}

static bool is_whole_job(const gw_timeline *timeline)
{
    return timeline->ending.known && !timeline->ending.status && !timeline->ending.signal;
}

/* From first work to last, since start-up weighs more in a shorter run. */
static double working_share(const gw_comparison *comparison, int side)
{
    static const char *const ENDS[] = {"start-up", "shut-down", "slow-start", "idle-tail"};
    double share = 1;
    for (size_t i = 0; i < comparison->change_count; i++)
        if (gw_is_among(comparison->changes[i].cause, ENDS, GW_COUNT(ENDS)))
            share -= comparison->changes[i].share[side];
    return share > 0 ? comparison->changes->share[side] / share : 0;
}

static void measure(gw_comparison *comparison)
{
    const gw_timeline *before = comparison->runs[0]->timeline,
                      *after = comparison->runs[1]->timeline;
    const gw_change *working = comparison->changes;
    const gw_finding *target = comparison->target;
    if (working->gpu_s[0] <= 0 || working->gpu_s[1] <= 0)
        return;
    /* A fix that makes the kernels themselves faster shortens the working time too. */
    bool faster_kernels =
        target && (target->lost_gpu_s == 0 || gw_starts_with(target->id, "small-") ||
                   gw_starts_with(target->id, "host-") || gw_starts_with(target->id, "launch-"));
    bool same_work = fabs(working->gpu_s[1] - working->gpu_s[0]) <= SAME_WORK * working->gpu_s[0];
    bool whole = is_whole_job(before) && is_whole_job(after) && after->duration_s > 0;
    bool same_length =
        fabs(after->duration_s - before->duration_s) <= SAME_LENGTH * before->duration_s;
    comparison->by_duration =
        whole &&
        (same_work || (faster_kernels && !same_length && after->duration_s < before->duration_s));
    /* Whole jobs that differ in both work and length may have other steps, or slower kernels. */
    if (comparison->by_duration)
        comparison->speedup = before->duration_s / after->duration_s;
    else if ((!whole || same_length) && !(target && target->lost_gpu_s == 0) &&
             !comparison->runs[0]->too_short && !comparison->runs[1]->too_short)
        comparison->speedup = working_share(comparison, 1) / working_share(comparison, 0);
}

/* From or to no work at all, there is no ratio to give. */
static bool word_lack_of_work(gw_comparison *comparison)
{
    const gw_change *working = comparison->changes;
    bool before = working->gpu_s[0] > 0, after = working->gpu_s[1] > 0;
    const gw_diagnosis *idle = comparison->runs[before];
    bool known = idle->allotted_gpu_s > 0 && !idle->too_short;
    for (size_t i = 0; i < idle->finding_count; i++)
        known |= strcmp(idle->findings[i].id, "never-used") == 0;
    if (before == after || !known)
        return false;
    GW_APPENDF(comparison->verdict,
               after ? "the GPU did no work before, and now works for %.0f%% of the time."
                     : "the GPU worked for %.0f%% of the time before, and now does no work.",
               100 * working->share[after]);
    return true;
}

static void word_verdict(gw_comparison *comparison)
{
    static const char *const outcomes[] = {[GW_GAIN_CAME] = "came",
                                           [GW_GAIN_PARTLY] = "came in part",
                                           [GW_GAIN_MISSING] = "did not come"};
    const gw_change *working = comparison->changes;
    double speedup = comparison->speedup;
    bool slower = speedup < 1 / NOTABLE_SPEEDUP;
    if (word_lack_of_work(comparison))
        return;
    const gw_diagnosis *const *runs = comparison->runs;
    if (speedup <= 0 && (runs[0]->allotted_gpu_s <= 0 || runs[1]->allotted_gpu_s <= 0))
        GW_APPENDF(comparison->verdict,
                   "these runs do not show how the speed changed: %s a GPU's work over time.",
                   runs[0]->allotted_gpu_s > 0   ? "the second does not show"
                   : runs[1]->allotted_gpu_s > 0 ? "the first does not show"
                                                 : "neither shows");
    else if (speedup <= 0)
        GW_APPENDF(comparison->verdict,
                   "these runs do not show how the speed changed: the GPU worked for %s in one and "
                   "%s in the other. Compare runs of the same steps, or of the same length.",
                   gw_time(comparison->runs[0]->timeline, working->gpu_s[0]).text,
                   gw_time(comparison->runs[1]->timeline, working->gpu_s[1]).text);
    else if (!comparison->by_duration)
        GW_APPENDF(comparison->verdict,
                   "the working share went from %.0f%% to %.0f%%, which with the same kernels is "
                   "%.1fx %s.",
                   100 * working_share(comparison, 0), 100 * working_share(comparison, 1),
                   slower ? 1 / speedup : speedup, slower ? "slower" : "the pace");
    else if (fmax(speedup, 1 / speedup) < NOTABLE_SPEEDUP)
        GW_COPY(comparison->verdict, "the job took as long as before.");
    else
        GW_APPENDF(comparison->verdict, "the job ran %.1fx %s.", fmax(speedup, 1 / speedup),
                   speedup > 1 ? "faster" : "slower");
    if (comparison->gain)
        GW_APPENDF(comparison->verdict, " The gain predicted for %s, at best %.1fx, %s.",
                   comparison->target->id, comparison->target->speedup_max,
                   outcomes[comparison->gain]);
}

const char *gw_change_status(const gw_comparison *comparison, const gw_change *change)
{
    if (change->findings[0] && change->findings[1])
        return "remains";
    if (!change->findings[0] && !change->findings[1])
        return "";
    const gw_diagnosis *without = comparison->runs[!change->findings[1]];
    for (size_t i = 0; i < without->unchecked_count; i++)
        if (strcmp(without->unchecked[i].id, change->cause) == 0)
            return change->findings[1] ? "not checked before" : "not checked";
    return change->findings[1] ? "new" : "gone";
}

void gw_compare(const gw_diagnosis *before, const gw_diagnosis *after, gw_comparison *comparison)
{
    *comparison = (gw_comparison){.runs = {before, after}};
    list_changes(comparison);
    /* The one that was worked on is the first that shrank; if none did, the first. */
    for (size_t i = 0; i < comparison->change_count; i++) {
        const gw_change *change = &comparison->changes[i];
        if (!change->findings[0] || change->findings[0]->speedup_max < NOTABLE_SPEEDUP)
            continue;
        bool shrank = !change->findings[1] || change->share[1] < 0.8 * change->share[0];
        if (!comparison->target || shrank)
            comparison->target = change->findings[0];
        if (shrank)
            break;
    }
    measure(comparison);
    if (comparison->target && comparison->speedup > 0) {
        double saved = (1 - 1 / comparison->speedup) / (1 - 1 / comparison->target->speedup_max);
        comparison->gain = saved >= CAME     ? GW_GAIN_CAME
                           : saved >= PARTLY ? GW_GAIN_PARTLY
                                             : GW_GAIN_MISSING;
    }
    word_verdict(comparison);
}

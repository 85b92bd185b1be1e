#include "diagnose/use.h"

/* Fewer samples than this, or less of the run than this, support no verdict. */
static const uint64_t FEWEST_SAMPLES = 4;
static const double SHORTEST_COVER_S = 9.5, LEAST_COVER = 0.6;
/* Where work is at twice the pause threshold, a sample below that threshold is no work. Faint noise
 * can drag the mean down, so bursts this high count too. Either way they must be most of the work.
 */
static const double STRONG_LEVEL_PCT = 2 * GW_PAUSE_PCT, STRONG_BURST_PCT = 50, STRONG_SHARE = 0.7;
/* A screen, or a process that only polls, flickers within this. */
static const double NOISE_PEAK_PCT = 5, NOISE_MEAN_PCT = 2.5;
/* Work this small beside the gap that follows or precedes it is loading or saving, not the job. */
static const double BLIP_SHARE_OF_WORK = 0.05, BLIP_SHARE_OF_GAP = 0.2;
/* jobstats calls 15% or less bad. Below a third of that, even regular work is a heartbeat. */
static const double IDLE_WORK_SHARE = 0.15, HEARTBEAT_SHARE = 0.05;
/* jobstats calls five idle minutes unused; a shorter run is judged by its share. */
static const double LONG_HOLD_S = 300, LEAST_HOLD_SHARE = 0.25;
static const double SHORTEST_WORK_S = 2;
/* One or two pauses are not a rhythm, but this much of the run is still waste. */
static const double LONG_PAUSE_SHARE = 1.0 / 3, SHORTEST_LONG_PAUSE_S = 5;
static const double CROWDED_SHARE = 0.1;

static gw_claim claim_of_unclaimed(unsigned traits, const gw_gpu *gpu)
{
    const gw_unclaimed *use = &gpu->unclaimed;
    const gw_stat *memory = &use->memory_mib;
    bool has_cuda = traits & GW_TRAIT_LIBCUDA;
    bool proved_without_cuda = !has_cuda && traits & GW_TRAIT_MAPS_READ;
    bool freed = use->seen_after_end && memory->count &&
                 memory->max - use->after_end_mib >= GW_CONTEXT_MIB &&
                 use->after_end_mib < memory->min + GW_CONTEXT_MIB;
    bool left = use->seen_after_end && use->listed && !use->listed_after_end;
    /* With a stranger still on the GPU, there is no telling whose the work was. */
    if (freed || left)
        return has_cuda && use->after_end_mib < GW_DESKTOP_MIB ? GW_PROBABLY_THE_JOBS
                                                               : GW_MAYBE_THE_JOBS;
    bool rose = memory->count && memory->max - memory->min >= GW_CONTEXT_MIB;
    /* Whoever it is, it was there before and after the job and did nothing. */
    bool inert = use->listed_after_end && !rose && gpu->device.samples &&
                 gpu->device.peak_util_pct <= GW_PAUSE_PCT;
    return (use->samples || rose) && !proved_without_cuda && !inert ? GW_MAYBE_THE_JOBS
                                                                    : GW_NOT_THE_JOBS;
}

static gw_claim claim_of(const gw_timeline *timeline, size_t position, gw_ordinal ordinal)
{
    const gw_gpu *gpu = timeline->gpus[position];
    const gw_team_task *task = gw_task_of_gpu(timeline, position);
    /* A profiler lists the node's other GPUs too. */
    if (timeline->source == GW_SOURCE_TRACE && !gpu->samples)
        return GW_NOT_THE_JOBS;
    if (timeline->source != GW_SOURCE_RUN || gpu->job_held)
        return GW_THE_JOBS;
    /* Where the driver names one of the job's processes, it would name the rest. */
    for (size_t i = 0; !task && i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->job_held)
            return GW_NOT_THE_JOBS;
    if ((task && task->names_processes) || gpu->names.mig_enabled || timeline->snapshot)
        return GW_NOT_THE_JOBS;
    gw_claim claim = claim_of_unclaimed(task ? task->traits : timeline->job_traits, gpu);
    /* The job may have changed its variables since it started, but that is no proof. */
    if (!ordinal.known)
        return claim == GW_PROBABLY_THE_JOBS ? GW_MAYBE_THE_JOBS : GW_NOT_THE_JOBS;
    return claim;
}

static const char *why_unmeasured(const gw_timeline *timeline, const gw_use *use)
{
    const gw_gpu *gpu = use->gpu;
    double covered_s = use->activity->whole.length_s;
    if (gpu->stats[GW_UTIL_PCT].count * 2 <= gpu->samples - (gpu->samples > 0)) {
        if (gpu->names.parent_uuid[0] || gpu->names.mig_enabled)
            return "the driver gives no utilisation under MIG";
        if (gpu->no_util >= GW_LOST)
            return "for most of the time, reading utilisation failed with an error";
        if (timeline->source != GW_SOURCE_RUN)
            return "all or most rows of the log lack a utilization.gpu value";
        return "the driver gave no utilisation";
    }
    if (use->inseparable)
        return "others use the GPU too, and the driver gives no figures per process";
    if (use->activity->samples < FEWEST_SAMPLES ||
        (covered_s < SHORTEST_COVER_S && covered_s < LEAST_COVER * timeline->duration_s) ||
        covered_s <= 0)
        return "there are too few samples";
    return NULL;
}

static double level_of(const gw_stretch *work)
{
    return work->length_s > 0 ? 100 * work->busy_s / work->length_s : 0;
}

static void move_gap(gw_use *use, const gw_stretch *gap, gw_stretch *into)
{
    gw_stretch_extend(into, gap);
    use->gaps.length_s -= gap->length_s;
    use->gaps.busy_s -= gap->busy_s;
    use->gaps.held_s -= gap->held_s;
    use->gaps.large_s -= gap->large_s;
    gw_idleness_entry *entry = &use->idleness.entries[gap->host_state];
    entry->gap_idle_s -= gw_idle_s(gap);
    entry->gap_length_s -= gap->length_s;
    entry->gap_count -= entry->gap_count > 0;
}

/* Loading a model or saving one shows as a blip; the long gap beside it is start-up or tail. */
static void absorb_blips(gw_use *use)
{
    const gw_rhythm *rhythm = use->rhythm;
    double work_s = rhythm->work.length_s;
    for (size_t i = 0; i < rhythm->kept_count; i++) {
        const gw_stretch *gap = &rhythm->kept[i];
        /* A gap like all the others is a stall, however little work came before it. */
        if (rhythm->gap_count > 2 && gap->length_s < 0.3 * rhythm->gaps.length_s)
            continue;
        double blip_s = GW_MIN(BLIP_SHARE_OF_WORK * work_s + use->gpu->step_s,
                               BLIP_SHARE_OF_GAP * gap->length_s);
        double before_s = gap->work_before_s, after_s = work_s - before_s;
        if (before_s <= blip_s && after_s > 2 * before_s)
            move_gap(use, gap, &use->lead);
        else if (after_s <= blip_s && before_s > 2 * after_s)
            move_gap(use, gap, &use->tail);
    }
}

/* The typical gap is one of those that cost the most, not one of the commonest. */
static void find_stalls(gw_use *use)
{
    const gw_gap_class *classes = use->rhythm->classes;
    size_t costliest = 0, count = 0;
    for (size_t i = 1; i < GW_GAP_CLASSES; i++)
        if (classes[i].count > 1 && classes[i].length_s > classes[costliest].length_s)
            costliest = i;
    double length_s = 0, first_s = use->rhythm->gaps.to_s, last_s = 0;
    for (size_t i = costliest ? costliest - 1 : 0; i < GW_GAP_CLASSES; i++) {
        if (!classes[i].count || (i > costliest + 1 && count > 1))
            continue;
        count += classes[i].count;
        length_s += classes[i].length_s;
        first_s = GW_MIN(first_s, classes[i].first_s);
        last_s = GW_MAX(last_s, classes[i].last_s);
    }
    if (count < 2 || use->gaps.length_s <= 0)
        return;
    use->stall_count = count;
    use->stall_s = length_s / (double)count;
    use->period_s = (last_s - first_s) / (double)(count - 1);
    /* A faint job's readings flicker between zero and a little from one sample to the next. */
    bool resolved = use->rhythm == &use->activity->strong ||
                    (use->stall_s >= 3 * use->gpu->step_s && use->level_pct > GW_PAUSE_PCT);
    use->stalls = resolved && length_s >= use->gaps.length_s / 3;
}

/* In a run of about two periods, one of the two gaps is the lead or the tail. */
static void find_two_stalls(gw_use *use)
{
    const gw_stretch *gap = use->rhythm->kept;
    if (use->rhythm != &use->activity->strong || use->rhythm->gap_count != 1 ||
        use->gaps.length_s <= 0)
        return;
    double before_s = gap->work_before_s, after_s = use->work.length_s - before_s;
    gw_stretch *end = use->tail.length_s >= use->lead.length_s ? &use->tail : &use->lead;
    if (GW_MIN(before_s, after_s) < 0.7 * GW_MAX(before_s, after_s) ||
        end->length_s < 0.25 * gap->length_s || end->length_s > 1.5 * gap->length_s)
        return;
    use->stalls = true;
    use->stall_count = 2;
    use->stall_s = gap->length_s;
    use->period_s = gap->length_s + use->work.length_s / 2;
    gw_stretch_extend(&use->gaps, end);
    *end = (gw_stretch){0};
}

/* A log does not say whose memory it shows: a level that was always there is not the job's. */
static void discount_baseline(const gw_timeline *timeline, gw_use *use)
{
    const gw_stat *memory = &use->activity->memory;
    gw_stretch *parts[] = {&use->lead, &use->work, &use->gaps, &use->tail};
    bool has_baseline = use->activity == &use->gpu->device && memory->count &&
                        memory->min >= GW_CONTEXT_MIB && memory->min < GW_DESKTOP_MIB;
    use->maybe_desktop = has_baseline && timeline->source != GW_SOURCE_RUN &&
                         memory->max - memory->min < GW_CONTEXT_MIB;
    for (size_t i = 0; i < GW_COUNT(parts); i++) {
        if (has_baseline && memory->max >= GW_DESKTOP_MIB)
            parts[i]->held_s = parts[i]->large_s;
        use->held_s += parts[i]->held_s;
    }
    use->span_s = use->activity->whole.length_s;
    if (timeline->source != GW_SOURCE_RUN && memory->count && use->work.length_s > 0)
        use->span_s -=
            use->lead.length_s - use->lead.held_s + use->tail.length_s - use->tail.held_s;
}

/* A logger that outlives its jobs shows the GPU empty between them, and one on a shared node may
 * show it resting for days. No loop stalls like that. */
static bool lies_between_jobs(const gw_timeline *timeline, const gw_use *use)
{
    static const double EMPTY_GAP_S = 60, ANY_GAP_S = 6 * 3600;
    bool is_log = timeline->source == GW_SOURCE_GPU_LOG || timeline->source == GW_SOURCE_APPS_LOG;
    bool emptied =
        use->work.held_s > use->work.length_s / 2 && use->gaps.held_s < use->gaps.length_s / 2;
    return is_log && !timeline->untimed && use->stall_s >= (emptied ? EMPTY_GAP_S : ANY_GAP_S);
}

static bool is_idle(const gw_use *use)
{
    double held_s = use->held_s, work_s = use->work.length_s;
    if (held_s < GW_MIN(LEAST_HOLD_SHARE * use->span_s, LONG_HOLD_S) ||
        work_s > IDLE_WORK_SHARE * held_s)
        return false;
    /* Real work at one end of the run is a slow start or an idle tail. */
    double one_end_s = GW_MAX(use->lead.held_s, use->tail.held_s);
    if (work_s >= SHORTEST_WORK_S && one_end_s > 0.8 * (held_s - work_s))
        return false;
    return !use->stalls || use->stall_count < 3 || work_s < HEARTBEAT_SHARE * held_s;
}

static bool has_long_pause(const gw_use *use)
{
    double held_s = use->gaps.held_s, share = held_s / use->span_s;
    return use->works && !use->stalls && !use->crowded && !use->cut &&
           held_s >= SHORTEST_LONG_PAUSE_S &&
           use->gaps.length_s >= 3 * use->gpu->step_s * (double)use->rhythm->gap_count &&
           (share >= LONG_PAUSE_SHARE || (share >= IDLE_WORK_SHARE && held_s >= LONG_HOLD_S));
}

static void split(const gw_timeline *timeline, gw_use *use)
{
    const gw_activity *activity = use->activity;
    bool strong = (level_of(&activity->faint.work) >= STRONG_LEVEL_PCT ||
                   level_of(&activity->strong.work) >= STRONG_BURST_PCT) &&
                  activity->strong.work.busy_s > STRONG_SHARE * activity->whole.busy_s;
    bool noise =
        activity->peak_util_pct <= NOISE_PEAK_PCT && level_of(&activity->whole) <= NOISE_MEAN_PCT;
    const gw_rhythm *rhythm = strong || noise ? &activity->strong : &activity->faint;
    use->rhythm = rhythm;
    use->idleness = rhythm->idleness;
    gw_idleness_close(&use->idleness);
    use->lead = rhythm->lead;
    use->work = rhythm->work;
    use->gaps = rhythm->gaps;
    use->tail = rhythm->tail;
    use->level_pct = level_of(&use->work);
    absorb_blips(use);
    find_stalls(use);
    find_two_stalls(use);
    discount_baseline(timeline, use);
    use->stalls &= !lies_between_jobs(timeline, use);
    use->idle = is_idle(use);
    use->works = use->work.length_s > 0 && !use->idle;
    use->crowded = activity == &use->gpu->job &&
                   use->gpu->others_busy_s > CROWDED_SHARE * use->gpu->observed_s;
    use->long_pause = has_long_pause(use);
}

void gw_assess(const gw_timeline *timeline, const gw_ordinal *ordinals, gw_use *uses)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu *gpu = timeline->gpus[i];
        gw_use *use = &uses[i];
        *use = (gw_use){.gpu = gpu, .claim = claim_of(timeline, i, ordinals[i])};
        use->cut = timeline->team.count && gw_task_of_gpu(timeline, i)->cut;
        use->glimpsed = use->cut && gpu->last_s < LEAST_COVER * timeline->duration_s;
        use->activity = gpu->job_held ? &gpu->job : &gpu->device;
        use->inseparable = gpu->job_held && gpu->inseparable_s > CROWDED_SHARE * gpu->observed_s;
        use->unmeasured = why_unmeasured(timeline, use);
        if (gw_is_ours(use) && !use->unmeasured)
            split(timeline, use);
        if (use->cut && gw_is_ours(use) && !use->works)
            *use = (gw_use){.gpu = gpu,
                            .claim = use->claim,
                            .activity = use->activity,
                            .cut = true,
                            .unmeasured = "a task's recording stops before its GPU has worked"};
    }
}

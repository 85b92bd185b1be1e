#include "model/activity.h"

#include <math.h>

/* An idle GPU that drives a screen reads 1% now and then. */
static const double NOISE_PCT = 1;
/* Once a pause is a gap, logging or a copy (up to 20% in real logs) does not end it. */
static const double RESUME_PCT = 20;
/* Two samples at the default interval. Shorter dips are the rhythm of a step, not a stall. */
static const double SHORTEST_GAP_S = 0.35;

inline void gw_stretch_extend(gw_stretch *stretch, const gw_stretch *more)
{
    if (more->length_s <= 0)
        return;
    bool empty = stretch->length_s <= 0;
    stretch->from_s = empty ? more->from_s : GW_MIN(stretch->from_s, more->from_s);
    stretch->to_s = GW_MAX(stretch->to_s, more->to_s);
    stretch->length_s += more->length_s;
    stretch->busy_s += more->busy_s;
    stretch->held_s += more->held_s;
    stretch->large_s += more->large_s;
}

static void keep_if_long(gw_rhythm *rhythm, const gw_stretch *gap)
{
    if (rhythm->kept_count < GW_KEPT_GAPS) {
        rhythm->kept[rhythm->kept_count++] = *gap;
        return;
    }
    gw_stretch *shortest = rhythm->kept;
    for (size_t i = 1; i < GW_KEPT_GAPS; i++)
        if (rhythm->kept[i].length_s < shortest->length_s)
            shortest = &rhythm->kept[i];
    if (gap->length_s > shortest->length_s)
        *shortest = *gap;
}

static void add_gap(gw_rhythm *rhythm, gw_stretch gap)
{
    gap.work_before_s = rhythm->work.length_s;
    rhythm->gap_count++;
    gw_stretch_extend(&rhythm->gaps, &gap);
    keep_if_long(rhythm, &gap);

    int doublings = ilogb(gap.length_s / SHORTEST_GAP_S);
    gw_gap_class *class = &rhythm->classes[GW_MIN(doublings, GW_GAP_CLASSES - 1)];
    if (!class->count++)
        class->first_s = gap.from_s;
    class->last_s = gap.from_s;
    class->length_s += gap.length_s;
}

/* `tick` is NULL where the host's side is not known. */
static inline void step(gw_rhythm *rhythm, const gw_stretch *now, const gw_ticks *tick,
                        double util_pct, double pause_pct, double resume_pct)
{
    bool in_gap = rhythm->tail.length_s >= SHORTEST_GAP_S;
    if (util_pct <= (in_gap ? resume_pct : pause_pct)) {
        gw_stretch_extend(&rhythm->tail, now);
        if (tick)
            gw_idleness_pause(&rhythm->idleness, tick);
        return;
    }
    gw_resumption after = rhythm->work.length_s <= 0 ? GW_AFTER_LEAD
                          : in_gap                   ? GW_AFTER_GAP
                                                     : GW_AFTER_WORK;
    if (tick)
        rhythm->tail.host_state = gw_idleness_work(&rhythm->idleness, tick, after);
    if (rhythm->tail.length_s > 0) {
        if (after == GW_AFTER_LEAD)
            rhythm->lead = rhythm->tail;
        else if (after == GW_AFTER_GAP)
            add_gap(rhythm, rhythm->tail);
        else
            gw_stretch_extend(&rhythm->work, &rhythm->tail);
        rhythm->tail = (gw_stretch){0};
    }
    gw_stretch_extend(&rhythm->work, now);
}

static void add_part(gw_activity *activity, const gw_readings *host, gw_stretch now,
                     double util_pct)
{
    now.from_s = GW_MAX(now.to_s - now.length_s, 0);
    now.busy_s = now.length_s * util_pct * 0.01;
    gw_series_add(&activity->util_pct, now.to_s, util_pct);
    activity->peak_util_pct = GW_MAX(activity->peak_util_pct, util_pct);
    gw_stretch_extend(&activity->whole, &now);
    if (now.length_s <= 0)
        return;
    gw_ticks ticks;
    if (host)
        gw_ticks_fill(&ticks, host, now.to_s, now.length_s, util_pct);
    step(&activity->faint, &now, host ? &ticks : NULL, util_pct, NOISE_PCT, NOISE_PCT);
    step(&activity->strong, &now, host ? &ticks : NULL, util_pct, GW_PAUSE_PCT, RESUME_PCT);
}

void gw_activity_add(gw_activity *activity, const gw_sample *sample, double step_s,
                     const gw_readings *share, bool held)
{
    bool large = false;
    if (gw_has(share, GW_MEMORY_USED_MIB)) {
        double memory_mib = share->value[GW_MEMORY_USED_MIB];
        gw_series_add(&activity->memory_mib, sample->at_s, memory_mib);
        gw_stat_add(&activity->memory, memory_mib);
        large = memory_mib >= GW_DESKTOP_MIB;
    }
    if (!gw_has(share, GW_UTIL_PCT))
        return;

    activity->samples++;
    double util_pct = share->value[GW_UTIL_PCT], device_pct = sample->readings->value[GW_UTIL_PCT];
    size_t parts = sample->finer_count && device_pct > 0 ? sample->finer_count : 1;
    double part_s = step_s / (double)parts;
    gw_stretch now = {
        .length_s = part_s, .held_s = held ? part_s : 0, .large_s = large ? part_s : 0};
    for (size_t i = 0; i < parts; i++) {
        now.to_s = sample->at_s - (double)(parts - 1 - i) * part_s;
        add_part(activity, sample->host, now,
                 parts > 1 ? sample->finer_pct[i] * util_pct / device_pct : util_pct);
    }
}

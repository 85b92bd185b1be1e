/* A GPU that is busy every other second reads 0 or 100% at random in scrapes a minute apart. Idle
 * spells that short are counted with the work around them, so that they read as low use. */
#include "prometheus/job.h"

#include <stdlib.h>

/* The driver's figure covers up to a second, so scrapes this close miss little. */
static const double FINE_INTERVAL_S = 2;
/* In samples. Where shorter spells are the rule, chance also makes longer ones. */
static const double SHORTEST_SPELL = 3.5, SHORTEST_AMID_FLICKER = 16;

static void fold_end(gw_rhythm *rhythm, gw_stretch *end, double shortest_s)
{
    if (end->length_s >= shortest_s)
        return;
    gw_stretch_extend(&rhythm->work, end);
    *end = (gw_stretch){0};
}

static int longest_first(const void *first, const void *second)
{
    const gw_stretch *a = first, *b = second;
    return (a->length_s < b->length_s) - (a->length_s > b->length_s);
}

static int earliest_first(const void *first, const void *second)
{
    const gw_stretch *a = first, *b = second;
    return (a->from_s > b->from_s) - (a->from_s < b->from_s);
}

static bool is_short(const gw_gap_class *class, double shortest_s)
{
    return class->length_s < shortest_s * (double)class->count;
}

static gw_stretch part_of(gw_stretch whole, double share)
{
    whole.length_s *= share;
    whole.busy_s *= share;
    whole.held_s *= share;
    whole.large_s *= share;
    return whole;
}

static void fold_gaps(gw_rhythm *rhythm, double shortest_s)
{
    double folded_s = 0;
    for (gw_gap_class *class = rhythm->classes; class < rhythm->classes + GW_GAP_CLASSES;
         class ++) {
        if (!is_short(class, shortest_s))
            continue;
        folded_s += class->length_s;
        rhythm->gap_count -= class->count;
        *class = (gw_gap_class){0};
    }
    if (folded_s <= 0)
        return;
    double share = rhythm->gap_count ? folded_s / rhythm->gaps.length_s : 1;
    gw_stretch folded = part_of(rhythm->gaps, share);
    gw_stretch_extend(&rhythm->work, &folded);
    rhythm->gaps = part_of(rhythm->gaps, 1 - share);
    qsort(rhythm->kept, rhythm->kept_count, sizeof(gw_stretch), longest_first);
    rhythm->kept_count = GW_MIN(rhythm->kept_count, rhythm->gap_count);
    qsort(rhythm->kept, rhythm->kept_count, sizeof(gw_stretch), earliest_first);
    if (rhythm->kept_count && rhythm->kept_count == rhythm->gap_count) {
        rhythm->gaps.from_s = rhythm->kept[0].from_s;
        rhythm->gaps.to_s = rhythm->kept[rhythm->kept_count - 1].to_s;
    }
}

static void blur(gw_rhythm *rhythm, double interval_s)
{
    if (rhythm->work.length_s <= 0)
        return;
    size_t short_count = 0;
    for (size_t i = 0; i < GW_GAP_CLASSES; i++) {
        bool counts = is_short(&rhythm->classes[i], SHORTEST_SPELL * interval_s);
        short_count += counts ? rhythm->classes[i].count : 0;
    }
    bool flickers = short_count >= 3 && 5 * short_count >= rhythm->gap_count;
    /* The rarer the work is seen, the longer chance can hide it. */
    double chance = 8 * rhythm->gaps.length_s / rhythm->work.length_s;
    double shortest_s =
        interval_s * (flickers ? fmax(SHORTEST_AMID_FLICKER, fmin(chance, 100)) : SHORTEST_SPELL);
    fold_gaps(rhythm, shortest_s);
    fold_end(rhythm, &rhythm->lead, shortest_s);
    fold_end(rhythm, &rhythm->tail, shortest_s);
}

void gw_blur_timeline(gw_timeline *timeline, double interval_s)
{
    for (size_t i = 0; interval_s > FINE_INTERVAL_S && i < timeline->gpu_count; i++) {
        gw_gpu *gpu = timeline->gpus[i];
        /* A GPU may be scraped more rarely than the others. */
        double own_s =
            timeline->interval_s > interval_s ? interval_s : fmax(interval_s, gpu->step_s);
        blur(&gpu->device.faint, own_s);
        blur(&gpu->device.strong, own_s);
    }
}

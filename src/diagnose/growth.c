#include "diagnose/growth.h"

#include "diagnose/rule.h"

#include <math.h>

/* Allocators take most of what they will need in the first part of a job's work. */
static const double WARM_UP_SHARE = 0.25;
static const double SHORTEST_WINDOW_S = 5;
/* A few rises must be large to be a leak. Many small ones count if they fill the GPU in a day. */
static const int FEWEST_RISES = 3, MANY_RISES = 8;
static const double LARGE_GROWTH_SHARE = 0.2, FULL_SOON_S = 86400;
/* Two steps that make up nearly all of it are a new phase of the job. */
static const double TWO_STEPS_SHARE = 0.85;
/* A cache that is filling slows down; a leak keeps at least this much of its pace. */
static const double KEPT_PACE = 0.6;
/* Memory that is back within this share of the run was not given up. */
static const double BRIEF_SHARE = 0.012;
/* What happens within this share of the end counts as happening at the end. */
static const double END_SHARE = 0.15;

/* The least in use in each bucket, and the floor: what was never given back after it. */
typedef struct {
    double at_s[GW_SERIES_BUCKETS], low_mib[GW_SERIES_BUCKETS], floor_mib[GW_SERIES_BUCKETS];
    int count;
} course;

/* The longest stretch with memory held: a job that restarts begins anew. */
static void take_longest_hold(const gw_series *series, double from_s, double to_s, course *longest)
{
    course current = {0};
    longest->count = 0;
    for (size_t i = 0; i <= series->used; i++) {
        double at_s = (double)i * series->bucket_s;
        if (i < series->used && (!series->buckets[i].count || at_s < from_s || at_s > to_s))
            continue;
        if (i < series->used && series->buckets[i].min > 0) {
            current.at_s[current.count] = at_s;
            current.low_mib[current.count++] = series->buckets[i].min;
            continue;
        }
        if (current.count > longest->count)
            *longest = current;
        current.count = 0;
    }
}

static void bridge_brief_dips(course *memory)
{
    double *low = memory->low_mib;
    int width = (int)(BRIEF_SHARE * memory->count);
    for (int i = 1; i < memory->count; i++)
        for (int end = i + 1; low[i] < low[i - 1] && end <= i + width && end < memory->count; end++)
            if (low[end] >= low[i - 1])
                low[i] = low[i - 1];
}

static bool is_release(const course *memory, int i)
{
    return memory->low_mib[i] <= memory->low_mib[i - 1] - GW_LEAST_GROWTH_MIB;
}

static void trace_floor(course *memory)
{
    double mean_mib = 0;
    for (int i = 0; i < memory->count; i++)
        mean_mib += memory->low_mib[i] / memory->count;
    /* The release at the job's end is not part of its course. */
    while (memory->count > 1 && memory->low_mib[memory->count - 1] < 0.6 * mean_mib)
        memory->count--;
    /* Nor is what the last turn took and would have given back. */
    for (int i = memory->count - 1; i > 0 && i > (1 - END_SHARE) * memory->count; i--) {
        if (is_release(memory, i)) {
            memory->count = i + 1;
            break;
        }
    }
    for (int i = memory->count - 1; i >= 0; i--)
        memory->floor_mib[i] = i + 1 < memory->count
                                   ? GW_MIN(memory->low_mib[i], memory->floor_mib[i + 1])
                                   : memory->low_mib[i];
}

static int index_at(const course *memory, double at_s)
{
    int i = 0;
    while (i + 1 < memory->count && memory->at_s[i + 1] <= at_s)
        i++;
    return i;
}

/* In several steps, spread over the window, and still going at its end. */
static bool rises_throughout(const course *memory, int first, gw_growth *found)
{
    double first_rise_s = 0, last_rise_s = 0, widest_s = 0, largest_mib = 0, second_mib = 0;
    for (int i = first + 1; i < memory->count; i++) {
        double rise_mib = memory->floor_mib[i] - memory->floor_mib[i - 1];
        if (rise_mib <= 0)
            continue;
        if (found->rises++)
            widest_s = GW_MAX(widest_s, memory->at_s[i] - last_rise_s);
        else
            first_rise_s = memory->at_s[i];
        last_rise_s = memory->at_s[i];
        second_mib = GW_MAX(second_mib, GW_MIN(largest_mib, rise_mib));
        largest_mib = GW_MAX(largest_mib, rise_mib);
    }
    double window_s = found->to_s - found->from_s;
    return found->rises >= FEWEST_RISES && last_rise_s - first_rise_s >= window_s / 3 &&
           found->to_s - last_rise_s <= GW_MAX(END_SHARE * window_s, 1.2 * widest_s) &&
           largest_mib + second_mib <= TWO_STEPS_SHARE * (found->to_mib - found->from_mib);
}

/* The last tooth of a sawtooth also rises to the end. A leak differs in that it outlasts a release,
 * or ends above the level that earlier turns kept for any length of time. */
static bool is_more_than_a_tooth(const course *memory, int first, const gw_growth *found)
{
    double grown_mib = found->to_mib - found->from_mib;
    /* Samples that drift against a loop's period can make a floor seem to rise, but only a little.
     */
    for (int i = first + 1; i < memory->count; i++)
        if (memory->low_mib[i - 1] - memory->low_mib[i] > 2 * grown_mib)
            return false;
    int early = 0, as_high = 0;
    for (int i = first; i < memory->count; i++) {
        double done = (memory->floor_mib[i] - found->from_mib) / grown_mib;
        if (done > 0.5 && i > first && i + 1 < memory->count && is_release(memory, i))
            return true;
        early += done <= 0.25;
        as_high += done <= 0.25 && memory->low_mib[i] > found->from_mib + grown_mib / 2;
    }
    return as_high <= early / 10;
}

static bool grows_until(const gw_use *use, double to_s, gw_growth *found)
{
    course memory;
    take_longest_hold(&use->activity->memory_mib, use->works ? use->lead.to_s : 0, to_s, &memory);
    bridge_brief_dips(&memory);
    trace_floor(&memory);
    int last = memory.count - 1;
    if (last < 1 || memory.at_s[last] - memory.at_s[0] < SHORTEST_WINDOW_S)
        return false;
    int first =
        index_at(&memory, memory.at_s[0] + WARM_UP_SHARE * (memory.at_s[last] - memory.at_s[0]));
    *found = (gw_growth){memory.at_s[first],
                         memory.at_s[last],
                         memory.floor_mib[first],
                         memory.floor_mib[last],
                         0,
                         0,
                         0};
    double grown_mib = found->to_mib - found->from_mib, capacity_mib = gw_capacity_mib(use);
    double middle_mib = memory.floor_mib[index_at(&memory, (found->from_s + found->to_s) / 2)];
    if (grown_mib < GW_LEAST_GROWTH_MIB || !rises_throughout(&memory, first, found) ||
        !is_more_than_a_tooth(&memory, first, found) ||
        found->to_mib - middle_mib + grown_mib / found->rises / 2 <
            KEPT_PACE * (middle_mib - found->from_mib))
        return false;

    found->rate_mib_per_s = grown_mib / (found->to_s - found->from_s);
    double room_mib = GW_MAX(capacity_mib - use->gpu->stats[GW_MEMORY_USED_MIB].max, 0);
    found->full_in_s = capacity_mib > 0 ? room_mib / found->rate_mib_per_s : -1;
    return grown_mib >= LARGE_GROWTH_SHARE * found->to_mib ||
           (found->rises >= MANY_RISES && capacity_mib > 0 && found->full_in_s <= FULL_SOON_S);
}

/* A job that stops working, as a notebook does after an error, stops leaking too. */
bool gw_find_growth(const gw_use *use, gw_growth *found)
{
    return grows_until(use, INFINITY, found) ||
           (use->works && use->tail.length_s > 0 && grows_until(use, use->work.to_s, found));
}

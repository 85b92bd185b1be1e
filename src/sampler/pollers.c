#include "sampler/poller.h"

#include "base/text.h"
#include "sampler/helpers.h"
#include "store/notes.h"
#include "store/stream.h"

#include <math.h>
#include <stdlib.h>

/* How long the GPUs that have answered wait for the rest before positions are given out. */
static const double STRAGGLER_WAIT_S = 0.5;
/* After this long, the GPUs that still wait their turn get a thread each. */
static const double TURN_WAIT_S = 0.03;
/* Tries to start the driver anew thin out as the failure lasts. */
static const double FIRST_REOPENING_S = 1, LONGEST_REOPENING_S = 60;
/* A call can fail once on a healthy node. */
static const double SHORTEST_GAP_S = 1;

gw_pollers *gw_pollers_start(const gw_nvml_plan *once)
{
    gw_pollers *pollers = calloc(1, sizeof *pollers);
    if (!pollers)
        return NULL;
    if (once)
        pollers->once = *once;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pollers->asked, &monotonic);
    pthread_cond_init(&pollers->answered, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&pollers->lock, NULL);
    pthread_mutex_lock(&pollers->lock);
    bool staffed = gw_pollers_staff(pollers, 1);
    pthread_mutex_unlock(&pollers->lock);
    if (staffed)
        return pollers;
    free(pollers);
    return NULL;
}

/* Waits for an answer, for one turn at most. False at the deadline. */
static bool await(gw_pollers *pollers, double deadline_s)
{
    if (gw_now_s() >= deadline_s)
        return false;
    if (gw_pollers_wait(pollers, &pollers->answered, fmin(deadline_s, gw_now_s() + TURN_WAIT_S)))
        return true;
    size_t waiting = 0;
    for (size_t i = 0; pollers->opening == GW_OPEN && i < pollers->count; i++)
        waiting += pollers->items[i].asked && !pollers->items[i].taken;
    gw_pollers_staff(pollers, waiting);
    return true;
}

static bool has_started(const gw_pollers *pollers)
{
    if (!pollers->opened || pollers->discovered_count == pollers->count)
        return pollers->opened;
    return pollers->discovered_count ? gw_now_s() > pollers->first_discovery_s + STRAGGLER_WAIT_S
                                     : gw_now_s() > pollers->items[0].asked_s + GW_BLOCKED_AFTER_S;
}

bool gw_pollers_await_start(gw_pollers *pollers, double deadline_s)
{
    pthread_mutex_lock(&pollers->lock);
    while (!has_started(pollers) && await(pollers, deadline_s))
        ;
    bool started = has_started(pollers);
    pthread_mutex_unlock(&pollers->lock);
    return started;
}

bool gw_pollers_are_mixed(gw_pollers *pollers)
{
    pthread_mutex_lock(&pollers->lock);
    bool mixed = false;
    for (size_t i = 0; i < pollers->count; i++)
        for (size_t other = 0; pollers->items[i].gpu_count && other < i; other++)
            mixed |= pollers->items[other].gpu_count &&
                     gw_models_differ(&pollers->items[i].gpus->names,
                                      &pollers->items[other].gpus->names);
    pthread_mutex_unlock(&pollers->lock);
    return mixed;
}

static bool any_busy_since(const gw_pollers *pollers, double since_s)
{
    for (size_t i = 0; i < pollers->count; i++)
        if (pollers->items[i].asked && pollers->items[i].asked_s >= since_s)
            return true;
    return false;
}

void gw_pollers_await_stragglers(gw_pollers *pollers)
{
    double deadline_s = gw_now_s() + GW_BLOCKED_AFTER_S;
    pthread_mutex_lock(&pollers->lock);
    while (any_busy_since(pollers, 0) && await(pollers, deadline_s))
        ;
    pthread_mutex_unlock(&pollers->lock);
}

/* A driver that was reloaded refuses the old handles. With one GPU that answers, there is more to
 * lose than to gain: a lost GPU can make the start fail for all. */
static void consider_reopening(gw_pollers *pollers, double now_s)
{
    bool any_known = false;
    for (size_t i = 0; pollers->opening == GW_OPEN && i < pollers->count; i++) {
        const gw_poller *item = &pollers->items[i];
        if (item->taken || item->asked || item->fresh)
            return;
        if (item->gpu_count && !item->gpus->failing) {
            pollers->failing_since_s = 0;
            return;
        }
        any_known |= item->gpu_count && item->gpus->names.uuid[0];
    }
    if (!any_known || now_s < pollers->next_reopening_s)
        return;
    if (pollers->failing_since_s > 0)
        pollers->opening = GW_TO_OPEN;
    else
        pollers->failing_since_s = now_s;
    pollers->next_reopening_s =
        now_s +
        fmin(fmax((now_s - pollers->failing_since_s) / 4, FIRST_REOPENING_S), LONGEST_REOPENING_S);
}

void gw_pollers_read(gw_pollers *pollers, gw_planning_fn *plan, void *context, double deadline_s)
{
    double now_s = gw_now_s();
    pthread_mutex_lock(&pollers->lock);
    consider_reopening(pollers, now_s);
    bool started = has_started(pollers), any_waits = pollers->opening == GW_TO_OPEN;
    size_t overdue = 0;
    for (size_t i = 0; i < pollers->count; i++) {
        gw_poller *item = &pollers->items[i];
        overdue += item->asked && !item->taken && now_s > item->asked_s + TURN_WAIT_S;
        /* A slow GPU's reading from the last round is still to be collected. */
        if (started && !item->asked && !item->fresh) {
            item->plan = plan(context, item->index);
            item->plan.at_s = item->asked_s = now_s;
            item->asked = item->plan.depth != GW_READ_NOTHING;
        }
        any_waits |= item->asked && !item->taken;
    }
    if (any_waits && pollers->opening != GW_OPENING)
        gw_pollers_staff(pollers, GW_MAX(overdue, 1));
    while (any_busy_since(pollers, now_s) && await(pollers, deadline_s))
        ;
    pthread_mutex_unlock(&pollers->lock);
}

static size_t position_of(const gw_poller *item, size_t gpu)
{
    return gpu ? item->instances_position + gpu - 1 : item->position;
}

/* Positions follow nvidia-smi's order. Only the MIG instances of a late GPU come out of turn. */
static void announce(gw_pollers *pollers, gw_poller *item, gw_bytes *out)
{
    if (!pollers->placed) {
        item->position = pollers->position_count++;
        if (!item->discovered && item->position < GW_MAX_GPUS)
            gw_stream_write_note(
                out, gw_note_gpu(item->position, &(gw_gpu_names){.index = item->index}));
    }
    if (!item->discovered || item->announced || !item->gpu_count)
        return;
    item->announced = true;
    item->instances_position = pollers->position_count;
    pollers->position_count += item->gpu_count - 1;
    for (size_t i = 0; i < item->gpu_count && position_of(item, i) < GW_MAX_GPUS; i++)
        gw_stream_write_note(out, gw_note_gpu(position_of(item, i), &item->gpus[i].names));
}

static void hand_over(const gw_poller *item, bool fresh, gw_reading_fn *take, void *context)
{
    if (fresh) {
        for (size_t i = 0; i < item->gpu_count && position_of(item, i) < GW_MAX_GPUS; i++)
            take(context, position_of(item, i), &item->gpus[i]);
    } else if (item->position < GW_MAX_GPUS) {
        gw_nvml_gpu silent = {.names.index = item->index};
        gw_unset(&silent.readings, GW_UTIL_PCT, GW_TIMED_OUT);
        take(context, item->position, &silent);
    }
}

static bool has_failed(const gw_readings *readings, gw_metric metric)
{
    return !gw_has(readings, metric) && readings->reason[metric] == GW_FAILED;
}

/* A GPU that gives its memory is no gpu-error, so nothing else would explain the gap. */
static void remark_gap(gw_poller *item, gw_bytes *out)
{
    const gw_readings *readings = &item->gpus->readings;
    bool no_util = has_failed(readings, GW_UTIL_PCT);
    if (item->gpus->garbled || !gw_has(readings, GW_MEMORY_USED_MIB) ||
        !(no_util || has_failed(readings, GW_HOLDER_COUNT))) {
        item->gap_since_s = 0;
    } else if (item->gap_since_s == 0) {
        item->gap_since_s = item->asked_s;
    } else if (!item->gap_remarked && item->asked_s >= item->gap_since_s + SHORTEST_GAP_S) {
        item->gap_remarked = true;
        gw_phrase text =
            gw_phrasef("For a time the driver gave errors when asked %s nvidia-smi's GPU %d.",
                       no_util ? "for the utilisation of" : "who is on", item->index.value);
        gw_stream_write_note(out, gw_note_remark(text.text));
    }
}

static void remark(gw_pollers *pollers, gw_poller *item, gw_bytes *out)
{
    remark_gap(item, out);
    if (item->gpus->garbled && !item->garbage_remarked) {
        item->garbage_remarked = true;
        gw_phrase text = gw_phrasef("The driver gave impossible values for nvidia-smi's GPU %d, "
                                    "which were left out.",
                                    item->index.value);
        gw_stream_write_note(out, gw_note_remark(text.text));
    }
    if (pollers->reopened && !item->gpus->failing) {
        pollers->reopened = false;
        gw_stream_write_note(out, gw_note_remark("The driver failed for a while, as when it is "
                                                 "reloaded or a GPU is reset. Readings resumed "
                                                 "once it had been opened again."));
    }
}

void gw_pollers_collect(gw_pollers *pollers, gw_bytes *out, gw_reading_fn *take, void *context)
{
    pthread_mutex_lock(&pollers->lock);
    if (pollers->opened && !pollers->driver_announced)
        gw_stream_write_note(out, gw_note_driver(&pollers->driver));
    pollers->driver_announced = pollers->opened;
    bool started = pollers->placed || has_started(pollers);
    for (size_t i = 0; started && i < pollers->count; i++) {
        gw_poller *item = &pollers->items[i];
        announce(pollers, item, out);
        if (item->fresh && item->gpu_count)
            remark(pollers, item, out);
        if (item->fresh || (item->asked && gw_now_s() > item->asked_s + GW_BLOCKED_AFTER_S))
            hand_over(item, item->fresh, take, context);
        item->fresh = false;
    }
    pollers->placed = started;
    pthread_mutex_unlock(&pollers->lock);
}

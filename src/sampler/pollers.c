#include "sampler/pollers.h"

#include "sampler/helpers.h"
#include "store/notes.h"
#include "store/stream.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* How long the GPUs that have answered wait for the rest before positions are given out. */
static const double STRAGGLER_WAIT_S = 0.5;

/* While `busy`, the GPUs belong to the poller's thread; otherwise to the caller. */
typedef struct {
    gw_pollers *pollers;
    gw_smi_index index;
    pthread_cond_t asked;
    bool busy, thorough, fresh, discovered, announced;
    double asked_s;
    gw_nvml_gpu *gpus;
    size_t gpu_count;
    size_t position, instances_position;
} poller;

struct gw_pollers {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    gw_nvml nvml;
    gw_driver driver;
    bool once, exported, opened, driver_announced, placed;
    poller *items;
    size_t count, discovered_count, position_count;
    double first_discovery_s;
};

static bool start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, run, argument) == 0 && pthread_detach(thread) == 0;
}

static bool await(gw_pollers *pollers, double deadline_s)
{
    struct timespec until = {(time_t)deadline_s, (long)(fmod(deadline_s, 1) * 1e9)};
    return pthread_cond_timedwait(&pollers->answered, &pollers->lock, &until) == 0;
}

static void *poll_gpu(void *argument)
{
    poller *self = argument;
    gw_pollers *pollers = self->pollers;
    gw_nvml_gpu *gpus;
    size_t count = gw_nvml_discover(&pollers->nvml, self->index, &gpus);
    for (size_t i = 0; i < count; i++)
        gpus[i].exported = pollers->exported;

    pthread_mutex_lock(&pollers->lock);
    self->gpus = gpus;
    self->gpu_count = count;
    self->discovered = true;
    if (!pollers->discovered_count++)
        pollers->first_discovery_s = gw_now_s();
    self->busy = self->thorough = pollers->once;
    pthread_cond_signal(&pollers->answered);
    do {
        while (!self->busy)
            pthread_cond_wait(&self->asked, &pollers->lock);
        bool thorough = self->thorough;
        pthread_mutex_unlock(&pollers->lock);
        for (size_t i = 0; i < count; i++)
            gw_nvml_read(&pollers->nvml, &gpus[i], thorough);
        if (count && !pollers->once)
            gw_nvml_read_activity(&pollers->nvml, gpus, thorough);
        pthread_mutex_lock(&pollers->lock);
        self->fresh = true;
        self->busy = false;
        pthread_cond_signal(&pollers->answered);
    } while (!pollers->once);
    pthread_mutex_unlock(&pollers->lock);
    return NULL;
}

static void *open_driver(void *argument)
{
    gw_pollers *pollers = argument;
    gw_driver driver;
    gw_nvml_open(&pollers->nvml, &driver);

    pthread_mutex_lock(&pollers->lock);
    pollers->driver = driver;
    pollers->items = calloc(pollers->nvml.device_count + 1, sizeof(poller));
    for (unsigned i = 0; pollers->items && i < pollers->nvml.device_count; i++) {
        poller *item = &pollers->items[pollers->count];
        *item = (poller){pollers, {true, (int)i}, .busy = true, .asked_s = gw_now_s()};
        pthread_cond_init(&item->asked, NULL);
        pollers->count += start_thread(poll_gpu, item);
    }
    pollers->opened = true;
    pthread_cond_signal(&pollers->answered);
    pthread_mutex_unlock(&pollers->lock);
    return NULL;
}

gw_pollers *gw_pollers_start(bool once, bool exported)
{
    gw_pollers *pollers = calloc(1, sizeof *pollers);
    if (!pollers)
        return NULL;
    pollers->once = once;
    pollers->exported = exported;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pollers->answered, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&pollers->lock, NULL);
    if (start_thread(open_driver, pollers))
        return pollers;
    free(pollers);
    return NULL;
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
    /* Time alone can make it true, so this looks again now and then. */
    while (!has_started(pollers) && gw_now_s() < deadline_s)
        await(pollers, fmin(deadline_s, gw_now_s() + STRAGGLER_WAIT_S / 4));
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
        if (pollers->items[i].busy && pollers->items[i].asked_s >= since_s)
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

void gw_pollers_read(gw_pollers *pollers, bool thorough, double deadline_s)
{
    double now_s = gw_now_s();
    pthread_mutex_lock(&pollers->lock);
    for (size_t i = 0; has_started(pollers) && i < pollers->count; i++) {
        poller *item = &pollers->items[i];
        /* A slow GPU's reading from the last round is still to be collected. */
        if (item->busy || item->fresh)
            continue;
        item->busy = true;
        item->thorough = thorough || !item->announced;
        item->asked_s = now_s;
        pthread_cond_signal(&item->asked);
    }
    while (any_busy_since(pollers, now_s) && await(pollers, deadline_s))
        ;
    pthread_mutex_unlock(&pollers->lock);
}

static size_t position_of(const poller *item, size_t gpu)
{
    return gpu ? item->instances_position + gpu - 1 : item->position;
}

/* Positions follow nvidia-smi's order. Only the MIG instances of a late GPU come out of turn. */
static void announce(gw_pollers *pollers, poller *item, gw_bytes *out)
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

static void hand_over(const poller *item, bool fresh, gw_reading_fn *take, void *context)
{
    if (fresh) {
        for (size_t i = 0; i < item->gpu_count && position_of(item, i) < GW_MAX_GPUS; i++)
            take(context, position_of(item, i), &item->gpus[i]);
    } else if (item->position < GW_MAX_GPUS) {
        gw_nvml_gpu silent = {0};
        gw_unset(&silent.readings, GW_UTIL_PCT, GW_TIMED_OUT);
        take(context, item->position, &silent);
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
        poller *item = &pollers->items[i];
        announce(pollers, item, out);
        if (item->fresh || (item->busy && gw_now_s() > item->asked_s + GW_BLOCKED_AFTER_S))
            hand_over(item, item->fresh, take, context);
        item->fresh = false;
    }
    pollers->placed = started;
    pthread_mutex_unlock(&pollers->lock);
}

/* The threads of pollers.h. Each function here is entered and left with the lock held. */
#include "sampler/poller.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool gw_pollers_wait(gw_pollers *pollers, pthread_cond_t *condition, double deadline_s)
{
    if (isinf(deadline_s))
        return pthread_cond_wait(condition, &pollers->lock) == 0;
    time_t whole_s = (time_t)deadline_s;
    struct timespec until = {whole_s, (long)((deadline_s - (double)whole_s) * 1e9)};
    return pthread_cond_timedwait(condition, &pollers->lock, &until) == 0;
}

static void enter_driver(gw_pollers *pollers)
{
    pollers->free_threads--;
    pthread_mutex_unlock(&pollers->lock);
}

static void leave_driver(gw_pollers *pollers)
{
    pthread_mutex_lock(&pollers->lock);
    pollers->free_threads++;
}

static void open_driver(gw_pollers *pollers)
{
    gw_driver driver;
    enter_driver(pollers);
    gw_nvml_open(&pollers->nvml, &driver);
    leave_driver(pollers);
    pollers->driver = driver;
    pollers->items = calloc(pollers->nvml.device_count + 1, sizeof(gw_poller));
    for (unsigned i = 0; pollers->items && i < pollers->nvml.device_count; i++)
        pollers->items[pollers->count++] =
            (gw_poller){{true, (int)i}, pollers->once, .asked = true, .asked_s = gw_now_s()};
    pollers->opened = true;
}

/* GPUs are matched by UUID, since a reload can renumber them. */
static void adopt_handle(gw_pollers *pollers, const gw_nvml_gpu *found)
{
    for (size_t i = 0; i < pollers->count; i++) {
        for (size_t part = 0; part < pollers->items[i].gpu_count; part++) {
            gw_nvml_gpu *gpu = &pollers->items[i].gpus[part];
            if (!found->names.uuid[0] || strcmp(gpu->names.uuid, found->names.uuid) != 0)
                continue;
            gpu->handle = found->handle;
            gpu->gone = GW_NOT_READ;
        }
    }
}

static void reopen_driver(gw_pollers *pollers)
{
    gw_driver driver;
    enter_driver(pollers);
    for (size_t i = 0; i < pollers->count; i++)
        for (size_t part = 0; part < pollers->items[i].gpu_count; part++)
            gw_nvml_release(&pollers->nvml, &pollers->items[i].gpus[part]);
    gw_nvml_close(&pollers->nvml);
    gw_nvml_open(&pollers->nvml, &driver);
    for (unsigned i = 0; i < pollers->nvml.device_count; i++) {
        gw_nvml_gpu *found;
        size_t count = gw_nvml_discover(&pollers->nvml, (gw_smi_index){true, (int)i}, &found);
        for (size_t part = 0; part < count; part++)
            adopt_handle(pollers, &found[part]);
        free(found);
    }
    leave_driver(pollers);
    pollers->reopened = true;
}

static void answer(gw_pollers *pollers, gw_poller *item)
{
    if (!item->discovered) {
        gw_nvml_gpu *gpus;
        enter_driver(pollers);
        size_t count = gw_nvml_discover(&pollers->nvml, item->index, &gpus);
        leave_driver(pollers);
        item->gpus = gpus;
        item->gpu_count = count;
        item->discovered = true;
        if (!pollers->discovered_count++)
            pollers->first_discovery_s = gw_now_s();
    }
    if (item->plan.depth != GW_READ_NOTHING) {
        enter_driver(pollers);
        for (size_t i = 0; i < item->gpu_count; i++)
            gw_nvml_read(&pollers->nvml, &item->gpus[i], &item->plan);
        leave_driver(pollers);
        item->fresh = true;
    }
    item->asked = false;
}

/* The caller is woken once a round, and not for each GPU. */
static bool ends_round(const gw_pollers *pollers, const gw_poller *item)
{
    for (size_t i = 0; i < pollers->count; i++)
        if (pollers->items[i].asked && pollers->items[i].asked_s >= item->asked_s)
            return false;
    return true;
}

/* A reading that is still to be collected must not be written to. */
static double due_s(const gw_poller *item, double now_s)
{
    if (item->taken)
        return INFINITY;
    if (item->asked)
        return 0;
    double peek_s = item->gpu_count ? item->gpus->finer.peek_s : 0;
    return peek_s > (item->fresh ? now_s : 0) ? peek_s : INFINITY;
}

static void serve(gw_pollers *pollers, gw_poller *item)
{
    item->taken = true;
    if (item->asked) {
        answer(pollers, item);
        if (ends_round(pollers, item))
            pthread_cond_signal(&pollers->answered);
    } else {
        enter_driver(pollers);
        gw_nvml_peek(&pollers->nvml, item->gpus);
        leave_driver(pollers);
    }
    item->taken = false;
}

/* Does one piece of work. If there is none, returns when there will be; else 0. */
static double work(gw_pollers *pollers)
{
    if (pollers->opening == GW_TO_OPEN) {
        pollers->opening = GW_OPENING;
        (pollers->opened ? reopen_driver : open_driver)(pollers);
        pollers->opening = GW_OPEN;
        pthread_cond_signal(&pollers->answered);
        return 0;
    }
    gw_poller *first = NULL;
    double now_s = gw_now_s(), first_s = INFINITY;
    for (size_t i = 0; pollers->opening == GW_OPEN && i < pollers->count; i++) {
        if (due_s(&pollers->items[i], now_s) < first_s) {
            first = &pollers->items[i];
            first_s = due_s(first, now_s);
        }
    }
    if (!first || first_s > now_s)
        return first_s;
    serve(pollers, first);
    return 0;
}

static void *run(void *argument)
{
    gw_pollers *pollers = argument;
    pthread_mutex_lock(&pollers->lock);
    for (double next_s; (next_s = work(pollers)) <= 0 || pollers->free_threads == 1;)
        if (next_s > 0)
            gw_pollers_wait(pollers, &pollers->asked, next_s);
    pollers->free_threads--;
    pthread_mutex_unlock(&pollers->lock);
    return NULL;
}

bool gw_pollers_staff(gw_pollers *pollers, size_t wanted)
{
    pthread_t thread;
    while (pollers->free_threads < wanted && pthread_create(&thread, NULL, run, pollers) == 0) {
        pthread_detach(thread);
        pollers->free_threads++;
    }
    pthread_cond_signal(&pollers->asked);
    return pollers->free_threads;
}

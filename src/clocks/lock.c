#include "clocks/lock.h"

#include "base/crew.h"
#include "base/message.h"
#include "clocks/command.h"
#include "identity/lookup.h"
#include "sampler/helpers.h"
#include "sampler/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static bool find_expected(const gw_naming *naming, const char *list, bool *wanted, gw_error *error)
{
    char names[sizeof naming->timeline->expected], *rest = names;
    GW_COPY(names, list);
    for (const char *name; (name = strsep(&rest, ","));) {
        int position = gw_lookup(naming, name, error);
        if (position < 0)
            return false;
        wanted[position] = true;
    }
    return true;
}

static bool choose(const gw_naming *naming, const char *expected, gw_clock_order *order,
                   gw_error *error)
{
    const gw_timeline *timeline = naming->timeline;
    const gw_allocation *allocation = naming->allocation;
    bool wanted[GW_MAX_GPUS] = {0};
    if (expected && !find_expected(naming, expected, wanted, error))
        return false;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        if (!naming->view->ordinals[i].known || (expected && !wanted[i]) ||
            (allocation->placed && !allocation->permitted[i]))
            continue;
        if (gw_is_instance(names))
            return gw_fail(error,
                           "the job has a MIG instance, whose clock is that of all of GPU %d",
                           names->index.value);
        if (!names->uuid[0])
            return gw_fail(error, "GPU %d cannot be read", names->index.value);
        order->gpus[order->count].index = names->index.value;
        GW_COPY(order->gpus[order->count].uuid, names->uuid);
        order->count++;
    }
    if (!order->count)
        return gw_fail(error, "the job has no GPU to lock; see `gpuwhy which`");
    if ((naming->view->guessed && order->count < timeline->gpu_count) ||
        (allocation->counted && !allocation->placed && (int)order->count > allocation->count))
        return gw_fail(error, "cannot tell which GPUs are the job's. Name them by UUID in "
                              "CUDA_VISIBLE_DEVICES");
    return true;
}

static bool plan(gw_clock_lock *lock, const gw_clock_options *options, gw_timeline *timeline,
                 gw_error *error)
{
    if (!gw_snapshot(&(gw_snapshot_options){.helper_program = options->helper_program}, timeline,
                     error))
        return false;
    lock->no_driver = timeline->driver.state != GW_DRIVER_OK;
    if (lock->no_driver)
        return gw_fail(error, "there is no usable driver; `gpuwhy doctor` says why");
    gw_cuda_view view;
    gw_allocation allocation;
    json_t *env = gw_env_of_command(timeline->env, options->command);
    gw_cuda_view_of(timeline, env, &view);
    json_decref(env);
    gw_allocation_of(timeline, &allocation);
    return choose(&(gw_naming){timeline, &view, &allocation, true}, options->expected, &lock->order,
                  error);
}

static gw_arrival hear(const gw_helper *keeper, double wait_s, gw_clock_outcome *outcome)
{
    gw_arrival arrival =
        gw_message_await(keeper->fd, outcome, sizeof *outcome, gw_now_s() + wait_s);
    if (arrival)
        outcome->done = gw_fail(&outcome->error,
                                arrival == GW_MESSAGE_LATE
                                    ? "the driver does not answer"
                                    : "the process that calls the driver crashed or was killed");
    return arrival;
}

static gw_arrival start_keeper(gw_clock_lock *lock, const gw_clock_order *order,
                               gw_clock_outcome *outcome)
{
    outcome->done = false;
    if (!gw_helper_start(&lock->keeper, lock->helper_program,
                         (char *[]){GW_CLOCK_KEEPER_NAME, NULL}, true, &outcome->error))
        return GW_MESSAGE_NEVER;
    gw_message_send(lock->keeper.fd, order, sizeof *order);
    return hear(&lock->keeper, GW_ONCE_DRIVER_WAIT_S, outcome);
}

/* A keeper is never killed: one that the driver holds up still resets when it can. */
static gw_arrival dismiss_keeper(gw_clock_lock *lock)
{
    shutdown(lock->keeper.fd, SHUT_WR);
    gw_arrival arrival =
        hear(&lock->keeper, GW_CREW_PATIENCE_S * (double)(lock->order.count + 1), &lock->reset);
    gw_helper_close(&lock->keeper);
    return arrival;
}

void gw_clock_lock_release(gw_clock_lock *lock)
{
    if (lock->keeper.fd < 0 || dismiss_keeper(lock) != GW_MESSAGE_NEVER)
        return;
    gw_clock_order order = lock->order;
    order.mhz = 0;
    if (start_keeper(lock, &order, &lock->reset) == GW_MESSAGE_CAME && lock->reset.done)
        dismiss_keeper(lock);
    gw_helper_close(&lock->keeper);
}

bool gw_clock_lock_take(gw_clock_lock *lock, const gw_clock_options *options, gw_error *error)
{
    *lock = (gw_clock_lock){
        .helper_program = options->helper_program, .order.mhz = options->mhz, .keeper.fd = -1};
    gw_timeline *timeline = gw_timeline_new();
    bool planned =
        timeline ? plan(lock, options, timeline, error) : gw_fail(error, "out of memory");
    gw_timeline_free(timeline);
    if (!planned)
        return false;
    gw_clock_outcome outcome;
    if (start_keeper(lock, &lock->order, &outcome) == GW_MESSAGE_LATE)
        gw_helper_close(&lock->keeper);
    if (outcome.done)
        return true;
    gw_clock_lock_release(lock);
    return gw_fail(error, "%s", outcome.error.text);
}

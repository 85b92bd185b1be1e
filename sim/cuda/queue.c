/* A context has one queue, which all its streams share. */
#include "cuda/library.h"

#include <stdatomic.h>

#define LONGEST_WORK_NS 1e18
#define LONGEST_WAIT_NS 500000000 /* so that a waiter notices a lost GPU */

static void (*_Atomic observing)(const struct sim_activity *);

void cuSimObserve(void (*observer)(const struct sim_activity *))
{
    observing = observer;
}

static void tell(const struct sim_activity *activity)
{
    void (*observer)(const struct sim_activity *) = observing;
    if (observer)
        observer(activity);
}

void queue_and_unlock(struct context *context, double length_ns, const struct sim_use *use,
                      struct sim_activity *activity)
{
    uint64_t whole_ns = (uint64_t)(length_ns < LONGEST_WORK_NS ? length_ns : LONGEST_WORK_NS);
    activity->ordinal = context->ordinal;
    activity->start_ns = sim_enqueue(sim_attach(), context->shared, whole_ns, use);
    activity->end_ns = activity->start_ns + whole_ns;
    sim_unlock(sim_attach());
    tell(activity);
}

static void spin(uint64_t length_ns)
{
    uint64_t end_ns = sim_clock_ns(CLOCK_MONOTONIC) + length_ns;
    while (sim_clock_ns(CLOCK_MONOTONIC) < end_ns)
        continue;
}

int drain(bool must_spin)
{
    for (;;) {
        struct context *context;
        int status = lock_context(true, &context);
        if (status)
            return status;
        sim_advance(sim_attach(), context->shared->device);
        uint64_t left_ns = context->shared->queued_ns;
        bool sleeps = context->sleeps && !must_spin;
        sim_unlock(sim_attach());
        if (left_ns == 0)
            return CUDA_SUCCESS;
        if (left_ns > LONGEST_WAIT_NS)
            left_ns = LONGEST_WAIT_NS;
        if (sleeps)
            sim_sleep((double)left_ns / SIM_NS_PER_S);
        else
            spin(left_ns);
    }
}

static int synchronise(enum sim_activity_kind kind)
{
    struct sim_activity wait = {.kind = kind, .start_ns = sim_clock_ns(CLOCK_MONOTONIC)};
    int status = cuCtxGetDevice(&wait.ordinal);
    if (!status)
        status = drain(false);
    wait.end_ns = sim_clock_ns(CLOCK_MONOTONIC);
    if (!status)
        tell(&wait);
    return status;
}

int cuCtxSynchronize(void)
{
    return synchronise(SIM_CONTEXT_SYNC);
}

int cuStreamSynchronize(void *stream)
{
    (void)stream;
    return synchronise(SIM_STREAM_SYNC);
}

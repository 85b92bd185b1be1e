/* Contexts, and the thread that ties them to the life of the process. */
#include "cuda/library.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define CU_CTX_SCHED_BLOCKING_SYNC 4U

/* Everything here but `current` is guarded by the state's lock. */
static struct sim_client *self;
static struct context contexts[SIM_MAX_CONTEXTS]; /* parallel to the shared ones */
static struct context *primaries[SIM_MAX_DEVICES];
static unsigned primary_flags[SIM_MAX_DEVICES];
static sem_t holding;
static _Thread_local struct context *current;

/* The real driver also keeps a thread of this name waiting in poll. */
static void *hold_alive(void *client)
{
    pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
    pthread_mutex_lock(&((struct sim_client *)client)->alive);
    sem_post(&holding);
    for (;;)
        poll(NULL, 0, -1);
    return NULL;
}

static bool start_holder(struct sim_client *client)
{
    sigset_t all, before;
    pthread_t thread;
    sem_init(&holding, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, hold_alive, client) == 0;
    while (started && sem_wait(&holding) != 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool become_client(struct sim_state *state)
{
    unsigned slot = 0;
    while (slot < state->client_end && state->clients[slot].in_use)
        slot++;
    if (slot == SIM_MAX_CLIENTS)
        return false;
    if (slot == state->client_end)
        state->client_end++;
    struct sim_client *client = &state->clients[slot];
    client->pid = (unsigned)getpid();
    client->in_use = true; /* first, so that the next lock cleans up after a failure or a kill */
    if (!start_holder(client))
        return false;
    self = client;
    return true;
}

static int create(struct sim_state *state, const struct sim_device *device, int ordinal,
                  unsigned flags, struct context **context)
{
    const struct sim_gpu *gpu = &state->node.gpus[device->gpu];
    unsigned number = (unsigned)(device - state->node.devices), slot = 0;
    if (sim_is_lost(state, gpu))
        return CUDA_ERROR_UNKNOWN;
    while (slot < state->context_end && state->contexts[slot].in_use)
        slot++;
    if (slot == SIM_MAX_CONTEXTS || sim_free_bytes(state, number) < gpu->context_mib * SIM_MIB ||
        (!self && !become_client(state)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    sim_advance(state, number); /* the time so far had no such context */
    if (slot == state->context_end)
        state->context_end++;
    state->contexts[slot] = (struct sim_context){.in_use = true,
                                                 .client = (unsigned)(self - state->clients),
                                                 .device = number,
                                                 .used_bytes = gpu->context_mib * SIM_MIB};
    contexts[slot] = (struct context){.shared = &state->contexts[slot],
                                      .ordinal = ordinal,
                                      .sleeps = flags & CU_CTX_SCHED_BLOCKING_SYNC};
    *context = &contexts[slot];
    return CUDA_SUCCESS;
}

static void destroy(struct sim_state *state, struct context *context)
{
    sim_advance(state, context->shared->device);
    while (context->allocations) {
        struct allocation *allocation = context->allocations;
        context->allocations = allocation->next;
        free(allocation);
    }
    while (context->modules) {
        struct module *module = context->modules;
        context->modules = module->next;
        free(module);
    }
    context->shared->in_use = false;
    context->shared = NULL;
}

static bool is_live(const struct context *context)
{
    uintptr_t offset = (uintptr_t)context - (uintptr_t)contexts;
    return context && offset < sizeof contexts && offset % sizeof *context == 0 && context->shared;
}

int lock_current(struct context **context)
{
    int status = check_initialised();
    if (status)
        return status;
    struct sim_state *state = sim_attach();
    const struct sim_node *node = &state->node;
    sim_lock(state);
    if (!is_live(current))
        status = CUDA_ERROR_INVALID_CONTEXT;
    else if (sim_is_lost(state, &node->gpus[node->devices[current->shared->device].gpu]))
        status = CUDA_ERROR_UNKNOWN;
    if (status)
        sim_unlock(state);
    *context = current;
    return status;
}

int cuCtxCreate_v2(struct context **context, unsigned flags, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, context, &device);
    if (status)
        return status;
    sim_lock(sim_attach());
    status = create(sim_attach(), device, ordinal, flags, context);
    sim_unlock(sim_attach());
    if (!status)
        current = *context;
    return status;
}

int cuCtxDestroy_v2(struct context *context)
{
    int status = enter(context);
    if (status)
        return status;
    sim_lock(sim_attach());
    if (is_live(context) && context->primary_references == 0)
        destroy(sim_attach(), context);
    else
        status = CUDA_ERROR_INVALID_CONTEXT;
    sim_unlock(sim_attach());
    if (!status && current == context)
        current = NULL;
    return status;
}

int cuDevicePrimaryCtxRetain(struct context **context, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, context, &device);
    if (status)
        return status;
    sim_lock(sim_attach());
    if (!primaries[ordinal])
        status = create(sim_attach(), device, ordinal, primary_flags[ordinal], &primaries[ordinal]);
    if (!status) {
        *context = primaries[ordinal];
        primaries[ordinal]->primary_references++;
    }
    sim_unlock(sim_attach());
    return status;
}

int cuDevicePrimaryCtxRelease_v2(int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, true, &device);
    if (status)
        return status;
    sim_lock(sim_attach());
    if (!primaries[ordinal]) {
        status = CUDA_ERROR_INVALID_CONTEXT;
    } else if (--primaries[ordinal]->primary_references == 0) {
        destroy(sim_attach(), primaries[ordinal]);
        primaries[ordinal] = NULL;
    }
    sim_unlock(sim_attach());
    return status;
}

int cuDevicePrimaryCtxSetFlags_v2(int ordinal, unsigned flags)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, true, &device);
    if (status)
        return status;
    sim_lock(sim_attach());
    primary_flags[ordinal] = flags;
    if (primaries[ordinal])
        primaries[ordinal]->sleeps = flags & CU_CTX_SCHED_BLOCKING_SYNC;
    sim_unlock(sim_attach());
    return CUDA_SUCCESS;
}

int cuCtxSetCurrent(struct context *context)
{
    int status = enter(true);
    if (status)
        return status;
    sim_lock(sim_attach());
    if (context && !is_live(context))
        status = CUDA_ERROR_INVALID_CONTEXT;
    else
        current = context;
    sim_unlock(sim_attach());
    return status;
}

int cuCtxGetCurrent(struct context **context)
{
    int status = enter(context);
    if (!status)
        *context = current;
    return status;
}

int cuCtxGetDevice(int *ordinal)
{
    struct context *context;
    int status = lock_context(ordinal, &context);
    if (status)
        return status;
    *ordinal = context->ordinal;
    sim_unlock(sim_attach());
    return CUDA_SUCCESS;
}

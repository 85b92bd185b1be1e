/* What the parts of the simulated libcuda share. */
#ifndef SIM_CUDA_LIBRARY_H
#define SIM_CUDA_LIBRARY_H

#include "cuda/api.h"
#include "cuda/observe.h"
#include "node/load.h"

/* The devices that CUDA shows this process, by ordinal. */
struct visible {
    unsigned count;
    const struct sim_device *devices[SIM_MAX_DEVICES];
};

/* `list` and `order` are CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, or NULL where unset. */
void find_visible(const struct sim_node *node, const char *list, const char *order,
                  struct visible *visible);

/* These return the status to give up with, or 0. The checks of arguments are inline, so that
 * static analysis sees them. */
int check_initialised(void);
int find_device(int ordinal, const struct sim_device **device);

static inline int enter(bool arguments_valid)
{
    return arguments_valid ? check_initialised() : CUDA_ERROR_INVALID_VALUE;
}

static inline int enter_device(int ordinal, bool arguments_valid, const struct sim_device **device)
{
    return arguments_valid ? find_device(ordinal, device) : CUDA_ERROR_INVALID_VALUE;
}

struct allocation {
    struct allocation *next;
    uint64_t address, size_bytes;
};

struct module {
    struct module *next;
    char ptx[];
};

/* This process's side of a context. The state's lock guards it. */
struct context {
    struct sim_context *shared; /* NULL once destroyed */
    int ordinal;
    unsigned primary_references;
    bool sleeps; /* while it waits for the GPU; the default is to spin */
    struct allocation *allocations;
    struct module *modules;
};

/* Gives the thread's current context. On success the caller holds the state's lock. */
int lock_current(struct context **context);

static inline int lock_context(bool arguments_valid, struct context **context)
{
    return arguments_valid ? lock_current(context) : CUDA_ERROR_INVALID_VALUE;
}

/* These need the state's lock. */
static inline const struct sim_device *device_of(const struct context *context)
{
    return &sim_attach()->node.devices[context->shared->device];
}

static inline const struct sim_gpu *board_of(const struct context *context)
{
    return &sim_attach()->node.gpus[device_of(context)->gpu];
}

bool is_on_device(const struct context *context, uint64_t address, size_t size_bytes);
bool is_pinned(const void *host, size_t size_bytes);

/* Queues work, gives up the lock, and tells the observer of `activity` with its times filled in. */
void queue_and_unlock(struct context *context, double length_ns, const struct sim_use *use,
                      struct sim_activity *activity);

/* Waits until the current context's queue is empty. With `must_spin` it never sleeps. */
int drain(bool must_spin);

#endif

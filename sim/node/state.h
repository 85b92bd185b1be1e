/* The memory that every process on one simulated node shares. */
#ifndef SIM_STATE_H
#define SIM_STATE_H

#include "node/node.h"
#include "node/use.h"

#include <pthread.h>
#include <time.h>

#define SIM_STATE_VARIABLE "GPUWHY_SIM_STATE"
#define SIM_CALLS_VARIABLE "GPUWHY_SIM_CALLS"
#define SIM_SEGMENT_VARIABLE "GPUWHY_SIM_SEGMENT"

/* The size is part of it, so that most states from another build are refused. */
#define SIM_MAGIC (UINT64_C(0x6777736d) << 32 | sizeof(struct sim_state))

enum {
    SIM_MAX_CLIENTS = 1024,
    SIM_MAX_CONTEXTS = 2048,
    SIM_HISTORY_WINDOWS = 72, /* as many as NVIDIA's kernel module keeps */
};

/* A process that has made a context. A thread of its own holds `alive`, a robust mutex, which
 * the kernel gives up at exit or exec: before the process is reaped, in any PID namespace. */
struct sim_client {
    bool in_use;
    unsigned pid;
    pthread_mutex_t alive;
};

struct sim_context {
    bool in_use;
    unsigned client, device;
    uint64_t used_bytes;
    uint64_t queued_ns;
    struct sim_use queued; /* the mean over the queue, whose order is not kept */
    uint64_t window_busy_ns;
    uint8_t history_percent[SIM_HISTORY_WINDOWS]; /* by window number, as a ring */
};

struct sim_window {
    uint8_t util_percent, memory_percent;
    float power_w; /* above the board's idle power */
};

struct sim_load {
    uint64_t accounted_ns;            /* since the node started */
    struct sim_use total_ns, open_ns; /* times their length: all of it, and the open window's */
    struct sim_use last;              /* the mean of the last whole window */
    struct sim_window history[SIM_HISTORY_WINDOWS]; /* by window number, as a ring */
    bool has_context;
    double warming_c, energy_j;
};

struct sim_state {
    uint64_t magic;
    uint64_t start_ns, start_epoch_us;
    struct sim_node node; /* constant, so read without the lock */
    pthread_mutex_t lock;
    pthread_mutex_t driver_lock;      /* the one that costly calls hold, and that work waits for */
    unsigned client_end, context_end; /* no slot from here on was ever used */
    struct sim_client clients[SIM_MAX_CLIENTS];
    struct sim_context contexts[SIM_MAX_CONTEXTS];
    struct sim_load loads[SIM_MAX_DEVICES];
    _Atomic unsigned locked_mhz[SIM_MAX_GPUS]; /* the top of each GPU's lock; 0 without one */
};

static inline uint64_t sim_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The node that the environment names, or NULL. It stays mapped for good. */
struct sim_state *sim_attach(void);

/* Takes the lock, and drops what dead processes held. */
void sim_lock(struct sim_state *state);
void sim_unlock(struct sim_state *state);

/* Waits for the driver's lock, and burns this much CPU time in it. */
void sim_hold_driver(struct sim_state *state, unsigned length_us);

uint64_t sim_age_ns(const struct sim_state *state);
void sim_sleep(double seconds);
bool sim_is_lost(const struct sim_state *state, const struct sim_gpu *gpu);

/* Lists the GPUs that this process may open, in PCI order, and returns how many there are. */
unsigned sim_accessible(const struct sim_node *node, const struct sim_gpu *gpus[SIM_MAX_GPUS]);

#endif

/* How the simulated CUPTI learns what the simulated libcuda does. No real driver has this. */
#ifndef SIM_CUDA_OBSERVE_H
#define SIM_CUDA_OBSERVE_H

#include <stdbool.h>
#include <stdint.h>

enum sim_activity_kind {
    SIM_KERNEL,
    SIM_COPY_TO_DEVICE,
    SIM_COPY_TO_HOST,
    SIM_COPY_ON_DEVICE,
    SIM_CONTEXT_SYNC,
    SIM_STREAM_SYNC,
};

/* Work is told of when it is queued, so it may end in the future; a wait, when it is over. Times
 * are on CLOCK_MONOTONIC. */
struct sim_activity {
    enum sim_activity_kind kind;
    int ordinal;
    uint64_t start_ns, end_ns;
    const char *name; /* a kernel's, valid for good */
    unsigned grid[3], block[3];
    uint64_t bytes;
    bool pinned; /* the host's end of a copy */
};

/* `observer` is called on the thread that made the CUDA call, with no lock held. NULL stops it. */
void cuSimObserve(void (*observer)(const struct sim_activity *));

#endif

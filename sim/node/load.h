/* Kernels and memory on a device. Nothing runs in the background: whoever asks first plays the
 * time since the last question forward. Every function needs the state's lock. */
#ifndef SIM_LOAD_H
#define SIM_LOAD_H

#include "node/state.h"

/* Runs the device's queued kernels up to now. Call it before reading or changing a queue. */
const struct sim_load *sim_advance(struct sim_state *state, unsigned device);

/* Puts work at the end of the context's queue. Returns when it starts on CLOCK_MONOTONIC, if no
 * other context takes a share of the device. */
uint64_t sim_enqueue(struct sim_state *state, struct sim_context *context, uint64_t length_ns,
                     const struct sim_use *use);

/* Whether `device` is `scope` itself or one of its MIG instances. */
bool sim_is_within(const struct sim_node *node, unsigned device, unsigned scope);

/* Without the driver's reserve. A whole GPU's figure includes its instances. */
uint64_t sim_used_bytes(const struct sim_state *state, unsigned device);
uint64_t sim_free_bytes(const struct sim_state *state, unsigned device);

/* What the device adds to its board's idle power: the mean over `span_ms`, or the last window. */
double sim_load_power_w(const struct sim_state *state, unsigned device, unsigned span_ms);

/* Whether the node file's slowdown is on. This needs no lock. */
bool sim_is_throttled(const struct sim_state *state, const struct sim_gpu *gpu);

static inline uint64_t sim_window_ns(const struct sim_node *node)
{
    return node->window_ms * UINT64_C(1000000);
}

#endif

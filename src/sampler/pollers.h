/* A thread for each GPU, so that one that blocks holds up neither the others nor the caller.
 * The threads are never joined: they end with the process. */
#ifndef GW_POLLERS_H
#define GW_POLLERS_H

#include "nvml/nvml.h"

typedef struct gw_pollers gw_pollers;

/* Starts the driver in the background. With `once`, each GPU is read as soon as it is found, and
 * never again. NULL if no thread can be had. */
gw_pollers *gw_pollers_start(bool once, bool exported);

/* Waits until the driver has failed or named its GPUs. False at the deadline. */
bool gw_pollers_await_start(gw_pollers *pollers, double deadline_s);

/* Waits until every GPU has answered or counts as blocked. */
void gw_pollers_await_stragglers(gw_pollers *pollers);

/* Asks every GPU for a reading, and waits for them until the deadline at most. */
void gw_pollers_read(gw_pollers *pollers, bool thorough, double deadline_s);

/* Are there GPUs of different models, among those that have answered? */
bool gw_pollers_are_mixed(gw_pollers *pollers);

typedef void gw_reading_fn(void *context, size_t position, const gw_nvml_gpu *gpu);

/* Writes notes on the driver and the GPUs that are new to `out`, then hands over each reading. */
void gw_pollers_collect(gw_pollers *pollers, gw_bytes *out, gw_reading_fn *take, void *context);

#endif

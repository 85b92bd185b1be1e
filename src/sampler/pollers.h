/* Threads that call the driver, so that a GPU that blocks holds up neither the others nor the
 * caller. One thread reads all GPUs in turn, and more are started only while it is slow to return.
 * They are never joined: they end with the process. */
#ifndef GW_POLLERS_H
#define GW_POLLERS_H

#include "nvml/nvml.h"

typedef struct gw_pollers gw_pollers;

/* Starts the driver in the background. With `once`, each GPU is read by that plan as soon as it is
 * found. NULL if no thread can be had. */
gw_pollers *gw_pollers_start(const gw_nvml_plan *once);

/* Waits until the driver has failed or named its GPUs. False at the deadline. */
bool gw_pollers_await_start(gw_pollers *pollers, double deadline_s);

/* Waits until every GPU has answered or counts as blocked. */
void gw_pollers_await_stragglers(gw_pollers *pollers);

typedef gw_nvml_plan gw_planning_fn(void *context, gw_smi_index index);

/* Asks each GPU for the reading that `plan` wants, and waits for them until the deadline at most.
 * While all GPUs fail, it now and then starts the driver anew. */
void gw_pollers_read(gw_pollers *pollers, gw_planning_fn *plan, void *context, double deadline_s);

/* Are there GPUs of different models, among those that have answered? */
bool gw_pollers_are_mixed(gw_pollers *pollers);

typedef void gw_reading_fn(void *context, size_t position, const gw_nvml_gpu *gpu);

/* Writes notes on what is new of the driver and the GPUs to `out`, then hands over each reading. */
void gw_pollers_collect(gw_pollers *pollers, gw_bytes *out, gw_reading_fn *take, void *context);

#endif

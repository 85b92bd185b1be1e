/* What pollers.c, on the caller's side, shares with its threads in poller_threads.c. */
#ifndef GW_POLLER_H
#define GW_POLLER_H

#include "sampler/pollers.h"

#include <pthread.h>

/* One whole GPU with its MIG instances. While it is `taken`, they belong to that thread. */
typedef struct {
    gw_smi_index index;
    gw_nvml_plan plan;
    bool asked; /* and not yet answered */
    bool taken, fresh, discovered, announced, garbage_remarked, gap_remarked;
    double asked_s;
    double gap_since_s; /* since when some of its calls fail; or 0 */
    gw_nvml_gpu *gpus;
    size_t gpu_count;
    size_t position, instances_position;
} gw_poller;

typedef enum {
    GW_TO_OPEN,
    GW_OPENING, /* the driver and all GPUs belong to that thread */
    GW_OPEN,
} gw_opening;

struct gw_pollers {
    pthread_mutex_t lock;
    pthread_cond_t asked, answered;
    gw_nvml nvml;
    gw_driver driver;
    gw_nvml_plan once;
    gw_opening opening;
    bool opened, reopened, driver_announced, placed;
    gw_poller *items;
    size_t count, discovered_count, position_count;
    size_t free_threads; /* those that are not in the driver */
    double first_discovery_s, failing_since_s, next_reopening_s;
};

/* With the lock held. False at the deadline, which is by gw_now_s(). */
bool gw_pollers_wait(gw_pollers *pollers, pthread_cond_t *condition, double deadline_s);

/* With the lock held: sees to it that `wanted` threads are free to take work. False for none. */
bool gw_pollers_staff(gw_pollers *pollers, size_t wanted);

#endif

/* Ranks that wait for the slowest on the host, as in MPI or Gloo, so that their GPUs rest. */
#ifndef GW_BARRIER_H
#define GW_BARRIER_H

#include "diagnose/diagnose.h"

typedef enum {
    GW_NO_PART, /* its GPU does no work, or too little is known of it */
    GW_WAITS,
    GW_HOLDS_UP,
} gw_barrier_part;

typedef struct {
    unsigned char parts[GW_MAX_TEAM_GPUS]; /* a gw_barrier_part for each GPU */
    const gw_use *slow, *waiter;           /* one of each part */
    size_t slow_count, waiters;
    bool by_gpu;  /* the slow ranks' GPUs take longer; else their hosts do */
    double share; /* of a step, what a waiter needs for its own work */
} gw_barrier;

/* False unless the timeline is a merged one, in which most tasks wait for the rest. */
bool gw_find_barrier(const gw_diagnosis *diagnosis, gw_barrier *found);

#endif

/* Which of the node's GPUs a scheduler holds for a job, whether or not the job opens them. */
#ifndef GW_ALLOTMENT_H
#define GW_ALLOTMENT_H

#include "node/node.h"

/* All zeros is none, or none that is known. */
typedef struct {
    int count;
    bool gpus[GW_MAX_GPUS]; /* those of them that can be named, by position on the node */
} gw_allotment;

/* Adds what one of the job's processes was given. */
void gw_allotment_add(gw_allotment *allotment, const gw_node *node, const gw_tenant *tenant);

/* All zeros at the start. */
typedef struct {
    gw_pids seen; /* in rising order */
    double next_s;
} gw_newcomers;

/* Adds the processes that a scheduler has started since the last look. It looks only now and then,
 * and reads only processes that are new. */
void gw_newcomers_find(gw_newcomers *newcomers, double at_s, gw_pids *started);

#endif

/* Which GPUs CUDA sees, and under which ordinals. A pure function of the node and the variables. */
#ifndef GW_VISIBLE_H
#define GW_VISIBLE_H

#include "model/timeline.h"

typedef struct {
    gw_ordinal ordinals[GW_MAX_GPUS]; /* by position in the timeline */
    int count;
    bool guessed; /* the order rests on CUDA's unpublished fastest-first rule */
} gw_cuda_view;

/* `env` is the object of variables that CUDA starts with. */
void gw_cuda_view_of(const gw_timeline *timeline, const json_t *env, gw_cuda_view *view);

/* The variables of the job's processes that are nearest to a GPU, since a script may set its own.
 * If those disagree, as ranks can, the ones that the job started with. */
const json_t *gw_job_env(const gw_timeline *timeline);

#endif

/* Which GPUs CUDA sees, and under which ordinals. Pure functions of the node and the variables. */
#ifndef GW_VISIBLE_H
#define GW_VISIBLE_H

#include "base/text.h"
#include "model/timeline.h"

/* GPUs as positions in the timeline. */
typedef struct {
    int at[GW_MAX_GPUS];
    int count;
} gw_positions;

enum {
    GW_NO_GPU = -1
};

/* What is wrong with an entry of CUDA_VISIBLE_DEVICES. */
typedef enum {
    GW_LIST_FINE,
    GW_LIST_TRAILING_TEXT, /* "0-2" reads as 0, and the list goes on */
    GW_LIST_NOT_A_NAME,    /* this and the next four end the list */
    GW_LIST_OUT_OF_RANGE,
    GW_LIST_UNKNOWN_UUID,
    GW_LIST_AMBIGUOUS_UUID,
    GW_LIST_MIXED_KINDS,
    GW_LIST_REPEATED,  /* voids the list */
    GW_LIST_EXTRA_MIG, /* an old driver shows only one instance */
} gw_list_fault;

typedef struct {
    int count;
    bool guessed;   /* the ordinals rest on a guess */
    bool asked;     /* or on what libcuda answered */
    bool overruled; /* a GPU is held that the variables hide, so they were changed */
    gw_list_fault fault;
    gw_phrase entry;  /* the one at fault */
    int entry_number; /* from 1 */
    /* By position. Last, so that only as much of it is touched as the timeline needs. */
    gw_ordinal ordinals[GW_MAX_TEAM_GPUS];
} gw_cuda_view;

/* How many entries of such an array a timeline needs. */
static inline size_t gw_entries_for(const gw_timeline *timeline)
{
    return GW_MAX(timeline->gpu_count, GW_MAX_GPUS);
}

/* A view in which nothing is seen. */
void gw_clear_view(const gw_timeline *timeline, gw_cuda_view *view);

/* Ordinals can be worked out only for a run, and from all of its node's GPUs. */
static inline bool gw_states_ordinals(const gw_timeline *timeline)
{
    return timeline->source != GW_SOURCE_RUN || timeline->narrowed || timeline->team.count;
}

/* What a profiler's file calls the GPU. */
static inline gw_ordinal gw_ordinal_in_trace(const gw_timeline *timeline, size_t position)
{
    return position < GW_MAX_TRACED_GPUS ? timeline->traces.ordinals[position] : (gw_ordinal){0};
}

/* `env` is the object of variables that CUDA starts with. */
void gw_cuda_view_of(const gw_timeline *timeline, const json_t *env, gw_cuda_view *view);

/* These let what is held outrank the variables, which /proc shows only as they were at the start.
 */
void gw_process_view(const gw_timeline *timeline, const gw_process *process, gw_cuda_view *view);
void gw_job_view(const gw_timeline *timeline, gw_cuda_view *view);

/* The job holds GPUs, but not its cuda:0. It chose another device, or changed its list from inside,
 * and the two look alike. */
bool gw_may_have_narrowed(const gw_timeline *timeline, const gw_cuda_view *view);

/* The variables of the job's processes that are nearest to a GPU, since a script may set its own.
 * If those disagree, as ranks can, the ones that the job started with. */
const json_t *gw_job_env(const gw_timeline *timeline);

/* The whole GPUs that the job may open, in the order that integers index them under `env`. */
gw_positions gw_device_order(const gw_timeline *timeline, const json_t *env);

/* Could the ordinals under `env` depend on which GPU is fastest? */
bool gw_order_matters(const json_t *env);

/* Zero if unknown. */
int gw_sm_count(const gw_gpu_names *names);

#endif

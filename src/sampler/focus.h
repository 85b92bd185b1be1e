/* How closely each GPU is read. Where a launch has several tasks on the node, each reads in full
 * only the GPUs that it holds, and glances at the others to see whether it has come to hold them.
 */
#ifndef GW_FOCUS_H
#define GW_FOCUS_H

#include "nvml/nvml.h"

/* Whose processes one reading of a GPU listed. */
typedef struct {
    int count[GW_OWNER_COUNT];
    bool in_slow_lists; /* the job's, or an MPS server */
} gw_company;

typedef struct {
    bool held; /* by the job, now or earlier */
    bool unclaimed, contested, slow_lists;
    double glanced_s, period_s;
} gw_focus_gpu;

/* Set the first two, and leave the rest zeroed. */
typedef struct {
    gw_nvml_plan usual;
    bool narrow;
    gw_focus_gpu gpus[GW_MAX_GPUS]; /* by nvidia-smi's index */
    int held_count;
    gw_smi_index only_visible;
    gw_timeline *names; /* until that is worked out */
    bool named;
    double at_s, changed_s;
} gw_focus;

void gw_focus_begin_tick(gw_focus *focus, double at_s, double step_s, bool last);

/* A gw_planning_fn, whose context is the focus. */
gw_nvml_plan gw_focus_plan(void *context, gw_smi_index index);

void gw_focus_learn(gw_focus *focus, size_t position, const gw_nvml_gpu *gpu,
                    const gw_company *company);

#endif

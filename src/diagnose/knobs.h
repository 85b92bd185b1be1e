/* The settings that fix a cause, in the terms of the job's own framework and scheduler. */
#ifndef GW_KNOBS_H
#define GW_KNOBS_H

#include "diagnose/diagnose.h"

typedef enum {
    GW_KNOB_WORKERS,
    GW_KNOB_PREFETCH,
    GW_KNOB_ASYNC_SAVE,
    GW_KNOB_GRAPHS,
    GW_KNOB_PRECISION,
    GW_KNOB_COUNT
} gw_knob;

const char *gw_framework_knob(const gw_diagnosis *diagnosis, gw_knob knob);

typedef enum {
    GW_ASK_CORES,
    GW_ASK_MEMORY, /* in GiB */
} gw_request;

/* "--cpus-per-task=8, on the srun line too"; empty without a scheduler. */
gw_phrase gw_scheduler_knob(const gw_diagnosis *diagnosis, gw_request request, int amount);

/* Where a job's scratch disk is. */
const char *gw_local_disk(const gw_diagnosis *diagnosis);

#endif

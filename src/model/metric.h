/* What is measured. One table drives sampling, storage, import and export. */
#ifndef GW_METRIC_H
#define GW_METRIC_H

#include "base/base.h"

/* Recordings store these numbers: add at the end, and never reorder. */
typedef enum {
    GW_UTIL_PCT,
    GW_MEMORY_USED_MIB,
    GW_POWER_W,
    GW_MEMORY_UTIL_PCT,
    GW_SM_CLOCK_MHZ,
    GW_TEMPERATURE_C,
    GW_CPU_S,
    GW_MEMORY_CLOCK_MHZ,
    GW_MEMORY_TOTAL_MIB,
    GW_POWER_LIMIT_W,
    GW_MEMORY_FREE_MIB,
    GW_HOLDER_COUNT,
    GW_OWNER,
    GW_PROCESS_COUNT,

    GW_SM_ACTIVE_PCT,
    GW_SM_OCCUPANCY_PCT,
    GW_TENSOR_PCT,
    GW_FP32_PCT,
    GW_DRAM_PCT,
    GW_PCIE_TX_MIB_S,
    GW_PCIE_RX_MIB_S,
    GW_NVLINK_TX_MIB_S,
    GW_NVLINK_RX_MIB_S,
    GW_ENERGY_J,      /* since the driver was loaded */
    GW_CLOCK_REASONS, /* NVML's bits */
    GW_MAX_SM_CLOCK_MHZ,
    GW_LINK_GEN,
    GW_LINK_WIDTH,
    GW_MAX_LINK_GEN,
    GW_MAX_LINK_WIDTH,

    /* The host's side of a job, since the tick before. Feeders are its processes that hold a GPU,
     * and loaders the rest. */
    GW_THREAD_CORES, /* the busiest thread of a feeder that is no loader thread */
    GW_FEEDER_CORES,
    GW_LOADER_CORES,
    GW_LOADER_COUNT,  /* processes and threads that have lately had work */
    GW_LOADER_LOAD,   /* the share of their time in which those ran or wanted to */
    GW_QUEUED_CORES,  /* tasks that waited for a core */
    GW_BLOCKED_TASKS, /* tasks that wait for a file system, at this moment */
    GW_READ_MIB_S,    /* from storage, so not from the page cache */
    GW_WRITTEN_MIB_S,
    GW_PRINTED_KIB_S, /* anything that a feeder's main thread writes: a sign of progress */
    GW_MAJOR_FAULTS_S,
    GW_ALLOWED_CORES, /* by affinity, which a cpuset limits */
    GW_QUOTA_CORES,
    GW_THROTTLED_PCT, /* of the quota's periods */
    GW_CPU_PRESSURE_PCT,
    GW_IO_PRESSURE_PCT,
    GW_MEMORY_PRESSURE_PCT,
    GW_HOST_MEMORY_MIB,
    GW_HOST_MEMORY_LIMIT_MIB,
    GW_OOM_KILLS, /* in the job's cgroup, since the start */

    /* With GW_CPU_S, the totals of one process. */
    GW_THREAD_CPU_S,
    GW_QUEUED_S,
    GW_READ_MIB,
    GW_WRITTEN_MIB,

    GW_XID, /* an error that the driver reported since the tick before */

    /* Read only for `serve`. */
    GW_ENCODER_PCT,
    GW_DECODER_PCT,
    GW_MEMORY_RESERVED_MIB,
    GW_MEMORY_TEMPERATURE_C,
    GW_PCIE_REPLAYS, /* since the driver was loaded */
    GW_GRAPHICS_ACTIVE_PCT,
    GW_METRIC_COUNT
} gw_metric;

enum {
    GW_FIRST_HOST_METRIC = GW_THREAD_CORES,
    GW_HOST_METRIC_COUNT = GW_OOM_KILLS + 1 - GW_FIRST_HOST_METRIC,
};

_Static_assert(GW_METRIC_COUNT < 64, "a row's mask has one bit for each metric, and one more");

typedef struct {
    const char *smi_names; /* nvidia-smi's query fields, separated by spaces; or NULL */
    const char *unit;
    double per_unit; /* a recording keeps round(value * per_unit); part of the format */
    double max;      /* anything above is garbage */
} gw_metric_info;

extern const gw_metric_info gw_metrics[GW_METRIC_COUNT];

/* Why there is no value. Stored in recordings. */
typedef enum {
    GW_NOT_READ,
    GW_UNSUPPORTED,
    GW_NO_PERMISSION,
    GW_LOST,
    GW_TIMED_OUT,
    GW_FAILED,
    GW_REASON_COUNT
} gw_reason;

const char *gw_reason_text(gw_reason reason);

/* The values of GW_OWNER. Stored in recordings. */
typedef enum {
    GW_OWNER_UNKNOWN, /* a PID that cannot be looked up */
    GW_OWNER_JOB,
    GW_OWNER_OTHER,
    GW_OWNER_DISPLAY,    /* another's process with only a graphics context */
    GW_OWNER_MPS_SERVER, /* it works for its clients, whom the driver may not name */
    GW_OWNER_COUNT
} gw_owner;

/* For each metric, a value or a reason. All zeros means that nothing was read. */
typedef struct {
    uint64_t known;
    uint8_t reason[GW_METRIC_COUNT];
    double value[GW_METRIC_COUNT];
} gw_readings;

static inline bool gw_has(const gw_readings *readings, gw_metric metric)
{
    return readings->known >> metric & 1;
}

static inline void gw_unset(gw_readings *readings, gw_metric metric, gw_reason reason)
{
    readings->known &= ~(UINT64_C(1) << metric);
    readings->reason[metric] = (uint8_t)reason;
}

static inline double gw_value_or(const gw_readings *readings, gw_metric metric, double fallback)
{
    return gw_has(readings, metric) ? readings->value[metric] : fallback;
}

/* A value outside the metric's range becomes GW_FAILED. */
static inline void gw_set(gw_readings *readings, gw_metric metric, double value)
{
    if (value >= 0 && value <= gw_metrics[metric].max) {
        readings->known |= UINT64_C(1) << metric;
        readings->value[metric] = value;
    } else {
        gw_unset(readings, metric, GW_FAILED);
    }
}

/* A process on a GPU: GW_OWNER, GW_MEMORY_USED_MIB, and its SM share as GW_UTIL_PCT. */
typedef struct {
    int pid; /* 0 if a log does not say */
    gw_readings readings;
} gw_holder;

static inline gw_owner gw_owner_of(const gw_holder *holder)
{
    return gw_has(&holder->readings, GW_OWNER) ? (gw_owner)holder->readings.value[GW_OWNER]
                                               : GW_OWNER_UNKNOWN;
}

/* One look at one GPU. */
typedef struct {
    size_t gpu;
    double at_s;    /* from the start */
    bool after_end; /* taken once the job had ended, to see what left with it */
    const gw_readings *readings;
    const gw_holder *holders;
    size_t holder_count;
    const gw_readings *host; /* the job's, over the same step; may be NULL */
    const double *finer_pct; /* utilisation in equal parts of the step, oldest first */
    size_t finer_count;
} gw_sample;

#endif

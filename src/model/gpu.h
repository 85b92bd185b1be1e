/* A GPU's names, and everything that was seen on it. */
#ifndef GW_GPU_H
#define GW_GPU_H

#include "model/activity.h"
#include "model/effort.h"
#include "model/plot.h"

/* The numberings disagree, so each has its own type and mixing them does not compile. */
typedef struct {
    bool known;
    int value;
} gw_smi_index;

typedef struct {
    bool known;
    int value;
} gw_minor;

typedef struct {
    bool known;
    int value;
} gw_ordinal;

/* An empty string or a zero count is unknown. */
typedef struct {
    char uuid[96], name[96], pci_bus_id[32];
    char host[64];      /* only where a log has a column for it */
    gw_smi_index index; /* a MIG instance has its parent's index, minor and bus id */
    gw_minor minor;
    int cores, capability; /* compute capability 8.6 is 86 */
    bool mig_enabled;      /* a parent, which CUDA cannot use as a whole */
    char parent_uuid[96];  /* set for a MIG instance */
    int gpu_instance, compute_instance;
    gw_reason unreachable; /* why the driver gave no handle, if it gave none */
} gw_gpu_names;

static inline bool gw_is_instance(const gw_gpu_names *names)
{
    return names->parent_uuid[0];
}

/* `text` is the start of a UUID, or a MIG instance's old name, MIG-GPU-<uuid>/<gi>/<ci>. */
bool gw_has_uuid(const gw_gpu_names *names, const char *text);
bool gw_models_differ(const gw_gpu_names *a, const gw_gpu_names *b);

typedef struct {
    long domain; /* -1 if not given */
    long bus, device;
} gw_pci_address;

/* Both take any spelling: 00000000:5E:00.0, 0000:5e:00.0, 5e:00. */
bool gw_parse_pci(const char *text, gw_pci_address *address);
bool gw_has_pci(const gw_gpu_names *names, const char *text);

/* Use that no known process accounts for: in a container it may be the job's. */
typedef struct {
    uint64_t samples;      /* in which there was some */
    bool listed;           /* the driver named a PID that could not be looked up */
    gw_stat memory_mib;    /* while the job ran */
    bool seen_after_end;   /* the next two are valid */
    bool listed_after_end; /* such a PID outlasted the job */
    double after_end_mib;
} gw_unclaimed;

/* An unbroken spell in which a GPU could not be read. */
typedef struct {
    gw_reason reason; /* GW_LOST, GW_TIMED_OUT or GW_FAILED; GW_NOT_READ for no fault */
    double from_s, to_s;
} gw_fault;

typedef struct {
    gw_gpu_names names;
    bool denied; /* we see it, but the process that was asked about does not */
    uint64_t samples;
    gw_stat stats[GW_METRIC_COUNT];
    gw_reason no_util; /* the last reason given for having no utilisation */
    gw_effort effort;
    double last_s, step_s;
    int like_holes; /* in a row, of about this length */
    double hole_s;
    double observed_s;
    uint64_t process_rows; /* a compute-apps log has these in place of samples */
    gw_stat process_memory_mib;

    gw_activity device; /* everybody's use */
    gw_activity job;    /* the job's share, as far as the driver's process list proves it */
    bool job_held;
    double others_held_s, others_busy_s;
    double job_fraction,
        job_fraction_until_s; /* the last division by process, and how long it holds */
    double inseparable_s;     /* busy and shared, with no figures per process */
    gw_unclaimed unclaimed;

    gw_fault fault, worst_fault; /* the spell that goes on now, and the longest */
    gw_plot *plot;               /* see model/plots.h; may be NULL */
} gw_gpu;

/* With its plot. */
void gw_gpu_free(gw_gpu *gpu);

static inline bool gw_may_open(const gw_gpu *gpu)
{
    return !gpu->denied && gpu->names.unreachable != GW_NO_PERMISSION;
}

/* Folds a sample into the GPU's figures. `by_process`: the source lists who is on the GPU. */
void gw_gpu_add(gw_gpu *gpu, const gw_sample *sample, bool by_process);

#endif

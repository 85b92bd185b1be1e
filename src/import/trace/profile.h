/* What a reader takes from a profiler's file, in any order, and how that becomes a timeline. */
#ifndef GW_PROFILE_H
#define GW_PROFILE_H

#include "import/trace/sorter.h"
#include "model/timeline.h"

enum {
    GW_PROFILE_GPUS = 128,
    GW_PROFILE_PROCESSES = 1024,
};

/* Kinds of event that only files have. The first three belong to no GPU. */
enum {
    GW_EVENT_STEP = GW_EVENT_WAIT + 1,
    GW_EVENT_LOADER,
    GW_EVENT_WAIT_CALL, /* stands in for GW_EVENT_WAIT in a file that has none */
    GW_EVENT_READING,   /* `name` is a gw_metric, and `size` its value in thousandths */
};

typedef struct {
    bool listed, has_work, has_readings;
    gw_gpu_names names;
    gw_ordinal ordinal;
    double memory_total_mib;
    gw_sweep sweep;
} gw_profile_gpu;

/* A process on one GPU. */
typedef struct {
    gw_traced_process traced;
    uint8_t device;
    char command[256];
} gw_profile_process;

typedef struct {
    bool known;
    int64_t from_ns, to_ns;
} gw_extent;

/* Start with all zeros. */
typedef struct {
    const char *name;                     /* of the file, for messages */
    gw_profile_gpu gpus[GW_PROFILE_GPUS]; /* by the file's own numbers */
    gw_profile_process processes[GW_PROFILE_PROCESSES];
    size_t process_count;
    gw_sorter sorter;
    gw_extent work, steps, readings;
    int64_t session_ns; /* how long the profiler ran; 0 if unknown */
    bool has_waits;
    uint64_t work_count; /* kernels, copies and the like */
    uint64_t unusable;   /* events without a GPU or a proper time */
} gw_profile;

/* Finds or adds a process. Past the limit, the last entry takes the rest. */
uint16_t gw_profile_process_of(gw_profile *profile, int pid, uint8_t device, gw_ordinal ordinal);

/* Takes every kind of event with its real start and end. `name` is a kernel's, or NULL if
 * `event.name` is already set. */
void gw_profile_add(gw_profile *profile, gw_trace_event event, const char *name);

bool gw_profile_to_timeline(gw_profile *profile, gw_timeline *timeline, gw_error *error);
void gw_profile_free(gw_profile *profile);

#endif

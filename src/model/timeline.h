/* The one model that sampling, recordings and logs fill, and that diagnosis and reports read.
 * Its memory is bounded however long the run. */
#ifndef GW_TIMELINE_H
#define GW_TIMELINE_H

#include "model/gpu.h"
#include "model/host.h"
#include "model/messages.h"
#include "model/process.h"
#include "model/stacks.h"
#include "model/team.h"
#include "model/trace.h"

enum {
    GW_MAX_GPUS = 256,       /* of one node, or in one file */
    GW_MAX_TEAM_GPUS = 4096, /* of a job whose recordings are merged */
    GW_MAX_PROCESSES = 2048,
    GW_MAX_WAITS = 512,
    GW_MAX_REMARKS = 16,
};

typedef enum {
    GW_SOURCE_RUN,      /* watched by us, live or recorded: the job is known */
    GW_SOURCE_GPU_LOG,  /* whole GPUs: whoever used them counts as the job */
    GW_SOURCE_APPS_LOG, /* processes and their memory, without utilisation */
    GW_SOURCE_TRACE,    /* a profiler's kernels and copies */
} gw_source;

/* Recordings store these by name. */
typedef enum {
    GW_DRIVER_SILENT, /* it had not answered by the end */
    GW_DRIVER_OK,
    GW_DRIVER_MISSING,
    GW_DRIVER_MISMATCH,
    GW_DRIVER_DENIED,
    GW_DRIVER_BROKEN,
    GW_DRIVER_STATE_COUNT
} gw_driver_state;

extern const char *const gw_driver_state_names[GW_DRIVER_STATE_COUNT];

typedef struct {
    gw_driver_state state;
    int gpu_count;
    char version[80];
    char problem[512];
} gw_driver;

/* The stretch that the user chose, in the source's time. All zeros is everything. */
typedef struct {
    bool chosen;
    double from_s, to_s;
    double lag_s; /* a log's sample is placed this long after its timestamp */
} gw_window;

/* What a source states about a GPU, where a run works it out or measures it. */
typedef struct {
    gw_ordinal cuda, tensorflow;
    bool util_stands_in; /* graphics-engine activity took the place of utilisation */
    size_t sampled_as;   /* its position when its samples were added */

    /* In a merged timeline, whose GPUs are in order of host. */
    size_t task; /* whose readings these are: the one that worked on it most */
    bool allotted;
    bool index_repeats; /* on its node, since each task was shown only its own GPUs */
    char scheduler_name[48];
} gw_stated;

/* Sees every sample at full resolution, in the timeline's time. */
typedef struct {
    void (*take)(void *context, const gw_sample *sample);
    void *context;
} gw_tap;

typedef struct {
    gw_source source;
    bool untimed;  /* a log without times: a "second" is a sample */
    bool dated;    /* a log with calendar dates */
    bool narrowed; /* the user left out some of the GPUs */
    double duration_s, interval_s;
    char host[256], command[1024];
    json_t *env;
    json_t *site;       /* see sched/site.h; may be NULL */
    json_t *cuda_order; /* the UUIDs in libcuda's own order, if it was asked */
    char expected[512]; /* the names of the GPUs that the job was meant for */
    bool snapshot;      /* one look, with no job that was run */
    int subject_pid;    /* the process that the look is about; 0 for the caller */
    bool attached;      /* the job was already running */
    bool unfinished;    /* and it still is */
    gw_driver driver;
    gw_ending ending;
    /* Set if the sampler died or could not start. */
    char sampler_problem[256];
    bool sampler_crashed;
    double unwatched_s; /* the holes where it was dead or stood still, and then went on */

    gw_team team;
    gw_gpu **gpus;
    gw_stated *stated;
    size_t gpu_count, gpu_capacity, stated_capacity;
    gw_process *processes;
    size_t process_count, process_capacity;
    bool processes_dropped;
    uint16_t holder_at[256]; /* by PID: where a holder was last found in `processes` */
    unsigned job_traits;     /* of all the job's processes together, dropped ones included */
    gw_wait *waits;
    size_t wait_count, wait_capacity;
    double job_cpu_s, job_cpu_at_s;
    gw_host host_side;
    gw_stacks stacks;
    gw_traces traces;
    int left_running; /* processes of the job that outlasted its command */

    gw_window window;
    gw_tap tap;
    double epoch_s; /* if dated, time 0 on the log's own clock, in seconds from 1970 */
    gw_messages messages;
    uint64_t skipped_lines;
    char remarks[GW_MAX_REMARKS][400]; /* what a reader should know about the data */
    size_t remark_count;
} gw_timeline;

gw_timeline *gw_timeline_new(void);
void gw_timeline_free(gw_timeline *timeline);

/* The GPU at `position`, added if new. NULL past GW_MAX_GPUS or without memory. */
gw_gpu *gw_timeline_gpu(gw_timeline *timeline, size_t position);

/* Takes a GPU over as the last, up to GW_MAX_TEAM_GPUS. If that fails, it stays the caller's. */
bool gw_timeline_adopt(gw_timeline *timeline, gw_gpu *gpu);

/* Keeps only the GPUs at these distinct positions, in this order. */
void gw_timeline_keep(gw_timeline *timeline, const size_t *positions, size_t count);

/* The utilisation that the source itself gives for a GPU. A log of processes gives it for each of
 * them, and a stand-in does not count. */
gw_stat gw_timeline_stated_util(const gw_timeline *timeline, size_t position);

/* The latest process with this PID, or NULL. Adding a process invalidates the pointer. */
gw_process *gw_timeline_find_process(const gw_timeline *timeline, int pid);

/* Both are NULL unless the timeline is a merged one. */
const gw_team_task *gw_task_of_gpu(const gw_timeline *timeline, size_t position);
const gw_team_task *gw_task_of_process(const gw_timeline *timeline, const gw_process *process);

/* These hold for any timeline, and do not confuse the PIDs of two nodes. `task` may be NULL. */
gw_process *gw_task_process(const gw_timeline *timeline, const gw_team_task *task, int pid);
gw_process *gw_parent_of(const gw_timeline *timeline, const gw_process *process);

/* The host's side of the task that fed a GPU. */
const gw_host *gw_host_side_of(const gw_timeline *timeline, size_t position);

/* Is a task's recording missing or cut, so that what the others waited for may be unseen? */
bool gw_has_holes(const gw_timeline *timeline);

/* Is so much of the run unwatched that the job may have used a GPU unseen? */
#define GW_MOST_UNWATCHED_SHARE 0.2
bool gw_is_patchy(const gw_timeline *timeline);

/* How many nodes the marked GPUs of a merged timeline are on. */
size_t gw_node_count(const gw_timeline *timeline, const bool *gpus);

/* Frees what a process owns. */
void gw_process_free(gw_process *process);

/* Finds or adds a process. A full table gives up its oldest process that held no GPU, else its
 * oldest. NULL without memory. */
gw_process *gw_timeline_process(gw_timeline *timeline, int pid, int64_t start_ticks);

/* Turns a time in the source into one in the timeline. False if it is outside the stretch that the
 * user chose. gw_timeline_add_sample and gw_timeline_add_wait do this themselves. */
bool gw_timeline_admits(const gw_timeline *timeline, double *at_s);

/* The sample's GPU must have been added. */
void gw_timeline_add_sample(gw_timeline *timeline, const gw_sample *sample);
/* Only who was on the GPU, at a time that has been admitted. */
void gw_timeline_add_holders(gw_timeline *timeline, const gw_sample *sample);
void gw_timeline_add_wait(gw_timeline *timeline, const gw_wait *wait);
void gw_timeline_remark(gw_timeline *timeline, const char *format, ...) GW_PRINTF(2, 3);

/* A metric's column in a tidy table, such as "util_pct"; NULL if it has none. */
extern const char *const gw_metric_keys[GW_METRIC_COUNT];

#endif

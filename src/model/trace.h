/* Kernels, copies and waits, summed as they arrive. */
#ifndef GW_MODEL_TRACE_H
#define GW_MODEL_TRACE_H

#include "model/gpu.h"
#include "model/trace_names.h"
#include "model/trace_sweep.h"

enum {
    GW_MAX_TRACED_GPUS = 256,
    GW_MAX_TRACED_PROCESSES = 256, /* on each GPU */
};

/* One process's part of a GPU's trace. */
typedef struct {
    int pid;            /* 0 if a file does not say */
    gw_ordinal ordinal; /* its own name for the GPU */
    uint64_t kernels, bytes_to_device;
} gw_traced_process;

typedef struct {
    char uuid[96];       /* under `run`, as CUDA gives it; for a file "", and `position` holds */
    size_t position;     /* in the timeline */
    int sm_count;        /* 0 if unknown */
    double from_s, to_s; /* from its first event to its last */
    gw_trace_sums sums;
    gw_kernels kernels; /* by readable name */
    gw_kernel_totals classes[GW_KERNEL_CLASS_COUNT];
    uint64_t loader_idle_ns;       /* in which nothing ran while the host was in a DataLoader */
    uint64_t first_loader_idle_ns; /* of that, in its first call */
    gw_traced_process *processes;
    size_t process_count, process_capacity;
} gw_gpu_trace;

/* All zeros: nothing was traced. */
typedef struct {
    gw_gpu_trace *gpus;
    size_t gpu_count, gpu_capacity;

    /* Under `run`. */
    bool asked;
    char problem[400];        /* why some or all of the job was not traced, or "" */
    char library[256];        /* the libcupti that was used */
    uint64_t started, ended;  /* processes; one that did not end well kept its last second */
    uint64_t dropped_records; /* by CUPTI; or a file's, for want of a GPU or a time */

    /* From a file. */
    gw_ordinal ordinals[GW_MAX_TRACED_GPUS]; /* by position */
    gw_tally steps, loader;
    bool loader_has_workers;
} gw_traces;

/* Both find or add an entry, and return NULL if there is no room. Adding invalidates pointers. */
gw_gpu_trace *gw_traces_gpu(gw_traces *traces, const char *uuid, size_t position);
gw_traced_process *gw_trace_process(gw_gpu_trace *trace, int pid);

/* The trace of the GPU at `position`, which has these names; or NULL. */
const gw_gpu_trace *gw_traces_find(const gw_traces *traces, const gw_gpu_names *names,
                                   size_t position);

/* What a process itself called that GPU, if it was traced there. `trace` may be NULL. */
gw_ordinal gw_traced_ordinal(const gw_gpu_trace *trace, int pid);

/* Adds kernels by their names as a profiler gives them. */
void gw_trace_add_kernels(gw_gpu_trace *trace, const gw_kernels *kernels);

/* Of pageable, pinned and unknown memory together. */
gw_copies gw_trace_copies(const gw_trace_sums *sums, gw_direction direction);

/* The share of SMs that the grids could fill while kernels ran, collectives aside: an estimate
 * from above. False if too few grids are known. */
bool gw_trace_fill(const gw_gpu_trace *trace, double *share);

static inline double gw_ns_to_s(uint64_t ns)
{
    return (double)ns / 1e9;
}

/* "1.6us", "98ms", "4.2s" */
gw_phrase gw_short_time(double seconds);

/* "20 B", "79 KiB", "2.4 GiB" */
gw_phrase gw_byte_size(uint64_t bytes);

void gw_gpu_trace_free(gw_gpu_trace *trace);
void gw_traces_free(gw_traces *traces);

#endif

/* The one analysis behind every kind of trace: a GPU's events go in, in order of time, and sums
 * come out. The trace library runs it inside the job, and `explain` on a profiler's file. */
#ifndef GW_TRACE_SWEEP_H
#define GW_TRACE_SWEEP_H

#include "model/trace_kernels.h"

typedef enum {
    GW_EVENT_KERNEL,
    GW_EVENT_GRAPH_KERNEL, /* launched as a part of a CUDA graph */
    GW_EVENT_GRAPH,        /* a whole graph, whose kernels were not traced */
    GW_EVENT_MEMSET,
    GW_EVENT_COPY,
    GW_EVENT_WAIT, /* the host waited for the GPU */
} gw_event_kind;

/* Recordings store sums in the order of these three enums. */
typedef enum {
    GW_TO_DEVICE,
    GW_TO_HOST,
    GW_ON_DEVICE,
    GW_TO_PEER,
    GW_DIRECTION_COUNT
} gw_direction;

typedef enum {
    GW_MEMORY_UNKNOWN, /* or no host memory at all */
    GW_PAGEABLE,
    GW_PINNED,
    GW_HOST_MEMORY_COUNT
} gw_host_memory;

/* Each layer takes in those before it. */
typedef enum {
    GW_KERNELS_RAN,
    GW_DEVICE_WORKED, /* memsets, and copies within the GPU */
    GW_DATA_MOVED,    /* large copies to or from it */
    GW_ANYTHING_RAN,  /* small ones */
    GW_LAYER_COUNT
} gw_layer;

enum {
    GW_LENGTH_CLASSES = 6, /* under 10 µs, 100 µs, 1 ms, 10 ms and 100 ms; and the rest */
    /* Below this a copy's time is latency: a 16 GB/s link moves as much in 4 µs. */
    GW_SMALL_COPY_BYTES = 64 << 10,
    /* A bout of copying goes on while it is this many times longer than the kernels in it, as when
     * a model is loaded and cast layer by layer. */
    GW_BOUT_RATIO = 10,
};

typedef struct {
    int64_t start_ns, end_ns; /* a wait has its end in both; an end of 0 is unknown */
    uint64_t size;            /* a kernel's blocks (0: unknown), a copy's bytes, a wait's ns */
    uint16_t name;            /* a kernel's, by gw_kernel_number() */
    uint16_t process;         /* this and `device` are for the caller */
    uint8_t device;
    uint8_t kind, direction, memory;
} gw_trace_event;

typedef struct {
    uint64_t count, ns;
} gw_tally;

typedef struct {
    uint64_t count, ns, bytes;
} gw_copies;

/* Nothing but uint64_t, so that two of them add up as arrays. */
typedef struct {
    uint64_t kernels, graphs;
    uint64_t untimed;                    /* kernels that had not ended when they were handed over */
    uint64_t layer_ns[GW_LAYER_COUNT];   /* overlaps merged */
    gw_tally lengths[GW_LENGTH_CLASSES]; /* of kernels */
    gw_tally gaps[GW_LENGTH_CLASSES];    /* in which nothing at all ran */
    gw_tally waits;
    uint64_t read_backs; /* small copies to the host */
    /* The parts of the gaps that have a cause. */
    gw_tally sync_gaps, launch_gaps, copy_gaps;
    uint64_t opening_copy_ns; /* the part of GW_DATA_MOVED that came before the first kernel */
    gw_tally copy_bouts[GW_LENGTH_CLASSES]; /* the time lost in each, once kernels have ended it */
    gw_copies copies[GW_DIRECTION_COUNT][GW_HOST_MEMORY_COUNT];
} gw_trace_sums;

void gw_trace_sums_add(gw_trace_sums *sums, const gw_trace_sums *more);

/* Start with all zeros, but for `sm_count` where that is known. */
typedef struct {
    int sm_count;
    gw_trace_sums sums; /* the caller may take these and the kernels' totals, and zero them */
    gw_kernels kernels;

    int64_t until_ns[GW_LAYER_COUNT];
    gw_trace_event last;              /* the work that ends latest */
    int64_t waited_at_ns;             /* when the host last came back from waiting */
    uint64_t held_back_ns;            /* how far ahead of the GPU it would be without that wait */
    int64_t spell_from_ns;            /* the end of the last gap */
    uint64_t excused_ns;              /* the part of the open gap whose cause the caller knows */
    uint64_t bout_ns, bout_kernel_ns; /* the open bout of copying */
} gw_sweep;

/* An event that comes late is counted, but adds only the time past what is already covered.
 * Returns the time that it adds to GW_KERNELS_RAN, which is the last of its own. */
uint64_t gw_sweep_add(gw_sweep *sweep, const gw_trace_event *event);

/* For qsort(). */
int gw_trace_event_order(const void *a, const void *b);

/* From CUPTI's numbers, which Nsight Systems' exports share. False for a copy within the host. */
bool gw_direction_of(unsigned copy_kind, uint8_t *direction);

/* Whether a synchronisation of CUPTI's `type` that took `ns` made the host wait. */
bool gw_is_host_wait(unsigned type, uint64_t ns);

#endif

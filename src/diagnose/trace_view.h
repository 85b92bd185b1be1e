/* A GPU's trace in seconds, as rules and reports read it. */
#ifndef GW_TRACE_VIEW_H
#define GW_TRACE_VIEW_H

#include "model/timeline.h"

typedef struct {
    const gw_gpu_trace *trace;
    gw_trace_sums sums; /* the trace's, with the gaps fitted into the idle time */
    double window_s;    /* all of a file; under `run`, from the GPU's first event to its last */
    double busy_s;      /* kernels, with overlaps merged */
    double kernel_s, mean_kernel_s;
} gw_trace_view;

/* False if nothing was traced on that GPU. */
bool gw_view_trace(const gw_timeline *timeline, size_t position, gw_trace_view *view);

/* All of the job was traced, so a GPU without a trace ran none of its kernels. */
bool gw_trace_is_whole(const gw_timeline *timeline);

#endif

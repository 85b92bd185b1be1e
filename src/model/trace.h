/* Kernels, copies and waits, summed as they arrive. */
#ifndef GW_MODEL_TRACE_H
#define GW_MODEL_TRACE_H

#include "base/base.h"

/* All zeros: nothing was traced. */
typedef struct {
    bool present;
} gw_traces;

void gw_traces_free(gw_traces *traces);

#endif

/* Puts events in order of time, sums them for each GPU, and sends the sums. Its memory is bounded.
 * The caller keeps two threads from being in it at once. */
#ifndef INJECT_COLLECTOR_H
#define INJECT_COLLECTOR_H

#include "sampler/tracing_wire.h"

enum {
    MAX_DEVICES = 64
};

bool collector_init(void);

/* Nothing is sent of a GPU before this. */
void collector_name_device(int ordinal, const uint8_t uuid[16], int sm_count);

/* `name` is a kernel's, and has the same address each time; else NULL. */
void collector_add(gw_trace_event event, const char *name);
void collector_add_dropped(uint64_t records);

/* Sums what has waited since the last call, or with `all` everything, and sends it. What cannot be
 * sent by the deadline is kept for the next time. `clock_ns` turns CUPTI's times into
 * CLOCK_MONOTONIC. */
void collector_send(bool all, int64_t clock_ns, double deadline_s);

#endif

/* The notes of type "trace", which store/trace_notes.c makes and reads. Each maker returns a new
 * reference. */
#ifndef GW_TRACE_NOTE_H
#define GW_TRACE_NOTE_H

#include "model/trace.h"

/* `event` is "asked", "started", "aside" or, once and last, "ended". `count` is of processes. */
json_t *gw_note_trace_event(const char *event, uint64_t count, const char *text);

/* What one process did on one GPU since its last such note. */
json_t *gw_note_trace_work(const gw_gpu_trace *trace, int pid, int ordinal,
                           uint64_t dropped_records);

#endif

/* Puts any number of events in order of time. Past a million they go through a temporary file. */
#ifndef GW_SORTER_H
#define GW_SORTER_H

#include "model/trace_sweep.h"

#include <stdio.h>

/* All zeros is empty. */
typedef struct {
    gw_trace_event *events;
    size_t count, capacity, next;
    FILE *file;
    struct gw_sorted_run *runs;
    size_t run_count, run_capacity;
    int failure; /* an errno */
} gw_sorter;

void gw_sorter_add(gw_sorter *sorter, const gw_trace_event *event);

/* Call once, between the last event in and the first out. */
void gw_sorter_sort(gw_sorter *sorter);
bool gw_sorter_next(gw_sorter *sorter, gw_trace_event *event);
void gw_sorter_free(gw_sorter *sorter);

/* TMPDIR, or /tmp. */
const char *gw_scratch_folder(void);

#endif

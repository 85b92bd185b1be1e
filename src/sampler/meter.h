/* The host's side of a job: what its processes did between two ticks. */
#ifndef GW_METER_H
#define GW_METER_H

#include "sampler/limits.h"
#include "sampler/threads.h"
#include "sampler/tree.h"
#include "store/stream.h"

/* A sum over the tree. A process that ends leaves it, and returns with its parent's next look. */
typedef struct {
    double total, missing;
} gw_tree_sum;

/* All zeros at the start. */
typedef struct {
    bool counts_from_birth; /* the job started with the watch */
    struct gw_metered *processes;
    size_t count, capacity;
    gw_tasks loaders;
    gw_limits limits;
    gw_tree_sum cpu, read, written, faults;
    double blocked_owed;
    double at_s, cpu_s, allowed_cores, next_totals_s, alert_until_s;
    bool begun;
    bool stale; /* a process ended in the last tick, and its parent may have its counts by now */
    int reader_pid, writer_pid; /* the ones that were held up most in this tick, or 0 */
} gw_meter;

/* Adds the job's row, and now and then rows with each process's totals. */
void gw_meter_read(gw_meter *meter, const gw_tree *tree, gw_meter_moment moment, gw_rows *rows);

#endif

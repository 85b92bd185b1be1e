/* One process under the meter. Its CPU clock is read in nearly each tick, and its files only if it
 * has run and what they say can matter. */
#ifndef GW_METERED_H
#define GW_METERED_H

#include "sampler/meter.h"

typedef struct gw_metered {
    gw_followed files, main_thread;
    gw_proc_stat stat; /* at the last look at its files, as is `io` */
    bool passed_over;  /* in this tick, so that its rates stand */
    bool alive, feeds, noted, has_io, has_main_io, writes_files;
    double cpu_s, looked_cpu_s, looked_s, eventful_until_s;
    gw_task task;
    gw_threads threads;
    gw_proc_io io, main_io, first_io;
    double passed_by_then_mib; /* by the whole process, when `main_io` was read */
    double first_cpu_s, thread_cpu_s, queued_s;
} gw_metered;

/* One tick's sums. */
typedef struct {
    gw_meter_moment moment;
    double step_s;
    bool settling;     /* a process has ended, so all are looked at */
    double seen_cpu_s; /* that living processes were seen to add */
    double cpu_s, faults, resident_mib, read_mib, written_mib;
    double feeder_cores, thread_cores, loader_cores, queued_cores, blocked;
    double passed_mib, unstored_mib, most_read_mib, most_written_mib;
    bool has_io, has_queue, has_feeder;
    int feeder_pid;
} gw_meter_sums;

/* Adds its tick to `sum`, once `cpu_s` is current. False if it has ended. */
bool gw_metered_read(gw_meter *meter, gw_metered *entry, gw_meter_sums *sum);

void gw_metered_free(gw_metered *entry);

#endif

/* A sampler that takes the place of one that died. Its first readings stand for one step and not
 * for the hole before them, and what it counts from zero is added to what had been counted. */
#ifndef GW_RESUME_H
#define GW_RESUME_H

#include "model/timeline.h"

typedef struct {
    int pid;
    int64_t start_ticks;
    double cpu_s, queued_s, read_mib, written_mib;
} gw_carried;

/* All zeros while the first sampler lives. */
typedef struct {
    double last_tick_s;
    bool awaited; /* the new sampler has yet to read a GPU */
    double hole_from_s;
    bool host_in_hole, gpu_in_hole[GW_MAX_GPUS];
    double job_cpu_s;
    int oom_kills;
    gw_carried *processes;
    size_t process_count, process_capacity;
} gw_seam;

void gw_resume(gw_seam *state, const gw_timeline *timeline);

/* Is this too long between two ticks of a sampler that runs? */
bool gw_is_standstill(const gw_timeline *timeline, double gap_s);

/* Call before a tick of that time is applied. */
void gw_resume_tick(gw_seam *state, gw_timeline *timeline, double at_s);

/* Call before a row of that time is applied. */
void gw_resume_host(gw_seam *state, gw_timeline *timeline, double at_s);
void gw_resume_gpu(gw_seam *state, gw_timeline *timeline, size_t position, double at_s);

/* Call after the process's totals were set from a row. */
void gw_resume_totals(const gw_seam *state, gw_process *process);

#endif

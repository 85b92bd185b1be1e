/* What the job's control groups allow it, and what it has cost to reach that. */
#ifndef GW_LIMITS_H
#define GW_LIMITS_H

#include "model/metric.h"
#include "proc/cgroup.h"

enum {
    GW_PRESSURE_COUNT = 3
};

/* All zeros at the start. */
typedef struct {
    gw_cgroup cgroup;
    unsigned long membership_digest;
    double periods, throttled, oom_kills, stalled_s[GW_PRESSURE_COUNT], stalled_at_s;
    double new_oom_kills;
    gw_readings slow; /* what stands between thorough looks */
} gw_limits;

/* Adds to `job` what holds for the groups of `pid`, or with 0 for those last seen. */
void gw_limits_read(gw_limits *limits, int pid, double at_s, bool thorough, gw_readings *job);

#endif

/* The limits and counters of a process's control groups, of version 1 or 2. */
#ifndef GW_CGROUP_H
#define GW_CGROUP_H

#include "base/base.h"

enum {
    GW_CGROUP_PATH = 512
};

/* A folder is "" and a limit 0 where there is none. */
typedef struct {
    double quota_cores, memory_limit_mib; /* the tightest on the way to the root */
    char quota_folder[GW_CGROUP_PATH], memory_folder[GW_CGROUP_PATH];
    char unified_folder[GW_CGROUP_PATH];
} gw_cgroup;

/* A mounted hierarchy. `controllers` is NULL for version 2. */
typedef struct {
    const char *root, *point, *controllers;
} gw_hierarchy;

/* Adds what one hierarchy says of the groups that `membership`, a /proc/PID/cgroup, lists. */
void gw_cgroup_add(gw_cgroup *cgroup, const char *membership, gw_hierarchy hierarchy);

/* The same for all that this process has mounted. */
void gw_cgroup_find(gw_cgroup *cgroup, const char *membership);

/* Counters, or -1 where they cannot be read. */
void gw_cgroup_periods(const gw_cgroup *cgroup, double *all, double *throttled);
double gw_cgroup_oom_kills(const gw_cgroup *cgroup);
/* Seconds in which some task stalled on "cpu", "io" or "memory": the group's, else the node's. */
double gw_cgroup_stalled_s(const gw_cgroup *cgroup, const char *resource);

#endif

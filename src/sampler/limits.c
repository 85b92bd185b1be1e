#include "sampler/limits.h"

#include "proc/proc.h"

#include <zlib.h>

static const struct {
    const char *resource;
    gw_metric metric;
} PRESSURES[GW_PRESSURE_COUNT] = {
    {"cpu", GW_CPU_PRESSURE_PCT},
    {"io", GW_IO_PRESSURE_PCT},
    {"memory", GW_MEMORY_PRESSURE_PCT},
};

static void count_oom_kills(gw_limits *limits)
{
    double kills = gw_cgroup_oom_kills(&limits->cgroup);
    if (kills < 0)
        return;
    limits->new_oom_kills += GW_MAX(kills - limits->oom_kills, 0);
    limits->oom_kills = kills;
    gw_set(&limits->slow, GW_OOM_KILLS, limits->new_oom_kills);
}

/* A job may move itself to other groups, whose counters start anew. */
static void follow(gw_limits *limits, int pid)
{
    char membership[8192];
    long length = gw_proc_read(pid, "cgroup", membership, sizeof membership);
    unsigned long digest = crc32(1, (const Bytef *)membership, (uInt)GW_MAX(length, 0));
    if (length <= 0 || digest == limits->membership_digest)
        return;
    *limits = (gw_limits){.membership_digest = digest, .new_oom_kills = limits->new_oom_kills};
    gw_cgroup_find(&limits->cgroup, membership);
    gw_cgroup_periods(&limits->cgroup, &limits->periods, &limits->throttled);
    limits->oom_kills = gw_cgroup_oom_kills(&limits->cgroup);
    if (limits->cgroup.quota_cores > 0)
        gw_set(&limits->slow, GW_QUOTA_CORES, limits->cgroup.quota_cores);
    if (limits->cgroup.memory_limit_mib > 0)
        gw_set(&limits->slow, GW_HOST_MEMORY_LIMIT_MIB, limits->cgroup.memory_limit_mib);
}

static void read_pressure(gw_limits *limits, double at_s)
{
    double step_s = at_s - limits->stalled_at_s;
    for (size_t i = 0; i < GW_PRESSURE_COUNT; i++) {
        double stalled_s = gw_cgroup_stalled_s(&limits->cgroup, PRESSURES[i].resource);
        if (stalled_s >= 0 && limits->stalled_at_s > 0 && step_s > 0)
            gw_set(&limits->slow, PRESSURES[i].metric,
                   GW_MIN(100 * (stalled_s - limits->stalled_s[i]) / step_s, 100));
        limits->stalled_s[i] = stalled_s;
    }
    limits->stalled_at_s = at_s;
}

static void read_throttling(gw_limits *limits, gw_readings *job)
{
    double periods, throttled;
    gw_cgroup_periods(&limits->cgroup, &periods, &throttled);
    if (periods > limits->periods && throttled >= limits->throttled)
        gw_set(job, GW_THROTTLED_PCT,
               GW_MIN(100 * (throttled - limits->throttled) / (periods - limits->periods), 100));
    limits->periods = periods;
    limits->throttled = throttled;
}

void gw_limits_read(gw_limits *limits, int pid, double at_s, bool thorough, gw_readings *job)
{
    if (thorough) {
        count_oom_kills(limits);
        if (pid)
            follow(limits, pid);
        read_pressure(limits, at_s);
    }
    if (limits->cgroup.quota_cores > 0)
        read_throttling(limits, job);
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
        if (gw_has(&limits->slow, metric))
            gw_set(job, metric, limits->slow.value[metric]);
}

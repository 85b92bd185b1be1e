#include "model/gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A step this much longer than the one before is a hole: nothing is known of it. */
static const double HOLE_STEPS = 10;
static const double SHORTEST_HOLE_S = 3;
/* This many of one length in a row are the logger's new interval. */
static const int HOLES_TO_AN_INTERVAL = 4;
/* The driver renews its figures per process about once a second, and gives none in between. */
static const double SHARES_HOLD_S = 2;

/* The holders of one sample, added up by owner. */
typedef struct {
    int count[GW_OWNER_COUNT];
    double memory_mib[GW_OWNER_COUNT], sm_pct[GW_OWNER_COUNT];
    bool memory_missing, sm_missing;
} shares;

static shares add_up(const gw_sample *sample)
{
    shares sums = {0};
    bool job_listed = false;
    for (size_t i = 0; i < sample->holder_count; i++)
        job_listed |= gw_owner_of(&sample->holders[i]) == GW_OWNER_JOB;
    for (size_t i = 0; i < sample->holder_count; i++) {
        const gw_readings *readings = &sample->holders[i].readings;
        gw_owner owner = gw_owner_of(&sample->holders[i]);
        if (owner == GW_OWNER_MPS_SERVER && !job_listed)
            owner = GW_OWNER_UNKNOWN;
        sums.count[owner]++;
        if (gw_has(readings, GW_MEMORY_USED_MIB))
            sums.memory_mib[owner] += readings->value[GW_MEMORY_USED_MIB];
        else if (owner != GW_OWNER_DISPLAY)
            sums.memory_missing = true;
        if (gw_has(readings, GW_UTIL_PCT))
            sums.sm_pct[owner] += readings->value[GW_UTIL_PCT];
        else if (owner != GW_OWNER_DISPLAY)
            sums.sm_missing = true;
    }
    return sums;
}

static int rivals(const shares *sums)
{
    return sums->count[GW_OWNER_OTHER] + sums->count[GW_OWNER_UNKNOWN];
}

/* The device's figure is exact and a process's is statistical, so the latter only divides it. */
static void job_utilisation(gw_gpu *gpu, double device_pct, const shares *sums, gw_readings *job)
{
    double job_pct = sums->sm_pct[GW_OWNER_JOB];
    double rest_pct = sums->sm_pct[GW_OWNER_OTHER] + sums->sm_pct[GW_OWNER_UNKNOWN] +
                      sums->sm_pct[GW_OWNER_DISPLAY];
    bool divided =
        !sums->sm_missing && job_pct + rest_pct > 0 && sums->sm_pct[GW_OWNER_MPS_SERVER] == 0;
    if (divided) {
        gpu->job_fraction = job_pct / (job_pct + rest_pct);
        gpu->job_fraction_until_s = gpu->last_s + SHARES_HOLD_S;
    }
    /* Short-lived workers come and go between samples, so a GPU stays the job's once it was. */
    if (device_pct == 0 || !gpu->job_held || (rivals(sums) && !sums->count[GW_OWNER_JOB]))
        gw_set(job, GW_UTIL_PCT, 0);
    else if (!rivals(sums) && rest_pct == 0)
        gw_set(job, GW_UTIL_PCT, device_pct);
    else if (gpu->last_s < gpu->job_fraction_until_s)
        gw_set(job, GW_UTIL_PCT, device_pct * gpu->job_fraction);
}

static void job_memory(const gw_readings *device, const shares *sums, gw_readings *job)
{
    if (!sums->count[GW_OWNER_JOB] || !sums->memory_missing)
        gw_set(job, GW_MEMORY_USED_MIB, sums->memory_mib[GW_OWNER_JOB]);
    else if (!rivals(sums) && gw_has(device, GW_MEMORY_USED_MIB))
        gw_set(job, GW_MEMORY_USED_MIB, device->value[GW_MEMORY_USED_MIB]);
}

static void track_unclaimed(gw_unclaimed *unclaimed, const gw_sample *sample, const shares *sums)
{
    const gw_readings *device = sample->readings;
    bool listed = sums->count[GW_OWNER_UNKNOWN] > 0;
    bool known = sums->count[GW_OWNER_JOB] || sums->count[GW_OWNER_OTHER];
    bool has_memory = gw_has(device, GW_MEMORY_USED_MIB);
    double memory_mib = 0;
    if (listed && !sums->memory_missing)
        memory_mib = sums->memory_mib[GW_OWNER_UNKNOWN];
    else if (has_memory && !known)
        memory_mib =
            GW_MAX(device->value[GW_MEMORY_USED_MIB] - sums->memory_mib[GW_OWNER_DISPLAY], 0);

    if (sample->after_end) {
        unclaimed->seen_after_end = has_memory || gw_has(device, GW_HOLDER_COUNT);
        unclaimed->listed_after_end = listed;
        unclaimed->after_end_mib = memory_mib;
        return;
    }
    bool busy = gw_has(device, GW_UTIL_PCT) && device->value[GW_UTIL_PCT] > GW_PAUSE_PCT &&
                sums->sm_pct[GW_OWNER_DISPLAY] == 0;
    unclaimed->listed |= listed;
    unclaimed->samples += listed || (!known && (busy || memory_mib >= GW_DESKTOP_MIB));
    if (has_memory || listed)
        gw_stat_add(&unclaimed->memory_mib, memory_mib);
}

static void attribute(gw_gpu *gpu, const gw_sample *sample, double step_s)
{
    const gw_readings *device = sample->readings;
    shares sums = add_up(sample);
    track_unclaimed(&gpu->unclaimed, sample, &sums);
    if (!gw_has(device, GW_HOLDER_COUNT))
        return;

    bool held = sums.count[GW_OWNER_JOB] > 0;
    gpu->job_held |= held;
    gpu->others_held_s += rivals(&sums) ? step_s : 0;
    gw_readings job;
    memset(&job, 0, offsetof(gw_readings, value)); /* a value means nothing without its bit */
    job_memory(device, &sums, &job);
    if (gw_has(device, GW_UTIL_PCT)) {
        double device_pct = device->value[GW_UTIL_PCT];
        job_utilisation(gpu, device_pct, &sums, &job);
        if (!gw_has(&job, GW_UTIL_PCT))
            gpu->inseparable_s += step_s;
        else if (rivals(&sums))
            gpu->others_busy_s += step_s * (device_pct - job.value[GW_UTIL_PCT]) / 100;
    }
    gw_activity_add(&gpu->job, sample, step_s, &job, held);
    if (gpu->plot)
        gw_plot_add_job(gpu->plot, sample, step_s, &job);
}

/* The seconds that a sample stands for. */
static double advance(gw_gpu *gpu, double at_s)
{
    double step_s = GW_MAX(at_s - gpu->last_s, 0);
    gpu->last_s = GW_MAX(at_s, gpu->last_s);
    if (gpu->step_s > 0 && step_s > SHORTEST_HOLE_S && step_s > HOLE_STEPS * gpu->step_s) {
        gpu->like_holes = fabs(step_s - gpu->hole_s) < 0.2 * step_s ? gpu->like_holes + 1 : 1;
        gpu->hole_s = step_s;
        if (gpu->like_holes < HOLES_TO_AN_INTERVAL)
            return gpu->step_s;
    }
    gpu->like_holes = 0;
    if (step_s > 0 && gpu->samples > 1)
        gpu->step_s = step_s;
    return step_s;
}

static void track_fault(gw_gpu *gpu, const gw_sample *sample)
{
    const gw_readings *readings = sample->readings;
    gw_reason reason = readings->reason[GW_UTIL_PCT];
    gw_fault *fault = &gpu->fault, *worst = &gpu->worst_fault;
    if (gw_has(readings, GW_UTIL_PCT) || reason < GW_LOST ||
        (reason == GW_FAILED && gw_has(readings, GW_MEMORY_USED_MIB))) {
        fault->reason = GW_NOT_READ;
        return;
    }
    if (fault->reason == GW_NOT_READ)
        fault->from_s = sample->at_s;
    fault->reason = reason;
    fault->to_s = sample->at_s;
    if (reason == GW_LOST ||
        (worst->reason != GW_LOST && fault->to_s - fault->from_s >= worst->to_s - worst->from_s))
        *worst = *fault;
}

void gw_gpu_add(gw_gpu *gpu, const gw_sample *sample, bool by_process)
{
    const gw_readings *readings = sample->readings;
    if (sample->after_end) {
        shares sums = add_up(sample);
        track_unclaimed(&gpu->unclaimed, sample, &sums);
        gw_effort_add_events(&gpu->effort, sample);
        return;
    }
    gpu->samples++;
    double step_s = advance(gpu, sample->at_s);
    gpu->observed_s += step_s;
    for (uint64_t known = readings->known; known; known &= known - 1) {
        int metric = __builtin_ctzll(known);
        gw_stat_add(&gpu->stats[metric], readings->value[metric]);
    }
    if (!gw_has(readings, GW_UTIL_PCT) && readings->reason[GW_UTIL_PCT])
        gpu->no_util = readings->reason[GW_UTIL_PCT];
    gw_effort_add(&gpu->effort, sample, step_s);
    track_fault(gpu, sample);
    if (gpu->plot)
        gw_plot_add_gpu(gpu->plot, sample, step_s);

    bool held = gw_has(readings, GW_MEMORY_USED_MIB) &&
                readings->value[GW_MEMORY_USED_MIB] >= GW_CONTEXT_MIB;
    /* Once the job has a share of its own, the host's side is held against that alone. */
    gw_sample whole = *sample;
    whole.host = gpu->job_held ? NULL : sample->host;
    gw_activity_add(&gpu->device, &whole, step_s, readings, held);
    if (by_process)
        attribute(gpu, sample, step_s);
}

void gw_gpu_free(gw_gpu *gpu)
{
    if (gpu)
        gw_plot_free(gpu->plot);
    free(gpu);
}

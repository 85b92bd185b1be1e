#include "scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static gw_timeline *timeline;
static gw_diagnosis *last;

static gw_holder holder(int pid, gw_owner owner, double memory_mib, double sm_pct, bool has_share)
{
    gw_holder made = {.pid = pid};
    gw_set(&made.readings, GW_OWNER, owner);
    gw_set(&made.readings, GW_MEMORY_USED_MIB, memory_mib);
    if (has_share)
        gw_set(&made.readings, GW_UTIL_PCT, sm_pct);
    return made;
}

static void add_sample(const scene *setting, size_t gpu, double at_s, const gw_readings *host)
{
    moment now = setting->at(setting, gpu, at_s);
    gw_holder holders[2];
    size_t count = 0;
    if (now.memory_mib > 0)
        holders[count++] = holder(JOB_PID + (setting->rank_on_each ? (int)gpu : 0), GW_OWNER_JOB,
                                  now.memory_mib, now.util_pct, !setting->no_shares);
    if (now.others_pct > 0)
        holders[count++] = holder(7, GW_OWNER_OTHER, 2000, now.others_pct, !setting->no_shares);
    gw_readings readings = {0};
    gw_set(&readings, GW_UTIL_PCT, round(fmin(now.util_pct + now.others_pct, 100)));
    gw_set(&readings, GW_MEMORY_USED_MIB, now.memory_mib + (now.others_pct > 0 ? 2000 : 0));
    gw_set(&readings, GW_MEMORY_TOTAL_MIB, CAPACITY_MIB);
    gw_set(&readings, GW_HOLDER_COUNT, (double)count);
    if (setting->gpu_at)
        setting->gpu_at(setting, gpu, at_s, &readings);
    gw_timeline_add_sample(timeline, &(gw_sample){.gpu = gpu,
                                                  .host = host,
                                                  .at_s = at_s,
                                                  .readings = &readings,
                                                  .holders = holders,
                                                  .holder_count = setting->is_log ? 0 : count});
}

static void add_tick(const scene *setting, size_t gpus, double at_s)
{
    gw_readings host = {0};
    if (setting->host_at) {
        for (gw_metric metric = GW_THREAD_CORES; metric <= GW_MAJOR_FAULTS_S; metric++)
            gw_set(&host, metric, 0);
        gw_set(&host, GW_ALLOWED_CORES, 16);
        setting->host_at(setting, at_s, &host);
        gw_host_add(&timeline->host_side, at_s, &host);
    }
    for (size_t gpu = 0; gpu < gpus; gpu++)
        add_sample(setting, gpu, at_s, setting->host_at ? &host : NULL);
}

const gw_diagnosis *play(scene setting)
{
    free(last);
    gw_timeline_free(timeline);
    timeline = gw_timeline_new();
    timeline->source = setting.is_log ? GW_SOURCE_GPU_LOG : GW_SOURCE_RUN;
    timeline->driver.state = GW_DRIVER_OK;
    timeline->interval_s = setting.interval_s > 0 ? setting.interval_s : 0.2;
    timeline->job_traits = setting.traits;
    size_t gpus = setting.gpus ? setting.gpus : 1;
    for (size_t gpu = 0; gpu < gpus; gpu++)
        gw_timeline_gpu(timeline, gpu)->names.index = (gw_smi_index){true, (int)gpu};
    for (int i = 1; i * timeline->interval_s <= setting.seconds + 1e-9; i++)
        add_tick(&setting, gpus, i * timeline->interval_s);
    if (setting.scheduler)
        timeline->site = json_pack("{ss}", "scheduler", setting.scheduler);
    timeline->ending = setting.ending;
    timeline->ending.known = !setting.is_log;
    last = gw_diagnose(timeline);

    double booked_s = 0;
    for (size_t i = 0; i < last->account_count; i++)
        booked_s += last->account[i].gpu_s;
    assert_true(fabs(booked_s - last->allotted_gpu_s) < 1e-6);
    assert_true(booked_s <= (double)gpus * setting.seconds + 1e-6);
    return last;
}

const char *findings_of(const gw_diagnosis *diagnosis)
{
    static char text[512];
    text[0] = '\0';
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        GW_APPENDF(text, "%s%s:%s", i ? " " : "", diagnosis->findings[i].id,
                   gw_severity_names[diagnosis->findings[i].severity]);
    return text;
}

bool is_unchecked(const gw_diagnosis *diagnosis, const char *id)
{
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        if (strcmp(diagnosis->unchecked[i].id, id) == 0)
            return true;
    return false;
}

double random_between(double low, double high)
{
    static unsigned short seed[3] = {1, 2, 3};
    return low + erand48(seed) * (high - low);
}

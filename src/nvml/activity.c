/* The readings that only a watch takes. The times given are an H100's, with driver 580. */
#include "nvml/nvml.h"

#include <math.h>
#include <stdlib.h>

/* NVIDIA asks for 100 ms between GPM samples; closer ones read as zeros. */
static const double SHORTEST_GPM_S = 0.12;
/* Of GPM's metrics, only this one asks the driver again: 0.2 ms. */
static const gw_pace_rule DRAM = {1, 30, 60};
/* 4 ms. A report needs the first and the last; one that is cut short has the power. */
static const gw_pace_rule ENERGY = {600, 1800, 1800}, LIVE_ENERGY = {2, 10, 30};
/* A job that ends sooner need not wait for its energy to be read. */
static const double FIRST_ENERGY_S = 0.3;
static const gw_pace_rule SETTLED_LINK = {1, 10, 10};

static const struct {
    unsigned id;
    gw_metric metric;
} GPM_METRICS[] = {
    {GW_NVML_GPM_METRIC_SM_UTIL, GW_SM_ACTIVE_PCT},
    {GW_NVML_GPM_METRIC_SM_OCCUPANCY, GW_SM_OCCUPANCY_PCT},
    {GW_NVML_GPM_METRIC_ANY_TENSOR_UTIL, GW_TENSOR_PCT},
    {GW_NVML_GPM_METRIC_FP32_UTIL, GW_FP32_PCT},
    {GW_NVML_GPM_METRIC_PCIE_TX_PER_SEC, GW_PCIE_TX_MIB_S},
    {GW_NVML_GPM_METRIC_PCIE_RX_PER_SEC, GW_PCIE_RX_MIB_S},
    {GW_NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, GW_NVLINK_TX_MIB_S},
    {GW_NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, GW_NVLINK_RX_MIB_S},
    {GW_NVML_GPM_METRIC_DRAM_BW_UTIL, GW_DRAM_PCT},
    {GW_NVML_GPM_METRIC_GRAPHICS_UTIL, GW_GRAPHICS_ACTIVE_PCT},
};

/* How many of those are asked for. */
enum {
    EXPORTED_GPM = GW_COUNT(GPM_METRICS),
    WITH_DRAM = EXPORTED_GPM - 1,
    WITHOUT_DRAM = WITH_DRAM - 1,
};

static void end_gpm(const gw_nvml *nvml, gw_nvml_watch *watch)
{
    if (watch->gpm && watch->gpm->before && nvml->nvmlGpmSampleFree)
        nvml->nvmlGpmSampleFree(watch->gpm->before);
    if (watch->gpm && watch->gpm->after && nvml->nvmlGpmSampleFree)
        nvml->nvmlGpmSampleFree(watch->gpm->after);
    free(watch->gpm);
    watch->gpm = NULL;
}

static void begin(const gw_nvml *nvml, gw_nvml_gpu *gpu, double now_s)
{
    gw_nvml_watch *watch = &gpu->watch;
    watch->begun = true;
    watch->begun_s = now_s;
    gw_nvml_gpm_support support = {.version = GW_NVML_GPM_SUPPORT_VERSION};
    if (GW_NVML_CALL(nvml, nvmlGpmQueryDeviceSupport, gpu->handle, &support) == 0 &&
        support.supported && !gpu->names.mig_enabled)
        watch->gpm = calloc(1, sizeof *watch->gpm);
    if (watch->gpm && (GW_NVML_CALL(nvml, nvmlGpmSampleAlloc, &watch->gpm->before) != 0 ||
                       GW_NVML_CALL(nvml, nvmlGpmSampleAlloc, &watch->gpm->after) != 0))
        end_gpm(nvml, watch);
    if (GW_NVML_CALL(nvml, nvmlEventSetCreate, &watch->events) != 0 ||
        GW_NVML_CALL(nvml, nvmlDeviceRegisterEvents, gpu->handle, GW_NVML_XID_EVENTS,
                     watch->events) != 0)
        watch->events = NULL;
}

void gw_nvml_release(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    end_gpm(nvml, &gpu->watch);
    if (gpu->watch.events && nvml->nvmlEventSetFree)
        nvml->nvmlEventSetFree(gpu->watch.events);
    gpu->watch = (gw_nvml_watch){0};
    gpu->finer = (gw_nvml_finer){0};
    gpu->last_sample_us = 0;
    gpu->gone = gpu->readings.reason[GW_UTIL_PCT] == GW_LOST ? GW_LOST : GW_FAILED;
}

static int compare_gpm_samples(const gw_nvml *nvml, gw_nvml_gpm_request *request, unsigned count)
{
    request->version = GW_NVML_GPM_METRICS_GET_VERSION;
    request->count = count;
    for (size_t i = 0; i < count; i++)
        request->metrics[i] = (gw_nvml_gpm_metric){.id = GPM_METRICS[i].id};
    return GW_NVML_CALL(nvml, nvmlGpmMetricsGet, request);
}

static bool is_all_zeros(const gw_nvml_gpm_request *request)
{
    for (size_t i = 0; i < request->count; i++)
        if (!request->metrics[i].status && request->metrics[i].value != 0)
            return false;
    return true;
}

/* Where the counters had not moved, DRAM activity is NaN and the others are a false zero. */
static int measure_gpm(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool exported)
{
    gw_nvml_gpm_request *request = gpu->watch.gpm;
    double now_s = gw_now_s();
    if (!exported && !gw_pace_is_due(&gpu->watch.dram, DRAM, nvml->device_count, now_s)) {
        int status = compare_gpm_samples(nvml, request, WITHOUT_DRAM);
        if (status || !is_all_zeros(request) || gw_value_or(&gpu->readings, GW_UTIL_PCT, 0) == 0)
            return status;
    }
    int status = compare_gpm_samples(nvml, request, exported ? EXPORTED_GPM : WITH_DRAM);
    gw_pace_done(&gpu->watch.dram, now_s);
    const gw_nvml_gpm_metric *dram = &request->metrics[WITH_DRAM - 1];
    return !status && !dram->status && isnan(dram->value) ? GW_NVML_ERROR_UNKNOWN : status;
}

/* Between samples, the last values stand. */
static void read_gpm(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan, double now_s)
{
    gw_nvml_watch *watch = &gpu->watch;
    gw_nvml_gpm_request *request = watch->gpm;
    if (!request)
        gw_unset(&gpu->readings, GW_SM_ACTIVE_PCT, GW_UNSUPPORTED);
    if (!request || now_s < watch->gpm_s + SHORTEST_GPM_S)
        return;
    int status = GW_NVML_CALL(nvml, nvmlGpmSampleGet, gpu->handle, request->after);
    bool first = !status && !watch->has_gpm_sample;
    watch->has_gpm_sample = !status;
    watch->gpm_s = now_s;
    request->count = first ? 0 : WITHOUT_DRAM;
    if (!status && !first)
        status = measure_gpm(nvml, gpu, plan->exported);
    for (size_t i = 0; i < GW_COUNT(GPM_METRICS); i++) {
        const gw_nvml_gpm_metric *read = &request->metrics[i];
        gw_metric metric = GPM_METRICS[i].metric;
        /* A full GPU reads a hair over 100%. */
        double max = gw_metrics[metric].max;
        double value = read->value > max && read->value < 1.05 * max ? max : read->value;
        if (i >= request->count)
            gw_unset(&gpu->readings, metric, GW_NOT_READ);
        else
            gw_nvml_put(gpu, metric, status ? status : read->status, value);
    }
    gw_nvml_gpm_sample spare = request->before;
    request->before = request->after;
    request->after = spare;
}

static void read_xid(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    gw_nvml_event event = {0};
    if (gpu->watch.events &&
        GW_NVML_CALL(nvml, nvmlEventSetWait_v2, gpu->watch.events, &event, 0) == 0 &&
        event.type & GW_NVML_XID_EVENTS)
        gw_set(&gpu->readings, GW_XID, (double)event.data);
    else
        gw_unset(&gpu->readings, GW_XID, gpu->watch.events ? GW_NOT_READ : GW_UNSUPPORTED);
}

static void read_clock_reasons(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    unsigned long long bits = 0;
    int status =
        nvml->nvmlDeviceGetCurrentClocksEventReasons
            ? nvml->nvmlDeviceGetCurrentClocksEventReasons(gpu->handle, &bits)
            : GW_NVML_CALL(nvml, nvmlDeviceGetCurrentClocksThrottleReasons, gpu->handle, &bits);
    gw_nvml_put(gpu, GW_CLOCK_REASONS, status, (double)bits);
}

/* 1.4 ms, and of no use before there is a load to hold it against. */
static void read_max_clock(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    unsigned mhz = 0;
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetMaxClockInfo, gpu->handle, GW_NVML_CLOCK_SM, &mhz);
    gw_nvml_put(gpu, GW_MAX_SM_CLOCK_MHZ, status, mhz);
    gpu->watch.has_max_clock = true;
}

/* A resting link slows down, so only a value at its best may stand while the GPU works. */
static void read_link(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool active)
{
    const gw_readings *last = &gpu->readings;
    double now_s = gw_now_s();
    unsigned value = 0;
    if (gpu->watch.link.last_s <= 0) {
        int status = GW_NVML_CALL(nvml, nvmlDeviceGetMaxPcieLinkGeneration, gpu->handle, &value);
        gw_nvml_put(gpu, GW_MAX_LINK_GEN, status, value);
        status = GW_NVML_CALL(nvml, nvmlDeviceGetMaxPcieLinkWidth, gpu->handle, &value);
        gw_nvml_put(gpu, GW_MAX_LINK_WIDTH, status, value);
    }
    bool below =
        gw_value_or(last, GW_LINK_GEN, INFINITY) < gw_value_or(last, GW_MAX_LINK_GEN, 0) ||
        gw_value_or(last, GW_LINK_WIDTH, INFINITY) < gw_value_or(last, GW_MAX_LINK_WIDTH, 0);
    if (!(below && active) &&
        !gw_pace_is_due(&gpu->watch.link, SETTLED_LINK, nvml->device_count, now_s))
        return;
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetCurrPcieLinkGeneration, gpu->handle, &value);
    gw_nvml_put(gpu, GW_LINK_GEN, status, value);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetCurrPcieLinkWidth, gpu->handle, &value);
    gw_nvml_put(gpu, GW_LINK_WIDTH, status, value);
    gw_pace_done(&gpu->watch.link, now_s);
}

static void read_energy(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan)
{
    gw_nvml_watch *watch = &gpu->watch;
    double now_s = gw_now_s();
    bool due = gw_pace_is_due(&watch->energy, plan->exported ? LIVE_ENERGY : ENERGY,
                              nvml->device_count, now_s) &&
               (plan->exported || now_s >= watch->begun_s + FIRST_ENERGY_S);
    gw_unset(&gpu->readings, GW_ENERGY_J, GW_NOT_READ);
    if (plan->last ? watch->energy.last_s <= 0 : !due)
        return;
    unsigned long long mj = 0;
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetTotalEnergyConsumption, gpu->handle, &mj);
    gw_nvml_put(gpu, GW_ENERGY_J, status, (double)mj / 1000);
    gw_pace_done(&watch->energy, now_s);
}

static void read_exported(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    unsigned value = 0, period_us = 0;
    int status =
        GW_NVML_CALL(nvml, nvmlDeviceGetEncoderUtilization, gpu->handle, &value, &period_us);
    gw_nvml_put(gpu, GW_ENCODER_PCT, status, value);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetDecoderUtilization, gpu->handle, &value, &period_us);
    gw_nvml_put(gpu, GW_DECODER_PCT, status, value);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetPcieReplayCounter, gpu->handle, &value);
    gw_nvml_put(gpu, GW_PCIE_REPLAYS, status, value);

    gw_nvml_field field = {.id = GW_NVML_FI_DEV_MEMORY_TEMP};
    status = GW_NVML_CALL(nvml, nvmlDeviceGetFieldValues, gpu->handle, 1, &field);
    status = status ? status : field.status;
    /* A card without the sensor can answer 0. */
    if (!status && !field.value.number)
        status = GW_NVML_ERROR_NOT_SUPPORTED;
    gw_nvml_put(gpu, GW_MEMORY_TEMPERATURE_C, status, field.value.number);
}

void gw_nvml_read_activity(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan)
{
    gw_nvml_watch *watch = &gpu->watch;
    double now_s = gw_now_s(), util_pct = gw_value_or(&gpu->readings, GW_UTIL_PCT, 0);
    if (!watch->begun && !gpu->failing && !plan->last)
        begin(nvml, gpu, now_s);
    if (!watch->begun)
        return;
    if (util_pct > GW_PAUSE_PCT && !watch->was_loaded) {
        watch->was_loaded = true;
        gw_pace_restart(&watch->dram);
    }
    read_xid(nvml, gpu);
    read_energy(nvml, gpu, plan);
    if (plan->last)
        return;
    read_gpm(nvml, gpu, plan, now_s);
    read_clock_reasons(nvml, gpu);
    read_link(nvml, gpu, util_pct > 0 || gw_value_or(&gpu->readings, GW_HOLDER_COUNT, 1) > 0);
    if (watch->was_loaded && !watch->has_max_clock && !gpu->failing)
        read_max_clock(nvml, gpu);
    if (plan->exported)
        read_exported(nvml, gpu);
}

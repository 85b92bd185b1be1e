/* The readings that only a watch takes. The times given are an H200's, with driver 580. */
#include "nvml/nvml.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NVIDIA asks for 100 ms between GPM samples; closer ones read as zeros. */
static const double SHORTEST_GPM_S = 0.12;
/* The buffer has a sample for every 200 ms, so it adds nothing to steps shorter than two. */
static const double SHORTEST_DIVIDED_S = 0.35;
/* Reading it takes 2 ms, so a GPU whose load is even is only tried now and then. */
static const double EVEN_RANGE_PCT = 15, TRY_BUFFER_S = 4.5, STAYS_UNEVEN_S = 30;

static const unsigned RECENT_SAMPLES = 8;

static const struct {
    unsigned id;
    gw_metric metric;
} GPM_METRICS[] = {
    {GW_NVML_GPM_METRIC_SM_UTIL, GW_SM_ACTIVE_PCT},
    {GW_NVML_GPM_METRIC_SM_OCCUPANCY, GW_SM_OCCUPANCY_PCT},
    {GW_NVML_GPM_METRIC_ANY_TENSOR_UTIL, GW_TENSOR_PCT},
    {GW_NVML_GPM_METRIC_FP32_UTIL, GW_FP32_PCT},
    {GW_NVML_GPM_METRIC_DRAM_BW_UTIL, GW_DRAM_PCT},
    {GW_NVML_GPM_METRIC_PCIE_TX_PER_SEC, GW_PCIE_TX_MIB_S},
    {GW_NVML_GPM_METRIC_PCIE_RX_PER_SEC, GW_PCIE_RX_MIB_S},
    {GW_NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, GW_NVLINK_TX_MIB_S},
    {GW_NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, GW_NVLINK_RX_MIB_S},
    {GW_NVML_GPM_METRIC_GRAPHICS_UTIL, GW_GRAPHICS_ACTIVE_PCT}, /* last: only for an exporter */
};

static void begin_gpm(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    gw_nvml_gpm_support support = {.version = GW_NVML_GPM_SUPPORT_VERSION};
    gw_unset(&gpu->readings, GW_SM_ACTIVE_PCT, GW_UNSUPPORTED);
    if (GW_NVML_CALL(nvml, nvmlGpmQueryDeviceSupport, gpu->handle, &support) != 0 ||
        !support.supported || gpu->names.mig_enabled)
        return;
    gw_nvml_gpm_request *request = calloc(1, sizeof *request);
    if (request && GW_NVML_CALL(nvml, nvmlGpmSampleAlloc, &request->before) == 0 &&
        GW_NVML_CALL(nvml, nvmlGpmSampleAlloc, &request->after) == 0)
        gpu->watch.gpm = request;
    else
        free(request);
}

static void begin(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    gw_nvml_watch *watch = &gpu->watch;
    watch->begun = true;
    begin_gpm(nvml, gpu);
    if (GW_NVML_CALL(nvml, nvmlEventSetCreate, &watch->events) != 0 ||
        GW_NVML_CALL(nvml, nvmlDeviceRegisterEvents, gpu->handle, GW_NVML_XID_EVENTS,
                     watch->events) != 0)
        watch->events = NULL;

    unsigned value = 0;
    int status =
        GW_NVML_CALL(nvml, nvmlDeviceGetMaxClockInfo, gpu->handle, GW_NVML_CLOCK_SM, &value);
    gw_nvml_put(gpu, GW_MAX_SM_CLOCK_MHZ, status, value);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetMaxPcieLinkGeneration, gpu->handle, &value);
    gw_nvml_put(gpu, GW_MAX_LINK_GEN, status, value);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetMaxPcieLinkWidth, gpu->handle, &value);
    gw_nvml_put(gpu, GW_MAX_LINK_WIDTH, status, value);
}

static int compare_gpm_samples(const gw_nvml *nvml, gw_nvml_gpm_request *request)
{
    request->version = GW_NVML_GPM_METRICS_GET_VERSION;
    for (size_t i = 0; i < request->count; i++)
        request->metrics[i] = (gw_nvml_gpm_metric){.id = GPM_METRICS[i].id};
    int status = GW_NVML_CALL(nvml, nvmlGpmMetricsGet, request);
    /* Where the counters had not moved, DRAM activity is NaN and the others are a false zero. */
    for (size_t i = 0; !status && i < request->count; i++)
        if (GPM_METRICS[i].metric == GW_DRAM_PCT && !request->metrics[i].status &&
            isnan(request->metrics[i].value))
            status = GW_NVML_ERROR_UNKNOWN;
    return status;
}

/* Between samples, the last values stand. */
static void read_gpm(const gw_nvml *nvml, gw_nvml_gpu *gpu, double now_s)
{
    gw_nvml_watch *watch = &gpu->watch;
    gw_nvml_gpm_request *request = watch->gpm;
    if (!request || now_s < watch->gpm_s + SHORTEST_GPM_S)
        return;
    int status = GW_NVML_CALL(nvml, nvmlGpmSampleGet, gpu->handle, request->after);
    bool first = !status && !watch->has_gpm_sample;
    watch->has_gpm_sample = !status;
    watch->gpm_s = now_s;
    request->count = GW_COUNT(GPM_METRICS) - !gpu->exported;
    if (!status && !first)
        status = compare_gpm_samples(nvml, request);
    for (size_t i = 0; i < request->count; i++) {
        const gw_nvml_gpm_metric *read = &request->metrics[i];
        gw_metric metric = GPM_METRICS[i].metric;
        /* A full GPU reads a hair over 100%. */
        double max = gw_metrics[metric].max;
        double value = read->value > max && read->value < 1.05 * max ? max : read->value;
        if (first)
            gw_unset(&gpu->readings, metric, GW_NOT_READ);
        else
            gw_nvml_put(gpu, metric, status ? status : read->status, value);
    }
    gw_nvml_gpm_sample spare = request->before;
    request->before = request->after;
    request->after = spare;
}

static int by_time(const void *a, const void *b)
{
    const gw_nvml_sample *first = a, *second = b;
    return (first->timestamp_us > second->timestamp_us) -
           (first->timestamp_us < second->timestamp_us);
}

/* The driver's clock is not ours, so samples are placed by their age beside the newest. */
static void keep_last_step(gw_nvml_watch *watch, gw_nvml_sample *samples, unsigned count,
                           double step_s)
{
    qsort(samples, count, sizeof *samples, by_time);
    unsigned long long newest_us = samples[count - 1].timestamp_us;
    double period_s = (double)(newest_us - samples[0].timestamp_us) / 1e6 / (count - 1);
    bool fresh = newest_us != watch->newest_sample_us;
    watch->newest_sample_us = newest_us;
    double wanted = period_s > 0 ? round(step_s / period_s) : 0;
    if (!fresh || wanted < 2 || wanted > count)
        return;
    for (unsigned i = count - (unsigned)wanted; i < count; i++) {
        double age_s = (double)(newest_us - samples[i].timestamp_us) / 1e6;
        if (samples[i].value.number > 100 || age_s > step_s + period_s) {
            watch->finer_count = 0;
            return;
        }
        watch->finer_pct[watch->finer_count++] = samples[i].value.number;
    }
}

/* The direct reading is of one of the last windows, so a buffer that has nothing like it is stale.
 */
static bool agrees(const gw_nvml_sample *samples, unsigned count, double util_pct)
{
    double low_pct = 100, high_pct = 0;
    for (unsigned i = count > RECENT_SAMPLES ? count - RECENT_SAMPLES : 0; i < count; i++) {
        low_pct = fmin(low_pct, samples[i].value.number);
        high_pct = fmax(high_pct, samples[i].value.number);
    }
    return util_pct >= low_pct - 2 * EVEN_RANGE_PCT && util_pct <= high_pct + 2 * EVEN_RANGE_PCT;
}

/* Utilisation is the mean of only the last 200 ms; the buffer covers all of a longer step. */
static void read_buffer(const gw_nvml *nvml, gw_nvml_gpu *gpu, double now_s, double step_s)
{
    gw_nvml_watch *watch = &gpu->watch;
    double util_pct = gw_value_or(&gpu->readings, GW_UTIL_PCT, -1);
    if (fabs(util_pct - watch->util_pct) > EVEN_RANGE_PCT)
        watch->uneven_until_s = now_s + STAYS_UNEVEN_S;
    watch->util_pct = util_pct;
    bool unused = util_pct == 0 && gw_value_or(&gpu->readings, GW_HOLDER_COUNT, 1) == 0;
    if (watch->no_buffer || step_s < SHORTEST_DIVIDED_S || util_pct < 0 || unused ||
        (now_s > watch->uneven_until_s && now_s < watch->next_buffer_s))
        return;
    watch->next_buffer_s = now_s + TRY_BUFFER_S;

    gw_nvml_sample samples[GW_NVML_MAX_FINER];
    unsigned type = 0, count = GW_COUNT(samples);
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetSamples, gpu->handle,
                              GW_NVML_GPU_UTILIZATION_SAMPLES, 0, &type, &count, samples);
    watch->no_buffer = status && gw_nvml_reason(status) == GW_UNSUPPORTED;
    if (status || type != GW_NVML_VALUE_TYPE_UNSIGNED_INT || count < 2 || count > GW_COUNT(samples))
        return;
    keep_last_step(watch, samples, count, step_s);
    if (!agrees(samples, count, util_pct))
        watch->finer_count = 0;

    double sum_pct = 0;
    for (size_t i = 0; i < watch->finer_count; i++) {
        sum_pct += watch->finer_pct[i];
        if (fabs(watch->finer_pct[i] - util_pct) > EVEN_RANGE_PCT)
            watch->uneven_until_s = now_s + STAYS_UNEVEN_S;
    }
    if (watch->finer_count)
        gw_set(&gpu->readings, GW_UTIL_PCT, sum_pct / (double)watch->finer_count);
    if (now_s > watch->uneven_until_s)
        watch->finer_count = 0;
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

void gw_nvml_read_activity(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool thorough)
{
    gw_nvml_watch *watch = &gpu->watch;
    watch->finer_count = 0;
    if (gpu->names.unreachable)
        return;
    double now_s = gw_now_s(), step_s = watch->begun ? now_s - watch->read_s : 0;
    watch->read_s = now_s;
    if (!watch->begun)
        begin(nvml, gpu);
    read_gpm(nvml, gpu, now_s);
    read_buffer(nvml, gpu, now_s, step_s);
    read_xid(nvml, gpu);
    if (gpu->exported)
        read_exported(nvml, gpu);

    unsigned long long wide = 0;
    int status =
        nvml->nvmlDeviceGetCurrentClocksEventReasons
            ? nvml->nvmlDeviceGetCurrentClocksEventReasons(gpu->handle, &wide)
            : GW_NVML_CALL(nvml, nvmlDeviceGetCurrentClocksThrottleReasons, gpu->handle, &wide);
    gw_nvml_put(gpu, GW_CLOCK_REASONS, status, (double)wide);
    unsigned value = 0;
    status = GW_NVML_CALL(nvml, nvmlDeviceGetCurrPcieLinkGeneration, gpu->handle, &value);
    gw_nvml_put(gpu, GW_LINK_GEN, status, value);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetCurrPcieLinkWidth, gpu->handle, &value);
    gw_nvml_put(gpu, GW_LINK_WIDTH, status, value);

    /* This one takes 4 ms. */
    gw_unset(&gpu->readings, GW_ENERGY_J, GW_NOT_READ);
    if (thorough) {
        status = GW_NVML_CALL(nvml, nvmlDeviceGetTotalEnergyConsumption, gpu->handle, &wide);
        gw_nvml_put(gpu, GW_ENERGY_J, status, (double)wide / 1000);
    }
}

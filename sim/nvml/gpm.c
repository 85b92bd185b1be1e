/* GPM: a sample is a copy of running totals, and a metric is the difference of two. */
#include "nvml/library.h"

#include <math.h>
#include <stdlib.h>

#define FIRST_MAJOR_WITH_GPM 9
#define CLOSEST_SAMPLES_NS 20000000 /* an H200 was blank over 10 ms, and right over 50 ms */
#define IDLE_LINK_MIB_PER_S 1.3

struct sim_gpm_sample {
    sim_nvml_device device; /* NULL until it is taken */
    uint64_t time_ns;
    struct sim_use total_ns;
};

static bool has_gpm(sim_nvml_device device)
{
    return gpu_of(device)->cc_major >= FIRST_MAJOR_WITH_GPM;
}

int nvmlGpmQueryDeviceSupport(sim_nvml_device device, sim_nvml_gpm_support *support)
{
    int status = enter_device(CALL_nvmlGpmQueryDeviceSupport, device, ANY_DEVICE, support);
    if (status)
        return status;
    if (support->version != SIM_NVML_GPM_SUPPORT_VERSION)
        return SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    support->is_supported = has_gpm(device);
    return SIM_NVML_SUCCESS;
}

int nvmlGpmSampleAlloc(sim_nvml_gpm_sample *sample)
{
    int status = enter_system(CALL_nvmlGpmSampleAlloc, sample);
    if (status)
        return status;
    *sample = calloc(1, sizeof(struct sim_gpm_sample));
    return *sample ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_UNKNOWN;
}

int nvmlGpmSampleFree(sim_nvml_gpm_sample sample)
{
    int status = enter_system(CALL_nvmlGpmSampleFree, sample);
    if (!status)
        free(sample);
    return status;
}

int nvmlGpmSampleGet(sim_nvml_device device, sim_nvml_gpm_sample sample)
{
    int status = enter_device(CALL_nvmlGpmSampleGet, device, GPU_WITHOUT_MIG, sample);
    if (status)
        return status;
    if (!has_gpm(device))
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    sim_lock(sim_attach());
    const struct sim_load *load = sim_advance(sim_attach(), number_of(device));
    *sample = (struct sim_gpm_sample){device, load->accounted_ns, load->total_ns};
    sim_unlock(sim_attach());
    return SIM_NVML_SUCCESS;
}

static double mib_per_s(double bytes_per_ns)
{
    return IDLE_LINK_MIB_PER_S + bytes_per_ns * SIM_NS_PER_S / SIM_MIB;
}

/* Negative for a metric that is not modelled. */
static double value_of(unsigned id, const struct sim_use *mean)
{
    switch (id) {
    case SIM_NVML_GPM_METRIC_GRAPHICS_UTIL:
        return 100 * sim_share(mean->of[SIM_KERNELS]);
    case SIM_NVML_GPM_METRIC_SM_UTIL:
        return 100 * sim_share(mean->of[SIM_SM]);
    case SIM_NVML_GPM_METRIC_SM_OCCUPANCY:
        return 100 * sim_share(mean->of[SIM_OCCUPANCY]);
    case SIM_NVML_GPM_METRIC_ANY_TENSOR_UTIL:
        return 100 * sim_share(mean->of[SIM_TENSOR]);
    case SIM_NVML_GPM_METRIC_DRAM_BW_UTIL:
        return 100 * sim_share(mean->of[SIM_DRAM]);
    case SIM_NVML_GPM_METRIC_FP32_UTIL:
        return 100 * sim_share(mean->of[SIM_FP32]);
    case SIM_NVML_GPM_METRIC_PCIE_TX_PER_SEC:
        return mib_per_s(mean->of[SIM_BYTES_OUT]);
    case SIM_NVML_GPM_METRIC_PCIE_RX_PER_SEC:
        return mib_per_s(mean->of[SIM_BYTES_IN]);
    case SIM_NVML_GPM_METRIC_FP64_UTIL:
    case SIM_NVML_GPM_METRIC_FP16_UTIL:
    case SIM_NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC:
    case SIM_NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC:
        return 0;
    default:
        return -1;
    }
}

static bool is_valid(const sim_nvml_gpm_request *request)
{
    return request && request->count <= SIM_NVML_GPM_METRIC_MAX && request->first &&
           request->second && request->first->device &&
           request->first->device == request->second->device;
}

int nvmlGpmMetricsGet(sim_nvml_gpm_request *request)
{
    if (!is_valid(request))
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    /* The other metrics are arithmetic on the two samples. */
    bool asks_dram = false;
    for (unsigned i = 0; i < request->count; i++)
        asks_dram |= request->metrics[i].id == SIM_NVML_GPM_METRIC_DRAM_BW_UTIL;
    int status = check_system_at_cost(CALL_nvmlGpmMetricsGet, asks_dram);
    if (status)
        return status;
    if (request->version != SIM_NVML_GPM_METRICS_GET_VERSION)
        return SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    const struct sim_gpm_sample *first = request->first, *second = request->second;
    double span_ns = (double)second->time_ns - (double)first->time_ns;
    bool is_blank = span_ns < CLOSEST_SAMPLES_NS;
    struct sim_use mean = {0};
    for (unsigned i = 0; !is_blank && i < SIM_USE_COUNT; i++)
        mean.of[i] = (second->total_ns.of[i] - first->total_ns.of[i]) / span_ns;
    for (unsigned i = 0; i < request->count; i++) {
        sim_nvml_gpm_metric *metric = &request->metrics[i];
        double value = value_of(metric->id, &mean);
        metric->status = value < 0 ? SIM_NVML_ERROR_NOT_SUPPORTED : SIM_NVML_SUCCESS;
        metric->value = value < 0 || is_blank ? 0 : value;
        if (is_blank && metric->id == SIM_NVML_GPM_METRIC_DRAM_BW_UTIL)
            metric->value = NAN; /* with a status of success, as on hardware */
        answer(&metric->value, sizeof metric->value);
    }
    return SIM_NVML_SUCCESS;
}

#include "smi/readers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* From this branch nvidia-smi has display_attached in place of display_mode. */
static const long NO_DISPLAY_MODE_FROM = 575;
/* NVIDIA asks for over 100 ms between GPM samples. */
static const double GPM_SPAN_S = 0.15;

#define FUNCTION(type)                                                                             \
    (*(const type *)(const void *)((const char *)&gpu->node->nvml + field->function))
#define CALL(type, ...)                                                                            \
    (FUNCTION(type) ? FUNCTION(type)(gpu->handle, __VA_ARGS__) : GW_NVML_ERROR_FUNCTION_NOT_FOUND)

int gw_smi_read_text(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    return CALL(gw_smi_text_fn, value->text, GW_NVML_DEVICE_NAME_V2_BUFFER_SIZE);
}

int gw_smi_read_text_of(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    return CALL(gw_smi_text_of_fn, field->argument, value->text,
                GW_NVML_DEVICE_NAME_V2_BUFFER_SIZE);
}

int gw_smi_read_number(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned number = 0;
    int status = CALL(gw_smi_number_fn, &number);
    value->number = number;
    return status;
}

int gw_smi_read_number_of(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned number = 0;
    int status = CALL(gw_smi_number_of_fn, field->argument, &number);
    value->number = number;
    return status;
}

int gw_smi_read_pair(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned numbers[2] = {0};
    int status = CALL(gw_smi_pair_fn, &numbers[0], &numbers[1]);
    value->number = numbers[field->argument];
    return status;
}

int gw_smi_read_wide(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    return CALL(gw_smi_wide_fn, &value->number);
}

static int fetch_memory(gw_smi_gpu *gpu, gw_nvml_memory_v2 *memory)
{
    *memory = (gw_nvml_memory_v2){.version = GW_NVML_MEMORY_V2};
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetMemoryInfo_v2, memory);
    if (status == GW_NVML_SUCCESS || !gpu->node->nvml.nvmlDeviceGetMemoryInfo)
        return status;
    gw_nvml_memory_v1 old = {0};
    status = GW_SMI_CALL(gpu, nvmlDeviceGetMemoryInfo, &old);
    *memory = (gw_nvml_memory_v2){.total = old.total, .free = old.free, .used = old.used};
    return status;
}

int gw_smi_read_memory(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    const gw_nvml_memory_v2 *memory = &gpu->round.memory;
    if (!gpu->round.has_memory)
        gpu->round.memory_status = fetch_memory(gpu, &gpu->round.memory);
    gpu->round.has_memory = true;
    if (field->argument == GW_SMI_RESERVED && !memory->version && !gpu->round.memory_status)
        return GW_NVML_ERROR_NOT_SUPPORTED;
    value->number = (unsigned long long[]){memory->total, memory->reserved, memory->used,
                                           memory->free}[field->argument];
    return gpu->round.memory_status;
}

int gw_smi_read_bar1(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    gw_nvml_bar1 bar1 = {0};
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetBAR1MemoryInfo, &bar1);
    /* Here alone nvidia-smi rounds down, so that used and free add to the total. */
    unsigned long long used = bar1.used - bar1.used % (1 << 20);
    value->number = (unsigned long long[]){bar1.total, 0, used, bar1.free}[field->argument];
    return status;
}

int gw_smi_read_rates(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    if (!gpu->round.has_rates)
        gpu->round.rates_status =
            GW_SMI_CALL(gpu, nvmlDeviceGetUtilizationRates, &gpu->round.rates);
    gpu->round.has_rates = true;
    value->number = field->argument ? gpu->round.rates.memory : gpu->round.rates.gpu;
    return gpu->round.rates_status;
}

static int fetch_pci(gw_smi_gpu *gpu)
{
    if (!gpu->round.has_pci)
        gpu->round.pci_status = gpu->node->nvml.nvmlDeviceGetPciInfo_v3
                                    ? GW_SMI_CALL(gpu, nvmlDeviceGetPciInfo_v3, &gpu->round.pci)
                                    : GW_SMI_CALL(gpu, nvmlDeviceGetPciInfo_v2, &gpu->round.pci);
    gpu->round.has_pci = true;
    return gpu->round.pci_status;
}

static unsigned number_at(const void *whole, size_t offset)
{
    unsigned number;
    memcpy(&number, (const char *)whole + offset, sizeof number);
    return number;
}

int gw_smi_read_pci(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    int status = fetch_pci(gpu);
    value->number = number_at(&gpu->round.pci, field->argument);
    return status;
}

int gw_smi_read_bus_id(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    int status = fetch_pci(gpu);
    const gw_nvml_pci *pci = &gpu->round.pci;
    if (pci->bus_id[0])
        GW_APPENDF(value->text, "%.31s", pci->bus_id);
    else
        GW_APPENDF(value->text, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    return status;
}

int gw_smi_read_attribute(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    gw_nvml_attributes attributes = {0};
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetAttributes_v2, &attributes);
    value->number = number_at(&attributes, field->argument);
    return status;
}

int gw_smi_read_reasons(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned long long *reasons = &gpu->round.reasons;
    if (!gpu->round.has_reasons)
        gpu->round.reasons_status =
            gpu->node->nvml.nvmlDeviceGetCurrentClocksEventReasons
                ? GW_SMI_CALL(gpu, nvmlDeviceGetCurrentClocksEventReasons, reasons)
                : GW_SMI_CALL(gpu, nvmlDeviceGetCurrentClocksThrottleReasons, reasons);
    gpu->round.has_reasons = true;
    value->number = field->argument ? (*reasons & field->argument) != 0 : *reasons;
    return gpu->round.reasons_status;
}

int gw_smi_read_ecc(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned type = field->argument >> 16, span = field->argument >> 8 & 0xFF,
             place = field->argument & 0xFF;
    if (place == GW_SMI_ALL_MEMORY)
        return GW_SMI_CALL(gpu, nvmlDeviceGetTotalEccErrors, type, span, &value->number);
    return GW_SMI_CALL(gpu, nvmlDeviceGetMemoryErrorCounter, type, span, place, &value->number);
}

int gw_smi_read_encoder(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned stats[3] = {0};
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetEncoderStats, &stats[0], &stats[1], &stats[2]);
    value->number = stats[field->argument];
    return status;
}

int gw_smi_read_remapped(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned rows[4] = {0};
    int status =
        GW_SMI_CALL(gpu, nvmlDeviceGetRemappedRows, &rows[0], &rows[1], &rows[2], &rows[3]);
    value->number = rows[field->argument];
    return status;
}

/* With no room for the addresses, the driver says how many there are. */
int gw_smi_read_retired(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    unsigned count = 0;
    unsigned long long address;
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetRetiredPages, field->argument, &count, &address);
    value->number = count;
    return status == GW_NVML_ERROR_INSUFFICIENT_SIZE ? GW_NVML_SUCCESS : status;
}

int gw_smi_read_field(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    gw_nvml_field asked = {.id = field->argument};
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetFieldValues, 1, &asked);
    status = status ? status : asked.status;
    /* That is what a driver says of an id that is newer than it. */
    if (status == GW_NVML_ERROR_INVALID_ARGUMENT)
        return GW_NVML_ERROR_NOT_SUPPORTED;
    if (asked.type == GW_NVML_VALUE_TYPE_UNSIGNED_INT)
        value->number = asked.value.number;
    else if (asked.type == GW_NVML_VALUE_TYPE_UNSIGNED_LONG ||
             asked.type == GW_NVML_VALUE_TYPE_UNSIGNED_LONG_LONG)
        value->number = asked.value.wide;
    else if (!status)
        return GW_NVML_ERROR_NOT_SUPPORTED;
    return status;
}

int gw_smi_read_row_clock(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    value->number = field->argument ? gpu->graphics_mhz : gpu->memory_mhz;
    return GW_NVML_SUCCESS;
}

int gw_smi_read_time(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)gpu, (void)field;
    struct timespec now;
    struct tm local;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(value->text, sizeof value->text, "%Y/%m/%d %H:%M:%S",
             localtime_r(&now.tv_sec, &local));
    GW_APPENDF(value->text, ".%03ld", now.tv_nsec / 1000000);
    return GW_NVML_SUCCESS;
}

/* Not the node's name, but one that root can store in a GPU from Blackwell on. */
int gw_smi_read_host(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)gpu, (void)field, (void)value;
    return GW_NVML_ERROR_NOT_SUPPORTED;
}

int gw_smi_read_version(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    GW_COPY(value->text, gpu->node->driver.version);
    return value->text[0] ? GW_NVML_SUCCESS : GW_NVML_ERROR_NOT_SUPPORTED;
}

int gw_smi_read_count(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    value->number = gpu->node->nvml.device_count;
    return GW_NVML_SUCCESS;
}

int gw_smi_read_index(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    value->number = gpu->index;
    return GW_NVML_SUCCESS;
}

int gw_smi_read_capability(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    int major = 0, minor = 0;
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetCudaComputeCapability, &major, &minor);
    GW_APPENDF(value->text, "%d.%d", major, minor);
    return status;
}

int gw_smi_read_display_mode(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    return gpu->node->branch >= NO_DISPLAY_MODE_FROM ? GW_NVML_ERROR_DEPRECATED
                                                     : gw_smi_read_number(gpu, field, value);
}

int gw_smi_read_margin(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    gw_nvml_margin margin = {.version = GW_NVML_MARGIN_V1};
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetMarginTemperature, &margin);
    value->number = (unsigned long long)margin.degrees;
    return status;
}

int gw_smi_read_nothing(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)gpu, (void)field, (void)value;
    return GW_NVML_ERROR_NOT_SUPPORTED;
}

int gw_smi_read_cuda_index(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    gw_ordinal ordinal = gpu->node->ordinals[gpu->index];
    value->number = (unsigned)ordinal.value;
    return ordinal.known ? GW_NVML_SUCCESS : GW_NVML_ERROR_NOT_SUPPORTED;
}

static int begin_gpm(gw_smi_gpu *gpu)
{
    const gw_nvml *nvml = &gpu->node->nvml;
    gw_nvml_gpm_support support = {.version = GW_NVML_GPM_SUPPORT_VERSION};
    int status = GW_SMI_CALL(gpu, nvmlGpmQueryDeviceSupport, &support);
    if (status || !support.supported)
        return status ? status : GW_NVML_ERROR_NOT_SUPPORTED;
    gw_nvml_gpm_request *request = calloc(1, sizeof *request);
    if (!request || GW_NVML_CALL(nvml, nvmlGpmSampleAlloc, &request->before) ||
        GW_NVML_CALL(nvml, nvmlGpmSampleAlloc, &request->after)) {
        free(request);
        return GW_NVML_ERROR_NOT_SUPPORTED;
    }
    gpu->gpm = request;
    return GW_NVML_SUCCESS;
}

/* Activity is a difference of two samples. In a loop the first is that of the round before. */
static int fetch_sm_active(gw_smi_gpu *gpu, double *percent)
{
    int status = gpu->gpm ? GW_NVML_SUCCESS : begin_gpm(gpu);
    gw_nvml_gpm_request *request = gpu->gpm;
    if (!status && !gpu->gpm_s && !(status = GW_SMI_CALL(gpu, nvmlGpmSampleGet, request->before)))
        gpu->gpm_s = gw_now_s();
    if (status)
        return status;
    usleep((useconds_t)(fmax(gpu->gpm_s + GPM_SPAN_S - gw_now_s(), 0) * 1e6));
    if ((status = GW_SMI_CALL(gpu, nvmlGpmSampleGet, request->after)))
        return status;
    gpu->gpm_s = gw_now_s();
    request->version = GW_NVML_GPM_METRICS_GET_VERSION;
    request->count = 1;
    request->metrics[0] = (gw_nvml_gpm_metric){.id = GW_NVML_GPM_METRIC_SM_UTIL};
    status = GW_NVML_CALL(&gpu->node->nvml, nvmlGpmMetricsGet, request);
    gw_nvml_gpm_sample spare = request->before;
    request->before = request->after;
    request->after = spare;
    *percent = request->metrics[0].value;
    status = status ? status : request->metrics[0].status;
    /* A full GPU reads a hair over 100%. */
    return status || (*percent >= 0 && *percent < 105) ? status : GW_NVML_ERROR_NOT_SUPPORTED;
}

int gw_smi_read_sm_active(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    if (!gpu->round.has_sm_active)
        gpu->round.sm_active_status = fetch_sm_active(gpu, &gpu->round.sm_active_pct);
    gpu->round.has_sm_active = true;
    if (!gpu->round.sm_active_status)
        value->number = (unsigned long long)lround(fmin(gpu->round.sm_active_pct, 100));
    return gpu->round.sm_active_status;
}

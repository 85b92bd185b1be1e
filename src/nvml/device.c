/* One GPU's names and readings. */
#include "nvml/nvml.h"

#include "base/text.h"

#include <stdlib.h>

static const double BYTES_PER_MIB = 1024.0 * 1024.0;
/* Real GPUs have at most 7. */
static const unsigned MAX_MIG_INSTANCES = 32;

static const gw_pace_rule SLOW_STATE = {1, 5, 5};

static void read_labels(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    char uuid[GW_NVML_DEVICE_UUID_V2_BUFFER_SIZE + 1] = "";
    char name[GW_NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1] = "";
    if (GW_NVML_CALL(nvml, nvmlDeviceGetUUID, gpu->handle, uuid, sizeof uuid - 1) == 0)
        GW_COPY(gpu->names.uuid, uuid);
    if (GW_NVML_CALL(nvml, nvmlDeviceGetName, gpu->handle, name, sizeof name - 1) == 0)
        GW_COPY(gpu->names.name, name);
}

static void read_names(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    gw_gpu_names *names = &gpu->names;
    read_labels(nvml, gpu);

    gw_nvml_pci pci = {0};
    if (GW_NVML_CALL(nvml, nvmlDeviceGetPciInfo_v3, gpu->handle, &pci) == 0 ||
        GW_NVML_CALL(nvml, nvmlDeviceGetPciInfo_v2, gpu->handle, &pci) == 0) {
        if (pci.bus_id[0])
            GW_APPENDF(names->pci_bus_id, "%.31s", pci.bus_id);
        else
            GW_APPENDF(names->pci_bus_id, "%08X:%02X:%02X.0", pci.domain, pci.bus, pci.device);
    }
    unsigned number = 0, pending = 0;
    if (GW_NVML_CALL(nvml, nvmlDeviceGetMinorNumber, gpu->handle, &number) == 0)
        names->minor = (gw_minor){true, (int)number};
    if (GW_NVML_CALL(nvml, nvmlDeviceGetNumGpuCores, gpu->handle, &number) == 0)
        names->cores = (int)number;
    int major = 0, minor = 0;
    if (GW_NVML_CALL(nvml, nvmlDeviceGetCudaComputeCapability, gpu->handle, &major, &minor) == 0)
        names->capability = major % 100 * 10 + minor % 10;
    if (GW_NVML_CALL(nvml, nvmlDeviceGetMigMode, gpu->handle, &number, &pending) == 0)
        names->mig_enabled = number == GW_NVML_DEVICE_MIG_ENABLE;
}

static bool find_instance(const gw_nvml *nvml, const gw_nvml_gpu *parent, unsigned slot,
                          gw_nvml_gpu *gpu)
{
    if (GW_NVML_CALL(nvml, nvmlDeviceGetMigDeviceHandleByIndex, parent->handle, slot, &gpu->handle))
        return false;
    gpu->names = parent->names;
    gpu->names.mig_enabled = false;
    gpu->names.uuid[0] = '\0';
    GW_COPY(gpu->names.parent_uuid, parent->names.uuid);
    read_labels(nvml, gpu);
    unsigned id = 0;
    if (GW_NVML_CALL(nvml, nvmlDeviceGetGpuInstanceId, gpu->handle, &id) == 0)
        gpu->names.gpu_instance = (int)id;
    if (GW_NVML_CALL(nvml, nvmlDeviceGetComputeInstanceId, gpu->handle, &id) == 0)
        gpu->names.compute_instance = (int)id;
    return true;
}

size_t gw_nvml_discover(const gw_nvml *nvml, gw_smi_index index, gw_nvml_gpu **gpus)
{
    gw_nvml_gpu whole = {.names.index = index};
    unsigned slots = 0;
    int status =
        GW_NVML_CALL(nvml, nvmlDeviceGetHandleByIndex_v2, (unsigned)index.value, &whole.handle);
    if (status == GW_NVML_SUCCESS)
        read_names(nvml, &whole);
    else
        whole.names.unreachable = gw_nvml_reason(status);
    if (whole.names.mig_enabled &&
        GW_NVML_CALL(nvml, nvmlDeviceGetMaxMigDeviceCount, whole.handle, &slots) != 0)
        slots = 0;
    slots = GW_MIN(slots, MAX_MIG_INSTANCES);

    *gpus = calloc(1 + slots, sizeof whole);
    if (!*gpus)
        return 0;
    size_t count = 0;
    (*gpus)[count++] = whole;
    for (unsigned slot = 0; slot < slots; slot++)
        count += find_instance(nvml, &whole, slot, *gpus + count);
    return count;
}

void gw_nvml_put(gw_nvml_gpu *gpu, gw_metric metric, int status, double value)
{
    if (status != GW_NVML_SUCCESS) {
        gw_unset(&gpu->readings, metric, gw_nvml_reason(status));
        return;
    }
    gw_set(&gpu->readings, metric, value);
    /* GPM's metrics are blank now and then on a healthy GPU. */
    gpu->garbled |= metric < GW_SM_ACTIVE_PCT && !gw_has(&gpu->readings, metric);
}

static bool is_failure(int status)
{
    return status != GW_NVML_SUCCESS && gw_nvml_reason(status) >= GW_LOST;
}

static int read_utilisation(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    gw_nvml_utilization rates = {0};
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetUtilizationRates, gpu->handle, &rates);
    /* An instance's handle is refused as an invalid argument, which is no fault. */
    if (gpu->names.parent_uuid[0] && status && gw_nvml_reason(status) == GW_FAILED)
        status = GW_NVML_ERROR_NOT_SUPPORTED;
    gw_nvml_put(gpu, GW_UTIL_PCT, status, rates.gpu);
    gw_nvml_put(gpu, GW_MEMORY_UTIL_PCT, status, rates.memory);
    return status;
}

/* v1 counts the driver's own reserve as used, which is most of a gigabyte on an A100. */
static int read_memory(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool exported)
{
    gw_nvml_memory_v2 v2 = {.version = GW_NVML_MEMORY_V2};
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetMemoryInfo_v2, gpu->handle, &v2);
    if (exported)
        gw_nvml_put(gpu, GW_MEMORY_RESERVED_MIB, status, (double)v2.reserved / BYTES_PER_MIB);
    gw_nvml_memory_v1 memory = {.total = v2.total, .used = v2.used};
    if (status != GW_NVML_SUCCESS && nvml->nvmlDeviceGetMemoryInfo)
        status = nvml->nvmlDeviceGetMemoryInfo(gpu->handle, &memory);
    bool possible = memory.total && memory.used <= memory.total;
    gw_nvml_put(gpu, GW_MEMORY_USED_MIB, status,
                possible ? (double)memory.used / BYTES_PER_MIB : -1);
    gw_nvml_put(gpu, GW_MEMORY_TOTAL_MIB, status,
                possible ? (double)memory.total / BYTES_PER_MIB : -1);
    return status;
}

static void read_state(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan)
{
    unsigned value = 0;
    int status = GW_NVML_CALL(nvml, nvmlDeviceGetPowerUsage, gpu->handle, &value);
    gw_nvml_put(gpu, GW_POWER_W, status, value / 1000.0);
    status = GW_NVML_CALL(nvml, nvmlDeviceGetClockInfo, gpu->handle, GW_NVML_CLOCK_SM, &value);
    gw_nvml_put(gpu, GW_SM_CLOCK_MHZ, status, value);

    double now_s = gw_now_s();
    bool due = gw_pace_is_due(&gpu->slow_state, SLOW_STATE, nvml->device_count, now_s);
    if (!due && !plan->live)
        return;
    status = GW_NVML_CALL(nvml, nvmlDeviceGetClockInfo, gpu->handle, GW_NVML_CLOCK_MEM, &value);
    gw_nvml_put(gpu, GW_MEMORY_CLOCK_MHZ, status, value);
    status =
        GW_NVML_CALL(nvml, nvmlDeviceGetTemperature, gpu->handle, GW_NVML_TEMPERATURE_GPU, &value);
    gw_nvml_put(gpu, GW_TEMPERATURE_C, status, value);
    if (!due)
        return;
    status = GW_NVML_CALL(nvml, nvmlDeviceGetEnforcedPowerLimit, gpu->handle, &value);
    gw_nvml_put(gpu, GW_POWER_LIMIT_W, status, value / 1000.0);
    gw_pace_done(&gpu->slow_state, now_s);
}

/* No value of an earlier reading may stand where this one goes less deep, or fails. */
static void forget_readings(gw_nvml_gpu *gpu)
{
    gpu->readings = (gw_readings){0};
    gw_pace_restart(&gpu->slow_state);
    gw_pace_restart(&gpu->watch.link);
    gpu->watch.has_gpm_sample = gpu->watch.has_max_clock = false;
}

void gw_nvml_read(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan)
{
    gw_reason no_handle = gpu->gone ? gpu->gone : gpu->names.unreachable;
    if (no_handle || gpu->failing || plan->depth < GW_READ_ACTIVITY)
        forget_readings(gpu);
    gpu->garbled = false;
    if (no_handle) {
        gw_unset(&gpu->readings, GW_UTIL_PCT, no_handle);
        gpu->processes.count = 0;
        gpu->failing = true;
    } else {
        bool util_fails = is_failure(read_utilisation(nvml, gpu));
        gpu->failing = is_failure(read_memory(nvml, gpu, plan->exported)) && util_fails;
        gw_nvml_read_holders(nvml, gpu, plan);
    }
    if (gpu->names.parent_uuid[0])
        return;
    if (!no_handle && plan->depth >= GW_READ_STATE && !plan->last)
        read_state(nvml, gpu, plan);
    gw_nvml_divide_step(gpu, plan);
    if (!no_handle && plan->depth == GW_READ_ACTIVITY)
        gw_nvml_read_activity(nvml, gpu, plan);
}

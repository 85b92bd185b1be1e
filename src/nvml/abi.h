/* The part of NVML's ABI that gpuwhy uses. tests/abi holds it against NVIDIA's nvml.h. */
#ifndef GW_NVML_ABI_H
#define GW_NVML_ABI_H

enum {
    GW_NVML_SUCCESS = 0,
    GW_NVML_ERROR_NOT_SUPPORTED = 3,
    GW_NVML_ERROR_NO_PERMISSION = 4,
    GW_NVML_ERROR_NOT_FOUND = 6,
    GW_NVML_ERROR_INSUFFICIENT_SIZE = 7,
    GW_NVML_ERROR_DRIVER_NOT_LOADED = 9,
    GW_NVML_ERROR_TIMEOUT = 10,
    GW_NVML_ERROR_LIBRARY_NOT_FOUND = 12,
    GW_NVML_ERROR_FUNCTION_NOT_FOUND = 13,
    GW_NVML_ERROR_GPU_IS_LOST = 15,
    GW_NVML_ERROR_RESET_REQUIRED = 16,
    GW_NVML_ERROR_OPERATING_SYSTEM = 17,
    GW_NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    GW_NVML_ERROR_UNKNOWN = 999,

    GW_NVML_CLOCK_SM = 1,
    GW_NVML_CLOCK_MEM = 2,
    GW_NVML_TEMPERATURE_GPU = 0,
    GW_NVML_DEVICE_MIG_ENABLE = 1,
    GW_NVML_DEVICE_UUID_V2_BUFFER_SIZE = 96,
    GW_NVML_DEVICE_NAME_V2_BUFFER_SIZE = 96,
    GW_NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE = 80,
};

typedef struct gw_nvml_device_opaque *gw_nvml_device;

typedef struct {
    char bus_id_legacy[16];
    unsigned domain, bus, device, pci_device_id, pci_subsystem_id;
    char bus_id[32];
} gw_nvml_pci;

typedef struct {
    unsigned gpu, memory;
} gw_nvml_utilization;

typedef struct {
    unsigned long long total, free, used;
} gw_nvml_memory_v1;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} gw_nvml_memory_v2;

#define GW_NVML_MEMORY_V2 ((unsigned)sizeof(gw_nvml_memory_v2) | 2U << 24)

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
} gw_nvml_process_v1;

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
} gw_nvml_process_v2;

typedef struct {
    unsigned pid;
    unsigned long long timestamp_us;
    unsigned sm, memory, encoder, decoder;
} gw_nvml_process_sample;

/* X(symbol, parameters). Every function returns a status, and any of them may be missing. */
#define GW_NVML_FUNCTIONS(X)                                                                       \
    X(nvmlInit_v2, (void))                                                                         \
    X(nvmlSystemGetDriverVersion, (char *, unsigned))                                              \
    X(nvmlDeviceGetCount_v2, (unsigned *))                                                         \
    X(nvmlDeviceGetHandleByIndex_v2, (unsigned, gw_nvml_device *))                                 \
    X(nvmlDeviceGetName, (gw_nvml_device, char *, unsigned))                                       \
    X(nvmlDeviceGetUUID, (gw_nvml_device, char *, unsigned))                                       \
    X(nvmlDeviceGetMinorNumber, (gw_nvml_device, unsigned *))                                      \
    X(nvmlDeviceGetPciInfo_v3, (gw_nvml_device, gw_nvml_pci *))                                    \
    X(nvmlDeviceGetPciInfo_v2, (gw_nvml_device, gw_nvml_pci *))                                    \
    X(nvmlDeviceGetNumGpuCores, (gw_nvml_device, unsigned *))                                      \
    X(nvmlDeviceGetCudaComputeCapability, (gw_nvml_device, int *, int *))                          \
    X(nvmlDeviceGetMigMode, (gw_nvml_device, unsigned *, unsigned *))                              \
    X(nvmlDeviceGetMaxMigDeviceCount, (gw_nvml_device, unsigned *))                                \
    X(nvmlDeviceGetMigDeviceHandleByIndex, (gw_nvml_device, unsigned, gw_nvml_device *))           \
    X(nvmlDeviceGetGpuInstanceId, (gw_nvml_device, unsigned *))                                    \
    X(nvmlDeviceGetComputeInstanceId, (gw_nvml_device, unsigned *))                                \
    X(nvmlDeviceGetUtilizationRates, (gw_nvml_device, gw_nvml_utilization *))                      \
    X(nvmlDeviceGetMemoryInfo, (gw_nvml_device, gw_nvml_memory_v1 *))                              \
    X(nvmlDeviceGetMemoryInfo_v2, (gw_nvml_device, gw_nvml_memory_v2 *))                           \
    X(nvmlDeviceGetPowerUsage, (gw_nvml_device, unsigned *))                                       \
    X(nvmlDeviceGetEnforcedPowerLimit, (gw_nvml_device, unsigned *))                               \
    X(nvmlDeviceGetClockInfo, (gw_nvml_device, unsigned, unsigned *))                              \
    X(nvmlDeviceGetTemperature, (gw_nvml_device, unsigned, unsigned *))                            \
    X(nvmlDeviceGetProcessUtilization,                                                             \
      (gw_nvml_device, gw_nvml_process_sample *, unsigned *, unsigned long long))

/* Each list comes as NAME (v1 entries), NAME_v2 and NAME_v3 (both v2 entries). */
#define GW_NVML_PROCESS_LISTS(X)                                                                   \
    X(nvmlDeviceGetComputeRunningProcesses)                                                        \
    X(nvmlDeviceGetGraphicsRunningProcesses)                                                       \
    X(nvmlDeviceGetMPSComputeRunningProcesses)

typedef int (*gw_nvml_list_fn)(gw_nvml_device, unsigned *count, void *entries);

#endif

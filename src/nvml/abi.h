/* The part of NVML's ABI that gpuwhy uses. tests/abi holds it against NVIDIA's nvml.h. */
#ifndef GW_NVML_ABI_H
#define GW_NVML_ABI_H

enum {
    GW_NVML_SUCCESS = 0,
    GW_NVML_ERROR_INVALID_ARGUMENT = 2,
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
    GW_NVML_ERROR_DEPRECATED = 26,
    GW_NVML_ERROR_UNKNOWN = 999,

    GW_NVML_CLOCK_GRAPHICS = 0,
    GW_NVML_CLOCK_SM = 1,
    GW_NVML_CLOCK_MEM = 2,
    GW_NVML_CLOCK_VIDEO = 3,
    GW_NVML_TEMPERATURE_GPU = 0,
    GW_NVML_DEVICE_MIG_ENABLE = 1,
    GW_NVML_DEVICE_UUID_V2_BUFFER_SIZE = 96,
    GW_NVML_DEVICE_NAME_V2_BUFFER_SIZE = 96,
    GW_NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE = 80,
    GW_NVML_GPU_UTILIZATION_SAMPLES = 1,
    GW_NVML_PROCESSOR_CLK_SAMPLES = 5,
    GW_NVML_MEMORY_CLK_SAMPLES = 6,
    GW_NVML_VALUE_TYPE_UNSIGNED_INT = 1,
    GW_NVML_VALUE_TYPE_UNSIGNED_LONG = 2,
    GW_NVML_VALUE_TYPE_UNSIGNED_LONG_LONG = 3,
    GW_NVML_VALUE_TYPE_SIGNED_INT = 5,

    GW_NVML_TEMPERATURE_THRESHOLD_SHUTDOWN = 0,
    GW_NVML_TEMPERATURE_THRESHOLD_SLOWDOWN = 1,
    GW_NVML_INFOROM_OEM = 0,
    GW_NVML_INFOROM_ECC = 1,
    GW_NVML_INFOROM_POWER = 2,
    GW_NVML_MEMORY_ERROR_TYPE_CORRECTED = 0,
    GW_NVML_MEMORY_ERROR_TYPE_UNCORRECTED = 1,
    GW_NVML_VOLATILE_ECC = 0,
    GW_NVML_AGGREGATE_ECC = 1,
    GW_NVML_MEMORY_LOCATION_L1_CACHE = 0,
    GW_NVML_MEMORY_LOCATION_L2_CACHE = 1,
    GW_NVML_MEMORY_LOCATION_DRAM = 2,
    GW_NVML_MEMORY_LOCATION_REGISTER_FILE = 3,
    GW_NVML_MEMORY_LOCATION_TEXTURE_MEMORY = 4,
    GW_NVML_MEMORY_LOCATION_CBU = 6,
    GW_NVML_MEMORY_LOCATION_SRAM = 7,
    GW_NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS = 0,
    GW_NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR = 1,
    GW_NVML_FI_DEV_MEMORY_TEMP = 82,
    GW_NVML_FI_DEV_POWER_AVERAGE = 185,
    GW_NVML_FI_DEV_POWER_INSTANT = 186,

    GW_NVML_GPM_SUPPORT_VERSION = 1,
    GW_NVML_GPM_METRICS_GET_VERSION = 1,
    GW_NVML_GPM_METRIC_GRAPHICS_UTIL = 1,
    GW_NVML_GPM_METRIC_SM_UTIL = 2,
    GW_NVML_GPM_METRIC_SM_OCCUPANCY = 3,
    GW_NVML_GPM_METRIC_ANY_TENSOR_UTIL = 5,
    GW_NVML_GPM_METRIC_DRAM_BW_UTIL = 10,
    GW_NVML_GPM_METRIC_FP32_UTIL = 12,
    GW_NVML_GPM_METRIC_PCIE_TX_PER_SEC = 20,
    GW_NVML_GPM_METRIC_PCIE_RX_PER_SEC = 21,
    GW_NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC = 60,
    GW_NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC = 61,
};

#define GW_NVML_XID_EVENTS 0x8ULL
/* NVIDIA's array has grown from 98 entries to 333 without a new version. */
#define GW_NVML_GPM_ROOM 1024

typedef struct gw_nvml_device_opaque *gw_nvml_device;
typedef struct gw_nvml_gpm_sample_opaque *gw_nvml_gpm_sample;
typedef struct gw_nvml_event_set_opaque *gw_nvml_event_set;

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

typedef struct {
    unsigned long long timestamp_us;
    union {
        unsigned number;
        double room;
    } value;
} gw_nvml_sample;

typedef struct {
    unsigned version, supported;
} gw_nvml_gpm_support;

typedef struct {
    unsigned id;
    int status;
    double value;
    char *names[3];
} gw_nvml_gpm_metric;

typedef struct {
    unsigned version, count;
    gw_nvml_gpm_sample before, after;
    gw_nvml_gpm_metric metrics[GW_NVML_GPM_ROOM];
} gw_nvml_gpm_request;

typedef struct {
    gw_nvml_device device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
} gw_nvml_event;

typedef struct {
    unsigned id, scope;
    long long timestamp_us, latency_us;
    unsigned type;
    int status;
    union {
        unsigned number;
        int signed_number;
        unsigned long long wide;
    } value;
} gw_nvml_field;

typedef struct {
    unsigned long long total, free, used;
} gw_nvml_bar1;

typedef struct {
    unsigned version;
    int degrees;
} gw_nvml_margin;

#define GW_NVML_MARGIN_V1 ((unsigned)sizeof(gw_nvml_margin) | 1U << 24)

typedef struct {
    unsigned sms, copy_engines, decoders, encoders, jpeg_engines, flow_engines;
    unsigned gpu_slices, compute_slices;
    unsigned long long memory_mib;
} gw_nvml_attributes;

/* X(symbol, parameters). Every function returns a status, and any of them may be missing. */
#define GW_NVML_FUNCTIONS(X)                                                                       \
    X(nvmlInit_v2, (void))                                                                         \
    X(nvmlShutdown, (void))                                                                        \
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
    X(nvmlDeviceGetMaxClockInfo, (gw_nvml_device, unsigned, unsigned *))                           \
    X(nvmlDeviceGetCurrentClocksEventReasons, (gw_nvml_device, unsigned long long *))              \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, (gw_nvml_device, unsigned long long *))           \
    X(nvmlDeviceGetTotalEnergyConsumption, (gw_nvml_device, unsigned long long *))                 \
    X(nvmlDeviceGetCurrPcieLinkGeneration, (gw_nvml_device, unsigned *))                           \
    X(nvmlDeviceGetCurrPcieLinkWidth, (gw_nvml_device, unsigned *))                                \
    X(nvmlDeviceGetMaxPcieLinkGeneration, (gw_nvml_device, unsigned *))                            \
    X(nvmlDeviceGetMaxPcieLinkWidth, (gw_nvml_device, unsigned *))                                 \
    X(nvmlDeviceGetPcieReplayCounter, (gw_nvml_device, unsigned *))                                \
    X(nvmlDeviceGetSamples,                                                                        \
      (gw_nvml_device, unsigned, unsigned long long, unsigned *, unsigned *, gw_nvml_sample *))    \
    X(nvmlGpmQueryDeviceSupport, (gw_nvml_device, gw_nvml_gpm_support *))                          \
    X(nvmlGpmSampleAlloc, (gw_nvml_gpm_sample *))                                                  \
    X(nvmlGpmSampleFree, (gw_nvml_gpm_sample))                                                     \
    X(nvmlGpmSampleGet, (gw_nvml_device, gw_nvml_gpm_sample))                                      \
    X(nvmlGpmMetricsGet, (gw_nvml_gpm_request *))                                                  \
    X(nvmlEventSetCreate, (gw_nvml_event_set *))                                                   \
    X(nvmlEventSetFree, (gw_nvml_event_set))                                                       \
    X(nvmlDeviceRegisterEvents, (gw_nvml_device, unsigned long long, gw_nvml_event_set))           \
    X(nvmlEventSetWait_v2, (gw_nvml_event_set, gw_nvml_event *, unsigned))                         \
    X(nvmlSystemGetNVMLVersion, (char *, unsigned))                                                \
    X(nvmlSystemGetCudaDriverVersion, (int *))                                                     \
    X(nvmlSystemGetProcessName, (unsigned, char *, unsigned))                                      \
    X(nvmlDeviceGetSerial, (gw_nvml_device, char *, unsigned))                                     \
    X(nvmlDeviceGetVbiosVersion, (gw_nvml_device, char *, unsigned))                               \
    X(nvmlDeviceGetBoardPartNumber, (gw_nvml_device, char *, unsigned))                            \
    X(nvmlDeviceGetInforomImageVersion, (gw_nvml_device, char *, unsigned))                        \
    X(nvmlDeviceGetInforomVersion, (gw_nvml_device, unsigned, char *, unsigned))                   \
    X(nvmlDeviceGetBrand, (gw_nvml_device, unsigned *))                                            \
    X(nvmlDeviceGetArchitecture, (gw_nvml_device, unsigned *))                                     \
    X(nvmlDeviceGetDisplayMode, (gw_nvml_device, unsigned *))                                      \
    X(nvmlDeviceGetDisplayActive, (gw_nvml_device, unsigned *))                                    \
    X(nvmlDeviceGetPersistenceMode, (gw_nvml_device, unsigned *))                                  \
    X(nvmlDeviceGetAccountingMode, (gw_nvml_device, unsigned *))                                   \
    X(nvmlDeviceGetAccountingBufferSize, (gw_nvml_device, unsigned *))                             \
    X(nvmlDeviceGetComputeMode, (gw_nvml_device, unsigned *))                                      \
    X(nvmlDeviceGetFanSpeed, (gw_nvml_device, unsigned *))                                         \
    X(nvmlDeviceGetPerformanceState, (gw_nvml_device, unsigned *))                                 \
    X(nvmlDeviceGetGpuMaxPcieLinkGeneration, (gw_nvml_device, unsigned *))                         \
    X(nvmlDeviceGetPowerManagementMode, (gw_nvml_device, unsigned *))                              \
    X(nvmlDeviceGetPowerManagementLimit, (gw_nvml_device, unsigned *))                             \
    X(nvmlDeviceGetPowerManagementDefaultLimit, (gw_nvml_device, unsigned *))                      \
    X(nvmlDeviceGetRetiredPagesPendingStatus, (gw_nvml_device, unsigned *))                        \
    X(nvmlDeviceGetPowerManagementLimitConstraints, (gw_nvml_device, unsigned *, unsigned *))      \
    X(nvmlDeviceGetEccMode, (gw_nvml_device, unsigned *, unsigned *))                              \
    X(nvmlDeviceGetGpuOperationMode, (gw_nvml_device, unsigned *, unsigned *))                     \
    X(nvmlDeviceGetMarginTemperature, (gw_nvml_device, gw_nvml_margin *))                          \
    X(nvmlDeviceGetEncoderUtilization, (gw_nvml_device, unsigned *, unsigned *))                   \
    X(nvmlDeviceGetDecoderUtilization, (gw_nvml_device, unsigned *, unsigned *))                   \
    X(nvmlDeviceGetJpgUtilization, (gw_nvml_device, unsigned *, unsigned *))                       \
    X(nvmlDeviceGetOfaUtilization, (gw_nvml_device, unsigned *, unsigned *))                       \
    X(nvmlDeviceGetAutoBoostedClocksEnabled, (gw_nvml_device, unsigned *, unsigned *))             \
    X(nvmlDeviceGetSupportedMemoryClocks, (gw_nvml_device, unsigned *, unsigned *))                \
    X(nvmlDeviceGetEncoderStats, (gw_nvml_device, unsigned *, unsigned *, unsigned *))             \
    X(nvmlDeviceGetRemappedRows, (gw_nvml_device, unsigned *, unsigned *, unsigned *, unsigned *)) \
    X(nvmlDeviceGetApplicationsClock, (gw_nvml_device, unsigned, unsigned *))                      \
    X(nvmlDeviceGetDefaultApplicationsClock, (gw_nvml_device, unsigned, unsigned *))               \
    X(nvmlDeviceGetMaxCustomerBoostClock, (gw_nvml_device, unsigned, unsigned *))                  \
    X(nvmlDeviceGetTemperatureThreshold, (gw_nvml_device, unsigned, unsigned *))                   \
    X(nvmlDeviceGetSupportedGraphicsClocks, (gw_nvml_device, unsigned, unsigned *, unsigned *))    \
    X(nvmlDeviceGetSupportedClocksThrottleReasons, (gw_nvml_device, unsigned long long *))         \
    X(nvmlDeviceGetTotalEccErrors, (gw_nvml_device, unsigned, unsigned, unsigned long long *))     \
    X(nvmlDeviceGetMemoryErrorCounter,                                                             \
      (gw_nvml_device, unsigned, unsigned, unsigned, unsigned long long *))                        \
    X(nvmlDeviceGetRetiredPages, (gw_nvml_device, unsigned, unsigned *, unsigned long long *))     \
    X(nvmlDeviceGetFieldValues, (gw_nvml_device, int, gw_nvml_field *))                            \
    X(nvmlDeviceGetBAR1MemoryInfo, (gw_nvml_device, gw_nvml_bar1 *))                               \
    X(nvmlDeviceGetAttributes_v2, (gw_nvml_device, gw_nvml_attributes *))                          \
    X(nvmlDeviceSetGpuLockedClocks, (gw_nvml_device, unsigned, unsigned))                          \
    X(nvmlDeviceResetGpuLockedClocks, (gw_nvml_device))                                            \
    X(nvmlDeviceGetProcessUtilization,                                                             \
      (gw_nvml_device, gw_nvml_process_sample *, unsigned *, unsigned long long))

/* Each list comes as NAME (v1 entries), NAME_v2 and NAME_v3 (both v2 entries). */
#define GW_NVML_PROCESS_LISTS(X)                                                                   \
    X(nvmlDeviceGetComputeRunningProcesses)                                                        \
    X(nvmlDeviceGetGraphicsRunningProcesses)                                                       \
    X(nvmlDeviceGetMPSComputeRunningProcesses)

typedef int (*gw_nvml_list_fn)(gw_nvml_device, unsigned *count, void *entries);

#endif

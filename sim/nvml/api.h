/* What the simulated libnvidia-ml exports. tests/abi holds it against NVIDIA's nvml.h. */
#ifndef SIM_NVML_API_H
#define SIM_NVML_API_H

enum {
    SIM_NVML_SUCCESS = 0,
    SIM_NVML_ERROR_UNINITIALIZED = 1,
    SIM_NVML_ERROR_INVALID_ARGUMENT = 2,
    SIM_NVML_ERROR_NOT_SUPPORTED = 3,
    SIM_NVML_ERROR_NO_PERMISSION = 4,
    SIM_NVML_ERROR_NOT_FOUND = 6,
    SIM_NVML_ERROR_INSUFFICIENT_SIZE = 7,
    SIM_NVML_ERROR_DRIVER_NOT_LOADED = 9,
    SIM_NVML_ERROR_TIMEOUT = 10,
    SIM_NVML_ERROR_GPU_IS_LOST = 15,
    SIM_NVML_ERROR_OPERATING_SYSTEM = 17,
    SIM_NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
    SIM_NVML_ERROR_UNKNOWN = 999,

    SIM_NVML_CLOCK_MEM = 2,
    SIM_NVML_CLOCK_COUNT = 4,
    SIM_NVML_TEMPERATURE_GPU = 0,
    SIM_NVML_TEMPERATURE_THRESHOLD_SHUTDOWN = 0,
    SIM_NVML_TEMPERATURE_THRESHOLD_SLOWDOWN = 1,
    SIM_NVML_PCIE_UTIL_RX_BYTES = 1,
    SIM_NVML_FEATURE_ENABLED = 1,
    SIM_NVML_COMPUTEMODE_DEFAULT = 0,
    SIM_NVML_PSTATE_0 = 0,
    SIM_NVML_PSTATE_8 = 8,
    SIM_NVML_GPU_UTILIZATION_SAMPLES = 1,
    SIM_NVML_MEMORY_UTILIZATION_SAMPLES = 2,
    SIM_NVML_PROCESSOR_CLK_SAMPLES = 5,
    SIM_NVML_MEMORY_CLK_SAMPLES = 6,
    SIM_NVML_VALUE_TYPE_UNSIGNED_INT = 1,
    SIM_NVML_FI_DEV_MEMORY_TEMP = 82,
    SIM_NVML_FI_DEV_POWER_AVERAGE = 185,
    SIM_NVML_FI_DEV_POWER_INSTANT = 186,

    SIM_NVML_GPM_SUPPORT_VERSION = 1,
    SIM_NVML_GPM_METRICS_GET_VERSION = 1,
    SIM_NVML_GPM_METRIC_GRAPHICS_UTIL = 1,
    SIM_NVML_GPM_METRIC_SM_UTIL = 2,
    SIM_NVML_GPM_METRIC_SM_OCCUPANCY = 3,
    SIM_NVML_GPM_METRIC_ANY_TENSOR_UTIL = 5,
    SIM_NVML_GPM_METRIC_DRAM_BW_UTIL = 10,
    SIM_NVML_GPM_METRIC_FP64_UTIL = 11,
    SIM_NVML_GPM_METRIC_FP32_UTIL = 12,
    SIM_NVML_GPM_METRIC_FP16_UTIL = 13,
    SIM_NVML_GPM_METRIC_PCIE_TX_PER_SEC = 20,
    SIM_NVML_GPM_METRIC_PCIE_RX_PER_SEC = 21,
    SIM_NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC = 60,
    SIM_NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC = 61,
    SIM_NVML_GPM_METRIC_MAX = 333,
};

typedef const struct sim_device *sim_nvml_device;
typedef struct sim_gpm_sample *sim_nvml_gpm_sample;
typedef struct sim_event_set *sim_nvml_event_set;

typedef struct {
    char short_id[16];
    unsigned domain, bus, device, chip_id, board_id;
    char id[32];
} sim_nvml_pci;

typedef struct {
    unsigned gpu_percent, memory_percent;
} sim_nvml_utilization;

typedef struct {
    unsigned long long total, free, used;
} sim_nvml_memory_v1;

typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} sim_nvml_memory_v2;

typedef struct {
    unsigned long long protected_kib, unprotected_kib;
} sim_nvml_protected_memory;

typedef struct {
    unsigned sms, copy_engines, decoders, encoders, jpeg_engines, flow_engines;
    unsigned gpu_slices, compute_slices;
    unsigned long long memory_mib;
} sim_nvml_attributes;

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
} sim_nvml_process_v1;

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gi, ci;
} sim_nvml_process_v2;

/* The shorter entries above are prefixes of this one. */
typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gi, ci;
    unsigned long long protected_bytes;
} sim_nvml_process_detail;

typedef struct {
    unsigned version, kind, count;
    sim_nvml_process_detail *entries;
} sim_nvml_detail_list;

typedef struct {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm_percent, memory_percent, encoder_percent, decoder_percent;
} sim_nvml_process_sample;

typedef struct {
    unsigned long long time_us;
    unsigned percent; /* the first member of a union of 8 bytes */
} sim_nvml_sample;

typedef struct {
    unsigned version, is_supported;
} sim_nvml_gpm_support;

typedef struct {
    unsigned id, status;
    double value;
    char *short_name, *long_name, *unit;
} sim_nvml_gpm_metric;

typedef struct {
    unsigned version, count;
    sim_nvml_gpm_sample first, second;
    sim_nvml_gpm_metric metrics[SIM_NVML_GPM_METRIC_MAX];
} sim_nvml_gpm_request;

typedef struct {
    sim_nvml_device device;
    unsigned long long type, data;
    unsigned gi, ci;
} sim_nvml_event;

typedef struct {
    unsigned id, scope;
    long long time_us, latency_us;
    unsigned type, status;
    unsigned long long value; /* a union, whose shorter members are the low bytes */
} sim_nvml_field;

#define SIM_NVML_MEMORY_V2 ((unsigned)sizeof(sim_nvml_memory_v2) | 2U << 24)
#define SIM_NVML_DETAIL_LIST_V1 ((unsigned)sizeof(sim_nvml_detail_list) | 1U << 24)
#define SIM_NVML_REASON_IDLE 1ULL
#define SIM_NVML_REASON_POWER_CAP 4ULL
#define SIM_NVML_REASON_SW_THERMAL 0x20ULL
#define SIM_NVML_REASON_HW_THERMAL 0x40ULL
#define SIM_NVML_EVENT_XID 8ULL

#define SIM_NVML_LIST(X, name, since)                                                              \
    X(name, since, (sim_nvml_device, unsigned *, sim_nvml_process_v1 *))                           \
    X(name##_v2, (since) > 450 ? (since) : 450,                                                    \
      (sim_nvml_device, unsigned *, sim_nvml_process_v2 *))                                        \
    X(name##_v3, 510, (sim_nvml_device, unsigned *, sim_nvml_process_v2 *))

/* X(symbol, first driver branch that has it, parameters). Each returns a status. */
#define SIM_NVML_FUNCTIONS(X)                                                                      \
    X(nvmlInit, 0, (void))                                                                         \
    X(nvmlInit_v2, 0, (void))                                                                      \
    X(nvmlInitWithFlags, 0, (unsigned))                                                            \
    X(nvmlShutdown, 0, (void))                                                                     \
    X(nvmlSystemGetDriverVersion, 0, (char *, unsigned))                                           \
    X(nvmlSystemGetNVMLVersion, 0, (char *, unsigned))                                             \
    X(nvmlSystemGetCudaDriverVersion, 0, (int *))                                                  \
    X(nvmlSystemGetCudaDriverVersion_v2, 0, (int *))                                               \
    X(nvmlDeviceGetCount, 0, (unsigned *))                                                         \
    X(nvmlDeviceGetCount_v2, 0, (unsigned *))                                                      \
    X(nvmlDeviceGetHandleByIndex, 0, (unsigned, sim_nvml_device *))                                \
    X(nvmlDeviceGetHandleByIndex_v2, 0, (unsigned, sim_nvml_device *))                             \
    X(nvmlDeviceGetHandleByUUID, 0, (const char *, sim_nvml_device *))                             \
    X(nvmlDeviceGetHandleByPciBusId_v2, 0, (const char *, sim_nvml_device *))                      \
    X(nvmlDeviceGetIndex, 0, (sim_nvml_device, unsigned *))                                        \
    X(nvmlDeviceGetName, 0, (sim_nvml_device, char *, unsigned))                                   \
    X(nvmlDeviceGetUUID, 0, (sim_nvml_device, char *, unsigned))                                   \
    X(nvmlDeviceGetMinorNumber, 0, (sim_nvml_device, unsigned *))                                  \
    X(nvmlDeviceGetPciInfo_v2, 0, (sim_nvml_device, sim_nvml_pci *))                               \
    X(nvmlDeviceGetPciInfo_v3, 0, (sim_nvml_device, sim_nvml_pci *))                               \
    X(nvmlDeviceGetNumGpuCores, 510, (sim_nvml_device, unsigned *))                                \
    X(nvmlDeviceGetCudaComputeCapability, 0, (sim_nvml_device, int *, int *))                      \
    X(nvmlDeviceGetMigMode, 450, (sim_nvml_device, unsigned *, unsigned *))                        \
    X(nvmlDeviceGetMaxMigDeviceCount, 450, (sim_nvml_device, unsigned *))                          \
    X(nvmlDeviceGetMigDeviceHandleByIndex, 450, (sim_nvml_device, unsigned, sim_nvml_device *))    \
    X(nvmlDeviceIsMigDeviceHandle, 450, (sim_nvml_device, unsigned *))                             \
    X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, 450, (sim_nvml_device, sim_nvml_device *))     \
    X(nvmlDeviceGetGpuInstanceId, 450, (sim_nvml_device, unsigned *))                              \
    X(nvmlDeviceGetComputeInstanceId, 450, (sim_nvml_device, unsigned *))                          \
    X(nvmlDeviceGetAttributes_v2, 450, (sim_nvml_device, sim_nvml_attributes *))                   \
    X(nvmlDeviceGetUtilizationRates, 0, (sim_nvml_device, sim_nvml_utilization *))                 \
    X(nvmlDeviceGetMemoryInfo, 0, (sim_nvml_device, sim_nvml_memory_v1 *))                         \
    X(nvmlDeviceGetMemoryInfo_v2, 510, (sim_nvml_device, sim_nvml_memory_v2 *))                    \
    X(nvmlDeviceGetConfComputeMemSizeInfo, 535, (sim_nvml_device, sim_nvml_protected_memory *))    \
    X(nvmlDeviceGetPowerUsage, 0, (sim_nvml_device, unsigned *))                                   \
    X(nvmlDeviceGetEnforcedPowerLimit, 0, (sim_nvml_device, unsigned *))                           \
    X(nvmlDeviceGetPowerManagementLimit, 0, (sim_nvml_device, unsigned *))                         \
    X(nvmlDeviceGetTotalEnergyConsumption, 0, (sim_nvml_device, unsigned long long *))             \
    X(nvmlDeviceGetClockInfo, 0, (sim_nvml_device, unsigned, unsigned *))                          \
    X(nvmlDeviceGetMaxClockInfo, 0, (sim_nvml_device, unsigned, unsigned *))                       \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, 0, (sim_nvml_device, unsigned long long *))       \
    X(nvmlDeviceGetCurrentClocksEventReasons, 535, (sim_nvml_device, unsigned long long *))        \
    X(nvmlDeviceGetTemperature, 0, (sim_nvml_device, unsigned, unsigned *))                        \
    X(nvmlDeviceGetPerformanceState, 0, (sim_nvml_device, unsigned *))                             \
    X(nvmlDeviceGetPersistenceMode, 0, (sim_nvml_device, unsigned *))                              \
    X(nvmlDeviceGetComputeMode, 0, (sim_nvml_device, unsigned *))                                  \
    X(nvmlDeviceGetEccMode, 0, (sim_nvml_device, unsigned *, unsigned *))                          \
    X(nvmlDeviceGetSerial, 0, (sim_nvml_device, char *, unsigned))                                 \
    X(nvmlDeviceGetVbiosVersion, 0, (sim_nvml_device, char *, unsigned))                           \
    X(nvmlDeviceGetDisplayMode, 0, (sim_nvml_device, unsigned *))                                  \
    X(nvmlDeviceGetDisplayActive, 0, (sim_nvml_device, unsigned *))                                \
    X(nvmlDeviceGetApplicationsClock, 0, (sim_nvml_device, unsigned, unsigned *))                  \
    X(nvmlDeviceGetDefaultApplicationsClock, 0, (sim_nvml_device, unsigned, unsigned *))           \
    X(nvmlDeviceGetMaxCustomerBoostClock, 0, (sim_nvml_device, unsigned, unsigned *))              \
    X(nvmlDeviceGetSupportedMemoryClocks, 0, (sim_nvml_device, unsigned *, unsigned *))            \
    X(nvmlDeviceGetSupportedGraphicsClocks, 0,                                                     \
      (sim_nvml_device, unsigned, unsigned *, unsigned *))                                         \
    X(nvmlDeviceSetGpuLockedClocks, 410, (sim_nvml_device, unsigned, unsigned))                    \
    X(nvmlDeviceResetGpuLockedClocks, 410, (sim_nvml_device))                                      \
    X(nvmlDeviceGetTotalEccErrors, 0, (sim_nvml_device, unsigned, unsigned, unsigned long long *)) \
    X(nvmlDeviceGetFieldValues, 0, (sim_nvml_device, int, sim_nvml_field *))                       \
    X(nvmlDeviceGetSamples, 0,                                                                     \
      (sim_nvml_device, unsigned, unsigned long long, unsigned *, unsigned *, sim_nvml_sample *))  \
    X(nvmlDeviceGetCurrPcieLinkGeneration, 0, (sim_nvml_device, unsigned *))                       \
    X(nvmlDeviceGetCurrPcieLinkWidth, 0, (sim_nvml_device, unsigned *))                            \
    X(nvmlDeviceGetMaxPcieLinkGeneration, 0, (sim_nvml_device, unsigned *))                        \
    X(nvmlDeviceGetGpuMaxPcieLinkGeneration, 525, (sim_nvml_device, unsigned *))                   \
    X(nvmlDeviceGetMaxPcieLinkWidth, 0, (sim_nvml_device, unsigned *))                             \
    X(nvmlDeviceGetPcieThroughput, 0, (sim_nvml_device, unsigned, unsigned *))                     \
    X(nvmlDeviceGetTemperatureThreshold, 0, (sim_nvml_device, unsigned, unsigned *))               \
    X(nvmlDeviceGetFanSpeed, 0, (sim_nvml_device, unsigned *))                                     \
    X(nvmlDeviceGetPcieReplayCounter, 0, (sim_nvml_device, unsigned *))                            \
    X(nvmlDeviceGetEncoderUtilization, 0, (sim_nvml_device, unsigned *, unsigned *))               \
    X(nvmlDeviceGetDecoderUtilization, 0, (sim_nvml_device, unsigned *, unsigned *))               \
    X(nvmlGpmQueryDeviceSupport, 520, (sim_nvml_device, sim_nvml_gpm_support *))                   \
    X(nvmlGpmSampleAlloc, 520, (sim_nvml_gpm_sample *))                                            \
    X(nvmlGpmSampleFree, 520, (sim_nvml_gpm_sample))                                               \
    X(nvmlGpmSampleGet, 520, (sim_nvml_device, sim_nvml_gpm_sample))                               \
    X(nvmlGpmMetricsGet, 520, (sim_nvml_gpm_request *))                                            \
    X(nvmlEventSetCreate, 0, (sim_nvml_event_set *))                                               \
    X(nvmlEventSetFree, 0, (sim_nvml_event_set))                                                   \
    X(nvmlEventSetWait_v2, 450, (sim_nvml_event_set, sim_nvml_event *, unsigned))                  \
    X(nvmlDeviceGetSupportedEventTypes, 0, (sim_nvml_device, unsigned long long *))                \
    X(nvmlDeviceRegisterEvents, 0, (sim_nvml_device, unsigned long long, sim_nvml_event_set))      \
    X(nvmlDeviceGetProcessUtilization, 0,                                                          \
      (sim_nvml_device, sim_nvml_process_sample *, unsigned *, unsigned long long))                \
    X(nvmlDeviceGetRunningProcessDetailList, 535, (sim_nvml_device, sim_nvml_detail_list *))       \
    SIM_NVML_LIST(X, nvmlDeviceGetComputeRunningProcesses, 0)                                      \
    SIM_NVML_LIST(X, nvmlDeviceGetGraphicsRunningProcesses, 0)                                     \
    SIM_NVML_LIST(X, nvmlDeviceGetMPSComputeRunningProcesses, 470)

/* tests/abi reads the table above beside NVIDIA's own prototypes. */
#ifndef SIM_NVML_NO_PROTOTYPES
#define SIM_NVML_PROTOTYPE(name, since, parameters) int name parameters;
SIM_NVML_FUNCTIONS(SIM_NVML_PROTOTYPE)
const char *nvmlErrorString(int status);
#endif

#define SIM_NVML_ENUMERATOR(name, since, parameters) CALL_##name,
enum sim_call {
    SIM_NVML_FUNCTIONS(SIM_NVML_ENUMERATOR) CALL_COUNT
};

#endif

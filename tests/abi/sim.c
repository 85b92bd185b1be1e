/* sim/nvml/api.h against nvml.h. `check` adds the constants that have NVIDIA's own names. */
#include "checks.h"

#define SIM_NVML_NO_PROTOTYPES
#include "nvml/api.h"

SAME_VALUE(SIM_NVML_MEMORY_V2, nvmlMemory_v2);
SAME_VALUE(SIM_NVML_DETAIL_LIST_V1, nvmlProcessDetailList_v1);
SAME_VALUE(SIM_NVML_REASON_IDLE, nvmlClocksEventReasonGpuIdle);
SAME_VALUE(SIM_NVML_REASON_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME_VALUE(SIM_NVML_REASON_SW_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME_VALUE(SIM_NVML_REASON_HW_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME_VALUE(SIM_NVML_EVENT_XID, nvmlEventTypeXidCriticalError);
SAME_STRUCT(sim_nvml_device, nvmlDevice_t);
SAME_STRUCT(sim_nvml_gpm_sample, nvmlGpmSample_t);
SAME_STRUCT(sim_nvml_event_set, nvmlEventSet_t);

#define OURS sim_nvml_pci
#define THEIRS nvmlPciInfo_t
SAME_STRUCT(sim_nvml_pci, nvmlPciInfo_t);
SAME_FIELD(short_id, busIdLegacy);
SAME_FIELD(domain, domain);
SAME_FIELD(bus, bus);
SAME_FIELD(device, device);
SAME_FIELD(chip_id, pciDeviceId);
SAME_FIELD(board_id, pciSubSystemId);
SAME_FIELD(id, busId);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_utilization
#define THEIRS nvmlUtilization_t
SAME_STRUCT(sim_nvml_utilization, nvmlUtilization_t);
SAME_FIELD(gpu_percent, gpu);
SAME_FIELD(memory_percent, memory);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_memory_v1
#define THEIRS nvmlMemory_t
SAME_STRUCT(sim_nvml_memory_v1, nvmlMemory_t);
SAME_FIELD(total, total);
SAME_FIELD(free, free);
SAME_FIELD(used, used);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_memory_v2
#define THEIRS nvmlMemory_v2_t
SAME_STRUCT(sim_nvml_memory_v2, nvmlMemory_v2_t);
SAME_FIELD(version, version);
SAME_FIELD(total, total);
SAME_FIELD(reserved, reserved);
SAME_FIELD(free, free);
SAME_FIELD(used, used);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_protected_memory
#define THEIRS nvmlConfComputeMemSizeInfo_t
SAME_STRUCT(sim_nvml_protected_memory, nvmlConfComputeMemSizeInfo_t);
SAME_FIELD(protected_kib, protectedMemSizeKib);
SAME_FIELD(unprotected_kib, unprotectedMemSizeKib);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_attributes
#define THEIRS nvmlDeviceAttributes_t
SAME_STRUCT(sim_nvml_attributes, nvmlDeviceAttributes_t);
SAME_FIELD(sms, multiprocessorCount);
SAME_FIELD(copy_engines, sharedCopyEngineCount);
SAME_FIELD(decoders, sharedDecoderCount);
SAME_FIELD(encoders, sharedEncoderCount);
SAME_FIELD(jpeg_engines, sharedJpegCount);
SAME_FIELD(flow_engines, sharedOfaCount);
SAME_FIELD(gpu_slices, gpuInstanceSliceCount);
SAME_FIELD(compute_slices, computeInstanceSliceCount);
SAME_FIELD(memory_mib, memorySizeMB);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_process_v1
#define THEIRS nvmlProcessInfo_v1_t
SAME_STRUCT(sim_nvml_process_v1, nvmlProcessInfo_v1_t);
SAME_FIELD(pid, pid);
SAME_FIELD(used_bytes, usedGpuMemory);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_process_v2
#define THEIRS nvmlProcessInfo_v2_t
SAME_STRUCT(sim_nvml_process_v2, nvmlProcessInfo_v2_t);
SAME_FIELD(pid, pid);
SAME_FIELD(used_bytes, usedGpuMemory);
SAME_FIELD(gi, gpuInstanceId);
SAME_FIELD(ci, computeInstanceId);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_process_detail
#define THEIRS nvmlProcessDetail_v1_t
SAME_STRUCT(sim_nvml_process_detail, nvmlProcessDetail_v1_t);
SAME_FIELD(pid, pid);
SAME_FIELD(used_bytes, usedGpuMemory);
SAME_FIELD(gi, gpuInstanceId);
SAME_FIELD(ci, computeInstanceId);
SAME_FIELD(protected_bytes, usedGpuCcProtectedMemory);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_detail_list
#define THEIRS nvmlProcessDetailList_t
SAME_STRUCT(sim_nvml_detail_list, nvmlProcessDetailList_t);
SAME_FIELD(version, version);
SAME_FIELD(kind, mode);
SAME_FIELD(count, numProcArrayEntries);
SAME_PLACE(entries, procArray); // NOLINT(bugprone-sizeof-expression): the pointer is meant
#undef OURS
#undef THEIRS

#define OURS sim_nvml_process_sample
#define THEIRS nvmlProcessUtilizationSample_t
SAME_STRUCT(sim_nvml_process_sample, nvmlProcessUtilizationSample_t);
SAME_FIELD(pid, pid);
SAME_FIELD(time_us, timeStamp);
SAME_FIELD(sm_percent, smUtil);
SAME_FIELD(memory_percent, memUtil);
SAME_FIELD(encoder_percent, encUtil);
SAME_FIELD(decoder_percent, decUtil);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_sample
#define THEIRS nvmlSample_t
SAME_STRUCT(sim_nvml_sample, nvmlSample_t);
SAME_FIELD(time_us, timeStamp);
SAME_FIELD(percent, sampleValue.uiVal);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_gpm_support
#define THEIRS nvmlGpmSupport_t
SAME_STRUCT(sim_nvml_gpm_support, nvmlGpmSupport_t);
SAME_FIELD(version, version);
SAME_FIELD(is_supported, isSupportedDevice);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_gpm_metric
#define THEIRS nvmlGpmMetric_t
SAME_STRUCT(sim_nvml_gpm_metric, nvmlGpmMetric_t);
SAME_FIELD(id, metricId);
SAME_FIELD(status, nvmlReturn);
SAME_FIELD(value, value);
SAME_FIELD(short_name, metricInfo.shortName);
SAME_FIELD(long_name, metricInfo.longName);
SAME_FIELD(unit, metricInfo.unit);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_gpm_request
#define THEIRS nvmlGpmMetricsGet_t
SAME_STRUCT(sim_nvml_gpm_request, nvmlGpmMetricsGet_t);
SAME_FIELD(version, version);
SAME_FIELD(count, numMetrics);
SAME_PLACE(first, sample1);  // NOLINT(bugprone-sizeof-expression): the pointer is meant
SAME_PLACE(second, sample2); // NOLINT(bugprone-sizeof-expression): the pointer is meant
SAME_PLACE(metrics, metrics);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_event
#define THEIRS nvmlEventData_t
SAME_STRUCT(sim_nvml_event, nvmlEventData_t);
SAME_PLACE(device, device); // NOLINT(bugprone-sizeof-expression): the pointer is meant
SAME_FIELD(type, eventType);
SAME_FIELD(data, eventData);
SAME_FIELD(gi, gpuInstanceId);
SAME_FIELD(ci, computeInstanceId);
#undef OURS
#undef THEIRS

#define OURS sim_nvml_field
#define THEIRS nvmlFieldValue_t
SAME_STRUCT(sim_nvml_field, nvmlFieldValue_t);
SAME_FIELD(id, fieldId);
SAME_PLACE(type, valueType);
SAME_PLACE(status, nvmlReturn);
SAME_FIELD(value, value.ullVal);
#undef OURS
#undef THEIRS

#define sim_nvml_field nvmlFieldValue_t
#define sim_nvml_gpm_sample nvmlGpmSample_t
#define sim_nvml_event_set nvmlEventSet_t
#define sim_nvml_sample nvmlSample_t
#define sim_nvml_gpm_support nvmlGpmSupport_t
#define sim_nvml_gpm_metric nvmlGpmMetric_t
#define sim_nvml_gpm_request nvmlGpmMetricsGet_t
#define sim_nvml_event nvmlEventData_t
#define sim_nvml_device nvmlDevice_t
#define sim_nvml_pci nvmlPciInfo_t
#define sim_nvml_utilization nvmlUtilization_t
#define sim_nvml_memory_v1 nvmlMemory_t
#define sim_nvml_memory_v2 nvmlMemory_v2_t
#define sim_nvml_protected_memory nvmlConfComputeMemSizeInfo_t
#define sim_nvml_attributes nvmlDeviceAttributes_t
#define sim_nvml_process_v1 nvmlProcessInfo_v1_t
#define sim_nvml_process_v2 nvmlProcessInfo_v2_t
#define sim_nvml_process_detail nvmlProcessDetail_v1_t
#define sim_nvml_detail_list nvmlProcessDetailList_t
#define sim_nvml_process_sample nvmlProcessUtilizationSample_t

#define SAME_ROW(name, since, parameters) SAME_SIGNATURE(name, parameters)
SIM_NVML_FUNCTIONS(SAME_ROW)

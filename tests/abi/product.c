/* src/nvml/abi.h against nvml.h. `check` adds the constants that have NVIDIA's own names. */
#include "checks.h"

#include "nvml/abi.h"

SAME_VALUE(GW_NVML_MEMORY_V2, nvmlMemory_v2);
SAME_STRUCT(gw_nvml_device, nvmlDevice_t);

#define OURS gw_nvml_pci
#define THEIRS nvmlPciInfo_t
SAME_STRUCT(gw_nvml_pci, nvmlPciInfo_t);
SAME_FIELD(bus_id_legacy, busIdLegacy);
SAME_FIELD(domain, domain);
SAME_FIELD(bus, bus);
SAME_FIELD(device, device);
SAME_FIELD(pci_device_id, pciDeviceId);
SAME_FIELD(pci_subsystem_id, pciSubSystemId);
SAME_FIELD(bus_id, busId);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_utilization
#define THEIRS nvmlUtilization_t
SAME_STRUCT(gw_nvml_utilization, nvmlUtilization_t);
SAME_FIELD(gpu, gpu);
SAME_FIELD(memory, memory);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_memory_v1
#define THEIRS nvmlMemory_t
SAME_STRUCT(gw_nvml_memory_v1, nvmlMemory_t);
SAME_FIELD(total, total);
SAME_FIELD(free, free);
SAME_FIELD(used, used);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_memory_v2
#define THEIRS nvmlMemory_v2_t
SAME_STRUCT(gw_nvml_memory_v2, nvmlMemory_v2_t);
SAME_FIELD(version, version);
SAME_FIELD(total, total);
SAME_FIELD(reserved, reserved);
SAME_FIELD(free, free);
SAME_FIELD(used, used);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_process_v1
#define THEIRS nvmlProcessInfo_v1_t
SAME_STRUCT(gw_nvml_process_v1, nvmlProcessInfo_v1_t);
SAME_FIELD(pid, pid);
SAME_FIELD(used_bytes, usedGpuMemory);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_process_v2
#define THEIRS nvmlProcessInfo_v2_t
SAME_STRUCT(gw_nvml_process_v2, nvmlProcessInfo_v2_t);
SAME_FIELD(pid, pid);
SAME_FIELD(used_bytes, usedGpuMemory);
SAME_FIELD(gpu_instance, gpuInstanceId);
SAME_FIELD(compute_instance, computeInstanceId);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_process_sample
#define THEIRS nvmlProcessUtilizationSample_t
SAME_STRUCT(gw_nvml_process_sample, nvmlProcessUtilizationSample_t);
SAME_FIELD(pid, pid);
SAME_FIELD(timestamp_us, timeStamp);
SAME_FIELD(sm, smUtil);
SAME_FIELD(memory, memUtil);
SAME_FIELD(encoder, encUtil);
SAME_FIELD(decoder, decUtil);
#undef OURS
#undef THEIRS

SAME_VALUE(GW_NVML_XID_EVENTS, nvmlEventTypeXidCriticalError);

#define OURS gw_nvml_sample
#define THEIRS nvmlSample_t
SAME_STRUCT(gw_nvml_sample, nvmlSample_t);
SAME_FIELD(timestamp_us, timeStamp);
SAME_FIELD(value.number, sampleValue.uiVal);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_gpm_support
#define THEIRS nvmlGpmSupport_t
SAME_STRUCT(gw_nvml_gpm_support, nvmlGpmSupport_t);
SAME_FIELD(version, version);
SAME_FIELD(supported, isSupportedDevice);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_gpm_metric
#define THEIRS nvmlGpmMetric_t
SAME_STRUCT(gw_nvml_gpm_metric, nvmlGpmMetric_t);
SAME_FIELD(id, metricId);
SAME_PLACE(status, nvmlReturn);
SAME_FIELD(value, value);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_gpm_request
#define THEIRS nvmlGpmMetricsGet_t
AT_LEAST(GW_NVML_GPM_ROOM, NVML_GPM_METRIC_MAX);
AT_LEAST(sizeof(gw_nvml_gpm_request), sizeof(nvmlGpmMetricsGet_t));
SAME_FIELD(version, version);
SAME_FIELD(count, numMetrics);
SAME_VALUE(offsetof(OURS, before), offsetof(THEIRS, sample1));
SAME_VALUE(offsetof(OURS, after), offsetof(THEIRS, sample2));
SAME_PLACE(metrics[1], metrics[1]);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_event
#define THEIRS nvmlEventData_t
SAME_STRUCT(gw_nvml_event, nvmlEventData_t);
SAME_FIELD(type, eventType);
SAME_FIELD(data, eventData);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_field
#define THEIRS nvmlFieldValue_t
SAME_STRUCT(gw_nvml_field, nvmlFieldValue_t);
SAME_FIELD(id, fieldId);
SAME_FIELD(scope, scopeId);
SAME_PLACE(type, valueType);
SAME_PLACE(status, nvmlReturn);
SAME_FIELD(value.number, value.uiVal);
SAME_FIELD(value.signed_number, value.siVal);
SAME_FIELD(value.wide, value.ullVal);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_bar1
#define THEIRS nvmlBAR1Memory_t
SAME_STRUCT(gw_nvml_bar1, nvmlBAR1Memory_t);
SAME_FIELD(total, bar1Total);
SAME_FIELD(free, bar1Free);
SAME_FIELD(used, bar1Used);
#undef OURS
#undef THEIRS

SAME_VALUE(GW_NVML_MARGIN_V1, nvmlMarginTemperature_v1);

#define OURS gw_nvml_margin
#define THEIRS nvmlMarginTemperature_t
SAME_STRUCT(gw_nvml_margin, nvmlMarginTemperature_t);
SAME_FIELD(version, version);
SAME_FIELD(degrees, marginTemperature);
#undef OURS
#undef THEIRS

#define OURS gw_nvml_attributes
#define THEIRS nvmlDeviceAttributes_t
SAME_STRUCT(gw_nvml_attributes, nvmlDeviceAttributes_t);
SAME_FIELD(sms, multiprocessorCount);
SAME_FIELD(copy_engines, sharedCopyEngineCount);
SAME_FIELD(decoders, sharedDecoderCount);
SAME_FIELD(encoders, sharedEncoderCount);
SAME_FIELD(jpeg_engines, sharedJpegCount);
SAME_FIELD(flow_engines, sharedOfaCount);
#undef OURS
#undef THEIRS

_Static_assert(__builtin_types_compatible_p(gw_nvml_list_fn,
                                            int (*)(gw_nvml_device, unsigned *, void *)),
               "gw_nvml_list_fn does not fit the lists below");

#define gw_nvml_device nvmlDevice_t
#define gw_nvml_field nvmlFieldValue_t
#define gw_nvml_bar1 nvmlBAR1Memory_t
#define gw_nvml_margin nvmlMarginTemperature_t
#define gw_nvml_attributes nvmlDeviceAttributes_t
#define gw_nvml_sample nvmlSample_t
#define gw_nvml_gpm_support nvmlGpmSupport_t
#define gw_nvml_gpm_sample nvmlGpmSample_t
#define gw_nvml_gpm_request nvmlGpmMetricsGet_t
#define gw_nvml_event_set nvmlEventSet_t
#define gw_nvml_event nvmlEventData_t
#define gw_nvml_pci nvmlPciInfo_t
#define gw_nvml_utilization nvmlUtilization_t
#define gw_nvml_memory_v1 nvmlMemory_t
#define gw_nvml_memory_v2 nvmlMemory_v2_t
#define gw_nvml_process_v1 nvmlProcessInfo_v1_t
#define gw_nvml_process_v2 nvmlProcessInfo_v2_t
#define gw_nvml_process_sample nvmlProcessUtilizationSample_t

#define SAME_LISTS(name)                                                                           \
    SAME_SIGNATURE(name, (gw_nvml_device, unsigned *, gw_nvml_process_v1 *))                       \
    SAME_SIGNATURE(name##_v2, (gw_nvml_device, unsigned *, gw_nvml_process_v2 *))                  \
    SAME_SIGNATURE(name##_v3, (gw_nvml_device, unsigned *, gw_nvml_process_v2 *))

GW_NVML_FUNCTIONS(SAME_SIGNATURE)
GW_NVML_PROCESS_LISTS(SAME_LISTS)

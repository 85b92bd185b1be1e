#include "smi/readers.h"

#include <strings.h>

/* Reads with an NVML function, in the way that its signature asks for. */
#define NVML(symbol, argument)                                                                     \
    _Generic(((gw_nvml *)0)->nvmlDevice##symbol, gw_smi_text_fn                                    \
             : gw_smi_read_text, gw_smi_text_of_fn                                                 \
             : gw_smi_read_text_of, gw_smi_number_fn                                               \
             : gw_smi_read_number, gw_smi_number_of_fn                                             \
             : gw_smi_read_number_of, gw_smi_pair_fn                                               \
             : gw_smi_read_pair, gw_smi_wide_fn                                                    \
             : gw_smi_read_wide),                                                                  \
        offsetof(gw_nvml, nvmlDevice##symbol), argument
#define OWN(reader, argument) gw_smi_read_##reader, 0, argument
#define PCI(member) OWN(pci, offsetof(gw_nvml_pci, member))
#define ATTRIBUTE(member) OWN(attribute, offsetof(gw_nvml_attributes, member))

// clang-format off
#define REASON(name, mask, help)                                                                   \
    {"clocks_event_reasons." name, "clocks_throttle_reasons." name, GW_AS_ACTIVE,                  \
     OWN(reasons, mask), help}
#define CLOCK(name, alias, symbol, clock, help)                                                    \
    {"clocks." name, alias, GW_AS_MHZ, NVML(symbol, GW_NVML_CLOCK_##clock), help}
#define ECC_PLACE(name, type, span, place, help)                                                   \
    {"ecc.errors." name, NULL, GW_AS_NUMBER,                                                       \
     OWN(ecc, GW_SMI_ECC_COUNTER(GW_NVML_MEMORY_ERROR_TYPE_##type, GW_NVML_##span##_ECC, place)),  \
     help}
#define ECC(name, type, span, help)                                                                \
    ECC_PLACE(name ".device_memory", type, span, GW_NVML_MEMORY_LOCATION_DRAM, help " In DRAM."),  \
    ECC_PLACE(name ".dram", type, span, GW_NVML_MEMORY_LOCATION_DRAM, help " In DRAM."),           \
    ECC_PLACE(name ".register_file", type, span, GW_NVML_MEMORY_LOCATION_REGISTER_FILE,            \
              help " In registers."),                                                              \
    ECC_PLACE(name ".l1_cache", type, span, GW_NVML_MEMORY_LOCATION_L1_CACHE,                      \
              help " In the L1 cache."),                                                           \
    ECC_PLACE(name ".l2_cache", type, span, GW_NVML_MEMORY_LOCATION_L2_CACHE,                      \
              help " In the L2 cache."),                                                           \
    ECC_PLACE(name ".texture_memory", type, span, GW_NVML_MEMORY_LOCATION_TEXTURE_MEMORY,          \
              help " In texture memory."),                                                         \
    ECC_PLACE(name ".cbu", type, span, GW_NVML_MEMORY_LOCATION_CBU,                                \
              help " In the barrier unit."),                                                       \
    ECC_PLACE(name ".sram", type, span, GW_NVML_MEMORY_LOCATION_SRAM, help " In SRAM."),           \
    ECC_PLACE(name ".total", type, span, GW_SMI_ALL_MEMORY, help)

#define TIME {"timestamp", NULL, GW_AS_TEXT, OWN(time, 0), "Local time, to the millisecond."}
#define NAME(name, alias) {name, alias, GW_AS_TEXT, NVML(GetName, 0), "The GPU's model."}
#define SERIAL(name, alias) {name, alias, GW_AS_TEXT, NVML(GetSerial, 0), "The board's serial number."}
#define UUID(name, alias) {name, alias, GW_AS_TEXT, NVML(GetUUID, 0), "The one name of the GPU that never changes."}
#define BUS_ID(name, alias) {name, alias, GW_AS_TEXT, OWN(bus_id, 0), "The GPU's PCI address."}
#define CUDA_INDEX {"cuda.index", NULL, GW_AS_NUMBER, OWN(cuda_index, 0), "gpuwhy's own. The N of cuda:N under this environment; [N/A] if CUDA does not see the GPU."}
#define OF_THE_GPU TIME, NAME("gpu_name", NULL), BUS_ID("gpu_bus_id", NULL), SERIAL("gpu_serial", NULL), UUID("gpu_uuid", NULL)

const gw_smi_field gw_smi_gpu_fields[] = {
    TIME,
    {"driver_version", NULL, GW_AS_TEXT, OWN(version, 0), "The version of the running driver."},
    {"count", NULL, GW_AS_NUMBER, OWN(count, 0), "How many GPUs the driver shows."},
    {"index", NULL, GW_AS_NUMBER, OWN(index, 0), "The GPU's number here. CUDA's may differ: see cuda.index."},
    NAME("name", "gpu_name"),
    SERIAL("serial", "gpu_serial"),
    UUID("uuid", "gpu_uuid"),
    BUS_ID("pci.bus_id", "gpu_bus_id"),
    {"pci.domain", NULL, GW_AS_HEX_4, PCI(domain), "The first part of that address."},
    {"pci.bus", NULL, GW_AS_HEX_2, PCI(bus), "Its second part."},
    {"pci.device", NULL, GW_AS_HEX_2, PCI(device), "Its third part."},
    {"pci.device_id", NULL, GW_AS_HEX_8, PCI(pci_device_id), "The chip's device and vendor ids."},
    {"pci.sub_device_id", NULL, GW_AS_HEX_8, PCI(pci_subsystem_id), "The board's device and vendor ids."},
    {"pcie.link.gen.current", NULL, GW_AS_NUMBER, NVML(GetCurrPcieLinkGeneration, 0), "The link's generation now. An idle link slows down."},
    {"pcie.link.gen.gpucurrent", NULL, GW_AS_NUMBER, NVML(GetCurrPcieLinkGeneration, 0), "The same."},
    {"pcie.link.gen.max", NULL, GW_AS_NUMBER, NVML(GetMaxPcieLinkGeneration, 0), "The best generation that GPU and slot share."},
    {"pcie.link.gen.gpumax", NULL, GW_AS_NUMBER, NVML(GetGpuMaxPcieLinkGeneration, 0), "The best generation of the GPU alone."},
    {"pcie.link.width.current", NULL, GW_AS_LANES, NVML(GetCurrPcieLinkWidth, 0), "The lanes in use."},
    {"pcie.link.width.max", NULL, GW_AS_LANES, NVML(GetMaxPcieLinkWidth, 0), "The most lanes that GPU and slot share."},
    {"display_mode", NULL, GW_AS_ENABLED, gw_smi_read_display_mode, offsetof(gw_nvml, nvmlDeviceGetDisplayMode), 0, "Is a monitor plugged in? Newer drivers have display_attached."},
    {"display_attached", NULL, GW_AS_YES, NVML(GetDisplayMode, 0), "Is a monitor plugged in?"},
    {"display_active", NULL, GW_AS_ENABLED, NVML(GetDisplayActive, 0), "Does the GPU drive a display?"},
    {"persistence_mode", NULL, GW_AS_ENABLED, NVML(GetPersistenceMode, 0), "Does the GPU stay initialised between jobs?"},
    {"accounting.mode", NULL, GW_AS_ENABLED, NVML(GetAccountingMode, 0), "Does the driver keep figures for each process?"},
    {"accounting.buffer_size", NULL, GW_AS_NUMBER, NVML(GetAccountingBufferSize, 0), "For how many processes."},
    {"driver_model.current", NULL, GW_AS_TEXT, OWN(nothing, 0), "For Windows, so [N/A]."},
    {"driver_model.pending", NULL, GW_AS_TEXT, OWN(nothing, 0), "For Windows, so [N/A]."},
    {"vbios_version", NULL, GW_AS_TEXT, NVML(GetVbiosVersion, 0), "The version of the board's firmware."},
    {"inforom.img", "inforom.image", GW_AS_TEXT, NVML(GetInforomImageVersion, 0), "The version of the board's InfoROM."},
    {"inforom.oem", NULL, GW_AS_TEXT, NVML(GetInforomVersion, GW_NVML_INFOROM_OEM), "That of its vendor's part."},
    {"inforom.ecc", NULL, GW_AS_TEXT, NVML(GetInforomVersion, GW_NVML_INFOROM_ECC), "That of its ECC part."},
    {"inforom.pwr", "inforom.power", GW_AS_TEXT, NVML(GetInforomVersion, GW_NVML_INFOROM_POWER), "That of its power part."},
    {"gom.current", "gpu_operation_mode.current", GW_AS_OPERATION_MODE, NVML(GetGpuOperationMode, 0), "Which units are on, in the few boards that can turn some off."},
    {"gom.pending", "gpu_operation_mode.pending", GW_AS_OPERATION_MODE, NVML(GetGpuOperationMode, 1), "The same after a reboot."},
    {"fan.speed", NULL, GW_AS_PERCENT, NVML(GetFanSpeed, 0), "The speed asked of the fan, if the board has one."},
    {"pstate", NULL, GW_AS_PSTATE, NVML(GetPerformanceState, 0), "The performance state: P0 is the fastest."},
    {"clocks_event_reasons.supported", "clocks_throttle_reasons.supported", GW_AS_HEX_16, NVML(GetSupportedClocksThrottleReasons, 0), "The reasons for a lower clock that this GPU can give, as bits."},
    {"clocks_event_reasons.active", "clocks_throttle_reasons.active", GW_AS_HEX_16, OWN(reasons, 0), "Those that it gives now."},
    REASON("gpu_idle", 0x1, "It has no work."),
    REASON("applications_clocks_setting", 0x2, "Somebody set its clocks."),
    REASON("sw_power_cap", 0x4, "It is at its power limit, which is routine under full load."),
    REASON("hw_slowdown", 0x8, "The hardware cut the clock, for one of the next two reasons."),
    REASON("hw_thermal_slowdown", 0x40, "It is far too hot."),
    REASON("hw_power_brake_slowdown", 0x80, "The power supply asked for it."),
    REASON("sw_thermal_slowdown", 0x20, "It is too hot."),
    REASON("sync_boost", 0x10, "It keeps pace with a slower GPU."),
    {"memory.total", NULL, GW_AS_MIB, OWN(memory, GW_SMI_TOTAL), "All of the GPU's memory."},
    {"memory.reserved", NULL, GW_AS_MIB, OWN(memory, GW_SMI_RESERVED), "What the driver keeps for itself."},
    {"memory.used", NULL, GW_AS_MIB, OWN(memory, GW_SMI_USED), "What processes hold."},
    {"memory.free", NULL, GW_AS_MIB, OWN(memory, GW_SMI_FREE), "What is left."},
    {"compute_mode", NULL, GW_AS_COMPUTE_MODE, NVML(GetComputeMode, 0), "Who may compute: all (Default), one (Exclusive_Process) or none (Prohibited)."},
    {"compute_cap", NULL, GW_AS_TEXT, OWN(capability, 0), "The compute capability, such as 9.0."},
    {"utilization.gpu", NULL, GW_AS_PERCENT, OWN(rates, 0), "The share of time in which any kernel ran, however small. See sm.active."},
    {"utilization.memory", NULL, GW_AS_PERCENT, OWN(rates, 1), "The share of time in which memory was accessed; not how full it is."},
    {"utilization.encoder", NULL, GW_AS_PERCENT, NVML(GetEncoderUtilization, 0), "How busy the video encoder is."},
    {"utilization.decoder", NULL, GW_AS_PERCENT, NVML(GetDecoderUtilization, 0), "How busy the video decoder is."},
    {"utilization.jpeg", NULL, GW_AS_PERCENT, NVML(GetJpgUtilization, 0), "How busy the JPEG decoder is."},
    {"utilization.ofa", NULL, GW_AS_PERCENT, NVML(GetOfaUtilization, 0), "How busy the optical flow engine is."},
    {"encoder.stats.sessionCount", NULL, GW_AS_NUMBER, OWN(encoder, 0), "The videos being encoded."},
    {"encoder.stats.averageFps", NULL, GW_AS_NUMBER, OWN(encoder, 1), "Their mean frame rate."},
    {"encoder.stats.averageLatency", NULL, GW_AS_NUMBER, OWN(encoder, 2), "Their mean delay, in microseconds."},
    {"ecc.mode.current", NULL, GW_AS_ENABLED, NVML(GetEccMode, 0), "Are memory errors corrected?"},
    {"ecc.mode.pending", NULL, GW_AS_ENABLED, NVML(GetEccMode, 1), "The same after a reboot."},
    ECC("corrected.volatile", CORRECTED, VOLATILE, "Errors mended since the driver was loaded."),
    ECC("corrected.aggregate", CORRECTED, AGGREGATE, "Errors mended in the board's life."),
    ECC("uncorrected.volatile", UNCORRECTED, VOLATILE, "Errors beyond mending since the driver was loaded."),
    ECC("uncorrected.aggregate", UNCORRECTED, AGGREGATE, "Errors beyond mending in the board's life."),
    {"retired_pages.single_bit_ecc.count", "retired_pages.sbe", GW_AS_NUMBER, OWN(retired, GW_NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS), "Pages given up after repeated small errors."},
    {"retired_pages.double_bit.count", "retired_pages.dbe", GW_AS_NUMBER, OWN(retired, GW_NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR), "Pages given up after an error beyond mending."},
    {"retired_pages.pending", NULL, GW_AS_YES, NVML(GetRetiredPagesPendingStatus, 0), "Does a bad page stay in use until a reboot?"},
    {"remapped_rows.correctable", "remapped_rows.sbe", GW_AS_NUMBER, OWN(remapped, 0), "Rows replaced after repeated small errors."},
    {"remapped_rows.uncorrectable", "remapped_rows.dbe", GW_AS_NUMBER, OWN(remapped, 1), "Rows replaced after an error beyond mending."},
    {"remapped_rows.pending", NULL, GW_AS_YES, OWN(remapped, 2), "Does a bad row stay in use until a reset?"},
    {"remapped_rows.failure", NULL, GW_AS_YES, OWN(remapped, 3), "Has replacing a row ever failed?"},
    {"temperature.gpu", NULL, GW_AS_CELSIUS, NVML(GetTemperature, GW_NVML_TEMPERATURE_GPU), "Of the chip, in degrees Celsius."},
    {"temperature.gpu.tlimit", NULL, GW_AS_CELSIUS, OWN(margin, 0), "How far the chip is below its highest working temperature."},
    {"temperature.memory", NULL, GW_AS_CELSIUS, OWN(field, GW_NVML_FI_DEV_MEMORY_TEMP), "Of its memory."},
    {"power.management", NULL, GW_AS_ENABLED, NVML(GetPowerManagementMode, 0), "Does the board keep to a power limit?"},
    {"power.draw", NULL, GW_AS_WATTS, NVML(GetPowerUsage, 0), "The board's power. Newer GPUs give the mean of a second."},
    {"power.draw.average", "gpu.power.draw.average", GW_AS_WATTS, OWN(field, GW_NVML_FI_DEV_POWER_AVERAGE), "The mean of a second."},
    {"power.draw.instant", "gpu.power.draw.instant", GW_AS_WATTS, OWN(field, GW_NVML_FI_DEV_POWER_INSTANT), "The latest measurement."},
    {"power.limit", "gpu.power.requested_limit", GW_AS_WATTS, NVML(GetPowerManagementLimit, 0), "The limit that was asked for."},
    {"enforced.power.limit", "gpu.power.current_limit", GW_AS_WATTS, NVML(GetEnforcedPowerLimit, 0), "The limit in force."},
    {"power.default_limit", "gpu.power.default_limit", GW_AS_WATTS, NVML(GetPowerManagementDefaultLimit, 0), "The limit that the board starts with."},
    {"power.min_limit", "gpu.power.min_limit", GW_AS_WATTS, NVML(GetPowerManagementLimitConstraints, 0), "The lowest limit that it takes."},
    {"power.max_limit", "gpu.power.max_limit", GW_AS_WATTS, NVML(GetPowerManagementLimitConstraints, 1), "The highest."},
    CLOCK("current.graphics", "clocks.gr", GetClockInfo, GRAPHICS, "The graphics clock now."),
    CLOCK("current.sm", "clocks.sm", GetClockInfo, SM, "The SMs' clock now."),
    CLOCK("current.memory", "clocks.mem", GetClockInfo, MEM, "The memory's clock now."),
    CLOCK("current.video", "clocks.video", GetClockInfo, VIDEO, "The video engines' clock now."),
    CLOCK("applications.graphics", "clocks.applications.gr", GetApplicationsClock, GRAPHICS, "The graphics clock set for jobs."),
    CLOCK("applications.memory", "clocks.applications.mem", GetApplicationsClock, MEM, "The memory clock set for jobs."),
    CLOCK("default_applications.graphics", "clocks.default_applications.gr", GetDefaultApplicationsClock, GRAPHICS, "The graphics clock for jobs that the board starts with."),
    CLOCK("default_applications.memory", "clocks.default_applications.mem", GetDefaultApplicationsClock, MEM, "The memory clock for jobs that the board starts with."),
    CLOCK("max.graphics", "clocks.max.gr", GetMaxClockInfo, GRAPHICS, "The highest graphics clock."),
    CLOCK("max.sm", NULL, GetMaxClockInfo, SM, "The highest clock of the SMs."),
    CLOCK("max.memory", "clocks.max.mem", GetMaxClockInfo, MEM, "The highest memory clock."),
    {"mig.mode.current", NULL, GW_AS_ENABLED, NVML(GetMigMode, 0), "Is the GPU split into MIG instances?"},
    {"mig.mode.pending", NULL, GW_AS_ENABLED, NVML(GetMigMode, 1), "The same after a reset."},
    {"hostname", NULL, GW_AS_TEXT, OWN(host, 0), "A name stored in the GPU, from Blackwell on; not the node's. gpuwhy does not read it."},
    CUDA_INDEX,
    {"sm.active", NULL, GW_AS_PERCENT, OWN(sm_active, 0), "gpuwhy's own. The share of the SMs that had work, over 150 ms or since the loop's last round. From Hopper on."},
    {"job.id", NULL, GW_AS_TEXT, OWN(jobs, 0), "gpuwhy's own. The scheduler's ids for the jobs on the GPU, with semicolons between."},

    {"brand", NULL, GW_AS_BRAND, NVML(GetBrand, 0), NULL},
    {"architecture", NULL, GW_AS_ARCHITECTURE, NVML(GetArchitecture, 0), NULL},
    {"minor", NULL, GW_AS_NUMBER, NVML(GetMinorNumber, 0), NULL},
    {"part", NULL, GW_AS_TEXT, NVML(GetBoardPartNumber, 0), NULL},
    {"bar1.total", NULL, GW_AS_MIB, OWN(bar1, GW_SMI_TOTAL), NULL},
    {"bar1.used", NULL, GW_AS_MIB, OWN(bar1, GW_SMI_USED), NULL},
    {"bar1.free", NULL, GW_AS_MIB, OWN(bar1, GW_SMI_FREE), NULL},
    {"reasons.display", NULL, GW_AS_ACTIVE, OWN(reasons, 0x100), NULL},
    {"temperature.shutdown", NULL, GW_AS_CELSIUS, NVML(GetTemperatureThreshold, GW_NVML_TEMPERATURE_THRESHOLD_SHUTDOWN), NULL},
    {"temperature.slowdown", NULL, GW_AS_CELSIUS, NVML(GetTemperatureThreshold, GW_NVML_TEMPERATURE_THRESHOLD_SLOWDOWN), NULL},
    CLOCK("max.video", NULL, GetMaxClockInfo, VIDEO, NULL),
    CLOCK("max.boost", NULL, GetMaxCustomerBoostClock, GRAPHICS, NULL),
    {"clocks.deferred", NULL, GW_AS_MHZ, OWN(nothing, 0), NULL},
    {"boost.current", NULL, GW_AS_ON, NVML(GetAutoBoostedClocksEnabled, 0), NULL},
    {"boost.default", NULL, GW_AS_ON, NVML(GetAutoBoostedClocksEnabled, 1), NULL},
    {"instance.sms", NULL, GW_AS_NUMBER, ATTRIBUTE(sms), NULL},
    {"instance.copy_engines", NULL, GW_AS_NUMBER, ATTRIBUTE(copy_engines), NULL},
    {"instance.encoders", NULL, GW_AS_NUMBER, ATTRIBUTE(encoders), NULL},
    {"instance.decoders", NULL, GW_AS_NUMBER, ATTRIBUTE(decoders), NULL},
    {"instance.flow_engines", NULL, GW_AS_NUMBER, ATTRIBUTE(flow_engines), NULL},
    {"instance.jpeg_engines", NULL, GW_AS_NUMBER, ATTRIBUTE(jpeg_engines), NULL},
    {0},
};

const gw_smi_field gw_smi_app_fields[] = {
    OF_THE_GPU,
    {"pid", NULL, GW_AS_NUMBER, OWN(pid, 0), "The process's id."},
    {"process_name", "name", GW_AS_TEXT, OWN(process_name, 0), "The first word of its command."},
    {"used_gpu_memory", "used_memory", GW_AS_MIB, OWN(process_memory, 0), "The memory that it holds on this GPU."},
    CUDA_INDEX,
    {"job.id", NULL, GW_AS_TEXT, OWN(process_job, 0), "gpuwhy's own. The scheduler's id for the process's job."},
    {0},
};

const gw_smi_field gw_smi_clock_fields[] = {
    OF_THE_GPU,
    {"memory", "mem", GW_AS_MHZ, OWN(row_clock, 0), "A memory clock that the GPU supports."},
    {"graphics", "gr", GW_AS_MHZ, OWN(row_clock, 1), "A graphics clock that goes with it."},
    {0},
};
// clang-format on

const gw_smi_field *gw_smi_fields_of(unsigned action)
{
    if (action == GW_SMI_APPS || action == GW_SMI_HELP_APPS)
        return gw_smi_app_fields;
    return action == GW_SMI_CLOCKS || action == GW_SMI_HELP_CLOCKS ? gw_smi_clock_fields
                                                                   : gw_smi_gpu_fields;
}

const gw_smi_field *gw_smi_find(const gw_smi_field *table, const char *name)
{
    for (const gw_smi_field *field = table; field->help; field++)
        if (strcasecmp(name, field->name) == 0 ||
            (field->alias && strcasecmp(name, field->alias) == 0))
            return field;
    return NULL;
}

/* Exporters find the fields by reading this, so the layout is nvidia-smi's. */
void gw_smi_write_help(const gw_smi_field *table, FILE *out)
{
    fprintf(out, "List of valid properties to query for the switch \"--query-%s\":\n\n",
            table == gw_smi_gpu_fields   ? "gpu"
            : table == gw_smi_app_fields ? "compute-apps"
                                         : "supported-clocks");
    for (const gw_smi_field *field = table; field->help; field++) {
        fprintf(out, "\"%s\"", field->name);
        if (field->alias)
            fprintf(out, " or \"%s\"", field->alias);
        fprintf(out, "\n%s\n\n", field->help);
    }
}

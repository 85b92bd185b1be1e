/* -q: those lines of nvidia-smi's report that we can fill, in its order. */
#include "smi/layouts.h"

#include "nvml/clock_list.h"

#include <limits.h>

/* Where the colon stands. The lines of a process stayed where they were. */
static const int OLD_COLUMN = 42, NEW_COLUMN = 55;
static const long NEW_COLUMN_FROM = 580;

static int column_of(const gw_smi_node *node)
{
    return node->branch >= NEW_COLUMN_FROM ? NEW_COLUMN : OLD_COLUMN;
}

static void put_at(FILE *out, int column, int depth, const char *label, const char *text)
{
    if (text)
        fprintf(out, "%*s%-*s: %s\n", 4 * depth, "", column - 4 * depth, label, text);
    else
        fprintf(out, "%*s%s\n", 4 * depth, "", label);
}

static void put(const gw_smi_gpu *gpu, int depth, const char *label, const char *text)
{
    put_at(gpu->boxes[GW_SMI_MAIN_BOX].out, column_of(gpu->node), depth, label, text);
}

typedef struct line {
    unsigned parts;
    int depth;
    const char *label, *field; /* no field: a heading */
    long from, before;         /* the driver branches that word it so; 0 for any */
    void (*write)(gw_smi_gpu *, const struct line *);
    unsigned argument;
} line;

static void write_samples(gw_smi_gpu *gpu, const line *row)
{
    gw_nvml_sample samples[GW_NVML_MAX_FINER];
    unsigned type = 0, count = GW_COUNT(samples), max = 0, min = UINT_MAX;
    int status = GW_SMI_CALL(gpu, nvmlDeviceGetSamples, row->argument, 0, &type, &count, samples);
    if (status == GW_NVML_ERROR_INVALID_ARGUMENT)
        status = GW_NVML_ERROR_NOT_SUPPORTED;
    if (!status && (!count || count > GW_COUNT(samples)))
        status = GW_NVML_ERROR_NOT_FOUND;
    unsigned long long sum = 0, first_us = ULLONG_MAX, last_us = 0;
    for (unsigned i = 0; !status && i < count; i++) {
        sum += samples[i].value.number;
        max = GW_MAX(max, samples[i].value.number);
        min = GW_MIN(min, samples[i].value.number);
        first_us = GW_MIN(first_us, samples[i].timestamp_us);
        last_us = GW_MAX(last_us, samples[i].timestamp_us);
    }
    const struct {
        const char *label;
        gw_phrase figure;
    } lines[] = {
        {"Duration", gw_phrasef("%.2f sec", (double)(last_us - first_us) / 1e6)},
        {"Number of Samples", gw_phrasef("%u", count)},
        {"Max", gw_phrasef("%u MHz", max)},
        {"Min", gw_phrasef("%u MHz", min)},
        {"Avg", gw_phrasef("%llu MHz", sum / GW_MAX(count, 1))},
    };
    put(gpu, 1, row->label, NULL);
    for (size_t i = 0; i < GW_COUNT(lines); i++)
        put(gpu, 2, lines[i].label, status ? gw_smi_status_text(status) : lines[i].figure.text);
}

static void write_supported_clocks(gw_smi_gpu *gpu, const line *row)
{
    gw_clock_list memory, graphics;
    int status = gw_memory_clocks(&gpu->node->nvml, gpu->handle, &memory);
    put(gpu, 1, row->label, status ? gw_smi_status_text(status) : NULL);
    for (unsigned i = 0; i < memory.count; i++) {
        put(gpu, 2, "Memory", gw_phrasef("%u MHz", memory.mhz[i]).text);
        gw_graphics_clocks(&gpu->node->nvml, gpu->handle, memory.mhz[i], &graphics);
        for (unsigned j = 0; j < graphics.count; j++)
            put(gpu, 3, "Graphics", gw_phrasef("%u MHz", graphics.mhz[j]).text);
    }
}

static void write_processes(gw_smi_gpu *gpu, const line *row)
{
    FILE *out = gpu->boxes[GW_SMI_MAIN_BOX].out;
    int status = gw_smi_list_processes(gpu, true);
    put(gpu, 1, row->label,
        gpu->process_count ? NULL
        : status           ? gw_smi_status_text(status)
                           : "None");
    for (size_t i = 0; i < gpu->process_count; i++) {
        gpu->process = &gpu->processes[i];
        const gw_gpu_names *instance = gpu->process->instance;
        put_at(out, OLD_COLUMN, 2, "GPU instance ID",
               instance ? gw_phrasef("%d", instance->gpu_instance).text : "N/A");
        put_at(out, OLD_COLUMN, 2, "Compute instance ID",
               instance ? gw_phrasef("%d", instance->compute_instance).text : "N/A");
        put_at(out, OLD_COLUMN, 2, "Process ID", gw_smi_get(gpu, "pid").text);
        put_at(out, OLD_COLUMN, 3, "Type", gw_smi_process_type(gpu->process));
        gw_smi_value name = gw_smi_get(gpu, "process_name");
        put_at(out, OLD_COLUMN, 3, "Name", name.status ? "" : name.text);
        put_at(out, OLD_COLUMN, 3, "Used GPU Memory", gw_smi_get(gpu, "used_gpu_memory").text);
    }
    gpu->process = NULL;
}

#define HEAD(parts, depth, label)                                                                  \
    {                                                                                              \
        parts, depth, label, NULL, 0, 0, NULL, 0                                                   \
    }
#define LINE(parts, depth, label, field)                                                           \
    {                                                                                              \
        parts, depth, label, field, 0, 0, NULL, 0                                                  \
    }
#define WHEN(parts, depth, label, field, from, before)                                             \
    {                                                                                              \
        parts, depth, label, field, from, before, NULL, 0                                          \
    }
#define WRITE(parts, label, write, argument)                                                       \
    {                                                                                              \
        parts, 1, label, NULL, 0, 0, write, argument                                               \
    }
#define ALL GW_SMI_WHOLE
#define IN(part) (GW_SMI_WHOLE | GW_SMI_##part)

static const line INSTANCE_LINES[] = {
    HEAD(ALL, 2, "Device Attributes"),
    HEAD(ALL, 3, "Shared"),
    LINE(ALL, 4, "Multiprocessor count", "instance.sms"),
    LINE(ALL, 4, "Copy Engine count", "instance.copy_engines"),
    LINE(ALL, 4, "Encoder count", "instance.encoders"),
    LINE(ALL, 4, "Decoder count", "instance.decoders"),
    LINE(ALL, 4, "OFA count", "instance.flow_engines"),
    LINE(ALL, 4, "JPG count", "instance.jpeg_engines"),
    WHEN(ALL, 2, "FB Memory Usage", NULL, 0, 580),
    WHEN(ALL, 2, "Shared FB Memory Usage", NULL, 580, 0),
    LINE(ALL, 3, "Total", "memory.total"),
    LINE(ALL, 3, "Reserved", "memory.reserved"),
    LINE(ALL, 3, "Used", "memory.used"),
    LINE(ALL, 3, "Free", "memory.free"),
};

/* `source` is the GPU, or one of its instances. */
static void write_lines(gw_smi_gpu *gpu, gw_smi_gpu *source, const line *lines, size_t count)
{
    long branch = gpu->node->branch;
    for (const line *row = lines; row < lines + count; row++) {
        if (!(row->parts & gpu->node->request.parts) || branch < row->from ||
            (row->before && branch >= row->before))
            continue;
        if (row->write)
            row->write(gpu, row);
        else
            put(gpu, row->depth, row->label,
                row->field ? gw_smi_get(source, row->field).text : NULL);
    }
}

static void write_instances(gw_smi_gpu *gpu, const line *row)
{
    gw_smi_discover(gpu);
    for (size_t i = 1; i < gpu->family_count; i++) {
        const gw_gpu_names *names = &gpu->family[i].names;
        gw_smi_gpu instance = gw_smi_instance(gpu, i);
        put(gpu, 1, row->label, NULL);
        put(gpu, 2, "Index", gw_phrasef("%zu", i - 1).text);
        put(gpu, 2, "GPU Instance ID", gw_phrasef("%d", names->gpu_instance).text);
        put(gpu, 2, "Compute Instance ID", gw_phrasef("%d", names->compute_instance).text);
        write_lines(gpu, &instance, INSTANCE_LINES, GW_COUNT(INSTANCE_LINES));
    }
}

static const line LINES[] = {
    LINE(ALL, 1, "Product Name", "name"),
    LINE(ALL, 1, "Product Brand", "brand"),
    LINE(ALL, 1, "Product Architecture", "architecture"),
    LINE(ALL, 1, "Display Mode", "display_mode"),
    WHEN(ALL, 1, "Display Attached", "display_attached", 575, 0),
    LINE(ALL, 1, "Display Active", "display_active"),
    LINE(ALL, 1, "Persistence Mode", "persistence_mode"),
    HEAD(ALL, 1, "MIG Mode"),
    LINE(ALL, 2, "Current", "mig.mode.current"),
    LINE(ALL, 2, "Pending", "mig.mode.pending"),
    WRITE(ALL, "MIG Device", write_instances, 0),
    LINE(ALL, 1, "Accounting Mode", "accounting.mode"),
    LINE(ALL, 1, "Accounting Mode Buffer Size", "accounting.buffer_size"),
    HEAD(ALL, 1, "Driver Model"),
    LINE(ALL, 2, "Current", "driver_model.current"),
    LINE(ALL, 2, "Pending", "driver_model.pending"),
    LINE(ALL, 1, "Serial Number", "serial"),
    LINE(ALL, 1, "GPU UUID", "uuid"),
    LINE(ALL, 1, "Minor Number", "minor"),
    LINE(ALL, 1, "VBIOS Version", "vbios_version"),
    LINE(ALL, 1, "Board Part Number", "part"),
    HEAD(ALL, 1, "Inforom Version"),
    LINE(ALL, 2, "Image Version", "inforom.img"),
    LINE(ALL, 2, "OEM Object", "inforom.oem"),
    LINE(ALL, 2, "ECC Object", "inforom.ecc"),
    LINE(ALL, 2, "Power Management Object", "inforom.pwr"),
    HEAD(ALL, 1, "PCI"),
    LINE(ALL, 2, "Bus", "pci.bus"),
    LINE(ALL, 2, "Device", "pci.device"),
    LINE(ALL, 2, "Domain", "pci.domain"),
    LINE(ALL, 2, "Device Id", "pci.device_id"),
    LINE(ALL, 2, "Bus Id", "pci.bus_id"),
    LINE(ALL, 2, "Sub System Id", "pci.sub_device_id"),
    HEAD(ALL, 2, "GPU Link Info"),
    HEAD(ALL, 3, "PCIe Generation"),
    LINE(ALL, 4, "Max", "pcie.link.gen.max"),
    LINE(ALL, 4, "Current", "pcie.link.gen.current"),
    LINE(ALL, 4, "Device Current", "pcie.link.gen.gpucurrent"),
    LINE(ALL, 4, "Device Max", "pcie.link.gen.gpumax"),
    HEAD(ALL, 3, "Link Width"),
    LINE(ALL, 4, "Max", "pcie.link.width.max"),
    LINE(ALL, 4, "Current", "pcie.link.width.current"),
    LINE(ALL, 1, "Fan Speed", "fan.speed"),
    LINE(IN(PERFORMANCE), 1, "Performance State", "pstate"),
    WHEN(IN(PERFORMANCE), 1, "Clocks Throttle Reasons", NULL, 0, 535),
    WHEN(IN(PERFORMANCE), 1, "Clocks Event Reasons", NULL, 535, 0),
    LINE(IN(PERFORMANCE), 2, "Idle", "clocks_event_reasons.gpu_idle"),
    LINE(IN(PERFORMANCE), 2, "Applications Clocks Setting",
         "clocks_event_reasons.applications_clocks_setting"),
    LINE(IN(PERFORMANCE), 2, "SW Power Cap", "clocks_event_reasons.sw_power_cap"),
    LINE(IN(PERFORMANCE), 2, "HW Slowdown", "clocks_event_reasons.hw_slowdown"),
    LINE(IN(PERFORMANCE), 3, "HW Thermal Slowdown", "clocks_event_reasons.hw_thermal_slowdown"),
    LINE(IN(PERFORMANCE), 3, "HW Power Brake Slowdown",
         "clocks_event_reasons.hw_power_brake_slowdown"),
    LINE(IN(PERFORMANCE), 2, "Sync Boost", "clocks_event_reasons.sync_boost"),
    LINE(IN(PERFORMANCE), 2, "SW Thermal Slowdown", "clocks_event_reasons.sw_thermal_slowdown"),
    LINE(IN(PERFORMANCE), 2, "Display Clock Setting", "reasons.display"),
    HEAD(IN(MEMORY), 1, "FB Memory Usage"),
    LINE(IN(MEMORY), 2, "Total", "memory.total"),
    WHEN(IN(MEMORY), 2, "Reserved", "memory.reserved", 510, 0),
    LINE(IN(MEMORY), 2, "Used", "memory.used"),
    LINE(IN(MEMORY), 2, "Free", "memory.free"),
    HEAD(IN(MEMORY), 1, "BAR1 Memory Usage"),
    LINE(IN(MEMORY), 2, "Total", "bar1.total"),
    LINE(IN(MEMORY), 2, "Used", "bar1.used"),
    LINE(IN(MEMORY), 2, "Free", "bar1.free"),
    LINE(IN(COMPUTE), 1, "Compute Mode", "compute_mode"),
    HEAD(IN(UTILIZATION), 1, "Utilization"),
    WHEN(IN(UTILIZATION), 2, "Gpu", "utilization.gpu", 0, 565),
    WHEN(IN(UTILIZATION), 2, "GPU", "utilization.gpu", 565, 0),
    LINE(IN(UTILIZATION), 2, "Memory", "utilization.memory"),
    LINE(IN(UTILIZATION), 2, "Encoder", "utilization.encoder"),
    LINE(IN(UTILIZATION), 2, "Decoder", "utilization.decoder"),
    WHEN(IN(UTILIZATION), 2, "JPEG", "utilization.jpeg", 535, 0),
    WHEN(IN(UTILIZATION), 2, "OFA", "utilization.ofa", 535, 0),
    HEAD(IN(ENCODER_STATS), 1, "Encoder Stats"),
    LINE(IN(ENCODER_STATS), 2, "Active Sessions", "encoder.stats.sessionCount"),
    LINE(IN(ENCODER_STATS), 2, "Average FPS", "encoder.stats.averageFps"),
    LINE(IN(ENCODER_STATS), 2, "Average Latency", "encoder.stats.averageLatency"),
    HEAD(IN(ECC), 1, "ECC Mode"),
    LINE(IN(ECC), 2, "Current", "ecc.mode.current"),
    LINE(IN(ECC), 2, "Pending", "ecc.mode.pending"),
    HEAD(IN(ECC), 1, "ECC Errors"),
    HEAD(IN(ECC), 2, "Volatile"),
    LINE(IN(ECC), 3, "SRAM Correctable", "ecc.errors.corrected.volatile.sram"),
    LINE(IN(ECC), 3, "DRAM Correctable", "ecc.errors.corrected.volatile.dram"),
    LINE(IN(ECC), 3, "DRAM Uncorrectable", "ecc.errors.uncorrected.volatile.dram"),
    HEAD(IN(ECC), 2, "Aggregate"),
    LINE(IN(ECC), 3, "SRAM Correctable", "ecc.errors.corrected.aggregate.sram"),
    LINE(IN(ECC), 3, "DRAM Correctable", "ecc.errors.corrected.aggregate.dram"),
    LINE(IN(ECC), 3, "DRAM Uncorrectable", "ecc.errors.uncorrected.aggregate.dram"),
    HEAD(IN(PAGE_RETIREMENT), 1, "Retired Pages"),
    LINE(IN(PAGE_RETIREMENT), 2, "Single Bit ECC", "retired_pages.single_bit_ecc.count"),
    LINE(IN(PAGE_RETIREMENT), 2, "Double Bit ECC", "retired_pages.double_bit.count"),
    LINE(IN(PAGE_RETIREMENT), 2, "Pending Page Blacklist", "retired_pages.pending"),
    HEAD(IN(ROW_REMAPPER), 1, "Remapped Rows"),
    LINE(IN(ROW_REMAPPER), 2, "Correctable Error", "remapped_rows.correctable"),
    LINE(IN(ROW_REMAPPER), 2, "Uncorrectable Error", "remapped_rows.uncorrectable"),
    LINE(IN(ROW_REMAPPER), 2, "Pending", "remapped_rows.pending"),
    LINE(IN(ROW_REMAPPER), 2, "Remapping Failure Occurred", "remapped_rows.failure"),
    HEAD(IN(TEMPERATURE), 1, "Temperature"),
    LINE(IN(TEMPERATURE), 2, "GPU Current Temp", "temperature.gpu"),
    WHEN(IN(TEMPERATURE), 2, "GPU Shutdown Temp", "temperature.shutdown", 0, 580),
    WHEN(IN(TEMPERATURE), 2, "GPU Slowdown Temp", "temperature.slowdown", 0, 580),
    LINE(IN(TEMPERATURE), 2, "Memory Current Temp", "temperature.memory"),
    WHEN(IN(POWER), 1, "Power Readings", NULL, 0, 535),
    WHEN(IN(POWER), 1, "GPU Power Readings", NULL, 535, 0),
    WHEN(IN(POWER), 2, "Power Draw", "power.draw", 0, 570),
    WHEN(IN(POWER), 2, "Average Power Draw", "power.draw.average", 570, 0),
    WHEN(IN(POWER), 2, "Instantaneous Power Draw", "power.draw.instant", 570, 0),
    WHEN(IN(POWER), 2, "Power Limit", "power.limit", 0, 535),
    WHEN(IN(POWER), 2, "Current Power Limit", "enforced.power.limit", 535, 0),
    WHEN(IN(POWER), 2, "Requested Power Limit", "power.limit", 535, 0),
    LINE(IN(POWER), 2, "Default Power Limit", "power.default_limit"),
    WHEN(IN(POWER), 2, "Enforced Power Limit", "enforced.power.limit", 0, 535),
    LINE(IN(POWER), 2, "Min Power Limit", "power.min_limit"),
    LINE(IN(POWER), 2, "Max Power Limit", "power.max_limit"),
    HEAD(IN(CLOCK), 1, "Clocks"),
    LINE(IN(CLOCK), 2, "Graphics", "clocks.current.graphics"),
    LINE(IN(CLOCK), 2, "SM", "clocks.current.sm"),
    LINE(IN(CLOCK), 2, "Memory", "clocks.current.memory"),
    LINE(IN(CLOCK), 2, "Video", "clocks.current.video"),
    HEAD(IN(CLOCK), 1, "Applications Clocks"),
    LINE(IN(CLOCK), 2, "Graphics", "clocks.applications.graphics"),
    LINE(IN(CLOCK), 2, "Memory", "clocks.applications.memory"),
    HEAD(IN(CLOCK), 1, "Default Applications Clocks"),
    LINE(IN(CLOCK), 2, "Graphics", "clocks.default_applications.graphics"),
    LINE(IN(CLOCK), 2, "Memory", "clocks.default_applications.memory"),
    HEAD(IN(CLOCK), 1, "Deferred Clocks"),
    LINE(IN(CLOCK), 2, "Memory", "clocks.deferred"),
    HEAD(IN(CLOCK), 1, "Max Clocks"),
    LINE(IN(CLOCK), 2, "Graphics", "clocks.max.graphics"),
    LINE(IN(CLOCK), 2, "SM", "clocks.max.sm"),
    LINE(IN(CLOCK), 2, "Memory", "clocks.max.memory"),
    LINE(IN(CLOCK), 2, "Video", "clocks.max.video"),
    HEAD(IN(CLOCK), 1, "Max Customer Boost Clocks"),
    LINE(IN(CLOCK), 2, "Graphics", "clocks.max.boost"),
    WRITE(GW_SMI_CLOCK, "SM Clock Samples", write_samples, GW_NVML_PROCESSOR_CLK_SAMPLES),
    WRITE(GW_SMI_CLOCK, "Memory Clock Samples", write_samples, GW_NVML_MEMORY_CLK_SAMPLES),
    HEAD(IN(CLOCK), 1, "Clock Policy"),
    LINE(IN(CLOCK), 2, "Auto Boost", "boost.current"),
    LINE(IN(CLOCK), 2, "Auto Boost Default", "boost.default"),
    WRITE(GW_SMI_SUPPORTED_CLOCKS, "Supported Clocks", write_supported_clocks, 0),
    WRITE(IN(PIDS), "Processes", write_processes, 0),
};

static void write_gpu(gw_smi_gpu *gpu)
{
    FILE *out = gpu->boxes[GW_SMI_MAIN_BOX].out;
    fprintf(out, "GPU %s\n", gw_smi_get(gpu, "pci.bus_id").text);
    write_lines(gpu, gpu, LINES, GW_COUNT(LINES));
    fputc('\n', out);
}

static void assemble(const gw_smi_node *node, const gw_smi_parts *parts, FILE *out)
{
    int column = column_of(node);
    fputs("\n==============NVSMI LOG==============\n\n", out);
    put_at(out, column, 0, "Timestamp", gw_smi_date().text);
    put_at(out, column, 0, "Driver Version", node->driver.version);
    put_at(out, column, 0, "CUDA Version", gw_smi_cuda_version(node).text);
    fputc('\n', out);
    put_at(out, column, 0, "Attached GPUs", gw_phrasef("%u", node->nvml.device_count).text);
    fputs(parts->boxes[GW_SMI_MAIN_BOX], out);
}

const gw_smi_layout gw_smi_report_layout = {write_gpu, assemble};

/* --query-gpu, --query-compute-apps and --query-supported-clocks */
#include "smi/layouts.h"

#include "nvml/clock_list.h"

/* Before this branch, clock events were called throttle reasons. */
static const long EVENT_REASONS_FROM = 535;

static void write_row(gw_smi_gpu *gpu)
{
    const gw_smi_request *request = &gpu->node->request;
    FILE *out = gpu->boxes[GW_SMI_MAIN_BOX].out;
    for (size_t i = 0; i < request->column_count; i++) {
        gw_smi_value value;
        gw_smi_show(gpu, request->columns[i],
                    request->no_units ? GW_SMI_IN_BARE_CSV : GW_SMI_IN_CSV, &value);
        fprintf(out, "%s%s", i ? ", " : "", value.text);
    }
    fputc('\n', out);
}

static void write_apps(gw_smi_gpu *gpu)
{
    int status = gw_smi_list_processes(gpu, false);
    /* No rows must not pass for no processes. */
    if (status && gw_nvml_reason(status) != GW_UNSUPPORTED)
        gpu->status = status;
    for (size_t i = 0; i < gpu->process_count; i++) {
        gpu->process = &gpu->processes[i];
        write_row(gpu);
    }
    gpu->process = NULL;
}

static void write_clocks(gw_smi_gpu *gpu)
{
    gw_clock_list memory, graphics;
    gpu->status = gw_memory_clocks(&gpu->node->nvml, gpu->handle, &memory);
    for (unsigned i = 0; i < memory.count; i++) {
        gpu->memory_mhz = memory.mhz[i];
        gw_graphics_clocks(&gpu->node->nvml, gpu->handle, memory.mhz[i], &graphics);
        for (unsigned j = 0; j < graphics.count; j++) {
            gpu->graphics_mhz = graphics.mhz[j];
            write_row(gpu);
        }
    }
}

static void write_gpu(gw_smi_gpu *gpu)
{
    if (gpu->node->request.action == GW_SMI_APPS)
        write_apps(gpu);
    else if (gpu->node->request.action == GW_SMI_CLOCKS)
        write_clocks(gpu);
    else
        write_row(gpu);
}

static void write_header(const gw_smi_node *node, FILE *out)
{
    for (size_t i = 0; i < node->request.column_count; i++) {
        const gw_smi_field *field = node->request.columns[i];
        bool old = node->branch < EVENT_REASONS_FROM && gw_starts_with(field->name, "clocks_event");
        fprintf(out, "%s%s", i ? ", " : "", old ? field->alias : field->name);
        if (gw_smi_unit(field))
            fprintf(out, " [%s]", gw_smi_unit(field));
    }
    fputc('\n', out);
}

static void assemble(const gw_smi_node *node, const gw_smi_parts *parts, FILE *out)
{
    if (!node->request.no_header && parts->first_round)
        write_header(node, out);
    fputs(parts->boxes[GW_SMI_MAIN_BOX], out);
}

const gw_smi_layout gw_smi_csv_layout = {write_gpu, assemble};

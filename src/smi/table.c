/* The table that nvidia-smi prints when asked for nothing else, as driver 580 draws it. */
#include "smi/layouts.h"

#include <string.h>

// clang-format off
#define RULE     "+-----------------------------------------------------------------------------------------+\n"
#define GPU_RULE "+-----------------------------------------+------------------------+----------------------+\n"
#define MIG_RULE "+------------------+----------------------------------+-----------+-----------------------+\n"
static const char GPU_HEAD[] =
    GPU_RULE
    "| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |\n"
    "| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |\n"
    "|                                         |                        |               MIG M. |\n"
    "|=========================================+========================+======================|\n";
static const char MIG_HEAD[] =
    "\n" RULE
    "| MIG devices:                                                                            |\n"
    MIG_RULE
    "| GPU  GI  CI  MIG |              Shared Memory-Usage |        Vol|        Shared         |\n"
    "|      ID  ID  Dev |                Shared BAR1-Usage | SM     Unc| CE ENC  DEC  OFA  JPG |\n"
    "|                  |                                  |        ECC|                       |\n"
    "|==================+==================================+===========+=======================|\n";
static const char PROCESS_HEAD[] =
    "\n" RULE
    "| Processes:                                                                              |\n"
    "|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |\n"
    "|        ID   ID                                                               Usage      |\n"
    "|=========================================================================================|\n";
// clang-format on

static const int NAME_WIDTH = 29, PROCESS_NAME_WIDTH = 32;

static gw_phrase absence(const gw_smi_value *value)
{
    gw_reason reason = gw_nvml_reason(value->status);
    return gw_phrasef(reason == GW_UNSUPPORTED || reason == GW_NO_PERMISSION ? "N/A" : "ERR!");
}

static gw_phrase figure(gw_smi_gpu *gpu, const char *field, unsigned divisor, const char *unit)
{
    gw_smi_value value = gw_smi_get(gpu, field);
    return value.status ? absence(&value) : gw_phrasef("%llu%s", value.number / divisor, unit);
}

static gw_phrase number(gw_smi_gpu *gpu, const char *field)
{
    return figure(gpu, field, 1, "");
}

static gw_phrase word(gw_smi_gpu *gpu, const char *field)
{
    gw_smi_value value = gw_smi_get(gpu, field);
    return value.status ? absence(&value) : gw_phrasef("%s", value.text);
}

static gw_phrase on_or_off(gw_smi_gpu *gpu, const char *field)
{
    gw_smi_value value = gw_smi_get(gpu, field);
    return value.status ? absence(&value) : gw_phrasef(value.number ? "On" : "Off");
}

static gw_phrase errors(gw_smi_gpu *gpu)
{
    gw_phrase mode = on_or_off(gpu, "ecc.mode.current");
    gw_smi_value count = gw_smi_get(gpu, "ecc.errors.uncorrected.volatile.total");
    return strcmp(mode.text, "On") != 0 || count.status ? mode : gw_phrasef("%llu", count.number);
}

static void write_board(gw_smi_gpu *gpu, FILE *out)
{
    gw_phrase name = word(gpu, "name"), mode = word(gpu, "compute_mode");
    if ((int)strlen(name.text) > NAME_WIDTH)
        name = gw_phrasef("%.*s...", NAME_WIDTH - 3, name.text);
    if (gw_starts_with(mode.text, "Exclusive_"))
        mode = gw_phrasef("E. %s", mode.text + strlen("Exclusive_"));
    fprintf(out, "| %3u  %-*s  %-3s | %18s %3s | %20s |\n", gpu->index, NAME_WIDTH, name.text,
            on_or_off(gpu, "persistence_mode").text, word(gpu, "pci.bus_id").text,
            on_or_off(gpu, "display_active").text, errors(gpu).text);
    fprintf(out, "|%4s %5s %5s %15s / %5s | %10s / %9s | %7s %12s |\n",
            figure(gpu, "fan.speed", 1, "%").text, figure(gpu, "temperature.gpu", 1, "C").text,
            word(gpu, "pstate").text, figure(gpu, "power.draw", 1000, "W").text,
            figure(gpu, "enforced.power.limit", 1000, "W").text,
            figure(gpu, "memory.used", 1, "MiB").text, figure(gpu, "memory.total", 1, "MiB").text,
            figure(gpu, "utilization.gpu", 1, "%").text, mode.text);
    fprintf(out, "|%41s|%24s| %20s |\n" GPU_RULE, "", "", word(gpu, "mig.mode.current").text);
}

static void write_instance(const gw_smi_gpu *gpu, size_t place, FILE *out)
{
    const gw_gpu_names *names = &gpu->family[place].names;
    gw_smi_gpu part = gw_smi_instance(gpu, place);
    fprintf(out, "| %2u %4d %3d %3zu  | %18s / %8s    |%3s %6s |%3s %3s %4s %4s %4s |\n",
            gpu->index, names->gpu_instance, names->compute_instance, place - 1,
            figure(&part, "memory.used", 1, "MiB").text,
            figure(&part, "memory.total", 1, "MiB").text, number(&part, "instance.sms").text,
            number(&part, "ecc.errors.uncorrected.volatile.sram").text,
            number(&part, "instance.copy_engines").text, number(&part, "instance.encoders").text,
            number(&part, "instance.decoders").text, number(&part, "instance.flow_engines").text,
            number(&part, "instance.jpeg_engines").text);
    fprintf(out, "|%18s| %18s / %8s    |%11s|%23s|\n" MIG_RULE, "",
            figure(&part, "bar1.used", 1, "MiB").text, figure(&part, "bar1.total", 1, "MiB").text,
            "", "");
}

static void write_process(gw_smi_gpu *gpu, FILE *out)
{
    const gw_gpu_names *instance = gpu->process->instance;
    gw_smi_value name = gw_smi_get(gpu, "process_name");
    const char *shown = name.status ? "" : name.text;
    size_t length = strlen(shown);
    bool cut = length > (size_t)PROCESS_NAME_WIDTH;
    gw_phrase memory = figure(gpu, "used_gpu_memory", 1, "MiB");
    if (!gpu->process->has_memory)
        GW_APPENDF(memory.text, "     ");
    fprintf(out, "| %4u %5s %4s %15d %6s   %s%-*s %13s |\n", gpu->index,
            instance ? gw_phrasef("%d ", instance->gpu_instance).text : "N/A",
            instance ? gw_phrasef("%d ", instance->compute_instance).text : "N/A",
            gpu->process->pid, gw_smi_process_type(gpu->process), cut ? "..." : "",
            PROCESS_NAME_WIDTH - 3 * cut, cut ? shown + length - (PROCESS_NAME_WIDTH - 3) : shown,
            memory.text);
}

static void write_gpu(gw_smi_gpu *gpu)
{
    write_board(gpu, gpu->boxes[GW_SMI_MAIN_BOX].out);
    FILE *out = gpu->boxes[GW_SMI_PROCESS_BOX].out;
    int status = gw_smi_list_processes(gpu, true);
    for (size_t i = 1; i < gpu->family_count; i++)
        write_instance(gpu, i, gpu->boxes[GW_SMI_MIG_BOX].out);
    if (status)
        fprintf(out, "| %4u %37s%-45s |\n", gpu->index, "", gw_smi_status_text(status));
    for (size_t i = 0; i < gpu->process_count; i++) {
        gpu->process = &gpu->processes[i];
        write_process(gpu, out);
    }
    gpu->process = NULL;
}

static void assemble(const gw_smi_node *node, const gw_smi_parts *parts, FILE *out)
{
    fprintf(out,
            "%s       \n" RULE "| NVIDIA-SMI %-22s Driver Version: %-14s CUDA Version: %-8s |\n",
            gw_smi_date().text, node->driver.version, node->driver.version,
            gw_smi_cuda_version(node).text);
    fprintf(out, "%s%s", GPU_HEAD, parts->boxes[GW_SMI_MAIN_BOX]);
    if (parts->boxes[GW_SMI_MIG_BOX][0])
        fprintf(out, "%s%s", MIG_HEAD, parts->boxes[GW_SMI_MIG_BOX]);
    fprintf(out, "%s%s", PROCESS_HEAD, parts->boxes[GW_SMI_PROCESS_BOX]);
    if (!parts->boxes[GW_SMI_PROCESS_BOX][0])
        fprintf(out, "|  %-86s |\n", "No running processes found");
    fputs(RULE, out);
}

const gw_smi_layout gw_smi_table_layout = {write_gpu, assemble};

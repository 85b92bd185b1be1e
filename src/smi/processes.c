/* A GPU's MIG instances and processes, and the fields that describe them. */
#include "smi/readers.h"

#include "proc/proc.h"
#include "sched/site.h"

#include <stdlib.h>
#include <string.h>

void gw_smi_discover(gw_smi_gpu *gpu)
{
    if (!gpu->family)
        gpu->family_count =
            gw_nvml_discover(&gpu->node->nvml, (gw_smi_index){true, (int)gpu->index}, &gpu->family);
}

gw_smi_gpu gw_smi_instance(const gw_smi_gpu *gpu, size_t place)
{
    return (gw_smi_gpu){
        .node = gpu->node, .index = gpu->index, .handle = gpu->family[place].handle};
}

static void add(gw_smi_gpu *gpu, const gw_nvml_process *listed, gw_nvml_list list,
                const gw_gpu_names *instance)
{
    size_t at = 0;
    while (at < gpu->process_count && !(listed->pid && gpu->processes[at].pid == listed->pid &&
                                        gpu->processes[at].instance == instance))
        at++;
    if (at == gpu->process_count) {
        if (!gw_reserve(&gpu->processes, &gpu->process_capacity, at + 1, sizeof *gpu->processes))
            return;
        double mib = gw_value_or(&listed->readings, GW_MEMORY_USED_MIB, 0);
        gpu->processes[gpu->process_count++] =
            (gw_smi_process){.pid = listed->pid,
                             .has_memory = gw_has(&listed->readings, GW_MEMORY_USED_MIB),
                             .used_bytes = (unsigned long long)(mib * (1 << 20)),
                             .instance = instance};
    }
    gpu->processes[at].in_list[list] = true;
}

/* The sampler's reader merges the lists and adds shares, which take milliseconds. Given a driver
 * with nothing but the one list, it reads that alone. */
static int add_list(gw_smi_gpu *gpu, gw_nvml_device handle, gw_nvml_list list,
                    const gw_gpu_names *instance)
{
    gw_nvml narrow = {.lists[GW_LIST_COMPUTE] = gpu->node->nvml.lists[list]};
    gw_nvml_gpu read = {.handle = handle};
    gw_nvml_read_processes(&narrow, &read, false);
    for (size_t i = 0; i < read.processes.count; i++)
        add(gpu, &read.processes.items[i], list, instance);
    free(read.processes.items);
    gw_bytes_free(&read.scratch);
    if (gw_has(&read.readings, GW_HOLDER_COUNT))
        return GW_NVML_SUCCESS;
    switch (read.readings.reason[GW_HOLDER_COUNT]) {
    case GW_UNSUPPORTED:
        return GW_NVML_ERROR_NOT_SUPPORTED;
    case GW_NO_PERMISSION:
        return GW_NVML_ERROR_NO_PERMISSION;
    case GW_LOST:
        return GW_NVML_ERROR_GPU_IS_LOST;
    default:
        return GW_NVML_ERROR_UNKNOWN;
    }
}

static int add_lists(gw_smi_gpu *gpu, gw_nvml_device handle, const gw_gpu_names *instance,
                     bool with_graphics)
{
    int status = add_list(gpu, handle, GW_LIST_COMPUTE, instance);
    add_list(gpu, handle, GW_LIST_MPS, instance);
    if (with_graphics)
        add_list(gpu, handle, GW_LIST_GRAPHICS, instance);
    return status;
}

int gw_smi_list_processes(gw_smi_gpu *gpu, bool with_graphics)
{
    gpu->process_count = 0;
    if (gw_smi_get(gpu, "mig.mode.current").number != GW_NVML_DEVICE_MIG_ENABLE)
        return add_lists(gpu, gpu->handle, NULL, with_graphics);
    /* The instances list the same processes as their GPU, and need no privilege for it. */
    gw_smi_discover(gpu);
    int status = GW_NVML_SUCCESS;
    for (size_t i = 1; i < gpu->family_count; i++) {
        int own = add_lists(gpu, gpu->family[i].handle, &gpu->family[i].names, with_graphics);
        status = status ? status : own;
    }
    return gpu->process_count ? GW_NVML_SUCCESS : status;
}

const char *gw_smi_process_type(const gw_smi_process *process)
{
    if (process->in_list[GW_LIST_MPS])
        return "M+C";
    if (process->in_list[GW_LIST_GRAPHICS])
        return process->in_list[GW_LIST_COMPUTE] ? "C+G" : "G";
    return "C";
}

int gw_smi_read_pid(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    value->number = (unsigned)gpu->process->pid;
    return GW_NVML_SUCCESS;
}

int gw_smi_read_process_name(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    int pid = gpu->process->pid;
    if (GW_NVML_CALL(&gpu->node->nvml, nvmlSystemGetProcessName, (unsigned)pid, value->text,
                     sizeof value->text - 1) == GW_NVML_SUCCESS)
        return GW_NVML_SUCCESS;
    return pid && gw_proc_read(pid, "cmdline", value->text, sizeof value->text) > 0
               ? GW_NVML_SUCCESS
               : GW_NVML_ERROR_NOT_FOUND;
}

int gw_smi_read_process_memory(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    value->number = gpu->process->used_bytes;
    return gpu->process->has_memory ? GW_NVML_SUCCESS : GW_NVML_ERROR_NOT_SUPPORTED;
}

/* A job's id can come from its own environment, and must stay one cell. */
static gw_phrase job_of(const gw_smi_process *process)
{
    gw_phrase job = process->pid ? gw_job_of(process->pid) : (gw_phrase){0};
    for (char *at; (at = strpbrk(job.text, ",;"));)
        *at = '?';
    return job;
}

int gw_smi_read_process_job(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    GW_COPY(value->text, job_of(gpu->process).text);
    return value->text[0] ? GW_NVML_SUCCESS : GW_NVML_ERROR_NOT_SUPPORTED;
}

int gw_smi_read_jobs(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_value *value)
{
    (void)field;
    int status = gw_smi_list_processes(gpu, false);
    char jobs[sizeof value->text] = ";";
    for (size_t i = 0; i < gpu->process_count; i++) {
        gw_phrase job = job_of(&gpu->processes[i]);
        if (job.text[0] && !strstr(jobs, gw_phrasef(";%s;", job.text).text))
            GW_APPENDF(jobs, "%s;", job.text);
    }
    if (!jobs[1])
        return status ? status : GW_NVML_ERROR_NOT_SUPPORTED;
    GW_APPENDF(value->text, "%.*s", (int)strlen(jobs) - 2, jobs + 1);
    return GW_NVML_SUCCESS;
}

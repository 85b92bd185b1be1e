#include "model/trace.h"

#include <stdlib.h>
#include <string.h>

gw_gpu_trace *gw_traces_gpu(gw_traces *traces, const char *uuid, size_t position)
{
    for (size_t i = 0; i < traces->gpu_count; i++)
        if (strcmp(traces->gpus[i].uuid, uuid) == 0 && traces->gpus[i].position == position)
            return &traces->gpus[i];
    if (traces->gpu_count == GW_MAX_TRACED_GPUS ||
        !gw_reserve(&traces->gpus, &traces->gpu_capacity, traces->gpu_count + 1,
                    sizeof *traces->gpus))
        return NULL;
    gw_gpu_trace *trace = &traces->gpus[traces->gpu_count++];
    GW_COPY(trace->uuid, uuid);
    trace->position = position;
    return trace;
}

gw_traced_process *gw_trace_process(gw_gpu_trace *trace, int pid)
{
    for (size_t i = 0; i < trace->process_count; i++)
        if (trace->processes[i].pid == pid)
            return &trace->processes[i];
    if (trace->process_count == GW_MAX_TRACED_PROCESSES ||
        !gw_reserve(&trace->processes, &trace->process_capacity, trace->process_count + 1,
                    sizeof *trace->processes))
        return NULL;
    trace->processes[trace->process_count].pid = pid;
    return &trace->processes[trace->process_count++];
}

const gw_gpu_trace *gw_traces_find(const gw_traces *traces, const gw_gpu_names *names,
                                   size_t position)
{
    /* CUDA gives only the digits, which the driver has after "GPU-" or "MIG-". */
    const char *dash = strchr(names->uuid, '-');
    for (size_t i = 0; i < traces->gpu_count; i++) {
        const gw_gpu_trace *trace = &traces->gpus[i];
        if (trace->uuid[0] ? dash && strcasecmp(trace->uuid, dash + 1) == 0
                           : trace->position == position)
            return trace;
    }
    return NULL;
}

gw_ordinal gw_traced_ordinal(const gw_gpu_trace *trace, int pid)
{
    for (size_t i = 0; trace && i < trace->process_count; i++)
        if (trace->processes[i].pid == pid)
            return trace->processes[i].ordinal;
    return (gw_ordinal){0};
}

void gw_trace_add_kernels(gw_gpu_trace *trace, const gw_kernels *kernels)
{
    for (size_t i = 0; i < kernels->count; i++) {
        const gw_kernel *kernel = &kernels->items[i];
        if (!kernel->totals.count)
            continue;
        gw_kernels_add(&trace->kernels, gw_readable_kernel(kernel->name).text, &kernel->totals);
        gw_kernel_totals_add(&trace->classes[gw_kernel_class_of(kernel->name)], &kernel->totals);
    }
    gw_kernel_totals_add(&trace->classes[GW_OTHER_KERNEL], &kernels->unnamed);
}

gw_copies gw_trace_copies(const gw_trace_sums *sums, gw_direction direction)
{
    gw_copies all = {0};
    for (gw_host_memory memory = 0; memory < GW_HOST_MEMORY_COUNT; memory++) {
        all.count += sums->copies[direction][memory].count;
        all.ns += sums->copies[direction][memory].ns;
        all.bytes += sums->copies[direction][memory].bytes;
    }
    return all;
}

bool gw_trace_fill(const gw_gpu_trace *trace, double *share)
{
    gw_kernel_totals all = {0};
    for (gw_kernel_class class = 0; class < GW_KERNEL_CLASS_COUNT; class ++)
        if (class != GW_COLLECTIVE)
            gw_kernel_totals_add(&all, &trace->classes[class]);
    if (all.sized_ns <= all.ns / 2)
        return false;
    /* Kernels that run side by side each bring their own blocks. */
    uint64_t busy_ns = GW_MAX(GW_MIN(trace->sums.layer_ns[GW_KERNELS_RAN], all.ns), 1);
    double abreast = (double)all.ns / (double)busy_ns;
    *share = GW_MIN(abreast * (double)all.filled_ns / (double)all.sized_ns, 1);
    return true;
}

gw_phrase gw_short_time(double seconds)
{
    if (seconds >= 0.9995)
        return gw_seconds(seconds);
    bool micro = seconds < 0.9995e-3;
    double value = seconds * (micro ? 1e6 : 1e3);
    return gw_phrasef("%.*f%s", value < 9.95, value, micro ? "us" : "ms");
}

gw_phrase gw_byte_size(uint64_t bytes)
{
    if (bytes >= 1 << 20)
        return gw_mib((double)bytes / (1 << 20));
    return bytes >= 1 << 10 ? gw_phrasef("%.0f KiB", (double)bytes / (1 << 10))
                            : gw_phrasef("%u B", (unsigned)bytes);
}

void gw_gpu_trace_free(gw_gpu_trace *trace)
{
    gw_kernels_free(&trace->kernels);
    free(trace->processes);
    *trace = (gw_gpu_trace){0};
}

void gw_traces_free(gw_traces *traces)
{
    for (size_t i = 0; i < traces->gpu_count; i++)
        gw_gpu_trace_free(&traces->gpus[i]);
    free(traces->gpus);
    *traces = (gw_traces){0};
}

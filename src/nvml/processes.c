/* Who is on a GPU, with how much memory and what share of its SMs. */
#include "nvml/nvml.h"

#include <limits.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 64,
    MAX_ENTRIES = 1 << 14,
    /* More than any driver's entry, so that an unknown layout cannot overrun the buffer. */
    ROOM_PER_ENTRY = 64,
    SIZING_TRIES = 4,
};

/* The graphics list has been seen to take 4.5 ms. */
static const gw_pace_rule SLOW_LISTS = {2, 10, 60}, NEEDED_LISTS = {0, 0, 5};
/* 2 ms on an H100. The timeline lets a division between jobs stand for two seconds. */
static const gw_pace_rule SHARES = {1, 30, 300}, CONTESTED_SHARES = {0, 0, 1.5};

static void *room_for(gw_nvml_gpu *gpu, unsigned entries)
{
    gw_bytes *scratch = &gpu->scratch;
    size_t size = (size_t)entries * ROOM_PER_ENTRY;
    if (entries > MAX_ENTRIES || !gw_reserve(&scratch->data, &scratch->capacity, size, 1))
        return NULL;
    return memset(scratch->data, 0, size);
}

/* Fills the scratch space with a list, or with utilisation samples if `list` is NULL. Either can
 * grow between the call that sizes it and the next. */
static int fetch(const gw_nvml *nvml, gw_nvml_gpu *gpu, gw_nvml_list_fn list, unsigned *count)
{
    unsigned capacity = GW_MAX(FIRST_CAPACITY, (unsigned)(gpu->scratch.capacity / ROOM_PER_ENTRY));
    for (int tries = 0; tries < SIZING_TRIES; tries++) {
        void *entries = room_for(gpu, capacity);
        if (!entries)
            break;
        *count = capacity;
        int status = list ? list(gpu->handle, count, entries)
                          : GW_NVML_CALL(nvml, nvmlDeviceGetProcessUtilization, gpu->handle,
                                         entries, count, gpu->last_sample_us);
        if (status != GW_NVML_ERROR_INSUFFICIENT_SIZE)
            return status || *count <= capacity ? status : GW_NVML_ERROR_UNKNOWN;
        capacity = GW_MAX(GW_MIN(*count, MAX_ENTRIES) + 16, capacity * 2);
    }
    return GW_NVML_ERROR_UNKNOWN;
}

static gw_nvml_process *find(gw_nvml_processes *processes, int pid)
{
    for (size_t i = 0; i < processes->count; i++)
        if (processes->items[i].pid == pid)
            return &processes->items[i];
    return NULL;
}

static int read_list(const gw_nvml *nvml, gw_nvml_gpu *gpu, gw_nvml_list list)
{
    if (!nvml->lists[list].call)
        return GW_NVML_ERROR_FUNCTION_NOT_FOUND;
    gw_nvml_processes *processes = &gpu->processes;
    unsigned count = 0;
    int status = fetch(nvml, gpu, nvml->lists[list].call, &count);
    for (unsigned i = 0; status == GW_NVML_SUCCESS && i < count; i++) {
        gw_nvml_process_v1 entry; /* every version begins like this one */
        memcpy(&entry, gpu->scratch.data + i * nvml->lists[list].entry_bytes, sizeof entry);
        if (entry.used_bytes != ULLONG_MAX &&
            (double)entry.used_bytes / (1 << 20) > gw_metrics[GW_MEMORY_USED_MIB].max) {
            gpu->garbled = true;
            return GW_NVML_ERROR_UNKNOWN;
        }
        int pid = entry.pid <= INT_MAX ? (int)entry.pid : 0;
        gw_nvml_process *process = pid ? find(processes, pid) : NULL;
        if (process && list != GW_LIST_COMPUTE)
            continue;
        if (!process) {
            if (!gw_reserve(&processes->items, &processes->capacity, processes->count + 1,
                            sizeof *process))
                return GW_NVML_ERROR_UNKNOWN;
            process = &processes->items[processes->count++];
        }
        *process = (gw_nvml_process){.pid = pid, .list = list};
        if (entry.used_bytes == ULLONG_MAX)
            gw_unset(&process->readings, GW_MEMORY_USED_MIB, GW_UNSUPPORTED);
        else
            gw_set(&process->readings, GW_MEMORY_USED_MIB, (double)entry.used_bytes / (1 << 20));
    }
    return status;
}

static bool is_plausible(gw_nvml_gpu *gpu, const gw_nvml_process_sample *sample)
{
    return sample->sm <= 100 && sample->pid && find(&gpu->processes, (int)sample->pid);
}

/* The driver leaves idle processes out, so one that it does not name has a share of zero. */
static void set_share(gw_nvml_process *process, const gw_nvml_process_sample *samples,
                      unsigned count)
{
    const gw_nvml_process_sample *newest = NULL;
    bool garbage = false;
    for (unsigned i = 0; i < count; i++) {
        if (samples[i].pid != (unsigned)process->pid)
            continue;
        if (samples[i].sm > 100)
            garbage = true;
        else if (!newest || samples[i].timestamp_us >= newest->timestamp_us)
            newest = &samples[i];
    }
    if (garbage && !newest)
        gw_unset(&process->readings, GW_UTIL_PCT, GW_FAILED);
    else
        gw_set(&process->readings, GW_UTIL_PCT, newest ? newest->sm : 0);
}

static void read_shares(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    unsigned count = 0;
    int status = fetch(nvml, gpu, NULL, &count);
    if (status == GW_NVML_ERROR_NOT_FOUND) {
        status = GW_NVML_SUCCESS;
        count = 0;
    }
    const gw_nvml_process_sample *samples = (const void *)gpu->scratch.data;
    for (size_t i = 0; i < gpu->processes.count; i++) {
        gw_nvml_process *process = &gpu->processes.items[i];
        if (status == GW_NVML_SUCCESS)
            set_share(process, samples, count);
        else
            gw_unset(&process->readings, GW_UTIL_PCT, gw_nvml_reason(status));
    }
    /* The driver's clock is not ours, so its timestamps are only ever echoed back. */
    for (unsigned i = 0; status == GW_NVML_SUCCESS && i < count; i++)
        if (is_plausible(gpu, &samples[i]))
            gpu->last_sample_us = GW_MAX(gpu->last_sample_us, samples[i].timestamp_us);
}

void gw_nvml_read_processes(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool slow_lists)
{
    gw_nvml_processes *processes = &gpu->processes;
    size_t kept = 0;
    for (size_t i = 0; !slow_lists && i < processes->count; i++)
        if (processes->items[i].list != GW_LIST_COMPUTE)
            processes->items[kept++] = processes->items[i];
    processes->count = kept;
    /* Its instances list the same processes, and need no privilege for it. */
    if (gpu->names.mig_enabled)
        return;

    int status = read_list(nvml, gpu, GW_LIST_COMPUTE);
    if (status != GW_NVML_SUCCESS) {
        processes->count = 0;
        gw_unset(&gpu->readings, GW_HOLDER_COUNT, gw_nvml_reason(status));
        return;
    }
    if (slow_lists) {
        double began_s = gw_now_s();
        read_list(nvml, gpu, GW_LIST_MPS);
        read_list(nvml, gpu, GW_LIST_GRAPHICS);
        gw_pace_done(&gpu->lists, began_s);
    }
    gw_set(&gpu->readings, GW_HOLDER_COUNT, (double)processes->count);
}

/* One process with all the memory in use is alone: no other is hidden from us. */
static bool is_alone(const gw_nvml_gpu *gpu)
{
    const gw_readings *own = &gpu->processes.items[0].readings;
    return gpu->processes.count == 1 && gw_has(own, GW_MEMORY_USED_MIB) &&
           gw_value_or(&gpu->readings, GW_MEMORY_USED_MIB, 1e9) <
               own->value[GW_MEMORY_USED_MIB] + GW_CONTEXT_MIB;
}

void gw_nvml_read_holders(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan)
{
    gw_nvml_processes *processes = &gpu->processes;
    size_t count_before = processes->count;
    gw_nvml_read_processes(nvml, gpu,
                           (plan->last && count_before) ||
                               gw_pace_is_due(&gpu->lists,
                                              plan->slow_lists ? NEEDED_LISTS : SLOW_LISTS,
                                              nvml->device_count, gw_now_s()));
    for (size_t i = 0; i < processes->count; i++)
        gw_unset(&processes->items[i].readings, GW_UTIL_PCT, GW_NOT_READ);
    if (!processes->count || !plan->shares || plan->last)
        return;
    if (gw_has(&gpu->readings, GW_UTIL_PCT) && is_alone(gpu)) {
        gw_set(&processes->items[0].readings, GW_UTIL_PCT, gpu->readings.value[GW_UTIL_PCT]);
        return;
    }
    double now_s = gw_now_s();
    /* A newcomer may be a rival, which the caller cannot know yet. */
    bool contested = processes->count > 1 && (plan->contested || processes->count > count_before);
    if (gw_pace_is_due(&gpu->shares, contested ? CONTESTED_SHARES : SHARES, nvml->device_count,
                       now_s)) {
        read_shares(nvml, gpu);
        gw_pace_done(&gpu->shares, now_s);
    }
}

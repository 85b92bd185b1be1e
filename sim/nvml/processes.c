/* Process lists and per-process utilisation. */
#include "nvml/library.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLE_CAPACITY = 100, /* sizing reports the driver's buffer, not the number of processes */
    MPS_SERVER_MIB = 28,
    FIRST_BRANCH_LISTING_IDLE = 580, /* seen on an H200; nvml.h says that they are left out */
    /* An MPS client is in two lists, and each instance may have a server. */
    MAX_ROWS = 2 * SIM_MAX_CONTEXTS + SIM_MAX_RESIDENTS + SIM_MAX_INSTANCES,
};

/* One process on one device, under the PID that the driver gives it. */
struct row {
    unsigned pid, device;
    enum sim_kind kind;
    uint64_t used_bytes;
    unsigned sm_percent;
};

struct table {
    uint64_t time_us; /* when the last whole window ended */
    unsigned count;
    struct row rows[MAX_ROWS];
};

static void add_row(struct table *table, struct row row)
{
    for (unsigned i = 0; i < table->count; i++) {
        struct row *known = &table->rows[i];
        if (known->pid == row.pid && known->device == row.device && known->kind == row.kind) {
            known->used_bytes += row.used_bytes;
            known->sm_percent += row.sm_percent;
            return;
        }
    }
    table->rows[table->count++] = row;
}

static void add_context(struct table *table, const struct sim_node *node, struct row row)
{
    if (node->pids == SIM_PIDS_OMITTED)
        return;
    if (node->pids == SIM_PIDS_HOST)
        row.pid += node->pid_offset;
    if (node->pids == SIM_PIDS_MPS) {
        add_row(table, (struct row){row.pid, row.device, SIM_MPS, row.used_bytes, 0});
        row.used_bytes = 0;
    }
    if (node->pids == SIM_PIDS_MPS || node->pids == SIM_PIDS_MPS_SERVER)
        row.pid = node->mps_server_pid;
    add_row(table, row);
}

static unsigned mean_percent(const struct sim_context *context, uint64_t first, uint64_t end)
{
    if (first >= end)
        return 0;
    uint64_t sum = 0;
    for (uint64_t window = first; window < end; window++)
        sum += context->history_percent[window % SIM_HISTORY_WINDOWS];
    return (unsigned)((sum + (end - first) / 2) / (end - first));
}

/* The device's processes, with their mean share of the windows that ended after `since_us`.
 * The caller frees the table. */
static struct table *read_table(sim_nvml_device device, uint64_t since_us)
{
    struct table *table = malloc(sizeof *table);
    if (!table)
        return NULL;
    struct sim_state *state = sim_attach();
    const struct sim_node *node = &state->node;
    unsigned scope = number_of(device);
    uint64_t window_us = sim_window_ns(node) / 1000, start_us = state->start_epoch_us;

    sim_lock(state);
    uint64_t end = sim_advance(state, scope)->accounted_ns / sim_window_ns(node);
    uint64_t first = since_us > start_us ? (since_us - start_us) / window_us : 0;
    if (first + SIM_HISTORY_WINDOWS < end)
        first = end - SIM_HISTORY_WINDOWS;
    table->time_us = start_us + end * window_us;
    table->count = 0;
    for (unsigned i = 0; i < state->context_end; i++) {
        const struct sim_context *context = &state->contexts[i];
        if (context->in_use && sim_is_within(node, context->device, scope))
            add_context(table, node,
                        (struct row){state->clients[context->client].pid, context->device,
                                     SIM_COMPUTE, context->used_bytes,
                                     mean_percent(context, first, end)});
    }
    sim_unlock(state);

    for (unsigned i = 0; node->pids == SIM_PIDS_MPS && i < table->count; i++)
        if (table->rows[i].kind == SIM_COMPUTE)
            table->rows[i].used_bytes = MPS_SERVER_MIB * SIM_MIB;
    for (unsigned i = 0; i < node->resident_count; i++) {
        const struct sim_resident *resident = &node->residents[i];
        if (sim_is_within(node, resident->device, scope))
            add_row(table, (struct row){resident->pid, resident->device, resident->kind,
                                        resident->memory_mib * SIM_MIB,
                                        table->time_us > since_us ? resident->util_percent : 0});
    }
    return table;
}

static sim_nvml_process_detail describe(const struct row *row)
{
    sim_nvml_device device = &sim_attach()->node.devices[row->device];
    return (sim_nvml_process_detail){
        .pid = row->pid,
        .used_bytes = gpu_of(device)->process_memory ? row->used_bytes : ULLONG_MAX,
        .gi = device->is_instance ? device->gi : UINT_MAX,
        .ci = device->is_instance ? device->ci : UINT_MAX,
    };
}

static int list(enum sim_call call, sim_nvml_device device, enum sim_kind kind, unsigned *count,
                void *entries, size_t entry_bytes)
{
    int status = enter_device(call, device, ANY_DEVICE, count && (entries || *count == 0));
    if (status)
        return status;
    struct table *table = read_table(device, UINT64_MAX);
    if (!table)
        return SIM_NVML_ERROR_UNKNOWN;
    unsigned capacity = *count;
    *count = 0;
    for (unsigned i = 0; i < table->count; i++) {
        if (table->rows[i].kind != kind)
            continue;
        sim_nvml_process_detail entry = describe(&table->rows[i]);
        answer(&entry, sizeof entry);
        if (*count < capacity)
            memcpy((char *)entries + *count * entry_bytes, &entry, entry_bytes);
        ++*count;
    }
    free(table);
    return *count > capacity ? SIM_NVML_ERROR_INSUFFICIENT_SIZE : SIM_NVML_SUCCESS;
}

static size_t v3_entry_bytes(void)
{
    const struct sim_state *state = sim_attach();
    bool wide = state && state->node.wide_v3_entries;
    return wide ? sizeof(sim_nvml_process_detail) : sizeof(sim_nvml_process_v2);
}

#define DEFINE_LIST(name, kind)                                                                    \
    int name(sim_nvml_device device, unsigned *count, sim_nvml_process_v1 *entries)                \
    {                                                                                              \
        return list(CALL_##name, device, kind, count, entries, sizeof *entries);                   \
    }                                                                                              \
    int name##_v2(sim_nvml_device device, unsigned *count, sim_nvml_process_v2 *entries)           \
    {                                                                                              \
        return list(CALL_##name##_v2, device, kind, count, entries, sizeof *entries);              \
    }                                                                                              \
    int name##_v3(sim_nvml_device device, unsigned *count, sim_nvml_process_v2 *entries)           \
    {                                                                                              \
        return list(CALL_##name##_v3, device, kind, count, entries, v3_entry_bytes());             \
    }

DEFINE_LIST(nvmlDeviceGetComputeRunningProcesses, SIM_COMPUTE)
DEFINE_LIST(nvmlDeviceGetGraphicsRunningProcesses, SIM_GRAPHICS)
DEFINE_LIST(nvmlDeviceGetMPSComputeRunningProcesses, SIM_MPS)

int nvmlDeviceGetRunningProcessDetailList(sim_nvml_device device, sim_nvml_detail_list *details)
{
    const enum sim_call call = CALL_nvmlDeviceGetRunningProcessDetailList;
    if (!details || details->kind > SIM_MPS)
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    if (details->version != SIM_NVML_DETAIL_LIST_V1)
        return SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return list(call, device, details->kind, &details->count, details->entries,
                sizeof *details->entries);
}

/* Keeps the rows that the driver reports, and returns how many they are. */
static unsigned keep_busy_rows(struct table *table, bool keep_idle, bool add_garbage)
{
    unsigned count = 0;
    for (unsigned i = 0; i < table->count && count < SAMPLE_CAPACITY - 2; i++)
        if (keep_idle || table->rows[i].sm_percent > 0)
            table->rows[count++] = table->rows[i];
    if (count > 0 && add_garbage) {
        table->rows[count++] = (struct row){.pid = table->rows[0].pid, .sm_percent = 0xfe01};
        table->rows[count++] = (struct row){.pid = 0, .sm_percent = UINT_MAX};
    }
    return count;
}

int nvmlDeviceGetProcessUtilization(sim_nvml_device device, sim_nvml_process_sample *samples,
                                    unsigned *count, unsigned long long since_us)
{
    int status = enter_device(CALL_nvmlDeviceGetProcessUtilization, device, GPU_WITHOUT_MIG, count);
    if (status)
        return status;
    struct table *table = read_table(device, since_us);
    if (!table)
        return SIM_NVML_ERROR_UNKNOWN;
    bool keep_idle =
        sim_attach()->node.driver_branch >= FIRST_BRANCH_LISTING_IDLE && table->time_us > since_us;
    unsigned busy = keep_busy_rows(table, keep_idle, gpu_of(device)->garbage_samples);
    if (!samples || *count == 0 || *count < busy) {
        *count = SAMPLE_CAPACITY;
        status = SIM_NVML_ERROR_INSUFFICIENT_SIZE;
    } else {
        for (unsigned i = 0; i < busy; i++) {
            sim_nvml_process_sample sample = {.pid = table->rows[i].pid,
                                              .time_us = table->time_us,
                                              .sm_percent = table->rows[i].sm_percent};
            answer(&sample, sizeof sample);
            memcpy(&samples[i], &sample, sizeof sample);
        }
        *count = busy;
        status = busy ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_NOT_FOUND;
    }
    free(table);
    return status;
}

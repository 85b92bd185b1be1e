/* The GPUs' readings, under dcgm-exporter's names, jobstats' and our own. */
#include "exporter/exported.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    DCGM,
    OWN,
    JOBSTATS,
    DIALECT_COUNT
} dialect;

/* Values that are no reading. */
enum {
    LAST_XID = GW_METRIC_COUNT,
    XID_COUNT,
    JOB_NUMBER,
    JOB_UID
};

#define WHOLE 0 /* as a scale: dcgm-exporter gives it as an integer */
#define MIB GW_BYTES_PER_MIB

// clang-format off
static const struct row {
    dialect dialect;
    int source;
    double scale;
    gw_family family;
} ROWS[] = {
    {DCGM, GW_UTIL_PCT, WHOLE, {"DCGM_FI_DEV_GPU_UTIL", "Time in which a kernel ran, in percent.", false}},
    {DCGM, GW_MEMORY_UTIL_PCT, WHOLE, {"DCGM_FI_DEV_MEM_COPY_UTIL", "Time in which memory was read or written, in percent.", false}},
    {DCGM, GW_ENCODER_PCT, WHOLE, {"DCGM_FI_DEV_ENC_UTIL", "Use of the video encoder, in percent.", false}},
    {DCGM, GW_DECODER_PCT, WHOLE, {"DCGM_FI_DEV_DEC_UTIL", "Use of the video decoder, in percent.", false}},
    {DCGM, GW_MEMORY_FREE_MIB, WHOLE, {"DCGM_FI_DEV_FB_FREE", "Free memory, in MiB.", false}},
    {DCGM, GW_MEMORY_USED_MIB, WHOLE, {"DCGM_FI_DEV_FB_USED", "Memory in use, in MiB.", false}},
    {DCGM, GW_MEMORY_RESERVED_MIB, WHOLE, {"DCGM_FI_DEV_FB_RESERVED", "Memory that the driver keeps, in MiB.", false}},
    {DCGM, GW_SM_CLOCK_MHZ, WHOLE, {"DCGM_FI_DEV_SM_CLOCK", "SM clock, in MHz.", false}},
    {DCGM, GW_MEMORY_CLOCK_MHZ, WHOLE, {"DCGM_FI_DEV_MEM_CLOCK", "Memory clock, in MHz.", false}},
    {DCGM, GW_TEMPERATURE_C, WHOLE, {"DCGM_FI_DEV_GPU_TEMP", "Temperature of the chip, in C.", false}},
    {DCGM, GW_MEMORY_TEMPERATURE_C, WHOLE, {"DCGM_FI_DEV_MEMORY_TEMP", "Temperature of the memory, in C.", false}},
    {DCGM, GW_POWER_W, 1, {"DCGM_FI_DEV_POWER_USAGE", "Power, in W.", false}},
    {DCGM, GW_ENERGY_J, 1000, {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "Energy since the driver was loaded, in mJ.", true}},
    {DCGM, GW_PCIE_REPLAYS, WHOLE, {"DCGM_FI_DEV_PCIE_REPLAY_COUNTER", "Packets that the PCIe link sent again.", true}},
    {DCGM, LAST_XID, WHOLE, {"DCGM_FI_DEV_XID_ERRORS", "The last Xid, or 0 if there has been none.", false}},
    {DCGM, GW_GRAPHICS_ACTIVE_PCT, 0.01, {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", "Activity of the graphics and compute engine, from 0 to 1.", false}},
    {DCGM, GW_SM_ACTIVE_PCT, 0.01, {"DCGM_FI_PROF_SM_ACTIVE", "Share of the SMs that had work, from 0 to 1.", false}},
    {DCGM, GW_SM_OCCUPANCY_PCT, 0.01, {"DCGM_FI_PROF_SM_OCCUPANCY", "Share of the SMs' warp slots in use, from 0 to 1.", false}},
    {DCGM, GW_TENSOR_PCT, 0.01, {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "Activity of the tensor cores, from 0 to 1.", false}},
    {DCGM, GW_FP32_PCT, 0.01, {"DCGM_FI_PROF_PIPE_FP32_ACTIVE", "Activity of the FP32 units, from 0 to 1.", false}},
    {DCGM, GW_DRAM_PCT, 0.01, {"DCGM_FI_PROF_DRAM_ACTIVE", "Use of the memory's bandwidth, from 0 to 1.", false}},
    {DCGM, GW_PCIE_TX_MIB_S, MIB, {"DCGM_FI_PROF_PCIE_TX_BYTES", "Sent over PCIe, in bytes per second.", false}},
    {DCGM, GW_PCIE_RX_MIB_S, MIB, {"DCGM_FI_PROF_PCIE_RX_BYTES", "Received over PCIe, in bytes per second.", false}},

    {OWN, GW_MEMORY_TOTAL_MIB, MIB, {"gpuwhy_gpu_memory_capacity_bytes", "All of the GPU's memory.", false}},
    {OWN, GW_POWER_LIMIT_W, 1, {"gpuwhy_gpu_power_limit_watts", "The power limit in force.", false}},
    {OWN, GW_CLOCK_REASONS, 1, {"gpuwhy_gpu_clock_event_reasons", "Why clocks are held down, as NVML's bit mask.", false}},
    {OWN, XID_COUNT, 1, {"gpuwhy_xid_errors_total", "Xids since the exporter started.", true}},

    {JOBSTATS, GW_UTIL_PCT, 1, {"nvidia_gpu_duty_cycle", "Time in which a kernel ran, in percent.", false}},
    {JOBSTATS, GW_MEMORY_USED_MIB, MIB, {"nvidia_gpu_memory_used_bytes", "Memory in use.", false}},
    {JOBSTATS, GW_MEMORY_TOTAL_MIB, MIB, {"nvidia_gpu_memory_total_bytes", "All of the GPU's memory.", false}},
    {JOBSTATS, GW_POWER_W, 1000, {"nvidia_gpu_power_usage_milliwatts", "Power.", false}},
    {JOBSTATS, GW_TEMPERATURE_C, 1, {"nvidia_gpu_temperature_celsius", "Temperature of the chip.", false}},
    {JOBSTATS, JOB_NUMBER, 1, {"nvidia_gpu_jobId", "The id of the job that has the GPU.", false}},
    {JOBSTATS, JOB_UID, 1, {"nvidia_gpu_jobUid", "The UID of that job's user.", false}},
};
// clang-format on

static const gw_family DEVICE_COUNT = {"nvidia_gpu_num_devices", "The number of GPUs.", false};

/* A GPU has one series of each name, so that sums count it once. Its job labels are therefore those
 * on which all of its jobs agree. */
typedef struct {
    gw_job_labels job;
    int uid;
    gw_labels labels[DIALECT_COUNT];
} subject;

static void find_owner(const gw_exported *state, size_t position, subject *gpu)
{
    const gw_ledger *ledger = state->ledger;
    bool first = true;
    gpu->uid = -1;
    for (size_t i = 0; state->current && i < ledger->stake_count; i++) {
        const gw_account *account = ledger->stakes[i].tab->account;
        if (state->cards->items[ledger->stakes[i].position].unit != position)
            continue;
        if (first)
            gpu->job = account->labels;
        gpu->uid = first || gpu->uid == account->uid ? account->uid : -1;
        first = false;
        for (size_t kind = 0; kind < GW_JOB_LABEL_COUNT; kind++)
            if (strcmp(gpu->job.values[kind], account->labels.values[kind]) != 0)
                gpu->job.values[kind][0] = '\0';
    }
}

static void label_number(gw_labels *labels, const char *name, bool known, int value)
{
    if (known)
        gw_label(labels, name, gw_phrasef("%d", value).text);
}

void gw_label_gpu(gw_labels *labels, const gw_gpu_names *names)
{
    label_number(labels, "gpu", true, names->index.value);
    gw_label(labels, "UUID", gw_is_instance(names) ? names->parent_uuid : names->uuid);
    label_number(labels, "GPU_I_ID", gw_is_instance(names), names->gpu_instance);
}

/* The GPU instance's part of "NVIDIA A100 MIG 1c.3g.20gb". */
static const char *profile_of(const gw_gpu_names *names)
{
    const char *profile = strstr(names->name, "MIG ");
    if (!profile || !gw_is_instance(names))
        return "";
    const char *slices = strstr(profile, "c.");
    return slices ? slices + strlen("c.") : profile + strlen("MIG ");
}

static void describe(const gw_exported *state, size_t position, subject *gpu)
{
    const gw_card *card = &state->cards->items[position];
    const gw_gpu_names *names = &card->names;
    find_owner(state, position, gpu);
    gw_labels *labels = &gpu->labels[OWN];
    gw_label(labels, "Hostname", state->options->hostname);
    gw_label_gpu(labels, names);

    labels = &gpu->labels[DCGM];
    gw_label_gpu(labels, names);
    gw_label(labels, "pci_bus_id", names->pci_bus_id);
    gw_label(labels, "device", gw_phrasef("nvidia%d", names->index.value).text);
    gw_label(labels, "modelName", state->cards->items[card->parent].names.name);
    gw_label(labels, "GPU_I_PROFILE", profile_of(names));
    /* Dashboards have either, by their age. */
    gw_label(labels, "Hostname", state->options->hostname);
    gw_label(labels, "hostname", state->options->hostname);
    gw_label(labels, "DCGM_FI_DRIVER_VERSION", state->driver_version);
    for (size_t kind = 0; kind < GW_LABEL_COMMAND; kind++)
        gw_label(labels, gw_job_label_names[kind], gpu->job.values[kind]);

    labels = &gpu->labels[JOBSTATS];
    label_number(labels, "ordinal", true, names->index.value);
    label_number(labels, "minor_number", names->minor.known, names->minor.value);
    gw_label(labels, "uuid", names->uuid);
    gw_label(labels, "name", names->name);
    gw_label(labels, "jobid", gpu->job.values[GW_LABEL_JOB]);
    label_number(labels, "userid", gpu->uid >= 0, gpu->uid);
}

static double job_number(const char *id)
{
    char *end;
    double number = (double)strtoll(id, &end, 10);
    return end == id || *end ? NAN : number;
}

static bool is_memory(int source)
{
    return source == GW_MEMORY_FREE_MIB || source == GW_MEMORY_USED_MIB ||
           source == GW_MEMORY_RESERVED_MIB || source == GW_MEMORY_TOTAL_MIB;
}

/* NaN if it is unknown. Under MIG, memory is given by instance and the rest for the whole GPU. */
static double value_of(const gw_card *card, const subject *gpu, int source)
{
    switch (source) {
    case LAST_XID:
        return card->last_xid > 0 || (card->hears_xids && gw_card_is_read(card)) ? card->last_xid
                                                                                 : NAN;
    case XID_COUNT:
        return card->hears_xids ? card->xid_count : NAN;
    case JOB_NUMBER:
        return job_number(gpu->job.values[GW_LABEL_JOB]);
    case JOB_UID:
        return gpu->uid >= 0 ? (double)gpu->uid : NAN;
    default:
        return card->has_instances && is_memory(source)
                   ? NAN
                   : gw_value_or(&card->now, (gw_metric)source, NAN);
    }
}

void gw_expose_gpus(const gw_exported *state, gw_exposition *out)
{
    const gw_cards *cards = state->cards;
    subject *gpus = calloc(cards->count + 1, sizeof *gpus);
    if (!gpus) {
        out->bytes.failed = true;
        return;
    }
    int whole_gpus = 0;
    for (size_t i = 0; i < cards->count; i++) {
        describe(state, i, &gpus[i]);
        whole_gpus += !gw_is_instance(&cards->items[i].names);
    }
    for (const struct row *row = ROWS; row < ROWS + GW_COUNT(ROWS); row++) {
        for (size_t i = 0; i < cards->count; i++) {
            if (cards->items[i].unit != i ||
                (row->dialect == JOBSTATS && !state->options->jobstats))
                continue;
            double value = value_of(&cards->items[i], &gpus[i], row->source);
            gw_expose(out, &row->family, gpus[i].labels[row->dialect].text,
                      row->scale == WHOLE ? round(value) : value * row->scale);
        }
    }
    if (state->options->jobstats && state->current)
        gw_expose(out, &DEVICE_COUNT, "", whole_gpus);
    free(gpus);
}

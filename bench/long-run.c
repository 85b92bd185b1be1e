/* usage: long-run DAYS RECORDING [CHURN_S]
 *
 * Makes up the samples of a job of 32 processes on 8 GPUs with GPM, once a second, and passes them
 * through the record stream to a timeline and a recording, as `run` does. With CHURN_S, a loader is
 * replaced that often, and so is a rank now and then. It prints its memory after each day. */
#include "base/text.h"
#include "diagnose/diagnose.h"
#include "model/plots.h"
#include "store/notes.h"
#include "store/recording.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    GPUS = 8,
    PROCESSES = 32,
    DAY_S = 86400,
    /* As the sampler and the recorder have them. */
    SEGMENT_S = 600,
    TOTALS_S = 120,
    THOROUGH_S = 10,
    /* Theirs is 3 s, which changes only the time spent in fsync: segments are packed in the end. */
    FLUSH_S = 300,
    CHECKPOINT_EVERY_S = 1800,
    CHECKPOINT_S = 20,
};

static gw_stream writer, reader;
static gw_bytes out;
static gw_rows rows;
static int pids[PROCESSES], last_pid = 1000;

static double between(double low, double high)
{
    return low + (high - low) * drand48();
}

static void start_process(int slot, int at_s)
{
    pids[slot] = last_pid = last_pid % 4000000 + 1;
    gw_phrase command = gw_phrasef("python train.py --local-rank=%d --epochs=90", slot % GPUS);
    gw_process process = {.pid = pids[slot],
                          .parent_pid = slot < GPUS ? 1 : pids[slot % GPUS],
                          .start_ticks = 100LL * at_s,
                          .owner = GW_OWNER_JOB,
                          .traits = GW_TRAIT_LIBCUDA | (slot < GPUS ? 0 : GW_TRAIT_FORKED),
                          .name = "python",
                          .command = command.text,
                          .env = json_pack("{ss}", "SLURM_JOB_ID", "4242")};
    gw_stream_write_note(&out, gw_note_process(&process));
    json_decref(process.env);
}

static void start_job(void)
{
    json_t *env = json_object();
    gw_stream_write_note(&out, gw_note_run("simulated", "torchrun train.py", env, 1));
    json_decref(env);
    gw_stream_write_note(&out, gw_note_driver(&(gw_driver){GW_DRIVER_OK, GPUS, "550.54.15", ""}));
    for (int gpu = 0; gpu < GPUS; gpu++) {
        gw_gpu_names names = {.name = "NVIDIA H100", .index = {true, gpu}, .minor = {true, gpu}};
        GW_APPENDF(names.uuid, "GPU-%08x-1111-2222-3333-444444444444", gpu);
        GW_APPENDF(names.pci_bus_id, "00000000:%02X:00.0", 16 + gpu);
        gw_stream_write_note(&out, gw_note_gpu((size_t)gpu, &names));
    }
    for (int slot = 0; slot < PROCESSES; slot++)
        start_process(slot, 0);
}

/* Every reading is drawn anew each second, which compresses worse than a real job's. */
static void add_gpu(int gpu, int at_s, double busy)
{
    gw_readings *device = gw_rows_add(&rows, GW_ROW_GPU, gpu);
    gw_set(device, GW_UTIL_PCT, busy * round(between(85, 100)));
    gw_set(device, GW_MEMORY_UTIL_PCT, busy * round(between(40, 50)));
    gw_set(device, GW_MEMORY_USED_MIB, 60000);
    gw_set(device, GW_MEMORY_TOTAL_MIB, 81559);
    gw_set(device, GW_TEMPERATURE_C, round(between(70, 72)));
    gw_set(device, GW_SM_CLOCK_MHZ, 1980 - 15 * round(between(0, 3)));
    gw_set(device, GW_POWER_W, 100 + busy * between(450, 550));
    gw_set(device, GW_POWER_LIMIT_W, 700);
    gw_set(device, GW_CLOCK_REASONS, 0);
    gw_set(device, GW_HOLDER_COUNT, 1);
    for (gw_metric metric = GW_SM_ACTIVE_PCT; metric <= GW_DRAM_PCT; metric++)
        gw_set(device, metric, busy * between(60, 68));
    for (gw_metric metric = GW_PCIE_TX_MIB_S; metric <= GW_NVLINK_RX_MIB_S; metric++)
        gw_set(device, metric,
               busy * (metric < GW_NVLINK_TX_MIB_S ? 500 : 20000) * between(0.9, 1.1));
    if (at_s % THOROUGH_S == 0)
        gw_set(device, GW_ENERGY_J, 600.0 * at_s + between(0, 100));
    gw_readings *holder = gw_rows_add(&rows, GW_ROW_HOLDER, pids[gpu]);
    gw_set(holder, GW_OWNER, GW_OWNER_JOB);
    gw_set(holder, GW_MEMORY_USED_MIB, 59500);
    if (at_s % THOROUGH_S == 0)
        gw_set(holder, GW_UTIL_PCT, busy * round(between(85, 100)));
}

static void add_host(int at_s, double busy)
{
    gw_readings *job = gw_rows_add(&rows, GW_ROW_JOB, 0);
    gw_set(job, GW_CPU_S, 20.0 * at_s + between(0, 2));
    gw_set(job, GW_PROCESS_COUNT, PROCESSES);
    gw_set(job, GW_THREAD_CORES, between(0.5, 0.7));
    gw_set(job, GW_FEEDER_CORES, between(5, 7));
    gw_set(job, GW_LOADER_CORES, busy * between(10, 14));
    gw_set(job, GW_LOADER_COUNT, PROCESSES - GPUS);
    gw_set(job, GW_LOADER_LOAD, busy * between(0.4, 0.6));
    gw_set(job, GW_QUEUED_CORES, between(0, 0.2));
    gw_set(job, GW_READ_MIB_S, busy * between(300, 500));
    gw_set(job, GW_WRITTEN_MIB_S, (1 - busy) * between(800, 1000));
    gw_set(job, GW_PRINTED_KIB_S, between(0, 1));
    gw_set(job, GW_HOST_MEMORY_MIB, between(90000, 90500));
    gw_set(job, GW_ALLOWED_CORES, 64);
    for (int slot = 0; at_s % TOTALS_S == 0 && slot < PROCESSES; slot++) {
        gw_readings *totals = gw_rows_add(&rows, GW_ROW_PROCESS, pids[slot]);
        for (gw_metric metric = GW_THREAD_CPU_S; metric <= GW_WRITTEN_MIB; metric++)
            gw_set(totals, metric, 0.5 * at_s + between(0, 10));
        gw_set(totals, GW_CPU_S, 0.6 * at_s + between(0, 10));
    }
}

static void tick(int at_s, int churn_s)
{
    if (at_s % SEGMENT_S == 0)
        gw_stream_write_restart(&writer, &out);
    if (churn_s && at_s % churn_s == 0)
        start_process(at_s / churn_s % PROCESSES, at_s);
    double busy = at_s % CHECKPOINT_EVERY_S < CHECKPOINT_EVERY_S - CHECKPOINT_S;
    if (busy == 0) {
        gw_wait wait = {pids[0], GW_WAIT_FILE_SYSTEM, .from_s = at_s, .to_s = at_s + 1};
        GW_APPENDF(wait.text, "writes /scratch/step-%d.pt", at_s / CHECKPOINT_EVERY_S);
        gw_stream_write_note(&out, gw_note_wait(&wait));
    }
    rows.count = 0;
    for (int gpu = 0; gpu < GPUS; gpu++)
        add_gpu(gpu, at_s, busy);
    add_host(at_s, busy);
    gw_stream_write_tick(&writer, &out, at_s + between(0, 0.002), false, rows.items, rows.count);
}

static bool pass_on(gw_timeline *timeline, gw_recorder *recorder, gw_error *error)
{
    gw_record record;
    for (size_t at = 0; at < out.size; at += record.size) {
        if (gw_record_next(out.data + at, out.size - at, &record) != GW_RECORD_WHOLE ||
            !gw_stream_read(&reader, &record, timeline))
            return gw_fail(error, "the stream does not read");
        if (!gw_recorder_add(recorder, out.data + at, &record, error))
            return false;
    }
    out.size = 0;
    return true;
}

static void print_memory(int day, gw_timeline *timeline)
{
    free(gw_diagnose(timeline));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    struct mallinfo2 heap = mallinfo2();
    printf("%d %zu %ld\n", day, (heap.uordblks + heap.hblkhd) >> 10, usage.ru_maxrss);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    int end_s = (int)strtol(argv[1], NULL, 10) * DAY_S;
    int churn_s = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    gw_error error = {"out of memory"};
    gw_timeline *timeline = gw_timeline_new();
    bool well =
        timeline && gw_timeline_plot(timeline) && gw_recording_claim(argv[2], false, &error) >= 0;
    gw_recorder *recorder = well ? gw_recorder_open(argv[2], &error) : NULL;
    well = recorder;
    start_job();
    for (int at_s = 1; well && at_s <= end_s; at_s++) {
        tick(at_s, churn_s);
        if (at_s == end_s)
            gw_stream_write_note(&out, gw_note_end(end_s, (gw_ending){.known = true}));
        well = pass_on(timeline, recorder, &error) &&
               (at_s % FLUSH_S || gw_recorder_flush(recorder, at_s == end_s, &error));
        if (at_s % DAY_S == 0)
            print_memory(at_s / DAY_S, timeline);
    }
    gw_recorder_close(recorder);
    if (!well)
        fprintf(stderr, "long-run: %s\n", error.text);
    return well ? EXIT_SUCCESS : EXIT_FAILURE;
}

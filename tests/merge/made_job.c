#include "made_job.h"

#include "store/notes.h"
#include "store/stream.h"

#include <math.h>
#include <stdlib.h>

enum {
    FIRST_PID = 1000,
    STRANGER_PID = 77,
    SEGMENT_TICKS = 600,
    MEMORY_MIB = 9000,
};

typedef struct {
    const made_job *job;
    int rank, node, local, siblings; /* the last counts the task itself */
    unsigned short seed[3];
    gw_bytes out;
} maker;

static int gpu_of(const maker *self, int local)
{
    return self->job->crowded ? 0 : local;
}

static bool sees(const maker *self, int gpu)
{
    return self->job->sight == SEES_WHOLE_NODE || gpu == gpu_of(self, self->local);
}

static bool is_slow(const maker *self, int local)
{
    int from_first = self->rank - self->local + local - self->job->first_slow;
    return from_first >= 0 && from_first < self->job->slow_count;
}

static double noisy(maker *self, double value)
{
    return value * (0.98 + 0.02 * erand48(self->seed));
}

static const char *job_id(const made_job *job)
{
    return job->job ? job->job : "4242";
}

static void describe_run(maker *self, json_t *env)
{
    const made_job *job = self->job;
    json_t *run = gw_note_run(gw_phrasef("node%d", self->node).text, "python train.py", env, 0.2);
    json_object_set_new(run, "started_unix_s",
                        json_real(1.7e9 + job->late_s + job->skew_s * self->node));
    gw_stream_write_note(&self->out, run);
    json_t *site = job->unscheduled
                       ? json_object()
                       : json_pack("{ss ss}", "scheduler", "Slurm", "job", job_id(job));
    if (!job->unranked) {
        json_object_set_new(site, "rank", json_integer(self->rank));
        json_object_set_new(site, "tasks", json_integer(job->tasks));
    }
    gw_stream_write_note(&self->out, gw_note_placement(site, ""));
    json_decref(site);
}

static void describe_gpus(maker *self)
{
    int count = 0;
    for (int gpu = 0; gpu < self->job->gpus_per_node; gpu++) {
        gw_gpu_names names = {
            .name = "Made-up H100", .index = {true, count}, .minor = {true, gpu}, .capability = 90};
        GW_APPENDF(names.uuid, "GPU-%08x-1111-2222-3333-000000000000", 0x11111111U * (gpu + 1U));
        GW_APPENDF(names.pci_bus_id, "00000000:%dA:00.0", gpu + 1);
        if (sees(self, gpu))
            gw_stream_write_note(&self->out, gw_note_gpu((size_t)count++, &names));
    }
    gw_stream_write_note(&self->out,
                         gw_note_driver(&(gw_driver){GW_DRIVER_OK, count, "580.1", ""}));
}

static void describe_task(maker *self)
{
    const made_job *job = self->job;
    json_t *env = json_pack("{ss*}", "CUDA_VISIBLE_DEVICES", job->visible);
    if (!job->unscheduled)
        json_object_set_new(env, "SLURM_GPUS_ON_NODE", json_sprintf("%d", job->gpus_per_node));
    describe_run(self, env);
    describe_gpus(self);
    for (int local = 0; local < self->siblings; local++) {
        bool is_own = local == self->local;
        gw_process process = {.pid = FIRST_PID + local,
                              .start_ticks = 500,
                              .owner = is_own ? GW_OWNER_JOB : GW_OWNER_OTHER,
                              .traits = GW_TRAIT_MAPS_READ | GW_TRAIT_LIBCUDA,
                              .name = "python",
                              .env = is_own ? env : NULL};
        gw_phrase command = gw_phrasef("python train.py %d", job->own_commands * self->rank);
        process.command = is_own ? command.text : NULL;
        GW_COPY(process.job, job->unscheduled ? "" : job_id(job));
        if (sees(self, gpu_of(self, local)))
            gw_stream_write_note(&self->out, gw_note_process(&process));
    }
    json_decref(env);
    gw_wait wait = {
        .pid = FIRST_PID + self->local, .kind = GW_WAIT_SOCKET, .to_s = job->peers_block_s};
    if (job->peers_block_s > 0 && !is_slow(self, self->local))
        gw_stream_write_note(&self->out, gw_note_wait(&wait));
}

static void add_holder(gw_rows *rows, int pid, gw_owner owner, double util_pct)
{
    gw_readings *holder = gw_rows_add(rows, GW_ROW_HOLDER, pid);
    gw_set(holder, GW_OWNER, owner);
    gw_set(holder, GW_MEMORY_USED_MIB, MEMORY_MIB);
    gw_set(holder, GW_UTIL_PCT, round(util_pct));
}

static void add_gpu(maker *self, gw_rows *rows, int position, int gpu, double at_s)
{
    const made_job *job = self->job;
    int ranks = job->crowded ? (gpu ? 0 : self->siblings) : gpu < self->siblings;
    int holders = ranks + (job->stranger && gpu == 0);
    bool hangs = job->hang_at_s > 0 && at_s > job->hang_at_s;
    bool rests = at_s <= job->light_start_s || job->barrier == PEERS_REST ||
                 is_slow(self, gpu) == (job->barrier == PEERS_SPIN);
    bool spins = job->slow_count && job->barrier == PEERS_SPIN && !rests;
    double util_pct = !holders || at_s <= job->start_s ? 0
                      : hangs                          ? 100
                                                       : noisy(self, rests ? 50 : 100);
    double sm_pct = hangs ? 6 : noisy(self, util_pct * (spins ? 0.45 : 0.9));
    gw_readings *device = gw_rows_add(rows, GW_ROW_GPU, position);
    gw_set(device, GW_UTIL_PCT, round(util_pct));
    gw_set(device, GW_SM_ACTIVE_PCT, sm_pct);
    gw_set(device, GW_TENSOR_PCT, hangs ? 0 : sm_pct / 2);
    gw_set(device, GW_DRAM_PCT, hangs ? 0 : sm_pct / 3);
    gw_set(device, GW_MEMORY_UTIL_PCT, hangs ? 0 : round(sm_pct / 3));
    gw_set(device, GW_POWER_W, 80 + noisy(self, 6 * sm_pct));
    gw_set(device, GW_POWER_LIMIT_W, 700);
    gw_set(device, GW_SM_CLOCK_MHZ, 1980);
    gw_set(device, GW_TEMPERATURE_C, round(noisy(self, 70)));
    gw_set(device, GW_MEMORY_USED_MIB, MEMORY_MIB * holders);
    gw_set(device, GW_MEMORY_TOTAL_MIB, 4.5 * MEMORY_MIB);
    gw_set(device, GW_HOLDER_COUNT, holders);
    for (int local = 0; local < self->siblings; local++)
        if (gpu_of(self, local) == gpu)
            add_holder(rows, FIRST_PID + local,
                       local == self->local ? GW_OWNER_JOB : GW_OWNER_OTHER, util_pct / holders);
    if (holders > ranks)
        add_holder(rows, STRANGER_PID, GW_OWNER_OTHER, util_pct / holders);
}

static void add_host(maker *self, gw_rows *rows)
{
    gw_readings *host = gw_rows_add(rows, GW_ROW_JOB, 0);
    bool loads = is_slow(self, self->local) && !self->job->sleeps &&
                 self->job->barrier != PEERS_REST_FOR_GPU;
    double load = noisy(self, loads ? 1 : 0.2);
    for (gw_metric metric = GW_THREAD_CORES; metric <= GW_MAJOR_FAULTS_S; metric++)
        gw_set(host, metric, 0);
    gw_set(host, GW_THREAD_CORES, noisy(self, 0.1));
    gw_set(host, GW_FEEDER_CORES, noisy(self, 0.1));
    gw_set(host, GW_LOADER_COUNT, 2);
    gw_set(host, GW_LOADER_LOAD, load);
    gw_set(host, GW_LOADER_CORES, 2 * load);
    gw_set(host, GW_ALLOWED_CORES, 12);
}

gw_bytes made_stream(const made_job *job, int rank, double cut_s)
{
    maker self = {job, rank, rank / job->tasks_per_node, rank % job->tasks_per_node,
                  .seed = {1, 2, (unsigned short)rank}};
    self.siblings = GW_MIN(job->tasks_per_node, job->tasks - (rank - self.local));
    describe_task(&self);
    gw_stream stream = {0};
    gw_rows rows = {0};
    for (int tick = 1, at_ms = 200; at_ms <= 1000 * (cut_s > 0 ? cut_s : job->seconds); tick++) {
        rows.count = 0;
        add_host(&self, &rows);
        for (int gpu = 0, position = 0; gpu < job->gpus_per_node; gpu++)
            if (sees(&self, gpu))
                add_gpu(&self, &rows, position++, gpu, at_ms / 1000.0);
        if (tick % SEGMENT_TICKS == 0)
            gw_stream_write_restart(&stream, &self.out);
        gw_stream_write_tick(&stream, &self.out, at_ms / 1000.0, false, rows.items, rows.count);
        at_ms += at_ms < 60000 ? 200 : 1000;
    }
    if (cut_s <= 0)
        gw_stream_write_note(&self.out, gw_note_end(job->seconds, (gw_ending){.known = true}));
    free(rows.items);
    gw_stream_free(&stream);
    return self.out;
}

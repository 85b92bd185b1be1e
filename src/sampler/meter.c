#include "sampler/meter.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

/* A loader counts while it has this much to do, and half as much as the busiest. */
static const double LEAST_LOADER_USE = 0.05;
/* CPU time that no living process shows belongs to loaders too short-lived to be seen. */
static const double LEAST_UNSEEN_CORES = 0.3;
/* Totals are written this often, and when a process ends. */
static const double FIRST_TOTALS_S = 4, LONGEST_TOTALS_S = 120;
/* Bounds the cost of a storm of children. */
static const size_t MAX_METERED = 512;
static const double HEAVY_MIB_S = 1, MORE_THAN_A_LOG_BYTES = 1 << 20;
/* 4 KiB reads from a virtual SSD spend about 40% of their time in the kernel. */
static const double BRIEF_READS_PER_S = 1000, BRIEF_READ_OVER_KERNEL = 2.5;

struct gw_metered {
    int pid;
    int64_t start_ticks;
    bool alive, has_io, writes_files;
    double reaped_cpu_s, system_s;
    gw_task task;
    gw_threads threads;
    gw_proc_io io, main_io, first_io;
    double first_cpu_s, thread_cpu_s, queued_s;
};
typedef struct gw_metered metered;

/* One tick's sums. */
typedef struct {
    gw_meter_moment moment;
    double step_s;
    double cpu_s, faults, resident_mib, read_mib, written_mib;
    double feeder_cores, thread_cores, loader_cores, queued_cores, blocked;
    double passed_mib, unstored_mib, most_read_mib, most_written_mib;
    bool has_io, has_queue, has_feeder;
    int feeder_pid;
} sums;

static metered *entry_for(gw_meter *meter, int pid, const gw_proc_stat *stat)
{
    for (size_t i = 0; i < meter->count; i++)
        if (meter->processes[i].pid == pid && meter->processes[i].start_ticks == stat->start_ticks)
            return &meter->processes[i];
    if (meter->count == MAX_METERED ||
        !gw_reserve(&meter->processes, &meter->capacity, meter->count + 1, sizeof(metered)))
        return NULL;
    metered *entry = &meter->processes[meter->count++];
    *entry = (metered){.pid = pid, .start_ticks = stat->start_ticks};
    if (!meter->begun && !meter->counts_from_birth) {
        entry->first_cpu_s = stat->own_cpu_s;
        gw_proc_read_io(pid, 0, &entry->first_io);
    }
    return entry;
}

/* tmpfs and some network file systems count no storage bytes; but what goes to a pipe is no file.
 */
static double unstored_mib(metered *entry, double passed_mib, double written_mib, double step_s)
{
    gw_storage file;
    if (passed_mib < 2 * written_mib + HEAVY_MIB_S * step_s)
        return 0;
    entry->writes_files =
        entry->writes_files || gw_proc_open_file(entry->pid, true, &file) >= MORE_THAN_A_LOG_BYTES;
    return entry->writes_files ? passed_mib - written_mib : 0;
}

/* With `reaped`, the counters have taken in all that a child ever did. */
static void read_io(gw_meter *meter, metered *entry, bool blocked, bool reaped, sums *sum)
{
    gw_proc_io before = entry->io;
    bool had_io = entry->has_io;
    if (!gw_proc_read_io(entry->pid, 0, &entry->io))
        entry->io = before;
    else
        sum->has_io = entry->has_io = true;
    sum->read_mib += entry->io.read_mib;
    sum->written_mib += entry->io.written_mib;
    if (!had_io)
        return;
    double heavy_mib = HEAVY_MIB_S * sum->step_s;
    double read_mib = entry->io.read_mib - before.read_mib + (blocked ? 2 * heavy_mib : 0);
    double written_mib = entry->io.written_mib - before.written_mib;
    double more_mib = reaped ? 0
                             : unstored_mib(entry, entry->io.passed_mib - before.passed_mib,
                                            written_mib, sum->step_s);
    sum->unstored_mib += more_mib;
    written_mib += more_mib;
    if (read_mib > GW_MAX(sum->most_read_mib, heavy_mib) && written_mib < heavy_mib) {
        sum->most_read_mib = read_mib;
        meter->reader_pid = entry->pid;
    }
    if (written_mib > GW_MAX(sum->most_written_mib, heavy_mib)) {
        sum->most_written_mib = written_mib;
        meter->writer_pid = entry->pid;
    }
}

/* Returns whether it waits for a file system. */
static bool read_feeder(gw_meter *meter, metered *entry, sums *sum)
{
    size_t first = meter->loaders.count;
    bool known = entry->threads.count;
    gw_thread_use use =
        gw_threads_read(&entry->threads, entry->pid, sum->moment.at_s, sum->moment.thorough,
                        sum->moment.gpu_waits, &meter->loaders);
    entry->thread_cpu_s = use.busiest_cpu_s;
    sum->has_feeder |= known;
    sum->feeder_pid = entry->pid;
    sum->thread_cores = GW_MAX(sum->thread_cores, use.feeding_cores);
    sum->feeder_cores += GW_MAX(entry->task.cores - use.loading_cores, 0);
    sum->loader_cores += use.loading_cores;
    sum->queued_cores += use.queued_cores;
    sum->blocked += use.blocked;

    gw_proc_io before = entry->main_io;
    if (gw_proc_read_io(entry->pid, entry->pid, &entry->main_io) && known)
        sum->passed_mib += GW_MAX(entry->main_io.passed_mib - before.passed_mib, 0);
    bool blocked = use.blocked > 0;
    for (size_t i = first; i < meter->loaders.count; i++)
        blocked |= meter->loaders.items[i].blocked;
    return blocked;
}

/* Reads that each block for microseconds are over before we look, since looking takes a core. So
 * their share of the time is estimated from the time in the kernel. */
static void add_brief_reads(gw_meter *meter, const metered *entry, double system_cores, bool feeds,
                            bool blocked, sums *sum)
{
    double user_cores = GW_MAX(entry->task.cores - system_cores, 0);
    double share =
        GW_MIN(1 - user_cores, BRIEF_READ_OVER_KERNEL * (system_cores + entry->task.queued_cores));
    if (entry->task.recent_turns_per_s < BRIEF_READS_PER_S || share <= 0)
        return;
    sum->blocked += share - blocked;
    if (!feeds && meter->loaders.count) {
        gw_task *loader = &meter->loaders.items[meter->loaders.count - 1];
        loader->cores = user_cores;
        loader->queued_cores = 0;
    }
}

static void read_process(gw_meter *meter, int pid, bool feeds, sums *sum)
{
    gw_proc_stat stat;
    if (!gw_proc_read_stat(pid, &stat))
        return;
    sum->cpu_s += stat.cpu_s;
    sum->faults += stat.major_faults;
    sum->resident_mib += stat.resident_mib;
    metered *entry = entry_for(meter, pid, &stat);
    if (!entry)
        return;
    entry->alive = true;
    gw_task_update(&entry->task, pid, pid, &stat, sum->moment.at_s,
                   sum->moment.gpu_waits && !feeds);
    entry->queued_s += entry->task.queued_cores * sum->step_s;
    sum->has_queue |= entry->task.has_queue;
    bool blocked = feeds ? read_feeder(meter, entry, sum) : entry->task.blocked;
    if (!feeds) {
        sum->loader_cores += entry->task.cores;
        gw_tasks_add(&meter->loaders, &entry->task);
        entry->thread_cpu_s = stat.threads == 1 ? stat.own_cpu_s - entry->first_cpu_s : -1;
    }
    double reaped_cpu_s = stat.cpu_s - stat.own_cpu_s, read_mib = entry->io.read_mib;
    read_io(meter, entry, blocked, reaped_cpu_s > entry->reaped_cpu_s + 0.001, sum);
    if (sum->step_s > 0 && entry->io.read_mib - read_mib >= HEAVY_MIB_S * sum->step_s)
        add_brief_reads(meter, entry, (stat.own_system_s - entry->system_s) / sum->step_s, feeds,
                        blocked, sum);
    entry->reaped_cpu_s = reaped_cpu_s;
    entry->system_s = stat.own_system_s;
}

static double rise(gw_tree_sum *tally, double total)
{
    double change = total - tally->total;
    double net = GW_MAX(change - tally->missing, 0);
    *tally = (gw_tree_sum){total, GW_MAX(-change, 0)};
    return net;
}

static void put_loaders(const gw_tasks *loaders, double unseen_cores, sums *sum, gw_readings *job)
{
    double most = 0, count = 0, demand = 0;
    for (size_t i = 0; i < loaders->count; i++)
        most = GW_MAX(most, loaders->items[i].recent);
    for (size_t i = 0; i < loaders->count; i++) {
        const gw_task *task = &loaders->items[i];
        sum->queued_cores += task->queued_cores;
        sum->blocked += task->blocked;
        if (task->recent >= GW_MAX(most / 2, LEAST_LOADER_USE)) {
            count++;
            demand += gw_task_demand(task);
        }
    }
    if (unseen_cores >= LEAST_UNSEEN_CORES && unseen_cores > demand) {
        count = GW_MAX(count, 1);
        demand = GW_MIN(demand + unseen_cores, count);
    }
    gw_set(job, GW_LOADER_COUNT, count);
    gw_set(job, GW_LOADER_LOAD, count > 0 ? demand / count : 0);
}

static void put_rates(gw_meter *meter, sums *sum, gw_readings *job)
{
    double cpu_s = rise(&meter->cpu, sum->cpu_s), faults = rise(&meter->faults, sum->faults);
    double read_mib = rise(&meter->read, sum->read_mib);
    double written_mib = rise(&meter->written, sum->written_mib);
    meter->cpu_s += meter->begun || meter->counts_from_birth ? cpu_s : 0;
    if (!meter->begun || sum->step_s <= 0)
        return;
    double unseen_cores = GW_MAX(cpu_s / sum->step_s - sum->feeder_cores - sum->loader_cores, 0);
    put_loaders(&meter->loaders, unseen_cores, sum, job);
    if (sum->has_feeder)
        gw_set(job, GW_THREAD_CORES, sum->thread_cores);
    gw_set(job, GW_FEEDER_CORES, sum->feeder_cores);
    gw_set(job, GW_LOADER_CORES, sum->loader_cores + unseen_cores);
    /* The count is stored whole, so fractions carry over. */
    meter->blocked_owed += sum->blocked;
    gw_set(job, GW_BLOCKED_TASKS, GW_MAX(round(meter->blocked_owed), 0));
    meter->blocked_owed -= job->value[GW_BLOCKED_TASKS];
    gw_set(job, GW_MAJOR_FAULTS_S, faults / sum->step_s);
    gw_set(job, GW_HOST_MEMORY_MIB, sum->resident_mib);
    if (sum->has_queue)
        gw_set(job, GW_QUEUED_CORES, sum->queued_cores);
    if (!sum->has_io)
        return;
    gw_set(job, GW_WRITTEN_MIB_S, (written_mib + sum->unstored_mib) / sum->step_s);
    gw_set(job, GW_READ_MIB_S, read_mib / sum->step_s);
    gw_set(job, GW_PRINTED_KIB_S, 1024 * sum->passed_mib / sum->step_s);
}

/* The cores of the loaders that have work, which may be fewer than the feeders'. */
static double allowed_cores(const gw_meter *meter)
{
    cpu_set_t all, loaders;
    CPU_ZERO(&all);
    CPU_ZERO(&loaders);
    for (size_t i = 0; i < meter->count; i++) {
        const metered *entry = &meter->processes[i];
        cpu_set_t own;
        if (sched_getaffinity(entry->pid, sizeof own, &own) != 0)
            continue;
        if (entry->threads.count)
            CPU_OR(&all, &all, &own);
        else if (entry->task.recent >= LEAST_LOADER_USE)
            CPU_OR(&loaders, &loaders, &own);
    }
    return CPU_COUNT(&loaders) ? CPU_COUNT(&loaders) : CPU_COUNT(&all);
}

static void put_totals(const metered *entry, gw_rows *rows)
{
    gw_readings *totals = gw_rows_add(rows, GW_ROW_PROCESS, entry->pid);
    gw_set(totals, GW_CPU_S, entry->task.cpu_s - entry->first_cpu_s);
    gw_set(totals, GW_THREAD_CPU_S, entry->thread_cpu_s);
    if (entry->task.has_queue)
        gw_set(totals, GW_QUEUED_S, entry->queued_s);
    if (entry->has_io) {
        gw_set(totals, GW_READ_MIB, entry->io.read_mib - entry->first_io.read_mib);
        gw_set(totals, GW_WRITTEN_MIB, entry->io.written_mib - entry->first_io.written_mib);
    }
}

static void settle(gw_meter *meter, gw_meter_moment moment, gw_rows *rows)
{
    bool due = moment.last || moment.at_s >= meter->next_totals_s;
    if (due)
        meter->next_totals_s =
            moment.at_s + GW_MIN(GW_MAX(moment.at_s / 4, FIRST_TOTALS_S), LONGEST_TOTALS_S);
    size_t kept = 0;
    for (size_t i = 0; i < meter->count; i++) {
        metered *entry = &meter->processes[i];
        if (due || !entry->alive)
            put_totals(entry, rows);
        meter->stale |= !entry->alive;
        if (!entry->alive) {
            gw_threads_free(&entry->threads);
            continue;
        }
        entry->alive = false;
        meter->processes[kept++] = *entry;
    }
    meter->count = kept;
}

void gw_meter_read(gw_meter *meter, const gw_tree *tree, gw_meter_moment moment, gw_rows *rows)
{
    sums sum = {.moment = moment, .step_s = moment.at_s - meter->at_s};
    gw_pids feeders = {0};
    gw_tree_add_feeders(tree, &feeders);
    meter->loaders.count = 0;
    meter->reader_pid = meter->writer_pid = 0;
    meter->stale = false;
    for (size_t i = 0; i < tree->members.count; i++)
        read_process(meter, tree->members.items[i], gw_pids_have(&feeders, tree->members.items[i]),
                     &sum);
    gw_pids_free(&feeders);

    gw_readings *job = gw_rows_add(rows, GW_ROW_JOB, 0);
    put_rates(meter, &sum, job);
    gw_set(job, GW_CPU_S, meter->cpu_s);
    gw_set(job, GW_PROCESS_COUNT, (double)tree->members.count);
    if (moment.thorough)
        meter->allowed_cores = allowed_cores(meter);
    if (meter->allowed_cores > 0)
        gw_set(job, GW_ALLOWED_CORES, meter->allowed_cores);
    int pid = sum.feeder_pid ? sum.feeder_pid : tree->members.count ? tree->members.items[0] : 0;
    gw_limits_read(&meter->limits, pid, moment.at_s, moment.thorough, job);
    settle(meter, moment, rows);
    meter->at_s = moment.at_s;
    meter->begun = true;
}

#include "sampler/metered.h"

#include <math.h>
#include <sched.h>

/* A loader counts while it has this much to do, and half as much as the busiest. */
static const double LEAST_LOADER_USE = 0.05;
/* CPU time that no living process shows belongs to loaders too short-lived to be seen. */
static const double LEAST_UNSEEN_CORES = 0.3;
/* Totals are written this often, and when a process ends. */
static const double FIRST_TOTALS_S = 4, LONGEST_TOTALS_S = 120;

/* After the GPU has waited, every clock is read in each tick for this long; less after a start. */
static const double SHORTEST_ALERT_S = 3, LONGEST_ALERT_S = 60;
/* Above this, a loader may be about to hold the GPU up. */
static const double MOST_CALM_CORES = 0.5;

typedef gw_metered metered;
typedef gw_meter_sums sums;

static void add_entry(gw_meter *meter, int pid)
{
    metered entry = {.files = {.pid = pid, .keep = true},
                     .main_thread = {.pid = pid, .tid = pid, .keep = true}};
    if (!gw_followed_stat(&entry.files, &entry.stat) ||
        !gw_reserve(&meter->processes, &meter->capacity, meter->count + 1, sizeof entry)) {
        gw_metered_free(&entry);
        return;
    }
    if (!meter->begun && !meter->counts_from_birth) {
        entry.first_cpu_s = GW_MAX(gw_followed_cpu_s(&entry.files), entry.stat.own_cpu_s);
        gw_followed_io(&entry.files, &entry.first_io);
    }
    meter->processes[meter->count++] = entry;
}

/* Marks the entries that are members as alive. */
static void follow_members(gw_meter *meter, const gw_tree *tree)
{
    size_t next = 0; /* the two lists are mostly in one order */
    for (size_t i = 0; i < tree->members.count; i++) {
        int pid = tree->members.items[i];
        size_t tries = 0;
        while (tries < meter->count && meter->processes[next % meter->count].files.pid != pid) {
            tries++;
            next++;
        }
        next = tries < meter->count ? next % meter->count : meter->count;
        if (next == meter->count)
            add_entry(meter, pid);
        if (next < meter->count)
            meter->processes[next++].alive = true;
    }
}

/* The GPU has long been kept busy, and no process does anything that could change that. */
static bool is_calm(gw_meter *meter, gw_meter_moment moment)
{
    if (moment.gpu_waits)
        meter->alert_until_s =
            moment.at_s + gw_between(SHORTEST_ALERT_S, 2 * moment.at_s, LONGEST_ALERT_S);
    bool calm =
        moment.frugal && !moment.thorough && !meter->stale && moment.at_s > meter->alert_until_s;
    for (size_t i = 0; calm && i < meter->count; i++) {
        const metered *entry = &meter->processes[i];
        calm = entry->alive && entry->task.seen && !entry->task.blocked &&
               moment.at_s >= entry->eventful_until_s;
    }
    return calm;
}

static void read_processes(gw_meter *meter, const gw_tree *tree, sums *sum)
{
    gw_pids feeders = {0};
    gw_tree_add_feeders(tree, &feeders);
    follow_members(meter, tree);
    bool calm = is_calm(meter, sum->moment);
    sum->settling = meter->stale;
    for (size_t i = 0; i < meter->count; i++) {
        metered *entry = &meter->processes[i];
        entry->feeds = gw_pids_have(&feeders, entry->files.pid);
        entry->passed_over = calm && !entry->feeds && entry->task.recent < MOST_CALM_CORES;
        if (!entry->passed_over)
            entry->cpu_s = entry->alive ? gw_followed_cpu_s(&entry->files) : -1;
        entry->noted = entry->noted || gw_tree_has_noted(tree, entry->files.pid);
        sum->settling |= entry->cpu_s < 0;
    }
    for (size_t i = 0; i < meter->count; i++) {
        metered *entry = &meter->processes[i];
        if (entry->passed_over && sum->settling) {
            entry->passed_over = false;
            entry->cpu_s = gw_followed_cpu_s(&entry->files);
        }
        entry->alive = entry->alive && gw_metered_read(meter, entry, sum);
    }
    gw_pids_free(&feeders);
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
    double unseen_cores = GW_MAX(cpu_s - sum->seen_cpu_s, 0) / sum->step_s;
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
        if (sched_getaffinity(entry->files.pid, sizeof own, &own) != 0)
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
    gw_readings *totals = gw_rows_add(rows, GW_ROW_PROCESS, entry->files.pid);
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
        if (entry->noted && (due || !entry->alive))
            put_totals(entry, rows);
        meter->stale |= !entry->alive;
        if (!entry->alive) {
            gw_metered_free(entry);
            continue;
        }
        entry->alive = false;
        if (kept++ != i)
            meter->processes[kept - 1] = *entry;
    }
    meter->count = kept;
}

void gw_meter_read(gw_meter *meter, const gw_tree *tree, gw_meter_moment moment, gw_rows *rows)
{
    sums sum = {.moment = moment, .step_s = moment.at_s - meter->at_s};
    meter->loaders.count = 0;
    meter->reader_pid = meter->writer_pid = 0;
    read_processes(meter, tree, &sum);
    meter->stale = false;

    gw_readings *job = gw_rows_add(rows, GW_ROW_JOB, 0), unknown = {0};
    /* If the process that matters is hidden, zeros would pass for a quiet host. */
    gw_readings *rates = tree->hidden.count && !sum.feeder_pid ? &unknown : job;
    put_rates(meter, &sum, rates);
    gw_set(rates, GW_CPU_S, meter->cpu_s);
    gw_set(job, GW_PROCESS_COUNT, (double)(tree->members.count + tree->hidden.count));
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

#include "sampler/metered.h"

static const double HEAVY_MIB_S = 1, MORE_THAN_A_LOG_BYTES = 1 << 20;
/* 4 KiB reads from a virtual SSD spend about 40% of their time in the kernel. */
static const double BRIEF_READS_PER_S = 1000, BRIEF_READ_OVER_KERNEL = 2.5;
/* A process that moves data or reaps children is looked at in each tick for this long, or else its
 * counts would come in lumps, which read as bursts. */
static const double EVENTFUL_S = 30;

/* tmpfs and some network file systems count no storage bytes; but what goes to a pipe is no file.
 */
static double unstored_mib(gw_metered *entry, double passed_mib, double written_mib, double step_s)
{
    gw_storage file;
    if (passed_mib < 2 * written_mib + HEAVY_MIB_S * step_s)
        return 0;
    entry->writes_files = entry->writes_files ||
                          gw_proc_open_file(entry->files.pid, true, &file) >= MORE_THAN_A_LOG_BYTES;
    return entry->writes_files ? passed_mib - written_mib : 0;
}

/* With `reaped`, the counters have taken in all that a child ever did. Returns the MiB/s read. */
static double read_io(gw_meter *meter, gw_metered *entry, bool blocked, bool reaped,
                      gw_meter_sums *sum)
{
    gw_proc_io before = entry->io;
    bool had_io = entry->has_io;
    if (gw_followed_io(&entry->files, &entry->io))
        entry->has_io = true;
    else
        entry->io = before;
    double span_s = sum->moment.at_s - entry->looked_s, heavy_mib = HEAVY_MIB_S * span_s;
    if (!had_io || span_s <= 0)
        return 0;
    double fetched_mib = entry->io.read_mib - before.read_mib;
    double read_mib = fetched_mib + (blocked ? 2 * heavy_mib : 0);
    double written_mib = entry->io.written_mib - before.written_mib;
    double more_mib =
        reaped ? 0
               : unstored_mib(entry, entry->io.passed_mib - before.passed_mib, written_mib, span_s);
    sum->unstored_mib += more_mib;
    written_mib += more_mib;
    if (reaped || read_mib + written_mib > heavy_mib / 4)
        entry->eventful_until_s = sum->moment.at_s + EVENTFUL_S;
    if (read_mib > GW_MAX(sum->most_read_mib, heavy_mib) && written_mib < heavy_mib) {
        sum->most_read_mib = read_mib;
        meter->reader_pid = entry->files.pid;
    }
    if (written_mib > GW_MAX(sum->most_written_mib, heavy_mib)) {
        sum->most_written_mib = written_mib;
        meter->writer_pid = entry->files.pid;
    }
    return fetched_mib / span_s;
}

/* Returns whether it waits for a file system. */
static bool read_feeder(gw_meter *meter, gw_metered *entry, bool looked, gw_meter_sums *sum)
{
    size_t first = meter->loaders.count;
    sum->has_feeder |= entry->threads.count > 0;
    gw_whole_process whole = {.pid = entry->files.pid,
                              .cores = entry->task.cores,
                              .does_io = sum->moment.at_s < entry->eventful_until_s,
                              .main_queue = looked ? &entry->task.queue : NULL,
                              .main_state = entry->stat.state};
    gw_thread_use use = gw_threads_read(&entry->threads, &whole, sum->moment, &meter->loaders);
    entry->thread_cpu_s = use.busiest_cpu_s;
    sum->feeder_pid = entry->files.pid;
    sum->thread_cores = GW_MAX(sum->thread_cores, use.feeding_cores);
    sum->feeder_cores += GW_MAX(entry->task.cores - use.loading_cores, 0);
    sum->loader_cores += use.loading_cores;
    sum->queued_cores += use.queued_cores;
    sum->blocked += use.blocked;
    bool blocked = use.blocked > 0;
    for (size_t i = first; i < meter->loaders.count; i++)
        blocked |= meter->loaders.items[i].blocked;
    return blocked;
}

/* The main thread has written nothing if the whole process, just `counted`, has not. */
static void read_main_io(gw_metered *entry, bool counted, gw_meter_sums *sum)
{
    bool silent = counted && entry->has_io && entry->io.passed_mib == entry->passed_by_then_mib;
    gw_proc_io now;
    if ((entry->has_main_io && (entry->task.cores <= 0 || silent)) ||
        !gw_followed_io(&entry->main_thread, &now))
        return;
    if (entry->has_main_io)
        sum->passed_mib += GW_MAX(now.passed_mib - entry->main_io.passed_mib, 0);
    entry->main_io = now;
    entry->has_main_io = true;
    entry->passed_by_then_mib = entry->io.passed_mib;
}

/* Reads that each block for microseconds are over before we look, since looking takes a core. So
 * their share of the time is estimated from the time in the kernel. */
static void add_brief_reads(gw_meter *meter, const gw_metered *entry, double system_cores,
                            bool feeds, bool blocked, gw_meter_sums *sum)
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

static bool is_worth_a_look(const gw_metered *entry, bool feeds, const gw_meter_sums *sum)
{
    const gw_meter_moment *moment = &sum->moment;
    const gw_task *task = &entry->task;
    /* Time that runs backwards is that of another process with the same PID. */
    if (!task->seen || entry->cpu_s < 0 || entry->cpu_s < task->cpu_s)
        return true;
    if (entry->cpu_s == entry->looked_cpu_s)
        return moment->gpu_waits && !feeds && !task->wait_known;
    if (!moment->frugal || moment->thorough || sum->settling || task->blocked ||
        moment->at_s < entry->eventful_until_s)
        return true;
    return moment->gpu_waits && (feeds || task->recent >= GW_HOT_CORES ||
                                 entry->cpu_s - task->cpu_s >= GW_HOT_CORES * sum->step_s);
}

static bool look(gw_metered *entry, bool feeds, gw_meter_moment moment)
{
    gw_proc_stat stat;
    if (!gw_followed_stat(&entry->files, &stat) || stat.start_ticks != entry->stat.start_ticks)
        return false;
    entry->stat = stat;
    entry->looked_cpu_s = entry->cpu_s;
    gw_task_see_state(&entry->task, &entry->files, stat.state, moment.gpu_waits && !feeds);
    gw_proc_queue queue = gw_followed_queue(&entry->files);
    gw_task_update(&entry->task, entry->cpu_s < 0 ? stat.own_cpu_s : entry->cpu_s, &queue,
                   moment.at_s);
    return true;
}

static void add_counters(const gw_metered *entry, gw_meter_sums *sum)
{
    sum->cpu_s += entry->task.cpu_s + entry->stat.cpu_s - entry->stat.own_cpu_s;
    sum->faults += entry->stat.major_faults;
    sum->resident_mib += entry->stat.resident_mib;
    sum->read_mib += entry->io.read_mib;
    sum->written_mib += entry->io.written_mib;
    sum->has_io |= entry->has_io;
    sum->has_queue |= entry->task.has_queue;
}

bool gw_metered_read(gw_meter *meter, gw_metered *entry, gw_meter_sums *sum)
{
    gw_task *task = &entry->task;
    gw_proc_stat before = entry->stat;
    double at_s = sum->moment.at_s, cpu_before_s = task->seen ? task->cpu_s : -1;
    bool feeds = entry->feeds, looks = !entry->passed_over && is_worth_a_look(entry, feeds, sum);
    bool still = !entry->passed_over && entry->cpu_s == entry->looked_cpu_s;
    if (looks && !look(entry, feeds, sum->moment))
        return false;
    if (!looks && !entry->passed_over)
        gw_task_update(task, entry->cpu_s, still ? &task->queue : NULL, at_s);
    sum->seen_cpu_s += cpu_before_s >= 0 ? task->cpu_s - cpu_before_s : 0;
    entry->queued_s += task->queued_cores * sum->step_s;
    bool blocked = feeds ? read_feeder(meter, entry, looks, sum) : task->blocked;
    const gw_proc_stat *stat = &entry->stat;
    if (!feeds) {
        sum->loader_cores += task->cores;
        gw_tasks_add(&meter->loaders, task);
        entry->thread_cpu_s = stat->threads == 1 ? task->cpu_s - entry->first_cpu_s : -1;
    }
    bool reaped = stat->cpu_s - stat->own_cpu_s > before.cpu_s - before.own_cpu_s + 0.001;
    if ((looks || blocked) && read_io(meter, entry, blocked, reaped, sum) >= HEAVY_MIB_S)
        add_brief_reads(meter, entry,
                        (stat->own_system_s - before.own_system_s) / (at_s - entry->looked_s),
                        feeds, blocked, sum);
    if (feeds)
        read_main_io(entry, looks || blocked, sum);
    if (looks || still || blocked)
        entry->looked_s = at_s;
    add_counters(entry, sum);
    return true;
}

void gw_metered_free(gw_metered *entry)
{
    gw_threads_free(&entry->threads);
    gw_followed_close(&entry->files);
    gw_followed_close(&entry->main_thread);
}

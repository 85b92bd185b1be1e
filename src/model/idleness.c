#include "model/idleness.h"

#include <string.h>

/* Blocked tasks are counted at a moment, so it takes several ticks to know their share. */
static const int CHUNK_TICKS = 10;
/* A checkpoint is megabytes at the least, and stands out from logging. */
static const double LEAST_BURST_MIB = 4, LEAST_BURST_MIB_S = 2, BURST_CONTRAST = 4;
static const double HEAVY_WRITING_MIB_S = 20;
/* Loaders that keep up rest on a full queue; starved pipelines have them busy nearly always. */
static const double SATURATED = 0.7;
static const double LEAST_QUEUED_CORES = 0.25, OVERSUBSCRIBED = 1.25, THROTTLED_PCT = 30;
/* Other jobs leave it under 40% of the CPU time that it asks for. */
static const double CROWDED_OUT = 1.5;

void gw_ticks_fill(gw_ticks *restrict tick, const gw_readings *host, double at_s, double step_s,
                   double util_pct)
{
    tick->idle_s = step_s * (1 - util_pct / 100);
    tick->from_s = GW_MAX(at_s - step_s, 0);
    tick->to_s = at_s;
    tick->ticks = 1;
    tick->host.length_s = step_s;
    for (int i = 0; i < GW_HOST_METRIC_COUNT; i++) {
        bool known = gw_has(host, GW_FIRST_HOST_METRIC + i);
        tick->host.metrics[i].known_s = known ? step_s : 0;
        tick->host.metrics[i].integral = known ? step_s * host->value[GW_FIRST_HOST_METRIC + i] : 0;
    }
}

static void add(gw_ticks *restrict into, const gw_ticks *restrict from)
{
    if (!from->ticks)
        return;
    into->from_s = into->ticks ? GW_MIN(into->from_s, from->from_s) : from->from_s;
    into->to_s = GW_MAX(into->to_s, from->to_s);
    into->idle_s += from->idle_s;
    into->ticks += from->ticks;
    gw_host_sums_merge(&into->host, &from->host);
}

static void move(gw_ticks *into, gw_ticks *from)
{
    if (!from->ticks)
        return;
    add(into, from);
    *from = (gw_ticks){0};
}

double gw_usable_cores(const gw_host_sums *host)
{
    double allowed = gw_host_mean(host, GW_ALLOWED_CORES),
           quota = gw_host_mean(host, GW_QUOTA_CORES);
    return quota > 0 && (allowed == 0 || quota < allowed) ? quota : allowed;
}

static bool is_burst(const gw_host_sums *gap, const gw_host_sums *working, gw_metric metric)
{
    return gw_host_total(gap, metric) >= LEAST_BURST_MIB &&
           gw_host_mean(gap, metric) >=
               LEAST_BURST_MIB_S + BURST_CONTRAST * gw_host_mean(working, metric);
}

static bool is_short_of_cores(const gw_host_sums *host)
{
    double running = gw_host_mean(host, GW_FEEDER_CORES) + gw_host_mean(host, GW_LOADER_CORES);
    double queued = gw_host_mean(host, GW_QUEUED_CORES), usable = gw_usable_cores(host);
    double quota = gw_host_mean(host, GW_QUOTA_CORES);
    /* A quota may be shared with others, who can be the ones that exhaust it. */
    if (gw_host_mean(host, GW_THROTTLED_PCT) >= THROTTLED_PCT && running >= quota / 2)
        return true;
    return queued >= LEAST_QUEUED_CORES &&
           ((usable > 0 && running + queued >= OVERSUBSCRIBED * usable) ||
            (queued >= CROWDED_OUT * running && running + queued >= SATURATED));
}

/* CUDA waits by spinning, so CPU time up to the GPU's busy share proves nothing. */
static bool is_feeding(const gw_host_sums *host, double idle)
{
    double thread = gw_host_mean(host, GW_THREAD_CORES), beyond_spin = thread - (1 - idle);
    if (gw_host_mean(host, GW_QUEUED_CORES) > CROWDED_OUT * gw_host_mean(host, GW_FEEDER_CORES))
        return false;
    return beyond_spin >= 0.6 * idle || (thread >= 0.85 * idle && beyond_spin >= 0.15);
}

static gw_host_state judge(const gw_ticks *ticks, const gw_host_sums *working, bool is_gap)
{
    const gw_host_sums *host = &ticks->host;
    if (!gw_host_knows(host, GW_FEEDER_CORES))
        return GW_HOST_UNSEEN;
    double idle = ticks->idle_s / host->length_s;
    double written = gw_host_mean(host, GW_WRITTEN_MIB_S), read = gw_host_mean(host, GW_READ_MIB_S);
    double blocked = gw_host_mean(host, GW_BLOCKED_TASKS);
    double load = gw_host_mean(host, GW_LOADER_LOAD);
    double blocked_share = blocked / GW_MAX(gw_host_mean(host, GW_LOADER_COUNT), 1);
    gw_host_state on_files = written > read + LEAST_BURST_MIB_S ? GW_HOST_WRITING : GW_HOST_READING;

    if (is_gap && written > read && is_burst(host, working, GW_WRITTEN_MIB_S))
        return GW_HOST_WRITING;
    if (is_short_of_cores(host) && blocked_share < 0.5)
        return GW_HOST_SHORT_OF_CORES;
    if (load + blocked_share >= SATURATED)
        return blocked_share > load ? on_files : GW_HOST_LOADING;
    if (blocked_share >= GW_MAX(idle / 2, 0.15))
        return on_files;
    /* A thread that reads for itself in small pieces is by turns blocked, queued and in the kernel.
     */
    if (read >= LEAST_BURST_MIB_S / 2 &&
        blocked_share >= GW_MAX(gw_host_mean(host, GW_FEEDER_CORES) / 3, 0.1) &&
        blocked_share + gw_host_mean(host, GW_THREAD_CORES) >= SATURATED * idle && load == 0)
        return on_files;
    if (written >= HEAVY_WRITING_MIB_S + BURST_CONTRAST * read && !is_gap &&
        gw_host_mean(host, GW_THREAD_CORES) + blocked >= idle / 2)
        return GW_HOST_WRITING;
    if (is_feeding(host, idle))
        return GW_HOST_FEEDING;
    return is_gap && is_burst(host, working, GW_READ_MIB_S) ? GW_HOST_READING : GW_HOST_QUIET;
}

static void book(gw_idleness_entry *entry, const gw_ticks *ticks, double gap_idle_s)
{
    entry->from_s = entry->host.length_s > 0 ? GW_MIN(entry->from_s, ticks->from_s) : ticks->from_s;
    entry->to_s = GW_MAX(entry->to_s, ticks->to_s);
    entry->gap_idle_s += gap_idle_s;
    entry->work_idle_s += ticks->idle_s - gap_idle_s;
    gw_host_sums_merge(&entry->host, &ticks->host);
}

static void book_chunk(gw_idleness *idleness)
{
    if (!idleness->chunk.ticks)
        return;
    book(&idleness->entries[judge(&idleness->chunk, &idleness->working, false)], &idleness->chunk,
         0);
    gw_host_sums_merge(&idleness->working, &idleness->chunk.host);
    idleness->chunk = (gw_ticks){0};
}

static gw_host_state book_gap(gw_idleness *idleness, gw_ticks after)
{
    gw_ticks gap = idleness->pause;
    move(&after, &idleness->edge);
    move(&after, &idleness->pause);
    gw_host_sums working = idleness->working;
    gw_host_sums_merge(&working, &idleness->chunk.host);
    gw_host_state state = judge(&after, &working, true);
    gw_idleness_entry *entry = &idleness->entries[state];
    book(entry, &after, gap.idle_s);
    if (!entry->gap_count++)
        entry->first_gap_s = gap.from_s;
    entry->last_gap_s = gap.from_s;
    entry->gap_length_s += after.idle_s;
    return state;
}

void gw_idleness_pause(gw_idleness *idleness, const gw_ticks *tick)
{
    add(&idleness->pause, tick);
}

gw_host_state gw_idleness_work(gw_idleness *idleness, const gw_ticks *tick, gw_resumption after)
{
    if (after == GW_AFTER_GAP)
        return book_gap(idleness, *tick);
    /* The first tick of work is partly start-up. */
    if (after == GW_AFTER_LEAD) {
        idleness->pause = (gw_ticks){0};
        return GW_HOST_UNSEEN;
    }
    add(&idleness->chunk, &idleness->edge);
    move(&idleness->chunk, &idleness->pause);
    memcpy(&idleness->edge, tick, sizeof *tick);
    if (idleness->chunk.ticks >= CHUNK_TICKS)
        book_chunk(idleness);
    return GW_HOST_UNSEEN;
}

void gw_idleness_close(gw_idleness *idleness)
{
    move(&idleness->chunk, &idleness->edge);
    book_chunk(idleness);
}

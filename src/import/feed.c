#include "import/feed.h"

#include "import/fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The processes of one query are stamped within this of each other. */
static const double SAME_QUERY_S = 0.05;
static const size_t MOST_HOLDERS = 1024;

/* A sample stands for the interval that ends with it, so the first comes one interval in. */
static double next_moment(gw_feed *feed, const gw_pace *pace, gw_feed_gpu *gpu,
                          const gw_log_row *row)
{
    double expected_s = gpu->at_s + pace->interval_s;
    double at_s = row->time_s + pace->offset_s + gpu->shift_s;
    if (!pace->use_times || !row->has_time) {
        at_s = expected_s;
    } else if (expected_s >= at_s && expected_s <= at_s + 2 * pace->resolution_s) {
        at_s = GW_MIN(expected_s, at_s + pace->resolution_s);
    } else if (at_s < gpu->at_s - SAME_QUERY_S) {
        feed->steps_back += gpu->moments > 0;
        gpu->shift_s += expected_s - at_s;
        at_s = expected_s;
    }
    gpu->moments++;
    return gpu->at_s = GW_MAX(at_s, gpu->at_s);
}

static void add_up(const gw_feed_gpu *gpu, gw_metric metric, gw_readings *all)
{
    for (size_t i = 0; i < gpu->holder_count; i++) {
        const gw_readings *readings = &gpu->holders[i].readings;
        bool is_none = gpu->blank_is_idle && readings->reason[metric] &&
                       (metric == GW_UTIL_PCT || gpu->vacant);
        if (gw_has(readings, metric) || is_none)
            gw_set(all, metric,
                   GW_MIN(gw_value_or(all, metric, 0) + gw_value_or(readings, metric, 0),
                          gw_metrics[metric].max));
    }
}

static void end_moment(gw_feed *feed, size_t position)
{
    gw_feed_gpu *gpu = &feed->gpus[position];
    if (!gpu->holder_count)
        return;
    gw_readings all = {0};
    add_up(gpu, GW_MEMORY_USED_MIB, &all);
    add_up(gpu, GW_UTIL_PCT, &all);
    add_up(gpu, GW_MEMORY_UTIL_PCT, &all);
    gw_timeline_add_sample(feed->timeline, &(gw_sample){.gpu = position,
                                                        .at_s = gpu->at_s,
                                                        .readings = &all,
                                                        .holders = gpu->holders,
                                                        .holder_count = gpu->holder_count});
    gpu->holder_count = 0;
}

static bool starts_moment(const gw_feed_gpu *gpu, const gw_log_row *row)
{
    double step_s = fabs(row->time_s - gpu->moment_time_s);
    if (!gpu->holder_count || gpu->holder_count == MOST_HOLDERS || row->after_header ||
        row->vacant || gpu->vacant || (row->has_time && step_s > SAME_QUERY_S))
        return true;
    /* With no GPU column, one process on two GPUs has two rows at one time. */
    if (row->has_time && step_s == 0 && !gw_row_has_id(row))
        return false;
    for (size_t i = 0; i < gpu->holder_count; i++)
        if (gpu->holders[i].pid == GW_MAX(row->pid, 0))
            return true;
    return false;
}

/* gpustat lists these among the others, and gives no type. */
static bool is_desktop(gw_cell command)
{
    const char *slash = command.size ? memrchr(command.at, '/', command.size) : NULL;
    return gw_is_named(slash ? gw_trimmed(slash + 1, command.at + command.size) : command,
                       "x xorg xwayland gnome-shell kwin kwin_x11 kwin_wayland plasmashell compiz "
                       "cinnamon xfwm4 sddm-greeter gnome-remote-desktop-daemon chrome firefox");
}

/* Windows lists every window as C+G; a simulator that computes and draws holds far more. */
static gw_holder holder_of(const gw_log_row *row)
{
    gw_holder holder = {GW_MAX(row->pid, 0), row->readings};
    bool is_large = gw_value_or(&row->readings, GW_MEMORY_USED_MIB, 0) >= GW_DESKTOP_MIB;
    bool draws =
        row->only_draws || (row->also_draws && !is_large) || is_desktop(row->text[GW_TEXT_PROCESS]);
    gw_set(&holder.readings, GW_OWNER, draws ? GW_OWNER_DISPLAY : GW_OWNER_JOB);
    return holder;
}

static void name_process(gw_timeline *timeline, const gw_holder *holder, gw_cell name)
{
    gw_process *process = holder->pid ? gw_timeline_process(timeline, holder->pid, 0) : NULL;
    if (process && process->owner != GW_OWNER_JOB)
        process->owner = gw_owner_of(holder);
    if (process && !process->command && name.size)
        process->command = strndup(name.at, GW_MIN(name.size, sizeof timeline->command));
}

static void add_process_row(gw_feed *feed, const gw_pace *pace, size_t position,
                            const gw_log_row *row)
{
    gw_timeline *timeline = feed->timeline;
    gw_feed_gpu *gpu = &feed->gpus[position];
    if (starts_moment(gpu, row)) {
        end_moment(feed, position);
        next_moment(feed, pace, gpu, row);
        gpu->moment_time_s = row->time_s;
    }
    gpu->vacant = row->vacant;
    gpu->blank_is_idle = row->blank_is_idle;
    if (!gw_reserve(&gpu->holders, &gpu->holder_capacity, gpu->holder_count + 1, sizeof(gw_holder)))
        return;
    gw_holder *holder = &gpu->holders[gpu->holder_count++];
    *holder = holder_of(row);
    if (!gw_timeline_admits(timeline, &(double){gpu->at_s}))
        return;
    timeline->gpus[position]->process_rows++;
    if (gw_has(&row->readings, GW_MEMORY_USED_MIB))
        gw_stat_add(&timeline->gpus[position]->process_memory_mib,
                    row->readings.value[GW_MEMORY_USED_MIB]);
    name_process(timeline, holder, row->text[GW_TEXT_PROCESS]);
}

void gw_feed_row(gw_feed *feed, const gw_pace *pace, size_t position, const gw_log_row *row)
{
    if (row->of_process) {
        add_process_row(feed, pace, position, row);
        return;
    }
    if (row->util_stands_in)
        feed->timeline->stated[position].util_stands_in = true;
    const gw_readings *readings = &row->readings;
    gw_readings derived;
    if (gw_has(readings, GW_MEMORY_FREE_MIB)) {
        derived = *readings;
        readings = &derived;
        const double *value = derived.value;
        if (!gw_has(readings, GW_MEMORY_USED_MIB) && gw_has(readings, GW_MEMORY_TOTAL_MIB))
            gw_set(&derived, GW_MEMORY_USED_MIB,
                   value[GW_MEMORY_TOTAL_MIB] - value[GW_MEMORY_FREE_MIB]);
        else if (!gw_has(readings, GW_MEMORY_TOTAL_MIB) && gw_has(readings, GW_MEMORY_USED_MIB))
            gw_set(&derived, GW_MEMORY_TOTAL_MIB,
                   value[GW_MEMORY_USED_MIB] + value[GW_MEMORY_FREE_MIB]);
    }
    double at_s = next_moment(feed, pace, &feed->gpus[position], row);
    gw_timeline_add_sample(feed->timeline,
                           &(gw_sample){.gpu = position, .at_s = at_s, .readings = readings});
}

void gw_feed_process(gw_feed *feed, const gw_pace *pace, int position, const gw_log_row *row)
{
    gw_timeline *timeline = feed->timeline;
    bool timed = pace->use_times && row->has_time;
    double at_s = timed ? GW_MAX(row->time_s + pace->offset_s, 0) : 0;
    if (timed && !gw_timeline_admits(timeline, &at_s))
        return;
    gw_holder holder = holder_of(row);
    name_process(timeline, &holder, row->text[GW_TEXT_PROCESS]);
    if (position >= 0)
        gw_timeline_add_holders(timeline, &(gw_sample){.gpu = (size_t)position,
                                                       .at_s = at_s,
                                                       .holders = &holder,
                                                       .holder_count = 1});
}

static bool is_constant(gw_metric metric)
{
    return metric == GW_MEMORY_TOTAL_MIB || metric == GW_POWER_LIMIT_W ||
           metric == GW_MAX_SM_CLOCK_MHZ || metric == GW_MAX_LINK_GEN ||
           metric == GW_MAX_LINK_WIDTH;
}

/* The rules on SM and tensor activity hold these against the utilisation of the same rows. */
static void lend_effort(gw_effort *effort, gw_metric metric, const gw_readings *readings,
                        double step_s)
{
    gw_weighted *sums[GW_METRIC_COUNT] = {[GW_SM_ACTIVE_PCT] = &effort->sm_pct,
                                          [GW_TENSOR_PCT] = &effort->tensor_pct,
                                          [GW_FP32_PCT] = &effort->fp32_pct,
                                          [GW_DRAM_PCT] = &effort->dram_pct};
    if (!sums[metric] || !gw_has(readings, GW_UTIL_PCT))
        return;
    sums[metric]->length_s += step_s;
    sums[metric]->integral += step_s * readings->value[metric];
    sums[metric]->busy_s += step_s * readings->value[GW_UTIL_PCT] / 100;
}

void gw_feed_lend(gw_feed *feed, const gw_pace *pace, size_t position, const gw_log_row *row,
                  bool series)
{
    const gw_timeline *timeline = feed->timeline;
    gw_stat *stats = timeline->gpus[position]->stats;
    uint64_t *lent = &feed->gpus[position].lent;
    gw_plot *plot = timeline->gpus[position]->plot;
    double at_s = row->time_s + pace->offset_s;
    bool placed = pace->use_times && row->has_time && gw_timeline_admits(timeline, &at_s);
    if (timeline->window.chosen)
        series &= placed;
    /* These two are judged by their course, which a mean cannot stand in for. */
    uint64_t offered = row->readings.known & ~(1ULL << GW_UTIL_PCT | 1ULL << GW_MEMORY_USED_MIB);
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++) {
        if (!(offered >> metric & 1) || (!series && !is_constant(metric)) ||
            (stats[metric].count && !(*lent >> metric & 1)))
            continue;
        *lent |= UINT64_C(1) << metric;
        gw_stat_add(&stats[metric], row->readings.value[metric]);
        lend_effort(&timeline->gpus[position]->effort, metric, &row->readings, pace->interval_s);
        if (plot && placed)
            gw_plot_add_lent(plot, metric, at_s, pace->interval_s, row->readings.value[metric]);
    }
}

void gw_feed_flush(gw_feed *feed)
{
    for (size_t i = 0; i < GW_MAX_GPUS; i++) {
        end_moment(feed, i);
        free(feed->gpus[i].holders);
        feed->gpus[i].holders = NULL;
        feed->gpus[i].holder_capacity = 0;
    }
}

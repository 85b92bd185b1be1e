#include "import/feed.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The processes of one query are stamped within this of each other. */
static const double SAME_QUERY_S = 0.05;
static const size_t MOST_HOLDERS = 1024;

void gw_copy_cell(char *to, size_t size, gw_cell cell)
{
    snprintf(to, size, "%.*s", (int)GW_MIN(cell.size, size), cell.size ? cell.at : "");
}

/* A sample stands for the interval that ends with it, so the first comes one interval in. */
static double next_moment(gw_feed *feed, gw_feed_gpu *gpu, double time_s, bool has_time)
{
    double interval_s = feed->timeline->interval_s, expected_s = gpu->at_s + interval_s;
    double at_s = time_s - feed->origin_s + interval_s + gpu->shift_s;
    if (!feed->use_times || !has_time) {
        at_s = expected_s;
    } else if (at_s < gpu->at_s - SAME_QUERY_S) {
        feed->steps_back += gpu->moments > 0;
        gpu->shift_s += expected_s - at_s;
        at_s = expected_s;
    }
    gpu->moments++;
    return gpu->at_s = GW_MAX(at_s, gpu->at_s);
}

static void end_moment(gw_feed *feed, size_t position)
{
    gw_feed_gpu *gpu = &feed->gpus[position];
    if (!gpu->holder_count)
        return;
    gw_readings all = {0};
    double memory_mib = 0;
    for (size_t i = 0; i < gpu->holder_count; i++) {
        const gw_readings *readings = &gpu->holders[i].readings;
        if (gw_has(readings, GW_MEMORY_USED_MIB))
            gw_set(&all, GW_MEMORY_USED_MIB, memory_mib += readings->value[GW_MEMORY_USED_MIB]);
    }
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
        (row->has_time && step_s > SAME_QUERY_S))
        return true;
    /* With no GPU column, one process on two GPUs has two rows at one time. */
    if (row->has_time && step_s == 0)
        return false;
    for (size_t i = 0; i < gpu->holder_count; i++)
        if (gpu->holders[i].pid == GW_MAX(row->pid, 0))
            return true;
    return false;
}

static void add_process_row(gw_feed *feed, size_t position, const gw_log_row *row)
{
    gw_timeline *timeline = feed->timeline;
    gw_feed_gpu *gpu = &feed->gpus[position];
    if (starts_moment(gpu, row)) {
        end_moment(feed, position);
        next_moment(feed, gpu, row->time_s, row->has_time);
        gpu->moment_time_s = row->time_s;
    }
    timeline->gpus[position]->process_rows++;
    if (gw_has(&row->readings, GW_MEMORY_USED_MIB))
        gw_stat_add(&timeline->gpus[position]->process_memory_mib,
                    row->readings.value[GW_MEMORY_USED_MIB]);
    if (gw_reserve(&gpu->holders, &gpu->holder_capacity, gpu->holder_count + 1,
                   sizeof(gw_holder))) {
        gw_holder *holder = &gpu->holders[gpu->holder_count++];
        *holder = (gw_holder){GW_MAX(row->pid, 0), row->readings};
        gw_set(&holder->readings, GW_OWNER, GW_OWNER_JOB);
    }
    gw_process *process = row->pid > 0 ? gw_timeline_process(timeline, row->pid, 0) : NULL;
    gw_cell name = row->text[GW_TEXT_PROCESS];
    if (process)
        process->owner = GW_OWNER_JOB;
    if (process && !process->command && name.size)
        process->command = strndup(name.at, GW_MIN(name.size, sizeof timeline->command));
}

void gw_feed_row(gw_feed *feed, size_t position, const gw_log_row *row)
{
    feed->rows++;
    if (feed->timeline->source == GW_SOURCE_APPS_LOG) {
        add_process_row(feed, position, row);
        return;
    }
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
    double at_s = next_moment(feed, &feed->gpus[position], row->time_s, row->has_time);
    gw_timeline_add_sample(feed->timeline,
                           &(gw_sample){.gpu = position, .at_s = at_s, .readings = readings});
}

void gw_feed_finish(gw_feed *feed)
{
    for (size_t i = 0; i < feed->timeline->gpu_count; i++) {
        end_moment(feed, i);
        free(feed->gpus[i].holders);
        feed->gpus[i].holders = NULL;
    }
}

#include "model/plot.h"

#include <math.h>
#include <stdlib.h>

/* A metric that is read less often than the others stands for up to this long. */
static const double LONGEST_HOLD_S = 15;
/* The host is read with every tick, so a step this much longer than the last is a hole. */
static const double HOST_HOLE_STEPS = 10;

static const gw_metric GPU_METRICS[] = {GW_SM_ACTIVE_PCT, GW_MEMORY_USED_MIB, GW_POWER_W,
                                        GW_SM_CLOCK_MHZ, GW_TEMPERATURE_C};
static const gw_metric HOST_METRICS[] = {GW_FEEDER_CORES, GW_LOADER_CORES, GW_QUEUED_CORES,
                                         GW_READ_MIB_S, GW_WRITTEN_MIB_S};

void gw_plot_merge(gw_plot_point *into, const gw_plot_point *later)
{
    double known_s = (double)into->known_s + later->known_s;
    double share = known_s > 0 ? later->known_s / known_s : 0.5;
    into->mean = (float)(into->mean + share * (later->mean - into->mean));
    into->min = GW_MIN(into->min, later->min);
    into->max = GW_MAX(into->max, later->max);
    into->to_s = GW_MAX(into->to_s, later->to_s);
    into->known_s = (float)known_s;
}

static bool share_a_cell(const gw_plot_line *line, const gw_plot_point *a, const gw_plot_point *b)
{
    return line->cell_s > 0 && floor(a->from_s / line->cell_s) == floor(b->from_s / line->cell_s);
}

void gw_plot_shrink(gw_plot_line *line, size_t most)
{
    while (line->count > most) {
        line->cell_s = line->cell_s > 0 ? 2 * line->cell_s : 1.0 / 64;
        size_t kept = 1;
        for (size_t i = 1; i < line->count; i++) {
            if (share_a_cell(line, &line->points[kept - 1], &line->points[i]))
                gw_plot_merge(&line->points[kept - 1], &line->points[i]);
            else
                line->points[kept++] = line->points[i];
        }
        line->count = kept;
    }
}

static void add_point(gw_plot_line *line, double from_s, double to_s, double value)
{
    if (!gw_reserve(&line->points, &line->capacity, GW_MIN(line->count + 1, GW_PLOT_POINTS),
                    sizeof *line->points))
        return;
    gw_plot_point *last = &line->points[line->count ? line->count - 1 : 0];
    if (line->count &&
        (from_s < last->to_s || (!line->broken && from_s - last->to_s < LONGEST_HOLD_S)))
        from_s = last->to_s;
    from_s = GW_MAX(from_s, 0);
    to_s = GW_MAX(to_s, from_s);
    line->broken = false;
    gw_plot_point point = {(float)from_s, (float)to_s,  (float)value,
                           (float)value,  (float)value, (float)(to_s - from_s)};
    if (line->count && (share_a_cell(line, last, &point) || point.from_s == last->from_s)) {
        gw_plot_merge(last, &point);
        return;
    }
    gw_plot_shrink(line, GW_PLOT_POINTS - 1);
    line->points[line->count++] = point;
}

static void add_reading(gw_plot_line *line, double at_s, double step_s, const gw_readings *readings,
                        gw_metric metric)
{
    if (gw_has(readings, metric))
        add_point(line, at_s - step_s, at_s, readings->value[metric]);
    else if (readings->reason[metric] != GW_NOT_READ)
        line->broken = true;
}

static void add_utilisation(gw_plot_line *line, const gw_sample *sample, double step_s,
                            const gw_readings *share)
{
    if (!gw_has(share, GW_UTIL_PCT)) {
        line->broken = true;
        return;
    }
    double pct = share->value[GW_UTIL_PCT], device_pct = sample->readings->value[GW_UTIL_PCT];
    size_t parts = sample->finer_count && device_pct > 0 ? sample->finer_count : 1;
    double part_s = step_s / (double)parts;
    for (size_t i = 0; i < parts; i++) {
        double to_s = sample->at_s - (double)(parts - 1 - i) * part_s;
        add_point(line, to_s - part_s, to_s,
                  parts > 1 ? sample->finer_pct[i] * pct / device_pct : pct);
    }
}

static void advance(gw_plot *plot, double at_s, double step_s)
{
    static const double ROUNDING_S = 1e-6;
    if (at_s - step_s > plot->last_s + ROUNDING_S)
        for (size_t i = 0; i < GW_PLOT_LINE_COUNT; i++)
            plot->lines[i].broken = true;
    plot->last_s = GW_MAX(plot->last_s, at_s);
}

void gw_plot_add_gpu(gw_plot *plot, const gw_sample *sample, double step_s)
{
    advance(plot, sample->at_s, step_s);
    add_utilisation(&plot->lines[GW_UTIL_PCT], sample, step_s, sample->readings);
    for (size_t i = 0; i < GW_COUNT(GPU_METRICS); i++)
        add_reading(&plot->lines[GPU_METRICS[i]], sample->at_s, step_s, sample->readings,
                    GPU_METRICS[i]);
}

void gw_plot_add_job(gw_plot *plot, const gw_sample *sample, double step_s, const gw_readings *job)
{
    add_utilisation(&plot->lines[GW_PLOT_LINE_JOB_UTIL], sample, step_s, job);
}

void gw_plot_add_lent(gw_plot *plot, gw_metric metric, double at_s, double step_s, double value)
{
    for (size_t i = 0; i < GW_COUNT(GPU_METRICS); i++)
        if (metric == GPU_METRICS[i])
            add_point(&plot->lines[metric], at_s - step_s, at_s, value);
}

void gw_plot_add_host(gw_plot *plot, double at_s, const gw_readings *readings)
{
    double step_s = GW_MAX(at_s - plot->last_s, 0);
    if (plot->step_s > 0 && step_s > GW_MAX(HOST_HOLE_STEPS * plot->step_s, LONGEST_HOLD_S))
        step_s = plot->step_s;
    plot->step_s = plot->last_s > 0 ? at_s - plot->last_s : 0;
    advance(plot, at_s, step_s);
    for (size_t i = 0; i < GW_COUNT(HOST_METRICS); i++)
        add_reading(&plot->lines[HOST_METRICS[i]], at_s, step_s, readings, HOST_METRICS[i]);
}

void gw_plot_free(gw_plot *plot)
{
    while (plot) {
        gw_plot *next = plot->next;
        for (size_t i = 0; i < GW_PLOT_LINE_COUNT; i++)
            free(plot->lines[i].points);
        free(plot);
        plot = next;
    }
}

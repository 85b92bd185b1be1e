/* Readings over time, for drawing. Only a timeline that was asked for plots keeps them. */
#ifndef GW_PLOT_H
#define GW_PLOT_H

#include "model/metric.h"

enum {
    GW_PLOT_POINTS = 4096,
    GW_PLOT_LINE_JOB_UTIL = GW_METRIC_COUNT, /* the job's share; every other line is a metric */
    GW_PLOT_LINE_COUNT,
};

/* One sample, or neighbours that were merged. */
typedef struct {
    float from_s, to_s;
    float min, mean, max;
    float known_s; /* how much of the stretch the samples cover */
} gw_plot_point;

void gw_plot_merge(gw_plot_point *into, const gw_plot_point *later);

/* In order of time. Nothing is known between one point's end and the next one's start. Every sample
 * is a point until there are too many; then those that begin in the same `cell_s` merge. */
typedef struct {
    gw_plot_point *points;
    size_t count, capacity;
    double cell_s;
    bool broken; /* by a hole or a failed reading, since the last point */
} gw_plot_line;

/* Merges neighbours until at most `most` are left, which is 2 or more. */
void gw_plot_shrink(gw_plot_line *line, size_t most);

/* The lines of one GPU, or of the host's side of one task. */
typedef struct gw_plot {
    gw_plot_line lines[GW_PLOT_LINE_COUNT];
    double last_s, step_s;
    double offset_s;            /* added to a point's times, gives the timeline's */
    const struct gw_plot *host; /* a GPU's: the task that fed it; may be NULL */
    struct gw_plot *next;       /* a host's: the next task's */
} gw_plot;

/* Frees those that follow it too. */
void gw_plot_free(gw_plot *plot);

/* The readings stand for the `step_s` seconds up to their time. Without memory they are dropped. */
void gw_plot_add_gpu(gw_plot *plot, const gw_sample *sample, double step_s);
void gw_plot_add_job(gw_plot *plot, const gw_sample *sample, double step_s, const gw_readings *job);
/* One reading, from another log than the GPU's samples. */
void gw_plot_add_lent(gw_plot *plot, gw_metric metric, double at_s, double step_s, double value);
void gw_plot_add_host(gw_plot *plot, double at_s, const gw_readings *readings);

#endif

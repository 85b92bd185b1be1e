/* A plot's line as SVG, and as data for timelines.js. That script redraws in the same way. */
#ifndef GW_HTML_CURVE_H
#define GW_HTML_CURVE_H

#include "model/plot.h"

#include <stdio.h>

/* The viewBox of every chart. */
enum {
    GW_CHART_WIDTH = 1000,
    GW_CHART_HEIGHT = 100
};

typedef struct {
    const gw_plot_line *line;
    double offset_s;
    double axis_s, top; /* at the right edge, and at the upper */
    size_t most_points; /* about; fewer make a smaller page */
} gw_curve;

/* The mean as a line, with the area under it if `filled`, and a band from minimum to maximum. */
void gw_curve_draw(const gw_curve *curve, bool filled, FILE *out);

/* The chart's ground, which lets hatching through where the line has no data before `end_s`.
 * Returns whether there is such a hole. */
bool gw_curve_draw_ground(const gw_curve *curve, double end_s, FILE *out);

/* The values are multiples of `quantum`. */
void gw_curve_encode(const gw_curve *curve, double quantum, FILE *out);

/* The mean, minimum and maximum of the whole line, which has points. */
gw_plot_point gw_line_whole(const gw_plot_line *line);

/* Fills `into` with the range and the mean of one line of several plots. False without memory. */
bool gw_lines_summarise(const gw_plot *const *plots, size_t count, int line, double axis_s,
                        gw_plot_line *into);

#endif

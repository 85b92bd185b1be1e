/* What the timelines show: a panel for each kind of reading, with a row for each GPU or host. */
#ifndef GW_HTML_PANELS_H
#define GW_HTML_PANELS_H

#include "html/parts.h"
#include "html/rows.h"

enum {
    GW_PANEL_COUNT = 7
};

/* One run's timelines. */
typedef struct {
    const gw_html_run *run;
    gw_chart_rows gpus, hosts;
    double axis_s;
    double tops[GW_PANEL_COUNT]; /* the upper edge of each panel; 0 if it has no data */
    int lanes;                   /* for findings; blank ones keep two runs level */
    size_t most_points;          /* of each line, for zooming */
} gw_chart;

/* Sets `tops` and `lanes` from the rows. */
void gw_chart_measure(gw_chart *chart);

void gw_chart_write(const gw_chart *chart, FILE *out);

#endif

/* Which GPUs and hosts get a row in the timelines. Those left over share one. */
#ifndef GW_HTML_ROWS_H
#define GW_HTML_ROWS_H

#include "diagnose/diagnose.h"

enum {
    GW_MOST_ROWS = 16
};

typedef struct {
    gw_phrase label;
    const gw_plot *plot;
    const gw_gpu *gpu;   /* if it is one GPU's */
    const gw_plot *host; /* of a GPU's row: the host's row that goes with it */
    uint64_t findings;   /* a bit for each that is about it */
    bool shared;         /* other jobs worked on it too */
} gw_chart_row;

typedef struct {
    gw_chart_row items[GW_MOST_ROWS];
    size_t count;
    gw_plot *summary; /* the last row's, if it stands for several */
} gw_chart_rows;

/* The job's GPUs. If it had none, those that it could have had. */
void gw_html_job_gpus(const gw_diagnosis *diagnosis, bool ours[GW_MAX_TEAM_GPUS]);

/* As the text report has it: a run's utilisation is weighted by time, and the rest by samples. */
double gw_html_mean(const gw_timeline *timeline, const gw_gpu *gpu, gw_metric metric);

/* Narrows `chosen` to at most `most`, those that findings single out first. */
void gw_html_narrow(const gw_diagnosis *diagnosis, bool chosen[GW_MAX_TEAM_GPUS], size_t most);

/* The caller frees both summaries with gw_plot_free(), also after a failure for want of memory. */
bool gw_chart_rows_of(const gw_diagnosis *diagnosis, gw_chart_rows *gpus, gw_chart_rows *hosts);

#endif

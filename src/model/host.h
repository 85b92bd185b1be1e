/* The host's side of a job, over the whole run. */
#ifndef GW_MODEL_HOST_H
#define GW_MODEL_HOST_H

#include "model/plot.h"
#include "model/series.h"

/* Host readings summed over time. All zeros is empty. */
typedef struct {
    double length_s;
    struct {
        double known_s, integral;
    } metrics[GW_HOST_METRIC_COUNT];
} gw_host_sums;

void gw_host_sums_add(gw_host_sums *sums, const gw_readings *host, double step_s);
void gw_host_sums_merge(gw_host_sums *into, const gw_host_sums *from);
bool gw_host_knows(const gw_host_sums *sums, gw_metric metric);
/* Both are 0 for a metric that was never read. */
double gw_host_mean(const gw_host_sums *sums, gw_metric metric);
double gw_host_total(const gw_host_sums *sums, gw_metric metric);

/* A file that the job read or wrote while its GPU waited. */
typedef struct {
    char path[200];
    char file_system[32]; /* "" if unknown */
    unsigned votes;
} gw_storage;

typedef struct {
    double last_s;
    int oom_kills;
    gw_host_sums sums;
    gw_stat stats[GW_HOST_METRIC_COUNT];
    gw_series written_mib_s;
    gw_storage read, written; /* on the file system that was seen most */
    gw_plot *plot;            /* see model/plots.h; the timeline frees it */
} gw_host;

void gw_host_add(gw_host *host, double at_s, const gw_readings *readings);
void gw_host_add_storage(gw_storage *known, const gw_storage *seen);

static inline const gw_stat *gw_host_stat(const gw_host *host, gw_metric metric)
{
    return &host->stats[metric - GW_FIRST_HOST_METRIC];
}

#endif

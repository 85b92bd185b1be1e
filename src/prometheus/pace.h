/* Turns counts of samples into time, at whatever interval each target was scraped. */
#ifndef GW_PROMETHEUS_PACE_H
#define GW_PROMETHEUS_PACE_H

#include "prometheus/counters.h"

/* The first columns of a sheet of GPUs' series. */
enum {
    GW_COLUMN_SAMPLES,
    GW_COLUMN_INTERVAL_S,
    GW_PACE_COLUMNS
};

/* Fills in the interval wherever there is a count and the target has two samples to show it.
 * `matchers` select the series that were counted. */
bool gw_find_intervals(gw_sheet *sheet, gw_prometheus *prometheus, const char *matchers);

/* The time that a line's samples in a step stand for; 0 if it has none. */
double gw_sampled_s(const gw_sheet *sheet, const gw_line *line, int step);

/* Reads which GPUs serve saw each job on, into a sheet of GW_PACE_COLUMNS, and then its counters.
 * `matchers` are as for gw_counters_read(). */
bool gw_read_served(gw_sheet *gpus, gw_counters *counters, gw_prometheus *prometheus,
                    const char *matchers);

#endif

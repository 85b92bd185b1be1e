/* What `gpuwhy serve`'s counters gained in each step, through resets, holes and replicas. */
#ifndef GW_COUNTERS_H
#define GW_COUNTERS_H

#include "prometheus/sheet.h"

/* A sheet of counters has a line for each host, job and cause. */
enum {
    GW_COUNTER_GAIN,
    GW_COUNTER_RESUMES, /* 1 if it went on from its last value, so nothing was missed */
    GW_COUNTER_LAST,
    GW_COUNTER_RESETS,
    /* From the samples themselves, where the two above leave doubt. */
    GW_COUNTER_FIRST,
    GW_COUNTER_WITHIN,
    GW_COUNTER_SAMPLES,
    GW_COUNTER_COLUMNS
};

/* A tenure is one job on one host. */
enum {
    GW_TENURE_SEEN_S, /* GPU-seconds for which it was scraped; the caller fills these two */
    GW_TENURE_GPUS,
    GW_TENURE_GAIN_S,
    GW_TENURE_JOULES,
    GW_TENURE_UNBROKEN, /* 1 if its counters miss nothing between the step before and this one */
    GW_TENURE_RESETS,
    GW_TENURE_COUNTED,   /* 1 if they have a value */
    GW_TENURE_OPENING_S, /* the sum of its counters, when first seen */
    GW_TENURE_COLUMNS
};

typedef struct {
    gw_sheet seconds, joules, tenures;
} gw_counters;

gw_counters gw_counters_over(const gw_grid *grid);

/* `matchers` narrow the series, as in `,hpc_job="7"`. */
bool gw_counters_read(gw_counters *counters, gw_prometheus *prometheus, const char *matchers);

void gw_counters_free(gw_counters *counters);

#endif

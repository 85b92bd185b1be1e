/* When a GPU worked and when it waited, accumulated at full resolution in fixed memory. */
#ifndef GW_ACTIVITY_H
#define GW_ACTIVITY_H

#include "model/idleness.h"

enum {
    GW_KEPT_GAPS = 64,
    GW_GAP_CLASSES = 24,
};

/* Memory in use that counts as held. The smallest bare context on record takes 107 MiB. */
#define GW_CONTEXT_MIB 100.0
/* A desktop, or the driver's own reserve in older logs, can take this much with no job at all. */
#define GW_DESKTOP_MIB 1024.0

/* A stretch of the run. Its lengths count observed time only, so holes are left out. */
typedef struct {
    double from_s, to_s;
    double length_s;
    double busy_s;            /* the integral of utilisation */
    double held_s;            /* with at least a context's memory */
    double large_s;           /* with more than a desktop's memory */
    double work_before_s;     /* gaps only: the working time that came before */
    gw_host_state host_state; /* gaps only: what it was booked to */
} gw_stretch;

void gw_stretch_extend(gw_stretch *stretch, const gw_stretch *more);

/* Gaps whose lengths lie within a factor of two. */
typedef struct {
    size_t count;
    double length_s, first_s, last_s;
} gw_gap_class;

/* The run split into lead, work, gaps and tail, at one threshold of utilisation. */
typedef struct {
    gw_stretch lead, work, gaps;
    gw_stretch tail; /* idle until now; the whole run if there was no work */
    size_t gap_count, kept_count;
    gw_stretch kept[GW_KEPT_GAPS]; /* the longest gaps, in no order */
    gw_gap_class classes[GW_GAP_CLASSES];
    gw_idleness idleness;
} gw_rhythm;

/* All zeros is an empty activity. */
typedef struct {
    gw_stretch whole; /* of the samples that have a utilisation */
    uint64_t samples;
    double peak_util_pct;
    /* A job's level is known only at its end, so both are kept: `faint` takes any utilisation for
     * work, `strong` overlooks the blips in a busy job's pauses. */
    gw_rhythm faint, strong;
    gw_series util_pct, memory_mib;
    gw_stat memory;
} gw_activity;

/* Adds GW_UTIL_PCT and GW_MEMORY_USED_MIB of `share`, which is the sample's readings or a part of
 * them. They stand for the `step_s` seconds up to the sample's time. */
void gw_activity_add(gw_activity *activity, const gw_sample *sample, double step_s,
                     const gw_readings *share, bool held);

/* Utilisation at or below this is a pause in a busy job. */
#define GW_PAUSE_PCT 10.0

#endif

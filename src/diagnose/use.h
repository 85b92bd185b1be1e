/* How the job used each GPU: the facts that the rules decide on. */
#ifndef GW_USE_H
#define GW_USE_H

#include "model/timeline.h"

typedef enum {
    GW_NOT_THE_JOBS,
    GW_MAYBE_THE_JOBS,    /* in use, and the driver does not say by whom */
    GW_PROBABLY_THE_JOBS, /* as above, but the use ended with the job */
    GW_THE_JOBS,
} gw_claim;

typedef struct {
    const gw_gpu *gpu;
    gw_claim claim;
    const gw_activity *activity;
    bool inseparable;       /* the job's work cannot be told from others' */
    bool cut;               /* its task's recording stops while the job goes on */
    bool glimpsed;          /* and so early that its pace may not be the job's */
    const char *unmeasured; /* why the rest of this is missing, or NULL */

    const gw_rhythm *rhythm;
    /* These four are the whole. In a log, their `held_s` is above the GPU's empty level. */
    gw_stretch lead, work, gaps, tail;
    gw_idleness idleness; /* of the work and the gaps */
    double held_s;
    double span_s;    /* the job's time: in a log, less an empty GPU's lead and tail */
    double level_pct; /* mean utilisation during work */
    size_t stall_count;
    double stall_s, period_s; /* of the typical gap */

    bool works;
    bool idle;       /* holds memory and does next to nothing */
    bool stalls;     /* its gaps recur */
    bool long_pause; /* it holds memory through one or two long gaps */
    bool crowded;    /* others' work takes enough of it to look like gaps or low use */
    bool maybe_desktop;
} gw_use;

static inline bool gw_is_ours(const gw_use *use)
{
    return use->claim >= GW_PROBABLY_THE_JOBS;
}

static inline double gw_idle_s(const gw_stretch *stretch)
{
    return GW_MAX(stretch->length_s - stretch->busy_s, 0);
}

/* From first work to last. */
static inline double gw_paced_s(const gw_use *use)
{
    return use->work.length_s + use->gaps.length_s;
}

static inline double gw_paced_pct(const gw_use *use)
{
    return 100 * (use->work.busy_s + use->gaps.busy_s) / gw_paced_s(use);
}

static inline bool gw_mostly_waits_on(const gw_use *use, gw_host_state state)
{
    const gw_idleness_entry *entry = &use->idleness.entries[state];
    return entry->gap_idle_s + entry->work_idle_s >
           (gw_idle_s(&use->work) + gw_idle_s(&use->gaps)) / 2;
}

/* Fills one use for each GPU of the timeline. `ordinals` are the job's, by position. */
void gw_assess(const gw_timeline *timeline, const gw_ordinal *ordinals, gw_use *uses);

#endif

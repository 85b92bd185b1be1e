/* What changed between two runs of a job, and whether the gain that the first predicted came. */
#ifndef GW_COMPARE_H
#define GW_COMPARE_H

#include "diagnose/diagnose.h"

typedef struct {
    const char *cause;
    double gpu_s[2], share[2];     /* before and after */
    const gw_finding *findings[2]; /* NULL where it was not one */
} gw_change;

typedef enum {
    GW_GAIN_UNKNOWN, /* nothing was predicted, or nothing can be measured */
    GW_GAIN_CAME,
    GW_GAIN_PARTLY,
    GW_GAIN_MISSING,
} gw_gain;

typedef struct {
    const gw_diagnosis *runs[2];
    gw_change changes[2 * (GW_MAX_FINDINGS + 4)];
    size_t change_count;
    const gw_finding *target; /* the first finding before that predicted a gain, or NULL */
    /* Where the runs did different amounts of work, the gain is that of the working share. */
    bool by_duration;
    double speedup; /* 0 if unknown */
    gw_gain gain;
    char verdict[512];
} gw_comparison;

void gw_compare(const gw_diagnosis *before, const gw_diagnosis *after, gw_comparison *comparison);

/* "new", "gone" or "remains"; "not checked" or "not checked before" where one run could not show
 * the finding; "" if neither has it. */
const char *gw_change_status(const gw_comparison *comparison, const gw_change *change);

#endif

/* A fleet's waste, ranked. The report is JSON, from which the other forms are written. */
#ifndef GW_RANK_H
#define GW_RANK_H

#include "fleet/fleet.h"

typedef enum {
    GW_BY_JOB,
    GW_BY_USER,
    GW_BY_CAUSE,
    GW_BY_NODE,
    GW_BY_COUNT
} gw_grouping;

extern const char *const gw_grouping_names[GW_BY_COUNT];

typedef struct {
    gw_grouping by;
    double per_gpu_h, per_kwh; /* prices; NaN if not given */
    char currency[16];
    bool redact;
} gw_ranking;

/* A new reference, or NULL without memory. docs/fleet.md describes it. */
json_t *gw_fleet_report(const gw_fleet *fleet, const gw_ranking *ranking);

/* Has any job a finding of at least this severity? */
bool gw_fleet_has_finding(const json_t *report, gw_severity severity);

#endif

/* A fleet's bookings, added up by job, user, cause or node. */
#ifndef GW_TALLY_H
#define GW_TALLY_H

#include "fleet/rank.h"

typedef struct {
    int key;       /* the run, user, cause or host; -1 if unknown */
    int run_count; /* of jobs: unlabelled use is none */
    int last_run;  /* plus one */
    double gpu_s, lost_s, lost_joules, metered_s;
    bool any_metered; /* work included */
    double cause_s[GW_MAX_FLEET_CAUSES];
    int severity[GW_MAX_FLEET_CAUSES]; /* the worst that one of its runs has, plus one; or 0 */
} gw_waste;

typedef struct {
    gw_waste all;
    gw_waste *rows; /* the most lost first; the caller frees them */
    size_t count;
} gw_wastes;

bool gw_tally_fleet(const gw_fleet *fleet, gw_grouping by, gw_wastes *tallies);

/* The finding that cost the most, if it matters; else the largest other loss; else -1. */
int gw_main_cause(const gw_fleet *fleet, const gw_waste *tally);

#endif

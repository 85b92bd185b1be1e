/* When to repeat a driver call that can take milliseconds, under a lock that the job needs. Each is
 * timed, so that a slow driver or a large node is asked less often. */
#ifndef GW_NVML_PACE_H
#define GW_NVML_PACE_H

#include "base/base.h"

/* The period grows with the age of the watch from `first_s` to `later_s`. The call's cost can
 * stretch it to half the age, and to `longest_s` at most. */
typedef struct {
    double first_s, later_s, longest_s;
} gw_pace_rule;

/* All zeros is due at once. */
typedef struct {
    double origin_s, last_s;
    double cost_s, last_cost_s;
} gw_pace;

bool gw_pace_is_due(const gw_pace *pace, gw_pace_rule rule, unsigned gpu_count, double now_s);

/* Call it as soon as the driver has answered. */
void gw_pace_done(gw_pace *pace, double began_s);

/* Something has changed: it is due at once, and ages anew. */
static inline void gw_pace_restart(gw_pace *pace)
{
    pace->origin_s = pace->last_s = 0;
}

#endif

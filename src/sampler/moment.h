/* What the parts of the sampler know of a tick. */
#ifndef GW_MOMENT_H
#define GW_MOMENT_H

#include "base/base.h"

typedef struct {
    double at_s;
    bool thorough;  /* what changes slowly is due */
    bool gpu_waits; /* so that what the host waits for matters */
    bool last;
    bool frugal; /* what is unlikely to matter may be put off */
} gw_meter_moment;

/* For work that thins out with age. */
static inline double gw_between(double shortest_s, double period_s, double longest_s)
{
    return GW_MIN(GW_MAX(period_s, shortest_s), longest_s);
}

#endif

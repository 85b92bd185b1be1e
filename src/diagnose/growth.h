/* Tells a leak from an allocator that warms up, and from memory that comes and goes. */
#ifndef GW_GROWTH_H
#define GW_GROWTH_H

#include "diagnose/use.h"

#define GW_LEAST_GROWTH_MIB 32.0

typedef struct {
    double from_s, to_s, from_mib, to_mib, rate_mib_per_s;
    double full_in_s; /* negative if the GPU's size is not known */
    int rises;
} gw_growth;

bool gw_find_growth(const gw_use *use, gw_growth *found);

#endif

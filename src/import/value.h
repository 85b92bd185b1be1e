/* Numbers and times as logs spell them. Written out because strtod and mktime would cost four and
 * forty times as much as the rest of reading a row. */
#ifndef GW_VALUE_H
#define GW_VALUE_H

#include "model/metric.h"

/* A piece of a line. It is followed by a separator or the line's NUL. */
typedef struct {
    const char *at;
    size_t size;
} gw_cell;

bool gw_cell_is(gw_cell cell, const char *text); /* in any letter case */

/* "[N/A]" and its kin: GW_NOT_READ if the cell is none of them. */
gw_reason gw_cell_missing(gw_cell cell);

/* Reads a number and leaves what follows it, such as a unit, in `cell`. With `whole`, the value
 * has no fraction of three digits, so "11,409" is in thousands. */
bool gw_cell_number(gw_cell *cell, bool whole, double *value);

/* Only differences between times matter, so 01/02/2026 may stay undecided between day and month
 * first. This remembers both readings; it starts as all zeros. */
typedef struct {
    bool started;
    double readings_s[2], now_s;
} gw_clock;

/* Seconds from an arbitrary origin. */
bool gw_cell_time(gw_cell cell, gw_clock *clock, double *time_s);

#endif

/* Round numbers for a chart's axes. timelines.js has the same for the time axis. */
#ifndef GW_HTML_SCALE_H
#define GW_HTML_SCALE_H

#include "base/text.h"

/* The least round number that is not under `value`, which is positive. */
double gw_round_up(double value);

/* A round distance that gives at most eight ticks. `untimed`: the axis counts samples. */
double gw_tick_step(double axis_s, bool untimed);
gw_phrase gw_tick_label(double at_s, double step_s, bool untimed); /* "0", "1m 30s", "250ms" */

/* "38.1 GiB", "1.5 cores", "31%" */
gw_phrase gw_amount(double value, const char *unit);

#endif

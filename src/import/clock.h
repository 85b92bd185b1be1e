/* Times as logs spell them. Written out because mktime would cost forty times as much as the rest
 * of reading a row. */
#ifndef GW_CLOCK_H
#define GW_CLOCK_H

#include "import/value.h"

/* How much a time says. */
typedef enum {
    GW_TIME_NONE,
    GW_TIME_ELAPSED, /* only differences mean anything */
    GW_TIME_OF_DAY,  /* the date is missing, or may be either of two */
    GW_TIME_DATED,
} gw_time_kind;

/* One log's times. It starts as all zeros. */
typedef struct {
    gw_time_kind kind;
    double now_s; /* the last time read, in seconds from 1970 on the log's own clock */

    /* 01/02/2026 may stay undecided between day and month first, so both readings are kept. */
    bool has_readings, in_days;
    double readings_s[2], first_zone_s;

    /* The last "2026/01/31 14:05" that was read, which most rows share with the row before. */
    char minute[16];
    double minute_days[2], minute_s;
} gw_clock;

/* False if the cell is no time. */
bool gw_clock_read(gw_clock *clock, gw_cell cell);

enum {
    GW_CLOCK_LOOK_AHEAD = 19
};

/* Reads the start of `text` if it is a time in the same minute and spelling as the last, and
 * returns where that ends; else NULL. `text` is the rest of its line, of which the size
 * need only count the first GW_CLOCK_LOOK_AHEAD bytes. */
const char *gw_clock_read_on(gw_clock *clock, gw_cell text, char separator);

/* The date that nvidia-smi prints above its table, anywhere in `text`; empty if there is none. */
gw_cell gw_find_date(gw_cell text);

#endif

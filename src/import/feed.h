/* Puts rows whose GPU is known into the timeline, on a clock that never runs backwards. */
#ifndef GW_FEED_H
#define GW_FEED_H

#include "import/row.h"
#include "model/timeline.h"

typedef struct {
    const char *file; /* the last that had rows for it */
    int serial;       /* as in its rows */
    uint64_t moments;
    uint64_t lent; /* a bit for each metric that comes from another log than its samples */
    double shift_s, at_s;
    /* A log of processes has a row for each: these make up the current moment. */
    gw_holder *holders;
    size_t holder_count, holder_capacity;
    double moment_time_s;
    bool vacant, blank_is_idle;
} gw_feed_gpu;

/* How one file's rows are timed. */
typedef struct {
    bool use_times;
    double interval_s;
    double resolution_s; /* set if several samples share each timestamp */
    double offset_s;     /* from a row's time to the timeline's */
} gw_pace;

/* All the files of a job share one. */
typedef struct {
    gw_timeline *timeline;
    gw_time_kind has_time;
    double origin_s; /* the first row's time */
    uint64_t steps_back;
    gw_feed_gpu gpus[GW_MAX_GPUS];
} gw_feed;

/* The GPU at `position` must be in the timeline. */
void gw_feed_row(gw_feed *feed, const gw_pace *pace, size_t position, const gw_log_row *row);

/* These two are for rows that only add to what another log's samples say. `position` may be -1 for
 * a process. Of a GPU's readings, only constants are taken unless the row is one of a `series`. */
void gw_feed_process(gw_feed *feed, const gw_pace *pace, int position, const gw_log_row *row);
void gw_feed_lend(gw_feed *feed, const gw_pace *pace, size_t position, const gw_log_row *row,
                  bool series);

/* Ends the moments that are open, and frees their memory. */
void gw_feed_flush(gw_feed *feed);

#endif

/* Puts rows whose GPU is known into the timeline, on a clock that never runs backwards. */
#ifndef GW_FEED_H
#define GW_FEED_H

#include "import/columns.h"
#include "model/timeline.h"

typedef struct {
    uint64_t moments;
    double shift_s, at_s;
    /* A compute-apps log has a row for each process: these make up the current moment. */
    gw_holder *holders;
    size_t holder_count, holder_capacity;
    double moment_time_s;
} gw_feed_gpu;

typedef struct {
    gw_timeline *timeline;
    bool use_times;
    double origin_s;
    uint64_t rows, steps_back;
    gw_feed_gpu gpus[GW_MAX_GPUS];
} gw_feed;

/* The GPU at `position` must be in the timeline. */
void gw_feed_row(gw_feed *feed, size_t position, const gw_log_row *row);
void gw_feed_finish(gw_feed *feed);

void gw_copy_cell(char *to, size_t size, gw_cell cell);

#endif

/* Which of the timeline's GPUs a row is about, when files name them in different ways. */
#ifndef GW_ROSTER_H
#define GW_ROSTER_H

#include "import/feed.h"

enum {
    /* A name or id that shows this rarely, among this many rows, comes from a torn line. */
    GW_TORN_ROWS = 2,
    GW_ROWS_TO_JUDGE = 50,
    GW_NO_POSITION = -1,
};

/* Copies the names that the row has and `names` lacks. */
void gw_learn_names(gw_gpu_names *names, const gw_log_row *row);

/* The GPU that an id of the row proves, or GW_NO_POSITION. `alone`: the row's log has one GPU, so
 * if the timeline has one too, it is enough that nothing speaks against it. */
int gw_roster_find(const gw_feed *feed, const char *file, const gw_log_row *row, bool alone);

/* For the first sample that `file` has of a GPU: that of an earlier file, if this one carries on
 * where that ended, or else a new one. GW_NO_POSITION if its samples are there already. */
bool gw_roster_enter(gw_feed *feed, const char *file, const gw_pace *pace, const gw_log_row *row,
                     int *position, gw_error *error);

/* After the last row: drops the GPUs of torn ids, and puts the rest in nvidia-smi's order. */
void gw_roster_tidy(gw_feed *feed);

#endif

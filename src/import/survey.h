/* What the first rows of a file show of the log that it holds. Pure. */
#ifndef GW_SURVEY_H
#define GW_SURVEY_H

#include "import/row.h"

enum {
    GW_MAX_FORMATS = 16
};

/* Of the rows in one format and of one kind. */
typedef struct {
    int format;
    bool of_processes;
    size_t rows;
    uint64_t columns; /* a bit for each metric that has a value or a reason */
    bool has_util;
    size_t looks; /* at one GPU */
    bool series;  /* more than a few looks */
    bool alone;   /* all rows name the same GPU, or none */
    gw_time_kind has_time;
    double first_time_s;
} gw_survey;

static inline int gw_track_of(int format, bool of_processes)
{
    return 2 * format + of_processes;
}

gw_survey gw_survey_rows(const gw_log_row *rows, size_t count, int track);

/* Which of two logs of one job should supply its samples. */
bool gw_says_more(const gw_survey *a, const gw_survey *b);

#endif

/* Works out how a log's rows are timed, and ties its clock to the timeline's. */
#ifndef GW_PACE_H
#define GW_PACE_H

#include "import/feed.h"
#include "import/import.h"
#include "import/survey.h"

typedef struct {
    const gw_log_row *rows; /* the surveyed ones */
    const gw_survey *survey;
    size_t turns; /* how many GPUs take turns; 0 if rows name theirs */
    bool leads;
} gw_timing;

/* The first log to come starts the timeline's clock, and fixes the stretch that the user chose. */
bool gw_set_pace(gw_feed *feed, const gw_timing *timing, const gw_import_options *options,
                 gw_pace *pace, gw_error *error);

#endif

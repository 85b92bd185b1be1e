/* One look at the node, as this process or another sees it. */
#ifndef GW_SNAPSHOT_H
#define GW_SNAPSHOT_H

#include "model/timeline.h"

typedef struct {
    const char *helper_program;
    int pid;             /* 0 for our own view */
    const char *ad_path; /* an HTCondor machine ad, or NULL */
    bool names_only;     /* leave out power, clocks and temperature */
} gw_snapshot_options;

/* False if the process or the ad cannot be read. A driver's failure shows in the timeline. */
bool gw_snapshot(const gw_snapshot_options *options, gw_timeline *timeline, gw_error *error);

#endif

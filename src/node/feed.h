/* A sampler that follows no job, read one tick at a time. */
#ifndef GW_FEED_H
#define GW_FEED_H

#include "sampler/watch.h"

/* Starts the sampler, whose times count from `start_s`. `interval_ms` may be GW_ONCE, and `flags`
 * are those of sampler/helpers.h. A failure shows in the timeline. */
void gw_feed_start(gw_watch *feed, gw_timeline *timeline, const char *helper_program,
                   int interval_ms, int flags, double start_s);

/* Applies what has arrived to the timeline, up to one tick, whose rows are then in `feed->stream`.
 * False if no tick is there. It does not wait; `feed->sampler.fd` is -1 once no more can come. */
bool gw_feed_next(gw_watch *feed);

void gw_feed_stop(gw_watch *feed);

#endif

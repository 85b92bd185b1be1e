/* What the rows of one tick mean. */
#ifndef GW_TICK_H
#define GW_TICK_H

#include "store/stream.h"

/* `moment` has the time and the flags. `holders` is scratch space for `count` of them. */
bool gw_apply_tick(const gw_row *rows, size_t count, gw_sample moment, gw_holder *holders,
                   gw_timeline *timeline);

/* The same for the rows that the stream decoded last, whose sampler may not be the first. */
bool gw_apply_decoded(gw_stream *stream, gw_sample moment, gw_timeline *timeline);

#endif

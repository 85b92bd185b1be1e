/* What the rows of one tick mean. */
#ifndef GW_TICK_H
#define GW_TICK_H

#include "store/stream.h"

/* `moment` has the time and the flags. `holders` is scratch space for `count` of them. */
bool gw_apply_tick(const gw_row *rows, size_t count, gw_sample moment, gw_holder *holders,
                   gw_timeline *timeline);

#endif

/* A piece of work on a file system that may hang, done by a fork that can be left behind. The fork
 * holds none of our descriptors, so nobody who reads the job's output waits for it. */
#ifndef GW_CHORE_H
#define GW_CHORE_H

#include "base/spawn.h"

/* Returns a number that is not negative. */
typedef int gw_chore_work(const void *context);

enum {
    GW_CHORE_LATE = -1,  /* it goes on by itself, for a minute at most */
    GW_CHORE_UNDONE = -2 /* it could not be started, or was killed */
};

gw_helper gw_chore_start(gw_chore_work *work, const void *context);

/* What the work returned, if it does by this gw_now_s() deadline. */
int gw_chore_await(gw_helper chore, double deadline_s);

#endif

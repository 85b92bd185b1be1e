/* Writes to stderr from a thread, so that a reader or a file system that stalls cannot keep `run`
 * from passing signals on to the job, or from seeing it end. One text at a time. */
#ifndef GW_ASIDE_H
#define GW_ASIDE_H

#include "base/spawn.h"

/* Takes the text over. It is dropped if the last one is still being written. */
void gw_aside_write(gw_bytes text);

/* Has the last text been written, or is it within this many seconds? */
bool gw_aside_is_done(int wait_s);

#endif

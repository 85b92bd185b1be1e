/* Helper processes: executed, never merely forked, and safe to abandon. */
#ifndef GW_SPAWN_H
#define GW_SPAWN_H

#include "base/base.h"

#include <sys/types.h>

enum {
    GW_HELPER_FD = 3
};

typedef struct {
    pid_t pid; /* 0 once reaped */
    int fd;    /* our end of a non-blocking socket; -1 once closed */
} gw_helper;

/* Runs `program` with every signal blocked, /dev/null for stdio, the other end of the socket as
 * GW_HELPER_FD and no other descriptor. With `own_group` it leaves our process group. */
bool gw_helper_start(gw_helper *helper, const char *program, char *const argv[], bool own_group,
                     gw_error *error);

void gw_helper_close(gw_helper *helper);

/* Kills the helper. One that a driver or file system holds is left behind rather than awaited. */
void gw_helper_abandon(gw_helper *helper);

/* Sends what the socket takes without waiting and drops it from `queue`. False: the peer is gone.
 */
bool gw_send_queued(int fd, gw_bytes *queue);

#endif

/* Helper processes: they share nothing with us but a socket, and are safe to abandon. */
#ifndef GW_SPAWN_H
#define GW_SPAWN_H

#include "base/base.h"

#include <spawn.h>
#include <sys/types.h>

enum {
    GW_HELPER_FD = 3
};

typedef struct {
    pid_t pid; /* 0 once reaped */
    int fd;    /* our end of a non-blocking socket; -1 once closed */
} gw_helper;

typedef struct {
    const char *name; /* its argv[0], and its name in `ps` */
    int (*main)(int argc, char **argv);
} gw_helper_role;

/* Makes this process that helper, and returns its exit status. */
int gw_helper_act(const gw_helper_role *role, int argc, char **argv);

/* Lets the next helper of that name be a mere fork, which saves a quarter of a short command's
 * time. Only for a program that has no second thread by then, and so never for a library's host. */
void gw_helper_allow_fork(gw_helper_role role);

/* Starts the next helper of that name, given both ends of its socket. It returns an errno. */
typedef int gw_helper_shortcut(pid_t *pid, const int ends[2], char *const argv[], bool own_group);
void gw_helper_use_shortcut(const char *name, gw_helper_shortcut *start);

/* Closes every descriptor above GW_HELPER_FD: in the child of `actions`, or here and now. */
void gw_close_inherited(posix_spawn_file_actions_t *actions);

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

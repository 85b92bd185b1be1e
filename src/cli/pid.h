/* The process that a user or a library's caller names by PID. */
#ifndef GW_CLI_PID_H
#define GW_CLI_PID_H

#include "proc/proc.h"

/* A zombie whose other threads go on counts as alive. */
bool gw_pid_is_alive(int pid, gw_proc_stat *stat);

/* The living process of which `pid` is a thread; 0 after a message. */
int gw_pid_find(int pid, gw_proc_stat *stat);

#endif

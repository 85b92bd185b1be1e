#include "cli/pid.h"

#include "cli/command.h"

#include <errno.h>
#include <signal.h>

bool gw_pid_is_alive(int pid, gw_proc_stat *stat)
{
    return gw_proc_read_stat(pid, stat) && (stat->state != 'Z' || stat->threads > 1);
}

int gw_pid_find(int pid, gw_proc_stat *stat)
{
    int group = gw_proc_thread_group(pid);
    if (group && gw_pid_is_alive(group, stat))
        return group;
    if (!group && (kill(pid, 0) == 0 || errno == EPERM))
        gw_complain("process %d is hidden from this user. Run this as its user or as root.", pid);
    else
        gw_complain("there is no process %d.", pid);
    return 0;
}

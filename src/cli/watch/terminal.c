#include "cli/watch/terminal.h"

#include "proc/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* The kernel stops the whole group, so one of the first few shows it. */
static const size_t MOST_LOOKED_AT = 8;

int gw_terminal_open(void)
{
    return getpgrp() == getpid() ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
}

static bool is_ours(int terminal)
{
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

bool gw_terminal_lend(int terminal, pid_t job)
{
    return is_ours(terminal) && getpgid(job) == job && tcsetpgrp(terminal, job) == 0;
}

bool gw_terminal_take_back(int terminal, pid_t job)
{
    return terminal >= 0 && tcgetpgrp(terminal) == job && tcsetpgrp(terminal, getpgrp()) == 0;
}

bool gw_terminal_is_wanted(int terminal, pid_t job)
{
    if (terminal < 0 || getpgid(job) != job || !is_ours(terminal))
        return false;
    gw_pids pids = {0};
    gw_proc_add_children(job, &pids);
    bool wanted = false;
    for (size_t i = 0; !wanted && i < GW_MIN(pids.count, MOST_LOOKED_AT); i++) {
        gw_proc_stat stat;
        wanted = gw_proc_read_stat(pids.items[i], &stat) && stat.state == 'T' &&
                 stat.stop_signal != SIGSTOP && stat.stop_signal != SIGTSTP;
        gw_proc_add_children(pids.items[i], &pids);
    }
    gw_pids_free(&pids);
    return wanted;
}

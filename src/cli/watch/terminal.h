/* Started by a shell, a job leads the foreground process group, so making a group of its own (as
 * timeout and interactive shells do) changes nothing. Under gpuwhy that would cost it the
 * terminal, so we lend it ours when it needs it. */
#ifndef GW_TERMINAL_H
#define GW_TERMINAL_H

#include <stdbool.h>
#include <sys/types.h>

/* Our controlling terminal if we lead a process group on one, else -1. */
int gw_terminal_open(void);

/* Each does nothing, and returns false, unless the terminal is where it is to be moved from. */
bool gw_terminal_lend(int terminal, pid_t job);
bool gw_terminal_take_back(int terminal, pid_t job);

/* In the job's own group, is a descendant stopped for want of the terminal that we have? */
bool gw_terminal_is_wanted(int terminal, pid_t job);

#endif

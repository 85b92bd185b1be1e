/* Children, files and cgroups that must not outlast the job. They go when it exits, or when
 * SIGINT, SIGTERM or SIGHUP ends it. */
#ifndef WORKLOAD_LEFTOVERS_H
#define WORKLOAD_LEFTOVERS_H

#include "workload.h"

#include <sys/types.h>

/* Like fork, but the child does not outlive its parent. */
pid_t fork_bound(void);
/* The same, and the child is killed and reaped before files and cgroups are removed. */
pid_t fork_helper(void);
/* Waits for all of those, and ends the program if one fails. */
void wait_for_helpers(void);

void remove_file_later(const char *path);
/* The process first goes back to the folder's parent. */
void remove_cgroup_later(const char *folder);

#endif

/* Finding a running job's processes. */
#ifndef GW_MEMBERS_H
#define GW_MEMBERS_H

#include "proc/proc.h"

/* Does a user's "4242", "4242.0" or "4242.server" name the job with this id? */
bool gw_names_job(const char *given, const char *id);

/* Adds the processes of that job whose parent is not in it. We ourselves and our ancestors are left
 * out, and so are processes whose variables and cgroup cannot be read. */
void gw_find_job(const char *given, gw_pids *roots);

#endif

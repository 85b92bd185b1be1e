/* Runs a command as if gpuwhy were not there, under a watch. */
#ifndef GW_JOB_H
#define GW_JOB_H

#include "cli/watch/watching.h"

/* Returns once the command has ended, with ending.h's guard in place and all other signals blocked.
 * If it could not be started, returns false, with the status that a shell would give in the
 * timeline's ending. Where limits leave no room for a second process, it is gw_job_become(). */
bool gw_job_run(char **command, gw_watching *watching, gw_timeline *timeline, gw_error *error);

/* The last resort: says why, and executes the command in place of this process. */
_Noreturn void gw_job_become(char **command, const char *why);

#endif

/* Runs a command as if gpuwhy were not there, under a watch. */
#ifndef GW_JOB_H
#define GW_JOB_H

#include "cli/watching.h"

/* Returns once the command has ended, with every signal blocked. If it could not be started,
 * returns false, with the status that a shell would give in the timeline's ending. */
bool gw_job_run(char **command, gw_watching *watching, gw_timeline *timeline, gw_error *error);

/* From now on a request to terminate ends this process as the job ended. */
void gw_job_allow_interruption(gw_ending ending);

_Noreturn void gw_job_end_alike(gw_ending ending);

#endif

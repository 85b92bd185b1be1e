/* A process's place in a parallel job. It adds these keys to a site; each may be absent:
 *   rank       an integer: its number among the job's tasks, from 0
 *   tasks      an integer: how many there are
 *   launcher   who gave the rank: "torchrun", "Open MPI", "PMI", "Slurm" and so on
 *   step       Slurm's step id, as text */
#ifndef GW_TASK_H
#define GW_TASK_H

#include "base/text.h"

/* The variables that tell a process's place, and no others. A new reference. */
json_t *gw_task_variables(int pid);

/* The pure part. `pid` is the process whose variables they are. */
void gw_task_describe(json_t *site, const json_t *variables, int pid);

/* Both together. */
void gw_task_add(json_t *site, int pid);

#endif

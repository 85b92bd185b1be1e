/* The launch of several tasks, by srun, mpirun or torchrun, of which the job may be one. */
#ifndef GW_LAUNCH_H
#define GW_LAUNCH_H

#include "base/text.h"

/* All zeros for a job that has the node's GPUs to itself. */
typedef struct {
    bool shares_node; /* with other tasks, which may each be watched too */
    int launcher_pid; /* 0 if it is hidden */
    gw_phrase place;  /* the launcher's name and our rank */
} gw_launch;

/* `pid` is the caller's parent, whose variables it has inherited. */
gw_launch gw_launch_of(int pid);

/* Is this process another task of the launch, or a part of one? */
bool gw_launch_has_sibling(const gw_launch *launch, int pid);

#endif

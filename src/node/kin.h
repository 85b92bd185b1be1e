/* A process's family: where its job begins, and whether that job is still there. */
#ifndef GW_KIN_H
#define GW_KIN_H

#include "node/tenant.h"

/* The topmost process of its job: within a scheduler's job the one that the scheduler started,
 * and otherwise what a shell, a terminal or a service manager started. */
int gw_job_root(const gw_tenant *tenant);

/* Is this the name of a process that a scheduler keeps beside each job, as its ancestor? */
bool gw_is_supervisor(const char *name);

/* In rising order of how sure it is that the job has gone. */
typedef enum {
    GW_ATTENDED,      /* or nothing says otherwise: nohup jobs and services are here */
    GW_DETACHED_FORK, /* a fork without its parent, with a session of its own as a daemon has */
    GW_LONE_FORK,     /* the same, but it took no step to be on its own */
    GW_LONE_WORKER,   /* torchrun, mpirun or multiprocessing started it, and has ended */
    GW_JOB_UNSEEN,    /* nothing else is left of its scheduler's job */
    GW_JOB_ENDED,     /* and the scheduler's daemon, which we can see, does not run that job */
} gw_tie;

gw_tie gw_tie_of(int pid);

/* Are we in the PID namespace that holds every process of the machine? */
bool gw_sees_all_pids(void);

#endif

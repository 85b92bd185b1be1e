/* What the scheduler gave the job, and what it calls each GPU. Pure. */
#ifndef GW_ALLOCATION_H
#define GW_ALLOCATION_H

#include "identity/visible.h"

typedef struct {
    const char *scheduler, *job; /* NULL if unknown; they live as long as the timeline */
    bool counted;                /* it is known how many GPUs it gave */
    int count;
    bool placed; /* and which */
    bool allotted[GW_MAX_TEAM_GPUS];
    bool permitted[GW_MAX_GPUS]; /* those, and their MIG instances; not in a merged timeline */
    bool shares;                 /* the GPU is meant to be shared: shards, or MPS */
    char source[300];            /* such as SLURM_JOB_GPUS=1,2 */
    /* HTCondor's, or "". Last, so that only as much of it is touched as the timeline needs. */
    char names[GW_MAX_TEAM_GPUS][48];
} gw_allocation;

void gw_allocation_of(const gw_timeline *timeline, gw_allocation *allocation);

/* "Slurm job 4242", "this HTCondor job", "this container". */
gw_phrase gw_job_label(const gw_allocation *allocation);

/* For a process under other device rules than ours: marks the GPUs that its cgroup is likely to
 * deny, since the kernel does not show those rules. */
void gw_infer_denied_gpus(gw_timeline *timeline);

#endif

/* Who a process is, as a person would ask it: user, job, container, command and age. */
#ifndef GW_TENANT_H
#define GW_TENANT_H

#include "base/text.h"
#include "proc/proc.h"

typedef enum {
    GW_PID_ABSENT, /* it has ended, or it is a PID of another namespace */
    GW_PID_HIDDEN, /* it exists, and /proc denies it */
    GW_PID_VISIBLE,
} gw_presence;

/* An empty string is unknown, or none. */
typedef struct {
    int pid;
    gw_presence presence;
    int64_t start_ticks;
    int uid; /* -1 if unknown */
    char user[33], name[32], command[1024];
    char scheduler[16], job[96];
    char container[40]; /* the id of its container or pod */
    bool confined;      /* it may see fewer GPUs than we do, and so number them differently */
    json_t *env;        /* see gw_proc_env() */
} gw_tenant;

gw_presence gw_presence_of(int pid, gw_proc_stat *stat);

void gw_tenant_read(gw_tenant *tenant, int pid);
void gw_tenant_free(gw_tenant *tenant);

/* Seconds since it started; negative if unknown. */
double gw_tenant_age_s(const gw_tenant *tenant);

/* "Slurm job 4242", "container 0123456789ab", both, or "". */
gw_phrase gw_tenant_place(const gw_tenant *tenant);

/* Its command line, else its name, else why there is neither. */
const char *gw_tenant_command(const gw_tenant *tenant);

/* Is this the site's name of a batch system, and not of a container? */
bool gw_is_batch_system(const char *scheduler);

#endif

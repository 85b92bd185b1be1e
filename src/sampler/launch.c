#include "sampler/launch.h"

#include "proc/proc.h"
#include "sched/task.h"

#include <stdlib.h>
#include <string.h>

static const int MAX_DEPTH = 64;

/* The launchers that put several tasks on one set of GPUs, and how each says how many. */
static const struct {
    const char *name, *tasks_here, *nodes;
} LAUNCHERS[] = {
    {"Slurm", NULL, "SLURM_STEP_NUM_NODES"},
    {"torchrun", "LOCAL_WORLD_SIZE", NULL},
    {"Open MPI", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL},
    {"MVAPICH", "MV2_COMM_WORLD_LOCAL_SIZE", NULL},
    {"PMI", "MPI_LOCALNRANKS", NULL},
    {"PMIx", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL},
    {"PALS", "PALS_LOCAL_SIZE", NULL},
    {"Flux", NULL, "FLUX_JOB_NNODES"},
    {"ALPS", NULL, NULL},
};

static long variable(const char *name)
{
    const char *text = name ? getenv(name) : NULL;
    return text ? strtol(text, NULL, 10) : 0;
}

static bool shares_node(const json_t *task)
{
    const char *name = gw_env(task, "launcher"), *environment = getenv("ENVIRONMENT");
    json_int_t tasks = json_integer_value(json_object_get(task, "tasks"));
    /* A batch script has the variables of a task, and runs once. */
    if (!name || (strcmp(name, "Slurm") == 0 && !gw_env(task, "step") && environment &&
                  strcmp(environment, "BATCH") == 0))
        return false;
    for (size_t i = 0; i < GW_COUNT(LAUNCHERS); i++)
        if (strcmp(name, LAUNCHERS[i].name) == 0)
            return variable(LAUNCHERS[i].tasks_here) != 1 &&
                   (!tasks || tasks > GW_MAX(variable(LAUNCHERS[i].nodes), 1));
    return false;
}

/* "" for a process that is no task. */
static gw_phrase place_of(int pid, bool *shared)
{
    json_t *task = json_object();
    gw_task_add(task, pid);
    const char *name = gw_env(task, "launcher");
    gw_phrase place = {""};
    if (name)
        place = gw_phrasef("%s %d", name, (int)json_integer_value(json_object_get(task, "rank")));
    if (shared)
        *shared = shares_node(task);
    json_decref(task);
    return place;
}

static int parent_of(int pid)
{
    gw_proc_stat stat;
    return gw_proc_read_stat(pid, &stat) && stat.parent_pid > 1 ? stat.parent_pid : 0;
}

gw_launch gw_launch_of(int pid)
{
    gw_launch launch = {0};
    launch.place = place_of(pid, &launch.shares_node);
    /* Between the launcher and us there may be scripts, which have our rank. */
    for (int depth = 0; launch.shares_node && depth < MAX_DEPTH && (pid = parent_of(pid));
         depth++) {
        if (strcmp(place_of(pid, NULL).text, launch.place.text) != 0) {
            launch.launcher_pid = pid;
            break;
        }
    }
    return launch;
}

bool gw_launch_has_sibling(const gw_launch *launch, int pid)
{
    if (!launch->launcher_pid)
        return false;
    gw_phrase place = place_of(pid, NULL);
    if (!place.text[0] || strcmp(place.text, launch->place.text) == 0)
        return false;
    for (int depth = 0; depth < MAX_DEPTH && pid && pid != launch->launcher_pid; depth++)
        pid = parent_of(pid);
    return pid == launch->launcher_pid;
}

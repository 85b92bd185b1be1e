#include "sched/task.h"

#include "model/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Variables are inherited, so a launcher comes before those that may have started it: under mpirun
 * in a batch script, SLURM_PROCID is the script's or that of mpirun's daemon. A bare RANK may be
 * one that the script exported for all tasks, so it yields to a step of Slurm's. */
static const struct launcher {
    const char *name, *rank, *tasks;
    const char *also; /* another that must be set */
} LAUNCHERS[] = {
    {"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_TASK_PID"}, /* started us directly */
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"torchrun", "RANK", "WORLD_SIZE", "GROUP_RANK"},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL},
    {"MVAPICH", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", NULL},
    {"PMI", "PMI_RANK", "PMI_SIZE", NULL},
    {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL},
    {"PMIx", "PMIX_RANK", NULL, NULL},
    {"PALS", "PALS_RANKID", NULL, NULL},
    {"ALPS", "ALPS_APP_PE", NULL, NULL},
    {"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"},
    {"torchrun", "RANK", "WORLD_SIZE", NULL},
    {"HTCondor", "_CONDOR_PROCNO", "_CONDOR_NPROCS", NULL},
    {"Kubernetes", "JOB_COMPLETION_INDEX", NULL, NULL},
    {"Slurm", "SLURM_PROCID", "SLURM_NTASKS", NULL},
};

static bool is_named(const char *assignment, const char *name)
{
    return name && gw_starts_with(assignment, name) && assignment[strlen(name)] == '=';
}

static void keep(json_t *variables, const char *assignment)
{
    for (size_t i = 0; i < GW_COUNT(LAUNCHERS); i++) {
        const char *names[] = {LAUNCHERS[i].rank, LAUNCHERS[i].tasks, LAUNCHERS[i].also};
        for (size_t n = 0; n < GW_COUNT(names); n++)
            if (is_named(assignment, names[n]) && !json_object_get(variables, names[n]))
                json_object_set_new(variables, names[n], gw_json_text(strchr(assignment, '=') + 1));
    }
}

json_t *gw_task_variables(int pid)
{
    json_t *variables = json_object();
    if (pid == getpid()) {
        for (char **assignment = environ; *assignment; assignment++)
            keep(variables, *assignment);
        return variables;
    }
    FILE *file = fopen(gw_phrasef("/proc/%d/environ", pid).text, "re");
    if (!file)
        return variables;
    char *assignment = NULL;
    size_t capacity = 0;
    while (getdelim(&assignment, &capacity, '\0', file) > 0)
        keep(variables, assignment);
    free(assignment);
    fclose(file);
    return variables;
}

/* -1 unless it is a plain number. Slurm's ids for the batch script and its like have ten digits. */
static long number_in(const json_t *variables, const char *name)
{
    const char *text = name ? gw_env(variables, name) : NULL;
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits && digits <= 9 && !text[digits] ? strtol(text, NULL, 10) : -1;
}

static bool applies(const struct launcher *launcher, const json_t *variables, int pid)
{
    if (number_in(variables, launcher->rank) < 0)
        return false;
    if (launcher == LAUNCHERS)
        return number_in(variables, launcher->also) == pid &&
               number_in(variables, "SLURM_STEP_ID") >= 0;
    return !launcher->also || number_in(variables, launcher->also) >= 0;
}

/* A launcher that gives no size may be the same one as another that does. */
static long count_tasks(const struct launcher *chosen, const json_t *variables, long rank)
{
    const struct launcher *end = LAUNCHERS + GW_COUNT(LAUNCHERS);
    for (const struct launcher *other = chosen; other < end; other++) {
        bool same = strcmp(other->name, chosen->name) == 0 ||
                    (!chosen->tasks && other->also && number_in(variables, other->rank) == rank);
        if (same && number_in(variables, other->tasks) > rank)
            return number_in(variables, other->tasks);
    }
    return 0;
}

void gw_task_describe(json_t *site, const json_t *variables, int pid)
{
    long step = number_in(variables, "SLURM_STEP_ID");
    if (step >= 0)
        json_object_set_new(site, "step", json_sprintf("%ld", step));
    for (size_t i = 0; i < GW_COUNT(LAUNCHERS); i++) {
        if (!applies(&LAUNCHERS[i], variables, pid))
            continue;
        long rank = number_in(variables, LAUNCHERS[i].rank);
        long tasks = count_tasks(&LAUNCHERS[i], variables, rank);
        json_object_set_new(site, "launcher", json_string(LAUNCHERS[i].name));
        json_object_set_new(site, "rank", json_integer(rank));
        if (tasks)
            json_object_set_new(site, "tasks", json_integer(tasks));
        return;
    }
}

void gw_task_add(json_t *site, int pid)
{
    json_t *variables = gw_task_variables(pid);
    gw_task_describe(site, variables, pid);
    json_decref(variables);
}

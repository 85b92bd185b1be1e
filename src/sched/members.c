#include "sched/members.h"

#include "sched/site.h"

#include <string.h>
#include <unistd.h>

/* As docker's own commands take a container's id. */
static const size_t SHORT_ID_LENGTH = 12;

bool gw_names_job(const char *given, const char *id)
{
    size_t length = strlen(given), id_length = strlen(id);
    if (!length || !id_length)
        return false;
    if (gw_starts_with(id, given))
        return length == id_length || id[length] == '.';
    return id_length == SHORT_ID_LENGTH && gw_starts_with(given, id) &&
           !given[strspn(given, "0123456789abcdef")];
}

/* An array task is known to its user as 4240_2, and to Slurm by another number. */
static bool is_member(int pid, const char *given)
{
    if (!strchr(given, '_'))
        return gw_names_job(given, gw_job_of(pid).text);
    json_t *env = gw_proc_env(pid);
    const char *array = gw_env(env, "SLURM_ARRAY_JOB_ID"),
               *task = gw_env(env, "SLURM_ARRAY_TASK_ID");
    bool named = array && task && strcmp(given, gw_phrasef("%s_%s", array, task).text) == 0;
    json_decref(env);
    return named;
}

/* Slurm's step daemon sits in the job's cgroup as root's, and lives as long as its step. */
static bool is_supervisor(const gw_proc_stat *stat)
{
    return strcmp(stat->name, "slurmstepd") == 0;
}

void gw_find_job(const char *given, gw_pids *roots)
{
    gw_pids all = {0}, ours = {0}, members = {0}, parents = {0};
    gw_proc_stat stat;
    for (int pid = getpid(); pid > 0 && gw_proc_read_stat(pid, &stat); pid = stat.parent_pid)
        gw_pids_add(&ours, pid);
    gw_proc_list(0, NULL, &all);
    for (size_t i = 0; i < all.count; i++) {
        int pid = all.items[i];
        if (gw_pids_have(&ours, pid) || !gw_proc_read_stat(pid, &stat) || stat.state == 'Z' ||
            is_supervisor(&stat) || !is_member(pid, given))
            continue;
        gw_pids_add(&members, pid);
        gw_pids_add(&parents, stat.parent_pid);
    }
    for (size_t i = 0; i < GW_MIN(members.count, parents.count); i++)
        if (!gw_pids_have(&members, parents.items[i]))
            gw_pids_add(roots, members.items[i]);
    gw_pids_free(&all);
    gw_pids_free(&ours);
    gw_pids_free(&members);
    gw_pids_free(&parents);
}

#include "sched/site.h"

#include "proc/proc.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"

/* The first row that fits decides. A batch system comes before the container that it may start,
 * and HTCondor before the systems that run its glide-ins. */
static const struct {
    const char *scheduler;
    const char *variable;  /* its presence shows the scheduler */
    const char *also;      /* another that must be set, where the first is too common a name */
    const char *cgroup;    /* a part of the cgroup's path that shows it */
    const char *before_id; /* what precedes the id there */
    const char *id_letters;
    int longest_id;
    bool is_id; /* the variable's value is the job's id */
} SIGNS[] = {
    {"HTCondor", .variable = "_CONDOR_JOB_AD"},
    {"HTCondor", .variable = "_CONDOR_MACHINE_AD"},
    {"HTCondor", .variable = "_CONDOR_AssignedGPUs"},
    {"HTCondor", .variable = "_CONDOR_SLOT"},
    {"Slurm", "SLURM_JOB_ID", .is_id = true},
    {"Slurm", "SLURM_JOBID", .is_id = true},
    {"PBS", "PBS_JOBID", .is_id = true},
    {"LSF", "LSB_JOBID", .is_id = true},
    {"Grid Engine", "JOB_ID", "SGE_ROOT", .is_id = true},
    {"Grid Engine", "JOB_ID", "SGE_TASK_ID", .is_id = true},
    {"Grid Engine", "JOB_ID", "SGE_O_HOST", .is_id = true},
    {"Slurm", .cgroup = "/slurm", "/job_", DIGITS, 20},
    {"Slurm", .cgroup = "slurmstepd.scope/", "/job_", DIGITS, 20},
    {"HTCondor", .cgroup = "/htcondor/"},
    {"PBS", .cgroup = "pbs_jobs.service/", "/jobid/", DIGITS ".-_[]abcdefghijklmnopqrstuvwxyz", 64},
    {"Kubernetes", .cgroup = "kubepods", "-pod", HEX "-_", 36},
    {"Kubernetes", .cgroup = "kubepods", "/pod", HEX "-_", 36},
    {"Kubernetes", .variable = "KUBERNETES_SERVICE_HOST"},
    {"Slurm", .variable = "SLURM_JOB_GPUS"},
    {"Slurm", .variable = "SLURM_STEP_GPUS"},
    {"container", .cgroup = "/docker", "/docker/", HEX, 12},
    {"container", .cgroup = "/docker", "/docker-", HEX, 12},
    {"container", .cgroup = "/libpod-", "/libpod-", HEX, 12},
};

static gw_phrase id_in(const char *cgroups, const char *before, const char *letters, int longest)
{
    const char *at = strstr(cgroups, before);
    at = at ? at + strlen(before) : "";
    gw_phrase id = gw_phrasef("%.*s", GW_MIN((int)strspn(at, letters), longest), at);
    /* systemd writes a pod's hyphens as underscores. */
    for (char *underscore; strstr(before, "pod") && (underscore = strchr(id.text, '_'));)
        *underscore = '-';
    return id;
}

json_t *gw_site_from(const json_t *env, const char *cgroups)
{
    const char *system = gw_env(env, "BATCH_SYSTEM");
    if (system && strcmp(system, "HTCondor") == 0)
        return json_pack("{ss}", "scheduler", "HTCondor");
    for (size_t i = 0; i < GW_COUNT(SIGNS); i++) {
        const char *value = SIGNS[i].variable ? gw_env(env, SIGNS[i].variable) : NULL;
        gw_phrase id = gw_phrasef("%s", value && SIGNS[i].is_id ? value : "");
        if (SIGNS[i].variable ? !value || !*value || (SIGNS[i].also && !gw_env(env, SIGNS[i].also))
                              : !strstr(cgroups, SIGNS[i].cgroup))
            continue;
        if (SIGNS[i].before_id) {
            id = id_in(cgroups, SIGNS[i].before_id, SIGNS[i].id_letters, SIGNS[i].longest_id);
            if (!id.text[0])
                continue;
        }
        return json_pack("{ss so}", "scheduler", SIGNS[i].scheduler, "job", gw_json_text(id.text));
    }
    return json_object();
}

static bool has_file(int pid, const char *path)
{
    return access(gw_phrasef("/proc/%d/root%s", pid, path).text, F_OK) == 0;
}

/* The path of an ad as that process sees it. Anything but a plain file could block for good. */
static bool find_ad(int pid, const char *path, char whole[PATH_MAX])
{
    struct stat status;
    if (!path)
        return false;
    snprintf(whole, PATH_MAX, "/proc/%d/%s/%s", pid, path[0] == '/' ? "root" : "cwd", path);
    return stat(whole, &status) == 0 && S_ISREG(status.st_mode);
}

json_t *gw_site_read(int pid, const json_t *env)
{
    char cgroups[8192], path[PATH_MAX];
    gw_proc_read(pid, "cgroup", cgroups, sizeof cgroups);
    json_t *site = gw_site_from(env, cgroups);
    if (!json_object_size(site) &&
        (has_file(pid, "/.dockerenv") || has_file(pid, "/run/.containerenv")))
        json_object_set_new(site, "scheduler", json_string("container"));
    if (has_file(pid, "/dev/dxg"))
        json_object_set_new(site, "wsl", json_true());

    gw_error ignored; /* the variables alone say most of it */
    if (find_ad(pid, gw_env(env, "_CONDOR_JOB_AD"), path))
        gw_site_add_job_ad(site, path);
    if (find_ad(pid, gw_env(env, "_CONDOR_MACHINE_AD"), path))
        gw_site_add_machine_ad(site, path, NULL, &ignored);
    return site;
}

gw_phrase gw_job_of(int pid)
{
    json_t *env = gw_proc_env(pid), *site = gw_site_read(pid, env);
    gw_phrase job;
    GW_COPY(job.text, gw_env(site, "job"));
    json_decref(site);
    json_decref(env);
    return job;
}

/* Version 1 has a line for the device controller; in version 2 the one group decides. */
static void device_cgroup(int pid, char *path, size_t size)
{
    char cgroups[8192];
    gw_proc_read(pid, "cgroup", cgroups, sizeof cgroups);
    const char *line = strstr(cgroups, ":devices:");
    line = line ? line : strstr(cgroups, "0::");
    snprintf(path, size, "%.*s", line ? (int)strcspn(line, "\n") : 0, line ? line : "");
}

bool gw_site_is_foreign(int pid)
{
    char ours[1024], theirs[1024];
    device_cgroup(getpid(), ours, sizeof ours);
    device_cgroup(pid, theirs, sizeof theirs);
    return strcmp(ours, theirs) != 0;
}

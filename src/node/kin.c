#include "node/kin.h"

#include "proc/descriptor.h"
#include "sched/site.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const int MAX_DEPTH = 256;
/* The kernel's PROC_PID_INIT_INO. */
static const ino_t FIRST_PID_NAMESPACE = 0xEFFFFFFC;

/* Lists of names as the kernel keeps them, which is to 15 bytes. */
static const char REAPERS[] = " systemd init tini docker-init dumb-init catatonit s6-svscan pause "
                              "sleep tail ";
static const char SHELLS[] = " sh bash dash zsh ksh csh tcsh fish ash ";
static const char HOSTS[] = " sshd sshd-session login su sudo cron screen SCREEN supervisord "
                            "raylet conmon containerd-shim gpuwhy ";
/* Each lives as long as one job, and as its ancestor. */
static const char SUPERVISORS[] = " slurmstepd condor_starter pbs_mom sbatchd res sge_shepherd ";

static bool is_among(const char *names, const char *name)
{
    return !strchr(name, ' ') && strstr(names, gw_phrasef(" %s ", name).text);
}

bool gw_is_supervisor(const char *name)
{
    return is_among(SUPERVISORS, name);
}

bool gw_sees_all_pids(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE;
}

static bool runs_another_program(int pid, int other_pid)
{
    char own[512] = "", other[512] = "";
    return readlink(gw_phrasef("/proc/%d/exe", pid).text, own, sizeof own - 1) > 0 &&
           readlink(gw_phrasef("/proc/%d/exe", other_pid).text, other, sizeof other - 1) > 0 &&
           strcmp(own, other) != 0;
}

/* Is its parent one that starts services or takes in orphans, and so no part of a job? A
 * container's first process can be either that or the job itself. */
static bool is_on_its_own(int pid, const gw_proc_stat *stat)
{
    gw_proc_stat parent;
    int parent_pid = stat->parent_pid;
    if (parent_pid == 1 && gw_sees_all_pids())
        return true;
    if (parent_pid <= 0 || !gw_proc_read_stat(parent_pid, &parent))
        return false;
    if (is_among(REAPERS, parent.name))
        return true;
    /* A session is inherited, so this parent did not start it; unless it made its own later. */
    pid_t session = getsid(pid), parents = getsid(parent_pid);
    bool foreign = session > 0 && parents >= 0 && session != pid && session != parents;
    return (foreign && (parents != parent_pid || parent_pid == 1)) ||
           (stat->only_forked && (foreign || parent_pid == 1) &&
            runs_another_program(pid, parent_pid));
}

/* Does an argument or a variable begin with one of these? */
static bool has_entry(int pid, const char *file, const char *const prefixes[], size_t count)
{
    FILE *entries = fopen(gw_phrasef("/proc/%d/%s", pid, file).text, "re");
    if (!entries)
        return false;
    char *entry = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&entry, &capacity, '\0', entries) > 0)
        for (size_t i = 0; i < count; i++)
            found |= gw_starts_with(entry, prefixes[i]);
    free(entry);
    fclose(entries);
    return found;
}

/* Only marks that a launcher sets and people do not: RANK and LOCAL_RANK are often set by hand. */
static bool is_worker(int pid)
{
    static const char *const variables[] = {"TORCHELASTIC_RUN_ID=", "OMPI_COMM_WORLD_RANK="};
    static const char *const arguments[] = {"--multiprocessing-fork",
                                            "from multiprocessing.forkserver import",
                                            "VLLM::EngineCore", "VLLM::Worker"};
    return has_entry(pid, "cmdline", arguments, GW_COUNT(arguments)) ||
           has_entry(pid, "environ", variables, GW_COUNT(variables));
}

static bool is_our_ancestor(int pid)
{
    gw_proc_stat stat;
    for (int at = getpid(); at > 0 && gw_proc_read_stat(at, &stat); at = stat.parent_pid)
        if (at == pid)
            return true;
    return false;
}

static bool shares_job_with_parent(int pid, const gw_proc_stat *stat, const char *job)
{
    gw_proc_stat parent;
    int parent_pid = stat->parent_pid;
    if (parent_pid <= 0 || !gw_proc_read_stat(parent_pid, &parent) || is_on_its_own(pid, stat) ||
        gw_is_supervisor(parent.name) || is_among(HOSTS, parent.name) ||
        is_our_ancestor(parent_pid))
        return false;
    if (job)
        return strcmp(gw_job_of(parent_pid).text, job) == 0;
    return is_worker(pid) ||
           (!is_among(SHELLS, parent.name) && getpgid(pid) == getpgid(parent_pid));
}

int gw_job_root(const gw_tenant *tenant)
{
    const char *job = gw_is_batch_system(tenant->scheduler) && tenant->job[0] ? tenant->job : NULL;
    int pid = tenant->pid;
    gw_proc_stat stat;
    for (int depth = 0; depth < MAX_DEPTH && gw_proc_read_stat(pid, &stat) &&
                        shares_job_with_parent(pid, &stat, job);
         depth++)
        pid = stat.parent_pid;
    return pid;
}

/* The ancestor that is on its own. 0 if a scheduler is among them, or one cannot be read. */
static int top_of(int pid, gw_proc_stat *stat)
{
    for (int depth = 0; depth < MAX_DEPTH && pid > 0 && gw_proc_read_stat(pid, stat); depth++) {
        if (gw_is_supervisor(stat->name))
            return 0;
        if (is_on_its_own(pid, stat))
            return pid;
        pid = stat->parent_pid;
    }
    return 0;
}

/* A step's daemon calls itself "slurmstepd: [4242.batch]". */
static bool supervises(int pid, const gw_proc_stat *stat, const char *job)
{
    char title[128];
    if (strcmp(stat->name, "slurmstepd") != 0)
        return false;
    gw_proc_read(pid, "cmdline", title, sizeof title);
    return strstr(title, gw_phrasef("[%s.", job).text);
}

/* Is some process of the job, other than the `top` one's family, still looked after? */
static gw_tie tie_to_job(int top, const char *job)
{
    gw_pids all = {0};
    gw_proc_list(0, NULL, &all);
    bool alive = false, has_daemon = false;
    for (size_t i = 0; !alive && i < all.count; i++) {
        int pid = all.items[i];
        gw_proc_stat stat;
        if (!gw_proc_read_stat(pid, &stat) || stat.state == 'D')
            continue;
        has_daemon |= strcmp(stat.name, "slurmd") == 0;
        alive = supervises(pid, &stat, job);
        if (alive || strcmp(gw_job_of(pid).text, job) != 0)
            continue;
        int other = pid == getpid() ? 0 : top_of(pid, &stat);
        alive = !other || (other != top && strcmp(gw_job_of(other).text, job) != 0);
    }
    gw_pids_free(&all);
    return alive ? GW_ATTENDED : has_daemon ? GW_JOB_ENDED : GW_JOB_UNSEEN;
}

static bool ignores_hangup(int pid)
{
    char status[4096];
    gw_proc_read(pid, "status", status, sizeof status);
    const char *mask = strstr(status, "\nSigIgn:");
    return mask && strtoull(mask + strlen("\nSigIgn:"), NULL, 16) >> (SIGHUP - 1) & 1;
}

/* Only Slurm names its jobs where we can read them. It must not hide from us, as with hidepid. */
static gw_tie tie_to_scheduler(int top)
{
    json_t *env = gw_proc_env(top), *site = gw_site_read(top, env);
    const char *scheduler = gw_env(site, "scheduler"), *job = gw_env(site, "job");
    gw_proc_stat first;
    gw_tie tie = scheduler && job && strcmp(scheduler, "Slurm") == 0 &&
                         gw_proc_read_stat(1, &first) && strcmp(gw_job_of(1).text, job) != 0
                     ? tie_to_job(top, job)
                     : GW_ATTENDED;
    json_decref(site);
    json_decref(env);
    return tie == GW_JOB_UNSEEN && (!gw_sees_all_pids() || ignores_hangup(top)) ? GW_ATTENDED : tie;
}

/* After two forks a daemon leads no session, but its group is the session's and it has no input. */
static bool is_detached(int pid)
{
    char input[32];
    pid_t session = getsid(pid);
    return session == pid ||
           (getpgid(pid) == session && (!gw_descriptor_target(pid, 0, input, sizeof input) ||
                                        strcmp(input, "/dev/null") == 0));
}

gw_tie gw_tie_of(int pid)
{
    gw_proc_stat stat;
    int top = top_of(pid, &stat);
    if (!top)
        return GW_ATTENDED;
    gw_tie tie = tie_to_scheduler(top);
    if (tie != GW_ATTENDED)
        return tie;
    if (is_worker(top))
        return GW_LONE_WORKER;
    /* A fork that started other programs is a subshell or a server, with a purpose of its own. */
    if (top != pid || !stat.only_forked || is_among(SHELLS, stat.name))
        return GW_ATTENDED;
    return is_detached(pid) && strcmp(stat.name, "pt_data_worker") != 0 ? GW_DETACHED_FORK
                                                                        : GW_LONE_FORK;
}

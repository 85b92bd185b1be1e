/* gpuwhy attach */
#include "cli/watch/watching.h"

#include "cli/pid.h"
#include "cli/watch/delivery.h"
#include "sched/members.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* We are not the job's parent, so its end is looked for. */
static const int LOOK_FOR_END_MS = 250;

typedef struct {
    gw_watching watching;
    const char *job;
    double duration_s; /* 0: until it ends */
    gw_pids roots;
} settings;

enum {
    JOB = GW_OPTION_FIRST_AFTER_WATCHING,
    DURATION,
    TRACE
};

static const gw_option OPTIONS[] = {
    {"job", JOB, "ID", "a job of Slurm, HTCondor, PBS, LSF or Grid Engine, or a container", NULL},
    {"duration", DURATION, "DURATION", "stop after this long, as in 30, 90s or 10m", NULL},
    {"trace", TRACE, NULL, NULL, NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    settings *chosen = context;
    switch (id) {
    case JOB:
        chosen->job = value;
        return true;
    case DURATION:
        return gw_parse_duration("--duration", value, &chosen->duration_s);
    case TRACE:
        gw_complain("a trace must begin with the job: use `gpuwhy run --trace`.");
        return false;
    default:
        return gw_watching_option(&chosen->watching, id, value);
    }
}

static int parse(int argc, char **argv, settings *chosen)
{
    int status = gw_parse_options(&gw_attach_command, argc, argv, take_option, chosen);
    if (status == GW_GO_ON && argc - optind != (chosen->job ? 0 : 1))
        return gw_complain("attach needs either one PID or --job ID.");
    return status;
}

static int find_roots(settings *chosen, const char *pid_text)
{
    if (chosen->job) {
        gw_find_job(chosen->job, &chosen->roots);
        if (!chosen->roots.count)
            return gw_complain(
                "no process of job %s can be seen here. Run this on the job's node, as its user or "
                "as root; under Slurm, `srun --overlap --jobid ID gpuwhy attach --job ID` does so.",
                chosen->job);
        return GW_GO_ON;
    }
    int pid;
    gw_proc_stat stat;
    if (!gw_parse_integer("attach", pid_text, 1, INT_MAX, &pid))
        return GW_EXIT_USAGE;
    int group = gw_pid_find(pid, &stat);
    if (!group)
        return GW_EXIT_USAGE;
    gw_pids_add(&chosen->roots, group);
    return chosen->roots.count ? GW_GO_ON : gw_complain("out of memory.");
}

/* A PID that is used again belongs to a process that started after we did. */
static bool any_alive(const gw_pids *roots, int64_t own_start_ticks)
{
    gw_proc_stat stat;
    for (size_t i = 0; i < roots->count; i++)
        if (gw_pid_is_alive(roots->items[i], &stat) && stat.start_ticks <= own_start_ticks)
            return true;
    return false;
}

/* Returns whether the job still runs. */
static bool watch_until_end(settings *chosen, gw_watch *watch, int signals)
{
    gw_proc_stat own = {.start_ticks = INT64_MAX};
    gw_proc_read_stat(getpid(), &own);
    while (any_alive(&chosen->roots, own.start_ticks)) {
        int timeout_ms =
            chosen->duration_s > 0
                ? GW_MIN(gw_timeout_ms(watch->start_s + chosen->duration_s), LOOK_FOR_END_MS)
                : LOOK_FOR_END_MS;
        if (timeout_ms == 0 || watch->timeline->driver.state > GW_DRIVER_OK)
            return true;
        struct pollfd fds[] = {{signals, POLLIN, 0}, {watch->sampler.fd, POLLIN, 0}};
        poll(fds, GW_COUNT(fds), timeout_ms);
        if (fds[1].revents)
            gw_watch_pump(watch);
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            gw_watch_reaped(watch, pid, status);
        if (fds[0].revents || !gw_watch_goes_on(watch))
            return true;
        gw_watching_tend(&chosen->watching, watch);
    }
    return false;
}

static int report(const gw_output *output, gw_timeline *timeline, bool late)
{
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    if (!diagnosis)
        return gw_complain("out of memory.");
    gw_delivery delivery = gw_delivery_start(output, diagnosis, late);
    int status = gw_delivery_finish(&delivery, output, diagnosis, stdout);
    free(diagnosis);
    return status;
}

static int attach(settings *chosen, gw_timeline *timeline)
{
    gw_process root = {.pid = chosen->roots.items[0]};
    gw_proc_inspect(&root);
    gw_watch_options *options = &chosen->watching.watch;
    options->command = root.command;

    sigset_t requests;
    sigemptyset(&requests);
    sigaddset(&requests, SIGINT);
    sigaddset(&requests, SIGTERM);
    sigaddset(&requests, SIGHUP);
    sigprocmask(SIG_BLOCK, &requests, NULL);
    signal(SIGCHLD, SIG_DFL);
    int signals = signalfd(-1, &requests, SFD_CLOEXEC);
    if (chosen->duration_s <= 0 && isatty(STDERR_FILENO))
        gw_complain("watching until the job ends. Ctrl-C gives the report and leaves the job "
                    "alone; a verdict needs ten seconds.");

    gw_watch watch;
    gw_watching_start(&chosen->watching, &watch, timeline);
    gw_watch_job_started(&watch);
    gw_watch_detach(&watch, watch_until_end(chosen, &watch, signals));
    close(signals);
    free(root.command);
    json_decref(root.env);

    int status = report(&chosen->watching.output, timeline, watch.recorder_late);
    return status != GW_EXIT_USAGE && timeline->driver.state > GW_DRIVER_OK ? GW_EXIT_NO_DRIVER
                                                                            : status;
}

static int attach_main(int argc, char **argv)
{
    settings chosen = {.watching.watch.helper_program = "/proc/self/exe"};
    int status = parse(argc, argv, &chosen);
    if (status == GW_GO_ON)
        status = find_roots(&chosen, argv[optind]);
    chosen.watching.watch.roots = &chosen.roots;
    chosen.watching.watch.whole_job = chosen.job;
    if (status == GW_GO_ON)
        status = gw_watching_claim(&chosen.watching, false);
    if (status == GW_GO_ON) {
        gw_timeline *timeline = gw_output_timeline(&chosen.watching.output);
        status = timeline ? attach(&chosen, timeline) : gw_complain("out of memory.");
        gw_timeline_free(timeline);
    }
    gw_pids_free(&chosen.roots);
    gw_watching_free(&chosen.watching);
    return status;
}

const gw_command gw_attach_command = {
    .name = "attach",
    .usage = "[OPTION...] PID | --job ID",
    .purpose = "Watch a job that already runs, and report as `run` does.",
    .about = "It watches the process with its descendants, or all that the scheduler's job\n"
             "has on this node, until they end or Ctrl-C. The job is not touched.\n",
    .options = {OPTIONS, gw_watching_options, gw_output_options},
    .examples = "gpuwhy attach 12345 --duration 30 --stacks\n"
                "srun --overlap --jobid 4242 gpuwhy attach --job 4242 --duration 1m\n",
    .arguments = GW_TAKES_WORDS,
    .main = attach_main,
};

#include "cli/watch/job.h"

#include "cli/watch/delivery.h"
#include "cli/watch/ending.h"
#include "cli/watch/signals.h"
#include "cli/watch/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A job may tidy its terminal before it obeys Ctrl-Z. A later stop is somebody else's doing. */
static const double STOP_FOLLOWS_S = 5;
/* For the threads of a killed helper to be counted out. */
static const double ROOM_WAIT_S = 0.1;

typedef struct {
    pid_t pid;
    bool ended, stopped;
    gw_ending ending;
    int stop_signal; /* one that we got and have not yet obeyed */
    double stop_signal_s;
    int terminal;
    bool had_terminal; /* when it stopped */
    gw_watch watch;
    gw_relay relay;
} supervised;

/* What the job must inherit, although we change it for ourselves. */
typedef struct {
    sigset_t mask;
    struct sigaction child_action;
} inheritance;

/* Under a limit on processes or memory, our helpers may have taken the job's room. */
static pid_t fork_job(supervised *job)
{
    double deadline_s = gw_now_s() + ROOM_WAIT_S;
    pid_t pid = fork();
    if (pid >= 0)
        return pid;
    gw_watch_make_room(&job->watch, "the limits on processes or memory left no room for gpuwhy's "
                                    "helpers");
    gw_helper_abandon(&job->relay.witness);
    while ((pid = fork()) < 0 && gw_now_s() < deadline_s)
        usleep(10000);
    return pid;
}

/* Returns 0, or the errno that kept the command from running. It closes the pipe `report`. */
static int start(supervised *job, char **command, const inheritance *inherited, const int report[2])
{
    /* A signal from before the fork cannot have reached the job, whoever else got it. */
    sigset_t early;
    sigpending(&early);
    sigdelset(&early, SIGCHLD);
    job->pid = fork_job(job);
    int cause = job->pid < 0 ? errno : 0;
    if (job->pid == 0) {
        /* Under Yama only an ancestor may read what a process waits for; the sampler is none. */
        prctl(PR_SET_PTRACER, (unsigned long)job->watch.sampler.pid, 0, 0, 0);
        if (job->watch.tracing)
            gw_tracing_enter_job(job->watch.tracing);
        sigaction(SIGCHLD, &inherited->child_action, NULL);
        for (int number = 1; number < NSIG; number++)
            if (sigismember(&early, number) == 1)
                raise(number);
        sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
        execvp(command[0], command);
        cause = errno;
        _exit(write(report[1], &cause, sizeof cause) == sizeof cause ? 127 : 126);
    }
    while (job->pid > 0 && sigtimedwait(&early, NULL, &(struct timespec){0}) > 0)
        ;
    close(report[1]);
    if (job->pid > 0 && read(report[0], &cause, sizeof cause) == sizeof cause)
        waitpid(job->pid, NULL, 0);
    close(report[0]);
    return cause;
}

static void note_stop_signal(supervised *job, int number)
{
    job->stop_signal = number;
    job->stop_signal_s = gw_now_s();
}

static bool lend_and_continue(const supervised *job)
{
    return gw_terminal_lend(job->terminal, job->pid) && kill(-job->pid, SIGCONT) == 0;
}

static void job_stopped(supervised *job, int number)
{
    if ((number == SIGTTIN || number == SIGTTOU) && lend_and_continue(job))
        return;
    job->stopped = true;
    job->had_terminal = gw_terminal_take_back(job->terminal, job->pid);
    /* A job that suspends itself at a terminal must give the shell its prompt back. */
    if (job->terminal >= 0 && (number != SIGSTOP || getpgid(job->pid) == job->pid))
        note_stop_signal(job, number == SIGSTOP ? SIGTSTP : number);
}

static void reap(supervised *job)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool gone = WIFEXITED(status) || WIFSIGNALED(status);
        if (pid == job->pid && gone) {
            job->ended = true;
            job->ending = gw_ending_of(status);
            gw_ending_settle(job->ending);
        } else if (pid == job->pid && WIFSTOPPED(status)) {
            job_stopped(job, WSTOPSIG(status));
        } else if (pid == job->pid) {
            job->stopped = false;
        } else if (gone && pid == job->relay.witness.pid) {
            job->relay.witness.pid = 0;
        } else if (gone) {
            gw_watch_reaped(&job->watch, pid, status);
        }
    }
}

/* The shell waits for us, so we stop with the job; but away from a terminal, only for a signal that
 * we got too. Whoever stops the job alone will continue it alone. */
static void stop_with_job(supervised *job)
{
    if (!job->stopped || !job->stop_signal || gw_now_s() > job->stop_signal_s + STOP_FOLLOWS_S)
        return;
    int number = job->stop_signal;
    job->stop_signal = 0;
    /* The rest of a pipeline is in our group, and stops with us. */
    if (job->had_terminal)
        kill(0, number);
    gw_deliver_to_self(number);
    /* With no shell above us the kernel ignores the stop; otherwise `fg` has given us the terminal.
     */
    if (job->had_terminal)
        gw_terminal_lend(job->terminal, job->pid);
}

static void take_signal(supervised *job, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo;
    /* The kernel's SIGXCPU is about our own CPU time; the job has its own count. */
    if (number == SIGCHLD || (number == SIGXCPU && info.ssi_code == SI_KERNEL))
        return;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        note_stop_signal(job, number);
    if (number == SIGCONT)
        job->stop_signal = 0;
    /* What stopped as a group goes on as a group. */
    if (number == SIGCONT && job->stopped && getpgid(job->pid) == job->pid)
        kill(-job->pid, SIGCONT);
    else
        gw_relay_signal(&job->relay, job->pid, &info);
}

static void supervise(supervised *job, gw_watching *watching, int signals)
{
    gw_ending_guard(job->pid);
    for (reap(job); !job->ended; reap(job)) {
        stop_with_job(job);
        int timeout_ms = gw_watching_tend(watching, &job->watch);
        gw_ending_guard_work(false);
        struct pollfd fds[] = {
            {signals, POLLIN, 0},
            {job->watch.sampler.fd, POLLIN, 0},
            {job->watch.tracing ? gw_tracing_fd(job->watch.tracing) : -1, POLLIN, 0}};
        poll(fds, GW_COUNT(fds), timeout_ms);
        if (fds[0].revents)
            take_signal(job, signals);
        else
            gw_relay_follow(&job->relay, job->pid);
        gw_ending_guard_work(true);
        if (fds[1].revents)
            gw_watch_pump(&job->watch);
        if (fds[2].revents)
            gw_watch_pump_trace(&job->watch);
        if (!job->stopped && gw_terminal_is_wanted(job->terminal, job->pid))
            lend_and_continue(job);
    }
    gw_terminal_take_back(job->terminal, job->pid);
}

static gw_ending not_started(const char *command, int cause, gw_error *error)
{
    gw_fail(error, "%s: %s", command,
            cause == ENOENT && !strchr(command, '/') ? "command not found" : strerror(cause));
    return (gw_ending){true, cause == ENOENT ? 127 : 126, 0};
}

void gw_job_become(char **command, const char *why)
{
    gw_mention("%s. The job runs without being watched.", why);
    execvp(command[0], command);
    gw_error error;
    gw_ending ending = not_started(command[0], errno, &error);
    gw_mention("%s", error.text);
    gw_end_alike(ending);
}

static _Noreturn void step_aside(char **command, const inheritance *inherited, int cause)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0);
    sigaction(SIGCHLD, &inherited->child_action, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    gw_job_become(command, gw_phrasef("no room beside the job: %s", strerror(cause)).text);
}

bool gw_job_run(char **command, gw_watching *watching, gw_timeline *timeline, gw_error *error)
{
    const gw_watch_options *options = &watching->watch;
    inheritance inherited;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.child_action);
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

    /* What the job cannot start without comes before the helpers. */
    int report[2], signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || pipe2(report, O_CLOEXEC) != 0) {
        int cause = errno;
        gw_watching_free(watching);
        step_aside(command, &inherited, cause);
    }
    supervised job = {.terminal = gw_terminal_open()};
    gw_relay_start(&job.relay, options->helper_program, command);
    gw_watching_start(watching, &job.watch, timeline);
    int cause = start(&job, command, &inherited, report);
    if (job.pid < 0)
        step_aside(command, &inherited, cause);
    if (cause) {
        job.ending = not_started(command[0], cause, error);
        gw_ending_settle(job.ending);
    } else {
        gw_watch_job_started(&job.watch);
        supervise(&job, watching, signals);
    }
    gw_watch_finish(&job.watch, job.ending);
    watching->recorder_late = job.watch.recorder_late;
    gw_helper_abandon(&job.relay.witness);
    timeline->ending = job.ending;
    return !cause;
}

#include "cli/watch/ending.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static const int REQUESTS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
/* For a reader of stderr that has stopped reading. */
static const unsigned PRINTING_WAIT_S = 5;

static pid_t running_job;
static gw_ending final_ending;

gw_ending gw_ending_of(int wait_status)
{
    return WIFEXITED(wait_status) ? (gw_ending){true, WEXITSTATUS(wait_status), 0}
                                  : (gw_ending){true, 0, WTERMSIG(wait_status)};
}

void gw_deliver_to_self(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

void gw_end_alike(gw_ending ending)
{
    if (ending.signal) {
        /* Our core dump would replace the job's. */
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); // NOLINT(bugprone-signal-handler): a bare system call
        gw_deliver_to_self(ending.signal);
    }
    /* PID 1 of a container cannot signal itself to death. */
    _exit(ending.signal ? 128 + ending.signal : ending.status);
}

/* Without the witness, a signal may reach the job twice: better than never. */
static gw_ending outlast_job(void)
{
    sigset_t all;
    sigfillset(&all);
    for (;;) {
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == running_job)
                return gw_ending_of(status);
        siginfo_t info;
        int number = sigwaitinfo(&all, &info);
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL &&
            info.si_pid != running_job && info.si_pid != getpid())
            kill(running_job, number);
    }
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    static const char message[] = "gpuwhy: gpuwhy itself crashed, so there is no report. The job "
                                  "and its exit status are not affected.\n";
    (void)context;
    if (running_job && info->si_code <= SI_USER && info->si_pid != getpid()) {
        kill(running_job, number);
        return;
    }
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0)
        (void)!write(STDERR_FILENO, message, sizeof message - 1);
    gw_end_alike(running_job ? outlast_job() : final_ending);
}

static void on_interruption(int number)
{
    (void)number;
    gw_end_alike(final_ending);
}

static void change_mask(int how, const int *numbers, size_t count)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < count; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(how, &set, NULL);
}

/* Ignoring drops what is pending, which was meant for the job. */
static void handle_from_now(int number, const struct sigaction *action)
{
    signal(number, SIG_IGN);
    sigaction(number, action, NULL);
    change_mask(SIG_UNBLOCK, &number, 1);
}

static struct sigaction crash_action(void)
{
    /* The crash may be that the stack is full. */
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return action;
}

void gw_ending_guard(pid_t job)
{
    running_job = job;
    struct sigaction action = crash_action();
    for (size_t i = 0; i < GW_COUNT(CRASHES); i++)
        sigaction(CRASHES[i], &action, NULL);
}

void gw_ending_guard_work(bool guarded)
{
    change_mask(guarded ? SIG_UNBLOCK : SIG_BLOCK, CRASHES, GW_COUNT(CRASHES));
}

void gw_ending_settle(gw_ending ending)
{
    final_ending = ending;
    running_job = 0;
    struct sigaction action = crash_action();
    for (size_t i = 0; i < GW_COUNT(CRASHES); i++)
        handle_from_now(CRASHES[i], &action);
}

void gw_ending_allow_interruption(void)
{
    for (size_t i = 0; i < GW_COUNT(REQUESTS); i++) {
        struct sigaction inherited;
        if (sigaction(REQUESTS[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            handle_from_now(REQUESTS[i], &(struct sigaction){.sa_handler = on_interruption});
    }
}

void gw_ending_limit_printing(void)
{
    if (isatty(STDERR_FILENO))
        return;
    handle_from_now(SIGALRM, &(struct sigaction){.sa_handler = on_interruption});
    alarm(PRINTING_WAIT_S);
}

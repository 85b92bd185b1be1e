#include "cli/watch/signals.h"

#include "base/footprint.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A scheduler signals the processes of a job one by one; the witness may come after us. */
static const struct timespec BROADCAST_SPREAD = {0, 100 * 1000 * 1000};
/* Repeats of one broadcast can merge in the witness and not in us. */
static const double BURST_S = 0.05;
static const double ANSWER_WAIT_S = 2;

enum {
    LEAVE_GROUP = 0
};

typedef struct {
    int serial, signal, sender;
    int received; /* in the answer */
} question;

int gw_witness_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    gw_shed_code();
    question asked;
    while (recv(GW_HELPER_FD, &asked, sizeof asked, MSG_WAITALL) == sizeof asked) {
        if (asked.signal == LEAVE_GROUP) {
            setpgid(0, 0);
            continue;
        }
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, asked.signal);
        siginfo_t info;
        while (!asked.received && sigtimedwait(&wanted, &info, &BROADCAST_SPREAD) > 0)
            asked.received = info.si_pid == asked.sender;
        send(GW_HELPER_FD, &asked, sizeof asked, MSG_NOSIGNAL);
    }
    return EXIT_SUCCESS;
}

void gw_relay_start(gw_relay *relay, const char *helper_program, char **command)
{
    *relay = (gw_relay){.witness.fd = -1};
    size_t count = 0;
    while (command[count])
        count++;
    char **argv = calloc(count + 2, sizeof *argv);
    if (!argv)
        return;
    argv[0] = GW_WITNESS_NAME;
    memcpy(argv + 1, command, count * sizeof *argv);
    /* Without a witness every signal is passed on: twice is better than never. */
    gw_error ignored;
    gw_helper_start(&relay->witness, helper_program, argv, false, &ignored);
    free(argv);
}

static bool ask(const gw_relay *relay, question asked)
{
    return relay->witness.fd >= 0 &&
           send(relay->witness.fd, &asked, sizeof asked, MSG_NOSIGNAL) == sizeof asked;
}

static bool witness_received(gw_relay *relay, int signal, int sender)
{
    question answer = {++relay->serial, signal, sender, false};
    if (!ask(relay, answer))
        return false;
    double deadline_s = gw_now_s() + ANSWER_WAIT_S;
    int fd = relay->witness.fd;
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) > 0 &&
           read(fd, &answer, sizeof answer) == sizeof answer)
        if (answer.serial == relay->serial)
            return answer.received;
    return false;
}

void gw_relay_follow(gw_relay *relay, pid_t job)
{
    if (!relay->witness_left_group && getpgid(job) != getpgrp())
        relay->witness_left_group = ask(relay, (question){.signal = LEAVE_GROUP});
}

static bool is_from_keyboard(const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    return signal->ssi_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGTTIN ||
            number == SIGTTOU || number == SIGWINCH);
}

void gw_relay_signal(gw_relay *relay, pid_t job, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo, sender = (int)signal->ssi_pid;
    bool same_group = getpgid(job) == getpgrp();
    if (is_from_keyboard(signal)) {
        if (!same_group)
            kill(getpgid(job) == job ? -job : job, number);
        return;
    }
    bool broadcast = relay->broadcasts[number].sender == sender &&
                     gw_now_s() < relay->broadcasts[number].at_s + BURST_S;
    if (witness_received(relay, number, sender)) {
        broadcast = same_group || relay->witness_left_group;
        relay->broadcasts[number].sender = sender;
        relay->broadcasts[number].at_s = broadcast ? gw_now_s() : 0;
    }
    /* A job that signals its parent, or a write of ours that raises SIGPIPE, means only us. */
    if (!broadcast && sender != job && sender != getpid())
        kill(job, number);
}

/* Gets each signal to the job exactly once.
 *
 * The job shares our process group, so a signal from the terminal, or one that a scheduler sends
 * to every process, reaches it by itself, while one sent to our PID must be passed on. The two
 * look the same to us. A witness tells them apart: a process beside the job that nobody addresses
 * by PID. If it got the signal too, so did the job. */
#ifndef GW_SIGNALS_H
#define GW_SIGNALS_H

#include "base/spawn.h"

#include <signal.h>
#include <sys/signalfd.h>

/* Not named after gpuwhy, so that `pkill gpuwhy` counts as addressed to us alone. */
#define GW_WITNESS_NAME "signal-witness"
int gw_witness_main(int argc, char **argv);

typedef struct {
    gw_helper witness;
    bool witness_left_group;
    int serial;
    struct {
        int sender;
        double at_s;
    } broadcasts[NSIG]; /* the latest of each signal */
} gw_relay;

/* The witness carries the job's arguments, so that `pkill -f` finds both or neither. */
void gw_relay_start(gw_relay *relay, const char *helper_program, char **command);

/* Call now and then: if the job has left our process group, the witness must leave it too. */
void gw_relay_follow(gw_relay *relay, pid_t job);

void gw_relay_signal(gw_relay *relay, pid_t job, const struct signalfd_siginfo *signal);

#endif

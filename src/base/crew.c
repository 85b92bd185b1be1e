#include "base/crew.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

void gw_allow_crashes(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < GW_COUNT(faults); i++)
        sigaddset(&set, faults[i]);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

/* A thread costs more than a GPU's quick answers. */
static const int TURN_WAIT_MS = 10;

static bool take(gw_errand *errand)
{
    return errand && atomic_exchange(&errand->waiting, false);
}

/* The errand is taken already. Goes on to those after it that nobody else has taken. */
static void *carry_out(void *argument)
{
    for (gw_errand *errand = argument, *next; errand; errand = next) {
        int done_fd = errand->done_fd;
        errand->work(errand);
        next = take(errand->next) ? errand->next : NULL;
        errand->busy = false;
        eventfd_write(done_fd, 1);
    }
    return NULL;
}

static void hand_out(gw_errand *errand)
{
    pthread_t thread;
    if (!take(errand))
        return;
    if (errand->done_fd >= 0 && pthread_create(&thread, NULL, carry_out, errand) == 0)
        pthread_detach(thread);
    else
        carry_out(errand);
}

/* Returns how many still run when none has ended for that long. */
static eventfd_t await_ends(int done_fd, eventfd_t running, int patience_ms)
{
    struct pollfd done = {done_fd, POLLIN, 0};
    for (eventfd_t ended;
         running && poll(&done, 1, patience_ms) > 0 && eventfd_read(done_fd, &ended) == 0;)
        running -= ended;
    return running;
}

void gw_crew_run(gw_errand *const *errands, size_t count, void (*work)(gw_errand *))
{
    int done_fd = eventfd(0, EFD_CLOEXEC);
    eventfd_t running = 0;
    gw_errand *first = NULL;
    for (size_t i = count; i-- > 0;) {
        gw_errand *errand = errands[i];
        if ((errand->late = errand->busy))
            continue;
        errand->work = work;
        errand->done_fd = done_fd;
        errand->next = first;
        errand->busy = true;
        errand->waiting = true;
        first = errand;
        running += done_fd >= 0;
    }
    hand_out(first);
    running = await_ends(done_fd, running, TURN_WAIT_MS);
    for (size_t i = 0; i < count; i++)
        hand_out(errands[i]);
    running = await_ends(done_fd, running, (int)(GW_CREW_PATIENCE_S * 1000));
    for (size_t i = 0; i < count; i++)
        errands[i]->late |= errands[i]->busy;
    /* A late thread will still write to it. */
    if (!running && done_fd >= 0)
        close(done_fd);
}

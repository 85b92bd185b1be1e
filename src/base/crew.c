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

static void *carry_out(void *argument)
{
    gw_errand *errand = argument;
    int done_fd = errand->done_fd;
    errand->work(errand);
    errand->busy = false;
    eventfd_write(done_fd, 1);
    return NULL;
}

void gw_crew_run(gw_errand *const *errands, size_t count, void (*work)(gw_errand *))
{
    int done_fd = eventfd(0, EFD_CLOEXEC);
    eventfd_t running = 0;
    for (size_t i = 0; i < count; i++) {
        gw_errand *errand = errands[i];
        if ((errand->late = errand->busy))
            continue;
        errand->work = work;
        errand->done_fd = done_fd;
        errand->busy = true;
        pthread_t thread;
        if (done_fd >= 0 && pthread_create(&thread, NULL, carry_out, errand) == 0) {
            pthread_detach(thread);
            running++;
        } else {
            work(errand);
            errand->busy = false;
        }
    }
    struct pollfd done = {done_fd, POLLIN, 0};
    for (eventfd_t ended; running && poll(&done, 1, (int)(GW_CREW_PATIENCE_S * 1000)) > 0 &&
                          eventfd_read(done_fd, &ended) == 0;)
        running -= ended;
    for (size_t i = 0; i < count; i++)
        errands[i]->late |= errands[i]->busy;
    /* A late thread will still write to it. */
    if (!running && done_fd >= 0)
        close(done_fd);
}

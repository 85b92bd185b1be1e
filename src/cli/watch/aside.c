#include "cli/watch/aside.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_t writer;
static bool writing;
static gw_bytes pending;

/* Not through stdio, whose lock would hold up everybody else. */
static void *write_pending(void *unused)
{
    ssize_t written = 1;
    for (size_t at = 0; written > 0 && at < pending.size; at += (size_t)written)
        written = write(STDERR_FILENO, pending.data + at, pending.size - at);
    return unused;
}

void gw_aside_write(gw_bytes text)
{
    if (!gw_aside_is_done(0)) {
        gw_bytes_free(&text);
        return;
    }
    pending = text;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    writing = pthread_create(&writer, NULL, write_pending, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Not pthread_timedjoin_np(), whose deadline moves with the wall clock. */
bool gw_aside_is_done(int wait_s)
{
    double deadline_s = gw_now_s() + wait_s;
    while (writing && pthread_tryjoin_np(writer, NULL) != 0) {
        if (gw_now_s() >= deadline_s)
            return false;
        usleep(1000);
    }
    writing = false;
    gw_bytes_free(&pending);
    return true;
}

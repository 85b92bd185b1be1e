/* Preloaded by driver_faults.bats: a process that /proc hides comes into view in mid-run. */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *show(void *unused)
{
    sleep(6);
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, show, NULL);
}

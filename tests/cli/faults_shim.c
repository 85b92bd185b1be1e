/* Preloaded by faults.bats. Files in the working folder turn its faults on:
 *   clock-back, clock-forward   the wall clock is a day out
 *   crash-in-watch, crash-in-report   the `gpuwhy` process crashes there */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int is_on(const char *fault)
{
    int saved = errno, on = syscall(SYS_faccessat, AT_FDCWD, fault, F_OK) == 0;
    errno = saved;
    return on;
}

static void crash_if(const char *fault)
{
    if (strcmp(program_invocation_short_name, "gpuwhy") == 0 && is_on(fault))
        *(volatile int *)8 = 0;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int status = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME) {
        crash_if("crash-in-watch");
        tp->tv_sec += 86400L * (is_on("clock-forward") - is_on("clock-back"));
    }
    return status;
}

int fflush(FILE *stream)
{
    crash_if("crash-in-report");
    return fflush_unlocked(stream);
}

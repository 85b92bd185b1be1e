#include "leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_PATHS = 4,
    REMOVAL_TRIES = 50, /* a rank's loaders leave a cgroup a moment after the rank */
    REMOVAL_PAUSE_MS = 10,
};

static struct {
    int helper_count, path_count;
    pid_t helpers[MAX_CHILDREN]; /* 0 once reaped */
    struct {
        char path[PATH_MAX], way_out[PATH_MAX]; /* the second is empty for a file */
    } paths[MAX_PATHS];
} own;

static void remove_cgroup(const char *folder, const char *way_out)
{
    int fd = open(way_out, O_WRONLY);
    bool is_out = fd >= 0 && write(fd, "0", 1) == 1;
    if (fd >= 0)
        close(fd);
    for (int i = 0; rmdir(folder) != 0 && errno == EBUSY && is_out && i < REMOVAL_TRIES; i++)
        poll(NULL, 0, REMOVAL_PAUSE_MS);
}

/* Safe in a signal handler. */
static void clean_up(void)
{
    for (int i = 0; i < own.helper_count; i++)
        if (own.helpers[i])
            kill(own.helpers[i], SIGKILL);
    for (int i = 0; i < own.helper_count; i++)
        if (own.helpers[i])
            waitpid(own.helpers[i], NULL, 0);
    own.helper_count = 0;
    for (; own.path_count > 0; own.path_count--) {
        const char *path = own.paths[own.path_count - 1].path;
        const char *way_out = own.paths[own.path_count - 1].way_out;
        if (*way_out)
            remove_cgroup(path, way_out);
        else
            unlink(path);
    }
}

static void end_by_signal(int number)
{
    clean_up();
    raise(number);
}

static void arm(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    static bool armed;
    if (armed)
        return;
    armed = true;
    atexit(clean_up);
    struct sigaction before, action = {.sa_handler = end_by_signal, .sa_flags = SA_RESETHAND};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

pid_t fork_bound(void)
{
    pid_t parent = getpid(), child = must(fork(), "fork");
    if (child != 0)
        return child;
    own.helper_count = own.path_count = 0;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    return 0;
}

pid_t fork_helper(void)
{
    if (own.helper_count == MAX_CHILDREN)
        die(EXIT_FAILURE, "too many child processes");
    arm();
    pid_t child = fork_bound();
    if (child != 0)
        own.helpers[own.helper_count++] = child;
    return child;
}

void wait_for_helpers(void)
{
    int status;
    for (pid_t child; (child = wait(&status)) > 0;) {
        for (int i = 0; i < own.helper_count; i++)
            if (own.helpers[i] == child)
                own.helpers[i] = 0;
        if (status != 0)
            die(EXIT_FAILURE, "process %d failed", (int)child);
    }
}

static void remove_later(const char *path, bool is_cgroup)
{
    if (own.path_count == MAX_PATHS)
        die(EXIT_FAILURE, "too many files");
    arm();
    snprintf(own.paths[own.path_count].path, PATH_MAX, "%s", path);
    own.paths[own.path_count].way_out[0] = '\0';
    if (is_cgroup)
        snprintf(own.paths[own.path_count].way_out, PATH_MAX, "%s/../cgroup.procs", path);
    own.path_count++;
}

void remove_file_later(const char *path)
{
    remove_later(path, false);
}

void remove_cgroup_later(const char *folder)
{
    remove_later(folder, true);
}

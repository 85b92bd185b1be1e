/* Where a node's state lives.
 *
 * By default it is a System V segment that is already marked for removal: it has no file, any
 * process can attach it by number, and the kernel frees it with its last user. exec detaches
 * it, so a keeper process holds it for as long as anything started on the node is running. */
#include "launcher/launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEEPER_POLL_MS = 250,
    EVERYONE_READS_AND_WRITES = 0666, /* a node's jobs run as any user */
};

static void fill_state(struct sim_state *state, const struct sim_node *node)
{
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&state->lock, &shared);
    pthread_mutex_init(&state->driver_lock, &shared);
    for (unsigned i = 0; i < SIM_MAX_CLIENTS; i++)
        pthread_mutex_init(&state->clients[i].alive, &shared);
    pthread_mutexattr_destroy(&shared);
    state->node = *node;
    state->start_ns = sim_clock_ns(CLOCK_MONOTONIC);
    state->start_epoch_us = sim_clock_ns(CLOCK_REALTIME) / 1000;
    state->magic = SIM_MAGIC;
}

/* Whether a NUL-separated file of /proc has `wanted` as one of its entries. */
static bool environment_has(const char *pid, const char *wanted)
{
    char path[PATH_MAX], *entry = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%s/environ", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    while (!found && getdelim(&entry, &size, '\0', file) > 0)
        found = strcmp(entry, wanted) == 0;
    free(entry);
    fclose(file);
    return found;
}

static bool any_process_has(const char *assignment)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(processes));)
        found = entry->d_name[0] >= '1' && entry->d_name[0] <= '9' &&
                environment_has(entry->d_name, assignment);
    closedir(processes);
    return found;
}

static bool is_running(pid_t pid)
{
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end && strncmp(name_end, ") Z", 3) != 0;
}

/* Whoever reads the command's output must not wait for the keeper. */
static void close_descriptors(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != dirfd(descriptors))
            close(fd);
    }
    closedir(descriptors);
}

static _Noreturn void keep(pid_t command, const char *id)
{
    char assignment[64];
    snprintf(assignment, sizeof assignment, SIM_SEGMENT_VARIABLE "=%s", id);
    prctl(PR_SET_NAME, "sim-keeper");
    close_descriptors();
    if (chdir("/") != 0)
        _exit(1);
    /* Twice, because one pass over /proc can miss a process that forks or execs meanwhile. */
    for (unsigned misses = 0; misses < 2;) {
        poll(NULL, 0, KEEPER_POLL_MS);
        misses = is_running(command) || any_process_has(assignment) ? 0 : misses + 1;
    }
    _exit(0);
}

/* The keeper is no child of the command and is outside its session. */
static void start_keeper(const char *id)
{
    pid_t command = getpid(), middle = fork();
    if (middle == 0) {
        setsid();
        pid_t keeper = fork();
        if (keeper == 0)
            keep(command, id);
        _exit(keeper < 0);
    }
    int status = 0;
    while (middle > 0 && waitpid(middle, &status, 0) < 0 && errno == EINTR)
        continue;
    if (middle < 0 || status != 0)
        die("cannot start the process that keeps the node's state");
}

static void share_segment(const struct sim_node *node)
{
    int segment = shmget(IPC_PRIVATE, sizeof(struct sim_state), EVERYONE_READS_AND_WRITES);
    void *state = segment < 0 ? NULL : shmat(segment, NULL, 0);
    int error = errno;
    shmctl(segment, IPC_RMID, NULL);
    if (!state || (intptr_t)state == -1)
        die("cannot make shared memory: %s. Set " SIM_STATE_VARIABLE " to use a file.",
            strerror(error));
    fill_state(state, node);
    char id[16];
    snprintf(id, sizeof id, "%d", segment);
    start_keeper(id);
    setenv(SIM_SEGMENT_VARIABLE, id, 1);
}

/* The file appears whole or not at all, and the first of several launchers wins. */
static void create_file(const char *path, const struct sim_node *node)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        die("cannot create %s: %s", path, strerror(errno));
    void *state = MAP_FAILED;
    if (fchmod(fd, EVERYONE_READS_AND_WRITES) == 0 && ftruncate(fd, sizeof(struct sim_state)) == 0)
        state = mmap(NULL, sizeof(struct sim_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (state != MAP_FAILED)
        fill_state(state, node);
    int error = state == MAP_FAILED || link(draft, path) != 0 ? errno : 0;
    unlink(draft);
    close(fd);
    if (error && error != EEXIST)
        die("cannot create %s: %s", path, strerror(error));
}

static void share_file(const char *path, const struct sim_node *node)
{
    if (access(path, F_OK) != 0)
        create_file(path, node);
    char absolute[PATH_MAX];
    int fd = realpath(path, absolute) ? open(absolute, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        die("cannot open %s: %s", path, strerror(errno));
    uint64_t magic = 0;
    if (read(fd, &magic, sizeof magic) != sizeof magic || magic != SIM_MAGIC)
        die("%s is not a node's state from this build. Name a file that does not exist.", path);
    close(fd);
    setenv(SIM_STATE_VARIABLE, absolute, 1);
}

void share_node(const struct sim_node *node)
{
    const char *path = getenv(SIM_STATE_VARIABLE);
    if (path && *path)
        share_file(path, node);
    else
        share_segment(node);
}

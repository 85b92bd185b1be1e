#include "proc/followed.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

typedef enum {
    STAT,
    SCHEDSTAT,
    IO,
    WCHAN,
    CHILDREN,
    COMM,
} file;

static const char *const NAMES[GW_FOLLOWED_FILE_COUNT] = {
    [STAT] = "stat",   [SCHEDSTAT] = "schedstat", [IO] = "io",
    [WCHAN] = "wchan", [CHILDREN] = "children",   [COMM] = "comm",
};

/* The driver needs descriptors too, and may use select(), which takes none from 1024 on. */
static const rlim_t MOST_DESCRIPTORS = 1024, SPARE_DESCRIPTORS = 256;
static int kept_below;

void gw_followed_make_room(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur <= SPARE_DESCRIPTORS)
        return;
    kept_below = (int)(GW_MIN(limit.rlim_cur, MOST_DESCRIPTORS) - SPARE_DESCRIPTORS);
    /* With a second thread, each growth of the kernel's table takes tens of milliseconds. */
    int highest = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, kept_below);
    if (highest >= 0)
        close(highest);
}

void gw_followed_close(gw_followed *task)
{
    for (size_t i = 0; i < GW_COUNT(task->fds); i++) {
        if (task->fds[i])
            close(task->fds[i] - 1);
        task->fds[i] = 0;
    }
}

static int open_file(gw_followed *task, file which)
{
    if (task->fds[which])
        return task->fds[which] - 1;
    int tid = task->tid ? task->tid : which == CHILDREN ? task->pid : 0;
    gw_phrase path = tid ? gw_phrasef("/proc/%d/task/%d/%s", task->pid, tid, NAMES[which])
                         : gw_phrasef("/proc/%d/%s", task->pid, NAMES[which]);
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (task->keep && fd >= 0 && fd < kept_below)
        task->fds[which] = fd + 1;
    return fd;
}

static void put_back(const gw_followed *task, file which, int fd)
{
    if (fd >= 0 && !task->fds[which])
        close(fd);
}

static bool read_file(gw_followed *task, file which, char *text, size_t size)
{
    int fd = open_file(task, which);
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    put_back(task, which, fd);
    text[GW_MAX(length, 0)] = '\0';
    return length > 0;
}

double gw_followed_cpu_s(gw_followed *process)
{
    struct timespec used;
    process->has_clock =
        process->has_clock || clock_getcpuclockid(process->pid, &process->clock) == 0;
    if (!process->has_clock || clock_gettime(process->clock, &used) != 0)
        return -1;
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

bool gw_followed_exists(gw_followed *process, int64_t start_ticks)
{
    char name[32];
    gw_proc_stat stat;
    bool tied = process->fds[COMM];
    /* Opened before the check, so that the check holds for it too. */
    bool named = process->keep && kept_below && read_file(process, COMM, name, sizeof name);
    if (tied)
        return named;
    bool same = gw_followed_stat(process, &stat) && stat.start_ticks == start_ticks;
    if (!same)
        gw_followed_close(process);
    return same;
}

bool gw_followed_stat(gw_followed *task, gw_proc_stat *stat)
{
    char text[1024];
    return read_file(task, STAT, text, sizeof text) && gw_proc_parse_stat(text, stat);
}

bool gw_followed_io(gw_followed *task, gw_proc_io *io)
{
    char text[512];
    return read_file(task, IO, text, sizeof text) && gw_proc_parse_io(text, io);
}

gw_proc_queue gw_followed_queue(gw_followed *task)
{
    char text[96], *at = text;
    read_file(task, SCHEDSTAT, text, sizeof text);
    gw_proc_queue queue;
    queue.cpu_s = (double)strtoull(at, &at, 10) / 1e9;
    queue.queued_s = (double)strtoull(at, &at, 10) / 1e9;
    queue.turns = (double)strtoull(at, &at, 10);
    return queue;
}

bool gw_followed_waits_for_files(gw_followed *task, char state)
{
    if (state != 'D' && state != 'S' && state != 'I')
        return false;
    char wchan[64];
    read_file(task, WCHAN, wchan, sizeof wchan);
    return gw_proc_waits_for_files(state, wchan);
}

bool gw_followed_add_children(gw_followed *task, gw_pids *children)
{
    int fd = open_file(task, CHILDREN), pid = 0;
    char text[4096];
    ssize_t length;
    for (off_t at = 0; fd >= 0 && (length = pread(fd, text, sizeof text, at)) > 0; at += length) {
        for (ssize_t i = 0; i < length; i++) {
            if (text[i] == ' ')
                gw_pids_add(children, pid);
            pid = text[i] == ' ' ? 0 : pid * 10 + (text[i] - '0');
        }
    }
    put_back(task, CHILDREN, fd);
    return fd >= 0;
}

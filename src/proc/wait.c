/* What a process waits for. Its system call says exactly, but reading that needs ptrace
 * permission; the kernel function that it sleeps in (wchan) says roughly and needs none. */
#include "proc/descriptor.h"

#include "base/text.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    MAX_WATCHED_FDS = 32,
    MAX_THREADS = 128,
};

typedef struct {
    int pid;
    const gw_pids *job;
    char wchan[64];
    unsigned long arguments[3];
    gw_wait_kind kind;
    char text[256];
    bool on_descriptor; /* blocked on one descriptor, rather than polling or idling */
    int other_pid;      /* the process that it waits on */
    const char *other_role;
} probe;

static void say(probe *state, gw_wait_kind kind, const char *text)
{
    state->kind = kind;
    GW_COPY(state->text, text);
}

static bool waits_on(probe *state, int fd, bool writing)
{
    gw_descriptor descriptor;
    if (!gw_descriptor_read(state->pid, fd, &descriptor))
        return false;
    /* A named pipe looks like any other file. */
    if (descriptor.kind == GW_WAIT_FILE_SYSTEM && strstr(state->wchan, "pipe")) {
        descriptor.kind = GW_WAIT_PIPE;
        snprintf(descriptor.text, sizeof descriptor.text, "the pipe %s", descriptor.target);
    }
    state->kind = descriptor.kind;
    bool stream = descriptor.kind != GW_WAIT_FILE_SYSTEM && descriptor.kind != GW_WAIT_EVENT;
    snprintf(state->text, sizeof state->text, "waits %s %s",
             !stream   ? "on"
             : writing ? "to write to"
                       : "to read from",
             descriptor.text);
    if (descriptor.kind == GW_WAIT_PIPE) {
        state->other_pid = gw_pipe_peer(state->pid, &descriptor, !writing, state->job);
        state->other_role = writing ? "its reader" : "its writer";
    }
    return true;
}

static void on_read(probe *state)
{
    state->on_descriptor = waits_on(state, (int)state->arguments[0], false);
}

static void on_write(probe *state)
{
    state->on_descriptor = waits_on(state, (int)state->arguments[0], true);
}

static void on_file_lock(probe *state)
{
    say(state, GW_WAIT_LOCK, "waits for a file lock");
    gw_descriptor file;
    if (gw_descriptor_read(state->pid, (int)state->arguments[0], &file))
        GW_APPENDF(state->text, " on %s", file.target);
    state->on_descriptor = true;
    state->other_pid = gw_lock_holder(state->pid);
    state->other_role = "its holder";
}

/* Of several descriptors, the first of the most telling kind stands for all. */
static void on_several(probe *state, const gw_pids *fds)
{
    static const gw_wait_kind telling[] = {GW_WAIT_TERMINAL, GW_WAIT_SOCKET, GW_WAIT_PIPE};
    gw_wait_kind kinds[MAX_WATCHED_FDS];
    size_t count = GW_MIN(fds->count, MAX_WATCHED_FDS);
    for (size_t i = 0; i < count; i++) {
        gw_descriptor descriptor;
        gw_descriptor_read(state->pid, fds->items[i], &descriptor);
        kinds[i] = descriptor.kind;
    }
    for (size_t k = 0; k < GW_COUNT(telling); k++) {
        for (size_t i = 0; i < count; i++) {
            if (kinds[i] != telling[k] || !waits_on(state, fds->items[i], false))
                continue;
            if (fds->count > 1)
                GW_APPENDF(state->text, " (one of %zu descriptors that it polls)", fds->count);
            return;
        }
    }
}

static bool peek(const probe *state, unsigned long address, void *into, size_t size)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
    struct iovec local = {into, size}, remote = {(void *)address, size};
    return process_vm_readv(state->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static void on_poll(probe *state)
{
    struct pollfd polled[MAX_WATCHED_FDS] = {0};
    size_t count = GW_MIN(state->arguments[1], MAX_WATCHED_FDS);
    gw_pids fds = {0};
    if (!count)
        say(state, GW_WAIT_SLEEP, "sleeps");
    else if (peek(state, state->arguments[0], polled, count * sizeof polled[0]))
        for (size_t i = 0; i < count; i++)
            gw_pids_add(&fds, polled[i].fd);
    if (count == 1 && polled[0].events == POLLOUT)
        waits_on(state, polled[0].fd, true);
    else
        on_several(state, &fds);
    gw_pids_free(&fds);
}

static void on_select(probe *state)
{
    fd_set readers;
    FD_ZERO(&readers);
    size_t count = GW_MIN(state->arguments[0], FD_SETSIZE);
    gw_pids fds = {0};
    if (!count)
        say(state, GW_WAIT_SLEEP, "sleeps");
    else if (peek(state, state->arguments[1], &readers, (count + 7) / 8))
        for (int fd = 0; fd < (int)count; fd++)
            if (FD_ISSET(fd, &readers))
                gw_pids_add(&fds, fd);
    on_several(state, &fds);
    gw_pids_free(&fds);
}

static void on_epoll(probe *state)
{
    char info[4096];
    gw_proc_read(state->pid, gw_phrasef("fdinfo/%d", (int)state->arguments[0]).text, info,
                 sizeof info);
    gw_pids fds = {0};
    for (const char *at = info; (at = strstr(at, "tfd:")); at++)
        gw_pids_add(&fds, (int)strtol(at + strlen("tfd:"), NULL, 10));
    on_several(state, &fds);
    gw_pids_free(&fds);
}

static void on_futex(probe *state)
{
    say(state, GW_WAIT_LOCK, "waits for a lock or queue (a futex or semaphore)");
}

static void on_sleep(probe *state)
{
    say(state, GW_WAIT_SLEEP, "sleeps");
}

static void on_child(probe *state)
{
    say(state, GW_WAIT_CHILD, "waits for a child process to end");
}

static const struct {
    long number;
    void (*describe)(probe *);
} CALLS[] = {
    {SYS_read, on_read},
    {SYS_readv, on_read},
    {SYS_pread64, on_read},
    {SYS_recvfrom, on_read},
    {SYS_recvmsg, on_read},
    {SYS_accept, on_read},
    {SYS_accept4, on_read},
    {SYS_getdents64, on_read},
    {SYS_write, on_write},
    {SYS_writev, on_write},
    {SYS_pwrite64, on_write},
    {SYS_sendto, on_write},
    {SYS_sendmsg, on_write},
    {SYS_connect, on_write},
    {SYS_fsync, on_write},
    {SYS_fdatasync, on_write},
    {SYS_flock, on_file_lock},
    {SYS_fcntl, on_file_lock},
    {SYS_futex, on_futex},
    {SYS_semop, on_futex},
    {SYS_semtimedop, on_futex},
    {SYS_nanosleep, on_sleep},
    {SYS_clock_nanosleep, on_sleep},
    {SYS_wait4, on_child},
    {SYS_waitid, on_child},
    {SYS_ppoll, on_poll},
    {SYS_pselect6, on_select},
    {SYS_epoll_pwait, on_epoll},
#ifdef SYS_poll /* newer architectures have only the three above */
    {SYS_poll, on_poll},
    {SYS_select, on_select},
    {SYS_epoll_wait, on_epoll},
#endif
};

static void from_system_call(probe *state, int tid)
{
    char text[256], *at;
    gw_proc_read(state->pid, gw_phrasef("task/%d/syscall", tid).text, text, sizeof text);
    long number = strtol(text, &at, 10);
    if (at == text)
        return;
    for (size_t i = 0; i < GW_COUNT(state->arguments); i++)
        state->arguments[i] = strtoul(at, &at, 16);
    for (size_t i = 0; i < GW_COUNT(CALLS); i++)
        if (CALLS[i].number == number)
            CALLS[i].describe(state);
}

#define FILE_SYSTEM_PLACES                                                                         \
    "nfs rpc_ fuse request_wait_answer folio_ page_bit io_schedule jbd2 ptlrpc cl_sync"

static bool is_among(const char *wchan, const char *parts)
{
    gw_phrase copy = gw_phrasef("%s", parts);
    char *rest = copy.text;
    for (const char *part; (part = strsep(&rest, " "));)
        if (strstr(wchan, part))
            return true;
    return false;
}

bool gw_proc_waits_for_files(char state, const char *wchan)
{
    /* The GPU's driver, vfork and the memory map's lock block in the same way as a disk. */
    if (state == 'D')
        return !is_among(wchan, "os_ nv_ uvm_ kernel_clone vfork rwsem mmap pipe refrigerator");
    return is_among(wchan, FILE_SYSTEM_PLACES);
}

static void from_wchan(probe *state, char run_state)
{
    static const struct {
        const char *parts; /* of kernel function names, separated by spaces */
        gw_wait_kind kind;
        const char *text;
    } places[] = {
        {"pipe fifo_open wait_for_partner", GW_WAIT_PIPE, "waits on a pipe"},
        {"locks_ flock fcntl_setlk", GW_WAIT_LOCK, "waits for a file lock"},
        {"futex semtimedop", GW_WAIT_LOCK, "waits for a lock or queue (a futex or semaphore)"},
        {FILE_SYSTEM_PLACES, GW_WAIT_FILE_SYSTEM, "waits on a file system"},
        {"sk_ skb_ unix_ inet_ tcp_ more_packets", GW_WAIT_SOCKET, "waits on a socket"},
        {"tty", GW_WAIT_TERMINAL, "waits on the terminal"},
        {"wait_woken", GW_WAIT_EVENT, "waits on a terminal or a network socket"},
        {"nanosleep pause sigsuspend sigtimedwait", GW_WAIT_SLEEP, "sleeps"},
        {"do_wait", GW_WAIT_CHILD, "waits for a child process to end"},
        {"poll do_select", GW_WAIT_EVENT, "polls pipes or sockets, or sleeps"},
    };
    for (size_t i = 0; i < GW_COUNT(places); i++) {
        if (is_among(state->wchan, places[i].parts)) {
            say(state, places[i].kind, places[i].text);
            return;
        }
    }
    if (run_state == 'D')
        say(state, GW_WAIT_FILE_SYSTEM, "is blocked in the kernel, on a file system or a device");
    else
        say(state, GW_WAIT_UNKNOWN, "is asleep");
    if (strlen(state->wchan) > 1)
        GW_APPENDF(state->text, " (in %s)", state->wchan);
}

static bool probe_thread(int pid, int tid, const gw_pids *job, probe *state)
{
    *state = (probe){.pid = pid, .job = job};
    gw_proc_stat stat;
    if (!gw_proc_read_stat(tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return false;
    if (stat.state == 'R') {
        say(state, GW_WAIT_CPU, "computes on the CPU");
    } else if (stat.state == 'T') {
        say(state, GW_WAIT_STOPPED, "is stopped by a signal (Ctrl-Z or SIGSTOP)");
    } else if (stat.state == 't') {
        say(state, GW_WAIT_STOPPED, "is stopped by a debugger");
    } else {
        gw_proc_read(pid, gw_phrasef("task/%d/wchan", tid).text, state->wchan, sizeof state->wchan);
        from_system_call(state, tid);
        if (!state->text[0])
            from_wchan(state, stat.state);
    }
    return true;
}

static bool is_telling(const probe *state)
{
    return state->kind == GW_WAIT_CPU || state->kind == GW_WAIT_STOPPED ||
           state->kind == GW_WAIT_FILE_SYSTEM ||
           (state->on_descriptor && state->kind != GW_WAIT_EVENT);
}

/* A main thread that waits on a queue says little: look at the threads or children that fill it. */
static bool find_telling(const probe *main, const char *folder, probe *found, int *id)
{
    gw_pids ids = {0};
    if (folder)
        gw_proc_list(main->pid, folder, &ids);
    else
        gw_proc_add_children(main->pid, &ids);
    *id = 0;
    for (size_t i = 0; i < GW_MIN(ids.count, MAX_THREADS); i++) {
        probe other;
        int at = ids.items[i];
        if (at == main->pid || !probe_thread(folder ? main->pid : at, at, main->job, &other))
            continue;
        /* Idle workers read from a pipe too, so that is the least of the telling states. */
        bool better = !*id || (found->kind == GW_WAIT_PIPE && other.kind != GW_WAIT_PIPE);
        if (better && (is_telling(&other) || (main->kind == GW_WAIT_CHILD && !folder))) {
            *found = other;
            *id = at;
        }
    }
    gw_pids_free(&ids);
    return *id != 0;
}

static void add_other(gw_wait *wait, const char *role, int pid, const probe *other)
{
    gw_proc_stat stat;
    if (gw_proc_read_stat(pid, &stat))
        GW_APPENDF(wait->text, "; %s, PID %d (%s), %s", role, pid, stat.name, other->text);
}

bool gw_proc_wait(int pid, const gw_pids *job, gw_wait *wait)
{
    probe main, other;
    if (!probe_thread(pid, pid, job, &main))
        return false;
    *wait = (gw_wait){.pid = pid, .kind = main.kind};
    GW_COPY(wait->text, main.text);
    int id;
    if (main.other_pid && probe_thread(main.other_pid, main.other_pid, job, &other)) {
        add_other(wait, main.other_role, main.other_pid, &other);
    } else if (!is_telling(&main)) {
        if (find_telling(&main, "task", &other, &id))
            GW_APPENDF(wait->text, "; another of its threads %s", other.text);
        if (find_telling(&main, NULL, &other, &id))
            add_other(wait, "its child", id, &other);
    }
    return true;
}

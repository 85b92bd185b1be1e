#include "proc/descriptor.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool gw_descriptor_target(int pid, int fd, char *target, size_t size)
{
    ssize_t length = readlink(gw_phrasef("/proc/%d/fd/%d", pid, fd).text, target, size - 1);
    target[GW_MAX(length, 0)] = '\0';
    return length > 0;
}

/* /proc/net/tcp prints an address as 32-bit words in hexadecimal, then ":" and the port. */
static gw_phrase address_text(const char *hex, int family)
{
    uint32_t words[4] = {0};
    size_t digits = strcspn(hex, ":");
    for (size_t i = 0; i < digits / 8 && i < 4; i++)
        words[i] = (uint32_t)strtoul(gw_phrasef("%.8s", hex + 8 * i).text, NULL, 16);
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, words, host, sizeof host);
    unsigned long port = hex[digits] ? strtoul(hex + digits + 1, NULL, 16) : 0;
    return gw_phrasef(family == AF_INET ? "%s:%lu" : "[%s]:%lu", host, port);
}

static bool describe_tcp(int pid, const char *table, int family, gw_descriptor *descriptor)
{
    FILE *file = fopen(gw_phrasef("/proc/%d/net/%s", pid, table).text, "re");
    if (!file)
        return false;
    char line[256], local[48], remote[48], state[4], inode[24];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "%*s %47s %47s %3s %*s %*s %*s %*s %*s %23s", local, remote, state,
                       inode) == 4 &&
                strcmp(descriptor->target, gw_phrasef("socket:[%s]", inode).text) == 0;
    fclose(file);
    if (found) {
        bool listening = strcmp(state, "0A") == 0;
        GW_APPENDF(descriptor->text, " %s %s", listening ? "listening on" : "to",
                   address_text(listening ? local : remote, family).text);
    }
    return found;
}

bool gw_descriptor_read(int pid, int fd, gw_descriptor *descriptor)
{
    *descriptor = (gw_descriptor){.kind = GW_WAIT_EVENT};
    const char *target = descriptor->target;
    if (!gw_descriptor_target(pid, fd, descriptor->target, sizeof descriptor->target))
        return false;
    /* The file itself is never touched: its file system may be the one that hangs. */
    if (gw_starts_with(target, "pipe:")) {
        descriptor->kind = GW_WAIT_PIPE;
        GW_COPY(descriptor->text, fd == STDIN_FILENO ? "a pipe (its standard input)" : "a pipe");
    } else if (gw_starts_with(target, "socket:")) {
        descriptor->kind = GW_WAIT_SOCKET;
        GW_COPY(descriptor->text, "a socket");
        if (!describe_tcp(pid, "tcp", AF_INET, descriptor))
            describe_tcp(pid, "tcp6", AF_INET6, descriptor);
    } else if (gw_starts_with(target, "/dev/pts/") || gw_starts_with(target, "/dev/tty") ||
               strcmp(target, "/dev/console") == 0) {
        descriptor->kind = GW_WAIT_TERMINAL;
        GW_APPENDF(descriptor->text, "the terminal %s", target);
    } else if (target[0] == '/' && !gw_starts_with(target, "/dev/")) {
        descriptor->kind = GW_WAIT_FILE_SYSTEM;
        GW_APPENDF(descriptor->text, "the file system, for %s", target);
    } else {
        GW_COPY(descriptor->text, target);
    }
    return true;
}

static bool has_end(int pid, const char *pipe, bool writer)
{
    gw_pids fds = {0};
    gw_proc_list(pid, "fd", &fds);
    bool found = false;
    for (size_t i = 0; !found && i < fds.count; i++) {
        char target[200];
        struct stat link; /* its mode shows how the file was opened */
        found = gw_descriptor_target(pid, fds.items[i], target, sizeof target) &&
                strcmp(target, pipe) == 0 &&
                lstat(gw_phrasef("/proc/%d/fd/%d", pid, fds.items[i]).text, &link) == 0 &&
                link.st_mode & (writer ? S_IWUSR : S_IRUSR);
    }
    gw_pids_free(&fds);
    return found;
}

int gw_pipe_peer(int pid, const gw_descriptor *pipe, bool writer, const gw_pids *job)
{
    /* Workers share one pipe; the one that is not asleep tells the most. */
    int peer = 0;
    for (size_t i = 0; i < job->count; i++) {
        gw_proc_stat stat;
        if (job->items[i] == pid || !gw_proc_read_stat(job->items[i], &stat) ||
            (peer && stat.state == 'S') || !has_end(job->items[i], pipe->target, writer))
            continue;
        peer = job->items[i];
        if (stat.state != 'S')
            break;
    }
    return peer;
}

int gw_lock_holder(int pid)
{
    FILE *file = fopen("/proc/locks", "re");
    if (!file)
        return 0;
    /* Waiters, marked "->", follow the lock that they wait for. */
    char line[256], owner[16];
    int holder = 0;
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        const char *arrow = strstr(line, "->");
        if (sscanf(arrow ? arrow : line, "%*s %*s %*s %*s %15s", owner) != 1)
            continue;
        if (arrow)
            found = strtol(owner, NULL, 10) == pid;
        else
            holder = (int)strtol(owner, NULL, 10);
    }
    fclose(file);
    return found ? GW_MAX(holder, 0) : 0;
}

#include "proc/proc.h"

#include "base/text.h"
#include "proc/followed.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The kernel's PF_FORKNOEXEC. */
static const long long FORKED_WITHOUT_EXEC = 0x40;

static const double BYTES_PER_MIB = 1 << 20;

void gw_pids_add(gw_pids *pids, int pid)
{
    if (gw_reserve(&pids->items, &pids->capacity, pids->count + 1, sizeof pid))
        pids->items[pids->count++] = pid;
}

bool gw_pids_have(const gw_pids *pids, int pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

void gw_pids_free(gw_pids *pids)
{
    free(pids->items);
    *pids = (gw_pids){0};
}

long gw_read_small_file(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[GW_MAX(length, 0)] = '\0';
    return length;
}

long gw_proc_read(int pid, const char *file, char *text, size_t size)
{
    return gw_read_small_file(gw_phrasef("/proc/%d/%s", pid, file).text, text, size);
}

bool gw_proc_parse_stat(char *text, gw_proc_stat *stat)
{
    /* The field numbers of proc(5). */
    enum {
        PPID = 4,
        FLAGS = 9,
        MAJFLT = 12,
        CMAJFLT = 13,
        UTIME = 14,
        STIME = 15,
        CUTIME = 16,
        CSTIME = 17,
        THREADS = 20,
        START = 22,
        RSS = 24,
        STACK = 28,
        EXIT_CODE = 52
    };
    /* The name may itself hold parentheses and spaces. */
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 4)
        return false;
    *at = '\0';
    *stat = (gw_proc_stat){.state = at[2]};
    GW_COPY(stat->name, name + 1);
    at += 3;
    long long fields[EXIT_CODE + 1] = {0};
    for (int i = PPID; i <= (stat->state == 'T' ? EXIT_CODE : STACK); i++)
        fields[i] = strtoll(at, &at, 10);
    stat->parent_pid = (int)fields[PPID];
    stat->only_forked = fields[FLAGS] & FORKED_WITHOUT_EXEC;
    stat->threads = (int)fields[THREADS];
    stat->stop_signal = (int)fields[EXIT_CODE];
    stat->start_ticks = fields[START];
    stat->stack_start = (uint64_t)fields[STACK];
    double ticks_per_s = (double)sysconf(_SC_CLK_TCK);
    stat->own_cpu_s = (double)(fields[UTIME] + fields[STIME]) / ticks_per_s;
    stat->own_system_s = (double)fields[STIME] / ticks_per_s;
    stat->cpu_s = stat->own_cpu_s + (double)(fields[CUTIME] + fields[CSTIME]) / ticks_per_s;
    stat->major_faults = (double)(fields[MAJFLT] + fields[CMAJFLT]);
    stat->resident_mib = (double)fields[RSS] * (double)sysconf(_SC_PAGESIZE) / BYTES_PER_MIB;
    return true;
}

bool gw_proc_read_stat(int pid, gw_proc_stat *stat)
{
    char text[1024];
    gw_proc_read(pid, "stat", text, sizeof text);
    return gw_proc_parse_stat(text, stat);
}

double gw_number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? (double)strtoull(at + strlen(key), NULL, 10) : -1;
}

bool gw_proc_read_io(int pid, int tid, gw_proc_io *io)
{
    char text[512];
    gw_proc_read(pid, tid ? gw_phrasef("task/%d/io", tid).text : "io", text, sizeof text);
    return gw_proc_parse_io(text, io);
}

bool gw_proc_parse_io(const char *text, gw_proc_io *io)
{
    io->passed_mib = gw_number_after(text, "wchar:") / BYTES_PER_MIB;
    io->read_mib = gw_number_after(text, "\nread_bytes:") / BYTES_PER_MIB;
    io->written_mib = gw_number_after(text, "\nwrite_bytes:") / BYTES_PER_MIB;
    return io->passed_mib >= 0 && io->read_mib >= 0 && io->written_mib >= 0;
}

int gw_proc_thread_group(int tid)
{
    char text[512];
    gw_proc_read(tid, "status", text, sizeof text);
    const char *line = strstr(text, "\nTgid:");
    return line ? (int)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

int gw_proc_newest_pid(void)
{
    char text[128];
    gw_read_small_file("/proc/loadavg", text, sizeof text);
    const char *last = strrchr(text, ' ');
    return last ? (int)strtol(last, NULL, 10) : 0;
}

void gw_proc_list(int pid, const char *folder, gw_pids *numbers)
{
    DIR *entries = opendir(pid ? gw_phrasef("/proc/%d/%s", pid, folder).text : "/proc");
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (isdigit((unsigned char)entry->d_name[0]))
            gw_pids_add(numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(entries);
}

/* For kernels built without the `children` files. */
static void search_for_children(int pid, gw_pids *children)
{
    gw_pids all = {0};
    gw_proc_list(0, NULL, &all);
    gw_proc_stat stat;
    for (size_t i = 0; i < all.count; i++)
        if (gw_proc_read_stat(all.items[i], &stat) && stat.parent_pid == pid)
            gw_pids_add(children, all.items[i]);
    gw_pids_free(&all);
}

void gw_proc_add_children(int pid, gw_pids *children)
{
    gw_pids threads = {0};
    gw_proc_list(pid, "task", &threads);
    bool listed = false;
    for (size_t i = 0; i < threads.count; i++)
        listed |=
            gw_followed_add_children(&(gw_followed){.pid = pid, .tid = threads.items[i]}, children);
    if (!listed && threads.count && access("/proc/thread-self/children", F_OK) != 0)
        search_for_children(pid, children);
    gw_pids_free(&threads);
}

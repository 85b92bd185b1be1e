#include "proc/proc.h"

#include "base/text.h"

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

static bool read_stat(int pid, const char *file, gw_proc_stat *stat)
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
        EXIT_CODE = 52
    };
    char text[1024];
    gw_proc_read(pid, file, text, sizeof text);
    /* The name may itself hold parentheses and spaces. */
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 4)
        return false;
    *at = '\0';
    *stat = (gw_proc_stat){.state = at[2]};
    GW_COPY(stat->name, name + 1);
    at += 3;
    long long fields[EXIT_CODE + 1] = {0};
    for (int i = PPID; i <= (stat->state == 'T' ? EXIT_CODE : RSS); i++)
        fields[i] = strtoll(at, &at, 10);
    stat->parent_pid = (int)fields[PPID];
    stat->only_forked = fields[FLAGS] & FORKED_WITHOUT_EXEC;
    stat->threads = (int)fields[THREADS];
    stat->stop_signal = (int)fields[EXIT_CODE];
    stat->start_ticks = fields[START];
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
    return read_stat(pid, "stat", stat);
}

bool gw_proc_read_thread(int pid, int tid, gw_proc_stat *stat)
{
    return read_stat(pid, gw_phrasef("task/%d/stat", tid).text, stat);
}

bool gw_proc_read_queue(int pid, int tid, gw_proc_queue *queue)
{
    char text[96], *at;
    gw_proc_read(pid, gw_phrasef("task/%d/schedstat", tid).text, text, sizeof text);
    strtoull(text, &at, 10);
    queue->queued_s = (double)strtoull(at, &at, 10) / 1e9;
    queue->turns = (double)strtoull(at, &at, 10);
    /* A kernel that keeps no such figures shows zeros. */
    return queue->turns > 0;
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
    char *word = NULL;
    size_t capacity = 0;
    bool listed = false;
    for (size_t i = 0; i < threads.count; i++) {
        FILE *file =
            fopen(gw_phrasef("/proc/%d/task/%d/children", pid, threads.items[i]).text, "re");
        if (!file)
            continue;
        listed = true;
        while (getdelim(&word, &capacity, ' ', file) > 0)
            gw_pids_add(children, (int)strtol(word, NULL, 10));
        fclose(file);
    }
    if (!listed && threads.count && access("/proc/thread-self/children", F_OK) != 0)
        search_for_children(pid, children);
    free(word);
    gw_pids_free(&threads);
}

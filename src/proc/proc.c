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

long gw_proc_read(int pid, const char *file, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(gw_phrasef("/proc/%d/%s", pid, file).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[GW_MAX(length, 0)] = '\0';
    return length;
}

bool gw_proc_read_stat(int pid, gw_proc_stat *stat)
{
    /* The field numbers of proc(5). */
    enum {
        PPID = 4,
        FLAGS = 9,
        UTIME = 14,
        CSTIME = 17,
        THREADS = 20,
        START = 22,
        EXIT_CODE = 52
    };
    char text[1024];
    gw_proc_read(pid, "stat", text, sizeof text);
    /* The name may itself hold parentheses and spaces. */
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 4)
        return false;
    *at = '\0';
    *stat = (gw_proc_stat){.state = at[2]};
    GW_COPY(stat->name, name + 1);
    at += 3;
    long long fields[EXIT_CODE + 1] = {0};
    for (int i = PPID; i <= (stat->state == 'T' ? EXIT_CODE : START); i++)
        fields[i] = strtoll(at, &at, 10);
    stat->parent_pid = (int)fields[PPID];
    stat->only_forked = fields[FLAGS] & FORKED_WITHOUT_EXEC;
    stat->threads = (int)fields[THREADS];
    stat->stop_signal = (int)fields[EXIT_CODE];
    stat->start_ticks = fields[START];
    for (int i = UTIME; i <= CSTIME; i++)
        stat->cpu_s += (double)fields[i] / (double)sysconf(_SC_CLK_TCK);
    return true;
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

/* Reading /proc. A process can end at any moment, so every function may come back empty. */
#ifndef GW_PROC_H
#define GW_PROC_H

#include "model/process.h"

typedef struct {
    int *items;
    size_t count, capacity;
} gw_pids;

void gw_pids_add(gw_pids *pids, int pid);
bool gw_pids_have(const gw_pids *pids, int pid);
void gw_pids_free(gw_pids *pids);

typedef struct {
    char name[32];
    char state;
    bool only_forked; /* it has not executed a program of its own */
    int parent_pid, threads;
    int stop_signal; /* in state T; 0 where the kernel does not say */
    int64_t start_ticks;
    double cpu_s; /* its own and that of the children it has reaped */
} gw_proc_stat;

/* Reads /proc/PID/FILE as a string, cut to fit. Returns its length, or -1. */
long gw_proc_read(int pid, const char *file, char *text, size_t size);

bool gw_proc_read_stat(int pid, gw_proc_stat *stat);
/* The process that a thread id belongs to, or 0. */
int gw_proc_thread_group(int tid);

/* Adds the numeric entries of /proc/PID/FOLDER, or of /proc itself for a PID of 0. */
void gw_proc_list(int pid, const char *folder, gw_pids *numbers);
void gw_proc_add_children(int pid, gw_pids *children);

/* The variables that bear on GPUs, as a new object; NULL without permission. */
json_t *gw_proc_env(int pid);

/* Fills in the command, environment and traits. The caller frees `command` and `env`. */
void gw_proc_inspect(gw_process *process);

/* Says what a process is waiting for. `job` is searched for the other end of a pipe. */
bool gw_proc_wait(int pid, const gw_pids *job, gw_wait *wait);

#endif

/* Reading /proc. A process can end at any moment, so every function may come back empty. */
#ifndef GW_PROC_H
#define GW_PROC_H

#include "model/host.h"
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
    uint64_t stack_start;       /* moves when it executes a program */
    double cpu_s, major_faults; /* its own and those of the children it has reaped */
    double own_cpu_s, own_system_s, resident_mib;
} gw_proc_stat;

/* These read a file, and /proc/PID/FILE, as a string cut to fit. They return its length, or -1. */
long gw_read_small_file(const char *path, char *text, size_t size);
long gw_proc_read(int pid, const char *file, char *text, size_t size);

bool gw_proc_read_stat(int pid, gw_proc_stat *stat);
/* Overwrites `text`. */
bool gw_proc_parse_stat(char *text, gw_proc_stat *stat);

typedef struct {
    double read_mib, written_mib; /* to and from storage */
    double passed_mib;            /* to write() and its like, whatever the descriptor */
} gw_proc_io;

/* Of one thread; or with a `tid` of 0, of the process and the children it has reaped. */
bool gw_proc_read_io(int pid, int tid, gw_proc_io *io);
bool gw_proc_parse_io(const char *text, gw_proc_io *io);

/* The number that follows `key` in `text`, or -1. */
double gw_number_after(const char *text, const char *key);

/* The process that a thread id belongs to, or 0. */
int gw_proc_thread_group(int tid);

/* The number last given to a process or thread, or 0 where the kernel does not say. */
int gw_proc_newest_pid(void);

/* Adds the numeric entries of /proc/PID/FOLDER, or of /proc itself for a PID of 0. */
void gw_proc_list(int pid, const char *folder, gw_pids *numbers);
void gw_proc_add_children(int pid, gw_pids *children);

/* The variables that bear on GPUs, as a new object; NULL without permission. */
json_t *gw_proc_env(int pid);

/* Changes when gw_proc_inspect() would find something new, and costs far less. */
unsigned long gw_proc_signature(int pid, const gw_proc_stat *stat);

/* Fills in the command, environment and traits. The caller frees `command` and `env`. */
void gw_proc_inspect(gw_process *process);

/* Does a thread in this state, asleep in this function of the kernel, wait for a file system? */
bool gw_proc_waits_for_files(char state, const char *wchan);

/* The file that a process most likely reads or writes now. Never touches the file. Returns its
 * position in it, or -1 if there is none. */
double gw_proc_open_file(int pid, bool written, gw_storage *file);

/* Says what a process is waiting for. `job` is searched for the other end of a pipe. */
bool gw_proc_wait(int pid, const gw_pids *job, gw_wait *wait);

#endif

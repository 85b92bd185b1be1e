/* A process or thread that is read again and again. Its files stay open, which is several times
 * cheaper, and ties them to that very task: they fail once it is gone, whoever gets its number. */
#ifndef GW_FOLLOWED_H
#define GW_FOLLOWED_H

#include "proc/proc.h"

#include <time.h>

enum {
    GW_FOLLOWED_FILE_COUNT = 6
};

/* Set the first three, and leave the rest zeroed. */
typedef struct {
    int pid;
    int tid;   /* 0 for the whole process */
    bool keep; /* its files open, while there are descriptors to spare */
    bool has_clock;
    clockid_t clock;
    int fds[GW_FOLLOWED_FILE_COUNT]; /* plus one */
} gw_followed;

/* Without this, no file is kept open. Call it before starting a thread. */
void gw_followed_make_room(void);

void gw_followed_close(gw_followed *task);

/* The CPU time of a whole process, by one system call and no file; negative if it cannot be had.
 * It goes by the PID alone. */
double gw_followed_cpu_s(gw_followed *process);

/* Is the process that started then still there, if only as a zombie? */
bool gw_followed_exists(gw_followed *process, int64_t start_ticks);

bool gw_followed_stat(gw_followed *task, gw_proc_stat *stat);
bool gw_followed_io(gw_followed *task, gw_proc_io *io);

/* For a whole process, the next three tell of its main thread. */
typedef struct {
    double cpu_s;
    double queued_s; /* spent waiting for a core */
    double turns;    /* on a core; 0 where the kernel keeps no such figures */
} gw_proc_queue;

gw_proc_queue gw_followed_queue(gw_followed *task);
bool gw_followed_waits_for_files(gw_followed *task, char state);
/* False where the kernel has no such list. */
bool gw_followed_add_children(gw_followed *task, gw_pids *children);

#endif

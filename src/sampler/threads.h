/* The threads of a process that holds a GPU: the one that feeds it, and those that load data. */
#ifndef GW_THREADS_H
#define GW_THREADS_H

#include "proc/proc.h"

/* What one task, a process or a thread, did since the look before. */
typedef struct {
    double cpu_s, queued_s, at_s; /* the counters at the last look */
    double cores, queued_cores;
    bool seen, has_queue, blocked;
    double recent; /* its mean use of the last seconds: running, queued or blocked */
    double turns, recent_turns_per_s;
} gw_task;

/* `tid` is the thread whose queue and wait are read. Waits are looked into only if `gpu_waits`. */
void gw_task_update(gw_task *task, int pid, int tid, const gw_proc_stat *stat, double at_s,
                    bool gpu_waits);

static inline double gw_task_demand(const gw_task *task)
{
    return GW_MIN(task->cores + task->queued_cores, 1);
}

typedef struct {
    gw_task *items;
    size_t count, capacity;
} gw_tasks;

void gw_tasks_add(gw_tasks *tasks, const gw_task *task);

typedef struct {
    struct gw_thread *items;
    size_t count, capacity;
} gw_threads;

typedef struct {
    double feeding_cores;         /* run or queued, so at most 1 */
    double loading_cores;         /* of the threads that were added as loaders */
    double queued_cores, blocked; /* of the other threads */
    bool has_queue;
    double busiest_cpu_s;
} gw_thread_use;

/* Looks at the busy threads, or with `all` at every one. Adds those that load data to `loaders`. */
gw_thread_use gw_threads_read(gw_threads *threads, int pid, double at_s, bool all, bool gpu_waits,
                              gw_tasks *loaders);
void gw_threads_free(gw_threads *threads);

#endif

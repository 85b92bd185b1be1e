/* The threads of a process that holds a GPU: the one that feeds it, and those that load data. */
#ifndef GW_THREADS_H
#define GW_THREADS_H

#include "proc/followed.h"
#include "sampler/moment.h"

/* What one task, a process or a thread, did since the look before. */
typedef struct {
    double cpu_s, at_s; /* at the last look */
    gw_proc_queue queue;
    double queue_at_s;
    double cores, queued_cores;
    bool seen, has_queue, blocked;
    bool wait_known; /* it has not run since its wait was looked into */
    double recent;   /* its mean use of the last seconds: running, queued or blocked */
    double recent_turns_per_s;
} gw_task;

/* A task below this share of a core is only looked at now and then. */
#define GW_HOT_CORES 0.03

/* Sets `blocked`. A wait that the state does not show is looked into only if `gpu_waits`. */
void gw_task_see_state(gw_task *task, gw_followed *files, char state, bool gpu_waits);

/* Without a `queue`, the rate of queueing stands. */
void gw_task_update(gw_task *task, double cpu_s, const gw_proc_queue *queue, double at_s);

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
    double first_s, swept_s;
    bool missed_work; /* the busy threads did not account for the process's CPU time */
} gw_threads;

typedef struct {
    double feeding_cores;         /* run or queued, so at most 1 */
    double loading_cores;         /* of the threads that were added as loaders */
    double queued_cores, blocked; /* of the other threads */
    bool has_queue;
    double busiest_cpu_s;
} gw_thread_use;

/* What a look at the whole process has just shown. */
typedef struct {
    int pid;
    double cores; /* that it used in this tick */
    bool does_io;
    /* A process's state and queue are its main thread's. NULL if they were not read in this tick.
     */
    const gw_proc_queue *main_queue;
    char main_state;
} gw_whole_process;

/* Looks at the busy threads, and now and then at all. Adds those that load data to `loaders`. */
gw_thread_use gw_threads_read(gw_threads *threads, const gw_whole_process *whole,
                              gw_meter_moment moment, gw_tasks *loaders);
void gw_threads_free(gw_threads *threads);

#endif

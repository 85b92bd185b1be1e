#include "sampler/threads.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double RECENT_S = 2;
/* A thread below this share of a core is only looked at now and then. */
static const double HOT = 0.03;
static const double SATURATED = 0.85;
/* A main thread that takes batches wakes for each. One that only awaits the end does not. */
static const double AWAKE_TURNS_PER_S = 0.3;

enum {
    MAX_THREADS = 1024,
    MAX_HOT = 64,
};

typedef enum {
    UNNAMED,
    MAIN,
    BACKWARD, /* takes turns with the main thread */
    LOADER,
    SERVICE, /* polls, so that its CPU time means nothing */
} role;

static const struct {
    const char *prefix;
    role role;
} NAMES[] = {
    {"pt_autograd", BACKWARD}, {"pt_data", LOADER}, {"tf_data", LOADER},
    {"[DALI]", LOADER},        {"NCCL", SERVICE},   {"pt_nccl", SERVICE},
    {"pt_gloo", SERVICE},      {"cuda0", SERVICE},  {"cuda-", SERVICE},
};

struct gw_thread {
    int tid;
    role role;
    gw_task task;
    double first_cpu_s;
};
typedef struct gw_thread thread;

void gw_task_update(gw_task *task, int pid, int tid, const gw_proc_stat *stat, double at_s,
                    bool gpu_waits)
{
    gw_proc_queue queue;
    double step_s = at_s - task->at_s;
    bool had_queue = task->has_queue;
    task->has_queue = gw_proc_read_queue(pid, tid, &queue);
    task->blocked =
        (gpu_waits || stat->state == 'D') && gw_proc_waits_for_files(pid, tid, stat->state);
    task->cores = task->queued_cores = 0;
    if (task->seen && step_s > 0) {
        double weight = 1 - exp(-step_s / RECENT_S);
        task->cores = GW_MAX(stat->own_cpu_s - task->cpu_s, 0) / step_s;
        if (had_queue && task->has_queue) {
            task->queued_cores = GW_MAX(queue.queued_s - task->queued_s, 0) / step_s;
            task->recent_turns_per_s +=
                weight * ((queue.turns - task->turns) / step_s - task->recent_turns_per_s);
        }
        task->recent += weight * ((task->blocked ? 1 : gw_task_demand(task)) - task->recent);
    }
    task->seen = true;
    task->at_s = at_s;
    task->cpu_s = stat->own_cpu_s;
    task->queued_s = queue.queued_s;
    task->turns = queue.turns;
}

void gw_tasks_add(gw_tasks *tasks, const gw_task *task)
{
    if (gw_reserve(&tasks->items, &tasks->capacity, tasks->count + 1, sizeof *task))
        tasks->items[tasks->count++] = *task;
}

static void add_new_threads(gw_threads *threads, int pid)
{
    gw_pids tids = {0};
    gw_proc_list(pid, "task", &tids);
    for (size_t i = 0; i < tids.count && threads->count < MAX_THREADS; i++) {
        size_t at = 0;
        while (at < threads->count && threads->items[at].tid != tids.items[i])
            at++;
        if (at == threads->count &&
            gw_reserve(&threads->items, &threads->capacity, at + 1, sizeof(thread)))
            threads->items[threads->count++] = (thread){.tid = tids.items[i]};
    }
    gw_pids_free(&tids);
}

static role role_of(int pid, int tid, const char *name)
{
    for (size_t i = 0; tid != pid && i < GW_COUNT(NAMES); i++)
        if (gw_starts_with(name, NAMES[i].prefix))
            return NAMES[i].role;
    return tid == pid ? MAIN : UNNAMED;
}

static void update(gw_threads *threads, int pid, double at_s, bool all, bool gpu_waits)
{
    size_t kept = 0, hot = 0;
    for (size_t i = 0; i < threads->count; i++) {
        thread one = threads->items[i];
        bool is_hot = one.tid == pid || (one.task.recent >= HOT && hot++ < MAX_HOT);
        gw_proc_stat stat;
        if (all || is_hot) {
            if (!gw_proc_read_thread(pid, one.tid, &stat))
                continue;
            if (!one.task.seen)
                one.first_cpu_s = stat.own_cpu_s;
            one.role = role_of(pid, one.tid, stat.name);
            gw_task_update(&one.task, pid, one.tid, &stat, at_s, gpu_waits && is_hot);
        } else {
            one.task.cores = one.task.queued_cores = one.task.blocked = 0;
        }
        threads->items[kept++] = one;
    }
    threads->count = kept;
}

static const thread *busiest(const gw_threads *threads, role wanted)
{
    static const thread none;
    const thread *found = &none;
    for (size_t i = 0; i < threads->count; i++)
        if (threads->items[i].role == wanted &&
            (found == &none || threads->items[i].task.recent > found->task.recent))
            found = &threads->items[i];
    return found;
}

/* Python threads share one lock, so that together they are one saturated loader. */
static void pool_if_one_core(gw_tasks *loaders, size_t first)
{
    gw_task pool = {0};
    size_t busy = 0;
    for (size_t i = first; i < loaders->count; i++) {
        const gw_task *task = &loaders->items[i];
        if (task->blocked || task->queued_cores > task->cores / 2)
            return;
        pool.cores += task->cores;
        pool.recent += task->recent;
        busy += task->recent >= HOT;
    }
    if (busy > 1 && pool.recent < 2 - SATURATED) {
        loaders->count = first;
        gw_tasks_add(loaders, &pool);
    }
}

gw_thread_use gw_threads_read(gw_threads *threads, int pid, double at_s, bool all, bool gpu_waits,
                              gw_tasks *loaders)
{
    all |= !threads->count;
    if (all)
        add_new_threads(threads, pid);
    update(threads, pid, at_s, all, gpu_waits);

    const thread *main = busiest(threads, MAIN), *backward = busiest(threads, BACKWARD);
    const thread *feeding = main, *other = busiest(threads, UNNAMED);
    if (main->task.has_queue && main->task.recent < HOT &&
        main->task.recent_turns_per_s < AWAKE_TURNS_PER_S && other->task.recent >= HOT)
        feeding = other;
    /* Beside a saturated main thread, busy threads are its OpenMP team. */
    double feeding_recent = feeding->task.recent + backward->task.recent;
    bool others_load = feeding_recent < SATURATED;

    gw_thread_use use = {
        .feeding_cores =
            GW_MIN(gw_task_demand(&feeding->task) + gw_task_demand(&backward->task), 1),
        .has_queue = main->task.has_queue,
    };
    size_t first = loaders->count;
    for (size_t i = 0; i < threads->count; i++) {
        const thread *one = &threads->items[i];
        use.busiest_cpu_s = GW_MAX(use.busiest_cpu_s, one->task.cpu_s - one->first_cpu_s);
        if (one->role == LOADER || (one->role == UNNAMED && one != feeding && others_load)) {
            gw_tasks_add(loaders, &one->task);
            use.loading_cores += one->task.cores;
        } else if (one->role != SERVICE) {
            use.queued_cores += one->task.queued_cores;
            use.blocked += one->task.blocked;
        }
    }
    pool_if_one_core(loaders, first);
    return use;
}

void gw_threads_free(gw_threads *threads)
{
    free(threads->items);
    *threads = (gw_threads){0};
}

#include "sampler/threads.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double RECENT_S = 2;
static const double HOT = GW_HOT_CORES;
/* Between two looks at every thread: with a sign of one that is missed, while the GPU waits, and
 * otherwise. */
static const double SUSPICIOUS_SWEEP_S = 15, WAITING_SWEEP_S = 60, LONGEST_SWEEP_S = 300;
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
    gw_followed files;
    role role;
    gw_task task;
    double first_cpu_s;
};
typedef struct gw_thread thread;

void gw_task_see_state(gw_task *task, gw_followed *files, char state, bool gpu_waits)
{
    task->wait_known = gpu_waits || state == 'D';
    task->blocked = task->wait_known && gw_followed_waits_for_files(files, state);
}

static void update_queue(gw_task *task, const gw_proc_queue *queue, double at_s)
{
    double step_s = at_s - task->queue_at_s;
    bool had_queue = task->has_queue;
    task->has_queue = queue->turns > 0;
    task->queued_cores = 0;
    if (had_queue && task->has_queue && step_s > 0) {
        task->queued_cores = GW_MAX(queue->queued_s - task->queue.queued_s, 0) / step_s;
        task->recent_turns_per_s +=
            (1 - exp(-step_s / RECENT_S)) *
            ((queue->turns - task->queue.turns) / step_s - task->recent_turns_per_s);
    }
    task->queue = *queue;
    task->queue_at_s = at_s;
}

void gw_task_update(gw_task *task, double cpu_s, const gw_proc_queue *queue, double at_s)
{
    double step_s = at_s - task->at_s;
    if (queue)
        update_queue(task, queue, at_s);
    task->cores = 0;
    if (task->seen && step_s > 0) {
        task->cores = GW_MAX(cpu_s - task->cpu_s, 0) / step_s;
        task->recent += (1 - exp(-step_s / RECENT_S)) *
                        ((task->blocked ? 1 : gw_task_demand(task)) - task->recent);
    }
    task->seen = true;
    task->at_s = at_s;
    task->cpu_s = cpu_s;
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
        while (at < threads->count && threads->items[at].files.tid != tids.items[i])
            at++;
        if (at == threads->count &&
            gw_reserve(&threads->items, &threads->capacity, at + 1, sizeof(thread)))
            threads->items[threads->count++] =
                (thread){.files = {.pid = pid, .tid = tids.items[i]},
                         .role = tids.items[i] == pid ? MAIN : UNNAMED};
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

/* False once the thread has ended. Its name and state are read only where they can matter. */
static bool update_thread(thread *one, const gw_whole_process *whole, bool is_hot, bool sweeps,
                          gw_meter_moment moment)
{
    gw_task *task = &one->task;
    one->files.keep = is_hot;
    if (!is_hot)
        gw_followed_close(&one->files);
    bool shown = one->role == MAIN && whole->main_queue && whole->main_queue->turns > 0;
    gw_proc_queue queue = shown ? *whole->main_queue : gw_followed_queue(&one->files);
    bool ran = task->seen && queue.cpu_s != task->cpu_s;
    task->wait_known &= !ran;
    if (queue.turns <= 0 || (ran && (sweeps || !moment.frugal || task->blocked)) ||
        (moment.gpu_waits && !task->wait_known && (ran || is_hot || task->seen))) {
        gw_proc_stat stat = {.state = whole->main_state};
        if (!shown && !gw_followed_stat(&one->files, &stat))
            return false;
        one->role = role_of(one->files.pid, one->files.tid, stat.name);
        gw_task_see_state(task, &one->files, stat.state, moment.gpu_waits && is_hot);
        task->wait_known |= moment.gpu_waits && !is_hot;
        queue.cpu_s = queue.turns > 0 ? queue.cpu_s : stat.own_cpu_s;
    }
    if (!task->seen)
        one->first_cpu_s = queue.cpu_s;
    gw_task_update(task, queue.cpu_s, &queue, moment.at_s);
    return true;
}

/* Returns the cores that the threads used, as far as they were looked at. */
static double update(gw_threads *threads, const gw_whole_process *whole, bool sweeps,
                     gw_meter_moment moment)
{
    size_t kept = 0, hot = 0;
    double cores = 0;
    for (size_t i = 0; i < threads->count; i++) {
        thread *one = &threads->items[i];
        bool is_hot = one->role == MAIN || (one->task.recent >= HOT && hot++ < MAX_HOT);
        if (!sweeps && !is_hot) {
            one->task.cores = one->task.queued_cores = 0;
            one->task.wait_known &= !one->task.blocked;
            one->task.blocked = false;
        } else if (!update_thread(one, whole, is_hot, sweeps, moment)) {
            gw_followed_close(&one->files);
            continue;
        }
        cores += is_hot ? one->task.cores : 0;
        if (kept++ != i)
            threads->items[kept - 1] = *one;
    }
    threads->count = kept;
    return cores;
}

static bool sweep_is_due(const gw_threads *threads, bool does_io, gw_meter_moment moment)
{
    if (!threads->count || moment.last || !moment.frugal)
        return !threads->count || moment.thorough;
    double age_s = threads->swept_s - threads->first_s;
    double period_s =
        threads->missed_work || (does_io && moment.gpu_waits)
            ? GW_MIN(age_s / 3, SUSPICIOUS_SWEEP_S)
            : gw_between(1, 2 * age_s, moment.gpu_waits ? WAITING_SWEEP_S : LONGEST_SWEEP_S);
    return moment.at_s >= threads->swept_s + period_s;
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

gw_thread_use gw_threads_read(gw_threads *threads, const gw_whole_process *whole,
                              gw_meter_moment moment, gw_tasks *loaders)
{
    bool sweeps = sweep_is_due(threads, whole->does_io, moment);
    if (!threads->count)
        threads->first_s = moment.at_s;
    if (sweeps) {
        threads->swept_s = moment.at_s;
        add_new_threads(threads, whole->pid);
    }
    bool misses = whole->cores - update(threads, whole, sweeps, moment) >= 2 * HOT;
    threads->missed_work = !sweeps && (misses || threads->missed_work);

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
            if (one->task.recent > 0 || one->task.blocked)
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
    for (size_t i = 0; i < threads->count; i++)
        gw_followed_close(&threads->items[i].files);
    free(threads->items);
    *threads = (gw_threads){0};
}

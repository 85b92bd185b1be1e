/* The sampler process: reads the GPUs and the job's tree on a schedule. */
#include "sampler/helpers.h"

#include "base/crew.h"
#include "base/footprint.h"
#include "base/spawn.h"
#include "cuda/order.h"
#include "sampler/focus.h"
#include "sampler/meter.h"
#include "sampler/pollers.h"
#include "sampler/spy.h"
#include "sched/inquiry.h"
#include "store/notes.h"
#include "store/stream.h"

#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Below this interval, the host is read in full in each tick. */
static const double BRISK_INTERVAL_S = 0.5;
static const double FIRST_THOROUGH_S = 0.9, WAITING_THOROUGH_S = 5, LATER_THOROUGH_S = 10;
/* Above this, what the host waits for does not matter. */
static const double KEPT_BUSY_PCT = 90;
static const double READ_WAIT_S = 0.15, LAST_READ_WAIT_S = 0.5;
/* Looks at an idle job thin out with its age: any stretch long enough to report gets several. */
static const double FIRST_PROBE_S = 0.35, LONGEST_PROBE_S = 120, PROBES_PER_RUN = 100;
static const double TICKS_PER_PROBE = 5;
static const size_t PROBED_PROCESSES = 4;
/* A segment is the unit of packing and of loss to damage. */
static const double SEGMENT_S = 600;
static const size_t SEGMENT_BYTES = 256 << 10;
/* Hours of samples, for when the reader is stopped. Past that, samples are not taken. */
static const size_t MAX_BACKLOG_BYTES = 4 << 20;

typedef struct {
    double start_s, fixed_interval_s, at_s;
    gw_pollers *pollers;
    bool may_ask_cuda;
    gw_helper cuda;
    gw_focus focus;
    gw_tree tree;
    gw_stream stream;
    gw_bytes out;
    gw_meter meter;
    gw_spy spy;
    gw_rows rows, finer_rows;
    double last_at_s;
    gw_pids idle_holders;
    bool job_listed, idle_with_memory, gpu_waits; /* on any GPU, in this tick */
    /* The utilisation of the GPU that the last dump is about, and of any. */
    double spied_pct, busiest_pct;
    double thorough_s, next_probe_s, next_file_s[2], segment_s;
    size_t segment_bytes;
} sampler;

static bool is_idle(const gw_readings *readings)
{
    return gw_has(readings, GW_UTIL_PCT) && readings->value[GW_UTIL_PCT] <= GW_PAUSE_PCT;
}

/* The utilisation at the moment of the last dump; negative if unknown. */
static double spied_pct(const sampler *self, const gw_nvml_gpu *gpu)
{
    const gw_nvml_finer *finer = &gpu->finer;
    double share = (self->spy.dumped_s - self->last_at_s) / (self->at_s - self->last_at_s);
    if (!finer->count || !(share >= 0))
        return finer->count ? finer->pct[0] : gw_value_or(&gpu->readings, GW_UTIL_PCT, -1);
    double part = share * (double)finer->count + 0.5;
    return finer->pct[(size_t)fmin(part, (double)finer->count - 1)];
}

static void add_gpu_rows(sampler *self, size_t position, const gw_nvml_gpu *gpu)
{
    const gw_readings *readings = &gpu->readings;
    *gw_rows_add(&self->rows, GW_ROW_GPU, (int)position) = *readings;
    for (size_t i = 0; i < gpu->finer.count; i++)
        gw_set(gw_rows_add(&self->finer_rows, GW_ROW_FINER, (int)position), GW_UTIL_PCT,
               gpu->finer.pct[i]);
    if (gw_value_or(readings, GW_MEMORY_USED_MIB, GW_CONTEXT_MIB) < GW_CONTEXT_MIB &&
        !gpu->processes.count)
        return;
    self->idle_with_memory |= is_idle(readings) && gw_has(readings, GW_MEMORY_USED_MIB);
    self->gpu_waits |= gw_value_or(readings, GW_UTIL_PCT, 100) < KEPT_BUSY_PCT;
    self->busiest_pct = fmax(self->busiest_pct, spied_pct(self, gpu));
}

static void take_reading(void *context, size_t position, const gw_nvml_gpu *gpu)
{
    sampler *self = context;
    const gw_readings *readings = &gpu->readings;
    const gw_nvml_processes *processes = &gpu->processes;
    add_gpu_rows(self, position, gpu);
    gw_company company = {0};
    bool has_clients = false;
    for (size_t i = 0; i < processes->count; i++)
        has_clients |= processes->items[i].list == GW_LIST_MPS;
    for (size_t i = 0; i < processes->count; i++) {
        const gw_nvml_process *process = &processes->items[i];
        int pid = process->pid;
        gw_owner owner =
            gw_tree_owner(&self->tree, &pid, process->list == GW_LIST_GRAPHICS, self->at_s);
        /* In a container the server's PID cannot be looked up, but its clients give it away. */
        if (owner == GW_OWNER_UNKNOWN && has_clients && process->list == GW_LIST_COMPUTE)
            owner = GW_OWNER_MPS_SERVER;
        company.count[owner]++;
        company.in_slow_lists |= owner == GW_OWNER_MPS_SERVER;
        gw_readings *holder = gw_rows_add(&self->rows, GW_ROW_HOLDER, pid);
        *holder = process->readings;
        gw_set(holder, GW_OWNER, owner);
        if (owner != GW_OWNER_JOB)
            continue;
        self->job_listed = true;
        if (pid == self->spy.subject_pid)
            self->spied_pct = fmax(self->spied_pct, spied_pct(self, gpu));
        company.in_slow_lists |= process->list != GW_LIST_COMPUTE;
        bool idle = is_idle(readings) ||
                    (processes->count > 1 && !has_clients && is_idle(&process->readings));
        if (idle && !gw_pids_have(&self->idle_holders, pid))
            gw_pids_add(&self->idle_holders, pid);
    }
    gw_focus_learn(&self->focus, position, gpu, &company);
}

static double interval_s(const sampler *self)
{
    if (self->fixed_interval_s > 0)
        return self->fixed_interval_s;
    return self->at_s < GW_FIRST_PHASE_S ? GW_FIRST_INTERVAL_S : GW_LATER_INTERVAL_S;
}

static double probe_period_s(const sampler *self)
{
    double step_s = interval_s(self);
    double shortest_s = step_s < BRISK_INTERVAL_S
                            ? 0
                            : fmin(self->at_s / TICKS_PER_PROBE, TICKS_PER_PROBE * step_s);
    return gw_between(fmax(FIRST_PROBE_S, shortest_s), self->at_s / PROBES_PER_RUN,
                      LONGEST_PROBE_S);
}

static void probe_files(sampler *self)
{
    for (int written = 0; written <= 1; written++) {
        int pid = written ? self->meter.writer_pid : self->gpu_waits ? self->meter.reader_pid : 0;
        gw_storage file;
        if (!pid || self->at_s < self->next_file_s[written] ||
            gw_proc_open_file(pid, written, &file) < 0)
            continue;
        self->next_file_s[written] = self->at_s + 3 * probe_period_s(self);
        gw_stream_write_note(&self->out, gw_note_storage(&file, written));
    }
}

static void collect_stack(sampler *self)
{
    if (!gw_spy_is_ripe(&self->spy, self->at_s))
        return;
    /* A process that is on no GPU keeps none busy, unless the driver merely hides its PID. */
    bool may_hold =
        !self->job_listed && gw_tree_traits(&self->tree, self->spy.subject_pid) & GW_TRAIT_LIBCUDA;
    double util_pct = self->spied_pct >= 0 ? self->spied_pct
                      : may_hold           ? fmax(self->busiest_pct, 0)
                                           : 0;
    gw_spy_collect(&self->spy, self->at_s, util_pct, &self->out);
}

static void probe_waits(sampler *self)
{
    if (self->at_s < self->next_probe_s)
        return;
    /* Where the driver hides PIDs, the holder is one of those that have loaded CUDA. */
    if (!self->job_listed && self->idle_with_memory)
        gw_tree_add_cuda_users(&self->tree, &self->idle_holders);
    if (!self->idle_holders.count)
        return;
    double period_s = probe_period_s(self);
    self->next_probe_s = self->at_s + period_s;
    for (size_t i = 0; i < GW_MIN(self->idle_holders.count, PROBED_PROCESSES); i++) {
        gw_wait wait;
        if (!gw_proc_wait(self->idle_holders.items[i], &self->tree.members, &wait))
            continue;
        wait.from_s = self->at_s;
        wait.to_s = self->at_s + ceil(period_s / interval_s(self)) * interval_s(self);
        gw_stream_write_note(&self->out, gw_note_wait(&wait));
    }
}

static void learn_cuda_order(sampler *self, double wait_s)
{
    if (self->may_ask_cuda && gw_pollers_are_mixed(self->pollers)) {
        self->may_ask_cuda = false;
        gw_cuda_ask(&self->cuda);
    }
    json_t *order = gw_cuda_answer(&self->cuda, gw_now_s() + wait_s);
    if (order)
        gw_stream_write_note(&self->out, gw_note_cuda_order(order));
    json_decref(order);
}

static void read_host(sampler *self, bool after_end)
{
    double step_s = interval_s(self);
    gw_meter_moment moment = {.at_s = self->at_s,
                              .gpu_waits = self->gpu_waits,
                              .last = after_end,
                              .frugal = step_s >= BRISK_INTERVAL_S};
    double period_s = !moment.frugal && self->at_s < GW_FIRST_PHASE_S
                          ? FIRST_THOROUGH_S
                          : gw_between(FIRST_THOROUGH_S, self->thorough_s / 2,
                                       self->gpu_waits ? WAITING_THOROUGH_S : LATER_THOROUGH_S);
    moment.thorough = after_end || !self->meter.begun || self->at_s >= self->thorough_s + period_s;
    if (moment.thorough)
        self->thorough_s = self->at_s;
    self->tree.stale |= self->meter.stale || self->fixed_interval_s < 0;
    gw_tree_update(&self->tree, moment);
    if (self->fixed_interval_s >= 0)
        gw_meter_read(&self->meter, &self->tree, moment, &self->rows);
}

static void tick(sampler *self, bool after_end, double read_wait_s)
{
    size_t size_before = self->out.size;
    if (self->at_s >= self->segment_s + SEGMENT_S || self->segment_bytes >= SEGMENT_BYTES) {
        gw_stream_write_restart(&self->stream, &self->out);
        self->segment_s = self->at_s;
        self->segment_bytes = 0;
    }
    self->rows.count = self->finer_rows.count = self->idle_holders.count = 0;
    self->job_listed = self->idle_with_memory = self->gpu_waits = false;
    self->spied_pct = self->busiest_pct = -1;
    gw_focus_begin_tick(&self->focus, self->at_s, interval_s(self), after_end);
    if (self->fixed_interval_s >= 0)
        gw_pollers_read(self->pollers, gw_focus_plan, &self->focus, gw_now_s() + read_wait_s);
    gw_pollers_collect(self->pollers, &self->out, take_reading, self);
    read_host(self, after_end);

    /* Rows are coded against the last at the same place, so those that come and go are last. */
    for (size_t i = 0; i < self->finer_rows.count; i++) {
        const gw_row *row = &self->finer_rows.items[i];
        *gw_rows_add(&self->rows, row->kind, row->subject) = row->readings;
    }
    gw_stream_write_tick(&self->stream, &self->out, self->at_s, after_end, self->rows.items,
                         self->rows.count);
    if (!after_end && self->fixed_interval_s >= 0) {
        probe_waits(self);
        probe_files(self);
        collect_stack(self);
    }
    self->last_at_s = self->at_s;
    self->segment_bytes += self->out.size - size_before;
}

/* Sends the backlog until the deadline. False once the job has ended. */
static bool rest_until(sampler *self, double deadline_s)
{
    do {
        if (self->out.failed || !gw_send_queued(GW_HELPER_FD, &self->out))
            _exit(EXIT_FAILURE);
        struct pollfd peer = {GW_HELPER_FD, POLLIN | (self->out.size ? POLLOUT : 0), 0};
        if (poll(&peer, 1, gw_timeout_ms(deadline_s)) > 0 && peer.revents & ~POLLOUT)
            return false;
    } while (gw_now_s() < deadline_s);
    return true;
}

static void sample_until_end(sampler *self)
{
    /* The first look shows what was there before the job, so it comes as soon as it can. */
    gw_pollers_await_start(self->pollers, gw_now_s() + GW_FIRST_INTERVAL_S);
    double due_s = 0;
    while (
        rest_until(self, self->spy.wanted ? fmin(due_s, self->start_s + self->spy.due_s) : due_s)) {
        double now_s = gw_now_s();
        gw_spy_dump(&self->spy, &self->tree, now_s - self->start_s);
        if (now_s < due_s)
            continue;
        self->at_s = now_s - self->start_s;
        if (self->out.size < MAX_BACKLOG_BYTES)
            tick(self, false, READ_WAIT_S);
        learn_cuda_order(self, 0);
        gw_shed_code_now_and_then();
        due_s += interval_s(self);
        if (due_s < now_s + interval_s(self) / 2)
            due_s = now_s + interval_s(self);
    }
    gw_pollers_await_start(self->pollers, self->start_s + GW_DRIVER_START_WAIT_S);
    self->at_s = gw_now_s() - self->start_s;
    tick(self, true, LAST_READ_WAIT_S);
    learn_cuda_order(self, LAST_READ_WAIT_S);
}

static void sample_once(sampler *self)
{
    gw_pollers_await_start(self->pollers, gw_now_s() + GW_ONCE_DRIVER_WAIT_S);
    gw_pollers_await_stragglers(self->pollers);
    tick(self, false, 0);
    /* The reader may not want to wait for CUDA. */
    gw_send_queued(GW_HELPER_FD, &self->out);
    learn_cuda_order(self, GW_ONCE_CUDA_WAIT_S);
}

/* `pids` are the roots, and negated, the strangers. */
static void plant_tree(gw_tree *tree, char **pids, bool whole_job)
{
    gw_pids_add(&tree->strangers, getpid());
    for (; *pids; pids++) {
        int pid = (int)strtol(*pids, NULL, 10);
        gw_pids_add(pid > 0 ? &tree->roots : &tree->strangers, abs(pid));
    }
    if (whole_job && tree->roots.count)
        GW_COPY(tree->job, gw_job_of_promptly(tree->roots.items[0]).text);
    if (tree->parent_pid)
        tree->launch = gw_launch_of(tree->parent_pid);
}

static gw_nvml_plan usual_plan(const gw_tree *tree, bool once, long flags)
{
    bool has_job = tree->parent_pid || tree->roots.count,
         names_only = once && flags & GW_NAMES_ONLY;
    return (gw_nvml_plan){
        .depth = names_only ? GW_READ_HOLDERS
                 : once     ? GW_READ_STATE
                            : GW_READ_ACTIVITY,
        .shares = has_job || !names_only,
        .live = !has_job,
        .exported = flags & GW_FOR_EXPORTER,
    };
}

int gw_sampler_main(int argc, char **argv)
{
    if (argc < 4)
        return EXIT_FAILURE;
    bool once = strtol(argv[2], NULL, 10) == GW_ONCE;
    long flags = strtol(argv[3], NULL, 10);
    static sampler self;
    self.fixed_interval_s = strtod(argv[2], NULL) / 1000;
    self.may_ask_cuda = flags & GW_ASK_CUDA;
    self.cuda.fd = -1;
    self.spy.wanted = flags & GW_STACKS;
    self.tree = (gw_tree){.parent_pid = (int)strtol(argv[1], NULL, 10), .out = &self.out};
    self.meter.counts_from_birth = self.tree.parent_pid;
    if (!once)
        gw_followed_make_room();
    plant_tree(&self.tree, argv + 4, flags & GW_WHOLE_JOB);
    self.focus.usual = usual_plan(&self.tree, once, flags);
    self.focus.narrow = self.tree.launch.shares_node;

    gw_allow_crashes();
    /* An arena for each thread would cost start-up time and 64 MiB of address space. */
    mallopt(M_ARENA_MAX, 1);
    self.pollers = gw_pollers_start(once ? &self.focus.usual : NULL);
    bool started = self.pollers && (once || recv(GW_HELPER_FD, &self.start_s, sizeof self.start_s,
                                                 MSG_WAITALL) == sizeof self.start_s);
    if (started)
        (once ? sample_once : sample_until_end)(&self);
    while (gw_send_queued(GW_HELPER_FD, &self.out) && self.out.size)
        poll(&(struct pollfd){GW_HELPER_FD, POLLOUT, 0}, 1, -1);
    gw_helper_abandon(&self.cuda);
    gw_spy_stop(&self.spy);
    /* No exit handlers: the driver's own may block, and a thread may still be inside it. */
    shutdown(GW_HELPER_FD, SHUT_RDWR);
    _exit(started ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Plays a profile's events in order of time into the sweeps, and samples those as it goes, so that
 * the timeline holds the same utilisation as the trace does. */
#include "import/trace/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Enough samples for a sparkline, and fine enough for the shortest stall. */
static const double FEWEST_SAMPLES = 240, MOST_SAMPLES = 100000, LONGEST_STEP_NS = 1e8;
/* A sweep takes a time of zero for an unknown one. */
static const int64_t ORIGIN_NS = 1;
static const gw_metric METRICS[] = {GW_UTIL_PCT, GW_SM_ACTIVE_PCT, GW_TENSOR_PCT};

typedef struct {
    gw_profile_gpu *gpu;
    uint8_t device;
    bool began;
    double from_s, to_s;
    uint64_t sampled_ns;
    gw_stat in_step[GW_COUNT(METRICS)], in_all[GW_COUNT(METRICS)];
    double held_pct[GW_COUNT(METRICS)];
    uint64_t busy_before_loader_ns, loader_idle_ns, first_loader_idle_ns;
} lane;

typedef struct {
    gw_profile *profile;
    gw_timeline *timeline;
    lane lanes[GW_PROFILE_GPUS]; /* by position in the timeline */
    size_t lane_count;
    lane *by_device[GW_PROFILE_GPUS], *last_at_work;
    int64_t from_ns, length_ns, sampled_to_ns, step_ns;
    int64_t loader_from_ns, loader_to_ns; /* the span that is open; else zeros */
    bool had_loader;
} player;

/* nvidia-smi's order is that of the PCI addresses. */
static int smi_order(const void *a, const void *b)
{
    const lane *first = a, *second = b;
    int order = strcasecmp(first->gpu->names.pci_bus_id, second->gpu->names.pci_bus_id);
    return order ? order : first->device - second->device;
}

static bool list_gpus(player *self)
{
    for (size_t i = 0; i < GW_PROFILE_GPUS; i++)
        if (self->profile->gpus[i].listed)
            self->lanes[self->lane_count++] =
                (lane){.gpu = &self->profile->gpus[i], .device = (uint8_t)i};
    qsort(self->lanes, self->lane_count, sizeof(lane), smi_order);
    for (size_t i = 0; i < self->lane_count; i++) {
        gw_gpu *gpu = gw_timeline_gpu(self->timeline, i);
        if (!gpu)
            return false;
        gpu->names = self->lanes[i].gpu->names;
        self->by_device[self->lanes[i].device] = &self->lanes[i];
    }
    return true;
}

/* From the first step to the last work, as PyTorch's own tools count it. GPU metrics cover the
 * whole run, and so does their mean. */
static void choose_window(player *self)
{
    const gw_profile *profile = self->profile;
    gw_extent window = profile->work.known ? profile->work : profile->readings;
    if (profile->steps.known)
        window.from_ns = GW_MIN(window.from_ns, profile->steps.from_ns);
    if (profile->readings.known) {
        window.from_ns = GW_MIN(window.from_ns, profile->readings.from_ns);
        window.to_ns = GW_MAX(window.to_ns, profile->readings.to_ns);
    }
    self->from_ns = window.from_ns;
    self->length_ns = GW_MAX(window.to_ns - window.from_ns, 1);
    double length_ns = (double)self->length_ns;
    double count = fmin(fmax(ceil(length_ns / LONGEST_STEP_NS), FEWEST_SAMPLES), MOST_SAMPLES);
    self->step_ns = (int64_t)ceil(length_ns / count);
    self->timeline->interval_s = gw_ns_to_s((uint64_t)self->step_ns);
}

/* No event that starts after `at_ns` may have been swept. */
static uint64_t covered_ns(const gw_sweep *sweep, gw_layer layer, int64_t at_ns)
{
    uint64_t ahead_ns = (uint64_t)GW_MAX(sweep->until_ns[layer] - at_ns, 0);
    return sweep->sums.layer_ns[layer] - GW_MIN(ahead_ns, sweep->sums.layer_ns[layer]);
}

static void sample_gpu(player *self, lane *one, int64_t to_ns)
{
    gw_readings readings = {0};
    for (size_t i = 0; i < GW_COUNT(METRICS); i++) {
        /* A metric holds until its next reading. */
        gw_stat *stat = &one->in_step[i];
        if (stat->count)
            one->held_pct[i] = gw_stat_mean(stat);
        if (one->in_all[i].count)
            gw_set(&readings, METRICS[i], one->held_pct[i]);
        *stat = (gw_stat){0};
    }
    if (one->gpu->has_work) {
        uint64_t busy_ns = covered_ns(&one->gpu->sweep, GW_KERNELS_RAN, ORIGIN_NS + to_ns);
        double share = (double)(busy_ns - one->sampled_ns) / (double)(to_ns - self->sampled_to_ns);
        gw_set(&readings, GW_UTIL_PCT, fmin(100 * share, 100));
        one->sampled_ns = busy_ns;
    }
    if (one->gpu->memory_total_mib > 0)
        gw_set(&readings, GW_MEMORY_TOTAL_MIB, one->gpu->memory_total_mib);
    gw_timeline_add_sample(self->timeline, &(gw_sample){.gpu = (size_t)(one - self->lanes),
                                                        .at_s = gw_ns_to_s((uint64_t)to_ns),
                                                        .readings = &readings});
}

static void close_loader_span(player *self)
{
    uint64_t length_ns = (uint64_t)(self->loader_to_ns - self->loader_from_ns);
    for (lane *one = self->lanes; one < self->lanes + self->lane_count; one++) {
        gw_sweep *sweep = &one->gpu->sweep;
        uint64_t busy_ns =
            covered_ns(sweep, GW_ANYTHING_RAN, self->loader_to_ns) - one->busy_before_loader_ns;
        uint64_t idle_ns = length_ns - GW_MIN(busy_ns, length_ns);
        one->loader_idle_ns += idle_ns;
        if (!self->had_loader)
            one->first_loader_idle_ns = idle_ns;
        sweep->excused_ns += idle_ns;
    }
    self->had_loader = true;
    self->loader_from_ns = self->loader_to_ns = 0;
}

static void open_loader_span(player *self, const gw_trace_event *event)
{
    self->timeline->traces.loader.count++;
    self->timeline->traces.loader.ns += (uint64_t)(event->end_ns - event->start_ns);
    if (!self->loader_to_ns) {
        self->loader_from_ns = event->start_ns;
        for (lane *one = self->lanes; one < self->lanes + self->lane_count; one++)
            one->busy_before_loader_ns =
                covered_ns(&one->gpu->sweep, GW_ANYTHING_RAN, event->start_ns);
    }
    self->loader_to_ns =
        GW_MIN(GW_MAX(self->loader_to_ns, event->end_ns), ORIGIN_NS + self->length_ns);
}

/* Takes the samples, and closes the span, that end before `at_ns`. */
static void advance(player *self, int64_t at_ns)
{
    if (self->loader_to_ns && self->loader_to_ns <= at_ns)
        close_loader_span(self);
    while (self->sampled_to_ns < self->length_ns) {
        int64_t to_ns =
            self->sampled_to_ns + GW_MIN(self->step_ns, self->length_ns - self->sampled_to_ns);
        if (ORIGIN_NS + to_ns >= at_ns)
            return;
        for (lane *one = self->lanes; one < self->lanes + self->lane_count; one++)
            if (one->gpu->has_work || one->gpu->has_readings)
                sample_gpu(self, one, to_ns);
        self->sampled_to_ns = to_ns;
    }
}

static void play_work(player *self, lane *one, const gw_trace_event *event, double at_s)
{
    gw_sweep_add(&one->gpu->sweep, event);
    if (!one->began)
        one->from_s = at_s;
    one->began = true;
    one->to_s = fmax(one->to_s, at_s + gw_ns_to_s((uint64_t)(event->end_ns - event->start_ns)));
    self->last_at_work = one;
    gw_traced_process *process = &self->profile->processes[event->process].traced;
    process->kernels += event->kind <= GW_EVENT_GRAPH;
    if (event->kind == GW_EVENT_COPY && event->direction == GW_TO_DEVICE)
        process->bytes_to_device += event->size;
}

static void play_reading(lane *one, const gw_trace_event *event)
{
    for (size_t i = 0; i < GW_COUNT(METRICS); i++) {
        if (METRICS[i] != event->name)
            continue;
        gw_stat_add(&one->in_step[i], (double)event->size / 1000);
        gw_stat_add(&one->in_all[i], (double)event->size / 1000);
    }
}

static void play(player *self, gw_trace_event *event)
{
    if (event->start_ns < self->from_ns || event->start_ns - self->from_ns > self->length_ns)
        return;
    int64_t length_ns = event->end_ns - event->start_ns;
    event->start_ns = event->start_ns - self->from_ns + ORIGIN_NS;
    event->end_ns = event->start_ns + length_ns;
    advance(self, event->start_ns);
    double at_s = gw_ns_to_s((uint64_t)(event->start_ns - ORIGIN_NS));
    lane *one = self->by_device[event->device];
    if (!gw_timeline_admits(self->timeline, &at_s))
        return;
    if (event->kind < GW_EVENT_WAIT) {
        play_work(self, one, event, at_s);
    } else if (event->kind == GW_EVENT_WAIT && one) {
        gw_sweep_add(&one->gpu->sweep, event);
    } else if (event->kind == GW_EVENT_WAIT_CALL && !self->profile->has_waits &&
               self->last_at_work) {
        event->kind = GW_EVENT_WAIT;
        gw_sweep_add(&self->last_at_work->gpu->sweep, event);
    } else if (event->kind == GW_EVENT_STEP) {
        self->timeline->traces.steps.count++;
        self->timeline->traces.steps.ns += (uint64_t)length_ns;
    } else if (event->kind == GW_EVENT_LOADER) {
        open_loader_span(self, event);
    } else if (event->kind == GW_EVENT_READING) {
        play_reading(one, event);
    }
}

static bool keep_process(player *self, const gw_profile_process *from, gw_gpu_trace *trace)
{
    gw_traced_process *traced = gw_trace_process(trace, from->traced.pid);
    if (traced)
        *traced = from->traced;
    if (!from->traced.pid)
        return true;
    gw_process *process = gw_timeline_process(self->timeline, from->traced.pid, 0);
    if (!process || !gw_reserve(&process->uses, &process->use_capacity, process->use_count + 1,
                                sizeof *process->uses))
        return false;
    process->owner = GW_OWNER_JOB;
    process->uses[process->use_count++] =
        (gw_process_use){.gpu = trace->position, .from_s = trace->from_s, .to_s = trace->to_s};
    if (!process->command)
        process->command = strdup(from->command);
    return true;
}

static bool keep_gpu(player *self, const lane *one)
{
    size_t position = (size_t)(one - self->lanes);
    /* The mean of every reading, which a mean of the samples made of them only comes near. */
    for (size_t i = 0; i < GW_COUNT(METRICS); i++)
        if (one->in_all[i].count && (METRICS[i] != GW_UTIL_PCT || !one->gpu->has_work))
            self->timeline->gpus[position]->stats[METRICS[i]] = one->in_all[i];
    self->timeline->traces.ordinals[position] = one->gpu->ordinal;
    if (!one->gpu->has_work)
        return true;
    gw_gpu_trace *trace = gw_traces_gpu(&self->timeline->traces, "", position);
    if (!trace)
        return false;
    trace->sm_count = one->gpu->sweep.sm_count;
    trace->from_s = one->from_s;
    trace->to_s = one->to_s;
    trace->sums = one->gpu->sweep.sums;
    trace->loader_idle_ns = one->loader_idle_ns;
    trace->first_loader_idle_ns = one->first_loader_idle_ns;
    gw_trace_add_kernels(trace, &one->gpu->sweep.kernels);
    for (size_t i = 0; i < self->profile->process_count; i++)
        if (self->profile->processes[i].device == one->device &&
            !keep_process(self, &self->profile->processes[i], trace))
            return false;
    return true;
}

static void remark(const player *self)
{
    const gw_profile *profile = self->profile;
    if ((double)profile->session_ns > 1.1 * (double)self->length_ns)
        gw_timeline_remark(self->timeline,
                           "The profiler ran for %s. This report leaves out the time before the "
                           "first %s and after the last GPU work.",
                           gw_short_time(gw_ns_to_s((uint64_t)profile->session_ns)).text,
                           profile->steps.known ? "step" : "GPU work");
    if (profile->unusable)
        gw_timeline_remark(self->timeline, "Skipped %llu event%s without a GPU or a proper time.",
                           (unsigned long long)profile->unusable,
                           gw_plural((double)profile->unusable));
}

static bool play_all(player *self)
{
    choose_window(self);
    if (!list_gpus(self))
        return false;
    gw_sorter_sort(&self->profile->sorter);
    for (gw_trace_event event; gw_sorter_next(&self->profile->sorter, &event);)
        play(self, &event);
    advance(self, INT64_MAX);
    for (size_t i = 0; i < self->lane_count; i++)
        if (!keep_gpu(self, &self->lanes[i]))
            return false;
    self->timeline->traces.dropped_records = self->profile->unusable;
    remark(self);
    return true;
}

bool gw_profile_to_timeline(gw_profile *profile, gw_timeline *timeline, gw_error *error)
{
    if (profile->unusable > profile->work_count)
        return gw_fail(error,
                       "%s is damaged: %llu of its events lack a GPU or a proper time, and only "
                       "%llu kernels and copies have both",
                       profile->name, (unsigned long long)profile->unusable,
                       (unsigned long long)profile->work_count);
    player *self = calloc(1, sizeof *self);
    if (!self)
        return gw_fail(error, "out of memory");
    self->profile = profile;
    self->timeline = timeline;
    timeline->source = GW_SOURCE_TRACE;
    bool played = play_all(self);
    free(self);
    if (profile->sorter.failure)
        return gw_fail(error, "cannot sort the events of %s in %s: %s", profile->name,
                       gw_scratch_folder(), strerror(profile->sorter.failure));
    return played || gw_fail(error, "out of memory");
}

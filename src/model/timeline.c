#include "model/timeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const gw_driver_state_names[GW_DRIVER_STATE_COUNT] = {
    [GW_DRIVER_SILENT] = "silent",   [GW_DRIVER_OK] = "ok",
    [GW_DRIVER_MISSING] = "missing", [GW_DRIVER_MISMATCH] = "mismatch",
    [GW_DRIVER_DENIED] = "denied",   [GW_DRIVER_BROKEN] = "broken",
};

gw_timeline *gw_timeline_new(void)
{
    return calloc(1, sizeof(gw_timeline));
}

void gw_process_free(gw_process *process)
{
    free(process->command);
    free(process->uses);
    json_decref(process->env);
}

void gw_timeline_free(gw_timeline *timeline)
{
    if (!timeline)
        return;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        gw_gpu_free(timeline->gpus[i]);
    for (size_t i = 0; i < timeline->process_count; i++)
        gw_process_free(&timeline->processes[i]);
    free(timeline->gpus);
    free(timeline->stated);
    gw_team_free(&timeline->team);
    free(timeline->processes);
    free(timeline->waits);
    gw_plot_free(timeline->host_side.plot);
    gw_stacks_free(&timeline->stacks);
    gw_traces_free(&timeline->traces);
    json_decref(timeline->env);
    json_decref(timeline->site);
    json_decref(timeline->cuda_order);
    free(timeline);
}

bool gw_timeline_adopt(gw_timeline *timeline, gw_gpu *gpu)
{
    size_t at = timeline->gpu_count;
    if (at == GW_MAX_TEAM_GPUS ||
        !gw_reserve(&timeline->gpus, &timeline->gpu_capacity, at + 1, sizeof(gw_gpu *)) ||
        !gw_reserve(&timeline->stated, &timeline->stated_capacity, at + 1, sizeof(gw_stated)))
        return false;
    timeline->stated[at] = (gw_stated){.sampled_as = at};
    timeline->gpus[timeline->gpu_count++] = gpu;
    return true;
}

gw_gpu *gw_timeline_gpu(gw_timeline *timeline, size_t position)
{
    if (position >= GW_MAX_GPUS)
        return NULL;
    while (timeline->gpu_count <= position) {
        gw_gpu *gpu = calloc(1, sizeof *gpu);
        if (!gpu || !gw_timeline_adopt(timeline, gpu)) {
            free(gpu);
            return NULL;
        }
        gpu->step_s = timeline->interval_s;
    }
    return timeline->gpus[position];
}

static void renumber_uses(gw_process *process, const int *now_at)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->use_count; i++) {
        int position = now_at[process->uses[i].gpu];
        process->uses[kept] = process->uses[i];
        if (position >= 0)
            process->uses[kept++].gpu = (size_t)position;
    }
    process->use_count = kept;
}

static void renumber_traces(gw_traces *traces, const size_t *positions, size_t count,
                            const int *now_at)
{
    gw_ordinal ordinals[GW_COUNT(traces->ordinals)] = {0};
    for (size_t i = 0; i < GW_MIN(count, GW_COUNT(ordinals)); i++)
        if (positions[i] < GW_COUNT(ordinals))
            ordinals[i] = traces->ordinals[positions[i]];
    memcpy(traces->ordinals, ordinals, sizeof ordinals);
    size_t kept = 0;
    for (size_t i = 0; i < traces->gpu_count; i++) {
        gw_gpu_trace trace = traces->gpus[i];
        if (!trace.uuid[0] && now_at[trace.position] < 0) {
            gw_gpu_trace_free(&trace);
            continue;
        }
        trace.position = trace.uuid[0] ? trace.position : (size_t)now_at[trace.position];
        traces->gpus[kept++] = trace;
    }
    traces->gpu_count = kept;
}

static void swap_gpus(gw_timeline *timeline, size_t a, size_t b)
{
    gw_gpu *gpu = timeline->gpus[a];
    gw_stated stated = timeline->stated[a];
    timeline->gpus[a] = timeline->gpus[b];
    timeline->stated[a] = timeline->stated[b];
    timeline->gpus[b] = gpu;
    timeline->stated[b] = stated;
}

void gw_timeline_keep(gw_timeline *timeline, const size_t *positions, size_t count)
{
    int now_at[GW_MAX_TEAM_GPUS], goes_to[GW_MAX_TEAM_GPUS] = {0};
    memset(now_at, -1, sizeof now_at);
    for (size_t i = 0; i < count; i++)
        now_at[positions[i]] = (int)i;
    for (size_t i = 0, dropped = count; i < timeline->gpu_count; i++)
        goes_to[i] = now_at[i] < 0 ? (int)dropped++ : now_at[i];
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        for (int to; (to = goes_to[i]) != (int)i; goes_to[to] = to) {
            swap_gpus(timeline, i, (size_t)to);
            goes_to[i] = goes_to[to];
        }
    }
    while (timeline->gpu_count > count)
        gw_gpu_free(timeline->gpus[--timeline->gpu_count]);
    for (size_t i = 0; i < timeline->process_count; i++)
        renumber_uses(&timeline->processes[i], now_at);
    renumber_traces(&timeline->traces, positions, count, now_at);
}

gw_stat gw_timeline_stated_util(const gw_timeline *timeline, size_t position)
{
    gw_stat stat = {0};
    if (timeline->source != GW_SOURCE_APPS_LOG)
        return timeline->stated[position].util_stands_in
                   ? stat
                   : timeline->gpus[position]->stats[GW_UTIL_PCT];
    for (size_t i = 0; i < timeline->process_count; i++)
        for (size_t u = 0; u < timeline->processes[i].use_count; u++)
            if (timeline->processes[i].uses[u].gpu == position)
                gw_stat_merge(&stat, &timeline->processes[i].uses[u].sm_pct);
    return stat;
}

gw_process *gw_timeline_find_process(const gw_timeline *timeline, int pid)
{
    for (size_t i = timeline->process_count; i-- > 0;)
        if (timeline->processes[i].pid == pid)
            return &timeline->processes[i];
    return NULL;
}

static uint16_t *hint_for(gw_timeline *timeline, int pid)
{
    return &timeline->holder_at[(unsigned)pid % GW_COUNT(timeline->holder_at)];
}

/* Every sample asks for the same few, which are among the oldest. A hint is a position plus one. */
static gw_process *find_holder(gw_timeline *timeline, int pid)
{
    uint16_t *hint = hint_for(timeline, pid);
    if (*hint && *hint <= timeline->process_count && timeline->processes[*hint - 1].pid == pid)
        return &timeline->processes[*hint - 1];
    gw_process *process = gw_timeline_find_process(timeline, pid);
    *hint = process ? (uint16_t)(process - timeline->processes + 1) : 0;
    return process;
}

static void drop_a_process(gw_timeline *timeline)
{
    /* The first is the job's command, and the newest may be about to show on a GPU. */
    const size_t last_candidate = timeline->process_count - GW_MAX_PROCESSES / 8;
    size_t victim = 1;
    while (victim < last_candidate && timeline->processes[victim].use_count)
        victim++;
    if (victim == last_candidate)
        victim = 1;
    gw_process_free(&timeline->processes[victim]);
    timeline->process_count--;
    memmove(timeline->processes + victim, timeline->processes + victim + 1,
            (timeline->process_count - victim) * sizeof(gw_process));
    memset(timeline->holder_at, 0, sizeof timeline->holder_at);
    timeline->processes_dropped = true;
}

gw_process *gw_timeline_process(gw_timeline *timeline, int pid, int64_t start_ticks)
{
    gw_process *process = gw_timeline_find_process(timeline, pid);
    if (process && process->start_ticks == start_ticks)
        return process;
    if (timeline->process_count == GW_MAX_PROCESSES)
        drop_a_process(timeline);
    if (!gw_reserve(&timeline->processes, &timeline->process_capacity, timeline->process_count + 1,
                    sizeof *process))
        return NULL;
    process = &timeline->processes[timeline->process_count++];
    *process = (gw_process){.pid = pid, .start_ticks = start_ticks};
    *hint_for(timeline, pid) = 0;
    return process;
}

static void add_use(gw_process *process, const gw_sample *sample, const gw_holder *holder)
{
    const gw_readings *readings = &holder->readings;
    size_t gpu = sample->gpu;
    size_t at = 0;
    while (at < process->use_count && process->uses[at].gpu != gpu)
        at++;
    if (at == process->use_count) {
        if (!gw_reserve(&process->uses, &process->use_capacity, at + 1, sizeof *process->uses))
            return;
        process->uses[process->use_count++] = (gw_process_use){.gpu = gpu, .from_s = sample->at_s};
    }
    process->uses[at].to_s = sample->at_s;
    process->uses[at].is_service =
        gw_owner_of(holder) == GW_OWNER_DISPLAY || gw_owner_of(holder) == GW_OWNER_MPS_SERVER;
    if (gw_has(readings, GW_MEMORY_USED_MIB))
        gw_stat_add(&process->uses[at].memory_mib, readings->value[GW_MEMORY_USED_MIB]);
    if (gw_has(readings, GW_UTIL_PCT))
        gw_stat_add(&process->uses[at].sm_pct, readings->value[GW_UTIL_PCT]);
}

bool gw_timeline_admits(const gw_timeline *timeline, double *at_s)
{
    /* Times are sums of decimal fractions, so one on a bound may fall just short of it. */
    static const double ROUNDING_S = 1e-4;
    const gw_window *window = &timeline->window;
    if (!window->chosen)
        return *at_s >= 0;
    double stamp_s = *at_s - window->lag_s + ROUNDING_S;
    *at_s = GW_MAX(*at_s - window->from_s, 0);
    return stamp_s >= window->from_s && stamp_s < window->to_s;
}

void gw_timeline_add_sample(gw_timeline *timeline, const gw_sample *sample)
{
    gw_sample shifted;
    if (timeline->window.chosen) {
        shifted = *sample;
        sample = &shifted;
        if (!gw_timeline_admits(timeline, &shifted.at_s))
            return;
    }
    gw_gpu *gpu = timeline->gpus[sample->gpu];
    if (timeline->host_side.plot && !gpu->plot && (gpu->plot = calloc(1, sizeof *gpu->plot)))
        gpu->plot->host = timeline->host_side.plot;
    gw_gpu_add(gpu, sample, timeline->source == GW_SOURCE_RUN);
    if (sample->after_end)
        return;
    if (!timeline->ending.known)
        timeline->duration_s = GW_MAX(timeline->duration_s, sample->at_s);
    if (timeline->tap.take)
        timeline->tap.take(timeline->tap.context, sample);
    gw_timeline_add_holders(timeline, sample);
}

void gw_timeline_add_holders(gw_timeline *timeline, const gw_sample *sample)
{
    for (size_t i = 0; i < sample->holder_count; i++) {
        const gw_holder *holder = &sample->holders[i];
        if (!holder->pid)
            continue;
        gw_process *process = find_holder(timeline, holder->pid);
        if (!process && (process = gw_timeline_process(timeline, holder->pid, 0)))
            process->owner = gw_owner_of(holder);
        if (process)
            add_use(process, sample, holder);
    }
}

/* Cuts a wait to the chosen stretch. False if nothing is left of it. */
static bool clip(const gw_window *window, gw_wait *wait)
{
    double from_s = GW_MAX(wait->from_s, window->from_s), to_s = GW_MIN(wait->to_s, window->to_s);
    wait->from_s = from_s - window->from_s;
    wait->to_s = to_s - window->from_s;
    wait->length_s = GW_MIN(wait->length_s, to_s - from_s);
    return to_s > from_s;
}

void gw_timeline_add_wait(gw_timeline *timeline, const gw_wait *wait)
{
    gw_wait clipped = *wait;
    if (timeline->window.chosen && !clip(&timeline->window, &clipped))
        return;
    wait = &clipped;
    bool full = timeline->wait_count == GW_MAX_WAITS;
    gw_wait *shortest = NULL;
    for (size_t i = timeline->wait_count; i-- > 0;) {
        gw_wait *known = &timeline->waits[i];
        if (!shortest || known->length_s < shortest->length_s)
            shortest = known;
        if (known->pid != wait->pid || strcmp(known->text, wait->text) != 0)
            continue;
        /* Separate spells stay apart while there is room, so that each belongs to its phase. */
        if (full || wait->from_s - known->to_s < wait->length_s) {
            known->to_s = wait->to_s;
            known->length_s += wait->length_s;
            return;
        }
    }
    if (full)
        *shortest = *wait;
    else if (gw_reserve(&timeline->waits, &timeline->wait_capacity, timeline->wait_count + 1,
                        sizeof *wait))
        timeline->waits[timeline->wait_count++] = *wait;
}

bool gw_is_patchy(const gw_timeline *timeline)
{
    return timeline->unwatched_s > GW_MOST_UNWATCHED_SHARE * timeline->duration_s;
}

void gw_timeline_remark(gw_timeline *timeline, const char *format, ...)
{
    if (timeline->remark_count == GW_MAX_REMARKS)
        return;
    char *remark = timeline->remarks[timeline->remark_count];
    va_list args;
    va_start(args, format);
    vsnprintf(remark, sizeof timeline->remarks[0], format, args);
    va_end(args);
    for (size_t i = 0; i < timeline->remark_count; i++)
        if (strcmp(timeline->remarks[i], remark) == 0)
            return;
    timeline->remark_count++;
}

#include "store/resume.h"

#include "base/text.h"

/* Longer than a tick takes on an overloaded node. */
static const double STANDSTILL_S = 6;

/* Under `run` a sampler counts CPU time and I/O from each process's birth, so they need no carry.
 */
void gw_resume(gw_seam *state, const gw_timeline *timeline)
{
    if (!state->awaited)
        state->hole_from_s = state->last_tick_s;
    state->awaited = state->host_in_hole = true;
    for (size_t i = 0; i < GW_MAX_GPUS; i++)
        state->gpu_in_hole[i] = true;
    state->oom_kills = timeline->host_side.oom_kills;
    state->job_cpu_s = timeline->attached ? timeline->job_cpu_s : 0;
    state->process_count = 0;
    if (!gw_reserve(&state->processes, &state->process_capacity, timeline->process_count,
                    sizeof *state->processes))
        return;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        gw_carried carried = {process->pid, process->start_ticks, .queued_s = process->queued_s};
        if (timeline->attached) {
            carried.cpu_s = process->cpu_s;
            carried.read_mib = process->read_mib;
            carried.written_mib = process->written_mib;
        }
        if (process->metered)
            state->processes[state->process_count++] = carried;
    }
}

/* Only a watch has a start on the wall clock; `top` and `serve` tell of stale data themselves. */
bool gw_is_standstill(const gw_timeline *timeline, double gap_s)
{
    return timeline->epoch_s > 0 && gap_s > STANDSTILL_S + 2 * timeline->interval_s;
}

static void add_hole(gw_timeline *timeline, double from_s, double to_s)
{
    double length_s = to_s - from_s;
    if (gw_timeline_admits(timeline, &to_s))
        timeline->unwatched_s += GW_MIN(length_s, to_s);
}

void gw_resume_tick(gw_seam *state, gw_timeline *timeline, double at_s)
{
    if (!state->awaited && gw_is_standstill(timeline, at_s - state->last_tick_s)) {
        add_hole(timeline, state->last_tick_s, at_s);
        gw_timeline_remark(timeline, "The sampler stood still for a while, as when a job is "
                                     "suspended. Nothing is known of that time.");
    }
    state->last_tick_s = at_s;
}

static void end_hole(gw_seam *state, gw_timeline *timeline, double at_s)
{
    if (!state->awaited)
        return;
    state->awaited = false;
    add_hole(timeline, state->hole_from_s, at_s);
    gw_timeline_remark(timeline, "Nothing is known of %s: %s, and was started again.",
                       gw_seconds(at_s - state->hole_from_s).text, timeline->sampler_problem);
    /* A crash stays a finding. */
    if (!timeline->sampler_crashed)
        timeline->sampler_problem[0] = '\0';
}

void gw_resume_host(gw_seam *state, gw_timeline *timeline, double at_s)
{
    if (!timeline->gpu_count && timeline->driver.state != GW_DRIVER_SILENT)
        end_hole(state, timeline, at_s);
    if (state->host_in_hole && gw_timeline_admits(timeline, &at_s))
        timeline->host_side.last_s = GW_MAX(timeline->host_side.last_s, at_s);
    state->host_in_hole = false;
}

void gw_resume_gpu(gw_seam *state, gw_timeline *timeline, size_t position, double at_s)
{
    end_hole(state, timeline, at_s);
    gw_gpu *gpu = timeline->gpus[position];
    if (state->gpu_in_hole[position] && gw_timeline_admits(timeline, &at_s))
        gpu->last_s = GW_MAX(gpu->last_s, at_s - gpu->step_s);
    state->gpu_in_hole[position] = false;
}

/* A negative total is unknown. */
static void carry(double *total, double before)
{
    if (*total >= 0 && before > 0)
        *total += before;
}

void gw_resume_totals(const gw_seam *state, gw_process *process)
{
    for (size_t i = 0; i < state->process_count; i++) {
        const gw_carried *before = &state->processes[i];
        if (before->pid != process->pid || before->start_ticks != process->start_ticks)
            continue;
        carry(&process->cpu_s, before->cpu_s);
        carry(&process->queued_s, before->queued_s);
        carry(&process->read_mib, before->read_mib);
        carry(&process->written_mib, before->written_mib);
    }
}

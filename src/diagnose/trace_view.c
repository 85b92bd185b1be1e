#include "diagnose/trace_view.h"

/* Under `run` each process measures its own gaps, in which another may work or wait too. */
static void fit_gaps(gw_trace_sums *sums, double span_s)
{
    double idle_s = GW_MAX(span_s - gw_ns_to_s(sums->layer_ns[GW_ANYTHING_RAN]), 0), gaps_s = 0;
    for (size_t i = 0; i < GW_LENGTH_CLASSES; i++)
        gaps_s += gw_ns_to_s(sums->gaps[i].ns);
    if (gaps_s <= idle_s)
        return;
    double scale = idle_s / gaps_s;
    gw_tally *causes[] = {&sums->sync_gaps, &sums->launch_gaps, &sums->copy_gaps};
    for (size_t i = 0; i < GW_COUNT(causes); i++)
        causes[i]->ns = (uint64_t)(scale * (double)causes[i]->ns);
    for (size_t i = 0; i < GW_LENGTH_CLASSES; i++)
        sums->gaps[i].ns = (uint64_t)(scale * (double)sums->gaps[i].ns);
}

bool gw_view_trace(const gw_timeline *timeline, size_t position, gw_trace_view *view)
{
    const gw_gpu_trace *trace =
        gw_traces_find(&timeline->traces, &timeline->gpus[position]->names, position);
    if (!trace)
        return false;
    *view =
        (gw_trace_view){.trace = trace, .busy_s = gw_ns_to_s(trace->sums.layer_ns[GW_KERNELS_RAN])};
    view->sums = trace->sums;
    if (trace->process_count > 1 && timeline->source != GW_SOURCE_TRACE)
        fit_gaps(&view->sums, trace->to_s - trace->from_s);
    double window_s =
        timeline->source == GW_SOURCE_TRACE ? timeline->duration_s : trace->to_s - trace->from_s;
    view->window_s = GW_MAX(window_s, view->busy_s);
    double count = 0;
    for (size_t i = 0; i < GW_LENGTH_CLASSES; i++) {
        count += (double)trace->sums.lengths[i].count;
        view->kernel_s += gw_ns_to_s(trace->sums.lengths[i].ns);
    }
    view->mean_kernel_s = count > 0 ? view->kernel_s / count : 0;
    return true;
}

bool gw_trace_is_whole(const gw_timeline *timeline)
{
    const gw_traces *traces = &timeline->traces;
    if (timeline->source == GW_SOURCE_TRACE)
        return traces->gpu_count > 0 && !traces->dropped_records;
    if (!traces->started || traces->problem[0] || traces->dropped_records)
        return false;
    /* A process that lost our variables works unseen, and only the driver knows of it. */
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        for (size_t u = 0; process->owner == GW_OWNER_JOB && u < process->use_count; u++) {
            const gw_process_use *use = &process->uses[u];
            const gw_gpu_trace *trace =
                gw_traces_find(traces, &timeline->gpus[use->gpu]->names, use->gpu);
            if (use->sm_pct.count && use->sm_pct.max > GW_PAUSE_PCT &&
                !gw_traced_ordinal(trace, process->pid).known)
                return false;
        }
    }
    return true;
}

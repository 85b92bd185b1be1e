/* Building a finding, and the words that rules share. */
#include "diagnose/rule.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *const gw_severity_names[GW_SEVERITY_COUNT] = {"info", "warning", "error"};

bool gw_is_among(const char *id, const char *const *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(id, ids[i]) == 0)
            return true;
    return false;
}

gw_phrase gw_time(const gw_timeline *timeline, double seconds)
{
    if (timeline->untimed)
        return gw_phrasef("%.0f sample%s", round(seconds), gw_plural(round(seconds)));
    return gw_seconds(seconds);
}

void gw_summarise(gw_finding *finding, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(finding->summary, sizeof finding->summary, format, args);
    va_end(args);
}

void gw_evidence(gw_finding *finding, const char *format, ...)
{
    if (finding->evidence_count == GW_MAX_EVIDENCE)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(finding->evidence[finding->evidence_count++], sizeof finding->evidence[0], format,
              args);
    va_end(args);
}

void gw_add_span(gw_finding *finding, double from_s, double to_s)
{
    if (finding->span_count == GW_COUNT(finding->spans))
        return;
    size_t at = finding->span_count++;
    for (; at > 0 && finding->spans[at - 1].from_s > from_s; at--)
        finding->spans[at] = finding->spans[at - 1];
    finding->spans[at] = (gw_span){from_s, to_s};
}

void gw_add_pid(gw_finding *finding, int pid)
{
    for (size_t i = 0; i < finding->pid_count; i++)
        if (finding->pids[i] == pid)
            return;
    if (finding->pid_count < GW_MAX_FINDING_PIDS)
        finding->pids[finding->pid_count++] = pid;
}

void gw_involve(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position,
                gw_severity severity, double lost_gpu_s)
{
    finding->gpus[position] = true;
    finding->severity = GW_MAX(finding->severity, severity);
    finding->lost_gpu_s += lost_gpu_s;
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < timeline->process_count && finding->pid_count < GW_MAX_FINDING_PIDS;
         i++) {
        const gw_process *process = &timeline->processes[i];
        if (diagnosis->uses[position].claim == GW_PROBABLY_THE_JOBS &&
            process->traits & GW_TRAIT_LIBCUDA &&
            gw_task_of_process(timeline, process) == gw_task_of_gpu(timeline, position))
            gw_add_pid(finding, process->pid);
        for (size_t u = 0; process->owner == GW_OWNER_JOB && u < process->use_count; u++)
            if (process->uses[u].gpu == position)
                gw_add_pid(finding, process->pid);
    }
}

double gw_unbooked_s(const gw_diagnosis *diagnosis, size_t position, gw_part part)
{
    const gw_use *use = &diagnosis->uses[position];
    double left_s = part == GW_WHILE_BUSY ? use->work.busy_s
                                          : gw_idle_s(part == GW_IN_GAPS ? &use->gaps : &use->work);
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        left_s -= diagnosis->findings[i].booked_s[position][part];
    return GW_MAX(left_s, 0);
}

double gw_book(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position, gw_part part,
               double seconds)
{
    double *booked_s = &finding->booked_s[position][part];
    seconds = GW_MAX(GW_MIN(seconds, gw_unbooked_s(diagnosis, position, part) - *booked_s), 0);
    *booked_s += seconds;
    finding->lost_gpu_s += seconds;
    return seconds;
}

bool gw_is_taken(const gw_diagnosis *diagnosis, size_t position, gw_part part)
{
    const gw_use *use = &diagnosis->uses[position];
    double left_s = gw_unbooked_s(diagnosis, position, part);
    if (part == GW_WHILE_BUSY)
        return left_s < 0.8 * use->work.busy_s;
    return left_s < 0.5 * gw_idle_s(part == GW_IN_GAPS ? &use->gaps : &use->work);
}

bool gw_any_works(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if (diagnosis->uses[i].works)
            return true;
    return false;
}

bool gw_is_judged(const gw_use *use)
{
    return gw_is_ours(use) && !use->unmeasured;
}

bool gw_may_hide_work(const gw_timeline *timeline, const gw_gpu *gpu)
{
    double failed_s = gpu->no_util >= GW_LOST ? gpu->observed_s - gpu->device.whole.length_s : 0;
    double tail_s = timeline->sampler_problem[0] ? timeline->duration_s - gpu->last_s : 0;
    return timeline->source == GW_SOURCE_RUN && failed_s + tail_s + timeline->unwatched_s >
                                                    GW_MOST_UNWATCHED_SHARE * timeline->duration_s;
}

bool gw_is_left_empty(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    const gw_gpu *gpu = use->gpu;
    /* Another task of the same job may be on it. A container's GPUs cost nobody a place in a queue.
     */
    return diagnosis->allocation.allotted[position] &&
           strcmp(diagnosis->allocation.scheduler, "container") != 0 && !diagnosis->too_short &&
           !(diagnosis->timeline->job_traits & GW_TRAIT_DELEGATES) &&
           (use->claim == GW_NOT_THE_JOBS || (gw_is_judged(use) && !use->works && !use->idle)) &&
           gpu->stats[GW_HOLDER_COUNT].count && gpu->others_held_s == 0 &&
           !gpu->unclaimed.samples && !use->cut && !gw_may_hide_work(diagnosis->timeline, gpu);
}

double gw_unused_s(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    if (use->idle)
        return GW_MAX(use->span_s - use->activity->whole.busy_s, 0);
    return gw_is_left_empty(diagnosis, position) ? diagnosis->timeline->duration_s : 0;
}

bool gw_is_explained(const gw_diagnosis *diagnosis, size_t position)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (diagnosis->findings[i].explains[position])
            return true;
    return false;
}

void gw_involve_idle(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    bool booked = finding->explains[position] || gw_is_explained(diagnosis, position);
    gw_involve(diagnosis, finding, position, GW_WARNING,
               booked ? 0 : gw_unused_s(diagnosis, position));
    finding->explains[position] = true;
}

gw_phrase gw_in_cuda_terms(const gw_diagnosis *diagnosis, const gw_cuda_view *view, size_t position)
{
    gw_phrase label = gw_gpu_label(diagnosis->timeline, position);
    gw_ordinal ordinal = view->ordinals[position];
    return ordinal.known ? gw_phrasef("%s (cuda:%d)", label.text, ordinal.value) : label;
}

double gw_capacity_mib(const gw_use *use)
{
    const gw_stat *total = &use->gpu->stats[GW_MEMORY_TOTAL_MIB];
    return total->count ? total->max : 0;
}

static bool lists_processes(const gw_gpu *gpu)
{
    return gpu->stats[GW_HOLDER_COUNT].count * 2 > gpu->samples;
}

const char *gw_why_unattributed(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const char *reason = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        bool may_have_cuda =
            timeline->job_traits & GW_TRAIT_LIBCUDA || !(timeline->job_traits & GW_TRAIT_MAPS_READ);
        if (gw_is_ours(use))
            return NULL;
        if (use->claim == GW_MAYBE_THE_JOBS)
            reason = "a GPU was in use, but the driver does not say whether by this job (as in "
                     "containers, under MPS and on WSL2)";
        else if (!reason && diagnosis->view.ordinals[i].known && may_have_cuda &&
                 !lists_processes(use->gpu) && !use->gpu->stats[GW_MEMORY_USED_MIB].count)
            reason = "a GPU that the job can see could not be read";
    }
    if (!reason && timeline->job_traits & GW_TRAIT_DELEGATES)
        return "the command hands work to a daemon or another machine (docker, srun, ssh); put "
               "gpuwhy inside that command";
    return reason;
}

const char *gw_why_unmeasured(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if (gw_is_ours(&diagnosis->uses[i]) && diagnosis->uses[i].unmeasured)
            return diagnosis->uses[i].unmeasured;
    return gw_why_unattributed(diagnosis);
}

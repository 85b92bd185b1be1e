#include "report/report.h"

#include <inttypes.h>

/* For one look at a process that the driver lists on no GPU. */
static void note_hidden_pids(const gw_timeline *timeline, void (*take)(void *, const char *),
                             void *context)
{
    bool unsure = json_is_true(json_object_get(timeline->site, "wsl"));
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu *gpu = timeline->gpus[i];
        if (gpu->job_held)
            return;
        unsure |= gpu->unclaimed.samples ||
                  (!gpu->names.mig_enabled && !gpu->stats[GW_HOLDER_COUNT].count);
    }
    if (timeline->gpu_count)
        take(context,
             unsure ? "Which GPUs it holds cannot be told: the driver does not name the processes "
                      "as this shell knows them (as in containers, under MPS and on WSL2)."
                    : "It holds no GPU now.");
}

static void note_claims(const gw_diagnosis *diagnosis, void (*take)(void *, const char *),
                        void *context)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        count += diagnosis->uses[i].claim == GW_PROBABLY_THE_JOBS;
    bool together = timeline->team.count && count > 1;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (diagnosis->uses[i].claim != GW_PROBABLY_THE_JOBS)
            continue;
        char note[400] = "";
        GW_APPENDF(note,
                   "The driver names none of the job's processes (as in containers and under MPS). "
                   "%s counts as the job's because its use ended with the job.",
                   together ? gw_phrasef("Each of %zu GPUs", count).text
                            : gw_gpu_label(timeline, i).text);
        take(context, note);
        if (together)
            return;
    }
}

/* Alone, a rank that waits for a straggler looks busy, and its siblings' GPUs are strangers'. */
static void note_lone_task(const gw_timeline *timeline, void (*take)(void *, const char *),
                           void *context)
{
    json_int_t tasks = json_integer_value(json_object_get(timeline->site, "tasks"));
    const json_t *rank = json_object_get(timeline->site, "rank");
    char note[200] = "";
    if (timeline->team.count || tasks < 2 || !json_is_integer(rank))
        return;
    GW_APPENDF(note,
               "This is rank %lld of %lld tasks, and the other ranks are missing from it. Give "
               "`gpuwhy explain` all their recordings for the whole job.",
               (long long)json_integer_value(rank), (long long)tasks);
    take(context, note);
}

static bool lacks_cause(const gw_diagnosis *diagnosis)
{
    const gw_finding *first = diagnosis->findings;
    return diagnosis->finding_count ? first->severity < GW_ERROR && !first->is_cause
                                    : diagnosis->too_short;
}

void gw_report_notes(const gw_diagnosis *diagnosis, void (*take)(void *, const char *),
                     void *context)
{
    const gw_timeline *timeline = diagnosis->timeline;
    char note[512] = "";
    note_claims(diagnosis, take, context);
    note_lone_task(timeline, take, context);
    if (timeline->subject_pid)
        note_hidden_pids(timeline, take, context);
    if (timeline->subject_pid && gw_may_have_narrowed(timeline, &diagnosis->view))
        take(context,
             "It does not hold its cuda:0. If it set CUDA_VISIBLE_DEVICES from inside, which /proc "
             "does not show, its own cuda:0 and /gpu:0 are the first GPU that it holds.");
    if (timeline->sampler_problem[0] && !timeline->sampler_crashed) {
        snprintf(note, sizeof note, "The job was not watched to its end: %s.",
                 timeline->sampler_problem);
        take(context, note);
    }
    if (timeline->source == GW_SOURCE_RUN && timeline->driver.state == GW_DRIVER_SILENT &&
        diagnosis->too_short && !timeline->snapshot && !timeline->sampler_problem[0])
        take(context, "The NVIDIA driver had not answered by the end.");
    if (timeline->left_running) {
        snprintf(note, sizeof note,
                 "%d of the job's processes outlasted its command, and were not watched further.",
                 timeline->left_running);
        take(context, note);
    }
    if (timeline->skipped_lines) {
        snprintf(note, sizeof note, "Skipped %" PRIu64 " damaged or foreign line%s.",
                 timeline->skipped_lines, gw_plural((double)timeline->skipped_lines));
        take(context, note);
    }
    for (size_t i = 0; i < timeline->remark_count; i++)
        take(context, timeline->remarks[i]);
    if (timeline->stacks.problem[0] && !timeline->stacks.count) {
        snprintf(note, sizeof note, "There are no Python stacks: %s.", timeline->stacks.problem);
        take(context, note);
    }
    bool is_log = timeline->source == GW_SOURCE_GPU_LOG || timeline->source == GW_SOURCE_APPS_LOG;
    if (is_log && lacks_cause(diagnosis))
        take(context, "The data lacks the evidence for a cause. To collect it: gpuwhy run -o "
                      "job.gpuwhy -- YOUR COMMAND");
}

/* A job that did no work on any GPU and held none for long. */
#include "diagnose/rule.h"

/* With less of the run sampled, the job may have used a GPU unseen. */
static const double LEAST_COVER = 0.8;

static void explain_hidden(const gw_diagnosis *diagnosis, gw_finding *finding, const char *list)
{
    size_t count = diagnosis->timeline->gpu_count;
    gw_summarise(finding, "the job never used a GPU: CUDA_VISIBLE_DEVICES hides them");
    gw_evidence(finding, "With CUDA_VISIBLE_DEVICES=\"%.200s\", %s hidden from CUDA.", list,
                count == 1 ? "this node's GPU is" : gw_phrasef("all %zu GPUs are", count).text);
    GW_COPY(finding->fix, "Unset CUDA_VISIBLE_DEVICES, or set it to a GPU that exists here, such "
                          "as 0. Under a scheduler, ask for a GPU and leave the variable alone.");
}

static void explain_libraries(const gw_timeline *timeline, gw_finding *finding)
{
    unsigned traits = timeline->job_traits;
    gw_summarise(finding, "the job never used a GPU");
    GW_COPY(finding->fix,
            "Check that the program picks the GPU (model.to(\"cuda\"), a --device "
            "option), and read its output for a CUDA error or a fallback to the CPU.");
    if (traits & GW_TRAIT_LIBCUDA) {
        gw_evidence(finding, "It loaded the CUDA driver library, but no sample shows a context.");
    } else if (traits & GW_TRAIT_TORCH && !(traits & GW_TRAIT_TORCH_CUDA)) {
        gw_summarise(finding, "the job never used a GPU: its PyTorch is a CPU-only build");
        gw_evidence(finding, "libtorch_cpu is mapped without libtorch_cuda or any CUDA library.");
        GW_COPY(finding->fix, "Install a CUDA build of PyTorch; `python -c 'import torch; "
                              "print(torch.version.cuda)'` must not print None.");
    } else if (traits & (GW_TRAIT_CUDA_RUNTIME | GW_TRAIT_TORCH_CUDA)) {
        gw_evidence(finding, "It is built for CUDA, but the driver library (libcuda.so) was never "
                             "mapped: it did not ask for a GPU, or could not find that library.");
    } else if (traits & GW_TRAIT_MAPS_READ) {
        gw_summarise(finding, "the job never used a GPU: it loaded no CUDA library");
        gw_evidence(finding, "No CUDA library (libcuda.so) was mapped in any of its processes.");
        GW_COPY(finding->fix, "Check that this is the GPU build of the program and that it is told "
                              "to use the GPU. If it needs none, do not ask for one.");
    }
}

static bool was_sampled_throughout(const gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->observed_s + timeline->gpus[i]->step_s >=
            LEAST_COVER * timeline->duration_s)
            return true;
    return false;
}

static const char *without_context(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const char *list = gw_env(gw_job_env(timeline), "CUDA_VISIBLE_DEVICES");
    bool hidden = list && !diagnosis->view.count;
    if (gw_has_holes(timeline))
        return "a task's recording is missing or cut";
    if (timeline->sampler_problem[0] ||
        (!hidden && timeline->job_traits & GW_TRAIT_LIBCUDA && !was_sampled_throughout(timeline)))
        return "a part of the run was not sampled";
    for (size_t i = 0; i < timeline->gpu_count; i++)
        finding->gpus[i] = diagnosis->view.ordinals[i].known;
    finding->severity = GW_WARNING;
    /* Without a list or an allocation, the node's other GPUs are not this job's to waste. */
    int gpus = list && !hidden ? diagnosis->view.count : 1;
    if (timeline->team.count && !list)
        gpus = GW_MAX(GW_MIN((int)timeline->team.count, diagnosis->view.count), 1);
    if (diagnosis->allocation.counted)
        gpus = diagnosis->allocation.count;
    finding->lost_gpu_s = timeline->duration_s * gpus;
    if (hidden)
        explain_hidden(diagnosis, finding, list);
    else
        explain_libraries(timeline, finding);
    gw_evidence(finding, "The driver listed none of its processes on any GPU in %s.",
                gw_seconds(timeline->duration_s).text);
    if (timeline->job_cpu_at_s > 0)
        gw_evidence(finding, "Meanwhile it used %.0f%% of a CPU core.",
                    100 * timeline->job_cpu_s / timeline->job_cpu_at_s);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (finding->gpus[i] && timeline->gpus[i]->others_held_s > 0)
            gw_evidence(finding, "The use of %s was other people's.",
                        gw_gpu_label(timeline, i).text);
    return NULL;
}

static void without_work(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    double held_s = 0, peak_pct = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!gw_is_ours(use))
            continue;
        gw_involve(diagnosis, finding, i, GW_WARNING, gw_idle_s(&use->activity->whole));
        held_s = GW_MAX(held_s, use->held_s);
        peak_pct = GW_MAX(peak_pct, use->activity->peak_util_pct);
    }
    gw_summarise(finding, "%s did no work", gw_subject(diagnosis, finding).text);
    gw_evidence(finding, "Utilisation never rose above %.0f%% in %s.", peak_pct,
                gw_time(timeline, timeline->duration_s).text);
    if (held_s > 0)
        gw_evidence(finding, "Memory was held for only %s.", gw_time(timeline, held_s).text);
    GW_COPY(finding->fix, "Check that the program is a GPU build and picks the GPU.");
    if (timeline->source != GW_SOURCE_RUN)
        GW_APPENDF(finding->fix, " `gpuwhy run -- COMMAND` can say why it does not.");
}

const char *gw_rule_never_used(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    bool any_ours = false;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (use->works || use->idle || (use->unmeasured && use->gpu->job_held))
            return NULL;
        any_ours |= gw_is_ours(use);
    }
    const char *reason = gw_why_unmeasured(diagnosis);
    if (reason)
        return reason;
    if (gw_is_patchy(diagnosis->timeline))
        return "a part of the run was not sampled";
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if ((diagnosis->view.ordinals[i].known || gw_is_ours(&diagnosis->uses[i])) &&
            gw_may_hide_work(diagnosis->timeline, diagnosis->timeline->gpus[i]))
            return "a part of the run was not sampled";
    if (any_ours)
        without_work(diagnosis, finding);
    else
        reason = without_context(diagnosis, finding);
    gw_add_span(finding, 0, diagnosis->timeline->duration_s);
    return reason;
}

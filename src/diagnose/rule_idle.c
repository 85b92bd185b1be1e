/* Memory held without work. */
#include "diagnose/rule.h"

static const size_t GPUS_IN_EVIDENCE = 4;

static gw_phrase holding(const gw_use *use)
{
    const gw_stat *memory = &use->activity->memory;
    double capacity_mib = gw_capacity_mib(use);
    if (!memory->count || memory->max <= 0)
        return gw_phrasef("a context");
    if (capacity_mib <= 0)
        return gw_mib(memory->max);
    return gw_phrasef("%s (%.0f%% of its memory)", gw_mib(memory->max).text,
                      100 * memory->max / capacity_mib);
}

static void add_idle_gpu(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *use = &diagnosis->uses[position];

    gw_involve(diagnosis, finding, position, use->maybe_desktop ? GW_INFO : GW_WARNING,
               gw_unused_s(diagnosis, position));
    if (finding->evidence_count >= GPUS_IN_EVIDENCE)
        return;
    gw_phrase work =
        use->work.length_s > 0
            ? gw_phrasef("worked for only %s", gw_time(timeline, use->work.length_s).text)
            : gw_phrasef("never rose above %.0f%% utilisation", use->activity->peak_util_pct);
    gw_evidence(finding, "%s held %s for %s, and %s.%s", gw_gpu_label(timeline, position).text,
                holding(use).text, gw_time(timeline, use->held_s).text, work.text,
                use->maybe_desktop ? " So little may be a desktop or the driver's own." : "");
}

static void add_long_pause(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *use = &diagnosis->uses[position];
    gw_involve(diagnosis, finding, position, GW_WARNING, 0);
    gw_book(diagnosis, finding, position, GW_IN_GAPS, gw_idle_s(&use->gaps));
    if (finding->evidence_count < GPUS_IN_EVIDENCE)
        gw_evidence(finding, "%s held %s through %s without work in the middle of the run.",
                    gw_gpu_label(timeline, position).text, holding(use).text,
                    gw_time(timeline, use->gaps.held_s).text);
}

const char *gw_rule_idle_holding_memory(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool any_works = gw_any_works(diagnosis);
    const gw_use *largest = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (use->idle && !any_works && !gw_is_taken(diagnosis, i, GW_IN_GAPS))
            add_idle_gpu(diagnosis, finding, i);
        else if (use->long_pause && !gw_is_taken(diagnosis, i, GW_IN_GAPS))
            add_long_pause(diagnosis, finding, i);
        else
            continue;
        if (!largest || use->activity->memory.max > largest->activity->memory.max)
            largest = use;
    }
    if (!largest)
        return gw_why_unmeasured(diagnosis);

    const gw_stretch *when = any_works ? &largest->gaps : &largest->activity->whole;
    gw_add_span(finding, when->from_s, when->to_s);
    gw_summarise(finding, "%s held memory and %s", gw_subject(diagnosis, finding).text,
                 any_works                    ? "stood idle for long"
                 : largest->work.length_s > 0 ? "did next to no work"
                                              : "did no work");
    gw_explain_wait(diagnosis, finding, when->from_s, when->to_s);
    if (!gw_advise_on_wait(finding))
        GW_COPY(finding->fix, "End the process if it is done, or find what it waits for.");
    if (timeline->source != GW_SOURCE_RUN)
        GW_APPENDF(finding->fix, " `gpuwhy run -- COMMAND` shows that.");
    gw_explain_reservation(diagnosis, finding, largest);
    return NULL;
}

static void add_empty_gpus(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (gw_is_judged(use) && !use->works && !use->idle) {
            gw_involve(diagnosis, finding, i, GW_INFO, 0);
            count++;
        }
    }
    if (count)
        gw_evidence(finding, "%zu GPU%s showed no use. A log does not say which were the job's.",
                    count, gw_plural((double)count));
}

const char *gw_rule_unused_gpus(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (!gw_any_works(diagnosis))
        return gw_why_unmeasured(diagnosis);
    gw_finding working = {0};
    const gw_use *idle = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        working.gpus[i] = diagnosis->uses[i].works;
        if (gw_is_explained(diagnosis, i))
            continue;
        if (diagnosis->uses[i].idle) {
            idle = &diagnosis->uses[i];
            add_idle_gpu(diagnosis, finding, i);
        } else if (gw_is_left_empty(diagnosis, i)) {
            gw_involve(diagnosis, finding, i, GW_WARNING, gw_unused_s(diagnosis, i));
            gw_evidence(finding, "%s was allotted to %s, and stayed empty.",
                        gw_gpu_label(timeline, i).text, gw_job_label(&diagnosis->allocation).text);
        }
    }
    if (timeline->source != GW_SOURCE_RUN)
        add_empty_gpus(diagnosis, finding);
    if (!finding->evidence_count)
        return gw_why_unmeasured(diagnosis);

    gw_summarise(finding, "%s worked while %s did not", gw_subject(diagnosis, &working).text,
                 gw_subject(diagnosis, finding).text);
    gw_add_span(finding, 0, timeline->duration_s);
    GW_COPY(finding->fix, "Spread the work (torchrun with DistributedDataParallel, "
                          "tf.distribute.MirroredStrategy), or give the job only the GPUs that it "
                          "uses (CUDA_VISIBLE_DEVICES, or a smaller request).");
    if (idle)
        gw_explain_reservation(diagnosis, finding, idle);
    return NULL;
}

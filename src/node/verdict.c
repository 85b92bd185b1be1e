/* The node's findings: the rules that one look can decide, and those that only a node has. */
#include "diagnose/rule.h"
#include "node/orphan.h"

#include <string.h>

/* A hardware slowdown also shows for a moment whenever the clocks change. */
static const double SHORTEST_SLOWDOWN_S = 0.5;
static const unsigned HEAT = GW_SOFTWARE_THERMAL | GW_HARDWARE_THERMAL;
static const unsigned SLOWDOWNS =
    GW_SOFTWARE_THERMAL | GW_HARDWARE_THERMAL | GW_POWER_BRAKE | GW_HARDWARE_SLOWDOWN;

/* The node is judged as it is now: a fault that has passed, or one failed reading, is none. */
static void forget_past_faults(gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_gpu *gpu = timeline->gpus[i];
        gpu->worst_fault = gpu->fault;
        if (gpu->fault.reason == GW_FAILED && gpu->samples > 1 &&
            gpu->fault.to_s == gpu->fault.from_s)
            gpu->worst_fault.reason = GW_NOT_READ;
    }
}

/* Its variables give its ordinals, unless they count within a set of GPUs that we cannot see. */
static bool states_ordinals(const gw_tenant *tenant)
{
    const char *list = gw_env(tenant->env, "CUDA_VISIBLE_DEVICES");
    return !tenant->confined || (list && (!strchr(list, ',') || gw_starts_with(list, "GPU-")));
}

static void lend_variables(gw_node *node)
{
    for (size_t i = 0; i < node->resident_count; i++) {
        const gw_tenant *tenant = &node->residents[i].tenant;
        gw_process *process = gw_timeline_find_process(node->timeline, tenant->pid);
        if (!process)
            continue;
        json_decref(process->env);
        process->env = states_ordinals(tenant) ? json_incref(tenant->env) : NULL;
    }
}

static void add_orphans(gw_node *node, gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < node->resident_count; i++) {
        gw_resident *resident = &node->residents[i];
        resident->tie = resident->tenant.presence == GW_PID_VISIBLE
                            ? gw_tie_of(resident->tenant.pid)
                            : GW_ATTENDED;
    }
    gw_survey survey = {0};
    if (gw_orphan_needs_survey(node))
        gw_survey_take(&survey, node);
    gw_finding finding = {.id = "orphan", .headline = "Memory is held by no living job."};
    const char *reason = gw_rule_orphan(node, &survey, diagnosis, &finding);
    gw_survey_free(&survey);
    if (finding.summary[0]) {
        gw_add_finding(diagnosis, &finding);
    } else if (reason && diagnosis->unchecked_count < GW_COUNT(diagnosis->unchecked)) {
        gw_unchecked *entry = &diagnosis->unchecked[diagnosis->unchecked_count++];
        entry->id = finding.id;
        GW_COPY(entry->reason, reason);
    }
}

static void add_throttled(const gw_node *node, gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = node->timeline;
    gw_finding finding = {.id = "throttled",
                          .headline = "A GPU's clocks are held down.",
                          .severity = GW_WARNING,
                          .fix = "Check its cooling and its power supply, or tell the node's "
                                 "administrator. `gpuwhy attach PID` says what it costs a job."};
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_readings *now = &gw_node_gpu_at(node, i)->now;
        unsigned reasons = (unsigned)gw_value_or(now, GW_CLOCK_REASONS, 0) & SLOWDOWNS;
        if (!reasons || timeline->gpus[i]->effort.slowdown.busy_s < SHORTEST_SLOWDOWN_S)
            continue;
        finding.gpus[i] = true;
        gw_evidence(&finding, "%s is slowed by %s (clock event reasons 0x%x)%s.",
                    gw_gpu_label(timeline, i).text,
                    reasons & HEAT ? "heat" : "heat or a power fault", reasons,
                    gw_has(now, GW_SM_CLOCK_MHZ)
                        ? gw_phrasef(", to %.0f MHz", now->value[GW_SM_CLOCK_MHZ]).text
                        : "");
    }
    if (!finding.evidence_count)
        return;
    gw_summarise(&finding, "the driver holds down the clocks of %s",
                 gw_subject(diagnosis, &finding).text);
    gw_add_finding(diagnosis, &finding);
}

static void word_verdict(const gw_node *node, gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = node->timeline;
    int units = 0, used = 0, instances = 0, unknown = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_node_gpu *gpu = gw_node_gpu_at(node, i);
        if (timeline->gpus[i]->names.mig_enabled)
            continue;
        bool in_use = gw_value_or(&gpu->now, GW_UTIL_PCT, 0) > GW_PAUSE_PCT ||
                      gw_has_unlisted_memory(node, i);
        for (size_t h = 0; h < gpu->holder_count; h++)
            in_use |= gw_owner_of(&gpu->holders[h]) != GW_OWNER_DISPLAY;
        units++;
        used += in_use;
        unknown += !in_use && !gw_has(&gpu->now, GW_HOLDER_COUNT);
        instances += gw_is_instance(&timeline->gpus[i]->names);
    }
    diagnosis->verdict[0] = '\0';
    if (!timeline->gpu_count)
        GW_APPENDF(diagnosis->verdict, "no GPU can be read on %s.", timeline->host);
    else
        GW_APPENDF(
            diagnosis->verdict, "%s has %d of %d %s%s in use%s.", timeline->host, used, units,
            !instances           ? "GPU"
            : instances == units ? "MIG instance"
                                 : "GPUs and MIG instance",
            gw_plural(units), unknown ? gw_phrasef(", and cannot tell of %d", unknown).text : "");
    if (diagnosis->finding_count)
        GW_APPENDF(diagnosis->verdict, " %s",
                   strcmp(diagnosis->findings[0].id, "no-gpu-visible") == 0
                       ? "CUDA sees none from this shell."
                       : diagnosis->findings[0].headline);
    else if (!unknown && !diagnosis->unchecked_count)
        GW_APPENDF(diagnosis->verdict, " No fault found.");
}

gw_diagnosis *gw_node_diagnose(gw_node *node)
{
    gw_timeline *timeline = node->timeline;
    forget_past_faults(timeline);
    lend_variables(node);
    /* The rules take it as one look. The reports do not, since it has figures. */
    timeline->snapshot = true;
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    timeline->snapshot = false;
    if (!diagnosis)
        return NULL;
    add_orphans(node, diagnosis);
    add_throttled(node, diagnosis);
    word_verdict(node, diagnosis);
    return diagnosis;
}

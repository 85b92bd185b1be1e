/* Runs the rules, ranks their findings, books the GPU time and words the verdict. */
#include "diagnose/rule.h"

#include <stdlib.h>
#include <string.h>

/* Ten seconds, less the slack of a job or a log that was meant to last just that long. */
static const double SHORTEST_RUN_S = 9.5;

static const struct {
    const char *id, *headline;
    gw_rule *decide;
    bool needs_run; /* of ten seconds, on a driver that works */
} RULES[] = {
    {"driver-missing", "There is no NVIDIA driver.", gw_rule_driver_missing, false},
    {"driver-mismatch", "The driver's parts do not match.", gw_rule_driver_mismatch, false},
    {"device-denied", "Access to the driver is denied.", gw_rule_device_denied, false},
    {"no-gpu-visible", "The driver shows no GPU.", gw_rule_no_gpu_visible, false},
    {"gpu-error", "A GPU or its driver is failing.", gw_rule_gpu_error, false},
    {"out-of-memory", "It likely ran out of memory.", gw_rule_out_of_memory, true},
    {"never-used", "No GPU was used.", gw_rule_never_used, true},
    {"idle-holding-memory", "Memory was held without work.", gw_rule_idle_holding_memory, true},
    {"unused-gpus", "Not all GPUs had work.", gw_rule_unused_gpus, true},
    {"stalls", "The work keeps stopping.", gw_rule_stalls, true},
    {"low-utilization", "Use is steadily low.", gw_rule_low_utilization, true},
    {"slow-start", "The work began late.", gw_rule_slow_start, true},
    {"idle-tail", "The work ended long before the job.", gw_rule_idle_tail, true},
    {"memory-growth", "Memory in use keeps growing.", gw_rule_memory_growth, true},
};

_Static_assert(GW_COUNT(RULES) <= GW_MAX_FINDINGS, "every rule needs room for its answer");

static bool any_gpu_read(const gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->samples && !timeline->gpus[i]->names.unreachable)
            return true;
    return false;
}

static const char *why_no_run(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (!any_gpu_read(timeline) && (timeline->driver.state > GW_DRIVER_OK || !diagnosis->too_short))
        return "no GPU could be read";
    if (!diagnosis->too_short)
        return NULL;
    if (timeline->untimed)
        return "a verdict needs ten samples";
    return timeline->source == GW_SOURCE_RUN ? "a verdict needs ten seconds of job"
                                             : "a verdict needs ten seconds of log";
}

static void insert_ranked(gw_diagnosis *diagnosis, const gw_finding *finding)
{
    size_t at = diagnosis->finding_count++;
    for (; at > 0; at--) {
        const gw_finding *before = &diagnosis->findings[at - 1];
        if (before->severity > finding->severity ||
            (before->severity == finding->severity && before->lost_gpu_s >= finding->lost_gpu_s))
            break;
        diagnosis->findings[at] = *before;
    }
    diagnosis->findings[at] = *finding;
}

static void apply_rules(gw_diagnosis *diagnosis)
{
    const char *no_run = why_no_run(diagnosis);
    for (size_t i = 0; i < GW_COUNT(RULES); i++) {
        gw_finding finding = {.id = RULES[i].id, .headline = RULES[i].headline};
        const char *reason =
            RULES[i].needs_run && no_run ? no_run : RULES[i].decide(diagnosis, &finding);
        if (finding.summary[0]) {
            insert_ranked(diagnosis, &finding);
        } else if (reason) {
            gw_unchecked *entry = &diagnosis->unchecked[diagnosis->unchecked_count++];
            entry->id = RULES[i].id;
            GW_COPY(entry->reason, reason);
        }
    }
}

typedef struct {
    size_t gpus;
    double length_s, busy_s, longest_s;
} totals;

/* A GPU that stayed empty in a log is nobody's; so it is left out, unless all did. */
static totals add_up(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool any_used = false;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        any_used |= diagnosis->uses[i].works || diagnosis->uses[i].idle;
    totals sum = {0};
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_stretch *whole = &use->activity->whole;
        if (!gw_is_ours(use) || whole->length_s <= 0 || (any_used && !use->works && !use->idle))
            continue;
        sum.gpus++;
        sum.length_s += whole->length_s;
        sum.busy_s += whole->busy_s;
        sum.longest_s = GW_MAX(sum.longest_s, whole->length_s);
    }
    return sum;
}

static void book(gw_diagnosis *diagnosis, const char *cause, double gpu_s)
{
    if (gpu_s > 0)
        diagnosis->account[diagnosis->account_count++] = (gw_booking){cause, gpu_s};
}

static void keep_account(gw_diagnosis *diagnosis, const totals *sum)
{
    const gw_timeline *timeline = diagnosis->timeline;
    double booked_s = sum->busy_s;
    book(diagnosis, "working", sum->busy_s);
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        book(diagnosis, diagnosis->findings[i].id, diagnosis->findings[i].lost_gpu_s);
        booked_s += diagnosis->findings[i].lost_gpu_s;
    }
    double allotted_s = timeline->source == GW_SOURCE_RUN ? (double)sum->gpus * timeline->duration_s
                                                          : sum->length_s;
    diagnosis->allotted_gpu_s = GW_MAX(allotted_s, booked_s);
    book(diagnosis, "unexplained", diagnosis->allotted_gpu_s - booked_s);
}

static void state_figures(gw_diagnosis *diagnosis, const totals *sum)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool ran = timeline->source == GW_SOURCE_RUN;
    gw_phrase duration = gw_time(timeline, timeline->duration_s);
    if (sum->gpus && (ran || sum->longest_s > 1)) {
        bool partial = sum->longest_s + 2 * timeline->interval_s < 0.9 * timeline->duration_s;
        GW_APPENDF(diagnosis->verdict, "%s worked for %.0f%% of %s%s%s.",
                   sum->gpus == 1 ? "the GPU" : gw_phrasef("%zu GPUs", sum->gpus).text,
                   100 * sum->busy_s / sum->length_s, partial ? "the " : "",
                   partial ? gw_time(timeline, sum->longest_s).text : duration.text,
                   partial ? " sampled" : "");
    } else if (ran) {
        GW_APPENDF(diagnosis->verdict, "the job ran for %s.", duration.text);
    } else if (timeline->duration_s > timeline->interval_s) {
        GW_APPENDF(diagnosis->verdict, "the log covers %s.", duration.text);
    } else {
        GW_APPENDF(diagnosis->verdict, "the log holds a single moment.");
    }
}

static void word_verdict(gw_diagnosis *diagnosis, const totals *sum)
{
    state_figures(diagnosis, sum);
    const char *doubt = NULL;
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        if (strcmp(diagnosis->unchecked[i].id, "low-utilization") == 0 ||
            strcmp(diagnosis->unchecked[i].id, "never-used") == 0)
            doubt = diagnosis->unchecked[i].reason;
    if (diagnosis->finding_count)
        GW_APPENDF(diagnosis->verdict, " %s", diagnosis->findings[0].headline);
    else if (diagnosis->too_short)
        GW_APPENDF(diagnosis->verdict, " Too short for a verdict.");
    else if (doubt)
        GW_APPENDF(diagnosis->verdict, " Cannot tell how well a GPU was used.");
    else if (sum->busy_s < sum->length_s / 2)
        GW_APPENDF(diagnosis->verdict, " Nothing in the data explains the rest.");
    else
        GW_APPENDF(diagnosis->verdict, " No problem found.");
}

gw_diagnosis *gw_diagnose(const gw_timeline *timeline)
{
    gw_diagnosis *diagnosis = calloc(1, sizeof *diagnosis);
    if (!diagnosis)
        return NULL;
    diagnosis->timeline = timeline;
    diagnosis->too_short = timeline->duration_s < SHORTEST_RUN_S;
    gw_cuda_view_of(timeline, gw_job_env(timeline), &diagnosis->view);
    gw_assess(timeline, diagnosis->view.ordinals, diagnosis->uses);
    apply_rules(diagnosis);
    totals sum = add_up(diagnosis);
    keep_account(diagnosis, &sum);
    word_verdict(diagnosis, &sum);
    return diagnosis;
}

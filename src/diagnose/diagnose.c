/* Runs the rules, ranks their findings and words the verdict. */
#include "diagnose/account.h"
#include "diagnose/rule.h"

#include <stdlib.h>
#include <string.h>

/* Ten seconds, less the slack of a job or a log that was meant to last just that long. */
static const double SHORTEST_RUN_S = 9.5;

typedef enum {
    NODE,      /* needs only a look at the driver */
    NAMES,     /* which GPU, by the variables and the allocation */
    PLACEMENT, /* which GPU, by where processes are: one look, or ten seconds of job */
    USE,       /* ten seconds of job or of log */
    CAUSE,     /* the same */
} rule_group;

/* In the order in which they are decided: a cause comes before the symptom that it replaces. */
static const struct {
    const char *id, *headline;
    gw_rule *decide;
    rule_group group;
} RULES[] = {
    {"driver-missing", "There is no NVIDIA driver.", gw_rule_driver_missing, NODE},
    {"driver-mismatch", "The driver's parts do not match.", gw_rule_driver_mismatch, NODE},
    {"device-denied", "Access to the driver is denied.", gw_rule_device_denied, NODE},
    {"gpu-error", "A GPU or its driver is failing.", gw_rule_gpu_error, NODE},
    {"bad-visible-devices", "CUDA_VISIBLE_DEVICES has a bad entry.", gw_rule_bad_visible_devices,
     NAMES},
    {"no-gpu-visible", "No GPU is visible.", gw_rule_no_gpu_visible, NAMES},
    {"outside-allocation", "It reaches beyond its allocation.", gw_rule_outside_allocation, NAMES},
    {"order-mismatch", "CUDA and nvidia-smi number the GPUs differently.", gw_rule_order_mismatch,
     NAMES},
    {"wrong-gpu", "It seems to be on the wrong GPU.", gw_rule_wrong_gpu, NAMES},
    {"ranks-share-gpu", "Its ranks crowd onto one GPU.", gw_rule_ranks_share_gpu, PLACEMENT},
    {"stray-context", "It keeps contexts on GPUs that it does not work on.", gw_rule_stray_context,
     PLACEMENT},
    {"shared-gpu", "Another job is on its GPU.", gw_rule_shared_gpu, PLACEMENT},
    {"out-of-memory", "It likely ran out of memory.", gw_rule_out_of_memory, USE},
    {"never-used", "No GPU was used.", gw_rule_never_used, USE},
    {"hang", "It seems to hang.", gw_rule_hang, CAUSE},
    {"straggler", "One rank holds up the others.", gw_rule_straggler, CAUSE},
    {"throttled", "Its clocks were held down.", gw_rule_throttled, CAUSE},
    {"slow-link", "Its link to the host is degraded.", gw_rule_slow_link, CAUSE},
    {"checkpoint", "It waited while files were written.", gw_rule_checkpoint, CAUSE},
    {"too-few-cores", "It waited for a host that is short of cores.", gw_rule_too_few_cores, CAUSE},
    {"input-io", "It waited for storage.", gw_rule_input_io, CAUSE},
    {"input-cpu", "It waited for input.", gw_rule_input_cpu, CAUSE},
    {"transfer-bound", "It waited for copies.", gw_rule_transfer_bound, CAUSE},
    {"sync-bound", "The host keeps stopping to wait for it.", gw_rule_sync_bound, CAUSE},
    {"launch-bound", "Its kernels end sooner than they can be launched.", gw_rule_launch_bound,
     CAUSE},
    {"host-bound", "It waited for the thread that feeds it.", gw_rule_host_bound, CAUSE},
    {"small-kernels", "Most of its SMs were empty all the same.", gw_rule_small_kernels, CAUSE},
    {"small-batch", "It gets too little work at a time.", gw_rule_small_batch, CAUSE},
    {"no-tensor-cores", "Its tensor cores were not used.", gw_rule_no_tensor_cores, CAUSE},
    {"idle-holding-memory", "Memory was held without work.", gw_rule_idle_holding_memory, USE},
    {"unused-gpus", "Not all GPUs had work.", gw_rule_unused_gpus, USE},
    {"stalls", "The work keeps stopping.", gw_rule_stalls, USE},
    {"low-utilization", "Use is low.", gw_rule_low_utilization, USE},
    {"slow-start", "The work began late.", gw_rule_slow_start, USE},
    {"idle-tail", "The work ended long before the job.", gw_rule_idle_tail, USE},
    {"memory-growth", "Memory in use keeps growing.", gw_rule_memory_growth, USE},
    {"oversized", "A smaller GPU would do.", gw_rule_oversized, CAUSE},
};

_Static_assert(GW_COUNT(RULES) <= GW_MAX_FINDINGS, "every rule needs room for its answer");

/* After the uses comes a ledger for each rule, and a blank one for findings from elsewhere. */
static size_t ledger_size(size_t gpus)
{
    return gpus * sizeof(double[GW_PART_COUNT]) + (gpus / sizeof(double) + 1) * sizeof(double);
}

static void give_ledger(gw_diagnosis *diagnosis, size_t row, gw_finding *finding)
{
    size_t gpus = diagnosis->timeline->gpu_count;
    finding->booked_s = (void *)((char *)(diagnosis->uses + gpus) + row * ledger_size(gpus));
    finding->explains = (bool *)(finding->booked_s + gpus);
}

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

static bool ranks_above(const gw_finding *a, const gw_finding *b)
{
    if (a->severity != b->severity)
        return a->severity > b->severity;
    if (a->of_identity != b->of_identity)
        return a->of_identity;
    return a->lost_gpu_s > b->lost_gpu_s;
}

void gw_add_finding(gw_diagnosis *diagnosis, const gw_finding *finding)
{
    if (diagnosis->finding_count == GW_MAX_FINDINGS)
        return;
    size_t at = diagnosis->finding_count++;
    for (; at > 0 && ranks_above(finding, &diagnosis->findings[at - 1]); at--)
        diagnosis->findings[at] = diagnosis->findings[at - 1];
    diagnosis->findings[at] = *finding;
    if (!finding->booked_s)
        give_ledger(diagnosis, GW_COUNT(RULES), &diagnosis->findings[at]);
}

/* The kernel's count of kills needs no ten seconds of job. */
static bool is_plain_fact(const gw_timeline *timeline, gw_rule *rule)
{
    return rule == gw_rule_out_of_memory && timeline->host_side.oom_kills;
}

static void apply_rules(gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const char *no_run = timeline->snapshot ? NULL : why_no_run(diagnosis);
    for (size_t i = 0; i < GW_COUNT(RULES); i++) {
        rule_group group = RULES[i].group;
        gw_finding finding = {.id = RULES[i].id,
                              .headline = RULES[i].headline,
                              .of_identity = group == NAMES || group == PLACEMENT,
                              .is_cause = group != USE};
        if (timeline->snapshot && group >= USE)
            continue;
        give_ledger(diagnosis, i, &finding);
        const char *reason = NULL;
        if (!gw_decide_from_log(diagnosis, &finding, &reason) &&
            !gw_decide_from_tasks(diagnosis, &finding, &reason) &&
            !gw_decide_from_trace(diagnosis, &finding, &reason) &&
            (timeline->source == GW_SOURCE_RUN || !finding.of_identity))
            reason = group >= PLACEMENT && no_run && !is_plain_fact(timeline, RULES[i].decide)
                         ? no_run
                         : RULES[i].decide(diagnosis, &finding);
        if (finding.summary[0]) {
            gw_add_finding(diagnosis, &finding);
        } else if (reason) {
            gw_unchecked *entry = &diagnosis->unchecked[diagnosis->unchecked_count++];
            entry->id = RULES[i].id;
            entry->of_cause = group == CAUSE;
            GW_COPY(entry->reason, reason);
        }
    }
}

static uint64_t most_samples(const gw_timeline *timeline)
{
    uint64_t most = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        most = GW_MAX(most, timeline->gpus[i]->samples);
    return most;
}

static gw_phrase count_gpus(const gw_totals *sum)
{
    return sum->gpus == 1   ? gw_phrasef("the GPU")
           : sum->nodes > 1 ? gw_phrasef("%zu GPUs on %zu nodes", sum->gpus, sum->nodes)
                            : gw_phrasef("%zu GPUs", sum->gpus);
}

static void state_figures(gw_diagnosis *diagnosis, const gw_totals *sum)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool ran = timeline->source == GW_SOURCE_RUN;
    gw_phrase duration = gw_time(timeline, timeline->duration_s);
    uint64_t looks = most_samples(timeline);
    if (!ran && timeline->source != GW_SOURCE_TRACE && looks < 4 && looks != 1) {
        GW_APPENDF(diagnosis->verdict, "the log holds %s.",
                   looks ? gw_phrasef("only %d moments", (int)looks).text : "no readings of a GPU");
    } else if (sum->gpus && (ran || timeline->source == GW_SOURCE_TRACE || sum->longest_s > 1)) {
        bool partial = sum->longest_s + 2 * timeline->interval_s < 0.9 * timeline->duration_s;
        const char *part = sum->logger_only_s > 0 ? " that a job was there" : " sampled";
        bool worked = sum->working_s >= 0.9 * sum->busy_s;
        /* The account's own share, wherever that is of the same GPUs and the same time. */
        double whole_s = partial || sum->empty_gpus ? sum->length_s : diagnosis->allotted_gpu_s;
        GW_APPENDF(diagnosis->verdict, "%s %s for %.0f%% of %s%s%s.", count_gpus(sum).text,
                   worked ? "worked" : "read as busy",
                   100 * ((worked ? sum->working_s : sum->busy_s) / whole_s), partial ? "the " : "",
                   partial ? gw_time(timeline, sum->longest_s).text : duration.text,
                   partial ? part : "");
    } else if (ran) {
        GW_APPENDF(diagnosis->verdict, "the job ran for %s.", duration.text);
    } else if (timeline->duration_s > timeline->interval_s) {
        GW_APPENDF(diagnosis->verdict, "the log covers %s.", duration.text);
    } else {
        GW_APPENDF(diagnosis->verdict, "the log holds a single moment.");
    }
}

static bool ends_explain_the_rest(const gw_diagnosis *diagnosis, const gw_totals *sum)
{
    static const char *const ends[] = {"start-up", "shut-down"};
    double ends_s = 0;
    for (size_t i = 0; i < diagnosis->account_count; i++)
        if (gw_is_among(diagnosis->account[i].cause, ends, GW_COUNT(ends)))
            ends_s += diagnosis->account[i].gpu_s;
    return ends_s > 0.9 * (diagnosis->allotted_gpu_s - sum->working_s);
}

static void word_verdict(gw_diagnosis *diagnosis, const gw_totals *sum)
{
    state_figures(diagnosis, sum);
    const char *doubt = NULL;
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        if (strcmp(diagnosis->unchecked[i].id, "low-utilization") == 0 ||
            strcmp(diagnosis->unchecked[i].id, "never-used") == 0)
            doubt = diagnosis->unchecked[i].reason;
    if (diagnosis->finding_count)
        GW_APPENDF(diagnosis->verdict, " %s", diagnosis->findings[0].headline);
    else if (diagnosis->timeline->source != GW_SOURCE_RUN && !most_samples(diagnosis->timeline))
        GW_APPENDF(diagnosis->verdict, " Its messages show no fault.");
    else if (diagnosis->too_short)
        GW_APPENDF(diagnosis->verdict, " Too short for a verdict.");
    else if (doubt)
        GW_APPENDF(diagnosis->verdict, " Cannot tell how well a GPU was used.");
    else if (sum->busy_s < sum->length_s / 2 && ends_explain_the_rest(diagnosis, sum))
        GW_APPENDF(diagnosis->verdict, " The rest was start-up and shut-down.");
    else if (sum->busy_s < sum->length_s / 2)
        GW_APPENDF(diagnosis->verdict, " Nothing in the data explains the rest.");
    else
        GW_APPENDF(diagnosis->verdict, " No problem found.");
}

static void word_visibility(gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    int units = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        units += !timeline->gpus[i]->names.mig_enabled;
    if (timeline->driver.state != GW_DRIVER_OK)
        GW_COPY(diagnosis->verdict, "the driver cannot say which GPUs are here.");
    else
        GW_APPENDF(diagnosis->verdict, "in %s, CUDA sees %d of %d GPU%s.",
                   timeline->subject_pid ? gw_phrasef("PID %d", timeline->subject_pid).text
                                         : "this shell",
                   diagnosis->view.count, units, gw_plural(units));
}

bool gw_wants_cause(const gw_diagnosis *diagnosis)
{
    static const char *const symptoms[] = {"stalls", "low-utilization", "host-bound",
                                           "small-batch"};
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (gw_is_among(diagnosis->findings[i].id, symptoms, GW_COUNT(symptoms)))
            return true;
    return false;
}

gw_diagnosis *gw_diagnose(const gw_timeline *timeline)
{
    size_t gpus = timeline->gpu_count;
    gw_diagnosis *diagnosis = calloc(1, sizeof *diagnosis + gpus * sizeof(gw_use) +
                                            (GW_COUNT(RULES) + 1) * ledger_size(gpus));
    if (!diagnosis)
        return NULL;
    diagnosis->timeline = timeline;
    diagnosis->too_short =
        timeline->source != GW_SOURCE_TRACE && timeline->duration_s < SHORTEST_RUN_S;
    gw_job_view(timeline, &diagnosis->view);
    gw_allocation_of(timeline, &diagnosis->allocation);
    gw_assess(timeline, diagnosis->view.ordinals, diagnosis->uses);
    apply_rules(diagnosis);
    if (timeline->snapshot) {
        word_visibility(diagnosis);
        return diagnosis;
    }
    gw_totals sum = gw_keep_account(diagnosis);
    word_verdict(diagnosis, &sum);
    return diagnosis;
}

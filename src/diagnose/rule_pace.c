/* A GPU that works, but not all the time or not hard. */
#include "diagnose/knobs.h"
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

/* Shares of the working stretch. A job that checkpoints or validates now and then stays below the
 * first; two gaps may be chance, so they must be large. */
static const double STALLS_WARN_SHARE = 0.15, STALLS_INFO_SHARE = 0.08, TWO_STALLS_SHARE = 0.25;
/* Microsoft's ICSE 2024 study calls 50% or less low; jobstats 25% low and 15% bad. */
static const double LOW_PCT = 50, LOW_WARN_PCT = 40;
/* Work that is itself low outweighs gaps that are smaller than this. */
static const double LOW_STALLS_SHARE = 0.25;
/* On an H100 node, PyTorch jobs took 8 to 11 s to their first step. That is a large share of a
 * trial run, and nothing that its user could mend. */
static const double FRAMEWORK_START_S = 20;
static const double SHORTEST_END_S = 5, END_WARN_SHARE = 1.0 / 3, END_INFO_SHARE = 0.15;
/* jobstats calls five idle minutes unused. */
static const double LONG_END_S = 300;
static const double NOTABLE_MIB_S = 2;

/* A loop repeats itself closely. Requests that arrive at random leave gaps and bursts that vary by
 * about their own mean. */
static const double IRREGULAR = 0.3;

static const char *const CROWDED = "others' work on the same GPU hides the job's own pace";

static double gap_share(const gw_use *use)
{
    return use->gaps.length_s / (use->gaps.length_s + use->work.length_s);
}

bool gw_has_stalls(const gw_use *use)
{
    if (!use->works || !use->stalls || use->crowded || use->glimpsed)
        return false;
    double least = use->stall_count < 3             ? TWO_STALLS_SHARE
                   : use->level_pct <= LOW_WARN_PCT ? LOW_STALLS_SHARE
                                                    : STALLS_INFO_SHARE;
    return gap_share(use) >= least;
}

const char *gw_why_no_pace(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (use->works && use->crowded)
            return CROWDED;
    }
    return gw_why_unmeasured(diagnosis);
}

static double variation(const double *values, size_t count)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        squares += values[i] * values[i];
    }
    return sum > 0 ? sqrt(fmax(squares * (double)count - sum * sum, 0)) / sum : 0;
}

/* Of the times from one gap to the next, while all gaps are still kept; then of the gaps' lengths.
 */
static bool is_irregular(const gw_use *use)
{
    const gw_rhythm *rhythm = use->rhythm;
    double lengths_s[GW_KEPT_GAPS], periods_s[GW_KEPT_GAPS];
    size_t count = rhythm->kept_count;
    for (size_t i = 0; i < count; i++) {
        lengths_s[i] = rhythm->kept[i].length_s;
        periods_s[i] = i ? rhythm->kept[i].from_s - rhythm->kept[i - 1].from_s : 0;
    }
    if (count < 3)
        return false;
    if (rhythm->gap_count > count)
        return use->stall_count < rhythm->gap_count * 3 / 4;
    return variation(periods_s + 1, count - 1) >= IRREGULAR &&
           variation(lengths_s, count) >= IRREGULAR / 2;
}

static bool is_server(const gw_diagnosis *diagnosis, const gw_finding *finding)
{
    return diagnosis->timeline->job_traits & GW_TRAIT_VLLM ||
           (finding->wait && strstr(finding->wait->text, "a socket listening on"));
}

/* A server between requests: its host does nothing, and it listens, or its gaps come at random. */
static bool awaits_requests(const gw_diagnosis *diagnosis, const gw_finding *finding,
                            const gw_use *use)
{
    const gw_wait *wait = finding->wait;
    if (use->idleness.entries[GW_HOST_QUIET].gap_idle_s < 0.8 * gw_idle_s(&use->gaps))
        return false;
    return is_server(diagnosis, finding) ||
           (is_irregular(use) && (!wait || wait->kind == GW_WAIT_SLEEP ||
                                  wait->kind == GW_WAIT_SOCKET || wait->kind == GW_WAIT_EVENT));
}

static void call_it_a_server(gw_finding *finding)
{
    finding->severity = GW_INFO;
    finding->headline = "It seems to wait for requests.";
    finding->speedup_max = GW_NO_SPEEDUP;
    gw_evidence(finding,
                "The job did nothing while the GPU waited, as a server does between requests.");
    GW_COPY(finding->fix, "If it is a server, the GPU has room for more requests or another model. "
                          "If not, find what it waits for.");
}

const char *gw_rule_stalls(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *worst = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!gw_has_stalls(use) || gw_is_taken(diagnosis, i, GW_IN_GAPS))
            continue;
        gw_involve(diagnosis, finding, i,
                   gap_share(use) >= STALLS_WARN_SHARE ? GW_WARNING : GW_INFO, 0);
        gw_book(diagnosis, finding, i, GW_IN_GAPS, INFINITY);
        if (!worst || gap_share(use) > gap_share(worst))
            worst = use;
    }
    if (!worst)
        return gw_why_no_pace(diagnosis);

    finding->period_s = worst->period_s;
    finding->share = gap_share(worst);
    gw_summarise(finding, "%s stopped about every %s, for %.0f%% of the time",
                 gw_subject(diagnosis, finding).text, gw_time(timeline, worst->period_s).text,
                 100 * finding->share);
    gw_evidence(finding, "%s had %zu gaps of about %s, and ran at %.0f%% between them.",
                gw_gpu_label(timeline, (size_t)(worst - diagnosis->uses)).text, worst->stall_count,
                gw_time(timeline, worst->stall_s).text, worst->level_pct);
    for (size_t i = 0; i < worst->rhythm->kept_count; i++)
        gw_add_span(finding, worst->rhythm->kept[i].from_s, worst->rhythm->kept[i].to_s);
    gw_explain_wait(diagnosis, finding, worst->gaps.from_s, worst->gaps.to_s);
    if (awaits_requests(diagnosis, finding, worst)) {
        call_it_a_server(finding);
        return NULL;
    }
    GW_APPENDF(finding->fix,
               "Overlap what happens at that period with the GPU's work: load the next batches in "
               "the background (%s), and save or evaluate less often.",
               gw_framework_knob(diagnosis, GW_KNOB_PREFETCH));
    return NULL;
}

/* Not where another finding has the gaps, or where in a log they may lie between two jobs. */
static bool gaps_count_as_low(const gw_timeline *timeline, const gw_use *use)
{
    bool between_jobs = timeline->source != GW_SOURCE_RUN && use->activity->memory.count &&
                        use->gaps.held_s < use->gaps.length_s / 2;
    return !gw_has_stalls(use) && !use->long_pause && !between_jobs;
}

static gw_stretch paced_stretch(const gw_timeline *timeline, const gw_use *use)
{
    gw_stretch stretch = use->work;
    if (gaps_count_as_low(timeline, use))
        gw_stretch_extend(&stretch, &use->gaps);
    return stretch;
}

static double mean_pct(const gw_stretch *stretch)
{
    return round(100 * stretch->busy_s / stretch->length_s);
}

bool gw_is_low(const gw_diagnosis *diagnosis, size_t position, gw_severity *severity)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *use = &diagnosis->uses[position];
    if (!use->works || use->crowded || use->glimpsed ||
        (gw_has_stalls(use) && gap_share(use) >= STALLS_WARN_SHARE))
        return false;
    bool others_work = false; /* beside which a small, faint GPU is likely to drive a screen */
    for (size_t i = 0; i < timeline->gpu_count; i++)
        others_work |= diagnosis->uses[i].works && !diagnosis->uses[i].maybe_desktop;
    gw_stretch stretch = paced_stretch(timeline, use);
    *severity = mean_pct(&stretch) <= LOW_WARN_PCT && !(use->maybe_desktop && others_work)
                    ? GW_WARNING
                    : GW_INFO;
    return stretch.length_s >= GW_SHORTEST_PACE_S && mean_pct(&stretch) <= LOW_PCT;
}

const char *gw_rule_low_utilization(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *worst = NULL;
    gw_stretch lowest = {0};
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        gw_severity severity;
        if (!gw_is_low(diagnosis, i, &severity))
            continue;
        gw_stretch stretch = paced_stretch(timeline, use);
        double gaps_s =
            gaps_count_as_low(timeline, use) ? gw_unbooked_s(diagnosis, i, GW_IN_GAPS) : 0;
        if (gaps_s + gw_unbooked_s(diagnosis, i, GW_BETWEEN_KERNELS) < gw_idle_s(&stretch) / 2)
            continue;
        gw_involve(diagnosis, finding, i, severity, 0);
        gw_book(diagnosis, finding, i, GW_IN_GAPS, gaps_s);
        gw_book(diagnosis, finding, i, GW_BETWEEN_KERNELS, INFINITY);
        if (!worst || mean_pct(&stretch) < mean_pct(&lowest)) {
            worst = use;
            lowest = stretch;
        }
    }
    if (!worst)
        return gw_why_no_pace(diagnosis);

    gw_summarise(finding, "%s ran at only %.0f%%", gw_subject(diagnosis, finding).text,
                 mean_pct(&lowest));
    gw_evidence(finding,
                "%s averaged %.0f%% over the %s from its first work to its last, and its highest "
                "reading was %.0f%%.",
                gw_gpu_label(timeline, (size_t)(worst - diagnosis->uses)).text, mean_pct(&lowest),
                gw_time(timeline, lowest.length_s).text, worst->activity->peak_util_pct);
    double capacity_mib = gw_capacity_mib(worst);
    if (capacity_mib > 0 && worst->activity->memory.count)
        gw_evidence(finding, "It used at most %s of its %s of memory.",
                    gw_mib(worst->activity->memory.max).text, gw_mib(capacity_mib).text);
    gw_add_span(finding, worst->work.from_s, worst->work.to_s);
    gw_explain_wait(diagnosis, finding, worst->work.from_s, worst->work.to_s);
    if (gw_mostly_waits_on(worst, GW_HOST_QUIET) && is_server(diagnosis, finding)) {
        call_it_a_server(finding);
        return NULL;
    }
    GW_COPY(finding->fix, "Give the GPU more per step (a larger batch) and feed it faster (more "
                          "loader workers, fewer .item() calls and copies). If the work is just "
                          "small, share the GPU or use a smaller one.");
    return NULL;
}

static bool end_severity(double length_s, double span_s, gw_severity *severity)
{
    double share = length_s / span_s;
    bool warn = share >= END_WARN_SHARE || (share >= END_INFO_SHARE && length_s >= LONG_END_S);
    *severity = warn ? GW_WARNING : GW_INFO;
    return length_s >= SHORTEST_END_S && (share >= END_INFO_SHARE || length_s >= LONG_END_S);
}

/* How long none of the job's GPUs worked, at that end of the run. */
static double all_idle_s(const gw_diagnosis *diagnosis, bool lead)
{
    double length_s = diagnosis->timeline->duration_s;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (use->works)
            length_s = GW_MIN(length_s, lead ? use->lead.length_s : use->tail.length_s);
    }
    return length_s;
}

static bool is_ordinary_start(const gw_timeline *timeline, const gw_stretch *lead)
{
    return timeline->job_traits & GW_TRAITS_OF_FRAMEWORKS && !timeline->attached &&
           lead->length_s < FRAMEWORK_START_S && lead->held_s < SHORTEST_END_S;
}

/* Judges the lead or the tail of every working GPU, and returns the GPU with the longest. */
static const gw_use *idle_end(const gw_diagnosis *diagnosis, gw_finding *finding, bool lead)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *longest = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_stretch *end = lead ? &use->lead : &use->tail;
        if (!use->works || use->cut || end->length_s <= 0 ||
            (!lead && gw_is_explained(diagnosis, i)))
            continue;
        /* In a log, an empty GPU may only mean that the logger ran longer than the job. */
        double length_s = end->held_s;
        /* A GPU that is neither held nor allotted is free for others while the job works elsewhere.
         */
        if (timeline->source == GW_SOURCE_RUN)
            length_s = diagnosis->allocation.allotted[i]
                           ? end->length_s
                           : GW_MAX(length_s, all_idle_s(diagnosis, lead));
        if (lead && is_ordinary_start(timeline, end))
            continue;
        gw_severity severity;
        if (end_severity(length_s, use->span_s, &severity))
            gw_involve(diagnosis, finding, i, severity, gw_idle_s(end) * length_s / end->length_s);
        else if (timeline->source != GW_SOURCE_RUN && (lead || !use->activity->memory.count) &&
                 end_severity(end->length_s, use->activity->whole.length_s, &severity) &&
                 severity == GW_WARNING)
            gw_involve(diagnosis, finding, i, GW_INFO, gw_idle_s(end));
        else
            continue;
        if (!longest || end->length_s > (lead ? longest->lead : longest->tail).length_s)
            longest = use;
    }
    return longest;
}

static void describe_end(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *use,
                         const gw_stretch *end, const char *when, const char *fix)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_summarise(finding, "%s stood idle for the %s %s of %s", gw_subject(diagnosis, finding).text,
                 when, gw_time(timeline, end->length_s).text,
                 gw_time(timeline, timeline->duration_s).text);
    gw_add_span(finding, end->from_s, end->to_s);
    if (end->held_s > 0)
        gw_evidence(finding, "Memory was held for %s of that time.",
                    gw_time(timeline, end->held_s).text);
    if (timeline->source == GW_SOURCE_TRACE)
        gw_evidence(finding, "The profiler was running, and saw next to no kernels then.");
    else if (timeline->source != GW_SOURCE_RUN && end->held_s < end->length_s / 2)
        gw_evidence(finding, "The log cannot show whether the job ran then, or only the logger.");
    else if (end->held_s <= 0)
        gw_evidence(finding, "The job ran, but had no context on the GPU.");
    size_t position = (size_t)(use - diagnosis->uses);
    gw_stat written = gw_series_between(&gw_host_side_of(timeline, position)->written_mib_s,
                                        end->from_s, end->to_s);
    if (written.count && gw_stat_mean(&written) >= NOTABLE_MIB_S)
        gw_evidence(finding, "The job wrote %s in that time.",
                    gw_mib(gw_stat_mean(&written) * end->length_s).text);
    gw_explain_wait(diagnosis, finding, end->from_s, end->to_s);
    GW_COPY(finding->fix, fix);
    gw_advise_on_wait(finding);
}

const char *gw_rule_slow_start(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_use *use = idle_end(diagnosis, finding, true);
    if (!use)
        return gw_why_unmeasured(diagnosis);
    describe_end(
        diagnosis, finding, use, &use->lead, "first",
        diagnosis->timeline->attached
            ? "Attach for longer, to see whether the wait recurs."
            : "Download, unpack and preprocess before asking for the GPU, and cache what is "
              "compiled. In a longer run this matters less.");
    return NULL;
}

const char *gw_rule_idle_tail(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_use *use = idle_end(diagnosis, finding, false);
    if (!use)
        return gw_why_unmeasured(diagnosis);
    describe_end(
        diagnosis, finding, use, &use->tail, "last",
        diagnosis->timeline->unfinished
            ? "The job still runs, so this may be a pause or a hang."
            : "If the GPU's work was done by then, exit, and do the rest in a job without one.");
    return NULL;
}

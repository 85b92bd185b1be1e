/* What a job's metrics say beyond a log: that its GPUs were its own throughout, and serve's causes.
 */
#include "prometheus/job_amend.h"

#include "diagnose/rule.h"

#include <string.h>

/* As in the rules for a watched job. */
static const double END_WARN_SHARE = 1.0 / 3, END_INFO_SHARE = 0.15, SHORTEST_END_S = 5,
                    LONG_END_S = 300;
/* The counters' account replaces the scrapes' if they watched this much of the job. */
static const double LEAST_SERVED_SHARE = 0.5, WHOLE_SHARE = 0.9;

gw_finding *gw_amend_find(gw_diagnosis *diagnosis, const char *id)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (strcmp(diagnosis->findings[i].id, id) == 0)
            return &diagnosis->findings[i];
    return NULL;
}

void gw_amend_drop(gw_diagnosis *diagnosis, gw_finding *finding)
{
    if (finding)
        memmove(finding, finding + 1,
                (size_t)(diagnosis->findings + --diagnosis->finding_count - finding) *
                    sizeof *finding);
}

static void rank_again(gw_diagnosis *diagnosis)
{
    size_t count = diagnosis->finding_count;
    for (diagnosis->finding_count = 0; diagnosis->finding_count < count;) {
        gw_finding next = diagnosis->findings[diagnosis->finding_count];
        gw_add_finding(diagnosis, &next);
    }
}

gw_finding gw_amend_finding(const char *id)
{
    const gw_cause *cause = gw_cause_of(id);
    gw_finding finding = {.id = id,
                          .headline = cause->headline,
                          .is_cause = !cause->is_symptom,
                          .speedup_max = GW_NO_SPEEDUP};
    GW_COPY(finding.fix, cause->fix);
    return finding;
}

static void judge_empty_gpus(gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool any_works = gw_any_works(diagnosis), any_empty = false;
    gw_finding finding = gw_amend_finding(any_works ? "unused-gpus" : "never-used");
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!gw_is_judged(use) || use->works || (use->idle && !any_works))
            continue;
        any_empty |= !use->idle;
        gw_involve(diagnosis, &finding, i, GW_WARNING, gw_idle_s(&use->activity->whole));
        if (finding.evidence_count < GW_MAX_EVIDENCE / 2)
            gw_evidence(&finding, "%s was the job's for %s, and %s.",
                        gw_gpu_label(timeline, i).text,
                        gw_seconds(use->activity->whole.length_s).text,
                        use->idle ? "only held memory" : "showed no use");
    }
    if (!any_empty || gw_amend_find(diagnosis, "never-used"))
        return;
    gw_amend_drop(diagnosis, gw_amend_find(diagnosis, finding.id));
    gw_summarise(&finding, "%s did no work", gw_subject(diagnosis, &finding).text);
    gw_add_span(&finding, 0, timeline->duration_s);
    gw_add_finding(diagnosis, &finding);
}

static void judge_end(gw_diagnosis *diagnosis, bool lead, bool cut)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_finding finding = gw_amend_finding(lead ? "slow-start" : "idle-tail");
    gw_amend_drop(diagnosis, gw_amend_find(diagnosis, finding.id));
    const gw_finding *hang = lead ? NULL : gw_amend_find(diagnosis, "hang");
    const gw_stretch *longest = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_stretch *end = lead ? &use->lead : &use->tail;
        if (!use->works || (hang && hang->gpus[i]))
            continue;
        double share = end->length_s / use->activity->whole.length_s;
        bool is_long = end->length_s >= LONG_END_S, is_large = share >= END_INFO_SHARE;
        if (end->length_s < SHORTEST_END_S || !(is_long || is_large))
            continue;
        gw_involve(diagnosis, &finding, i,
                   share >= END_WARN_SHARE || (is_long && is_large) ? GW_WARNING : GW_INFO,
                   gw_idle_s(end));
        longest = !longest || end->length_s > longest->length_s ? end : longest;
    }
    if (!longest)
        return;
    gw_summarise(&finding, "%s stood idle for the %s %s of %s",
                 gw_subject(diagnosis, &finding).text, lead ? "first" : "last",
                 gw_seconds(longest->length_s).text, gw_seconds(timeline->duration_s).text);
    gw_evidence(&finding, "The job had the GPU then%s.",
                longest->held_s > 0
                    ? gw_phrasef(", and held memory for %s", gw_seconds(longest->held_s).text).text
                    : "");
    if (cut)
        GW_COPY(finding.fix,
                lead ? "The job began earlier, so this may be a pause. Look further back."
                     : "The job went on, so this may be a pause or a hang.");
    gw_add_span(&finding, longest->from_s, longest->to_s);
    gw_add_finding(diagnosis, &finding);
}

double *gw_amend_booked(gw_diagnosis *diagnosis, const char *cause)
{
    size_t at = 0;
    while (at < diagnosis->account_count && strcmp(diagnosis->account[at].cause, cause) != 0)
        at++;
    if (at == diagnosis->account_count && at < GW_COUNT(diagnosis->account))
        diagnosis->account[diagnosis->account_count++] = (gw_booking){cause, 0};
    return &diagnosis->account[GW_MIN(at, GW_COUNT(diagnosis->account) - 1)].gpu_s;
}

static void book_scrapes(gw_diagnosis *diagnosis)
{
    double booked_s = *gw_amend_booked(diagnosis, "working"), allotted_s = 0;
    diagnosis->account_count = 0;
    *gw_amend_booked(diagnosis, "working") = booked_s;
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        booked_s += *gw_amend_booked(diagnosis, diagnosis->findings[i].id) =
            diagnosis->findings[i].lost_gpu_s;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        allotted_s += diagnosis->uses[i].activity->whole.length_s;
    diagnosis->allotted_gpu_s = fmax(allotted_s, booked_s);
    *gw_amend_booked(diagnosis, "unexplained") = diagnosis->allotted_gpu_s - booked_s;
}

/* Of the finding's GPUs; of all without a finding, or if it names none. */
static uint64_t most_scrapes(const gw_timeline *timeline, const gw_finding *finding)
{
    uint64_t of_all = 0, of_own = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        of_all = GW_MAX(of_all, timeline->gpus[i]->samples);
        if (finding && finding->gpus[i])
            of_own = GW_MAX(of_own, timeline->gpus[i]->samples);
    }
    return of_own ? of_own : of_all;
}

static void doubt_few_scrapes(gw_timeline *timeline, gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        gw_finding *finding = &diagnosis->findings[i];
        if (finding->severity == GW_WARNING && most_scrapes(timeline, finding) < GW_FEWEST_TO_WARN)
            finding->severity = GW_INFO;
    }
    uint64_t most = most_scrapes(timeline, NULL);
    if (most >= GW_FEWEST_TO_WARN)
        return;
    gw_timeline_remark(timeline,
                       "It was scraped only %d time%s, which is too few to be sure of anything.",
                       (int)most, gw_plural((double)most));
}

static void word_verdict(gw_diagnosis *diagnosis, bool served)
{
    const gw_timeline *timeline = diagnosis->timeline;
    double measured_s = diagnosis->allotted_gpu_s - *gw_amend_booked(diagnosis, "unmeasured");
    double share = *gw_amend_booked(diagnosis, "working") / measured_s, longest_s = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        longest_s = fmax(longest_s, timeline->gpus[i]->observed_s);
        most = GW_MAX(most, timeline->gpus[i]->device.samples);
    }
    bool holes = !served && longest_s < WHOLE_SHARE * timeline->duration_s;
    gw_phrase length = gw_seconds(holes ? longest_s : timeline->duration_s);
    diagnosis->verdict[0] = '\0';
    if (measured_s > 0)
        GW_APPENDF(diagnosis->verdict, "%s worked for %.0f%% of %s%s%s.",
                   timeline->gpu_count > 1 ? gw_phrasef("%zu GPUs", timeline->gpu_count).text
                   : timeline->gpu_count   ? "the GPU"
                                           : "its GPUs",
                   100 * share, holes ? "the " : "", length.text, holes ? " sampled" : "");
    else if (most == 1)
        GW_APPENDF(diagnosis->verdict, "the job was scraped only once.");
    else
        GW_APPENDF(diagnosis->verdict, "the job ran for %s.",
                   gw_seconds(timeline->duration_s).text);
    GW_APPENDF(diagnosis->verdict, " %s",
               measured_s > 0 && !served && most < GW_FEWEST_TO_WARN
                   ? "Too few samples for a verdict."
               : diagnosis->finding_count ? diagnosis->findings[0].headline
               : measured_s <= 0          ? "Cannot tell how well a GPU was used."
               : diagnosis->too_short     ? "Too short for a verdict."
               : share < 0.5              ? "Nothing in the data explains the rest."
                                          : "No problem found.");
}

void gw_amend_diagnosis(const gw_stored_job *job, gw_timeline *timeline, gw_diagnosis *diagnosis)
{
    if (!diagnosis->too_short) {
        judge_empty_gpus(diagnosis);
        judge_end(diagnosis, true, job->cut_at_start);
        judge_end(diagnosis, false, job->cut_at_end);
    }
    book_scrapes(diagnosis);
    /* The counters are for all of a job's GPUs on a node together. */
    double served_s = timeline->narrowed ? 0 : gw_served_s(job, NULL, NULL),
           gauged_s = diagnosis->allotted_gpu_s;
    bool mig = timeline->gpu_count && gw_is_instance(&timeline->gpus[0]->names);
    /* The counters hold only the job's part of a shared GPU, however long they watched it. */
    double watched_s = fmax(served_s, gw_watched_s(job));
    bool served = served_s > 0 && (mig || watched_s >= LEAST_SERVED_SHARE * gauged_s);
    if (served)
        gw_book_served(job, diagnosis, served_s);
    else
        doubt_few_scrapes(timeline, diagnosis);
    if (served && !mig && watched_s < WHOLE_SHARE * gauged_s)
        gw_timeline_remark(
            timeline, "The account is of the %.0f%% of its GPU time that `gpuwhy serve` watched.",
            100 * watched_s / gauged_s);
    if (!served && mig)
        gw_timeline_remark(timeline, "A MIG instance's time counts whole here. `gpuwhy fleet` "
                                     "counts its share of the GPU.");
    gw_add_served_findings(job, diagnosis, served);
    rank_again(diagnosis);
    word_verdict(diagnosis, served);
    size_t kept = 0;
    for (size_t i = 0; i < diagnosis->account_count; i++)
        if (diagnosis->account[i].gpu_s >= 0.001)
            diagnosis->account[kept++] = diagnosis->account[i];
    diagnosis->account_count = kept;
}

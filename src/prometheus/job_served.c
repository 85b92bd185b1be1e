/* What `gpuwhy serve` made of a job while it ran, as its account and findings. */
#include "prometheus/job_amend.h"

#include "diagnose/rule.h"

#include <string.h>

static const double NOTABLE_SPEEDUP = 1.05;
/* A finding that costs no time counts if it was up in this share of the steps. */
static const double LEAST_UP_SHARE = 0.1;
static const double STEPS = 200;

static gw_name finding_key(const json_t *labels)
{
    gw_name key;
    GW_COPY(key.text, gw_text_at(labels, "id"));
    return key;
}

bool gw_read_job_causes(gw_stored_job *job, gw_prometheus *prometheus)
{
    /* The counters' last gain comes a scrape or two after the job's end. */
    double length_s = job->to_s - job->from_s + (job->cut_at_end ? 0 : 3 * job->interval_s);
    double count = fmax(fmin(floor(length_s / fmax(4 * job->interval_s, 1)), STEPS), 1);
    gw_grid grid = {job->from_s, ceil(1000 * length_s / count) / 1000, (int)count};
    for (size_t i = 0; i < job->matcher_count && !job->counters.seconds.count; i++) {
        gw_sheet gpus = {.grid = grid, .columns = GW_PACE_COLUMNS};
        gw_stored_job_free(job);
        job->counters = gw_counters_over(&grid);
        job->findings = (gw_sheet){.grid = grid, .columns = 1, .key_of = finding_key};
        gw_selector findings = {""};
        GW_APPENDF(findings.text, "{__name__=\"" GW_SERVE_FINDING "\"%s}", job->matchers[i]);
        bool read =
            gw_read_served(&gpus, &job->counters, prometheus, job->matchers[i]) &&
            gw_sheet_fill(&job->findings, prometheus, 0,
                          (gw_aggregate){"max_over_time", .selector = findings.text}, &grid);
        gw_sheet_free(&gpus);
        if (!read)
            return false;
    }
    return true;
}

double gw_served_s(const gw_stored_job *job, const char *cause, gw_finding *finding)
{
    const gw_sheet *sheet = &job->counters.seconds;
    double sum_s = 0, since_s = NAN;
    for (int step = 0; step <= sheet->grid.count; step++) {
        double all_s = 0, own_s = 0,
               at_s = fmin(step * sheet->grid.step_s, job->to_s - job->from_s);
        for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
            double gain_s = fmax(gw_cell_at(sheet, line, step, GW_COUNTER_GAIN), 0);
            if (gain_s <= 0 || strcmp(gw_job_name_of(line->labels).text, job->name.text) != 0)
                continue;
            all_s += gain_s;
            own_s += !cause || strcmp(gw_text_at(line->labels, "cause"), cause) == 0 ? gain_s : 0;
        }
        sum_s += own_s;
        bool marked = own_s > LEAST_UP_SHARE * all_s;
        if (finding && !marked && since_s < at_s)
            gw_add_span(finding, since_s, at_s);
        since_s = marked ? fmin(since_s, at_s) : NAN;
    }
    return sum_s;
}

double gw_watched_s(const gw_stored_job *job)
{
    const gw_sheet *sheet = &job->counters.tenures;
    double sum_s = 0;
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++)
        for (int step = line->first; step <= line->last; step++)
            if (gw_cell_at(sheet, line, step, GW_TENURE_COUNTED) > 0)
                sum_s += fmax(gw_cell_at(sheet, line, step, GW_TENURE_SEEN_S), 0);
    return sum_s;
}

static void involve_hosts(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_sheet *sheet)
{
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        if (strcmp(gw_text_at(line->labels, "cause"), finding->id) != 0)
            continue;
        gw_name host = gw_host_of(line->labels);
        for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
            finding->gpus[i] |= strcmp(diagnosis->timeline->gpus[i]->names.host, host.text) == 0;
    }
}

static void add_counted_cause(const gw_stored_job *job, gw_diagnosis *diagnosis,
                              const gw_booking *booking)
{
    gw_severity severity;
    double share = booking->gpu_s / diagnosis->allotted_gpu_s;
    if (gw_amend_find(diagnosis, booking->cause) ||
        !gw_cause_severity(gw_cause_of(booking->cause), share, &severity))
        return;
    gw_finding finding = gw_amend_finding(booking->cause);
    finding.severity = severity;
    finding.lost_gpu_s = gw_served_s(job, finding.id, &finding);
    involve_hosts(diagnosis, &finding, &job->counters.seconds);
    gw_summarise(&finding, "it lost %.0f%% of its GPU time to this", 100 * share);
    gw_evidence(
        &finding,
        "%s `gpuwhy serve` saw that on the node while the job ran, and booked %s of %s to it.",
        finding.headline, gw_seconds(finding.lost_gpu_s).text,
        gw_seconds(diagnosis->allotted_gpu_s).text);
    if (share < 0.999 && 1 / (1 - share) >= NOTABLE_SPEEDUP && finding.is_cause) {
        finding.speedup_max = 1 / (1 - share);
        GW_APPENDF(finding.fix, " At best %.*fx faster.", finding.speedup_max < 9.95,
                   finding.speedup_max);
    }
    gw_add_finding(diagnosis, &finding);
}

/* serve saw every second, so the scrapes' findings stay only where it agrees, or had no name. */
void gw_book_served(const gw_stored_job *job, gw_diagnosis *diagnosis, double served_s)
{
    const gw_sheet *sheet = &job->counters.seconds;
    diagnosis->account_count = 0;
    diagnosis->allotted_gpu_s = served_s;
    gw_amend_booked(diagnosis, "working");
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        const char *cause = gw_text_at(line->labels, "cause");
        double *gpu_s = gw_amend_booked(diagnosis, cause);
        *gpu_s = *gpu_s > 0 ? *gpu_s : gw_served_s(job, cause, NULL);
    }
    for (size_t i = diagnosis->finding_count; i-- > 0;) {
        gw_finding *finding = &diagnosis->findings[i];
        if (finding->lost_gpu_s <= 0)
            continue;
        double *own_s = gw_amend_booked(diagnosis, finding->id),
               *unexplained_s = gw_amend_booked(diagnosis, "unexplained");
        double lacking_s = fmin(fmax(finding->lost_gpu_s - *own_s, 0), *unexplained_s);
        if (*own_s + lacking_s < finding->lost_gpu_s / 2) {
            gw_amend_drop(diagnosis, finding);
            continue;
        }
        *unexplained_s -= lacking_s;
        finding->lost_gpu_s = *own_s += lacking_s;
    }
    for (size_t i = 0; i < diagnosis->account_count; i++)
        add_counted_cause(job, diagnosis, &diagnosis->account[i]);
    size_t kept = 0;
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        if (!diagnosis->unchecked[i].of_cause &&
            !gw_amend_find(diagnosis, diagnosis->unchecked[i].id))
            diagnosis->unchecked[kept++] = diagnosis->unchecked[i];
    diagnosis->unchecked_count = kept;
}

/* Those that cost no time, such as memory-growth, or that the account above does not hold. */
void gw_add_served_findings(const gw_stored_job *job, gw_diagnosis *diagnosis, bool booked_too)
{
    const gw_sheet *sheet = &job->findings;
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        const char *id = gw_text_at(line->labels, "id");
        const gw_cause *cause = gw_cause_of(id);
        if (!cause || cause->is_symptom || gw_amend_find(diagnosis, id) ||
            (booked_too && gw_served_s(job, id, NULL) > 0))
            continue;
        gw_finding finding = gw_amend_finding(id);
        for (gw_severity severity = 0; severity < GW_SEVERITY_COUNT; severity++)
            if (strcmp(gw_text_at(line->labels, "severity"), gw_severity_names[severity]) == 0)
                finding.severity = severity;
        double steps = 0, length_s = job->to_s - job->from_s;
        for (int step = line->first; step <= line->last; step++)
            steps += gw_cell_at(sheet, line, step, 0) > 0;
        if (steps <= 0 ||
            (steps < LEAST_UP_SHARE * sheet->grid.count && finding.severity < GW_ERROR))
            continue;
        gw_summarise(&finding, "`gpuwhy serve` raised this while the job ran");
        gw_evidence(&finding, "%s That was so for about %s of %s.", finding.headline,
                    gw_seconds(fmin(steps * sheet->grid.step_s, length_s)).text,
                    gw_seconds(length_s).text);
        gw_add_span(&finding, fmin(line->first * sheet->grid.step_s, length_s),
                    fmin((line->last + 1) * sheet->grid.step_s, length_s));
        gw_add_finding(diagnosis, &finding);
    }
}

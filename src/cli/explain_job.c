#include "cli/explain_job.h"

#include "import/stretch.h"
#include "report/report.h"

#include <string.h>
#include <time.h>

static const double DEFAULT_SINCE_S = 365 * 86400;

/* A time with a date bounds the search for the job, so it can choose among those of one id. */
static bool find(gw_job_request *asked, gw_import_options *left, gw_prometheus *prometheus)
{
    double from_s, to_s;
    if (left->to && gw_read_timestamp(left->to, &to_s))
        left->to = NULL;
    else
        to_s = gw_server_now_s();
    if (left->from && gw_read_timestamp(left->from, &from_s))
        left->from = NULL;
    else
        from_s = to_s - (asked->server.since_s > 0 ? asked->server.since_s : DEFAULT_SINCE_S);
    if (from_s >= to_s)
        return gw_fail(prometheus->error, "--from must come before --to, and before now");
    return gw_find_stored_job(&asked->job, prometheus, asked->id, from_s, to_s);
}

/* A length or a time of day counts from the job's start. */
static bool narrow(gw_stored_job *job, const gw_import_options *left, gw_timeline *timeline,
                   gw_error *error)
{
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)job->from_s}, &local);
    if (!gw_choose_stretch(left, GW_TIME_DATED, job->from_s + (double)local.tm_gmtoff, timeline,
                           error))
        return false;
    gw_window window = timeline->window;
    timeline->window = (gw_window){0};
    if (!window.chosen)
        return true;
    job->cut_at_start |= window.from_s > 0;
    job->cut_at_end |= job->from_s + window.to_s < job->to_s;
    job->to_s = fmin(job->to_s, job->from_s + window.to_s);
    job->from_s += window.from_s;
    return job->from_s < job->to_s ||
           gw_fail(error, "no sample lies in the stretch that --from and --to choose");
}

static void remark(const gw_stored_job *job, const gw_prometheus *prometheus, bool redact,
                   gw_timeline *timeline)
{
    char sentence[400] = "";
    GW_APPENDF(sentence, "This is %s from %s to %s",
               job->cut_at_start || job->cut_at_end ? "what Prometheus has of the job"
                                                    : "the job's run",
               gw_local_time(job->from_s).text, gw_local_time(job->to_s).text);
    if (job->interval_s > 0)
        GW_APPENDF(sentence, ", scraped every %s", gw_seconds(job->interval_s).text);
    if (job->refresh_s > 0)
        GW_APPENDF(sentence, " but read anew only every %s", gw_seconds(job->refresh_s).text);
    if (timeline->interval_s > job->interval_s)
        GW_APPENDF(sentence, " and averaged over %s", gw_seconds(timeline->interval_s).text);
    GW_APPENDF(sentence, ".");
    if (fmax(job->interval_s, job->refresh_s) > 2 && !job->counters.seconds.count)
        GW_APPENDF(sentence, " A pause of under four %s shows only as low use.",
                   job->refresh_s > 0 ? "readings" : "scrapes");
    gw_timeline_remark(timeline, "%s", sentence);
    if (job->earlier_s > 0)
        gw_timeline_remark(timeline, "An earlier job had the same id. --to %s explains that one.",
                           gw_utc_time(ceil(job->earlier_s)).text);
    if (job->namesake.text[0] && !redact)
        gw_timeline_remark(timeline, "This is the pod %s. --job %s explains another of that name.",
                           job->name.text, job->namesake.text);
    if (job->other_cluster.text[0] && !redact)
        gw_timeline_remark(timeline, "This is in the cluster %s. --job %s@%s explains another.",
                           job->cluster.text, job->name.text, job->other_cluster.text);
    for (size_t i = 0; i < prometheus->warning_count; i++)
        gw_timeline_remark(timeline, "%s", gw_warning_note(prometheus, i, redact).text);
}

static void add_json(const gw_diagnosis *diagnosis, json_t *report, const void *context)
{
    const gw_job_request *asked = context;
    const gw_stored_job *job = &asked->job;
    (void)diagnosis;
    json_object_set_new(report, "prometheus",
                        json_pack("{so ss ss so sb}", "job", gw_json_text(asked->id), "from",
                                  gw_utc_time(job->from_s).text, "to", gw_utc_time(job->to_s).text,
                                  "scrape_interval_s",
                                  gw_json_number(job->interval_s > 0, job->interval_s), "partial",
                                  asked->partial));
}

gw_diagnosis *gw_explain_job(gw_job_request *asked, const gw_import_options *options,
                             gw_output *output, gw_timeline *timeline)
{
    gw_error error = {"out of memory"};
    gw_prometheus prometheus = {.error = &error};
    if (!gw_server_open(&asked->server, output, &prometheus))
        return NULL;
    gw_stored_job *job = &asked->job;
    gw_import_options left = *options;
    bool read = find(asked, &left, &prometheus) && narrow(job, &left, timeline, &error) &&
                gw_fill_job_timeline(job, &prometheus, timeline) &&
                gw_read_job_causes(job, &prometheus) &&
                (timeline->gpu_count || job->counters.seconds.count ||
                 gw_fail(&error, "no sample lies in the stretch that --from and --to choose")) &&
                (!options->gpus || gw_choose_gpus(options->gpus, timeline, &error));
    gw_client_close(prometheus.client);
    gw_blur_timeline(timeline, fmax(job->interval_s, job->refresh_s));
    gw_diagnosis *diagnosis = read ? gw_diagnose(timeline) : NULL;
    if (!diagnosis) {
        gw_complain("%s.", error.text);
        return NULL;
    }
    remark(job, &prometheus, output->redact, timeline);
    gw_amend_diagnosis(job, timeline, diagnosis);
    asked->partial = prometheus.warning_count;
    /* Only a plain number is sure to name nobody. */
    asked->id = output->redact && job->name.text[strspn(job->name.text, "0123456789_.")]
                    ? "job-1"
                    : job->name.text;
    output->add_json = add_json;
    output->context = asked;
    return diagnosis;
}

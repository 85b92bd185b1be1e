#include "fleet/tally.h"

#include "fleet/words.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

const char *const gw_grouping_names[GW_BY_COUNT] = {"job", "user", "cause", "node"};

/* A loss without a finding is worth a closer look from this share of the time. */
static const double UNEXPLAINED_SHARE = 0.3;

typedef struct {
    const gw_fleet *fleet;
    const gw_ranking *ranking;
    gw_names users, hosts, jobs,
        clusters; /* under --redact, in the order in which they are shown */
} writing;

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

static gw_name shown(const writing *write, gw_names *seen, const char *kind, const char *text)
{
    gw_name name = {""};
    if (write->ranking->redact && *text)
        GW_APPENDF(name.text, "%s-%d", kind, gw_name_number(seen, text) + 1);
    else
        GW_COPY(name.text, text);
    return name;
}

static gw_name user_name(writing *write, int user)
{
    return shown(write, &write->users, "user", gw_name_text(&write->fleet->users, user));
}

static gw_name host_name(writing *write, int host)
{
    return shown(write, &write->hosts, "host", gw_name_text(&write->fleet->hosts, host));
}

/* A scheduler's id is no secret, but PBS puts its server after it. */
static gw_name job_name(writing *write, const gw_fleet_run *run)
{
    const char *job = gw_name_text(&write->fleet->jobs, run->job);
    size_t length = strspn(job, "0123456789_[]+.");
    if (!write->ranking->redact || !run->has_id || !length)
        return shown(write, &write->jobs, strchr(job, '/') ? "pod" : "job", job);
    const char *dot = job[length] ? memchr(job, '.', length) : NULL;
    gw_name name = {""};
    GW_APPENDF(name.text, "%.*s", (int)(dot ? (size_t)(dot - job) : length), job);
    return name;
}

static json_t *account_of(const gw_fleet *fleet, const gw_waste *tally)
{
    json_t *account = json_array();
    int count = (int)gw_name_count(&fleet->causes),
        working = gw_name_find(&fleet->causes, "working");
    for (bool listed[GW_MAX_FLEET_CAUSES] = {0};;) {
        int next = -1;
        for (int cause = 0; cause < count; cause++)
            if (!listed[cause] && tally->cause_s[cause] >= 0.001 &&
                (next < 0 || cause == working ||
                 (next != working && tally->cause_s[cause] > tally->cause_s[next])))
                next = cause;
        if (next < 0)
            return account;
        listed[next] = true;
        json_array_append_new(
            account, json_pack("{so so}", "cause", gw_json_text(gw_name_text(&fleet->causes, next)),
                               "gpu_s", gw_json_number(true, tally->cause_s[next])));
    }
}

static void add_figures(const writing *write, const gw_waste *tally, double of_gpu_s, json_t *row)
{
    const gw_ranking *ranking = write->ranking;
    double lost_wh = tally->metered_s > 0 || (tally->lost_s <= 0 && tally->any_metered)
                         ? tally->lost_joules / 3600
                         : NAN;
    double for_time = ranking->per_gpu_h * tally->lost_s / 3600;
    double for_energy = ranking->per_kwh * lost_wh / 1000;
    int severity = 0;
    for (size_t i = 0; i < GW_MAX_FLEET_CAUSES; i++)
        severity = GW_MAX(severity, tally->severity[i]);
    set(row, "jobs", json_integer(tally->run_count));
    set(row, "gpu_s", gw_json_number(true, tally->gpu_s));
    set(row, "lost_gpu_s", gw_json_number(true, tally->lost_s));
    set(row, "lost_gpu_h", gw_json_number(true, tally->lost_s / 3600));
    set(row, "lost_share", gw_json_number(true, tally->lost_s / of_gpu_s));
    set(row, "lost_wh", gw_json_number(true, lost_wh));
    set(row, "lost_cost",
        gw_json_number(!isnan(for_time) || !isnan(for_energy),
                       fmax(for_time, 0) + fmax(for_energy, 0)));
    set(row, "severity", gw_json_text(severity ? gw_severity_names[severity - 1] : NULL));
    set(row, "account", account_of(write->fleet, tally));
}

static void add_cause(const gw_fleet *fleet, const gw_waste *tally, double of_gpu_s, json_t *row)
{
    int main = gw_main_cause(fleet, tally);
    const char *id = gw_name_text(&fleet->causes, main), *fix = NULL;
    const gw_cause *cause = gw_cause_of(id);
    if (cause && tally->severity[main])
        fix = cause->fix;
    else if (tally->lost_s >= UNEXPLAINED_SHARE * of_gpu_s && strcmp(id, "unexplained") == 0)
        fix = "Run it under `gpuwhy run`, which can name the cause.";
    set(row, "cause", gw_json_text(id));
    set(row, "fix", gw_json_text(fix));
}

static void add_run(writing *write, const gw_fleet_run *run, json_t *row)
{
    gw_name job = job_name(write, run), host = host_name(write, run->host), name = job;
    if (!job.text[0] && run->gpu_index >= 0)
        GW_APPENDF(name.text, "GPU %d on %s", run->gpu_index, host.text[0] ? host.text : "?");
    set(row, "name", gw_json_text(name.text));
    set(row, "job", gw_json_text(job.text));
    set(row, "cluster",
        gw_json_text(shown(write, &write->clusters, "cluster",
                           gw_name_text(&write->fleet->clusters, run->cluster))
                         .text));
    set(row, "user", gw_json_text(user_name(write, run->user).text));
    set(row, "node", gw_json_text(host.text));
    set(row, "nodes", gw_json_number(run->hosts, run->hosts));
    set(row, "gpus", gw_json_number(run->gpus, run->gpus));
    set(row, "from", json_string(gw_utc_time(round(run->from_s)).text));
    set(row, "to", json_string(gw_utc_time(round(run->to_s)).text));
    set(row, "source", json_string(run->served ? "serve" : "dcgm"));
}

static json_t *row_of(writing *write, const gw_waste *tally, const gw_waste *all)
{
    const gw_fleet *fleet = write->fleet;
    gw_grouping by = write->ranking->by;
    json_t *row = json_object();
    if (by == GW_BY_JOB) {
        add_run(write, &fleet->runs[tally->key], row);
    } else {
        json_t *name = gw_json_text(by == GW_BY_USER   ? user_name(write, tally->key).text
                                    : by == GW_BY_NODE ? host_name(write, tally->key).text
                                                       : gw_name_text(&fleet->causes, tally->key));
        json_object_set(row, "name", name);
        set(row, gw_grouping_names[by], name);
    }
    double of_gpu_s = by == GW_BY_CAUSE ? all->gpu_s : tally->gpu_s;
    add_cause(fleet, tally, of_gpu_s, row);
    add_figures(write, tally, of_gpu_s, row);
    return row;
}

static json_t *verdict_of(const writing *write, const gw_waste *all, const json_t *total)
{
    const gw_fleet *fleet = write->fleet;
    char text[512] = "";
    gw_phrase window = gw_seconds(fleet->to_s - fleet->from_s);
    const char *partial = fleet->partial ? "by a partial answer, " : "";
    if (all->gpu_s <= 0) {
        GW_APPENDF(text, "%sno job's GPU time was measured in %s.", partial, window.text);
        return json_string(text);
    }
    bool all_jobs = true;
    for (size_t i = 0; i < fleet->run_count; i++)
        all_jobs &= fleet->runs[i].job >= 0 || fleet->runs[i].served;
    GW_APPENDF(text, "%s%s lost %s of %s GPU-hours (%.0f%%) in %s", partial,
               all_jobs ? gw_phrasef("%s job%s", gw_grouped(all->run_count, 0).text,
                                     gw_plural(all->run_count))
                              .text
                        : "the GPUs in use",
               gw_gpu_hours(all->lost_s).text, gw_gpu_hours(all->gpu_s).text,
               100 * all->lost_s / all->gpu_s, window.text);
    gw_phrase energy = gw_energy(json_object_get(total, "lost_wh"));
    gw_phrase cost = gw_money(json_object_get(total, "lost_cost"), write->ranking->currency);
    if (energy.text[0])
        GW_APPENDF(text, ", and %s", energy.text);
    if (cost.text[0])
        GW_APPENDF(text, ", at a cost of %s", cost.text);
    int main = gw_main_cause(fleet, all);
    GW_APPENDF(text, ".");
    if (main >= 0 && all->severity[main])
        GW_APPENDF(text, " The costliest finding is %s.", gw_name_text(&fleet->causes, main));
    return gw_json_text(text);
}

static void note_owners(const gw_fleet *fleet, json_t *notes)
{
    bool by_namespace = false, unknown = false;
    for (const gw_fleet_run *run = fleet->runs; run < fleet->runs + fleet->run_count; run++) {
        by_namespace |= run->owner != run->user;
        unknown |= run->owner < 0;
    }
    if (by_namespace)
        json_array_append_new(notes,
                              json_string("A pod without a user label counts for its namespace."));
    if (unknown)
        json_array_append_new(
            notes, json_string("Jobs without a user label are one row, (unknown). dcgm-exporter "
                               "gives none, and `gpuwhy serve` does. --by job lists them, and the "
                               "scheduler knows whose they are (sacct -j ID)."));
}

static json_t *notes_of(const gw_fleet *fleet, gw_grouping by, const gw_waste *all)
{
    size_t unlabelled = 0, gauged = 0;
    for (const gw_fleet_run *run = fleet->runs; run < fleet->runs + fleet->run_count; run++) {
        unlabelled += run->job < 0 && !run->served;
        gauged += !run->served;
    }
    json_t *notes = json_array();
    for (size_t i = 0; i < fleet->note_count; i++)
        json_array_append_new(notes, gw_json_text(fleet->notes[i]));
    if (by == GW_BY_USER)
        note_owners(fleet, notes);
    if (unlabelled)
        json_array_append_new(
            notes,
            json_sprintf("%zu GPU%s in use had no job label (hpc_job or pod), so each is judged as "
                         "one job while "
                         "it works or holds memory. `gpuwhy serve` finds the jobs by itself.",
                         unlabelled, gw_plural((double)unlabelled)));
    if (gauged)
        json_array_append_new(
            notes,
            json_sprintf(
                "%s only dcgm-exporter's metrics, which show symptoms. `gpuwhy serve` on the nodes "
                "names the causes.",
                gauged == fleet->run_count ? "There are" : "Some jobs have"));
    if (all->metered_s < 0.99 * all->lost_s)
        json_array_append_new(notes, json_sprintf("Energy is unknown for %.0f%% of the time lost.",
                                                  100 - 100 * all->metered_s / all->lost_s));
    if (fleet->unmeasured_gpu_s > 0)
        json_array_append_new(
            notes,
            json_sprintf(
                "%s GPU-hours without a utilisation are neither work nor waste, and are left out.",
                gw_gpu_hours(fleet->unmeasured_gpu_s).text));
    return notes;
}

static json_t *report_of(writing *write, const gw_wastes *tallies)
{
    const gw_fleet *fleet = write->fleet;
    const gw_ranking *ranking = write->ranking;
    json_t *report = json_object(), *total = json_object(), *rows = json_array();
    add_figures(write, &tallies->all, tallies->all.gpu_s, total);
    for (size_t i = 0; i < tallies->count; i++)
        json_array_append_new(rows, row_of(write, &tallies->rows[i], &tallies->all));
    set(report, "schema", json_integer(1));
    set(report, "verdict", verdict_of(write, &tallies->all, total));
    set(report, "by", json_string(gw_grouping_names[ranking->by]));
    set(report, "from", json_string(gw_utc_time(fleet->from_s).text));
    set(report, "to", json_string(gw_utc_time(fleet->to_s).text));
    set(report, "step_s", gw_json_number(true, fleet->grid.step_s));
    set(report, "partial", json_boolean(fleet->partial));
    set(report, "currency", gw_json_text(ranking->currency));
    set(report, "gpu_count", gw_json_number(fleet->gpu_count, (double)fleet->gpu_count));
    set(report, "free_gpu_s", gw_json_number(fleet->gpu_count, fleet->free_gpu_s));
    set(report, "unmeasured_gpu_s", gw_json_number(true, fleet->unmeasured_gpu_s));
    set(report, "total", total);
    set(report, "rows", rows);
    set(report, "notes", notes_of(fleet, ranking->by, &tallies->all));
    if (json_array_size(rows) == tallies->count)
        return report;
    json_decref(report);
    return NULL;
}

json_t *gw_fleet_report(const gw_fleet *fleet, const gw_ranking *ranking)
{
    gw_wastes tallies;
    writing write = {.fleet = fleet, .ranking = ranking};
    json_t *report =
        gw_tally_fleet(fleet, ranking->by, &tallies) ? report_of(&write, &tallies) : NULL;
    free(tallies.rows);
    gw_names_free(&write.users);
    gw_names_free(&write.hosts);
    gw_names_free(&write.jobs);
    gw_names_free(&write.clusters);
    return report;
}

bool gw_fleet_has_finding(const json_t *report, gw_severity severity)
{
    const char *worst = gw_text_at(json_object_get(report, "total"), "severity");
    for (; severity < GW_SEVERITY_COUNT; severity++)
        if (strcmp(worst, gw_severity_names[severity]) == 0)
            return true;
    return false;
}

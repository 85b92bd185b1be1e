/* When a job ran, and how its series are labelled. */
#include "prometheus/job.h"

#include <string.h>

#define SIGNS_OF_A_JOB                                                                             \
    "__name__=~\"" GW_DCGM_UTIL "|" GW_DCGM_ENGINE "|" GW_DCGM_MEMORY "|" GW_SERVE_GPUS            \
    "|" GW_SERVE_SECONDS "\""

/* A year goes by the hour, and what that finds again in finer steps. */
static const double FIRST_STEPS = 8760, SECOND_STEPS = 2000;
static const double STEPS_S[] = {60, 120, 300, 600, 1200, 3600};
/* As in `fleet`: a shorter absence is a hole, and a longer one is another job in any case. */
static const double AWAY_S = 600, LONG_AWAY_S = 86400;
static const double LONGEST_INTERVAL_S = 1800;
static const size_t LONGEST_ID = 250;

static const struct {
    const char *label, *space; /* the second is for an id such as namespace/pod */
} SPELLINGS[] = {
    {"hpc_job", NULL},
    {"exported_pod", "exported_namespace"},
    {"exported_pod", "namespace"},
    {"pod", "namespace"},
    {"container", NULL},
    {"command", NULL},
};

static void spell(char *to, size_t size, size_t spelling, const char *id)
{
    const char *slash = SPELLINGS[spelling].space ? strchr(id, '/') : NULL;
    *to = '\0';
    if (slash) {
        gw_name space = {""};
        GW_APPENDF(space.text, "%.*s", (int)(slash - id), id);
        gw_appendf(to, size, ",%s=\"", SPELLINGS[spelling].space);
        gw_append_literal(to, size, space.text, false);
        gw_appendf(to, size, "\"");
    }
    gw_appendf(to, size, ",%s=\"", SPELLINGS[spelling].label);
    gw_append_literal(to, size, slash ? slash + 1 : id, false);
    gw_appendf(to, size, "\"");
}

static gw_selector signs(const char *matchers)
{
    gw_selector selector = {""};
    GW_APPENDF(selector.text, "{" SIGNS_OF_A_JOB "%s}", matchers);
    return selector;
}

/* Steps lie on round times, so that what is found does not depend on when it is asked for. The last
 * may end after `to_s`. */
static gw_sheet sheet_over(double from_s, double to_s, double steps)
{
    double step_s = STEPS_S[0];
    for (size_t next = 1; step_s * steps < to_s - from_s; next++)
        step_s = next < GW_COUNT(STEPS_S) ? STEPS_S[next] : 2 * step_s;
    from_s = step_s * floor(from_s / step_s);
    int count = (int)fmax(ceil((to_s - from_s) / step_s), 1);
    return (gw_sheet){.grid = {from_s, step_s, count}, .columns = 1};
}

static bool take_last_step(void *context, json_t *labels, const gw_point *points, size_t count)
{
    gw_sheet *sheet = context;
    double *cell = gw_sheet_cells(sheet, gw_sheet_line(sheet, labels), sheet->grid.count - 1);
    if (cell)
        *cell = fmax(*cell, points[count - 1].value);
    return cell;
}

/* last_over_time is the one such function that keeps metrics apart by their names. */
static bool look(gw_sheet *sheet, gw_prometheus *prometheus, const char *matchers, double to_s)
{
    gw_selector selector = signs(matchers);
    gw_aggregate query = {"last_over_time", .selector = selector.text};
    gw_grid whole = sheet->grid;
    whole.count--;
    double rest_from_s = gw_step_end_s(&whole, whole.count - 1);
    return gw_sheet_fill(sheet, prometheus, 0, query, &whole) &&
           gw_query_steps(prometheus, query, &(gw_grid){rest_from_s, to_s - rest_from_s, 1},
                          (gw_receiver){take_last_step, sheet});
}

static bool look_for_spellings(gw_stored_job *job, gw_sheet *sheet, gw_prometheus *prometheus,
                               const char *id, double to_s)
{
    for (size_t i = 0; i < GW_COUNT(SPELLINGS); i++) {
        bool of_pod = SPELLINGS[i].space;
        /* Only a pod can be spelt in two ways at once. */
        if (job->matcher_count &&
            (!of_pod || strstr(job->matchers[0], ",hpc_job=") == job->matchers[0]))
            break;
        if (i && strcmp(SPELLINGS[i].label, SPELLINGS[i - 1].label) == 0 && !strchr(id, '/'))
            continue;
        char *matchers = job->matchers[job->matcher_count];
        size_t before = sheet->count;
        spell(matchers, sizeof job->matchers[0], i, id);
        if (!look(sheet, prometheus, matchers, to_s))
            return false;
        job->matcher_count += sheet->count > before;
    }
    return true;
}

static bool is_in_cluster(const gw_stored_job *job, const json_t *labels)
{
    return !job->cluster.text[0] || strcmp(gw_text_at(labels, "cluster"), job->cluster.text) == 0;
}

/* Which of the jobs of one id it is. */
typedef struct {
    gw_name name, cluster;
} identity;

static identity identity_of(const json_t *labels)
{
    identity one = {gw_job_name_of(labels), {""}};
    GW_COPY(one.cluster.text, gw_text_at(labels, "cluster"));
    return one;
}

static int compare_identities(const identity *a, const identity *b)
{
    int order = strcmp(a->name.text, b->name.text);
    return order ? order : strcmp(a->cluster.text, b->cluster.text);
}

typedef struct {
    const gw_stored_job *job;
    identity *latest;
    double latest_s, to_s;
} contest;

/* Of two that still run, the order of their scrapes must not decide, so their names do. */
static bool take_later(void *context, json_t *labels, const gw_point *points, size_t count)
{
    contest *race = context;
    identity one = identity_of(labels);
    double last_s = points[count - 1].at_s;
    if (last_s + 2 * gw_interval_s(points, count) > race->to_s)
        last_s = race->to_s;
    if (is_in_cluster(race->job, labels) &&
        (last_s > race->latest_s ||
         (last_s == race->latest_s && compare_identities(&one, race->latest) < 0))) {
        *race->latest = one;
        race->latest_s = last_s;
    }
    return true;
}

/* Where the steps are too long to show which job ended last, the samples do. */
static bool find_latest(const gw_stored_job *job, const gw_sheet *sheet, gw_prometheus *prometheus,
                        double to_s, identity *latest)
{
    const gw_line *end = sheet->lines + sheet->count;
    int last = -1;
    for (const gw_line *line = sheet->lines; line < end; line++)
        if (line->last > last && is_in_cluster(job, line->labels)) {
            last = line->last;
            *latest = identity_of(line->labels);
        }
    bool close = false;
    for (const gw_line *line = sheet->lines; line < end && !close; line++) {
        identity other = identity_of(line->labels);
        close = line->last >= last - 1 && is_in_cluster(job, line->labels) &&
                compare_identities(&other, latest) != 0;
    }
    contest race = {job, latest, 0, to_s};
    for (size_t i = 0; close && i < job->matcher_count; i++)
        if (!gw_query_samples(
                prometheus, signs(job->matchers[i]).text, gw_step_end_s(&sheet->grid, last - 2),
                fmin(gw_step_end_s(&sheet->grid, last), to_s), (gw_receiver){take_later, &race}))
            return false;
    return true;
}

/* Takes the namespace and cluster of the latest job, unless the user chose a cluster. */
static bool tell_from_namesakes(gw_stored_job *job, const gw_sheet *sheet,
                                gw_prometheus *prometheus, double to_s)
{
    identity latest = {{""}, {""}};
    if (!find_latest(job, sheet, prometheus, to_s, &latest))
        return false;
    job->name = latest.name;
    const char *cluster = latest.cluster.text;
    const gw_line *end = sheet->lines + sheet->count;
    for (const gw_line *line = sheet->lines; line < end; line++) {
        gw_name name = gw_job_name_of(line->labels);
        const char *other = gw_text_at(line->labels, "cluster");
        if (strcmp(name.text, job->name.text) != 0 && strchr(name.text, '/'))
            job->namesake = name;
        else if (*cluster && *other && strcmp(other, cluster) != 0)
            GW_COPY(job->other_cluster.text, other);
    }
    if (job->other_cluster.text[0])
        GW_COPY(job->cluster.text, cluster);
    return true;
}

static void keep_to_cluster(gw_stored_job *job, char *matchers)
{
    if (!job->cluster.text[0])
        return;
    gw_appendf(matchers, sizeof job->matchers[0], ",cluster=\"");
    gw_append_literal(matchers, sizeof job->matchers[0] - 1, job->cluster.text, false);
    gw_appendf(matchers, sizeof job->matchers[0], "\"");
}

static bool is_of_job(const gw_stored_job *job, const gw_line *line)
{
    return strcmp(gw_job_name_of(line->labels).text, job->name.text) == 0 &&
           is_in_cluster(job, line->labels);
}

/* One of the job's lines that has this step; one with a GPU if there is any. */
static const gw_line *line_at(const gw_stored_job *job, const gw_sheet *sheet, int step)
{
    const gw_line *found = NULL;
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        if (isnan(gw_cell_at(sheet, line, step, 0)) || !is_of_job(job, line))
            continue;
        if (*gw_index_of(line->labels) || *gw_text_at(line->labels, "UUID"))
            return line;
        found = line;
    }
    return found;
}

static bool note_any(void *seen, json_t *labels, const gw_point *points, size_t count)
{
    (void)labels, (void)points, (void)count;
    return *(bool *)seen = true;
}

static bool counts_anew(const gw_sheet *sheet, int before, int step)
{
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++)
        if (*gw_text_at(line->labels, "cause") &&
            gw_cell_at(sheet, line, step, 0) < gw_cell_at(sheet, line, before, 0))
            return true;
    return false;
}

/* In a hole, the job comes back on the same GPU, of which nothing was seen meanwhile. */
static bool is_hole(const gw_sheet *sheet, gw_prometheus *prometheus, const gw_line *after,
                    int before, int step, bool *hole)
{
    gw_grid gap = {gw_step_end_s(&sheet->grid, before), sheet->grid.step_s, step - before - 1};
    double away_s = gap.count * gap.step_s;
    *hole = away_s < AWAY_S;
    if (*hole || away_s >= LONG_AWAY_S || isnan(gw_cell_at(sheet, after, before, 0)) ||
        counts_anew(sheet, before, step))
        return true;
    char matchers[1024] = "";
    static const char *const labels[] = {"UUID", "gpu", "instance"};
    for (size_t i = 0; i < GW_COUNT(labels); i++) {
        GW_APPENDF(matchers, ",%s=\"", labels[i]);
        gw_append_literal(matchers, sizeof matchers - 20, gw_text_at(after->labels, labels[i]),
                          false);
        GW_APPENDF(matchers, "\"");
    }
    bool seen = false;
    gw_selector selector = signs(matchers);
    bool asked =
        gw_query_steps(prometheus, (gw_aggregate){"last_over_time", .selector = selector.text},
                       &gap, (gw_receiver){note_any, &seen});
    *hole = !seen;
    return asked;
}

/* Sets the job's times to the steps of its latest run; or leaves them equal if there is none. */
static bool take_latest_run(gw_stored_job *job, const gw_sheet *sheet, gw_prometheus *prometheus)
{
    int last = sheet->grid.count - 1;
    while (last >= 0 && !line_at(job, sheet, last))
        last--;
    job->from_s = job->to_s;
    if (last < 0)
        return true;
    int first = last;
    for (int step = last - 1; step >= 0; step--) {
        bool hole = true;
        if (!line_at(job, sheet, step))
            continue;
        if (!is_hole(sheet, prometheus, line_at(job, sheet, first), step, first, &hole))
            return false;
        if (!hole) {
            job->earlier_s = gw_step_end_s(&sheet->grid, step);
            break;
        }
        first = step;
    }
    job->from_s = gw_step_end_s(&sheet->grid, first - 1);
    job->to_s = gw_step_end_s(&sheet->grid, last);
    return true;
}

typedef struct {
    const gw_stored_job *job;
    double first_s, last_s, interval_s;
} edges;

/* serve's counters outlast the job, so they count only where nothing else shows it. */
static bool take_edges(void *context, json_t *labels, const gw_point *points, size_t count)
{
    edges *found = context;
    if (strcmp(gw_job_name_of(labels).text, found->job->name.text) != 0 ||
        (found->job->gpu_count && *gw_text_at(labels, "cause")))
        return true;
    double interval_s = gw_interval_s(points, count);
    found->first_s = fmin(found->first_s, points[0].at_s);
    found->last_s = fmax(found->last_s, points[count - 1].at_s);
    found->interval_s = fmin(found->interval_s, interval_s > 0 ? interval_s : NAN);
    return true;
}

static bool look_closely(gw_prometheus *prometheus, edges *found, double from_s, double to_s)
{
    const gw_stored_job *job = found->job;
    for (size_t i = 0; i < job->matcher_count; i++)
        if (!gw_query_samples(prometheus, signs(job->matchers[i]).text, fmax(from_s, job->from_s),
                              fmin(to_s, job->to_s), (gw_receiver){take_edges, found}))
            return false;
    return true;
}

static bool find_edges(gw_stored_job *job, gw_prometheus *prometheus, double step_s)
{
    edges found = {job, NAN, NAN, NAN};
    if (!look_closely(prometheus, &found, job->from_s, job->from_s + 4 * step_s) ||
        (isnan(found.interval_s) && !look_closely(prometheus, &found, job->from_s,
                                                  job->from_s + step_s + 2 * LONGEST_INTERVAL_S)) ||
        !look_closely(prometheus, &found, job->to_s - 2 * step_s - 4 * fmax(found.interval_s, 0),
                      job->to_s))
        return false;
    job->interval_s = fmax(found.interval_s, 0);
    job->from_s = isnan(found.first_s) ? job->to_s : found.first_s - fmax(job->interval_s, 0.01);
    job->to_s = isnan(found.first_s) ? job->to_s : found.last_s;
    return true;
}

static void note_places(gw_stored_job *job, const gw_sheet *sheet)
{
    gw_names gpus = {0};
    job->uuids_repeat = gw_uuids_repeat(sheet);
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        if (gw_step_end_s(&sheet->grid, line->last) <= job->from_s || !is_of_job(job, line) ||
            *gw_text_at(line->labels, "cause"))
            continue;
        gw_name_number(&gpus, gw_gpu_of(line->labels, job->uuids_repeat).text);
        if (*gw_text_at(line->labels, "Hostname"))
            gw_choose(&job->hosts, gw_text_at(line->labels, "Hostname"));
    }
    job->gpu_count = gw_name_count(&gpus);
    gw_names_free(&gpus);
}

bool gw_find_stored_job(gw_stored_job *job, gw_prometheus *prometheus, const char *id,
                        double from_s, double to_s)
{
    char trial[2 * sizeof job->matchers[0]] = "";
    gw_append_literal(trial, sizeof trial, id, false);
    if (!*id || strlen(trial) > 2 * LONGEST_ID || strlen(id) > LONGEST_ID)
        return gw_fail(prometheus->error,
                       "--job takes a job's id, or a pod as NAME or NAMESPACE/NAME");
    gw_sheet sheet = sheet_over(from_s, to_s, FIRST_STEPS);
    bool asked = look_for_spellings(job, &sheet, prometheus, id, to_s);
    const char *at = strrchr(id, '@');
    if (asked && !sheet.count && at && at > id) {
        gw_name alone = {""};
        GW_APPENDF(alone.text, "%.*s", (int)(at - id), id);
        GW_COPY(job->cluster.text, at + 1);
        asked = look_for_spellings(job, &sheet, prometheus, alone.text, to_s);
    }
    asked = asked && tell_from_namesakes(job, &sheet, prometheus, to_s);
    for (size_t i = 0; i < job->matcher_count; i++)
        keep_to_cluster(job, job->matchers[i]);
    asked = asked && take_latest_run(job, &sheet, prometheus);
    gw_sheet_free(&sheet);
    if (asked && job->from_s < job->to_s) {
        job->to_s = fmin(job->to_s, to_s);
        sheet = sheet_over(fmax(job->from_s, from_s), job->to_s, SECOND_STEPS);
        for (size_t i = 0; asked && i < job->matcher_count; i++)
            asked = look(&sheet, prometheus, job->matchers[i], job->to_s);
        asked = asked && take_latest_run(job, &sheet, prometheus);
        note_places(job, &sheet);
        gw_sheet_free(&sheet);
        job->from_s = fmax(job->from_s, from_s);
        job->to_s = fmin(job->to_s, to_s);
        asked =
            asked && (job->from_s >= job->to_s || find_edges(job, prometheus, sheet.grid.step_s));
    }
    if (asked && job->from_s >= job->to_s)
        return gw_fail(
            prometheus->error,
            "%s has no GPU metrics of job \"%s\" from %s to %s%s%s. They need an hpc_job or "
            "pod label; `gpuwhy fleet` lists the jobs that have one",
            gw_client_name(prometheus->client), id, gw_local_time(from_s).text,
            gw_local_time(to_s).text, prometheus->warning_count ? ", and warns: " : "",
            prometheus->warnings[0]);
    job->cut_at_start = job->from_s < from_s + 1;
    job->cut_at_end = job->to_s > to_s - 2 * job->interval_s - 2;
    return asked;
}

void gw_stored_job_free(gw_stored_job *job)
{
    gw_counters_free(&job->counters);
    gw_sheet_free(&job->findings);
}

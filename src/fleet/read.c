/* Which queries a fleet takes. Each is one pass over a metric, so one is made only if needed. */
#include "fleet/grid.h"
#include "fleet/slice.h"

#include "model/activity.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNLABELLED "{hpc_job=\"\",exported_pod=\"\"}"
#define UNLABELLED_MEMORY GW_DCGM_MEMORY UNLABELLED

/* A large fleet's answers are kept to about this many points. */
static const double POINTS_AT_ONCE = 100000;
/* GPUs that have no utilisation are looked for this many steps apart. */
static const int GLANCE_STEPS = 24;
/* Beyond this many queries for the memory of idle jobs, one for all jobs is cheaper. */
static const size_t MOST_BATCHES = 30;
/* Work before the window is looked for this far back. */
static const int EARLIER_HOURS = 24;
static const double HOUR_S = 3600;

void gw_fleet_note(gw_fleet *fleet, const char *format, ...)
{
    if (fleet->note_count == GW_MAX_FLEET_NOTES)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(fleet->notes[fleet->note_count++], sizeof fleet->notes[0], format, args);
    va_end(args);
}

void gw_fleet_free(gw_fleet *fleet)
{
    gw_names_free(&fleet->jobs);
    gw_names_free(&fleet->users);
    gw_names_free(&fleet->hosts);
    gw_names_free(&fleet->clusters);
    gw_names_free(&fleet->causes);
    free(fleet->runs);
    free(fleet->bookings);
}

static bool fill(gw_sheet *sheet, gw_prometheus *prometheus, int column, const char *function,
                 const char *selector, const char *filter)
{
    gw_aggregate query = {function, selector, filter,
                          .parts =
                              (int)fmax(gw_cell_count(sheet) / POINTS_AT_ONCE, GW_HEAVY_PARTS)};
    return gw_sheet_fill(sheet, prometheus, column, query, &sheet->grid);
}

typedef bool cell_test(const gw_series_of_fleet *series, const gw_line *line, int step);

/* How many lines have a step that passes. */
static size_t lines_where(const gw_series_of_fleet *series, cell_test *test)
{
    size_t count = 0;
    for (size_t i = 0; i < series->gauges.count; i++) {
        const gw_line *line = &series->gauges.lines[i];
        int step = line->first;
        while (step <= line->last && !test(series, line, step))
            step++;
        count += step <= line->last;
    }
    return count;
}

static bool has(const gw_series_of_fleet *series, const gw_line *line, int step, int column)
{
    return !isnan(gw_cell_at(&series->gauges, line, step, column));
}

static bool lacks_power(const gw_series_of_fleet *series, const gw_line *line, int step)
{
    return has(series, line, step, GW_COLUMN_SAMPLES) && !has(series, line, step, GW_GAUGE_POWER_W);
}

static bool lacks_util(const gw_series_of_fleet *series, const gw_line *line, int step)
{
    return !has(series, line, step, GW_COLUMN_SAMPLES) &&
           (has(series, line, step, GW_GAUGE_MEMORY_MIB) ||
            has(series, line, step, GW_GAUGE_POWER_W));
}

static bool never_has_util(const gw_series_of_fleet *series, const gw_line *line, int step)
{
    for (int other = line->first; step == line->first && other <= line->last; other++)
        if (has(series, line, other, GW_COLUMN_SAMPLES))
            return false;
    return step == line->first && lacks_util(series, line, step);
}

static bool is_used_without_job(const gw_series_of_fleet *series, const gw_line *line, int step)
{
    return gw_cell_at(&series->gauges, line, step, GW_GAUGE_MEMORY_MIB) >= GW_DESKTOP_MIB &&
           !gw_job_name_of(line->labels).text[0];
}

static bool has_only_util(const gw_series_of_fleet *series, const gw_line *line, int step)
{
    return has(series, line, step, GW_GAUGE_UTIL_PCT) &&
           !has(series, line, step, GW_GAUGE_MEMORY_MIB) && !gw_job_name_of(line->labels).text[0];
}

static bool works_without_memory(const gw_series_of_fleet *series, const gw_line *line, int step)
{
    return gw_cell_at(&series->gauges, line, step, GW_GAUGE_UTIL_PCT) > 0 &&
           !(gw_cell_at(&series->gauges, line, step, GW_GAUGE_MEMORY_MIB) >= GW_DESKTOP_MIB) &&
           !gw_job_name_of(line->labels).text[0];
}

static bool read_engine(gw_series_of_fleet *series, gw_prometheus *prometheus)
{
    gw_sheet *gauges = &series->gauges;
    gw_choice uuids = {0};
    for (size_t i = 0; i < gauges->count; i++)
        if (never_has_util(series, &gauges->lines[i], gauges->lines[i].first))
            gw_choose(&uuids, gw_text_at(gauges->lines[i].labels, "UUID"));
    return gw_read_engine(gauges, prometheus, &uuids);
}

/* Counts the samples, and finds the time that each stands for. */
static bool read_pace(gw_series_of_fleet *series, gw_prometheus *prometheus)
{
    gw_sheet *gauges = &series->gauges;
    gw_grid glances = gauges->grid;
    glances.count = (glances.count + GLANCE_STEPS - 1) / GLANCE_STEPS;
    glances.step_s *= GLANCE_STEPS;
    glances.from_s =
        gw_step_end_s(&gauges->grid, gauges->grid.count - 1) - glances.count * glances.step_s;
    gw_aggregate glance = {"avg_over_time", GW_DCGM_MEMORY,
                           .overlap_s = gauges->grid.step_s - glances.step_s};
    return fill(gauges, prometheus, GW_COLUMN_SAMPLES, "count_over_time", GW_DCGM_UTIL, NULL) &&
           (gw_is_small(gauges)
                ? fill(gauges, prometheus, GW_GAUGE_MEMORY_MIB, "avg_over_time", GW_DCGM_MEMORY,
                       NULL)
                : gw_sheet_fill(gauges, prometheus, GW_GAUGE_MEMORY_MIB, glance, &glances)) &&
           read_engine(series, prometheus) &&
           gw_find_intervals(gauges, prometheus,
                             "__name__=~\"" GW_DCGM_UTIL "|" GW_DCGM_ENGINE "\"");
}

static bool is_idle_without_memory(const gw_series_of_fleet *series, const gw_line *line)
{
    double util_pct = 0, samples = 0;
    bool lacks = false;
    for (int step = line->first; step <= line->last; step++) {
        double count = fmax(gw_cell_at(&series->gauges, line, step, GW_COLUMN_SAMPLES), 0);
        samples += count;
        util_pct += count * fmax(gw_cell_at(&series->gauges, line, step, GW_GAUGE_UTIL_PCT), 0);
        lacks |= count > 0 && !has(series, line, step, GW_GAUGE_MEMORY_MIB);
    }
    return lacks && util_pct <= GW_PAUSE_PCT * samples;
}

/* Memory only tells what kind of idle a job is. So it is asked for by job, a batch at a time. */
static bool read_idle_memory(gw_series_of_fleet *series, gw_prometheus *prometheus,
                             const char *label)
{
    gw_sheet *gauges = &series->gauges;
    gw_selector labelled = {""};
    GW_APPENDF(labelled.text, "__name__=\"" GW_DCGM_MEMORY "\",%s!=\"\"", label);
    size_t count = gauges->count;
    for (size_t next = 0, batch = 0; next < count; batch++) {
        gw_choice jobs = {.all = batch == MOST_BATCHES};
        for (; next < count && (jobs.all || strlen(jobs.values) < sizeof jobs.values * 3 / 4);
             next++) {
            const gw_line *line = &gauges->lines[next];
            if (*gw_text_at(line->labels, label) && is_idle_without_memory(series, line))
                gw_choose(&jobs, gw_text_at(line->labels, label));
        }
        if ((jobs.values[0] || jobs.all) &&
            !fill(gauges, prometheus, GW_GAUGE_MEMORY_MIB, "avg_over_time",
                  gw_selector_of(labelled.text, label, &jobs).text, NULL))
            return false;
    }
    return true;
}

/* Only the hours that lead up to the window without a break are sure to be the same job's. */
static bool take_earlier(void *context, json_t *labels, const gw_point *points, size_t count)
{
    gw_sheet *gauges = context;
    gw_line *line = gw_sheet_find(gauges, labels);
    if (!(gw_cell_at(gauges, line, 0, GW_COLUMN_SAMPLES) > 0))
        return true;
    double *most_pct = &gw_sheet_cells(gauges, line, 0)[GW_GAUGE_EARLIER_PCT];
    for (double end_s = gauges->grid.from_s; count && points[count - 1].at_s > end_s - HOUR_S / 2;
         end_s -= HOUR_S)
        *most_pct = fmax(*most_pct, points[--count].value);
    return true;
}

/* A job that worked before the window neither started late nor left its GPU unused. */
static bool read_earlier(gw_sheet *gauges, gw_prometheus *prometheus, const char *label)
{
    gw_choice jobs = {0};
    for (const gw_line *line = gauges->lines; line < gauges->lines + gauges->count; line++) {
        const char *job = gw_text_at(line->labels, label);
        if (*job && gw_cell_at(gauges, line, 0, GW_GAUGE_UTIL_PCT) <= GW_PAUSE_PCT &&
            strstr(gw_job_name_of(line->labels).text, job))
            gw_choose(&jobs, job);
    }
    gw_selector labelled = {""};
    GW_APPENDF(labelled.text, "__name__=\"" GW_DCGM_UTIL "\",%s!=\"\"", label);
    gw_selector selector = gw_selector_of(labelled.text, label, &jobs);
    gw_grid earlier = {gauges->grid.from_s - EARLIER_HOURS * HOUR_S, HOUR_S, EARLIER_HOURS};
    return !jobs.values[0] ||
           gw_query_steps(prometheus, (gw_aggregate){"avg_over_time", .selector = selector.text},
                          &earlier, (gw_receiver){take_earlier, gauges}) ||
           prometheus->too_much;
}

static bool read_rest_of_util(gw_series_of_fleet *series, gw_prometheus *prometheus)
{
    gw_sheet *gauges = &series->gauges;
    bool put_off = series->util_put_off;
    series->util_put_off = false;
    return (!put_off ||
            fill(gauges, prometheus, GW_GAUGE_UTIL_PCT, "avg_over_time", GW_DCGM_UTIL, NULL)) &&
           read_earlier(gauges, prometheus, "hpc_job") &&
           read_earlier(gauges, prometheus, "exported_pod") &&
           read_earlier(gauges, prometheus, "pod");
}

/* What only the time that serve has not judged needs. */
static bool read_details(gw_series_of_fleet *series, gw_prometheus *prometheus)
{
    gw_sheet *gauges = &series->gauges;
    const char *unlabelled = UNLABELLED_MEMORY;
    return read_rest_of_util(series, prometheus) &&
           read_idle_memory(series, prometheus, "hpc_job") &&
           read_idle_memory(series, prometheus, "exported_pod") &&
           fill(gauges, prometheus, GW_GAUGE_POWER_W, "avg_over_time", GW_DCGM_POWER, NULL) &&
           fill(gauges, prometheus, GW_GAUGE_SM, "avg_over_time", GW_DCGM_SM, NULL) &&
           (!lines_where(series, works_without_memory) ||
            fill(gauges, prometheus, GW_GAUGE_MOST_PCT, "max_over_time", GW_DCGM_UTIL UNLABELLED,
                 NULL)) &&
           (!lines_where(series, lacks_power) ||
            fill(gauges, prometheus, GW_GAUGE_JOULES, "increase", GW_DCGM_ENERGY, " / 1000")) &&
           (!lines_where(series, is_used_without_job) ||
            (fill(gauges, prometheus, GW_GAUGE_LEAST_MIB, "min_over_time", unlabelled, NULL) &&
             fill(gauges, prometheus, GW_GAUGE_MOST_MIB, "max_over_time", unlabelled, NULL)));
}

static void free_series(gw_series_of_fleet *series)
{
    gw_sheet_free(&series->gauges);
    gw_sheet_free(&series->served);
    gw_counters_free(&series->counters);
}

static bool count_samples(gw_series_of_fleet *series, gw_prometheus *prometheus, gw_grid grid)
{
    free_series(series);
    *series = (gw_series_of_fleet){{.grid = grid, .columns = GW_GAUGE_COLUMNS},
                                   {.grid = grid, .columns = GW_PACE_COLUMNS},
                                   .counters = gw_counters_over(&grid)};
    return read_pace(series, prometheus);
}

static bool read_series(gw_series_of_fleet *series, gw_prometheus *prometheus, double from_s,
                        double to_s)
{
    gw_sheet *gauges = &series->gauges;
    bool counted = count_samples(series, prometheus, gw_first_grid(from_s, to_s));
    /* One step's samples of one series can pass the server's limit too. */
    gw_grid grid = gauges->grid;
    if ((!counted && !prometheus->too_much) || !gw_second_grid(gauges, counted, prometheus, &grid))
        return false;
    if (grid.step_s != gauges->grid.step_s)
        counted = count_samples(series, prometheus, grid);
    if (!counted || !gw_read_served(&series->served, &series->counters, prometheus, ""))
        return false;
    series->util_put_off = series->counters.seconds.count;
    return fill(gauges, prometheus, GW_GAUGE_UTIL_PCT, "avg_over_time",
                series->util_put_off ? GW_DCGM_UTIL UNLABELLED : GW_DCGM_UTIL, NULL) &&
           fill(gauges, prometheus, GW_GAUGE_MEMORY_MIB, "avg_over_time", UNLABELLED_MEMORY, NULL);
}

static bool any_gauged(const gw_slices *slices)
{
    for (size_t i = 0; i < slices->count; i++)
        if (slices->items[i].kind == GW_SLICE_GAUGED)
            return true;
    return false;
}

static void note_gaps(gw_fleet *fleet, const gw_series_of_fleet *series, const gw_slices *slices,
                      const gw_prometheus *prometheus)
{
    fleet->partial = prometheus->warning_count;
    if (!series->counters.seconds.count && lines_where(series, never_has_util))
        gw_fleet_note(fleet, "GPUs with neither " GW_DCGM_UTIL " nor " GW_DCGM_ENGINE
                             " are left out. Under MIG, dcgm-exporter gives only the second.");
    if (fleet->free_gpu_s > 0 && lines_where(series, has_only_util))
        gw_fleet_note(fleet, "Without a job label or " GW_DCGM_MEMORY ", an idle GPU counts as "
                             "free, though a job may have held it.");
    if (slices->shared_count)
        gw_fleet_note(fleet,
                      "%zu GPU%s had two jobs or more at once. They divide that time evenly, and "
                      "its utilisation is theirs together.",
                      slices->shared_count, gw_plural((double)slices->shared_count));
}

static bool fail_as_empty(const gw_series_of_fleet *series, gw_prometheus *prometheus,
                          double from_s, double to_s)
{
    const char *what = !series->gauges.count                 ? "no GPU metrics"
                       : lines_where(series, never_has_util) ? "no GPU utilisation"
                                                             : "too few samples of GPUs";
    return gw_fail(prometheus->error,
                   "%s has %s from %s to %s%s%s. It must scrape dcgm-exporter (" GW_DCGM_UTIL
                   ", or " GW_DCGM_ENGINE
                   " under MIG) or `gpuwhy serve`; --since looks further back",
                   gw_client_name(prometheus->client), what, gw_local_time(from_s).text,
                   gw_local_time(to_s).text, prometheus->warning_count ? ", and warns: " : "",
                   prometheus->warnings[0]);
}

bool gw_fleet_read(gw_fleet *fleet, gw_prometheus *prometheus, double from_s, double to_s)
{
    gw_series_of_fleet series = {0};
    gw_slices slices = {0};
    bool read = read_series(&series, prometheus, from_s, to_s);
    fleet->from_s = from_s;
    fleet->to_s = to_s;
    fleet->grid = series.gauges.grid;
    bool fits = !read || gw_cut_slices(fleet, &series, &slices);
    if (read && fits && any_gauged(&slices)) {
        read = read_details(&series, prometheus);
        fits = !read || gw_cut_slices(fleet, &series, &slices);
    }
    if (read && !(fits && gw_judge_slices(fleet, &series, &slices)))
        read = gw_fail(prometheus->error, "out of memory");
    if (read && !slices.count && fleet->free_gpu_s <= 0)
        read = fail_as_empty(&series, prometheus, from_s, to_s);
    note_gaps(fleet, &series, &slices, prometheus);
    free(slices.items);
    free_series(&series);
    return read;
}

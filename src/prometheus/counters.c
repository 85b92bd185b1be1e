/* increase() would miss what a series had gained by its first sample, and guess at its ends. So the
 * server gives each step's last value, and the few steps that this leaves in doubt are read raw. */
#include "prometheus/counters.h"

#include <string.h>

/* Prometheus's own look-back, doubled: a series that is silent for longer may be another job's. */
static const double SILENCE_S = 600;
/* What a counter may hold, for each GPU, beyond the time for which its job has been scraped. */
static const double HEAD_START_S = 300;
static const double MOST_GPUS_OF_A_HOST = 16;

static gw_name tenure_key(const json_t *labels)
{
    gw_name key = gw_host_of(labels), job = gw_job_name_of(labels);
    GW_APPENDF(key.text, "\n%s\n%s", job.text,
               *gw_text_at(labels, "command") || !job.text[0] ? gw_text_at(labels, "user") : "");
    return key;
}

static gw_name counter_key(const json_t *labels)
{
    gw_name key = tenure_key(labels);
    GW_APPENDF(key.text, "\n%s\n%s\n%s\n%s", gw_text_at(labels, "cause"),
               gw_text_at(labels, "user"), gw_text_at(labels, "container"),
               gw_text_at(labels, "exported_container"));
    return key;
}

gw_counters gw_counters_over(const gw_grid *grid)
{
    gw_sheet counter = {.grid = *grid, .columns = GW_COUNTER_COLUMNS, .key_of = counter_key};
    gw_sheet tenures = {.grid = *grid, .columns = GW_TENURE_COLUMNS, .key_of = tenure_key};
    return (gw_counters){counter, counter, tenures};
}

static bool fetch(gw_sheet *sheet, gw_prometheus *prometheus, const char *matchers,
                  bool with_resets)
{
    const gw_grid *grid = &sheet->grid;
    gw_selector selector = gw_selector_of(matchers, NULL, &(gw_choice){0});
    gw_aggregate last = {"last_over_time", selector.text, .parts = GW_HEAVY_PARTS};
    gw_aggregate resets = {"resets", selector.text, " > 0", fmin(grid->step_s, SILENCE_S / 2),
                           GW_HEAVY_PARTS};
    return gw_sheet_fill(sheet, prometheus, GW_COUNTER_LAST, last, grid) &&
           (!sheet->count ||
            (gw_sheet_fill(sheet, prometheus, GW_COUNTER_LAST, last,
                           &(gw_grid){grid->from_s - SILENCE_S, SILENCE_S, 1}) &&
             (!with_resets || gw_sheet_fill(sheet, prometheus, GW_COUNTER_RESETS, resets, grid))));
}

static bool add(gw_counters *counters, gw_line *tenure, int step, int column, double value)
{
    double *cells = gw_sheet_cells(&counters->tenures, tenure, step);
    if (cells)
        cells[column] = fmax(cells[column], 0) + value;
    return cells;
}

static bool note_openings(gw_counters *counters)
{
    const gw_sheet *sheet = &counters->seconds;
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        gw_line *tenure = gw_sheet_line(&counters->tenures, line->labels);
        for (int step = line->first; step <= line->last; step++) {
            double last = gw_cell_at(sheet, line, step, GW_COUNTER_LAST);
            if (!isnan(last) &&
                (!add(counters, tenure, step, GW_TENURE_COUNTED, 1) ||
                 !add(counters, tenure, step, GW_TENURE_RESETS,
                      gw_cell_at(sheet, line, step, GW_COUNTER_RESETS) > 0) ||
                 !add(counters, tenure, step, GW_TENURE_OPENING_S, step == line->first ? last : 0)))
                return false;
        }
    }
    return true;
}

/* Does a line's first value hold time from before anybody scraped it? */
static bool began_unseen(const gw_counters *counters, const gw_line *line)
{
    const gw_sheet *tenures = &counters->tenures;
    const gw_line *tenure = gw_sheet_find(tenures, line->labels);
    int step = line->first;
    for (int before = tenure ? tenure->first : step; before < step; before++)
        if (gw_cell_at(tenures, tenure, before, GW_TENURE_COUNTED) > 0)
            return false;
    double gpus = gw_cell_at(tenures, tenure, step, GW_TENURE_GPUS);
    double seen_s = gw_cell_at(tenures, tenure, step, GW_TENURE_SEEN_S);
    double most_s = gpus > 0 ? seen_s + gpus * HEAD_START_S
                             : MOST_GPUS_OF_A_HOST * (tenures->grid.step_s + HEAD_START_S);
    return gw_cell_at(tenures, tenure, step, GW_TENURE_OPENING_S) > most_s;
}

static int step_before(const gw_sheet *sheet, const gw_line *line, int step)
{
    while (--step >= line->first && isnan(gw_cell_at(sheet, line, step, GW_COUNTER_LAST)))
        continue;
    return step;
}

static bool in_doubt(const gw_counters *counters, const gw_sheet *sheet, const gw_line *line,
                     int step)
{
    if (isnan(gw_cell_at(sheet, line, step, GW_COUNTER_LAST)))
        return false;
    /* A job's counters are reset together. */
    const gw_sheet *tenures = &counters->tenures;
    if (gw_cell_at(tenures, gw_sheet_find(tenures, line->labels), step, GW_TENURE_RESETS) > 0)
        return true;
    if (step == line->first)
        return began_unseen(counters, line);
    return (step - 1 - step_before(sheet, line, step)) * sheet->grid.step_s >= SILENCE_S;
}

typedef struct {
    gw_sheet *sheet;
    int step;
} refining;

/* Of two replicas, the one with more samples counts. */
static bool take_samples(void *context, json_t *labels, const gw_point *points, size_t count)
{
    const refining *refine = context;
    gw_line *line = gw_sheet_find(refine->sheet, labels);
    if (isnan(gw_cell_at(refine->sheet, line, refine->step, GW_COUNTER_LAST)))
        return true;
    double *cells = gw_sheet_cells(refine->sheet, line, refine->step);
    if (cells[GW_COUNTER_SAMPLES] >= (double)count)
        return true;
    cells[GW_COUNTER_SAMPLES] = (double)count;
    cells[GW_COUNTER_FIRST] = points[0].value;
    cells[GW_COUNTER_LAST] = points[count - 1].value;
    cells[GW_COUNTER_WITHIN] = 0;
    for (size_t i = 1; i < count; i++) {
        double value = points[i].value, before = points[i - 1].value;
        cells[GW_COUNTER_WITHIN] += value >= before ? value - before : value;
    }
    return true;
}

static bool refine(const gw_counters *counters, gw_sheet *sheet, gw_prometheus *prometheus,
                   const char *matchers)
{
    for (int step = 0; step < sheet->grid.count; step++) {
        gw_choice hosts = {0};
        for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++)
            if (in_doubt(counters, sheet, line, step))
                gw_choose(&hosts, gw_text_at(line->labels, "Hostname"));
        double to_s = gw_step_end_s(&sheet->grid, step);
        if (hosts.values[0] &&
            !gw_query_samples(prometheus, gw_selector_of(matchers, "Hostname", &hosts).text,
                              to_s - sheet->grid.step_s, to_s,
                              (gw_receiver){take_samples, &(refining){sheet, step}}))
            return false;
    }
    return true;
}

static void work_out_gains(const gw_counters *counters, const gw_sheet *sheet, gw_line *line)
{
    double before = gw_cell_at(sheet, line, -1, GW_COUNTER_LAST);
    for (int step = GW_MAX(line->first, 0); step <= line->last; step++) {
        double *cells = gw_sheet_cells(sheet, line, step), last = cells[GW_COUNTER_LAST];
        if (isnan(last))
            continue;
        bool raw = cells[GW_COUNTER_SAMPLES] > 0;
        double first = raw ? cells[GW_COUNTER_FIRST] : last;
        double within = raw ? cells[GW_COUNTER_WITHIN] : 0;
        if (isnan(before))
            cells[GW_COUNTER_GAIN] = within + (began_unseen(counters, line) ? 0 : first);
        else
            cells[GW_COUNTER_GAIN] = within + (first >= before ? first - before : first);
        cells[GW_COUNTER_RESUMES] = first >= before && within <= (last - first) * (1 + 1e-9);
        before = last;
    }
}

static bool add_up(gw_counters *counters, const gw_sheet *sheet, int column)
{
    for (gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++) {
        gw_line *tenure = gw_sheet_line(&counters->tenures, line->labels);
        work_out_gains(counters, sheet, line);
        for (int step = GW_MAX(line->first, 0); step <= line->last; step++) {
            const double *cells = gw_sheet_cells(sheet, line, step);
            if (isnan(cells[GW_COUNTER_GAIN]))
                continue;
            if (!add(counters, tenure, step, column, cells[GW_COUNTER_GAIN]))
                return false;
            for (int since = step_before(sheet, line, step) + 1;
                 column == GW_TENURE_GAIN_S && cells[GW_COUNTER_RESUMES] > 0 && since <= step;
                 since++)
                add(counters, tenure, since, GW_TENURE_UNBROKEN, 1);
        }
    }
    return true;
}

/* serve books idle time only once it has a verdict, which may be steps after its energy. */
static void carry_energy(const gw_sheet *tenures, gw_line *line)
{
    double waiting = 0;
    for (int step = line->first; step <= line->last; step++) {
        double *cells = gw_sheet_cells(tenures, line, step);
        if (!(cells[GW_TENURE_GAIN_S] > 0)) {
            waiting += fmax(cells[GW_TENURE_JOULES], 0);
        } else if (!isnan(cells[GW_TENURE_JOULES])) {
            cells[GW_TENURE_JOULES] += waiting;
            waiting = 0;
        }
    }
}

static bool read_one(gw_counters *counters, gw_sheet *sheet, gw_prometheus *prometheus,
                     const char *metric, const char *matchers)
{
    bool seconds = sheet == &counters->seconds;
    gw_selector all = {""};
    GW_APPENDF(all.text, "__name__=\"%s\"%s", metric, matchers);
    return fetch(sheet, prometheus, all.text, seconds) &&
           (!seconds || note_openings(counters) || gw_fail(prometheus->error, "out of memory")) &&
           refine(counters, sheet, prometheus, all.text) &&
           (add_up(counters, sheet, seconds ? GW_TENURE_GAIN_S : GW_TENURE_JOULES) ||
            gw_fail(prometheus->error, "out of memory"));
}

bool gw_counters_read(gw_counters *counters, gw_prometheus *prometheus, const char *matchers)
{
    if (!read_one(counters, &counters->seconds, prometheus, GW_SERVE_SECONDS, matchers) ||
        (counters->seconds.count &&
         !read_one(counters, &counters->joules, prometheus, GW_SERVE_JOULES, matchers)))
        return false;
    for (size_t i = 0; i < counters->tenures.count; i++)
        carry_energy(&counters->tenures, &counters->tenures.lines[i]);
    return true;
}

void gw_counters_free(gw_counters *counters)
{
    gw_sheet_free(&counters->seconds);
    gw_sheet_free(&counters->joules);
    gw_sheet_free(&counters->tenures);
}

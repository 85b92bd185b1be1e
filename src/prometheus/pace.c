#include "prometheus/pace.h"

#include <stdlib.h>

/* The first look is at about this many samples of a series; the second at a step and this much. */
static const double GLANCE_SAMPLES = 8, WIDE_MARGIN_S = 1800;
/* A target that has shown no two samples in this many wide looks is left out. */
static const int MOST_TRIES = 3;

typedef struct {
    double most;    /* samples of one series */
    double through; /* of one that neither begins nor ends here */
    double interval_s;
} target_step;

typedef struct {
    const char *instance;
    double interval_s, proved_count; /* the last found, and `through` at that time */
    double found_s;
    size_t found_from; /* samples */
    bool wanted;
    int tries;
} target;

typedef struct {
    gw_sheet *sheet;
    gw_names names;
    int *of_line;
    target *targets;
    target_step *steps;
} survey;

static target_step *step_of(const survey *all, size_t number, int step)
{
    return &all->steps[number * (size_t)all->sheet->grid.count + (size_t)step];
}

static bool count_by_target(survey *all)
{
    const gw_sheet *sheet = all->sheet;
    for (size_t i = 0; i < sheet->count; i++)
        if ((all->of_line[i] =
                 gw_name_number(&all->names, gw_target_of(sheet->lines[i].labels).text)) < 0)
            return false;
    size_t count = gw_name_count(&all->names) + 1;
    all->targets = calloc(count, sizeof(target));
    all->steps = calloc(count * (size_t)sheet->grid.count, sizeof(target_step));
    for (size_t i = 0; all->targets && all->steps && i < sheet->count; i++) {
        const gw_line *line = &sheet->lines[i];
        all->targets[all->of_line[i]].instance = gw_text_at(line->labels, "instance");
        for (int step = GW_MAX(line->first, 0); step <= line->last; step++) {
            target_step *at = step_of(all, (size_t)all->of_line[i], step);
            double samples = gw_cell_at(sheet, line, step, GW_COLUMN_SAMPLES);
            at->most = fmax(at->most, samples);
            if (step > line->first && step < line->last)
                at->through = fmax(at->through, samples);
        }
    }
    return all->targets && all->steps;
}

/* Too many samples, or steadily too few, mean that the interval was changed. */
static bool wants_a_look(const survey *all, size_t number, int step)
{
    const gw_grid *grid = &all->sheet->grid;
    const target *one = &all->targets[number];
    const target_step *now = step_of(all, number, step);
    if (one->interval_s <= 0)
        return now->most > 0 && one->tries < MOST_TRIES;
    double expected = grid->step_s / one->interval_s;
    if (fabs(now->through - one->proved_count) <= 1 && now->through >= now->most)
        return false;
    return now->most > 1.05 * expected + 1 ||
           (now->through > 0 && now->through < 0.9 * expected - 1 && step + 1 < grid->count &&
            fabs(now->through - now[1].through) <= 1);
}

static bool take_samples(void *context, json_t *labels, const gw_point *points, size_t count)
{
    survey *all = context;
    int number = gw_name_find(&all->names, gw_target_of(labels).text);
    target *one = number < 0 ? NULL : &all->targets[number];
    if (one && one->wanted && count > one->found_from) {
        one->found_from = count;
        one->found_s = gw_interval_s(points, count);
    }
    return true;
}

static bool look(survey *all, gw_prometheus *prometheus, const char *matchers, int step, bool wide)
{
    const gw_grid *grid = &all->sheet->grid;
    gw_choice instances = {0};
    double most = 0;
    for (size_t i = 0; i < gw_name_count(&all->names); i++) {
        target *one = &all->targets[i];
        if (!one->wanted || (double)one->found_from >= GLANCE_SAMPLES / 2)
            continue;
        gw_choose(&instances, one->instance);
        most = fmax(most, step_of(all, i, step)->most);
        one->tries += wide;
    }
    if (most <= 0)
        return true;
    double to_s = gw_step_end_s(grid, step), length_s = grid->step_s * GLANCE_SAMPLES / most;
    if (wide) {
        double margin_s = most >= GLANCE_SAMPLES ? 0 : WIDE_MARGIN_S;
        to_s += margin_s;
        length_s = grid->step_s + 2 * margin_s;
    }
    return gw_query_samples(prometheus, gw_selector_of(matchers, "instance", &instances).text,
                            to_s - length_s, to_s, (gw_receiver){take_samples, all});
}

static void adopt(survey *all, size_t number, int step)
{
    target *one = &all->targets[number];
    target_step *now = step_of(all, number, step);
    if (one->wanted && one->found_s > 0) {
        /* The step before may hold the change, and so some of each interval. */
        double mean_s = step && now[-1].through > 0 ? all->sheet->grid.step_s / now[-1].through : 0;
        if (one->interval_s > 0 && (mean_s - one->interval_s) * (mean_s - one->found_s) < 0)
            now[-1].interval_s = mean_s;
        for (int before = 1; one->interval_s <= 0 && before <= step; before++)
            now[-before].interval_s = one->found_s;
        one->interval_s = one->found_s;
        one->proved_count = now->through;
    }
    now->interval_s = one->interval_s;
}

static bool walk(survey *all, gw_prometheus *prometheus, const char *matchers)
{
    size_t count = gw_name_count(&all->names);
    for (int step = 0; step < all->sheet->grid.count; step++) {
        for (size_t i = 0; i < count; i++) {
            all->targets[i].wanted = wants_a_look(all, i, step);
            all->targets[i].found_s = 0;
            all->targets[i].found_from = 0;
        }
        if (!look(all, prometheus, matchers, step, false) ||
            !look(all, prometheus, matchers, step, true))
            return false;
        for (size_t i = 0; i < count; i++)
            adopt(all, i, step);
    }
    return true;
}

bool gw_find_intervals(gw_sheet *sheet, gw_prometheus *prometheus, const char *matchers)
{
    survey all = {.sheet = sheet, .of_line = calloc(sheet->count + 1, sizeof(int))};
    bool counted = all.of_line && count_by_target(&all);
    if (!counted)
        gw_fail(prometheus->error, "out of memory");
    bool found = counted && walk(&all, prometheus, matchers);
    for (size_t i = 0; found && i < sheet->count; i++)
        for (int step = GW_MAX(sheet->lines[i].first, 0); step <= sheet->lines[i].last; step++)
            gw_sheet_cells(sheet, &sheet->lines[i], step)[GW_COLUMN_INTERVAL_S] =
                step_of(&all, (size_t)all.of_line[i], step)->interval_s;
    gw_names_free(&all.names);
    free(all.of_line);
    free(all.targets);
    free(all.steps);
    return found;
}

double gw_sampled_s(const gw_sheet *sheet, const gw_line *line, int step)
{
    double interval_s = gw_cell_at(sheet, line, step, GW_COLUMN_INTERVAL_S);
    double samples = gw_cell_at(sheet, line, step, GW_COLUMN_SAMPLES);
    return samples > 0 && interval_s > 0
               ? interval_s * fmin(samples, ceil(sheet->grid.step_s / interval_s))
               : 0;
}

bool gw_read_served(gw_sheet *gpus, gw_counters *counters, gw_prometheus *prometheus,
                    const char *matchers)
{
    gw_selector all = {""};
    GW_APPENDF(all.text, "__name__=\"%s\"%s", GW_SERVE_GPUS, matchers);
    gw_selector selector = gw_selector_of(all.text, NULL, &(gw_choice){0});
    gw_aggregate count = {"count_over_time", selector.text,
                          .parts = *matchers ? 0 : GW_HEAVY_PARTS};
    if (!gw_sheet_fill(gpus, prometheus, GW_COLUMN_SAMPLES, count, &gpus->grid) ||
        !gw_find_intervals(gpus, prometheus, all.text))
        return false;
    gw_sheet *tenures = &counters->tenures;
    for (const gw_line *line = gpus->lines; line < gpus->lines + gpus->count; line++) {
        gw_line *tenure = gw_sheet_line(tenures, line->labels);
        for (int step = line->last; step >= GW_MAX(line->first, 0); step--) {
            double *cells = gw_sheet_cells(tenures, tenure, step);
            if (!cells)
                return gw_fail(prometheus->error, "out of memory");
            double seen_s = gw_sampled_s(gpus, line, step);
            cells[GW_TENURE_SEEN_S] = fmax(cells[GW_TENURE_SEEN_S], 0) + seen_s;
            cells[GW_TENURE_GPUS] = fmax(cells[GW_TENURE_GPUS], 0) + (seen_s > 0);
        }
    }
    return gw_counters_read(counters, prometheus, matchers);
}

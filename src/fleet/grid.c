#include "fleet/grid.h"

#include "prometheus/pace.h"

/* A week goes by the hour. A small fleet can afford five minutes. */
static const double STEPS = 168, FINER = 12, FEW_CELLS = 20000, SHORTEST_STEP_S = 15;
/* Two sources' claims on a GPU can be compared only in a step that holds several scrapes. */
static const double FEWEST_SCRAPES = 10;

/* Where it can be had, each step holds a whole number of scrapes. */
static gw_grid grid_over(double from_s, double to_s, double steps, double interval_s)
{
    double shortest_s = fmax(SHORTEST_STEP_S, FEWEST_SCRAPES * interval_s);
    int count = (int)fmax(fmin(steps, floor((to_s - from_s) / shortest_s)), 1);
    for (int fewer = count; interval_s > 0 && fewer > count / 2; fewer--) {
        if (fabs(remainder((to_s - from_s) / fewer, interval_s)) < 0.01 * interval_s) {
            count = fewer;
            break;
        }
    }
    double step_s = floor(1000 * (to_s - from_s) / count) / 1000;
    return (gw_grid){to_s - count * step_s, step_s, count};
}

double gw_cell_count(const gw_sheet *sheet)
{
    double cells = 0;
    for (size_t i = 0; i < sheet->count; i++)
        cells += sheet->lines[i].last - sheet->lines[i].first + 1;
    return cells;
}

static double longest_interval_s(const gw_sheet *sheet)
{
    double longest_s = 0;
    for (const gw_line *line = sheet->lines; line < sheet->lines + sheet->count; line++)
        longest_s = fmax(longest_s, gw_cell_at(sheet, line, line->last, GW_COLUMN_INTERVAL_S));
    return longest_s;
}

typedef struct {
    const gw_grid *grid;
    int first, last;
} extent;

static bool widen(void *context, json_t *labels, const gw_point *points, size_t count)
{
    extent *data = context;
    double half_s = data->grid->step_s / 2;
    (void)labels;
    data->first = GW_MIN(data->first, gw_step_at(data->grid, points[0].at_s - half_s));
    data->last = GW_MAX(data->last, gw_step_at(data->grid, points[count - 1].at_s - half_s));
    return true;
}

/* A small fleet's steps are spent on the part of the window that has data, so that an hour's data
 * is judged alike under any --since. */
static bool refine_grid(const gw_sheet *gauges, gw_prometheus *prometheus, gw_grid *grid)
{
    extent data = {&gauges->grid, gauges->grid.count - 1, 0};
    for (const gw_line *line = gauges->lines; line < gauges->lines + gauges->count; line++) {
        data.first = GW_MIN(data.first, line->first);
        data.last = GW_MAX(data.last, line->last);
    }
    gw_aggregate served = {"count_over_time", .selector = GW_SERVE_SECONDS};
    if (2 * (data.last - data.first + 1) > gauges->grid.count)
        return true;
    if (!gw_query_steps(prometheus, served, &gauges->grid, (gw_receiver){widen, &data}))
        return prometheus->too_much;
    double used = data.last - data.first + 1, length_s = used * gauges->grid.step_s;
    double steps = FINER * fmin(STEPS, used * FEW_CELLS / gw_cell_count(gauges));
    double interval_s = fmax(longest_interval_s(gauges), 0.001);
    double step_s = interval_s * ceil(fmax(fmax(length_s / steps, SHORTEST_STEP_S) / interval_s,
                                           FEWEST_SCRAPES));
    int count = (int)ceil(length_s / step_s);
    double from_s = fmin(gw_step_end_s(&gauges->grid, data.first - 1),
                         gw_step_end_s(grid, grid->count - 1) - count * step_s);
    if (step_s < grid->step_s / 2 && from_s >= grid->from_s - 1)
        *grid = (gw_grid){from_s, step_s, count};
    return true;
}

bool gw_is_small(const gw_sheet *sheet)
{
    return gw_cell_count(sheet) < FEW_CELLS;
}

gw_grid gw_first_grid(double from_s, double to_s)
{
    return grid_over(from_s, to_s, STEPS, 0);
}

bool gw_second_grid(const gw_sheet *gauges, bool counted, gw_prometheus *prometheus, gw_grid *grid)
{
    double from_s = round(grid->from_s), to_s = gw_step_end_s(grid, grid->count - 1);
    double interval_s = longest_interval_s(gauges);
    bool finer = !counted || (gauges->count && gw_is_small(gauges));
    if (finer || grid->step_s < FEWEST_SCRAPES * interval_s)
        *grid = grid_over(from_s, to_s, finer ? STEPS * FINER : STEPS, interval_s);
    return !counted || !finer || refine_grid(gauges, prometheus, grid);
}

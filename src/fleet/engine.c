/* Graphics-engine activity, for GPUs and MIG instances that have no utilisation. */
#include "fleet/slice.h"

typedef struct {
    gw_sheet *gauges;
    int column;
} standing_in;

/* Graphics-engine activity takes the place of utilisation, in steps that have none. The
 * count comes first, and marks those with a utilisation below zero. */
static bool take_engine(void *context, json_t *labels, const gw_point *points, size_t count)
{
    const standing_in *fill = context;
    const gw_grid *grid = &fill->gauges->grid;
    gw_line *line = gw_sheet_line(fill->gauges, labels);
    for (size_t i = count; i-- > 0;) {
        int step = gw_step_at(grid, points[i].at_s - grid->step_s / 2);
        double *cells =
            gw_sheet_cells(fill->gauges, line, GW_MIN(GW_MAX(step, 0), grid->count - 1));
        if (!cells)
            return false;
        if (fill->column == GW_COLUMN_SAMPLES && isnan(cells[GW_COLUMN_SAMPLES])) {
            cells[GW_COLUMN_SAMPLES] = points[i].value;
            cells[GW_GAUGE_UTIL_PCT] = -1;
        } else if (fill->column == GW_GAUGE_UTIL_PCT && cells[GW_GAUGE_UTIL_PCT] < 0) {
            cells[GW_GAUGE_UTIL_PCT] = 100 * points[i].value;
        }
    }
    return true;
}

bool gw_read_engine(gw_sheet *gauges, gw_prometheus *prometheus, const gw_choice *uuids)
{
    bool others_too = uuids->values[0] || !gauges->count;
    gw_selector selector =
        gw_selector_of(others_too ? "__name__=\"" GW_DCGM_ENGINE "\""
                                  : "__name__=\"" GW_DCGM_ENGINE "\",GPU_I_ID!=\"\"",
                       "UUID", uuids);
    gw_aggregate count = {"count_over_time", selector.text, .parts = GW_HEAVY_PARTS};
    gw_aggregate mean = {"avg_over_time", selector.text, .parts = GW_HEAVY_PARTS};
    return gw_query_steps(prometheus, count, &gauges->grid,
                          (gw_receiver){take_engine, &(standing_in){gauges, GW_COLUMN_SAMPLES}}) &&
           gw_query_steps(prometheus, mean, &gauges->grid,
                          (gw_receiver){take_engine, &(standing_in){gauges, GW_GAUGE_UTIL_PCT}});
}

#include "import/row.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void gw_row_clear(gw_log_row *row)
{
    /* A value means nothing without its bit, and the values are most of a row. */
    memset(row, 0, offsetof(gw_log_row, text));
    /* In small pieces, the compiler writes plain stores, which are several times as fast. */
    for (size_t i = 0; i < GW_TEXT_COUNT; i++)
        row->text[i] = (gw_cell){"", 0};
    memset(&row->readings, 0, offsetof(gw_readings, value));
    row->index = row->minor = row->pid = row->gpu_count = row->serial = -1;
}

double gw_unit_scale(gw_cell unit, gw_metric metric)
{
    static const struct {
        const char *given, *own;
        double scale;
    } units[] = {
        {"MB", "MiB", 1},     {"GiB", "MiB", 1024},          {"GB", "MiB", 1024},
        {"MB/s", "MiB/s", 1}, {"KB/s", "MiB/s", 1.0 / 1024}, {"x", "", 1},
    };
    const char *own = gw_metrics[metric].unit;
    for (size_t i = 0; i < GW_COUNT(units); i++)
        if (gw_cell_is(unit, units[i].given) && strcmp(own, units[i].own) == 0)
            return units[i].scale;
    return gw_cell_is(unit, own);
}

static bool read_metric(const gw_column *column, gw_cell cell, gw_readings *readings,
                        bool *has_unit)
{
    gw_metric metric = column->which;
    const gw_metric_info *info = &gw_metrics[metric];
    double value, scale = column->scale;
    gw_cell unit = cell;
    if (!gw_cell_number(&unit, info->unit[0] == 'M' && info->per_unit == 1 && scale == 1, &value)) {
        gw_reason reason = gw_cell_missing(cell);
        if (!gw_has(readings, metric))
            gw_unset(readings, metric, reason);
        return reason != GW_NOT_READ;
    }
    *has_unit = unit.size > 0;
    if (unit.size) {
        size_t same = 0;
        while (same < unit.size && unit.at[same] == info->unit[same])
            same++;
        scale = same == unit.size && !info->unit[same] ? 1 : gw_unit_scale(unit, metric);
    } else if (scale == 100 && value > 1 && value < 1.1) {
        value = 1; /* a ratio of two counters that were not read at once */
    }
    if (scale == 0 || value * scale > info->max)
        return false;
    if (!gw_has(readings, metric))
        gw_set(readings, metric, value * scale);
    return true;
}

static bool read_integer(gw_cell cell, int *integer)
{
    double value;
    gw_cell rest = cell;
    if (!gw_cell_number(&rest, true, &value))
        return gw_cell_missing(cell) != GW_NOT_READ;
    if (rest.size || value > INT32_MAX)
        return false;
    *integer = (int)value;
    return *integer == value;
}

static void read_reasons(const gw_column *column, gw_cell cell, gw_readings *readings)
{
    uint32_t bits = 0;
    double value;
    if (column->kind == GW_COLUMN_REASONS) {
        char text[24], *end;
        gw_copy_cell(text, sizeof text, cell);
        bits = (uint32_t)strtoull(text, &end, strchr(text, 'x') ? 16 : 10);
        if (!isdigit((unsigned char)text[0]) || (*end && strcmp(end, ".0") != 0))
            return;
    } else if (gw_cell_is(cell, "Active")) {
        bits = (uint32_t)column->which;
    } else if (gw_cell_number(&cell, false, &value)) {
        bits = value * column->scale >= 1 ? (uint32_t)column->which : 0;
    } else if (!gw_cell_is(cell, "Not Active")) {
        return;
    }
    gw_set(readings, GW_CLOCK_REASONS, bits | (uint32_t)gw_value_or(readings, GW_CLOCK_REASONS, 0));
}

static bool read_time(const gw_column *column, gw_cell cell, gw_clock *clock, gw_log_row *row)
{
    if (row->has_time && column->kind != GW_COLUMN_TIME)
        return true;
    if (column->kind == GW_COLUMN_ELAPSED) {
        if (gw_cell_number(&cell, false, &row->time_s))
            row->has_time = GW_TIME_ELAPSED;
        return true;
    }
    if (!gw_clock_read(clock, cell))
        return column->kind == GW_COLUMN_MAYBE_TIME;
    row->has_time = clock->kind;
    row->time_s = clock->now_s;
    return true;
}

static bool read_cell(const gw_column *column, gw_cell cell, gw_clock *clock, gw_log_row *row,
                      bool *has_unit)
{
    switch (column->kind) {
    case GW_COLUMN_METRIC:
        return read_metric(column, cell, &row->readings, has_unit);
    case GW_COLUMN_TIME:
    case GW_COLUMN_MAYBE_TIME:
    case GW_COLUMN_ELAPSED:
        return read_time(column, cell, clock, row);
    case GW_COLUMN_INDEX:
        return read_integer(cell, &row->index);
    case GW_COLUMN_MINOR:
        return read_integer(cell, &row->minor);
    case GW_COLUMN_PID:
        return read_integer(cell, &row->pid);
    case GW_COLUMN_GPU_COUNT:
        return read_integer(cell, &row->gpu_count);
    case GW_COLUMN_TEXT:
        if (cell.size > 4 ? cell.at[0] != '[' : !gw_cell_missing(cell))
            row->text[column->which] = cell;
        return true;
    case GW_COLUMN_REASONS:
    case GW_COLUMN_REASON:
        read_reasons(column, cell, &row->readings);
        return true;
    case GW_COLUMN_MIG_MODE:
        row->mig_enabled = gw_cell_is(cell, "Enabled");
        return true;
    case GW_COLUMN_PROCESS_TYPE:
        row->only_draws = gw_cell_is(cell, "G");
        row->also_draws = gw_cell_is(cell, "C+G");
        return true;
    default:
        return true;
    }
}

size_t gw_row_read(gw_log_row *row, const gw_column *columns, const gw_cell *cells, size_t count,
                   gw_clock *clock, bool *has_unit)
{
    size_t stand_in = count;
    for (size_t i = 0; i < count; i++) {
        *has_unit = false;
        if (columns[i].kind == GW_COLUMN_STAND_IN)
            stand_in = i;
        else if (!read_cell(&columns[i], cells[i], clock, row, has_unit))
            return i;
    }
    if (stand_in < count && !gw_has(&row->readings, GW_UTIL_PCT)) {
        if (!read_metric(&columns[stand_in], cells[stand_in], &row->readings, &(bool){0}))
            return stand_in;
        row->util_stands_in = gw_has(&row->readings, GW_UTIL_PCT);
    }
    return count;
}

bool gw_row_put(gw_log_row *row, gw_column column, gw_cell cell, gw_clock *clock)
{
    return gw_row_read(row, &column, &cell, 1, clock, &(bool){0});
}

void gw_row_keep(gw_log_row *row, gw_row_text room)
{
    for (size_t i = 0; i < GW_TEXT_COUNT; i++) {
        gw_copy_cell(room[i], sizeof room[i], row->text[i]);
        row->text[i] = (gw_cell){room[i], GW_MIN(row->text[i].size, sizeof room[i] - 1)};
    }
}

bool gw_row_has_id(const gw_log_row *row)
{
    return row->index >= 0 || row->serial >= 0 || row->text[GW_TEXT_UUID].size ||
           row->text[GW_TEXT_BUS_ID].size;
}

bool gw_rows_share_gpu(const gw_log_row *a, const gw_log_row *b)
{
    for (size_t i = 0; i <= GW_TEXT_HOST; i++)
        if (a->text[i].size != b->text[i].size ||
            (a->text[i].size && memcmp(a->text[i].at, b->text[i].at, a->text[i].size) != 0))
            return false;
    return a->index == b->index && a->serial == b->serial;
}

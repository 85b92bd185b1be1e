#include "import/plain.h"

#include <string.h>

/* Each take_ function returns where its cell ends, or NULL if that is not spelt the usual way. */

static inline const char *take_whole(const char *at, uint32_t *number)
{
    enum {
        MOST_DIGITS = 9
    };
    const char *start = at;
    uint32_t value = 0;
    for (uint32_t digit; (digit = (uint32_t)(*at - '0')) < 10; at++)
        value = value * 10 + digit;
    *number = value;
    return at > start && at - start <= MOST_DIGITS ? at : NULL;
}

/* "97", "97 %", "70.89 W". Three digits after a point may be thousands. */
static inline const char *take_metric(const gw_column *column, const char *at, char separator,
                                      gw_readings *readings, bool *has_unit)
{
    const gw_metric_info *info = &gw_metrics[column->which];
    uint32_t whole, fraction;
    if (!(at = take_whole(at, &whole)))
        return NULL;
    double value = whole;
    if (*at == '.') {
        const char *start = at + 1;
        if (!(at = take_whole(start, &fraction)) || at - start > 2)
            return NULL;
        value += fraction / (at - start == 2 ? 100.0 : 10.0);
    }
    *has_unit = *at == ' ';
    if (*has_unit) {
        const char *unit = info->unit;
        for (at++; *unit && *at == *unit; unit++)
            at++;
        if (*unit || unit == info->unit)
            return NULL;
    }
    if ((*at && *at != separator) || column->scale != 1 || value > info->max)
        return NULL;
    if (!gw_has(readings, column->which))
        gw_set(readings, column->which, value);
    return at;
}

static inline const char *take_index(const char *at, char separator, gw_log_row *row)
{
    uint32_t index;
    if (!(at = take_whole(at, &index)) || (*at && *at != separator))
        return NULL;
    row->index = (int)index;
    return at;
}

static inline const char *take_time(const char *at, char separator, gw_clock *clock,
                                    gw_log_row *row)
{
    if (!(at = gw_clock_read_on(clock, (gw_cell){at, strnlen(at, GW_CLOCK_LOOK_AHEAD)}, separator)))
        return NULL;
    row->has_time = clock->kind;
    row->time_s = clock->now_s;
    return at;
}

static const char *take_any(const gw_column *column, const char *at, char separator,
                            gw_clock *clock, gw_log_row *row, bool *has_unit)
{
    const char *end = strchrnul(at, separator);
    gw_cell cell = gw_trimmed(at, end);
    return *at != '"' && gw_row_read(row, column, &cell, 1, clock, has_unit) ? end : NULL;
}

bool gw_read_plain(gw_columns *columns, const char *line, gw_clock *clock, gw_log_row *row)
{
    const char separator = columns->separator, *at = line;
    bool has_unit = false;
    gw_row_clear(row);
    row->of_process = columns->of_processes;
    for (const gw_column *column = columns->items, *last = column + columns->count - 1;; column++) {
        while (*at == ' ')
            at++;
        const char *end = NULL;
        has_unit = false;
        if (column->kind == GW_COLUMN_METRIC)
            end = take_metric(column, at, separator, &row->readings, &has_unit);
        else if (column->kind == GW_COLUMN_INDEX)
            end = take_index(at, separator, row);
        else if (column->kind == GW_COLUMN_TIME)
            end = take_time(at, separator, clock, row);
        if (!end && !(end = take_any(column, at, separator, clock, row, &has_unit)))
            return false;
        if (column == last) {
            at = end;
            break;
        }
        if (!*end || (columns->proved_spaced && end[1] != ' '))
            return false;
        at = end + 1;
    }
    if (*at || !row->readings.known)
        return false;
    columns->rows++;
    columns->last_had_unit = has_unit;
    return true;
}

#include "import/log/grid.h"

#include "import/fields.h"

#include <string.h>

/* Commas are for `--format csv`, and the rest for what went through a spreadsheet. */
static const char MARKS[] = "\t,;\"";

void gw_grid_split(const char *line, gw_words *words)
{
    words->count = gw_cell_words(gw_cell_of(line), MARKS, words->at, GW_GRID_WORDS);
}

bool gw_grid_header(gw_grid *grid, const char *line, const gw_grid_field *fields, size_t count,
                    gw_words *names)
{
    const char *hash = strchr(line, '#');
    gw_cell first;
    if (!hash || !gw_cell_words(gw_cell_of(hash + 1), MARKS, &first, 1) ||
        !gw_is_named(first, "date time gpu entity"))
        return false;
    grid->prefix =
        gw_cell_words((gw_cell){line, (size_t)(hash - line)}, MARKS, names->at, GW_GRID_WORDS);
    gw_grid_split(hash + 1, names);
    grid->count = names->count;
    for (size_t i = 0; i < names->count; i++) {
        grid->columns[i] = (gw_column)GW_PLAIN_COLUMN(GW_COLUMN_OTHER);
        for (size_t f = 0; f < count; f++)
            if (gw_is_named(names->at[i], fields[f].names))
                grid->columns[i] = fields[f].column;
    }
    return names->count > 1;
}

bool gw_grid_object(const gw_grid *grid, const gw_sink *sink, gw_error *objection)
{
    return grid->count && !sink->rows &&
           !gw_fail(objection, "%s has a header of %zu columns, but no row that fits it",
                    sink->lines->name, grid->count);
}

bool gw_grid_has(const gw_grid *grid, gw_column_kind kind)
{
    for (size_t i = 0; i < grid->count; i++)
        if (grid->columns[i].kind == kind)
            return true;
    return false;
}

/* A GPU's or a process's name may have spaces. */
static bool fit(const gw_grid *grid, gw_cell *cells, size_t count)
{
    for (size_t i = 0; count > grid->count && i < grid->count; i++) {
        const gw_column *column = &grid->columns[i];
        if (column->kind != GW_COLUMN_TEXT ||
            (column->which != GW_TEXT_NAME && column->which != GW_TEXT_PROCESS))
            continue;
        size_t extra = count - grid->count;
        cells[i] = gw_cell_span(cells[i], cells[i + extra]);
        memmove(cells + i + 1, cells + i + 1 + extra, (grid->count - i - 1) * sizeof *cells);
        return true;
    }
    return count == grid->count;
}

bool gw_grid_row(gw_grid *grid, const gw_sink *sink, const char *line, gw_words *words,
                 gw_log_row *row)
{
    gw_cell *cells = words->at + grid->prefix;
    if (words->count <= grid->prefix || !fit(grid, cells, words->count - grid->prefix))
        return false;
    /* Rows are all of one width, so a last one that is shorter has lost digits. */
    const gw_cell *last = &cells[grid->count - 1];
    size_t size = (size_t)(last->at - line) + last->size;
    if (sink->lines->unterminated && !line[size] && size < grid->last_size &&
        grid->columns[grid->count - 1].kind != GW_COLUMN_TEXT)
        return false;
    /* The date stands in a column of its own, before the time. */
    for (size_t i = 1; i < grid->count; i++)
        if (grid->columns[i].kind == GW_COLUMN_TIME && cells[i - 1].size >= strlen("YYYYMMDD"))
            cells[i] = gw_cell_span(cells[i - 1], cells[i]);
    /* dcgmi shortens what is wider than its column, as "12..." for 120,000 MiB. */
    for (size_t i = 0; i < grid->count; i++) {
        if (grid->columns[i].kind != GW_COLUMN_METRIC || cells[i].size < 3 ||
            memcmp(cells[i].at + cells[i].size - 3, "...", 3) != 0)
            continue;
        cells[i].size = 0;
        gw_timeline_remark(sink->timeline,
                           "dcgmi shortened its largest values with dots. They are left out, so "
                           "those columns read too low.");
    }
    gw_row_clear(row);
    if (gw_row_read(row, grid->columns, cells, grid->count, &grid->clock, &(bool){0}) < grid->count)
        return false;
    if (grid->prefix) {
        gw_cell stamp = gw_cell_span(words->at[0], words->at[grid->prefix - 1]);
        if (stamp.size > 2 && stamp.at[0] == '[')
            stamp = (gw_cell){stamp.at + 1, stamp.size - 2};
        gw_row_put(row, (gw_column)GW_PLAIN_COLUMN(GW_COLUMN_MAYBE_TIME), stamp, &grid->clock);
    }
    grid->last_size = size;
    return row->index >= 0;
}

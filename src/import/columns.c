#include "import/columns.h"

#include "base/text.h"
#include "import/plain.h"

#include <ctype.h>
#include <string.h>

static const char SEPARATORS[] = "\t;|,";

/* Splits a line into at most GW_MAX_COLUMNS + 1 cells. */
static size_t split(const char *at, char separator, gw_cell *cells, bool *spaced)
{
    size_t count = 0;
    *spaced = true;
    for (;; at++) {
        *spaced &= !count || *at == ' ' || !*at;
        while (*at == ' ')
            at++;
        const char *start = at, *quote = *at == '"' ? at + 1 : NULL;
        while (quote && (quote = strchr(quote, '"')) && quote[1] == '"')
            quote += 2;
        for (at = quote ? quote : at; *at && *at != separator; at++)
            ;
        cells[count++] = quote ? gw_trimmed(start + 1, quote) : gw_trimmed(start, at);
        if (!*at || count > GW_MAX_COLUMNS)
            return count;
    }
}

static char separator_of(const char *line)
{
    for (const char *separator = SEPARATORS; *separator; separator++)
        if (strchr(line, *separator))
            return *separator;
    return ',';
}

static bool from_names(gw_columns *columns, const gw_cell *cells, size_t count)
{
    bool of_processes = false, measures = false;
    for (size_t i = 0; i < count; i++) {
        gw_column_kind kind = gw_column_named(cells[i], &of_processes).kind;
        measures |= kind == GW_COLUMN_METRIC || kind == GW_COLUMN_REASONS ||
                    (kind == GW_COLUMN_PID && count > 1);
    }
    if (!measures || count > GW_MAX_COLUMNS)
        return false;
    for (size_t i = 0; i < count; i++) {
        columns->items[i] = gw_column_named(cells[i], &of_processes);
        if (of_processes && gw_cell_is(cells[i], "name"))
            columns->items[i].which = GW_TEXT_PROCESS;
    }
    columns->count = count;
    columns->of_processes = of_processes;
    return true;
}

/* Spares most of a job's output the search for each cell's name. */
static bool may_name_a_measure(const char *line)
{
    static const char *const stems[] = {"util", "memory", "power", "clock", "temperature",
                                        "link", "pid",    "_pct",  "_mib",  "energy"};
    for (size_t i = 0; i < GW_COUNT(stems); i++)
        if (strcasestr(line, stems[i]))
            return true;
    return false;
}

bool gw_columns_from_header(gw_columns *columns, const char *line)
{
    /* A script's echo of the nvidia-smi command holds the field names too. */
    if (strchr(line, '=') || strstr(line, "--") || !may_name_a_measure(line))
        return false;
    if (gw_starts_with(line, "\xEF\xBB\xBF"))
        line += 3;
    line += strspn(line, "#");
    gw_cell cells[GW_MAX_COLUMNS + 1];
    bool spaced;
    char separator = separator_of(line);
    size_t count = split(line, separator, cells, &spaced);
    /* So does a header that another writer tore, beside values. */
    for (size_t i = 0; i < count; i++)
        if (cells[i].size > 1 && isdigit((unsigned char)cells[i].at[0]))
            return false;
    if (!from_names(columns, cells, count))
        return false;
    columns->separator = separator;
    columns->spaced = spaced;
    return true;
}

bool gw_columns_from_fields(gw_columns *columns, const char *fields, gw_error *error)
{
    gw_cell cells[GW_MAX_COLUMNS + 1];
    const char *equals = strchr(fields, '=');
    size_t count = split(equals ? equals + 1 : fields, ',', cells, &columns->spaced);
    columns->spaced = true;
    return from_names(columns, cells, count) ||
           gw_fail(error,
                   "--fields names nothing that gpuwhy can use in \"%s\". Give the list that "
                   "followed --query-gpu=, such as timestamp,utilization.gpu,memory.used",
                   fields);
}

/* nvidia-smi does not quote a process name that holds commas; spreadsheets pad rows. */
static size_t fit_cells(const gw_columns *columns, gw_cell *cells, size_t count)
{
    while (count > columns->count && !cells[count - 1].size)
        count--;
    for (size_t i = 0; count > columns->count && i < columns->count; i++) {
        if (columns->items[i].kind != GW_COLUMN_TEXT || columns->items[i].which != GW_TEXT_PROCESS)
            continue;
        size_t extra = count - columns->count;
        cells[i] = gw_cell_span(cells[i], cells[i + extra]);
        memmove(cells + i + 1, cells + i + 1 + extra, (columns->count - i - 1) * sizeof *cells);
        count = columns->count;
    }
    return count;
}

static bool all_empty(const gw_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].size)
            return false;
    return true;
}

gw_line_kind gw_columns_read(gw_columns *columns, const char *line, bool cut, gw_clock *clock,
                             gw_log_row *row, gw_misfit *misfit)
{
    if (columns->rows && columns->separator && !cut && gw_read_plain(columns, line, clock, row))
        return GW_LINE_ROW;
    gw_cell cells[GW_MAX_COLUMNS + 1];
    bool spaced, has_unit = false;
    char separator = (char)(columns->separator ? columns->separator : separator_of(line));
    size_t count = split(line, separator, cells, &spaced);
    if (all_empty(cells, count))
        return GW_LINE_EMPTY;
    misfit->cells = count;
    if (fit_cells(columns, cells, count) != columns->count)
        return GW_LINE_FOREIGN;

    gw_row_clear(row);
    row->of_process = columns->of_processes;
    size_t read = gw_row_read(row, columns->items, cells, columns->count, clock, &has_unit);
    if (read < columns->count) {
        *misfit = (gw_misfit){count, read, cells[read], gw_column_name(&columns->items[read])};
        return GW_LINE_BAD_CELL;
    }
    /* A tear can leave cells that each read: it shows as a lost space, or a lost last unit. */
    if ((columns->proved_spaced && !spaced && count == columns->count && strstr(line, ", ")) ||
        (cut && columns->last_had_unit && !has_unit))
        return GW_LINE_FOREIGN;
    if (!columns->rows++)
        columns->proved_spaced = columns->spaced && spaced && !columns->of_processes;
    columns->separator = separator;
    columns->last_had_unit = has_unit;
    return GW_LINE_ROW;
}

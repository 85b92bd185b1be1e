#include "import/columns.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

static const char SEPARATORS[] = "\t;|,";

/* Names are separated by spaces. The metric table has the rest. */
static const struct {
    const char *names;
    gw_column column;
    bool of_processes;
} FIELDS[] = {
    {"timestamp", {GW_COLUMN_TIME, 0, 1}, false},
    {"index", {GW_COLUMN_INDEX, 0, 1}, false},
    {"count", {GW_COLUMN_GPU_COUNT, 0, 1}, false},
    {"uuid gpu_uuid", {GW_COLUMN_TEXT, GW_TEXT_UUID, 1}, false},
    {"pci.bus_id gpu_bus_id", {GW_COLUMN_TEXT, GW_TEXT_BUS_ID, 1}, false},
    {"name gpu_name", {GW_COLUMN_TEXT, GW_TEXT_NAME, 1}, false},
    {"host hostname", {GW_COLUMN_TEXT, GW_TEXT_HOST, 1}, false},
    {"driver_version", {GW_COLUMN_TEXT, GW_TEXT_DRIVER, 1}, false},
    {"pid", {GW_COLUMN_PID, 0, 1}, true},
    {"process_name", {GW_COLUMN_TEXT, GW_TEXT_PROCESS, 1}, true},
    {"used_gpu_memory used_memory", {GW_COLUMN_METRIC, GW_MEMORY_USED_MIB, 1}, true},
};

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static gw_cell trimmed(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    while (end > at && is_blank(end[-1]))
        end--;
    return (gw_cell){at, (size_t)(end - at)};
}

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
        cells[count++] = quote ? trimmed(start + 1, quote) : trimmed(start, at);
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

/* Spreadsheets and data frames rewrite the punctuation of a name. */
static bool is_named(gw_cell name, const char *names)
{
    for (const char *at = names; at && *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " "), i = 0;
        while (i < size && size == name.size &&
               (tolower((unsigned char)name.at[i]) == at[i] ||
                (!isalnum((unsigned char)at[i]) && !isalnum((unsigned char)name.at[i]))))
            i++;
        if (i == size)
            return true;
        at += size;
    }
    return false;
}

/* The factor from a unit to the metric's own; 0 if the two do not fit. */
static double scale_of(gw_cell unit, gw_metric metric)
{
    const char *own = gw_metrics[metric].unit;
    if (gw_cell_is(unit, own))
        return 1;
    if (strcmp(own, "MiB") != 0)
        return 0;
    return gw_cell_is(unit, "MB")                              ? 1
           : gw_cell_is(unit, "GiB") || gw_cell_is(unit, "GB") ? 1024
                                                               : 0;
}

static gw_column column_named(gw_cell cell, bool *of_processes)
{
    const char *end = cell.at + cell.size, *bracket = cell.at;
    while (bracket < end && *bracket != '[' && *bracket != '(')
        bracket++;
    gw_cell name = trimmed(cell.at, bracket);
    gw_column column = {GW_COLUMN_OTHER, 0, 1};
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
        if (is_named(name, gw_metrics[metric].smi_names))
            column = (gw_column){GW_COLUMN_METRIC, metric, 1};
    for (size_t i = 0; i < GW_COUNT(FIELDS); i++) {
        if (is_named(name, FIELDS[i].names)) {
            column = FIELDS[i].column;
            *of_processes |= FIELDS[i].of_processes;
        }
    }
    if (column.kind == GW_COLUMN_METRIC && end - bracket > 2) {
        double scale = scale_of(trimmed(bracket + 1, end - 1), column.which);
        column.scale = scale > 0 ? scale : 1;
    }
    return column;
}

static bool from_names(gw_columns *columns, const gw_cell *cells, size_t count)
{
    bool of_processes = false, measures = false;
    for (size_t i = 0; i < count; i++) {
        gw_column_kind kind = column_named(cells[i], &of_processes).kind;
        measures |= kind == GW_COLUMN_METRIC || (kind == GW_COLUMN_PID && count > 1);
    }
    if (!measures || count > GW_MAX_COLUMNS)
        return false;
    for (size_t i = 0; i < count; i++) {
        columns->items[i] = column_named(cells[i], &of_processes);
        if (of_processes && gw_cell_is(cells[i], "name"))
            columns->items[i].which = GW_TEXT_PROCESS;
    }
    columns->count = count;
    columns->of_processes = of_processes;
    return true;
}

bool gw_columns_from_header(gw_columns *columns, const char *line)
{
    /* A script's echo of the nvidia-smi command holds the field names too. */
    if (strchr(line, '=') || strstr(line, "--"))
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

static bool read_metric(const gw_column *column, gw_cell cell, gw_log_row *row, bool *has_unit)
{
    gw_metric metric = column->which;
    const gw_metric_info *info = &gw_metrics[metric];
    double value, scale = column->scale;
    gw_cell unit = cell;
    if (!gw_cell_number(&unit, info->unit[0] == 'M' && scale == 1, &value)) {
        gw_reason reason = gw_cell_missing(cell);
        if (!gw_has(&row->readings, metric))
            gw_unset(&row->readings, metric, reason);
        return reason != GW_NOT_READ;
    }
    *has_unit = unit.size > 0;
    if (unit.size) {
        size_t same = 0;
        while (same < unit.size && unit.at[same] == info->unit[same])
            same++;
        scale = same == unit.size && !info->unit[same] ? 1 : scale_of(unit, metric);
    }
    if (scale == 0 || value * scale > info->max)
        return false;
    if (!gw_has(&row->readings, metric))
        gw_set(&row->readings, metric, value * scale);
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

/* Returns what the cell should have been, or NULL if it reads. */
static const char *read_cell(const gw_column *column, gw_cell cell, gw_clock *clock,
                             gw_log_row *row, bool *has_unit)
{
    switch (column->kind) {
    case GW_COLUMN_METRIC:
        return read_metric(column, cell, row, has_unit) ? NULL
                                                        : gw_metrics[column->which].smi_names;
    case GW_COLUMN_TIME:
        row->has_time = gw_cell_time(cell, clock, &row->time_s);
        return row->has_time ? NULL : "timestamp";
    case GW_COLUMN_INDEX:
        return read_integer(cell, &row->index) ? NULL : "index";
    case GW_COLUMN_PID:
        return read_integer(cell, &row->pid) ? NULL : "pid";
    case GW_COLUMN_GPU_COUNT:
        return read_integer(cell, &row->gpu_count) ? NULL : "count";
    case GW_COLUMN_TEXT:
        if (cell.size > 4 ? cell.at[0] != '[' : !gw_cell_missing(cell))
            row->text[column->which] = cell;
        return NULL;
    default:
        return NULL;
    }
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
        cells[i].size = (size_t)(cells[i + extra].at - cells[i].at) + cells[i + extra].size;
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
    gw_cell cells[GW_MAX_COLUMNS + 1];
    bool spaced, has_unit = false;
    char separator = (char)(columns->separator ? columns->separator : separator_of(line));
    size_t count = split(line, separator, cells, &spaced);
    if (all_empty(cells, count))
        return GW_LINE_EMPTY;
    misfit->cells = count;
    if (fit_cells(columns, cells, count) != columns->count)
        return GW_LINE_FOREIGN;

    *row = (gw_log_row){.index = -1, .pid = -1, .gpu_count = -1};
    for (size_t i = 0; i < columns->count; i++) {
        has_unit = false;
        const char *expected = read_cell(&columns->items[i], cells[i], clock, row, &has_unit);
        if (expected) {
            *misfit = (gw_misfit){count, i, cells[i], expected};
            return GW_LINE_BAD_CELL;
        }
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

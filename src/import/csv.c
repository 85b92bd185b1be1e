#include "import/csv.h"

#include "base/text.h"
#include "import/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    gw_lines *lines;
    gw_timeline *timeline;
    gw_table *table;
    gw_columns columns;
    gw_clock clock;
    bool from_fields, after_header, mixed;
    uint64_t rows, bad_rows, text_lines, bare_rows;
    char misfit[400]; /* the first line that should have been a row, and why it is none */
} reader;

static void note_misfit(reader *self, gw_line_kind kind, const gw_misfit *misfit)
{
    uint64_t line = self->lines->number;
    if (kind == GW_LINE_BAD_CELL && !self->bad_rows++) {
        self->misfit[0] = '\0';
        GW_APPENDF(self->misfit, "line %" PRIu64 " has \"%.*s\" in column %zu, which is no %.*s%s",
                   line, (int)GW_MIN(misfit->cell.size, 60), misfit->cell.at, misfit->column + 1,
                   (int)strcspn(misfit->expected, " "), misfit->expected,
                   strcmp(misfit->expected, "timestamp") == 0 ? " such as 2026/01/31 14:05:09.250"
                                                              : " value");
    } else if (!self->misfit[0] && misfit->cells != self->columns.count) {
        GW_APPENDF(self->misfit, "line %" PRIu64 " has %zu cell%s where %s names %zu", line,
                   misfit->cells, gw_plural((double)misfit->cells),
                   self->from_fields ? "--fields" : "the header", self->columns.count);
    }
}

static bool is_wanted(const reader *self)
{
    return !self->rows ||
           self->columns.of_processes == (self->timeline->source == GW_SOURCE_APPS_LOG);
}

static bool take_row(reader *self, gw_log_row *row, gw_error *error)
{
    if (!is_wanted(self)) {
        self->mixed = true;
        self->timeline->skipped_lines++;
        return true;
    }
    if (!self->rows++)
        self->timeline->source =
            self->columns.of_processes ? GW_SOURCE_APPS_LOG : GW_SOURCE_GPU_LOG;
    row->after_header = self->after_header;
    self->after_header = false;
    return gw_table_add(self->table, row, error);
}

static bool take_line(reader *self, const char *line, gw_error *error)
{
    gw_log_row row;
    gw_misfit misfit = {0};
    gw_line_kind kind = line[strspn(line, " \t")] ? GW_LINE_FOREIGN : GW_LINE_EMPTY;
    if (self->columns.count && kind != GW_LINE_EMPTY)
        kind = gw_columns_read(&self->columns, line, self->lines->unterminated, &self->clock, &row,
                               &misfit);
    if (kind == GW_LINE_EMPTY)
        return true;
    self->text_lines++;
    if (kind == GW_LINE_ROW)
        return take_row(self, &row, error);
    if (gw_columns_from_header(&self->columns, line)) {
        self->after_header = true;
        self->from_fields = false;
        return true;
    }
    self->timeline->skipped_lines++;
    if (self->columns.count)
        note_misfit(self, kind, &misfit);
    else
        self->bare_rows += isdigit((unsigned char)line[0]) && strpbrk(line, ",%");
    return true;
}

static bool refuse(const reader *self, gw_error *error)
{
    const char *name = self->lines->name;
    if (self->lines->problem[0])
        return gw_fail(error, "cannot read %s: %s", name, self->lines->problem);
    if (self->misfit[0])
        return gw_fail(error, "the rows of %s do not fit %s: %s", name,
                       self->from_fields ? "--fields" : "its header", self->misfit);
    if (self->columns.count && self->text_lines)
        return gw_fail(error, "%s has a header but no rows", name);
    if (self->bare_rows * 2 > self->text_lines)
        return gw_fail(
            error,
            "%s has rows but no header. If it is an nvidia-smi CSV log, name its columns "
            "as they followed --query-gpu=, as in --fields "
            "timestamp,utilization.gpu,memory.used",
            name);
    return gw_fail(
        error,
        "%s is %s. Expected a recording from `gpuwhy run -o`, or the CSV of `nvidia-smi "
        "--query-gpu=... --format=csv` or `--query-compute-apps=...`, with a header "
        "such as \"timestamp, utilization.gpu [%%]\" or with --fields",
        name, self->text_lines || self->lines->overlong ? "no GPU log that gpuwhy reads" : "empty");
}

static bool read_all(reader *self, gw_error *error)
{
    gw_error cause;
    bool read = true;
    for (const char *line; read && (line = gw_lines_next(self->lines));)
        read = take_line(self, line, &cause);
    /* With one column, any foreign line looks like a bad row. */
    if (read && (!self->rows || (self->bad_rows > self->rows && self->columns.count > 2)))
        return refuse(self, error);
    if (!read || !gw_table_finish(self->table, &cause))
        return gw_fail(error, "cannot use %s: %s", self->lines->name, cause.text);

    self->timeline->skipped_lines += self->lines->overlong;
    if (self->lines->problem[0])
        gw_timeline_remark(self->timeline, "The file was read only up to line %" PRIu64 ": %s.",
                           self->lines->number, self->lines->problem);
    if (self->mixed)
        gw_timeline_remark(self->timeline, "The log mixes rows for GPUs and for processes; only "
                                           "the kind that comes first was read.");
    return true;
}

bool gw_csv_read(gw_lines *lines, const gw_import_options *options, gw_timeline *timeline,
                 gw_error *error)
{
    reader self = {.lines = lines, .timeline = timeline, .from_fields = options->fields != NULL};
    if (options->fields && !gw_columns_from_fields(&self.columns, options->fields, error))
        return false;
    self.table = gw_table_new(timeline, options);
    bool read = self.table ? read_all(&self, error) : gw_fail(error, "out of memory");
    gw_table_free(self.table);
    return read;
}

/* The CSV of nvidia-smi --query-gpu and --query-compute-apps. */
#include "import/log/reader.h"

#include "base/text.h"
#include "import/columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
    gw_columns columns;
    gw_clock clock;
    bool started, from_fields, after_header;
    uint64_t rows, bad_rows, other_lines, bare_rows;
    char misfit[400]; /* the first line that should have been a row, and why it is none */
} reader;

static void note_misfit(reader *self, uint64_t line, gw_line_kind kind, const gw_misfit *misfit)
{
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

static bool take_other(reader *self, const gw_sink *sink, const char *line, gw_line_kind kind,
                       const gw_misfit *misfit)
{
    if (gw_columns_from_header(&self->columns, line)) {
        self->after_header = true;
        self->from_fields = false;
        return true;
    }
    self->other_lines++;
    if (self->columns.count)
        note_misfit(self, sink->lines->number, kind, misfit);
    else
        self->bare_rows +=
            isdigit((unsigned char)line[0]) && strpbrk(line, ",%") && !strchr(line, '|');
    return false;
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    if (!self->started && sink->options->fields)
        self->from_fields =
            gw_columns_from_fields(&self->columns, sink->options->fields, &(gw_error){0});
    self->started = true;
    gw_log_row row;
    gw_misfit misfit = {0};
    gw_line_kind kind = GW_LINE_FOREIGN;
    if (self->columns.count)
        kind = gw_columns_read(&self->columns, line, sink->lines->unterminated, &self->clock, &row,
                               &misfit);
    if (kind != GW_LINE_ROW)
        return kind == GW_LINE_EMPTY || take_other(self, sink, line, kind, &misfit);
    self->rows++;
    row.after_header = self->after_header;
    self->after_header = false;
    gw_emit(sink, &row);
    return true;
}

static void finish(void *state, gw_sink *sink)
{
    const reader *self = state;
    /* With one column, any foreign line looks like a bad row. */
    if (!self->rows || self->bad_rows <= self->rows || self->columns.count <= 2)
        return;
    gw_error why;
    gw_fail(&why, "its rows do not fit %s: %s", self->from_fields ? "--fields" : "its header",
            self->misfit);
    gw_refuse(sink, why.text);
}

static bool object(const void *state, const gw_sink *sink, gw_error *objection)
{
    const reader *self = state;
    const char *name = sink->lines->name;
    /* --fields is for all files, and need not be meant for this one. */
    if (self->rows ||
        (self->from_fields && (sink->rows || sink->skipped_lines < self->other_lines)))
        return false;
    if (self->misfit[0])
        gw_fail(objection, "the rows of %s do not fit %s: %s", name,
                self->from_fields ? "--fields" : "its header", self->misfit);
    else if (self->columns.count)
        gw_fail(objection, "%s has a header but no rows", name);
    else if (self->bare_rows * 2 > self->other_lines && sink->skipped_lines == self->other_lines)
        gw_fail(objection,
                "%s has rows but no header. If it is an nvidia-smi CSV log, name its columns as "
                "they followed --query-gpu=, as in --fields timestamp,utilization.gpu,memory.used",
                name);
    else
        return false;
    return true;
}

const gw_reader gw_csv_reader = {
    .state_size = sizeof(reader), .take = take, .finish = finish, .object = object, .dense = true};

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
    bool is_own; /* written by --csv */
    uint64_t rows, bad_rows, other_lines, bare_rows;
    char misfit[400];    /* the first line that should have been a row, and why it is none */
    char open_row[4096]; /* the lines so far of a row with a line break inside quotes */
    uint64_t open_lines;
    bool above_one, fractional; /* of the utilisation */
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
        self->is_own = strstr(line, "util_pct") != NULL;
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

static bool has_open_quote(const char *text)
{
    bool open = false;
    for (; (text = strchr(text, '"')); text++)
        open = !open;
    return open;
}

/* Only a line that is no row by itself is joined, so a stray quote cannot swallow rows. */
static bool join_lines(reader *self, const char *line)
{
    enum {
        MOST_LINES = 8
    };
    if (!self->open_lines) {
        const char *quote = strrchr(line, '"');
        while (quote && quote > line && quote[-1] == ' ')
            quote--;
        if (!quote || quote == line || quote[-1] != self->columns.separator ||
            !has_open_quote(line))
            return false;
        self->open_row[0] = '\0';
    }
    if (self->open_lines == MOST_LINES ||
        strlen(self->open_row) + strlen(line) + 2 > sizeof self->open_row)
        return false;
    GW_APPENDF(self->open_row, "%s%s", self->open_lines++ ? " " : "", line);
    return true;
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
    if (self->columns.count && kind != GW_LINE_ROW && join_lines(self, line)) {
        if (has_open_quote(self->open_row))
            return true;
        kind = gw_columns_read(&self->columns, self->open_row, sink->lines->unterminated,
                               &self->clock, &row, &misfit);
        self->open_lines = kind == GW_LINE_ROW ? 0 : self->open_lines - 1;
    }
    sink->skipped_lines += self->open_lines;
    self->open_lines = 0;
    if (kind != GW_LINE_ROW)
        return kind == GW_LINE_EMPTY || take_other(self, sink, line, kind, &misfit);
    self->rows++;
    if (!self->above_one) {
        double util = gw_value_or(&row.readings, GW_UTIL_PCT, 0);
        self->above_one = util > 1;
        self->fractional |= util > 0 && util < 1 && !self->is_own;
    }
    row.after_header = self->after_header;
    self->after_header = false;
    gw_emit(sink, &row);
    return true;
}

static void finish(void *state, gw_sink *sink)
{
    const reader *self = state;
    sink->skipped_lines += self->open_lines;
    /* nvidia-smi gives whole percents, and a spreadsheet keeps "97 %" as 0.97. */
    if (self->fractional && !self->above_one)
        gw_refuse(sink, "its utilization.gpu values all lie between 0 and 1, as when a spreadsheet "
                        "turns 97 % into 0.97. Multiply them by 100, or round them if they are "
                        "percents");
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
                "%s has rows but no header with nvidia-smi's field names. Name its columns as "
                "they followed --query-gpu=, as in --fields timestamp,utilization.gpu,memory.used",
                name);
    else
        return false;
    return true;
}

const gw_reader gw_csv_reader = {
    .state_size = sizeof(reader), .take = take, .finish = finish, .object = object, .dense = true};

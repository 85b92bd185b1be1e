#include "import/source.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Those that are surest of their lines come first: a JSON key looks like a CSV header, and almost
 * anything like a heading of -q. */
static const gw_reader *const READERS[] = {
    &gw_gpustat_reader, &gw_xml_reader,       &gw_dmon_reader,    &gw_dcgmi_reader,
    &gw_csv_reader,     &gw_smi_table_reader, &gw_listing_reader, &gw_query_reader,
};

_Static_assert(GW_COUNT(READERS) <= GW_MAX_FORMATS, "every reader needs room for its state");

/* A reader whose lines do not come in runs gives out a row long after its line, and so under
 * another task's label. */
static void credit_task(gw_sink *sink, gw_log_row *row)
{
    if (row->text[GW_TEXT_UUID].size || row->text[GW_TEXT_HOST].size)
        return;
    if (READERS[sink->format]->dense && gw_row_has_id(row))
        row->text[GW_TEXT_HOST] = gw_cell_of(sink->task);
    else if (!sink->first_task[0])
        GW_COPY(sink->first_task, sink->task);
    else if (strcmp(sink->first_task, sink->task) != 0 && !row->of_process)
        gw_timeline_remark(sink->timeline,
                           "Several tasks printed readings, and their GPUs may be mixed up. For "
                           "task 0 alone: grep '^ *0: ' FILE | gpuwhy explain -");
}

void gw_emit(gw_sink *sink, gw_log_row *row)
{
    row->format = sink->format;
    sink->rows++;
    if (sink->task[0])
        credit_task(sink, row);
    sink->failed = sink->failed || (sink->table && !gw_table_add(sink->table, row, &sink->error));
}

void gw_refuse(gw_sink *sink, const char *why)
{
    if (!sink->failed)
        gw_fail(&sink->error, "%s", why);
    sink->failed = true;
}

static bool offer(gw_text_source *source, int format, const char *line)
{
    source->sink.format = format;
    return READERS[format]->take(source->states[format], &source->sink, line);
}

/* Web pages keep a table's columns with no-break spaces, and a job's output has colours. */
static void make_plain(char *line)
{
    char *to = strpbrk(line, "\xC2\033");
    if (!to)
        return;
    for (const char *from = to; *from;) {
        size_t code =
            from[0] == '\033' && from[1] == '[' ? 2 + strspn(from + 2, "0123456789;?") : 0;
        if (code && from[code]) {
            from += code + 1;
        } else if (from[0] == '\xC2' && from[1] == '\xA0') {
            *to++ = ' ';
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

/* `srun --label` starts each line with its task's number: " 3: ". */
static char *take_label(gw_sink *sink, char *line)
{
    char *digits = line, *end;
    while (*digits == ' ')
        digits++;
    for (end = digits; *end >= '0' && *end <= '9';)
        end++;
    sink->task[0] = '\0';
    if (*end != ':' || end == digits || end - digits > 6 || (end[1] && end[1] != ' '))
        return line;
    GW_APPENDF(sink->task, "task %.*s", (int)(end - digits), digits);
    return end + 1 + (end[1] != '\0');
}

static void take_line(gw_text_source *source, char *line)
{
    if (source->lines.decorated)
        make_plain(line);
    line = take_label(&source->sink, line);
    int asked = source->last_dense;
    if (asked >= 0 && offer(source, asked, line))
        return;
    if (!line[strspn(line, " \t")])
        return;
    source->text_lines++;
    int format = 0;
    while (format < (int)GW_COUNT(READERS) && (format == asked || !offer(source, format, line)))
        format++;
    bool taken = format < (int)GW_COUNT(READERS);
    if (taken)
        source->last_dense = READERS[format]->dense ? format : -1;
    if (taken && READERS[format]->dense)
        return;
    if (gw_scan_message(&source->sink, line))
        source->messages++;
    else
        source->sink.skipped_lines += !taken;
}

static void end(gw_text_source *source)
{
    source->ended = true;
    for (size_t i = 0; i < GW_COUNT(READERS); i++) {
        source->sink.format = (int)i;
        if (READERS[i]->finish)
            READERS[i]->finish(source->states[i], &source->sink);
    }
}

static bool read_on(gw_text_source *source, bool to_the_end, gw_error *error)
{
    gw_sink *sink = &source->sink;
    while (!source->ended && !sink->failed &&
           (to_the_end || !gw_table_has_seen_enough(sink->table))) {
        /* What starts with such a line is no log, and may have no end. */
        source->lines.strict = !source->text_lines;
        char *line = gw_lines_next(&source->lines);
        if (line)
            take_line(source, line);
        else
            end(source);
    }
    return !sink->failed ||
           gw_fail(error, "cannot use %s: %s", source->lines.name, sink->error.text);
}

bool gw_source_survey(gw_text_source *source, const gw_import_options *options,
                      gw_timeline *timeline, gw_error *error)
{
    source->last_dense = -1;
    source->sink = (gw_sink){.lines = &source->lines,
                             .options = options,
                             .timeline = timeline,
                             .table = gw_table_new(source->lines.name, options)};
    bool made = source->sink.table != NULL;
    for (size_t i = 0; i < GW_COUNT(READERS); i++)
        made = made && (source->states[i] = calloc(1, READERS[i]->state_size)) != NULL;
    if (!made)
        return gw_fail(error, "out of memory");
    if (!read_on(source, false, error))
        return false;
    source->survey = gw_table_survey(source->sink.table);
    return true;
}

static bool find_objection(const gw_text_source *source, gw_error *objection)
{
    for (size_t i = 0; i < GW_COUNT(READERS); i++)
        if (READERS[i]->object && READERS[i]->object(source->states[i], &source->sink, objection))
            return true;
    return false;
}

bool gw_source_is_useful(const gw_text_source *source, gw_error *reason)
{
    const gw_lines *lines = &source->lines;
    if (source->sink.rows || source->messages)
        return true;
    if (lines->problem[0])
        return gw_fail(reason, "cannot read %s: %s", lines->name, lines->problem);
    if (lines->overlong)
        return gw_fail(reason, "%s has a line of over %d MiB, which is the limit, and no GPU log",
                       lines->name, GW_LONGEST_LINE_MIB);
    if (!source->text_lines)
        return gw_fail(reason, "%s is empty", lines->name);
    if (!find_objection(source, reason))
        gw_fail(reason, "%s has nothing about GPUs that gpuwhy reads", lines->name);
    return false;
}

bool gw_source_drain(gw_text_source *source, gw_feed *feed, bool leads, gw_error *error)
{
    gw_sink *sink = &source->sink;
    const gw_lines *lines = &source->lines;
    sink->failed = !gw_table_start(sink->table, feed, leads, &sink->error);
    if (!read_on(source, true, error))
        return false;
    gw_error cause;
    if (!gw_table_finish(sink->table, &cause))
        return gw_fail(error, "cannot use %s: %s", lines->name, cause.text);
    if (sink->rows)
        sink->timeline->skipped_lines += sink->skipped_lines + lines->overlong;
    if (lines->problem[0])
        gw_timeline_remark(sink->timeline, "%s was read only up to line %" PRIu64 ": %s.",
                           lines->name, lines->number, lines->problem);
    if (find_objection(source, &cause))
        gw_timeline_remark(sink->timeline, "Not all was read: %s.", cause.text);
    return true;
}

bool gw_source_skim(gw_text_source *source, gw_error *error)
{
    gw_table_free(source->sink.table);
    source->sink.table = NULL;
    return read_on(source, true, error);
}

void gw_source_close(gw_text_source *source)
{
    for (size_t i = 0; i < GW_COUNT(READERS); i++) {
        if (source->states[i] && READERS[i]->release)
            READERS[i]->release(source->states[i]);
        free(source->states[i]);
        source->states[i] = NULL;
    }
    gw_table_free(source->sink.table);
    source->sink.table = NULL;
    gw_lines_close(&source->lines);
    source->lines = (gw_lines){.name = source->lines.name};
}

#include "import/table.h"

#include "base/text.h"
#include "import/pace.h"
#include "import/roster.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELD_ROWS = 2048,
    MOST_HELD_ROWS = 2 * HELD_ROWS, /* one line may hold many */
    TEXT_SIZE = 96,
    MOST_NAMES = 16,
    FEWEST_ROW_NUMBERS = 17, /* more than a node has GPUs */
};

/* Rows that outlive their line. */
typedef struct {
    gw_log_row *rows;
    gw_row_text *text;
} shelf;

/* A GPU as this file names it. */
typedef struct {
    gw_gpu_names names;
    int serial, position;
} entry;

struct gw_table {
    const char *file;
    const gw_import_options *options;
    gw_feed *feed; /* set by the start */
    gw_timeline *timeline;
    gw_survey surveys[2 * GW_MAX_FORMATS];
    int track; /* of the log that says most */
    bool leads, anonymous, numbered_rows;
    gw_pace pace;
    shelf held, round;
    size_t held_count, leading_count, round_count;
    entry entries[GW_MAX_GPUS];
    size_t entry_count, last_entry;
    bool lost_processes, lost_readings;

    gw_turns turns;
    size_t round_pause; /* the row of the round before which time last paused */
    double last_time_s;
    char names[MOST_NAMES + 1][TEXT_SIZE]; /* those that recur, then the last that did not */
    size_t name_count;
};

static bool make_shelf(shelf *rows, size_t count)
{
    rows->rows = calloc(count, sizeof *rows->rows);
    rows->text = calloc(count, sizeof *rows->text);
    return rows->rows && rows->text;
}

static void shelve(shelf *rows, size_t at, const gw_log_row *row)
{
    rows->rows[at] = *row;
    gw_row_keep(&rows->rows[at], rows->text[at]);
}

gw_table *gw_table_new(const char *file, const gw_import_options *options)
{
    gw_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->file = file;
    table->options = options;
    if (make_shelf(&table->held, MOST_HELD_ROWS) && make_shelf(&table->round, GW_MAX_TURNS))
        return table;
    gw_table_free(table);
    return NULL;
}

void gw_table_free(gw_table *table)
{
    if (!table)
        return;
    free(table->held.rows);
    free(table->held.text);
    free(table->round.rows);
    free(table->round.text);
    free(table);
}

static bool same_text(gw_cell cell, const char *text, size_t capacity)
{
    size_t size = GW_MIN(cell.size, capacity - 1);
    return !text[size] && (!size || memcmp(cell.at, text, size) == 0);
}

/* An id that a row lacks, as a lost GPU's do, matches any. */
static bool is_row_of(const gw_log_row *row, const entry *gpu)
{
    const gw_cell *text = row->text;
    const gw_gpu_names *names = &gpu->names;
    if ((row->index >= 0 && names->index.known && row->index != names->index.value) ||
        row->serial != gpu->serial)
        return false;
    /* Most logs have only the index. */
    if (!(text[GW_TEXT_UUID].size | text[GW_TEXT_BUS_ID].size | text[GW_TEXT_HOST].size))
        return !names->host[0];
    return (!text[GW_TEXT_UUID].size || !names->uuid[0] ||
            same_text(text[GW_TEXT_UUID], names->uuid, sizeof names->uuid)) &&
           (!text[GW_TEXT_BUS_ID].size || !names->pci_bus_id[0] ||
            same_text(text[GW_TEXT_BUS_ID], names->pci_bus_id, sizeof names->pci_bus_id)) &&
           same_text(text[GW_TEXT_HOST], names->host, sizeof names->host);
}

static void learn_driver(gw_timeline *timeline, const gw_log_row *row)
{
    gw_driver *driver = &timeline->driver;
    if (!driver->version[0])
        gw_copy_cell(driver->version, sizeof driver->version, row->text[GW_TEXT_DRIVER]);
}

/* GPUs usually come in order, so the search starts after the last one. */
static const entry *locate(gw_table *table, const gw_log_row *row, gw_error *error)
{
    size_t count = table->entry_count, at = table->last_entry;
    for (size_t tried = 0; tried < count; tried++) {
        at = at + 1 < count ? at + 1 : 0;
        if (is_row_of(row, &table->entries[at]))
            return &table->entries[table->last_entry = at];
    }
    int position;
    if (!gw_roster_enter(table->feed, table->file, &table->pace, row, &position, error))
        return NULL;
    /* Only GPUs that another file has fed can fill this before the timeline. */
    table->last_entry = count < GW_MAX_GPUS ? table->entry_count++ : at;
    entry *gpu = &table->entries[table->last_entry];
    *gpu = (entry){.serial = row->serial, .position = position};
    gw_learn_names(&gpu->names, row);
    learn_driver(table->timeline, row);
    return gpu;
}

static bool feed_row(gw_table *table, const gw_log_row *row, gw_error *error)
{
    const entry *gpu = locate(table, row, error);
    if (gpu && gpu->position != GW_NO_POSITION)
        gw_feed_row(table->feed, &table->pace, (size_t)gpu->position, row);
    return gpu != NULL;
}

static bool commit_round(gw_table *table, gw_error *error)
{
    for (size_t i = 0; i < table->round_count; i++) {
        table->round.rows[i].serial = (int)i;
        if (!feed_row(table, &table->round.rows[i], error))
            return false;
    }
    table->round_count = table->round_pause = 0;
    return true;
}

/* A round that lacks a row cannot say whose its rows are, so they go. */
static void drop_rows(gw_table *table, size_t count)
{
    table->timeline->skipped_lines += count;
    table->round_count -= count;
    table->round_pause = 0;
    for (size_t i = 0; i < table->round_count; i++)
        shelve(&table->round, i, &table->round.rows[i + count]);
}

static bool is_torn_name(gw_table *table, gw_cell name)
{
    for (size_t i = 0; i < table->name_count; i++)
        if (same_text(name, table->names[i], TEXT_SIZE))
            return false;
    if (!table->name_count || table->name_count == MOST_NAMES)
        return false;
    char *stranger = table->names[table->name_count];
    bool again = same_text(name, stranger, TEXT_SIZE);
    gw_copy_cell(stranger, TEXT_SIZE, name);
    table->name_count += again;
    return !again;
}

/* A pause inside a round is a slow driver if the next round starts on time, and otherwise the
 * true start of a round. So a full round waits for the row after it. */
static bool add_in_turn(gw_table *table, const gw_log_row *row, gw_error *error)
{
    if (is_torn_name(table, row->text[GW_TEXT_NAME])) {
        table->timeline->skipped_lines++;
        return true;
    }
    bool pause =
        table->turns.pause_s > 0 && fabs(row->time_s - table->last_time_s) > table->turns.pause_s;
    table->last_time_s = row->time_s;
    if (table->round_count == (size_t)table->turns.count) {
        if (table->round_pause && !pause && !row->after_header)
            drop_rows(table, table->round_pause);
        else if (!commit_round(table, error))
            return false;
    }
    if (row->after_header)
        drop_rows(table, table->round_count);
    if (pause)
        table->round_pause = table->round_count;
    shelve(&table->round, table->round_count++, row);
    return true;
}

static void supplement(gw_table *table, const gw_log_row *row)
{
    const gw_survey *survey = &table->surveys[gw_track_of(row->format, row->of_process)];
    int position = gw_roster_find(table->feed, table->file, row, survey->alone);
    learn_driver(table->timeline, row);
    if (position != GW_NO_POSITION)
        gw_learn_names(&table->timeline->gpus[position]->names, row);
    if (row->of_process) {
        table->lost_processes |= position == GW_NO_POSITION && row->pid > 0;
        gw_feed_process(table->feed, &table->pace, position, row);
    } else if (position != GW_NO_POSITION) {
        gw_feed_lend(table->feed, &table->pace, (size_t)position, row, survey->series);
    } else {
        table->lost_readings |= survey->series;
    }
}

static bool place(gw_table *table, const gw_log_row *row, gw_error *error)
{
    gw_log_row unnumbered;
    bool surveyed = gw_track_of(row->format, row->of_process) == table->track;
    if (surveyed && table->numbered_rows) {
        unnumbered = *row;
        unnumbered.index = -1;
        row = &unnumbered;
    }
    if (!surveyed || !table->leads) {
        supplement(table, row);
        return true;
    }
    if (table->anonymous)
        return add_in_turn(table, row, error);
    if (row->index < 0 && table->entry_count > 1 && !gw_row_has_id(row)) {
        table->timeline->skipped_lines++;
        return true;
    }
    return feed_row(table, row, error);
}

static void learn_names(gw_table *table)
{
    const gw_log_row *rows = table->held.rows;
    for (size_t i = 0; i < table->leading_count && table->leading_count >= GW_ROWS_TO_JUDGE; i++) {
        gw_copy_cell(table->names[table->name_count], TEXT_SIZE, rows[i].text[GW_TEXT_NAME]);
        size_t first = i, seen = 0;
        for (size_t other = 0; other < table->leading_count && first == i; other++) {
            if (same_text(rows[other].text[GW_TEXT_NAME], table->names[table->name_count],
                          TEXT_SIZE)) {
                first = GW_MIN(first, other);
                seen++;
            }
        }
        table->name_count += first == i && seen > GW_TORN_ROWS && table->name_count < MOST_NAMES;
    }
    table->names[table->name_count][0] = '\0';
}

static void find_turns(gw_table *table)
{
    learn_names(table);
    table->turns = gw_find_turns(table->held.rows, table->leading_count, table->options->gpu_count);
    table->surveys[table->track].alone = table->turns.count == 1;
    if (table->leads && table->turns.basis != GW_TURNS_KNOWN && table->leading_count > 1)
        gw_timeline_remark(table->timeline,
                           "No column says which GPU a row is for. The rows are read as %s; "
                           "--gpu-count N says otherwise.",
                           table->turns.count == 1
                               ? "one GPU's"
                               : gw_phrasef("%d GPUs in turn", table->turns.count).text);
}

/* A data frame's reset_index() numbers the rows in a column that is called "index". */
static bool numbers_its_rows(const gw_log_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (rows[i - 1].index < 0 || rows[i].index <= rows[i - 1].index)
            return false;
    return count >= FEWEST_ROW_NUMBERS && !rows[0].text[GW_TEXT_UUID].size &&
           !rows[0].text[GW_TEXT_BUS_ID].size;
}

/* Moves the surveyed log's rows to the front, and those of processes behind the other GPUs' rows,
 * whose names they may need. */
static int by_need(const void *a, const void *b, void *track)
{
    const gw_log_row *rows[] = {a, b};
    int need[2];
    for (size_t i = 0; i < 2; i++)
        need[i] = gw_track_of(rows[i]->format, rows[i]->of_process) == *(int *)track
                      ? 0
                      : 1 + rows[i]->of_process;
    /* A row's text stays where it was shelved, and so shows the file's order. */
    return need[0] != need[1]                          ? need[0] - need[1]
           : rows[0]->text[0].at < rows[1]->text[0].at ? -1
                                                       : 1;
}

gw_survey gw_table_survey(gw_table *table)
{
    gw_log_row *rows = table->held.rows;
    for (int track = 0; track < (int)GW_COUNT(table->surveys); track++) {
        table->surveys[track] = gw_survey_rows(rows, table->held_count, track);
        if (gw_says_more(&table->surveys[track], &table->surveys[table->track]))
            table->track = track;
    }
    table->leading_count = table->surveys[table->track].rows;
    if (table->leading_count < table->held_count)
        qsort_r(rows, table->held_count, sizeof *rows, by_need, &table->track);
    table->numbered_rows = numbers_its_rows(rows, table->leading_count);
    if (table->numbered_rows) {
        for (size_t i = 0; i < table->leading_count; i++)
            rows[i].index = -1;
        table->surveys[table->track] = gw_survey_rows(rows, table->held_count, table->track);
    }
    return table->surveys[table->track];
}

bool gw_table_start(gw_table *table, gw_feed *feed, bool leads, gw_error *error)
{
    const gw_log_row *rows = table->held.rows;
    const gw_survey *survey = &table->surveys[table->track];
    table->feed = feed;
    table->timeline = feed->timeline;
    table->leads = leads;
    table->anonymous = !survey->of_processes && survey->rows;
    for (size_t i = 0; i < table->leading_count; i++)
        table->anonymous &= !gw_row_has_id(&rows[i]);
    if (table->anonymous)
        find_turns(table);
    gw_timing timing = {rows, survey, table->anonymous ? (size_t)table->turns.count : 0, leads};
    if (!gw_set_pace(feed, &timing, table->options, &table->pace, error))
        return false;
    for (size_t i = 0; i < table->held_count; i++)
        if (!place(table, &rows[i], error))
            return false;
    return true;
}

bool gw_table_has_seen_enough(const gw_table *table)
{
    return table->held_count >= HELD_ROWS;
}

bool gw_table_add(gw_table *table, const gw_log_row *row, gw_error *error)
{
    if (table->feed)
        return place(table, row, error);
    if (table->held_count == MOST_HELD_ROWS)
        return gw_fail(error, "one line or document has more than %d GPUs and processes",
                       HELD_ROWS);
    shelve(&table->held, table->held_count++, row);
    return true;
}

bool gw_table_finish(gw_table *table, gw_error *error)
{
    /* The last round may lack its end, but not its start. */
    if (table->round_pause && table->round_count < (size_t)table->turns.count)
        drop_rows(table, table->round_pause);
    if (!commit_round(table, error))
        return false;
    gw_feed_flush(table->feed);
    if (table->lost_processes)
        gw_timeline_remark(table->timeline,
                           "Nothing says which of these GPUs some processes in %s were on. Logs "
                           "are joined by uuid, pci.bus_id or index.",
                           table->file);
    if (table->lost_readings)
        gw_timeline_remark(table->timeline,
                           "Some readings in %s were left out: no uuid, pci.bus_id or index joins "
                           "them to a GPU of this report.",
                           table->file);
    return true;
}

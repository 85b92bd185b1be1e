#include "import/table.h"

#include "base/text.h"
#include "import/feed.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The first rows are held back until they have shown the log's interval and rounds. */
    HELD_ROWS = 2048,
    TEXT_SIZE = 96,
    MOST_NAMES = 16,
    /* A name or id that shows this rarely, among this many rows, comes from a torn line. */
    TORN_ROWS = 2,
    ROWS_TO_JUDGE = 50,
};

/* Rows that outlive their line. */
typedef struct {
    gw_log_row *rows;
    char (*text)[GW_TEXT_COUNT][TEXT_SIZE];
} shelf;

struct gw_table {
    gw_timeline *timeline;
    const gw_import_options *options;
    gw_feed feed;
    shelf held, round;
    size_t held_count, round_count;
    bool settled, anonymous;
    size_t last_position;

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
    for (size_t i = 0; i < GW_TEXT_COUNT; i++) {
        size_t size = GW_MIN(row->text[i].size, TEXT_SIZE - 1);
        if (size)
            memmove(rows->text[at][i], row->text[i].at, size);
        rows->rows[at].text[i] = (gw_cell){rows->text[at][i], size};
    }
}

gw_table *gw_table_new(gw_timeline *timeline, const gw_import_options *options)
{
    gw_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->timeline = table->feed.timeline = timeline;
    table->options = options;
    if (make_shelf(&table->held, HELD_ROWS) && make_shelf(&table->round, GW_MAX_TURNS))
        return table;
    gw_table_free(table);
    return NULL;
}

void gw_table_free(gw_table *table)
{
    if (!table)
        return;
    gw_feed_finish(&table->feed);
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
static bool is_row_of(const gw_log_row *row, const gw_gpu_names *names)
{
    const gw_cell *text = row->text;
    return (row->index < 0 || !names->index.known || row->index == names->index.value) &&
           (!text[GW_TEXT_UUID].size || !names->uuid[0] ||
            same_text(text[GW_TEXT_UUID], names->uuid, sizeof names->uuid)) &&
           (!text[GW_TEXT_BUS_ID].size || !names->pci_bus_id[0] ||
            same_text(text[GW_TEXT_BUS_ID], names->pci_bus_id, sizeof names->pci_bus_id)) &&
           same_text(text[GW_TEXT_HOST], names->host, sizeof names->host);
}

static bool has_id(const gw_log_row *row)
{
    return row->index >= 0 || row->text[GW_TEXT_UUID].size || row->text[GW_TEXT_BUS_ID].size;
}

static bool add_gpu(gw_table *table, size_t position, const gw_log_row *row, gw_error *error)
{
    gw_gpu *gpu = gw_timeline_gpu(table->timeline, position);
    if (!gpu)
        return gw_fail(error, "it names more than %d GPUs; split it by node", GW_MAX_GPUS);
    gw_gpu_names *names = &gpu->names;
    names->index = (gw_smi_index){row->index >= 0, row->index};
    gw_copy_cell(names->uuid, sizeof names->uuid, row->text[GW_TEXT_UUID]);
    gw_copy_cell(names->pci_bus_id, sizeof names->pci_bus_id, row->text[GW_TEXT_BUS_ID]);
    gw_copy_cell(names->host, sizeof names->host, row->text[GW_TEXT_HOST]);
    gw_copy_cell(names->name, sizeof names->name, row->text[GW_TEXT_NAME]);
    gw_driver *driver = &table->timeline->driver;
    gw_copy_cell(driver->version, sizeof driver->version, row->text[GW_TEXT_DRIVER]);
    return true;
}

/* GPUs usually come in order, so the search starts after the last one. */
static bool locate(gw_table *table, const gw_log_row *row, size_t *position, gw_error *error)
{
    size_t count = table->timeline->gpu_count;
    *position = table->last_position;
    for (size_t tried = 0; tried < count; tried++) {
        *position = *position + 1 < count ? *position + 1 : 0;
        if (is_row_of(row, &table->timeline->gpus[*position]->names)) {
            table->last_position = *position;
            return true;
        }
    }
    *position = table->last_position = count;
    return add_gpu(table, count, row, error);
}

static bool commit_round(gw_table *table, gw_error *error)
{
    for (size_t i = 0; i < table->round_count; i++) {
        if (i >= table->timeline->gpu_count && !add_gpu(table, i, &table->round.rows[i], error))
            return false;
        gw_feed_row(&table->feed, i, &table->round.rows[i]);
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

static bool place(gw_table *table, const gw_log_row *row, gw_error *error)
{
    if (table->anonymous)
        return add_in_turn(table, row, error);
    if (!has_id(row) && table->timeline->gpu_count > 1) {
        table->timeline->skipped_lines++;
        return true;
    }
    size_t position;
    if (!locate(table, row, &position, error))
        return false;
    gw_feed_row(&table->feed, position, row);
    return true;
}

static void learn_names(gw_table *table)
{
    const gw_log_row *rows = table->held.rows;
    for (size_t i = 0; i < table->held_count && table->held_count >= ROWS_TO_JUDGE; i++) {
        gw_copy_cell(table->names[table->name_count], TEXT_SIZE, rows[i].text[GW_TEXT_NAME]);
        size_t first = i, seen = 0;
        for (size_t other = 0; other < table->held_count && first == i; other++) {
            if (same_text(rows[other].text[GW_TEXT_NAME], table->names[table->name_count],
                          TEXT_SIZE)) {
                first = GW_MIN(first, other);
                seen++;
            }
        }
        table->name_count += first == i && seen > TORN_ROWS && table->name_count < MOST_NAMES;
    }
    table->names[table->name_count][0] = '\0';
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool same_gpu(const gw_log_row *a, const gw_log_row *b)
{
    for (size_t i = 0; i <= GW_TEXT_HOST; i++)
        if (a->text[i].size != b->text[i].size ||
            memcmp(a->text[i].at, b->text[i].at, a->text[i].size) != 0)
            return false;
    return a->index == b->index;
}

/* The median step between the first GPU's samples. */
static bool find_interval(const gw_table *table, double *interval_s)
{
    const gw_log_row *rows = table->held.rows;
    bool apps = table->timeline->source == GW_SOURCE_APPS_LOG;
    double steps_s[HELD_ROWS];
    size_t count = 0, last = 0;
    for (size_t i = 1; i < table->held_count; i++) {
        if (table->anonymous ? i % (size_t)table->turns.count : !same_gpu(&rows[0], &rows[i]))
            continue;
        double step_s = rows[i].time_s - rows[last].time_s;
        if (!apps || fabs(step_s) > 0.05)
            steps_s[count++] = step_s;
        last = i;
    }
    qsort(steps_s, count, sizeof steps_s[0], by_value);
    *interval_s = count ? steps_s[count / 2] : 0;
    return count > 0;
}

static bool settle_clock(gw_table *table, gw_error *error)
{
    gw_timeline *timeline = table->timeline;
    const gw_log_row *first = table->held.rows;
    bool repeats = first->has_time && find_interval(table, &timeline->interval_s);
    if (timeline->interval_s < 0)
        return gw_fail(error, "its rows run from new to old; sort them by timestamp first");
    table->feed.use_times = first->has_time && (!repeats || timeline->interval_s > 0);
    table->feed.origin_s = first->time_s;
    if (table->feed.use_times)
        return true;
    timeline->untimed = !table->options->interval_ms;
    timeline->interval_s = timeline->untimed ? 1 : table->options->interval_ms / 1000.0;
    if (timeline->untimed && table->held_count > 1)
        gw_timeline_remark(timeline,
                           "The log's %s, so lengths are in samples; --interval MS gives "
                           "the time between them.",
                           first->has_time ? "timestamps are too coarse"
                                           : "rows have no timestamp");
    return true;
}

static bool settle(gw_table *table, gw_error *error)
{
    table->settled = true;
    table->anonymous = table->timeline->source == GW_SOURCE_GPU_LOG;
    for (size_t i = 0; i < table->held_count; i++)
        table->anonymous &= !has_id(&table->held.rows[i]);
    if (table->anonymous) {
        learn_names(table);
        table->turns =
            gw_find_turns(table->held.rows, table->held_count, table->options->gpu_count);
        if (table->turns.basis != GW_TURNS_KNOWN && table->held_count > 1)
            gw_timeline_remark(table->timeline,
                               "No column says which GPU a row is for. The rows are read as %s; "
                               "--gpu-count N says otherwise.",
                               table->turns.count == 1
                                   ? "one GPU's"
                                   : gw_phrasef("%d GPUs in turn", table->turns.count).text);
    }
    if (!settle_clock(table, error))
        return false;
    for (size_t i = 0; i < table->held_count; i++)
        if (!place(table, &table->held.rows[i], error))
            return false;
    return true;
}

bool gw_table_add(gw_table *table, const gw_log_row *row, gw_error *error)
{
    if (table->settled)
        return place(table, row, error);
    shelve(&table->held, table->held_count++, row);
    return table->held_count < HELD_ROWS || settle(table, error);
}

static int by_names(const void *a, const void *b)
{
    const gw_gpu_names *first = &(*(gw_gpu *const *)a)->names;
    const gw_gpu_names *second = &(*(gw_gpu *const *)b)->names;
    int order = strcmp(first->host, second->host);
    if (!order)
        order =
            (first->index.value > second->index.value) - (first->index.value < second->index.value);
    return order ? order : strcmp(first->pci_bus_id, second->pci_bus_id);
}

/* A torn id makes a GPU of a row or two. What is left goes into nvidia-smi's order. */
static void tidy_gpus(gw_timeline *timeline)
{
    uint64_t most = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        most = GW_MAX(most, timeline->gpus[i]->samples);
    size_t kept = 0;
    bool ordered = true;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_gpu *gpu = timeline->gpus[i];
        if (most >= ROWS_TO_JUDGE && gpu->samples <= TORN_ROWS) {
            timeline->skipped_lines += gpu->samples;
            free(gpu);
            continue;
        }
        ordered &= gpu->names.index.known || gpu->names.pci_bus_id[0];
        timeline->gpus[kept++] = gpu;
    }
    timeline->gpu_count = kept;
    if (ordered)
        qsort(timeline->gpus, kept, sizeof(gw_gpu *), by_names);
}

bool gw_table_finish(gw_table *table, gw_error *error)
{
    if (!table->settled && !settle(table, error))
        return false;
    /* The last round may lack its end, but not its start. */
    if (table->round_pause && table->round_count < (size_t)table->turns.count)
        drop_rows(table, table->round_pause);
    if (!commit_round(table, error))
        return false;
    gw_feed_finish(&table->feed);
    if (!table->anonymous && table->timeline->source == GW_SOURCE_GPU_LOG)
        tidy_gpus(table->timeline);
    if (table->feed.steps_back)
        gw_timeline_remark(table->timeline,
                           "Time runs backwards at %" PRIu64 " row%s, as when several jobs write "
                           "to one log. The rows are taken in the file's order.",
                           table->feed.steps_back, gw_plural((double)table->feed.steps_back));
    return true;
}

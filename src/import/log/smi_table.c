/* nvidia-smi's default table. It is read as a run of cells between bars, each known by its words,
 * so that widths, prefixes and even lost line ends do not matter. */
#include "import/log/draft.h"

#include "base/text.h"
#include "import/fields.h"

#include <string.h>

enum {
    MOST_WORDS = 24,
    /* `watch` puts its own date two lines above nvidia-smi's, and a job may print in between. */
    DATE_LINES = 4,
};

/* The cell that is due. */
typedef enum {
    NOTHING,
    BUS_ID,
    POWER,
    MEMORY,
    UTIL,
    MIG_MODE,
    PROCESSES
} stage;

typedef struct {
    gw_draft draft;
    stage due;
    char date[32];
    uint64_t date_line, table_line, tables;
    double first_time_s;
    char bus_ids[GW_MAX_GPUS][32]; /* by index, for the process box */
} reader;

typedef struct {
    gw_cell text, words[MOST_WORDS];
    size_t count;
} cell;

static void put(reader *self, gw_open_row *into, gw_column_kind kind, int which, gw_cell text)
{
    gw_draft_put(&self->draft, into, (gw_column){kind, which, 1}, text);
}

/* A cut can leave a number without its last digits, but then without its unit too. */
static void put_metric(reader *self, gw_open_row *into, gw_metric metric, gw_cell text)
{
    if (!gw_cell_is_digits(text))
        put(self, into, GW_COLUMN_METRIC, metric, text);
}

/* A GPU with only its first line has no readings, and is no sample. */
static void close_gpu(reader *self, gw_sink *sink)
{
    self->draft.gpu.open &= self->due != BUS_ID && self->due != POWER;
    gw_draft_close(&self->draft, sink);
    self->due = NOTHING;
}

static bool take_title(reader *self, gw_sink *sink, const cell *in)
{
    if (in->count < 4 || !gw_cell_is(in->words[0], "NVIDIA-SMI"))
        return false;
    close_gpu(self, sink);
    gw_draft_look(&self->draft, sink);
    if (self->date[0] && sink->lines->number - self->date_line <= DATE_LINES)
        put(self, &self->draft.heading, GW_COLUMN_TIME, 0, gw_cell_of(self->date));
    self->date[0] = '\0';
    if (self->draft.heading.row.has_time && !self->tables++)
        self->first_time_s = self->draft.clock.now_s;
    if (in->count > 4 && gw_cell_is(in->words[3], "Version:"))
        put(self, &self->draft.heading, GW_COLUMN_TEXT, GW_TEXT_DRIVER, in->words[4]);
    return true;
}

/* "0  Tesla V100-SXM2...  On" */
static bool take_name(reader *self, gw_sink *sink, const cell *in)
{
    if (in->count < 3 || !gw_cell_is_digits(in->words[0]) || gw_cell_is_digits(in->words[1]) ||
        !gw_is_named(in->words[in->count - 1], "on off wddm tcc mcdm n/a err!") ||
        (self->due == PROCESSES && in->count > 3 &&
         !gw_is_named(in->words[in->count - 1], "on off wddm")))
        return false;
    close_gpu(self, sink);
    gw_draft_gpu(&self->draft, sink);
    put(self, &self->draft.gpu, GW_COLUMN_INDEX, 0, in->words[0]);
    put(self, &self->draft.gpu, GW_COLUMN_TEXT, GW_TEXT_NAME,
        gw_cell_span(in->words[1], in->words[in->count - 2]));
    self->due = BUS_ID;
    return true;
}

/* "00000000:3A:00.0 Off" */
static bool take_bus_id(reader *self, gw_sink *sink, const cell *in)
{
    char bus_id[32];
    int index = self->draft.gpu.row.index;
    gw_copy_cell(bus_id, sizeof bus_id, in->words[0]);
    if (in->count != 2 ||
        !(gw_parse_pci(bus_id, &(gw_pci_address){0}) || gw_cell_is(in->words[0], "N/A"))) {
        close_gpu(self, sink);
        return false;
    }
    put(self, &self->draft.gpu, GW_COLUMN_TEXT, GW_TEXT_BUS_ID, in->words[0]);
    if (index >= 0 && index < GW_MAX_GPUS)
        GW_COPY(self->bus_ids[index], bus_id);
    self->due = POWER;
    return true;
}

/* "34%  60C  P2  75W / 250W", and then "11996MiB / 12189MiB" or a reason such as "Not Supported".
 */
static bool take_pair(reader *self, const cell *in, gw_metric first, gw_metric second)
{
    size_t slash = 1;
    while (slash + 1 < in->count && !gw_cell_is(in->words[slash], "/"))
        slash++;
    if (slash + 1 >= in->count)
        return false;
    put_metric(self, &self->draft.gpu, first, in->words[slash - 1]);
    put_metric(self, &self->draft.gpu, second, in->words[slash + 1]);
    return true;
}

static bool take_reading(reader *self, const cell *in)
{
    gw_open_row *gpu = &self->draft.gpu;
    if (self->due == POWER) {
        if (in->count < 5 || !take_pair(self, in, GW_POWER_W, GW_POWER_LIMIT_W))
            return false;
        put_metric(self, gpu, GW_TEMPERATURE_C, in->words[1]);
    } else if (self->due == MEMORY) {
        if (!take_pair(self, in, GW_MEMORY_USED_MIB, GW_MEMORY_TOTAL_MIB))
            put_metric(self, gpu, GW_MEMORY_USED_MIB, in->text);
    } else if (self->due == UTIL) {
        put_metric(self, gpu, GW_UTIL_PCT, in->words[0]);
    } else {
        if (gw_cell_is(in->text, "Enabled"))
            gpu->row.mig_enabled = true;
        return false;
    }
    self->due++;
    return true;
}

/* "0  N/A  N/A  69153  C  python  14773MiB"; older drivers lack the two MIG ids, the oldest the
 * type. */
static bool take_process(reader *self, gw_sink *sink, const cell *in)
{
    const gw_cell *words = in->words;
    size_t pid = in->count >= 7 && gw_cell_is_digits(words[3]) &&
                         (gw_cell_is_digits(words[2]) || gw_cell_is(words[2], "N/A"))
                     ? 3
                     : 1;
    if (in->count < pid + 3 || !gw_cell_is_digits(words[0]) || !gw_cell_is_digits(words[pid]))
        return false;
    size_t name = pid + 1 + (in->count > pid + 3 && gw_is_named(words[pid + 1], "c g c+g m m+c o"));
    gw_open_row *process = &self->draft.process;
    gw_draft_process(&self->draft, sink);
    put(self, process, GW_COLUMN_INDEX, 0, words[0]);
    if (process->row.index >= 0 && process->row.index < GW_MAX_GPUS)
        put(self, process, GW_COLUMN_TEXT, GW_TEXT_BUS_ID,
            gw_cell_of(self->bus_ids[process->row.index]));
    put(self, process, GW_COLUMN_PID, 0, words[pid]);
    put(self, process, GW_COLUMN_PROCESS_TYPE, 0, words[pid + 1]);
    put(self, process, GW_COLUMN_TEXT, GW_TEXT_PROCESS,
        gw_cell_span(words[name], words[in->count - 2]));
    put_metric(self, process, GW_MEMORY_USED_MIB, words[in->count - 1]);
    return true;
}

static bool take_cell(reader *self, gw_sink *sink, gw_cell text, bool barred)
{
    gw_cell date = gw_find_date(text);
    if (date.size) {
        gw_copy_cell(self->date, sizeof self->date, date);
        self->date_line = sink->lines->number;
    }
    if (!barred)
        return date.size && text.size <= date.size + strlen("Fri ");
    cell in = {.text = text};
    in.count = gw_cell_words(text, "\t", in.words, MOST_WORDS);
    if (!in.count)
        return false;
    if (gw_cell_find(text, "Processes:") || gw_cell_find(text, "Compute processes:") ||
        gw_cell_find(text, "MIG devices:")) {
        close_gpu(self, sink);
        self->due = gw_cell_find(text, "MIG") ? NOTHING : PROCESSES;
        return true;
    }
    if (self->due == BUS_ID && take_bus_id(self, sink, &in))
        return true;
    if (take_title(self, sink, &in) || (self->due == PROCESSES && take_process(self, sink, &in)))
        return true;
    if (take_name(self, sink, &in))
        return false; /* any table may have such a cell, and the next one decides */
    return self->due >= POWER && self->due <= MIG_MODE && take_reading(self, &in);
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    bool taken = false;
    bool barred = strchr(line, '|') != NULL;
    for (const char *at = line, *end; *at; at = end + (*end != '\0')) {
        end = strchrnul(at, '|');
        taken |= take_cell(self, sink, gw_trimmed(at, end), barred);
    }
    /* A GPU's second line never goes on in the next. */
    if (self->due == MEMORY || self->due == UTIL)
        self->due = MIG_MODE;
    bool is_frame = strstr(line, "+---") ||
                    (self->table_line && barred && sink->lines->number - self->table_line <= 2);
    if (taken || is_frame)
        self->table_line = sink->lines->number;
    return taken || is_frame;
}

static void finish(void *state, gw_sink *sink)
{
    /* Loggers are seldom this slow, and jobs print a table between their epochs. */
    static const double SLOW_S = 30;
    reader *self = state;
    close_gpu(self, sink);
    if (self->tables > 1 && sink->skipped_lines > self->tables &&
        self->draft.clock.now_s - self->first_time_s > SLOW_S * (double)(self->tables - 1))
        gw_timeline_remark(sink->timeline,
                           "The tables lie between other output. If the job printed them itself, "
                           "they show only moments in which it had paused to do so.");
}

const gw_reader gw_smi_table_reader = {
    .state_size = sizeof(reader), .take = take, .finish = finish};

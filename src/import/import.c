#include "import/import.h"

#include "base/text.h"
#include "import/columns.h"
#include "import/mentions.h"
#include "import/roster.h"
#include "import/source.h"
#include "import/stretch.h"
#include "import/tasks.h"
#include "import/trace/trace.h"
#include "store/recording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char EXPECTED[] =
    "Expected a recording from `gpuwhy run -o`, a profiler's trace, the output of nvidia-smi, "
    "dcgmi dmon or gpustat --json, or a job's output with a GPU error in it";

typedef struct {
    const gw_import_options *options;
    gw_timeline *timeline;
    gw_feed feed;
    gw_text_source sources[GW_MAX_FILES];
    size_t source_count;
    gw_text_source *useful[GW_MAX_FILES];
    size_t useful_count;
    gw_survey best;
    const char *whole; /* the recording or trace, which needs no log's samples */
    gw_error first_reason;
} job;

static const char *file_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "/dev/stdin" : path;
}

static bool read_recording(const char *path, const gw_lines *lines, gw_timeline *timeline,
                           gw_error *error)
{
    struct stat status;
    if (gw_lines_compressed(lines) || stat(file_of(path), &status) != 0 || !S_ISREG(status.st_mode))
        return gw_fail(error,
                       "%s is an SQLite file, which cannot be read packed or from a pipe. Save it "
                       "as a plain file first",
                       lines->name);
    return gw_recording_read(file_of(path), timeline, error);
}

static bool read_whole(job *self, const char *path, gw_lines *lines, bool is_trace, gw_error *error)
{
    if (self->whole)
        return gw_fail(error,
                       "%s and %s each describe a run of their own. Explain one at a time, or use "
                       "`gpuwhy compare`",
                       self->whole, lines->name);
    self->whole = lines->name;
    if (self->options->progress) {
        self->options->progress->name = lines->name;
        self->options->progress->size = 0;
    }
    return gw_choose_stretch(self->options, GW_TIME_ELAPSED, 0, self->timeline, error) &&
           (is_trace ? gw_trace_import(path, lines, self->timeline, error)
                     : read_recording(path, lines, self->timeline, error));
}

/* What to do with a file that holds a log but is no text; NULL for any other. */
static const char *way_to_unpack(const gw_lines *lines)
{
    static const struct {
        const char *magic, *advice;
    } kinds[] = {
        {"PK\003\004", "a workbook or a zip archive. Save the sheet as CSV, or unzip it"},
        {"\xD0\xCF\x11\xE0", "a workbook. Save the sheet as CSV"},
        {"\3757zXZ", "packed with xz. Try `xzcat FILE | gpuwhy explain -`"},
        {"BZh91AY", "packed with bzip2. Try `bzcat FILE | gpuwhy explain -`"},
        {"\x28\xB5\x2F\xFD", "packed with zstd. Try `zstdcat FILE | gpuwhy explain -`"},
    };
    for (size_t i = 0; i < GW_COUNT(kinds); i++)
        if (gw_lines_begin_with(lines, kinds[i].magic))
            return kinds[i].advice;
    return NULL;
}

static bool open_file(job *self, const char *path, gw_error *error)
{
    gw_text_source *source = &self->sources[self->source_count];
    if (!gw_lines_open(&source->lines, path, error))
        return false;
    self->source_count++;
    source->lines.progress = self->options->progress;
    bool is_trace = gw_is_trace(path, &source->lines);
    if (is_trace || gw_lines_begin_with(&source->lines, "SQLite format 3"))
        return read_whole(self, path, &source->lines, is_trace, error);
    const char *packed = way_to_unpack(&source->lines);
    if (!packed && !gw_source_survey(source, self->options, self->timeline, error))
        return false;
    gw_error reason;
    if (packed) {
        gw_fail(&reason, "%s is %s", source->lines.name, packed);
    } else if (gw_source_is_useful(source, &reason)) {
        self->useful[self->useful_count++] = source;
        if (gw_says_more(&source->survey, &self->best))
            self->best = source->survey;
        return true;
    }
    if (!self->first_reason.text[0])
        self->first_reason = reason;
    gw_timeline_remark(self->timeline, "Not used: %s.", reason.text);
    gw_source_close(source);
    return true;
}

static bool is_repeated(const char *const *paths, size_t at)
{
    struct stat own, other;
    for (size_t i = 0; i < at && stat(file_of(paths[at]), &own) == 0; i++)
        if (stat(file_of(paths[i]), &other) == 0 && own.st_dev == other.st_dev &&
            own.st_ino == other.st_ino)
            return true;
    return false;
}

/* One logger wrote both: before and after a rotation, on two nodes, or for a GPU each. */
static bool is_sibling(const gw_survey *a, const gw_survey *b)
{
    return a->rows && b->rows && a->format == b->format && a->of_processes == b->of_processes &&
           a->columns == b->columns && !a->has_time == !b->has_time;
}

/* The best log and its siblings come first, and logs of processes last. */
static int by_turn(const void *a, const void *b, void *best)
{
    const gw_text_source *sources[] = {*(gw_text_source *const *)a, *(gw_text_source *const *)b};
    const gw_survey *first = &sources[0]->survey, *second = &sources[1]->survey;
    int order = is_sibling(second, best) - is_sibling(first, best);
    if (!order)
        order = first->of_processes - second->of_processes;
    if (!order)
        order = (second->has_time == GW_TIME_DATED) - (first->has_time == GW_TIME_DATED);
    if (!order && first->has_time == GW_TIME_DATED)
        order = (first->first_time_s > second->first_time_s) -
                (first->first_time_s < second->first_time_s);
    return order ? order : sources[0] < sources[1] ? -1 : 1;
}

static bool supplies_samples(const job *self, const gw_survey *survey)
{
    bool carries_on = survey->series && survey->has_util == self->best.has_util &&
                      survey->of_processes == self->best.of_processes &&
                      survey->has_time == GW_TIME_DATED && self->feed.has_time == GW_TIME_DATED &&
                      survey->first_time_s > self->timeline->epoch_s + self->timeline->duration_s;
    return is_sibling(survey, &self->best) || carries_on;
}

static bool read_logs(job *self, gw_error *error)
{
    gw_timeline *timeline = self->timeline;
    timeline->source = GW_SOURCE_GPU_LOG;
    qsort_r(self->useful, self->useful_count, sizeof(gw_text_source *), by_turn, &self->best);
    size_t leading = 0;
    for (size_t i = 0; i < self->useful_count; i++) {
        bool leads = supplies_samples(self, &self->useful[i]->survey);
        leading += leads;
        if (!gw_source_drain(self->useful[i], &self->feed, leads, error))
            return false;
        gw_source_close(self->useful[i]);
    }
    gw_roster_tidy(&self->feed);
    if (leading > 1 && !self->feed.has_time)
        gw_timeline_remark(timeline, "Without timestamps, the files are taken to follow one "
                                     "another in the order given.");
    if (self->feed.steps_back)
        gw_timeline_remark(timeline,
                           "Time runs backwards at %" PRIu64 " row%s, as when several jobs write "
                           "to one log. The rows are taken in the file's order.",
                           self->feed.steps_back, gw_plural((double)self->feed.steps_back));
    if (!leading && (self->options->from || self->options->to))
        return gw_fail(error, "--from and --to choose among samples, and there are none");
    return true;
}

/* Beside a recording or a trace, logs are read for their messages alone. */
static bool read_messages(job *self, gw_error *error)
{
    for (size_t i = 0; i < self->useful_count; i++) {
        gw_text_source *source = self->useful[i];
        if (source->survey.series)
            gw_timeline_remark(self->timeline,
                               "The samples in %s were not used, since %s has its own.",
                               source->lines.name, self->whole);
        if (!gw_source_skim(source, error))
            return false;
    }
    return true;
}

static bool read_job(job *self, const char *const *paths, size_t count, gw_error *error)
{
    const gw_import_options *options = self->options;
    if (options->fields && !gw_columns_from_fields(&(gw_columns){0}, options->fields, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!is_repeated(paths, i) && !open_file(self, paths[i], error))
            return false;
    if (!self->whole && !self->useful_count) {
        bool is_foreign = strstr(self->first_reason.text, "nothing about GPUs") != NULL;
        return gw_fail(error, "%s%s%s", self->first_reason.text, is_foreign ? ". " : "",
                       is_foreign ? EXPECTED : "");
    }
    if (!(self->whole ? read_messages(self, error) : read_logs(self, error)) ||
        (!self->timeline->team.count && !gw_close_stretch(self->timeline, error)))
        return false;
    gw_apply_mentions(self->timeline);
    return !options->gpus || gw_choose_gpus(options->gpus, self->timeline, error);
}

/* `whole` names what is in the timeline already, if anything is. */
static bool read_files(const char *const *paths, size_t count, const char *whole,
                       const gw_import_options *options, gw_timeline *timeline, gw_error *error)
{
    if (count > GW_MAX_FILES)
        return gw_fail(error,
                       "%zu files are more than the %d that can be read at once. Join them: cat "
                       "FILE... | gpuwhy explain -",
                       count, GW_MAX_FILES);
    job *self = calloc(1, sizeof *self);
    if (!self)
        return gw_fail(error, "out of memory");
    self->options = options;
    self->whole = whole;
    self->timeline = self->feed.timeline = timeline;
    bool read = read_job(self, paths, count, error);
    gw_feed_flush(&self->feed);
    for (size_t i = 0; i < self->source_count; i++)
        gw_source_close(&self->sources[i]);
    free(self);
    return read;
}

bool gw_import_all(const char *const *paths, size_t count, const gw_import_options *options,
                   gw_timeline *timeline, gw_error *error)
{
    const char **sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return gw_fail(error, "out of memory");
    memcpy(sorted, paths, count * sizeof *sorted);
    size_t tasks = gw_gather_recordings(sorted, &count);
    bool read = (!tasks || gw_import_tasks(sorted, tasks, options, timeline, error)) &&
                read_files(sorted + tasks, count - tasks, tasks ? sorted[0] : NULL, options,
                           timeline, error);
    free(sorted);
    return read;
}

bool gw_import(const char *path, const gw_import_options *options, gw_timeline *timeline,
               gw_error *error)
{
    return gw_import_all(&path, 1, options, timeline, error);
}

#include "import/stretch.h"

#include "identity/lookup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double DAY_S = 86400;
/* A time of day this long before a log's start means the start, and a longer one the next day. */
static const double EARLY_S = 3600;

/* "90", "90s", "1.5h", "1h 30m" */
static bool read_length(const char *text, double *length_s)
{
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"min", 60},  {"m", 60}, {"s", 1},
                 {"h", 3600},  {"d", 86400}, {"", 1}};
    gw_cell rest = gw_cell_of(text);
    *length_s = 0;
    for (double value; gw_cell_number(&rest, false, &value);) {
        size_t i = 0;
        while (!gw_starts_with(rest.at, units[i].names))
            i++;
        *length_s += value * units[i].seconds;
        rest = gw_trimmed(rest.at + strlen(units[i].names), rest.at + rest.size);
        if (!rest.size || !units[i].names[0])
            return !rest.size && *length_s < 1e9;
    }
    return false;
}

/* A time of day is the first such from `earliest_s` on. */
static bool read_bound(const char *option, const char *text, gw_time_kind has_time, double origin_s,
                       double earliest_s, double *at_s, gw_error *error)
{
    if (read_length(text, at_s))
        return true;
    gw_clock clock = {0};
    if (!gw_clock_read(&clock, gw_cell_of(text)) &&
        !gw_clock_read(&clock, gw_cell_of(gw_phrasef("%s 00:00", text).text)))
        clock.kind = GW_TIME_NONE;
    if (clock.kind < GW_TIME_OF_DAY || (clock.kind == GW_TIME_OF_DAY && clock.has_readings))
        return gw_fail(error,
                       "%s takes a length from the start (90s, 1h30m), a time of day (14:05) or a "
                       "timestamp (2026-01-31 14:05:09), not \"%s\"",
                       option, text);
    if (has_time < clock.kind)
        return gw_fail(error,
                       "%s %s needs %s, which the data lacks. Give a length from the start, "
                       "such as 90s",
                       option, text,
                       has_time == GW_TIME_OF_DAY ? "a sure date" : "the time of day");
    *at_s = clock.now_s - origin_s;
    if (clock.kind == GW_TIME_OF_DAY)
        *at_s += DAY_S * ceil((earliest_s - *at_s) / DAY_S);
    return true;
}

bool gw_choose_stretch(const gw_import_options *options, gw_time_kind has_time, double origin_s,
                       gw_timeline *timeline, gw_error *error)
{
    if (!options->from && !options->to)
        return true;
    double from_s = 0, to_s = INFINITY;
    if ((options->from &&
         !read_bound("--from", options->from, has_time, origin_s, -EARLY_S, &from_s, error)) ||
        (options->to && !read_bound("--to", options->to, has_time, origin_s, from_s, &to_s, error)))
        return false;
    if (options->from && to_s <= from_s)
        return gw_fail(error, "--to %s is not after --from %s", options->to, options->from);
    timeline->window = (gw_window){true, GW_MAX(from_s, 0), to_s, 0};
    return true;
}

bool gw_close_stretch(gw_timeline *timeline, gw_error *error)
{
    const gw_window *window = &timeline->window;
    if (!window->chosen)
        return true;
    double last_s = 0;
    uint64_t samples = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        last_s = GW_MAX(last_s, timeline->gpus[i]->last_s);
        samples += timeline->gpus[i]->samples;
    }
    if (!samples)
        return gw_fail(error, "no sample lies in the stretch that --from and --to choose");
    if (timeline->ending.known && timeline->duration_s <= window->to_s) {
        timeline->duration_s = GW_MAX(timeline->duration_s - window->from_s, last_s);
    } else if (timeline->source == GW_SOURCE_RUN) {
        timeline->unfinished |= timeline->ending.known;
        timeline->ending = (gw_ending){0};
        timeline->left_running = 0;
        timeline->duration_s = last_s;
    }
    if (window->from_s > 0)
        gw_timeline_remark(timeline, "Times count from the start of the chosen stretch, %s in.",
                           timeline->untimed ? gw_phrasef("%.0f samples", window->from_s).text
                                             : gw_seconds(window->from_s).text);
    return true;
}

/* A bare number is nvidia-smi's, as the report has it. GPUs without an index go by "#1", "#2". */
static bool mark(const gw_naming *naming, const char *name, bool *chosen, gw_error *error)
{
    const gw_timeline *timeline = naming->timeline;
    const char *digits = name + (name[0] == '#');
    if (!gw_cell_is_digits(gw_cell_of(digits))) {
        int position = gw_lookup(naming, name, error);
        return position >= 0 && (chosen[position] = true);
    }
    long number = strtol(digits, NULL, 10);
    bool found = false, any_index = false;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_smi_index index = timeline->gpus[i]->names.index;
        any_index |= index.known;
        if (name[0] == '#' ? number == (long)i + 1 : index.known && index.value == number)
            found = chosen[i] = true;
    }
    return found ||
           gw_fail(error, "no GPU here is %s%s", name,
                   any_index
                       ? ""
                       : ". The log has no index, so name one by its place: '#1' is the first");
}

bool gw_choose_gpus(const char *list, gw_timeline *timeline, gw_error *error)
{
    gw_cuda_view view;
    gw_allocation allocation;
    gw_job_view(timeline, &view);
    gw_allocation_of(timeline, &allocation);
    gw_naming naming = {timeline, &view, &allocation, false};
    bool chosen[GW_MAX_TEAM_GPUS] = {0};
    for (const char *at = list, *end; at; at = *end ? end + 1 : NULL) {
        gw_phrase name;
        gw_error cause;
        end = strchrnul(at, ',');
        gw_copy_cell(name.text, sizeof name.text, gw_trimmed(at, end));
        if (!mark(&naming, name.text, chosen, &cause))
            return gw_fail(error, "--gpu: %s", cause.text);
    }
    size_t kept[GW_MAX_TEAM_GPUS], count = 0;
    gw_stated stated[GW_MAX_TEAM_GPUS];
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        stated[i] = timeline->stated[i];
        /* Ordinals can be worked out only from all of a node's GPUs. */
        if (!view.guessed) {
            stated[i].cuda = view.ordinals[i];
            stated[i].tensorflow = gw_tensorflow_number(timeline, &view, i);
        }
        if (chosen[i])
            kept[count++] = i;
    }
    if (count == timeline->gpu_count)
        return true;
    memcpy(timeline->stated, stated, timeline->gpu_count * sizeof *stated);
    timeline->narrowed = true;
    gw_timeline_keep(timeline, kept, count);
    return true;
}

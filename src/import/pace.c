#include "import/pace.h"

#include "import/stretch.h"

#include <math.h>
#include <stdlib.h>

static const double DAY_S = 86400;
/* The processes of one query are stamped within this of each other. */
static const double SAME_QUERY_S = 0.05;

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The steps between the first GPU's samples. */
static size_t collect_steps(const gw_timing *timing, double *steps_s)
{
    const gw_log_row *rows = timing->rows, *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < timing->survey->rows; i++) {
        if (!rows[i].has_time ||
            (timing->turns ? i % timing->turns != 0 : last && !gw_rows_share_gpu(last, &rows[i])))
            continue;
        double step_s = last ? rows[i].time_s - last->time_s : 0;
        if (last && (!timing->survey->of_processes || fabs(step_s) > SAME_QUERY_S))
            steps_s[count++] = step_s;
        last = &rows[i];
    }
    return count;
}

/* Where most samples share their timestamp with the next, the whole ticks show the interval. */
static void spread_over_ticks(const double *steps_s, size_t count, gw_pace *pace)
{
    size_t ticks = 0, first = 0, last = 0;
    for (size_t i = 0; i < count; i++) {
        if (steps_s[i] <= 0)
            continue;
        pace->resolution_s = ticks ? GW_MIN(pace->resolution_s, steps_s[i]) : steps_s[i];
        first = ticks++ ? first : i;
        last = i;
    }
    /* Tables that many nodes print at once share their timestamps too, but are far apart. */
    pace->use_times = ticks > 1 && pace->resolution_s < 61;
    if (pace->use_times)
        pace->interval_s = pace->resolution_s * (double)(ticks - 1) / (double)(last - first);
}

static bool measure(const gw_timing *timing, const gw_import_options *options, gw_pace *pace,
                    gw_error *error)
{
    double *steps_s = malloc((timing->survey->rows + 1) * sizeof *steps_s);
    if (!steps_s)
        return gw_fail(error, "out of memory");
    size_t count = collect_steps(timing, steps_s), still = 0;
    for (size_t i = 0; i < count; i++)
        still += steps_s[i] == 0;
    *pace = (gw_pace){.use_times = timing->survey->has_time};
    if (2 * still > count) {
        spread_over_ticks(steps_s, count, pace);
        pace->use_times &= !options->interval_ms;
    } else if (count) {
        qsort(steps_s, count, sizeof steps_s[0], by_value);
        pace->interval_s = steps_s[count / 2];
    }
    free(steps_s);
    return pace->interval_s >= 0 || !timing->leads ||
           gw_fail(error, "its rows run from new to old; sort them by timestamp first");
}

static bool start_clock(gw_feed *feed, const gw_survey *survey, const gw_import_options *options,
                        const gw_pace *pace, gw_error *error)
{
    gw_timeline *timeline = feed->timeline;
    feed->has_time = pace->use_times ? survey->has_time : GW_TIME_NONE;
    feed->origin_s = survey->first_time_s;
    timeline->source = survey->of_processes ? GW_SOURCE_APPS_LOG : GW_SOURCE_GPU_LOG;
    timeline->interval_s = pace->interval_s;
    timeline->untimed = !pace->use_times && !options->interval_ms;
    if (timeline->untimed && survey->looks > 1)
        gw_timeline_remark(timeline,
                           "The log's %s, so lengths are in samples; --interval MS gives "
                           "the time between them.",
                           survey->has_time ? "timestamps are too coarse"
                                            : "rows have no timestamp");
    if (!gw_choose_stretch(options, feed->has_time, feed->origin_s, timeline, error))
        return false;
    timeline->window.lag_s = pace->interval_s;
    timeline->dated = feed->has_time == GW_TIME_DATED;
    timeline->epoch_s = feed->origin_s - pace->interval_s + timeline->window.from_s;
    return true;
}

bool gw_set_pace(gw_feed *feed, const gw_timing *timing, const gw_import_options *options,
                 gw_pace *pace, gw_error *error)
{
    const gw_survey *survey = timing->survey;
    bool first = timing->leads && !feed->timeline->gpu_count;
    if (!measure(timing, options, pace, error))
        return false;
    pace->use_times &= first || feed->has_time;
    /* A single look stands for no time. */
    if (!pace->use_times)
        pace->interval_s = options->interval_ms ? options->interval_ms / 1000.0
                           : first && survey->looks == 1 && !survey->of_processes ? 0
                                                                                  : 1;
    if (first && !start_clock(feed, survey, options, pace, error))
        return false;
    pace->offset_s = feed->timeline->interval_s - feed->origin_s;
    /* A time without a sure date is taken on the nearest day. */
    if (survey->has_time != GW_TIME_DATED || feed->has_time != GW_TIME_DATED)
        pace->offset_s += DAY_S * round((feed->origin_s - survey->first_time_s) / DAY_S);
    return true;
}

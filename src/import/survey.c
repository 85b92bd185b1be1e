#include "import/survey.h"

/* As many as a verdict needs. */
static const size_t LOOKS_IN_A_SERIES = 10;

static bool is_on(const gw_log_row *row, int track)
{
    return gw_track_of(row->format, row->of_process) == track;
}

/* A row from the middle stands for them all, since the first may be torn or short-lived. */
static size_t count_looks(const gw_log_row *rows, size_t count, int track, size_t middle)
{
    const gw_log_row *typical = rows;
    while (!is_on(typical, track) || middle--)
        typical++;
    size_t looks = 0;
    for (size_t i = 0; i < count; i++)
        looks += is_on(&rows[i], track) && rows[i].pid == typical->pid &&
                 gw_rows_share_gpu(&rows[i], typical);
    return looks;
}

gw_survey gw_survey_rows(const gw_log_row *rows, size_t count, int track)
{
    gw_survey survey = {.format = track / 2, .of_processes = track % 2, .alone = true};
    const gw_log_row *first = NULL;
    for (const gw_log_row *row = rows; row < rows + count; row++) {
        if (!is_on(row, track))
            continue;
        first = first ? first : row;
        survey.rows++;
        survey.alone &= gw_rows_share_gpu(first, row);
        survey.has_util |= gw_has(&row->readings, GW_UTIL_PCT);
        survey.columns |= row->readings.known;
        for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
            survey.columns |= (uint64_t)(row->readings.reason[metric] != GW_NOT_READ) << metric;
        if (!survey.has_time) {
            survey.has_time = row->has_time;
            survey.first_time_s = row->time_s;
        }
    }
    survey.looks = first ? count_looks(rows, count, track, survey.rows / 2) : 0;
    survey.series = survey.looks >= LOOKS_IN_A_SERIES;
    return survey;
}

static int merit(const gw_survey *survey)
{
    const bool by_weight[] = {survey->rows > 0, survey->columns != 0,  survey->series,
                              survey->has_util, !survey->of_processes, survey->has_time != 0};
    int sum = 0;
    for (size_t i = 0; i < GW_COUNT(by_weight); i++)
        sum = 2 * sum + by_weight[i];
    return sum;
}

bool gw_says_more(const gw_survey *a, const gw_survey *b)
{
    return merit(a) != merit(b) ? merit(a) > merit(b) : a->rows > b->rows;
}

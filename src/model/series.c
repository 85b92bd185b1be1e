#include "model/series.h"

#include <string.h>

static const double FIRST_BUCKET_S = 1.0 / 16;

void gw_stat_merge(gw_stat *into, const gw_stat *from)
{
    if (!from->count)
        return;
    into->min = into->count ? GW_MIN(into->min, from->min) : from->min;
    into->max = into->count ? GW_MAX(into->max, from->max) : from->max;
    into->sum += from->sum;
    into->count += from->count;
}

static void halve(gw_series *series)
{
    const size_t half = GW_SERIES_BUCKETS / 2;
    for (size_t i = 0; i < half; i++) {
        gw_stat pair = series->buckets[2 * i];
        gw_stat_merge(&pair, &series->buckets[2 * i + 1]);
        series->buckets[i] = pair;
    }
    memset(series->buckets + half, 0, half * sizeof(gw_stat));
    series->used = (series->used + 1) / 2;
    series->bucket_s *= 2;
}

void gw_series_find(gw_series *series, double at_s)
{
    if (series->bucket_s == 0)
        series->bucket_s = FIRST_BUCKET_S;
    while (at_s >= series->bucket_s * GW_SERIES_BUCKETS)
        halve(series);
    size_t bucket = at_s > 0 ? (size_t)(at_s / series->bucket_s) : 0;
    series->last = bucket;
    series->last_from_s = (double)bucket * series->bucket_s;
    series->last_to_s = series->last_from_s + series->bucket_s;
    series->used = GW_MAX(series->used, bucket + 1);
}

gw_stat gw_series_between(const gw_series *series, double from_s, double to_s)
{
    gw_stat stat = {0};
    for (size_t i = 0; i < series->used; i++) {
        double at_s = (double)i * series->bucket_s;
        if (at_s >= from_s && at_s < to_s)
            gw_stat_merge(&stat, &series->buckets[i]);
    }
    return stat;
}

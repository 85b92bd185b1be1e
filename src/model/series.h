/* A value over time in fixed memory: when time outgrows the buckets, neighbours merge. */
#ifndef GW_SERIES_H
#define GW_SERIES_H

#include "base/base.h"

enum {
    GW_SERIES_BUCKETS = 256
};

typedef struct {
    uint64_t count; /* 0: the other fields mean nothing */
    double sum, min, max;
} gw_stat;

static inline void gw_stat_add(gw_stat *stat, double value)
{
    stat->min = stat->count ? GW_MIN(stat->min, value) : value;
    stat->max = stat->count ? GW_MAX(stat->max, value) : value;
    stat->sum += value;
    stat->count++;
}

void gw_stat_merge(gw_stat *into, const gw_stat *from);

static inline double gw_stat_mean(const gw_stat *stat)
{
    return stat->sum / (double)stat->count;
}

/* All zeros is an empty series. */
typedef struct {
    double bucket_s;
    size_t used, last;
    double last_from_s, last_to_s; /* of the last sample's bucket, which is mostly the next's too */
    gw_stat buckets[GW_SERIES_BUCKETS];
} gw_series;

/* Makes `last` the bucket of that time. */
void gw_series_find(gw_series *series, double at_s);

static inline void gw_series_add(gw_series *series, double at_s, double value)
{
    if (!(at_s >= series->last_from_s && at_s < series->last_to_s))
        gw_series_find(series, at_s);
    gw_stat_add(&series->buckets[series->last], value);
}

/* The samples of the buckets that begin in [from_s, to_s). */
gw_stat gw_series_between(const gw_series *series, double from_s, double to_s);

#endif

/* The stages of reading a fleet: series, then slices that count each GPU-second once, then runs. */
#ifndef GW_SLICE_H
#define GW_SLICE_H

#include "fleet/fleet.h"
#include "prometheus/pace.h"

/* The columns of the sheet of dcgm-exporter's names: means over a step, unless named otherwise. */
enum {
    GW_GAUGE_UTIL_PCT = GW_PACE_COLUMNS,
    GW_GAUGE_MOST_PCT,
    GW_GAUGE_EARLIER_PCT, /* in the first step: the busiest hour before the window */
    GW_GAUGE_POWER_W,
    GW_GAUGE_JOULES,
    GW_GAUGE_MEMORY_MIB,
    GW_GAUGE_LEAST_MIB,
    GW_GAUGE_MOST_MIB,
    GW_GAUGE_SM,
    GW_GAUGE_COLUMNS
};

typedef struct {
    gw_sheet gauges;
    gw_sheet served; /* the GPUs that the counters cover */
    gw_counters counters;
    bool util_put_off; /* that of labelled jobs is unread, since the counters may cover them all */
} gw_series_of_fleet;

/* A job's time in one step: on one GPU by the gauges, or on one host by a counter. */
typedef struct {
    int job, user, host, cluster, gpu, step; /* -1 if unknown */
    enum {
        GW_SLICE_GAUGED,
        GW_SLICE_COUNTED,
        GW_SLICE_COVERED, /* says only that the job had this GPU: a counter has the time */
    } kind;
    bool resumes; /* nothing shows that the job was away before it */
    const gw_line *line;
    double gpu_s;
    double busy;  /* the share of a gauged slice's time */
    double watts; /* for a whole GPU; NaN if unknown */
} gw_slice;

typedef struct {
    gw_slice *items;
    size_t count, capacity;
    size_t shared_count; /* GPUs that had two jobs at once */
} gw_slices;

/* Fills in the count and utilisation of the GPUs chosen; without any, of MIG instances. */
bool gw_read_engine(gw_sheet *gauges, gw_prometheus *prometheus, const gw_choice *uuids);

/* Both are false without memory. */
bool gw_cut_slices(gw_fleet *fleet, const gw_series_of_fleet *series, gw_slices *slices);
bool gw_judge_slices(gw_fleet *fleet, const gw_series_of_fleet *series, gw_slices *slices);

/* The share of a gauged slice without a job in which somebody used the GPU. */
double gw_used_share(const gw_sheet *gauges, const gw_slice *slice, bool near_job);

/* The scrapes that a gauged slice rests on. Without a job, it may be a part of its step. */
double gw_slice_samples(const gw_sheet *gauges, const gw_slice *slice);

/* Books a run's gauged slices, which are in order of GPU and step, to the fleet's last run. */
bool gw_book_gauged(gw_fleet *fleet, const gw_sheet *gauges, const gw_slice *slices, size_t count);

/* Adds to the fleet's last run. */
bool gw_book_slice(gw_fleet *fleet, const gw_slice *slice, const char *cause, double gpu_s);

#endif

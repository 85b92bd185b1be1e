/* Prometheus's query API. A query that passes one of the server's limits is asked in parts. */
#ifndef GW_QUERY_H
#define GW_QUERY_H

#include "base/text.h"
#include "prometheus/client.h"

enum {
    GW_MAX_WARNINGS = 4,
    GW_HEAVY_PARTS = 2 * GW_CLIENT_AT_ONCE,
};

typedef struct {
    gw_client *client;
    gw_error *error;
    bool too_much;                       /* the error is a limit that even one step passed */
    char warnings[GW_MAX_WARNINGS][200]; /* the server's, about answers that may be partial */
    size_t warning_count;
} gw_prometheus;

typedef struct {
    double at_s, value;
} gw_point;

/* Gets a series, or a stretch of one, without its NaNs. It may keep a reference to the labels.
 * False without memory. */
typedef struct {
    bool (*take)(void *context, json_t *labels, const gw_point *points, size_t count);
    void *context;
} gw_receiver;

/* Step i is the time after from_s + i * step_s, up to and with the start of the next. */
typedef struct {
    double from_s, step_s;
    int count;
} gw_grid;

static inline double gw_step_end_s(const gw_grid *grid, int step)
{
    return grid->from_s + (step + 1) * grid->step_s;
}

int gw_step_at(const gw_grid *grid, double at_s);

typedef struct {
    const char *function; /* of a range, such as avg_over_time */
    const char *selector;
    const char *filter; /* such as " > 0"; or NULL */
    double overlap_s;   /* how far each range reaches into the step before */
    int parts;          /* to divide a heavy query among the server's cores; else 0 */
} gw_aggregate;

/* One point for each step that has samples, at the step's end, in order of time. */
bool gw_query_steps(gw_prometheus *prometheus, gw_aggregate query, const gw_grid *grid,
                    gw_receiver receiver);

/* The samples themselves, after `from_s` and up to `to_s`. Each series comes whole. */
bool gw_query_samples(gw_prometheus *prometheus, const char *selector, double from_s, double to_s,
                      gw_receiver receiver);

/* The usual time between samples; 0 with fewer than two. */
double gw_interval_s(const gw_point *points, size_t count);

/* Appends `text` for use inside a quoted label value, so that it matches only itself. */
void gw_append_literal(char *to, size_t size, const char *text, bool in_regex);

/* "2026-01-31 14:05 CET", and "2026-01-31T13:05:00Z". */
gw_phrase gw_local_time(double epoch_s);
gw_phrase gw_utc_time(double epoch_s);

/* Reads seconds from 1970, or a date with an optional time and zone. Local time is the default. */
bool gw_read_timestamp(const char *text, double *epoch_s);

#endif

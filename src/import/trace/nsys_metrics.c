/* GPU metrics (`nsys profile --gpu-metrics-devices`): a row for each value in newer exports, and a
 * JSON object for each moment in older ones. */
#include "import/trace/nsys_tables.h"
#include "import/trace/scan.h"

#include <math.h>
#include <string.h>

enum {
    MAX_SERIES = 4 * GW_PROFILE_GPUS
};

/* Counters are not latched together, so a full GPU can read a little over 100%. */
static const double HIGHEST_PCT = 110;
/* Readings this far from the kernels are stamped by another clock. */
static const double FURTHEST_NS = 3600e9;

typedef struct {
    gw_export *export;
    bool began;
    int64_t first_ns, new_first_ns;
} reader;

static bool metric_named(const char *name, gw_metric *metric)
{
    static const struct {
        const char *prefix;
        gw_metric metric;
    } known[] = {
        {"SM Active", GW_SM_ACTIVE_PCT},
        {"SMs Active", GW_SM_ACTIVE_PCT},
        {"Tensor Active", GW_TENSOR_PCT},
        {"GR Active", GW_UTIL_PCT},
    };
    /* A unit in brackets that is no percentage marks a count of cycles. */
    for (size_t i = 0; i < GW_COUNT(known); i++) {
        if (gw_starts_with(name, known[i].prefix) && (!strchr(name, '[') || strchr(name, '%'))) {
            *metric = known[i].metric;
            return true;
        }
    }
    return false;
}

static void add_reading(reader *self, int64_t at_ns, int64_t type, gw_metric metric, double pct)
{
    gw_profile *profile = self->export->profile;
    if (!(pct >= 0 && pct <= HIGHEST_PCT) || at_ns < INT64_MIN / 4 || at_ns > INT64_MAX / 4)
        return;
    if (!self->began) {
        bool apart =
            profile->work.known && ((double)at_ns > (double)profile->work.to_ns + FURTHEST_NS ||
                                    (double)at_ns < -FURTHEST_NS);
        self->first_ns = at_ns;
        self->new_first_ns = apart ? profile->work.from_ns : at_ns;
        self->began = true;
    }
    at_ns = at_ns - self->first_ns + self->new_first_ns;
    gw_trace_event event = {
        .kind = GW_EVENT_READING,
        .start_ns = at_ns,
        .end_ns = at_ns,
        .device = (uint8_t)(type & 0xFF), /* the id in TARGET_INFO_GPU */
        .name = (uint16_t)metric,
        .size = (uint64_t)lround(fmin(pct, 100) * 1000),
    };
    gw_profile_add(profile, event, NULL);
}

static void read_rows(reader *self)
{
    struct {
        int64_t type, id;
        gw_metric metric;
    } series[MAX_SERIES];
    size_t count = 0;
    sqlite3_stmt *row =
        gw_select(self->export, "TARGET_INFO_GPU_METRICS", "typeId metricId metricName", NULL);
    while (gw_next_row(self->export, row)) {
        if (count == MAX_SERIES || !metric_named(gw_text_or_empty(row, 2), &series[count].metric))
            continue;
        series[count].type = gw_integer_or(row, 0, -1);
        series[count++].id = gw_integer_or(row, 1, -1);
    }
    row = count ? gw_select(self->export, "GPU_METRICS",
                            "typeId metricId timestamp rawTimestamp value", NULL)
                : NULL;
    while (gw_next_row(self->export, row)) {
        int64_t type = sqlite3_column_int64(row, 0), id = sqlite3_column_int64(row, 1);
        size_t i = 0;
        while (i < count && (series[i].id != id || series[i].type != type))
            i++;
        if (i < count && sqlite3_column_type(row, 4) != SQLITE_NULL)
            add_reading(self, gw_integer_or(row, 2, gw_integer_or(row, 3, INT64_MIN)), type,
                        series[i].metric, sqlite3_column_double(row, 4));
    }
}

static void read_objects(reader *self)
{
    sqlite3_stmt *row =
        gw_select(self->export, "GENERIC_EVENTS", "typeId timestamp rawTimestamp data", NULL);
    while (gw_next_row(self->export, row)) {
        const char *text = gw_text_or_empty(row, 3);
        gw_scan scan = {.at = text, .end = text + strlen(text)};
        int64_t at_ns = gw_integer_or(row, 1, gw_integer_or(row, 2, INT64_MIN));
        if (!gw_scan_enter(&scan, '{'))
            continue;
        gw_metric metric;
        for (char key[96]; gw_scan_key(&scan, key, sizeof key);) {
            if (metric_named(key, &metric))
                add_reading(self, at_ns, sqlite3_column_int64(row, 0), metric,
                            (double)fminl(gw_scan_number(&scan), 2 * HIGHEST_PCT));
            else
                gw_scan_skip(&scan);
        }
    }
}

void gw_nsys_read_metrics(gw_export *export, gw_timeline *timeline)
{
    reader self = {.export = export};
    read_rows(&self);
    if (!self.began)
        read_objects(&self);
    if (self.first_ns != self.new_first_ns)
        gw_timeline_remark(timeline, "The GPU metrics are on another clock than the kernels, so "
                                     "their means are right but their times are not.");
    if (!self.began)
        gw_timeline_remark(timeline, "SM activity was not measured: that needs `nsys profile "
                                     "--gpu-metrics-devices=all`.");
}

/* A job's series, joined into the samples of a timeline. */
#include "prometheus/job.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Beyond this many samples of each metric, the server gives means over longer steps. */
static const double MOST_SAMPLES = 100000;
/* Shares of an interval: nearer samples are one scrape's or a replica's, and farther ones have a
 * hole between them. */
static const double SAME_MOMENT = 0.75, HOLE = 1.5;
static const size_t NEIGHBOURS = 4;
/* dcgm-exporter reads its GPUs every 30 s by default, however often it is scraped. */
static const double LONGEST_REFRESH_S = 65;
static const size_t FEWEST_CHANGES = 8;

#define MEAN "avg_over_time"
#define LAST "last_over_time"
#define MIB_PER_BYTE (1.0 / (1 << 20))
#define NO_METRIC GW_METRIC_COUNT

/* Of two rows for one metric, the first counts: so the job's own part comes before the GPU's. */
static const struct {
    const char *name, *function;
    gw_metric metric;
    double scale;
    bool shows_job; /* with the job's labels, it says that the job had the GPU then */
} SOURCES[] = {
    {GW_SERVE_GPUS, MEAN, NO_METRIC, 1, true},
    {"gpuwhy_job_gpu_utilization_ratio", MEAN, GW_UTIL_PCT, 100, false},
    {"gpuwhy_job_gpu_memory_bytes", MEAN, GW_MEMORY_USED_MIB, MIB_PER_BYTE, false},
    {GW_DCGM_UTIL, MEAN, GW_UTIL_PCT, 1, true},
    {GW_DCGM_ENGINE, MEAN, GW_GRAPHICS_ACTIVE_PCT, 100, true},
    {GW_DCGM_MEMORY, MEAN, GW_MEMORY_USED_MIB, 1, true},
    {"DCGM_FI_DEV_FB_FREE", MEAN, GW_MEMORY_FREE_MIB, 1, false},
    {"gpuwhy_gpu_memory_capacity_bytes", LAST, GW_MEMORY_TOTAL_MIB, MIB_PER_BYTE, false},
    {"DCGM_FI_DEV_FB_TOTAL", LAST, GW_MEMORY_TOTAL_MIB, 1, false},
    {GW_DCGM_POWER, MEAN, GW_POWER_W, 1, false},
    {"gpuwhy_gpu_power_limit_watts", LAST, GW_POWER_LIMIT_W, 1, false},
    {"DCGM_FI_DEV_ENFORCED_POWER_LIMIT", LAST, GW_POWER_LIMIT_W, 1, false},
    {"DCGM_FI_DEV_POWER_MGMT_LIMIT", LAST, GW_POWER_LIMIT_W, 1, false},
    {GW_DCGM_ENERGY, LAST, GW_ENERGY_J, 1e-3, false},
    {"DCGM_FI_DEV_MEM_COPY_UTIL", MEAN, GW_MEMORY_UTIL_PCT, 1, false},
    {"DCGM_FI_DEV_SM_CLOCK", MEAN, GW_SM_CLOCK_MHZ, 1, false},
    {"DCGM_FI_DEV_MEM_CLOCK", MEAN, GW_MEMORY_CLOCK_MHZ, 1, false},
    {"DCGM_FI_DEV_GPU_TEMP", "max_over_time", GW_TEMPERATURE_C, 1, false},
    {"gpuwhy_gpu_clock_event_reasons", LAST, GW_CLOCK_REASONS, 1, false},
    {"DCGM_FI_DEV_CLOCKS_EVENT_REASONS", LAST, GW_CLOCK_REASONS, 1, false},
    {"DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", LAST, GW_CLOCK_REASONS, 1, false},
    {"DCGM_FI_DEV_XID_ERRORS", LAST, GW_XID, 1, false},
    {GW_DCGM_SM, MEAN, GW_SM_ACTIVE_PCT, 100, false},
    {"DCGM_FI_PROF_SM_OCCUPANCY", MEAN, GW_SM_OCCUPANCY_PCT, 100, false},
    {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", MEAN, GW_TENSOR_PCT, 100, false},
    {"DCGM_FI_PROF_PIPE_FP32_ACTIVE", MEAN, GW_FP32_PCT, 100, false},
    {"DCGM_FI_PROF_DRAM_ACTIVE", MEAN, GW_DRAM_PCT, 100, false},
    {"DCGM_FI_PROF_PCIE_TX_BYTES", MEAN, GW_PCIE_TX_MIB_S, MIB_PER_BYTE, false},
    {"DCGM_FI_PROF_PCIE_RX_BYTES", MEAN, GW_PCIE_RX_MIB_S, MIB_PER_BYTE, false},
};

static const gw_metric PROFILED[] = {GW_SM_ACTIVE_PCT, GW_SM_OCCUPANCY_PCT, GW_TENSOR_PCT,
                                     GW_FP32_PCT, GW_DRAM_PCT};

typedef struct {
    double at_s, value, interval_s;
} reading;

typedef struct {
    reading *readings;
    size_t count, capacity, cursor;
} track;

typedef struct {
    gw_gpu_names names;
    double util_pct; /* only for choosing among too many */
    track moments, tracks[GW_COUNT(SOURCES)];
} stored_gpu;

typedef struct {
    const gw_stored_job *job;
    gw_grid grid; /* without steps if the samples themselves are read */
    gw_names keys;
    stored_gpu *gpus;
    size_t count, capacity;
    size_t source;
    bool by_host; /* the series need not have the job's labels */
    bool any_taken;
} gathering;

static void take_names(gw_gpu_names *names, const json_t *labels)
{
    const char *index = gw_index_of(labels), *instance = gw_text_at(labels, "GPU_I_ID");
    const char *uuid = gw_text_at(labels, "UUID"), *profile = gw_text_at(labels, "GPU_I_PROFILE");
    if (!names->host[0])
        GW_COPY(names->host, gw_host_of(labels).text);
    if (!names->name[0] && *gw_text_at(labels, "modelName"))
        GW_APPENDF(names->name, "%s%s%s", gw_text_at(labels, "modelName"), *profile ? " MIG " : "",
                   profile);
    if (!names->pci_bus_id[0])
        GW_COPY(names->pci_bus_id, gw_text_at(labels, "pci_bus_id"));
    names->index = (gw_smi_index){*index != '\0', (int)strtol(index, NULL, 10)};
    GW_COPY(names->uuid, uuid);
    if (!*instance || !*uuid)
        return;
    /* The exporters give an instance no UUID of its own. This is the older name for one. */
    names->gpu_instance = (int)strtol(instance, NULL, 10);
    GW_COPY(names->parent_uuid, uuid);
    GW_COPY(names->uuid, gw_phrasef("MIG-%s/%d/0", uuid, names->gpu_instance).text);
}

static bool extend(track *into, const gw_point *points, size_t count, double step_s, bool locally)
{
    if (!gw_reserve(&into->readings, &into->capacity, into->count + count, sizeof(reading)))
        return false;
    double interval_s = step_s > 0 ? step_s : gw_interval_s(points, count);
    for (size_t i = 0; i < count; i++) {
        /* The interval may have been changed while the job ran. */
        size_t from = i - GW_MIN(i, NEIGHBOURS), to = GW_MIN(i + NEIGHBOURS + 1, count);
        if (locally && step_s <= 0 && count > 2 * NEIGHBOURS)
            interval_s = gw_interval_s(points + from, to - from);
        into->readings[into->count++] = (reading){points[i].at_s, points[i].value, interval_s};
    }
    return true;
}

static bool take_series(void *context, json_t *labels, const gw_point *points, size_t count)
{
    gathering *gather = context;
    bool shows_job = SOURCES[gather->source].shows_job && !gather->by_host;
    if (!gather->by_host && strcmp(gw_job_name_of(labels).text, gather->job->name.text) != 0)
        return true;
    gw_name key = gw_gpu_of(labels, gather->job->uuids_repeat);
    if (!gw_reserve(&gather->gpus, &gather->capacity, gather->count + 1, sizeof(stored_gpu)))
        return false;
    int number =
        shows_job ? gw_name_number(&gather->keys, key.text) : gw_name_find(&gather->keys, key.text);
    if (number < 0)
        return !shows_job;
    gather->count = gw_name_count(&gather->keys);
    gather->any_taken = true;
    stored_gpu *gpu = &gather->gpus[number];
    take_names(&gpu->names, labels);
    return extend(&gpu->tracks[gather->source], points, count, gather->grid.step_s, false) &&
           (!shows_job || extend(&gpu->moments, points, count, gather->grid.step_s, true));
}

static bool ask(gathering *gather, gw_prometheus *prometheus, const char *matchers,
                const gw_choice *hosts)
{
    gw_selector all = {""};
    GW_APPENDF(all.text, "__name__=\"%s\"%s", SOURCES[gather->source].name, matchers);
    gw_selector selector = gw_selector_of(all.text, "Hostname", hosts);
    gw_receiver receiver = {take_series, gather};
    gw_aggregate query = {SOURCES[gather->source].function, .selector = selector.text};
    return gather->grid.count ? gw_query_steps(prometheus, query, &gather->grid, receiver)
                              : gw_query_samples(prometheus, selector.text, gather->job->from_s,
                                                 gather->job->to_s, receiver);
}

static bool gather_all(gathering *gather, gw_prometheus *prometheus)
{
    const gw_stored_job *job = gather->job;
    bool served = false;
    for (gather->source = 0; gather->source < GW_COUNT(SOURCES); gather->source++) {
        gather->any_taken = gather->by_host = false;
        for (size_t i = 0; i < job->matcher_count; i++)
            if (!ask(gather, prometheus, job->matchers[i], &(gw_choice){0}))
                return false;
        served |= gather->any_taken && SOURCES[gather->source].metric == NO_METRIC;
        gather->by_host = served && !gather->any_taken &&
                          !gw_starts_with(SOURCES[gather->source].name, "gpuwhy_job_");
        if (gather->by_host && !ask(gather, prometheus, "", &job->hosts))
            return false;
    }
    return true;
}

static int by_time(const void *first, const void *second)
{
    const reading *a = first, *b = second;
    return (a->at_s > b->at_s) - (a->at_s < b->at_s);
}

static void put_in_order(track *one)
{
    if (one->count)
        qsort(one->readings, one->count, sizeof(reading), by_time);
}

/* Moments must be asked for in order. */
static const reading *nearest(track *one, const reading *moment)
{
    if (!one->count)
        return NULL;
    while (one->cursor + 1 < one->count &&
           fabs(one->readings[one->cursor + 1].at_s - moment->at_s) <=
               fabs(one->readings[one->cursor].at_s - moment->at_s))
        one->cursor++;
    const reading *found = &one->readings[one->cursor];
    return fabs(found->at_s - moment->at_s) <=
                   SAME_MOMENT * fmax(found->interval_s, moment->interval_s)
               ? found
               : NULL;
}

static gw_readings readings_at(stored_gpu *gpu, const reading *moment, gw_stated *stated)
{
    gw_readings all = {0};
    double device_mib = NAN;
    for (size_t i = 0; i < GW_COUNT(SOURCES); i++) {
        const reading *found = nearest(&gpu->tracks[i], moment);
        gw_metric metric = SOURCES[i].metric;
        if (found && metric == GW_MEMORY_USED_MIB)
            device_mib = found->value * SOURCES[i].scale;
        if (found && metric != NO_METRIC && !gw_has(&all, metric))
            gw_set(&all, metric, found->value * SOURCES[i].scale);
    }
    if (!gw_has(&all, GW_MEMORY_TOTAL_MIB) && gw_has(&all, GW_MEMORY_FREE_MIB) && device_mib >= 0)
        gw_set(&all, GW_MEMORY_TOTAL_MIB, device_mib + all.value[GW_MEMORY_FREE_MIB]);
    if (!gw_has(&all, GW_UTIL_PCT) && gw_has(&all, GW_GRAPHICS_ACTIVE_PCT)) {
        gw_set(&all, GW_UTIL_PCT, all.value[GW_GRAPHICS_ACTIVE_PCT]);
        stated->util_stands_in = true;
    }
    /* Any kernel takes an SM, so beside work a zero is no reading. */
    if (gw_value_or(&all, GW_SM_ACTIVE_PCT, NAN) == 0 && gw_value_or(&all, GW_UTIL_PCT, 0) > 0)
        for (size_t i = 0; i < GW_COUNT(PROFILED); i++)
            gw_unset(&all, PROFILED[i], GW_NOT_READ);
    /* An instance is given its parent's. */
    static const gw_metric of_parent[] = {GW_POWER_W, GW_POWER_LIMIT_W, GW_ENERGY_J};
    for (size_t i = 0; gw_is_instance(&gpu->names) && i < GW_COUNT(of_parent); i++)
        gw_unset(&all, of_parent[i], GW_UNSUPPORTED);
    return all;
}

static void feed(const gw_stored_job *job, stored_gpu *stored, gw_timeline *timeline,
                 size_t position)
{
    gw_gpu *gpu = timeline->gpus[position];
    gpu->names = stored->names;
    put_in_order(&stored->moments);
    for (size_t i = 0; i < GW_COUNT(SOURCES); i++)
        put_in_order(&stored->tracks[i]);
    double last_s = -INFINITY, last_xid = NAN;
    for (size_t i = 0; i < stored->moments.count; i++) {
        const reading *moment = &stored->moments.readings[i];
        double at_s = moment->at_s - job->from_s;
        double step_s = moment->interval_s > 0 ? moment->interval_s : timeline->interval_s;
        if (at_s - last_s < SAME_MOMENT * step_s || at_s == last_s)
            continue;
        /* Time without samples is nobody's. */
        if (at_s - last_s > HOLE * step_s)
            gpu->last_s = fmax(at_s - step_s, 0);
        gpu->step_s = step_s;
        gw_readings readings = readings_at(stored, moment, &timeline->stated[position]);
        /* The metric keeps the last Xid for good, so only a change is the job's. */
        double xid = gw_value_or(&readings, GW_XID, last_xid);
        if (isnan(last_xid) || xid == last_xid || xid == 0)
            gw_unset(&readings, GW_XID, GW_NOT_READ);
        gw_timeline_add_sample(timeline,
                               &(gw_sample){.gpu = position, .at_s = at_s, .readings = &readings});
        last_s = at_s;
        last_xid = xid;
    }
}

static int by_place(const void *first, const void *second)
{
    const gw_gpu_names *a = &((const stored_gpu *)first)->names,
                       *b = &((const stored_gpu *)second)->names;
    int order = strverscmp(a->host, b->host);
    return order                              ? order
           : a->index.value != b->index.value ? a->index.value - b->index.value
                                              : a->gpu_instance - b->gpu_instance;
}

static double mean_util_pct(const stored_gpu *gpu)
{
    for (size_t i = 0; i < GW_COUNT(SOURCES); i++) {
        const track *one = &gpu->tracks[i];
        if (!one->count ||
            (SOURCES[i].metric != GW_UTIL_PCT && SOURCES[i].metric != GW_GRAPHICS_ACTIVE_PCT))
            continue;
        double sum = 0;
        for (size_t at = 0; at < one->count; at++)
            sum += one->readings[at].value;
        return SOURCES[i].scale * sum / (double)one->count;
    }
    return 0;
}

static int by_use(const void *first, const void *second)
{
    const stored_gpu *a = first, *b = second;
    return a->util_pct != b->util_pct ? (a->util_pct > b->util_pct) - (a->util_pct < b->util_pct)
                                      : by_place(a, b);
}

/* Puts first a fair sample of the GPUs, with the least and the most used among them. */
static void choose_sample(stored_gpu *gpus, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gpus[i].util_pct = mean_util_pct(&gpus[i]);
    qsort(gpus, count, sizeof *gpus, by_use);
    for (size_t i = 0; i < GW_MAX_GPUS; i++) {
        size_t from = i * (count - 1) / (GW_MAX_GPUS - 1);
        stored_gpu chosen = gpus[from];
        gpus[from] = gpus[i];
        gpus[i] = chosen;
    }
}

static bool feed_all(gathering *gather, gw_timeline *timeline)
{
    const gw_stored_job *job = gather->job;
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)job->from_s}, &local);
    timeline->source = GW_SOURCE_GPU_LOG;
    timeline->dated = true;
    timeline->epoch_s = job->from_s + (double)local.tm_gmtoff;
    timeline->interval_s = gather->grid.count ? gather->grid.step_s : job->interval_s;
    timeline->duration_s = job->to_s - job->from_s;
    size_t count = GW_MIN(gather->count, (size_t)GW_MAX_GPUS);
    if (gather->count > count)
        choose_sample(gather->gpus, gather->count);
    if (count)
        qsort(gather->gpus, count, sizeof(stored_gpu), by_place);
    for (size_t i = 0; i < count; i++) {
        if (!gw_timeline_gpu(timeline, i))
            return false;
        feed(job, &gather->gpus[i], timeline, i);
    }
    if (gather->count > GW_MAX_GPUS)
        gw_timeline_remark(timeline,
                           "This is a sample of %d of its %zu GPUs, spread evenly from the least "
                           "used to the most. `gpuwhy fleet` counts all.",
                           GW_MAX_GPUS, gather->count);
    return true;
}

/* A GPU's power never stands still, so the least time between its changes is the exporter's own
 * interval. 0 if that is no longer than the scrapes', or does not show. */
static double refresh_s(const gathering *gather)
{
    size_t power = 0, changes = 0;
    while (SOURCES[power].metric != GW_POWER_W)
        power++;
    double least_s = INFINITY;
    for (const stored_gpu *gpu = gather->gpus; gpu < gather->gpus + gather->count; gpu++) {
        const track *one = &gpu->tracks[power];
        double changed_s = NAN;
        for (size_t i = 1; i < one->count; i++) {
            const reading *now = &one->readings[i];
            double gap_s = now->at_s - now[-1].at_s;
            /* Beside a hole or another series, it is unknown when the change came. */
            if (gap_s <= 0 || gap_s > HOLE * now->interval_s) {
                changed_s = NAN;
            } else if (now->value != now[-1].value) {
                least_s = fmin(least_s, now->at_s - changed_s);
                changed_s = now->at_s;
                changes++;
            }
        }
    }
    bool shows = !gather->grid.count && changes >= FEWEST_CHANGES && least_s <= LONGEST_REFRESH_S;
    return shows && least_s > HOLE * gather->job->interval_s ? least_s : 0;
}

bool gw_fill_job_timeline(gw_stored_job *job, gw_prometheus *prometheus, gw_timeline *timeline)
{
    gathering gather = {.job = job};
    double length_s = job->to_s - job->from_s,
           steps = floor(MOST_SAMPLES / (double)GW_MAX(job->gpu_count, 1));
    if (job->interval_s > 0 && length_s / job->interval_s > 2 * steps) {
        double step_s = floor(1000 * length_s / fmax(steps, 1)) / 1000;
        gather.grid = (gw_grid){job->to_s - fmax(steps, 1) * step_s, step_s, (int)fmax(steps, 1)};
    }
    bool filled = gather_all(&gather, prometheus);
    job->refresh_s = refresh_s(&gather);
    filled = filled && (feed_all(&gather, timeline) || gw_fail(prometheus->error, "out of memory"));
    for (size_t i = 0; i < gather.count; i++) {
        free(gather.gpus[i].moments.readings);
        for (size_t source = 0; source < GW_COUNT(SOURCES); source++)
            free(gather.gpus[i].tracks[source].readings);
    }
    free(gather.gpus);
    gw_names_free(&gather.keys);
    return filled;
}

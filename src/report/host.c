/* The host's side of a job, and its Python stacks. */
#include "report/report.h"

#include <math.h>
#include <string.h>

enum {
    PLACES_IN_TEXT = 3,
    PLACES_IN_JSON = 20,
};

/* Below these a figure is noise: a share of the stacks, a number of them, and MiB/s. */
static const double NOTABLE_SHARE = 0.1, FEWEST_STACKS = 1.5, NOTABLE_MIB_S = 1;

static void put_traffic(gw_page *page, const char *verb, double mib, double duration_s,
                        const gw_storage *file)
{
    if (mib >= NOTABLE_MIB_S * duration_s)
        gw_page_item(page, GW_PLAIN, 3,
                     gw_phrasef("%s %s%s%s", verb, gw_mib(mib).text,
                                file->file_system[0] ? " on " : "", file->file_system)
                         .text);
}

void gw_report_host(const gw_diagnosis *diagnosis, gw_page *page)
{
    const gw_host *host = &diagnosis->timeline->host_side;
    const gw_host_sums *sums = &host->sums;
    if (!gw_host_knows(sums, GW_THREAD_CORES))
        return;
    double loaders = gw_host_mean(sums, GW_LOADER_CORES), usable = gw_usable_cores(sums);
    if (gw_host_stat(host, GW_ALLOWED_CORES)->count && usable != round(usable))
        usable = fmin(usable, gw_host_stat(host, GW_ALLOWED_CORES)->min);
    gw_phrase cores = gw_phrasef("%.1f", gw_host_mean(sums, GW_FEEDER_CORES) + loaders);
    if (usable > 0)
        GW_APPENDF(cores.text, " of %.3g", round(10 * usable) / 10);
    gw_page_line(page, 2, 9);
    gw_page_words(page, GW_PLAIN, 0, "host");
    size_t tasks = diagnosis->timeline->team.count;
    if (tasks > 1)
        gw_page_item(page, GW_PLAIN, 3, "a task's mean:");
    double each = (double)GW_MAX(tasks, 1);
    gw_page_item(page, GW_PLAIN, tasks > 1 ? 1 : 3,
                 gw_phrasef("%s core%s", cores.text, gw_plural(usable)).text);
    gw_page_item(
        page, GW_PLAIN, 3,
        gw_phrasef("feeding thread %.0f%%", 100 * gw_host_mean(sums, GW_THREAD_CORES)).text);
    if (loaders >= 0.05)
        gw_page_item(page, GW_PLAIN, 3, gw_phrasef("loaders %.1f cores", loaders).text);
    put_traffic(page, "read", gw_host_total(sums, GW_READ_MIB_S) / each, sums->length_s / each,
                &host->read);
    put_traffic(page, "wrote", gw_host_total(sums, GW_WRITTEN_MIB_S) / each, sums->length_s / each,
                &host->written);
    gw_page_end(page);
}

static void put_places(const gw_stacks *stacks, bool idle, gw_page *page)
{
    const gw_place *top[PLACES_IN_TEXT];
    size_t count = gw_stacks_top(stacks, idle, top, GW_COUNT(top));
    double all = idle ? stacks->idle : stacks->busy;
    for (size_t i = 0; i < count && all >= FEWEST_STACKS; i++) {
        double share = (idle ? top[i]->idle : top[i]->busy) / all;
        if (share < NOTABLE_SHARE && i > 0)
            break;
        char line[400] = "";
        GW_APPENDF(line, "%.0f%% of %s time: %s:%d, in %s", 100 * share, idle ? "idle" : "working",
                   basename(top[i]->file), top[i]->line, top[i]->function);
        gw_page_line(page, 4, 6);
        gw_page_words(page, GW_PLAIN, 0, line);
        gw_page_end(page);
    }
}

void gw_report_stacks(const gw_diagnosis *diagnosis, gw_page *page)
{
    const gw_stacks *stacks = &diagnosis->timeline->stacks;
    if (fmax(stacks->idle, stacks->busy) < FEWEST_STACKS)
        return;
    gw_page_end(page);
    gw_page_line(page, 2, 4);
    gw_page_words(
        page, GW_PLAIN, 0,
        gw_phrasef("Where the program was, from %.0f Python stacks:", stacks->idle + stacks->busy)
            .text);
    gw_page_end(page);
    put_places(stacks, true, page);
    if (stacks->busy < FEWEST_STACKS || stacks->blurred_busy < stacks->busy / 2) {
        put_places(stacks, false, page);
        return;
    }
    gw_page_line(page, 4, 4);
    gw_page_words(page, GW_DIM, 0,
                  "Its steps are too short to tell idle from working moments, so a line that waits "
                  "for the GPU shows here too.");
    gw_page_end(page);
}

static json_t *share_of(double part, double all)
{
    return gw_json_number(all > 0, all > 0 ? part / all : 0);
}

json_t *gw_report_stacks_json(const gw_stacks *stacks)
{
    if (!stacks->count)
        return json_null();
    const gw_place *top[2 * PLACES_IN_JSON];
    size_t idle_count = gw_stacks_top(stacks, true, top, PLACES_IN_JSON);
    size_t count = idle_count + gw_stacks_top(stacks, false, top + idle_count, PLACES_IN_JSON);
    json_t *places = json_array();
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (top[first] != top[i])
            first++;
        if (first == i)
            json_array_append_new(
                places, json_pack("{so si so so so}", "file", gw_json_text(top[i]->file), "line",
                                  top[i]->line, "function", gw_json_text(top[i]->function),
                                  "idle_share", share_of(top[i]->idle, stacks->idle),
                                  "working_share", share_of(top[i]->busy, stacks->busy)));
    }
    return json_pack("{so so}", "samples", gw_json_number(true, round(stacks->idle + stacks->busy)),
                     "places", places);
}

json_t *gw_report_host_json(const gw_host *host)
{
    typedef enum {
        MEAN,
        TOTAL,
        MAX
    } kind;
    static const struct {
        const char *key;
        gw_metric metric;
        kind kind;
    } figures[] = {
        {"feeder_cores", GW_FEEDER_CORES, MEAN},
        {"feeding_thread_cores", GW_THREAD_CORES, MEAN},
        {"loader_cores", GW_LOADER_CORES, MEAN},
        {"loaders", GW_LOADER_COUNT, MEAN},
        {"queued_cores", GW_QUEUED_CORES, MEAN},
        {"blocked_tasks", GW_BLOCKED_TASKS, MEAN},
        {"allowed_cores", GW_ALLOWED_CORES, MEAN},
        {"quota_cores", GW_QUOTA_CORES, MEAN},
        {"quota_throttled_pct", GW_THROTTLED_PCT, MEAN},
        {"read_mib", GW_READ_MIB_S, TOTAL},
        {"written_mib", GW_WRITTEN_MIB_S, TOTAL},
        {"major_faults", GW_MAJOR_FAULTS_S, TOTAL},
        {"memory_max_mib", GW_HOST_MEMORY_MIB, MAX},
        {"memory_limit_mib", GW_HOST_MEMORY_LIMIT_MIB, MAX},
        {"cpu_pressure_pct", GW_CPU_PRESSURE_PCT, MEAN},
        {"io_pressure_pct", GW_IO_PRESSURE_PCT, MEAN},
        {"memory_pressure_pct", GW_MEMORY_PRESSURE_PCT, MEAN},
    };
    const gw_host_sums *sums = &host->sums;
    if (!gw_host_knows(sums, GW_FEEDER_CORES))
        return json_null();
    json_t *entry = json_object();
    for (size_t i = 0; i < GW_COUNT(figures); i++) {
        gw_metric metric = figures[i].metric;
        double value = figures[i].kind == MEAN    ? gw_host_mean(sums, metric)
                       : figures[i].kind == TOTAL ? gw_host_total(sums, metric)
                                                  : gw_host_stat(host, metric)->max;
        json_object_set_new(entry, figures[i].key,
                            gw_json_number(gw_host_knows(sums, metric), value));
    }
    json_object_set_new(
        entry, "oom_kills",
        gw_json_number(host->oom_kills || gw_host_knows(sums, GW_OOM_KILLS), host->oom_kills));
    json_object_set_new(entry, "read_file_system", gw_json_text(host->read.file_system));
    json_object_set_new(entry, "written_file_system", gw_json_text(host->written.file_system));
    return entry;
}

/* What a trace says of one GPU. */
#include "report/report.h"

#include "diagnose/trace_view.h"

#include <math.h>

enum {
    TOP_IN_TEXT = 3,
    TOP_IN_JSON = 10,
    PROCESSES_IN_TEXT = 8,
};

static const struct {
    const char *key, *words;
} DIRECTIONS[GW_DIRECTION_COUNT] = {
    [GW_TO_DEVICE] = {"to_device", "to the GPU"},
    [GW_TO_HOST] = {"to_host", "to the host"},
    [GW_ON_DEVICE] = {"on_device", "within the GPU"},
    [GW_TO_PEER] = {"to_peer", "between GPUs"},
};

static void put_label(gw_page *page, const char *label)
{
    gw_page_line(page, 2, 4);
    gw_page_words(page, GW_PLAIN, 0, label);
}

static void put_kernels(const gw_trace_view *view, gw_page *page)
{
    const gw_trace_sums *sums = &view->sums;
    put_label(page, "kernels");
    gw_page_item(page, GW_PLAIN, 1, gw_phrasef("%llu", (unsigned long long)sums->kernels).text);
    if (sums->graphs)
        gw_page_item(page, GW_PLAIN, 1,
                     gw_phrasef("and %llu graph launches", (unsigned long long)sums->graphs).text);
    if (view->busy_s > 0)
        gw_page_item(page, GW_PLAIN, 3,
                     gw_phrasef("busy %s of %s (%.2f%%)", gw_short_time(view->busy_s).text,
                                gw_short_time(view->window_s).text,
                                100 * view->busy_s / view->window_s)
                         .text);
    if (view->kernel_s > 0)
        gw_page_item(page, GW_PLAIN, 3,
                     gw_phrasef("mean %s", gw_short_time(view->mean_kernel_s).text).text);
    double fill;
    if (gw_trace_fill(view->trace, &fill))
        gw_page_item(page, GW_PLAIN, 3,
                     gw_phrasef("grids could fill %.0f%% of the SMs (estimate)", 100 * fill).text);
    gw_page_end(page);
}

static void put_classes(gw_page *page, const char *label, const gw_tally *classes)
{
    static const char *const names[GW_LENGTH_CLASSES] = {"under 10us", "10-100us", "0.1-1ms",
                                                         "1-10ms",     "10-100ms", "over 100ms"};
    bool any = false;
    for (size_t i = 0; i < GW_LENGTH_CLASSES; i++) {
        if (!classes[i].count)
            continue;
        if (!any)
            put_label(page, label);
        gw_page_item(page, GW_PLAIN, any ? 3 : 1,
                     gw_phrasef("%s: %llu (%s)", names[i], (unsigned long long)classes[i].count,
                                gw_short_time(gw_ns_to_s(classes[i].ns)).text)
                         .text);
        any = true;
    }
    if (any)
        gw_page_end(page);
}

static void put_top(const gw_trace_view *view, gw_page *page)
{
    const gw_kernel *top[TOP_IN_TEXT];
    size_t count = gw_kernels_top(&view->trace->kernels, top, TOP_IN_TEXT);
    if (!count || view->kernel_s <= 0)
        return;
    put_label(page, "top");
    for (size_t i = 0; i < count; i++)
        gw_page_item(page, GW_PLAIN, i ? 3 : 1,
                     gw_phrasef("%.0f%% %.64s",
                                100 * gw_ns_to_s(top[i]->totals.ns) / view->kernel_s, top[i]->name)
                         .text);
    gw_page_end(page);
}

static const char *memory_words(const gw_copies copies[GW_HOST_MEMORY_COUNT])
{
    if (copies[GW_PAGEABLE].count)
        return copies[GW_PINNED].count ? ", pageable and pinned" : ", pageable";
    return copies[GW_PINNED].count ? ", pinned" : "";
}

static void put_copies(const gw_trace_sums *sums, gw_page *page)
{
    bool any = false;
    for (gw_direction direction = 0; direction < GW_DIRECTION_COUNT; direction++) {
        gw_copies all = gw_trace_copies(sums, direction);
        if (!all.count)
            continue;
        if (!any)
            put_label(page, "copies");
        gw_page_item(page, GW_PLAIN, any ? 3 : 1,
                     gw_phrasef("%s: %llu (%s, %s%s)", DIRECTIONS[direction].words,
                                (unsigned long long)all.count, gw_byte_size(all.bytes).text,
                                gw_short_time(gw_ns_to_s(all.ns)).text,
                                memory_words(sums->copies[direction]))
                         .text);
        any = true;
    }
    if (any)
        gw_page_end(page);
}

/* Only where there is a choice of processes or of GPUs. */
static void put_processes(const gw_traces *traces, const gw_gpu_trace *trace, gw_page *page)
{
    size_t shown = 0;
    for (size_t i = 0; i < trace->process_count && shown < PROCESSES_IN_TEXT; i++) {
        const gw_traced_process *process = &trace->processes[i];
        if (!process->pid || !process->kernels ||
            (traces->gpu_count == 1 && trace->process_count == 1))
            continue;
        if (!shown)
            put_label(page, "launched by");
        gw_phrase as = gw_phrasef(" as cuda:%d", process->ordinal.value);
        gw_page_item(page, GW_PLAIN, shown++ ? 3 : 1,
                     gw_phrasef("PID %d%s (%llu)", process->pid,
                                process->ordinal.known ? as.text : "",
                                (unsigned long long)process->kernels)
                         .text);
    }
    if (shown)
        gw_page_end(page);
}

static void put_steps(const gw_traces *traces, gw_page *page)
{
    double steps_s = gw_ns_to_s(traces->steps.ns);
    if (steps_s <= 0)
        return;
    put_label(page, "steps");
    gw_page_item(page, GW_PLAIN, 1,
                 gw_phrasef("%llu of %s each", (unsigned long long)traces->steps.count,
                            gw_short_time(steps_s / (double)traces->steps.count).text)
                     .text);
    if (traces->loader.count)
        gw_page_item(
            page, GW_PLAIN, 3,
            gw_phrasef("%.0f%% in the DataLoader", 100 * gw_ns_to_s(traces->loader.ns) / steps_s)
                .text);
    gw_page_end(page);
}

void gw_report_trace(const gw_diagnosis *diagnosis, size_t position, gw_page *page)
{
    gw_trace_view view;
    if (!gw_view_trace(diagnosis->timeline, position, &view))
        return;
    put_kernels(&view, page);
    put_classes(page, "sizes", view.sums.lengths);
    put_top(&view, page);
    put_classes(page, "gaps", view.sums.gaps);
    put_copies(&view.sums, page);
    put_processes(&diagnosis->timeline->traces, view.trace, page);
    put_steps(&diagnosis->timeline->traces, page);
}

static json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static json_t *seconds_json(uint64_t ns)
{
    return json_real(gw_ns_to_s(ns));
}

static json_t *percent_json(bool known, double share)
{
    return known && isfinite(share) ? json_real(round(share * 1e5) / 1e3) : json_null();
}

static json_t *tally_json(const gw_tally *tally)
{
    return json_pack("{so so}", "count", count_json(tally->count), "s", seconds_json(tally->ns));
}

static json_t *classes_json(const gw_tally *classes)
{
    json_t *list = json_array();
    uint64_t limit_us = 10;
    for (size_t i = 0; i < GW_LENGTH_CLASSES; i++, limit_us *= 10) {
        json_t *class = tally_json(&classes[i]);
        json_object_set_new(class, "under_us",
                            i + 1 < GW_LENGTH_CLASSES ? count_json(limit_us) : json_null());
        json_array_append_new(list, class);
    }
    return list;
}

static json_t *top_json(const gw_gpu_trace *trace)
{
    const gw_kernel *top[TOP_IN_JSON];
    json_t *list = json_array();
    for (size_t i = 0, count = gw_kernels_top(&trace->kernels, top, TOP_IN_JSON); i < count; i++) {
        const gw_kernel_totals *totals = &top[i]->totals;
        json_array_append_new(
            list, json_pack("{so so so so}", "name", gw_json_text(top[i]->name), "count",
                            count_json(totals->count), "s", seconds_json(totals->ns),
                            "sm_fill_estimate_pct",
                            percent_json(totals->sized_ns, (double)totals->filled_ns /
                                                               fmax((double)totals->sized_ns, 1))));
    }
    return list;
}

static json_t *copies_json(const gw_trace_sums *sums)
{
    static const char *const memories[] = {[GW_PAGEABLE] = "pageable", [GW_PINNED] = "pinned"};
    json_t *list = json_array();
    for (gw_direction direction = 0; direction < GW_DIRECTION_COUNT; direction++) {
        for (gw_host_memory memory = 0; memory < GW_HOST_MEMORY_COUNT; memory++) {
            const gw_copies *copies = &sums->copies[direction][memory];
            if (copies->count)
                json_array_append_new(
                    list,
                    json_pack("{ss ss? so so so}", "direction", DIRECTIONS[direction].key, "memory",
                              memories[memory], "count", count_json(copies->count), "bytes",
                              count_json(copies->bytes), "s", seconds_json(copies->ns)));
        }
    }
    return list;
}

static json_t *processes_json(const gw_gpu_trace *trace)
{
    json_t *list = json_array();
    for (size_t i = 0; i < trace->process_count; i++) {
        const gw_traced_process *process = &trace->processes[i];
        json_array_append_new(
            list,
            json_pack("{so so so}", "pid", process->pid ? json_integer(process->pid) : json_null(),
                      "cuda",
                      process->ordinal.known ? json_integer(process->ordinal.value) : json_null(),
                      "kernels", count_json(process->kernels)));
    }
    return list;
}

static json_t *details_json(const gw_traces *traces, const gw_trace_view *view)
{
    const gw_gpu_trace *trace = view->trace;
    const gw_trace_sums *sums = &view->sums;
    double fill = 0;
    bool filled = gw_trace_fill(trace, &fill);
    json_t *details =
        json_pack("{so so so so so so so so so so so}", "window_s",
                  seconds_json((uint64_t)(view->window_s * 1e9)), "busy_pct",
                  percent_json(view->window_s > 0, view->busy_s / fmax(view->window_s, 1e-9)),
                  "sm_fill_estimate_pct", percent_json(filled, fill), "kernel_sum_s",
                  json_real(view->kernel_s), "graph_launches", count_json(sums->graphs),
                  "kernel_sizes", classes_json(sums->lengths), "top_kernels", top_json(trace),
                  "gaps", classes_json(sums->gaps), "copies", copies_json(sums), "waits",
                  tally_json(&sums->waits), "processes", processes_json(trace));
    json_object_set_new(details, "sync_gaps", tally_json(&sums->sync_gaps));
    json_object_set_new(details, "launch_gaps", tally_json(&sums->launch_gaps));
    json_object_set_new(details, "steps",
                        traces->steps.count ? tally_json(&traces->steps) : json_null());
    json_object_set_new(details, "data_loader",
                        traces->loader.count ? tally_json(&traces->loader) : json_null());
    json_object_set_new(details, "cupti", gw_json_text(traces->library));
    return details;
}

void gw_report_trace_json(const gw_diagnosis *diagnosis, size_t position, json_t *entry)
{
    static const gw_trace_sums nothing;
    const gw_timeline *timeline = diagnosis->timeline;
    gw_trace_view view;
    bool traced = gw_view_trace(timeline, position, &view);
    bool known = traced || gw_trace_is_whole(timeline);
    const gw_trace_sums *sums = traced ? &view.sums : &nothing;
    json_object_set_new(entry, "kernels", known ? count_json(sums->kernels) : json_null());
    json_object_set_new(entry, "kernel_busy_s",
                        known ? seconds_json(sums->layer_ns[GW_KERNELS_RAN]) : json_null());
    json_object_set_new(entry, "trace",
                        traced ? details_json(&timeline->traces, &view) : json_null());
}

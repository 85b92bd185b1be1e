/* Top kernels from a trace, and Python stacks. */
#include "html/parts.h"

#include "diagnose/trace_view.h"
#include "html/rows.h"

#include <string.h>

enum {
    TOP_KERNELS = 10,
    MOST_TRACES = 16,
    LONGEST_NAME = 300,
    TOP_PLACES = 12,
};

static void put_share(gw_html_table *table, const json_t *share, gw_tone tone)
{
    if (!json_is_number(share)) {
        gw_html_cell(table, NULL);
    } else if (gw_html_cell_open(table)) {
        gw_html_bar(table->out, json_number_value(share), tone);
        gw_html(table->out, "<span>%s</span>", gw_html_percent(json_number_value(share)).text);
    }
}

static void put_trace_facts(FILE *out, const gw_trace_view *view)
{
    static const char *const directions[] = {
        [GW_TO_DEVICE] = "Copied to the GPU", [GW_TO_HOST] = "Copied to the host"};
    fputs("<dl class=\"facts\">", out);
    gw_html_fact(out, "Kernels", gw_phrasef("%llu", (unsigned long long)view->sums.kernels).text);
    if (view->busy_s > 0)
        gw_html_fact(out, "Busy",
                     gw_phrasef("%s of %s (%.1f%%)", gw_short_time(view->busy_s).text,
                                gw_short_time(view->window_s).text,
                                100 * view->busy_s / view->window_s)
                         .text);
    for (gw_direction direction = 0; direction < GW_COUNT(directions); direction++) {
        gw_copies copies = gw_trace_copies(&view->sums, direction);
        if (copies.count)
            gw_html_fact(out, directions[direction],
                         gw_phrasef("%s in %s", gw_byte_size(copies.bytes).text,
                                    gw_short_time(gw_ns_to_s(copies.ns)).text)
                             .text);
    }
    fputs("</dl>\n", out);
}

static void put_top_kernels(FILE *out, const gw_trace_view *view)
{
    static const gw_html_column columns[] = {
        {"Kernel", "main"}, {"Of kernel time", "n"}, {"Total", "n"}, {"Calls", "n"}, {"Mean", "n"}};
    const gw_kernel *top[TOP_KERNELS];
    size_t count = gw_kernels_top(&view->trace->kernels, top, TOP_KERNELS);
    if (!count || view->kernel_s <= 0)
        return;
    gw_html_table table = gw_html_table_open(out, columns, GW_COUNT(columns));
    for (size_t i = 0; i < count; i++) {
        const gw_kernel_totals *totals = &top[i]->totals;
        double total_s = gw_ns_to_s(totals->ns);
        char name[LONGEST_NAME];
        GW_COPY(name, top[i]->name);
        gw_html_cell_open(&table);
        gw_html(out, "<code>%s%s</code>", name, strlen(top[i]->name) >= sizeof name ? "…" : "");
        gw_html_cell_open(&table);
        gw_html_bar(out, total_s / view->kernel_s, GW_TONE_WORK);
        gw_html(out, "<span>%s</span>", gw_html_percent(total_s / view->kernel_s).text);
        gw_html_cell(&table, gw_short_time(total_s).text);
        gw_html_cell(&table, gw_phrasef("%llu", (unsigned long long)totals->count).text);
        gw_html_cell(&table, gw_short_time(total_s / (double)GW_MAX(totals->count, 1)).text);
    }
    gw_html_table_close(&table);
}

/* Ranks run much the same kernels, so only the first GPU's are unfolded. */
void gw_html_kernels(const gw_html_run *run)
{
    const gw_timeline *timeline = run->diagnosis->timeline;
    FILE *out = run->out;
    gw_trace_view view;
    bool traced[GW_MAX_TEAM_GPUS] = {0};
    size_t count = 0, shown = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        count += traced[i] = gw_view_trace(timeline, i, &view);
    if (!count)
        return;
    if (count > MOST_TRACES)
        gw_html_narrow(run->diagnosis, traced, MOST_TRACES);
    gw_html_section(out, "kernels", "Top kernels");
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!traced[i] || !gw_view_trace(timeline, i, &view))
            continue;
        if (count > 1)
            gw_html(out, "<details%s><summary>%s</summary>\n", shown ? "" : " open",
                    gw_gpu_label(timeline, i).text);
        shown++;
        put_trace_facts(out, &view);
        put_top_kernels(out, &view);
        if (count > 1)
            fputs("</details>\n", out);
    }
    if (shown < count)
        fprintf(out, "<p class=\"hint\">%zu more GPUs are in the JSON report.</p>\n",
                count - shown);
    fputs("</section>\n", out);
}

static double weight_of(const json_t *place)
{
    return GW_MAX(json_number_value(json_object_get(place, "idle_share")),
                  json_number_value(json_object_get(place, "working_share")));
}

static bool is_among_the_top(const json_t *places, size_t at)
{
    size_t ahead = 0;
    double own = weight_of(json_array_get(places, at));
    for (size_t i = 0; i < json_array_size(places); i++) {
        double other = weight_of(json_array_get(places, i));
        ahead += other > own || (other == own && i < at);
    }
    return ahead < TOP_PLACES;
}

void gw_html_stacks(const gw_html_run *run)
{
    static const gw_html_column columns[] = {
        {"Line", "main"}, {"Of idle time", "n"}, {"Of working time", "n"}};
    const gw_stacks *stacks = &run->diagnosis->timeline->stacks;
    const json_t *places = json_object_get(json_object_get(run->report, "stacks"), "places");
    if (!json_array_size(places))
        return;
    gw_html_section(run->out, "stacks", "Where the program was");
    fprintf(run->out, "<p class=\"hint\">From %.0f Python stacks.%s</p>\n",
            stacks->idle + stacks->busy,
            stacks->busy > 0 && stacks->blurred_busy >= stacks->busy / 2
                ? " Its steps are too short to tell idle from working moments, so a line that "
                  "waits for the GPU shows under both."
                : "");
    gw_html_table table = gw_html_table_open(run->out, columns, GW_COUNT(columns));
    for (size_t i = 0; i < json_array_size(places); i++) {
        const json_t *place = json_array_get(places, i);
        if (!is_among_the_top(places, i))
            continue;
        gw_html_cell_open(&table);
        gw_html(run->out, "<code>%s</code><small>%s:%s</small>", gw_text_at(place, "function"),
                gw_text_at(place, "file"),
                gw_phrasef("%.0f", json_number_value(json_object_get(place, "line"))).text);
        put_share(&table, json_object_get(place, "idle_share"), GW_TONE_LOSS);
        put_share(&table, json_object_get(place, "working_share"), GW_TONE_WORK);
    }
    gw_html_table_close(&table);
    fputs("</section>\n", run->out);
}

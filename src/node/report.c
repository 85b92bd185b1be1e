#include "node/report.h"

#include "node/columns.h"
#include "node/orphan.h"
#include "report/report.h"

#include <string.h>

static const int INDENT = 5, SHORTEST_COMMAND = 20, LONGEST_COMMAND = 200;

/* Cuts between characters, and counts a wide one as the page does. */
static void put_cut(gw_page *page, const char *text)
{
    int room = page->width ? page->width - page->column - 2 : LONGEST_COMMAND;
    if (room < SHORTEST_COMMAND)
        room = page->width - page->indent;
    char cut[1024] = "";
    const char *end = text, *kept = text;
    for (int columns = 0; *end && columns <= room;) {
        if (columns <= room - 3)
            kept = end;
        columns += gw_next_character(&end) >= 0x2E80 ? 2 : 1;
        if (columns > room)
            GW_APPENDF(cut, "%.*s...", (int)(kept - text), text);
    }
    gw_page_item(page, GW_PLAIN, 2, cut[0] ? cut : text);
}

static void put_holder(const gw_node *node, const gw_node_gpu *gpu, const gw_holder *holder,
                       gw_page *page)
{
    const gw_resident *resident = gw_node_resident(node, holder->pid);
    if (!resident)
        return;
    const gw_tenant *tenant = &resident->tenant;
    double age_s = gw_tenant_age_s(tenant), share_pct = gw_holder_pct(gpu, holder);
    gw_page_line(page, INDENT, INDENT + 2);
    gw_page_item(page, GW_PLAIN, 0, gw_phrasef("PID %d", tenant->pid).text);
    if (tenant->user[0])
        gw_page_item(page, GW_BOLD, 2, tenant->user);
    if (gw_tenant_place(tenant).text[0])
        gw_page_item(page, GW_PLAIN, 2, gw_tenant_place(tenant).text);
    if (gw_is_service(holder))
        gw_page_item(page, GW_PLAIN, 2,
                     gw_owner_of(holder) == GW_OWNER_DISPLAY ? "graphics" : "MPS server");
    if (gw_has(&holder->readings, GW_MEMORY_USED_MIB))
        gw_page_item(page, GW_PLAIN, 2, gw_mib(holder->readings.value[GW_MEMORY_USED_MIB]).text);
    if (gpu->holder_count > 1 && share_pct >= 0)
        gw_page_item(page, GW_PLAIN, 2, gw_phrasef("util %.0f%%", share_pct).text);
    if (age_s >= 0)
        gw_page_item(page, GW_PLAIN, 2, gw_phrasef("for %s", gw_seconds(age_s).text).text);
    put_cut(page, gw_tenant_command(tenant));
    gw_page_end(page);
}

static void put_remark(gw_page *page, gw_style style, const char *text)
{
    gw_page_line(page, INDENT, INDENT + 2);
    gw_page_words(page, style, 0, text);
    gw_page_end(page);
}

static void put_row(const gw_table *table, int position, gw_style style, gw_page *page)
{
    char line[256];
    gw_table_line(table, position, line, sizeof line);
    gw_page_line(page, 0, INDENT);
    gw_page_words(page, style, 0, line);
    gw_page_end(page);
}

static void put_gpu(const gw_table *table, size_t position, gw_page *page)
{
    const gw_node *node = table->node;
    const gw_node_gpu *gpu = gw_node_gpu_at(node, position);
    const char *unread = gw_why_unread(node, position);
    put_row(table, (int)position, gpu->holder_count ? GW_BOLD : GW_PLAIN, page);
    if (unread) {
        put_remark(page, GW_RED, gw_phrasef("cannot be read: %s", unread).text);
        return;
    }
    double shown_mib = 0;
    for (size_t i = 0; i < gpu->holder_count; i++) {
        put_holder(node, gpu, &gpu->holders[i], page);
        shown_mib += gw_value_or(&gpu->holders[i].readings, GW_MEMORY_USED_MIB, 0);
    }
    double rest_mib = gw_value_or(&gpu->now, GW_MEMORY_USED_MIB, 0) - shown_mib;
    if (gw_has_unlisted_memory(node, position) && rest_mib >= GW_DESKTOP_MIB)
        put_remark(
            page, GW_PLAIN,
            gw_phrasef("%s that the driver lists with no process", gw_mib(rest_mib).text).text);
    else if (gpu->now.reason[GW_HOLDER_COUNT] && !gw_has(&gpu->now, GW_HOLDER_COUNT))
        put_remark(page, GW_DIM,
                   gw_phrasef("who is on it is unknown: %s",
                              gw_reason_text(gpu->now.reason[GW_HOLDER_COUNT]))
                       .text);
}

static void write_report(const gw_diagnosis *diagnosis, gw_page *page, const gw_node *node,
                         bool averaged)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_table table = {node, &diagnosis->view, .averaged = averaged};
    unsigned wanted = GW_ALL_COLUMNS & ~(1U << GW_COLUMN_SM);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->stats[GW_SM_ACTIVE_PCT].count)
            wanted = GW_ALL_COLUMNS;
    gw_table_fit(&table, wanted, page->width);
    gw_report_verdict(diagnosis, page);
    if (timeline->gpu_count) {
        gw_page_end(page);
        put_row(&table, GW_NO_GPU, GW_DIM, page);
    }
    for (size_t i = 0; i < timeline->gpu_count; i++)
        put_gpu(&table, i, page);
    if (!diagnosis->finding_count && diagnosis->unchecked_count)
        gw_page_end(page);
    gw_report_findings(diagnosis, page);
}

void gw_node_write_text(const gw_diagnosis *diagnosis, gw_page *page, const void *node)
{
    write_report(diagnosis, page, node, true);
}

void gw_node_write_latest(const gw_diagnosis *diagnosis, gw_page *page, const gw_node *node)
{
    write_report(diagnosis, page, node, false);
}

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

static void describe_tenant(json_t *entry, const gw_tenant *tenant)
{
    double age_s = gw_tenant_age_s(tenant);
    bool visible = tenant->presence == GW_PID_VISIBLE;
    set(entry, "command", gw_json_text(visible ? gw_tenant_command(tenant) : NULL));
    set(entry, "visible", json_boolean(visible));
    set(entry, "user", gw_json_text(tenant->user));
    set(entry, "uid", gw_json_number(tenant->uid >= 0, tenant->uid));
    set(entry, "job", gw_json_text(tenant->job));
    set(entry, "scheduler",
        gw_json_text(tenant->job[0] || gw_is_batch_system(tenant->scheduler) ? tenant->scheduler
                                                                             : NULL));
    set(entry, "container", gw_json_text(tenant->container));
    set(entry, "running_s", gw_json_number(age_s >= 0, age_s));
}

/* The driver's first figure for a process averages over its past, and a lone one needs none. */
static void take_device_shares(json_t *entry, const gw_node *node, const json_t *gpus)
{
    json_t *use;
    size_t i;
    json_array_foreach (json_object_get(entry, "gpus"), i, use) {
        size_t position = (size_t)json_integer_value(json_object_get(use, "gpu"));
        if (gw_node_gpu_at(node, position)->holder_count == 1)
            json_object_set(use, "sm_mean",
                            json_object_get(json_array_get(gpus, position), "util_mean"));
    }
}

void gw_node_add_json(const gw_diagnosis *diagnosis, json_t *report, const void *node)
{
    json_t *entry, *processes = json_array();
    size_t i;
    json_array_foreach (json_object_get(report, "other_processes"), i, entry) {
        const gw_resident *resident =
            gw_node_resident(node, (int)json_integer_value(json_object_get(entry, "pid")));
        if (!resident)
            continue;
        describe_tenant(entry, &resident->tenant);
        take_device_shares(entry, node, json_object_get(report, "gpus"));
        json_array_append(processes, entry);
    }
    set(report, "processes", processes);
    set(report, "other_processes", json_array());
    set(report, "host", gw_json_text(diagnosis->timeline->host));
    /* These are about a job, and none was watched. */
    set(report, "host_side", json_null());
    json_array_foreach (json_object_get(report, "gpus"), i, entry) {
        double unlisted_mib = gw_node_gpu_at(node, i)->unlisted_mib;
        set(entry, "job", json_null());
        set(entry, "memory_unlisted_mib", gw_json_number(unlisted_mib >= 0, unlisted_mib));
        set(entry, "problem", gw_json_text(gw_why_unread(node, i)));
    }
    json_array_foreach (json_object_get(report, "findings"), i, entry)
        set(entry, "lost_gpu_s", json_null());
}

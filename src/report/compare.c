/* Two runs side by side. */
#include "report/report.h"

static gw_phrase cell(const gw_comparison *comparison, const gw_change *change, int side)
{
    if (change->gpu_s[side] <= 0)
        return gw_phrasef("%s", change->findings[side]
                                    ? gw_severity_names[change->findings[side]->severity]
                                    : "-");
    return gw_phrasef("%s %3.0f%%",
                      gw_time(comparison->runs[side]->timeline, change->gpu_s[side]).text,
                      100 * change->share[side]);
}

static void put_row(gw_page *page, gw_style style, const char *label, const char *before,
                    const char *after, const char *status)
{
    gw_page_line(page, 2, 4);
    gw_page_item(
        page, style, 0,
        gw_phrasef("%-20s%14s%14s%s%s", label, before, after, *status ? "   " : "", status).text);
    gw_page_end(page);
}

void gw_report_comparison(const gw_comparison *comparison, gw_page *page)
{
    const gw_timeline *before = comparison->runs[0]->timeline,
                      *after = comparison->runs[1]->timeline;
    gw_page_line(page, 0, 2);
    gw_page_words(page, GW_BOLD, 0, "gpuwhy:");
    gw_page_words(page, GW_BOLD, 1, comparison->verdict);
    gw_page_end(page);
    gw_page_end(page);
    put_row(page, GW_DIM, "", "before", "after", "");
    put_row(page, GW_PLAIN, "duration", gw_time(before, before->duration_s).text,
            gw_time(after, after->duration_s).text, "");
    for (size_t i = 0; i < comparison->change_count; i++) {
        const gw_change *change = &comparison->changes[i];
        const char *status = gw_change_status(comparison, change);
        if (*status || GW_MAX(change->share[0], change->share[1]) >= 0.005)
            put_row(page, GW_PLAIN, change->cause, cell(comparison, change, 0).text,
                    cell(comparison, change, 1).text, status);
    }
    if (comparison->runs[1]->too_short || comparison->runs[0]->too_short) {
        gw_page_end(page);
        gw_page_line(page, 2, 4);
        gw_page_words(page, GW_PLAIN, 0,
                      "A run of under ten seconds is too short to check how it used its GPUs.");
        gw_page_end(page);
    } else if (comparison->runs[1]->finding_count) {
        gw_report_findings(comparison->runs[1], page);
    }
}

static json_t *side_of(const gw_comparison *comparison, const gw_change *change, int side)
{
    const gw_finding *finding = change->findings[side];
    return json_pack(
        "{so so ss?}", "gpu_s",
        gw_json_number(!comparison->runs[side]->timeline->untimed, change->gpu_s[side]), "share",
        gw_json_number(true, change->share[side]), "severity",
        finding ? gw_severity_names[finding->severity] : NULL);
}

json_t *gw_report_comparison_json(const gw_comparison *comparison)
{
    static const char *const gains[] = {
        [GW_GAIN_CAME] = "came", [GW_GAIN_PARTLY] = "partly", [GW_GAIN_MISSING] = "missing"};
    const gw_finding *target = comparison->target;
    json_t *causes = json_array(), *report = gw_report_json(comparison->runs[1], NULL);
    for (size_t i = 0; i < comparison->change_count; i++) {
        const gw_change *change = &comparison->changes[i];
        json_array_append_new(causes, json_pack("{ss so so}", "cause", change->cause, "before",
                                                side_of(comparison, change, 0), "after",
                                                side_of(comparison, change, 1)));
    }
    json_object_set_new(report, "comparison",
                        json_pack("{so so ss? ss? so ss? so}", "verdict",
                                  gw_json_text(comparison->verdict), "speedup",
                                  gw_json_number(comparison->speedup > 0, comparison->speedup),
                                  "measured_by",
                                  comparison->speedup <= 0  ? NULL
                                  : comparison->by_duration ? "duration"
                                                            : "working-share",
                                  "finding", target ? target->id : NULL, "predicted_speedup",
                                  gw_json_number(target, target ? target->speedup_max : 0), "gain",
                                  gains[comparison->gain], "causes", causes));
    json_object_set_new(report, "before", gw_report_json(comparison->runs[0], NULL));
    return report;
}

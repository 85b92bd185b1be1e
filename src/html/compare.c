/* The page of two runs, side by side. */
#include "html/parts.h"

#include <math.h>

static void put_side(gw_html_table *table, const gw_html_run *run, const gw_change *change,
                     int side)
{
    const gw_finding *finding = change->findings[side];
    gw_html_cell_open(table);
    if (change->gpu_s[side] <= 0) {
        gw_html(run->out, "%s", finding ? gw_severity_names[finding->severity] : "none");
        return;
    }
    gw_html_text(run->out, gw_time(run->diagnosis->timeline, change->gpu_s[side]).text);
    gw_html_bar(run->out, change->share[side], gw_html_tone(run->diagnosis, change->cause));
    gw_html(run->out, "<span>%s</span>", gw_html_percent(change->share[side]).text);
}

static void put_change(gw_html_table *table, const gw_html_run *runs, const gw_change *change,
                       const char *status)
{
    int side = change->findings[1] != NULL;
    const gw_finding *finding = change->findings[side];
    if (!finding && fmax(change->share[0], change->share[1]) < 0.005)
        return;
    gw_html_cell_open(table);
    if (finding)
        gw_html(runs->out, "<a href=\"#%s\">%s</a> <b>%s%s</b>",
                gw_html_finding_id(&runs[side], (size_t)(finding - runs[side].diagnosis->findings))
                    .text,
                change->cause,
                gw_starts_with(status, "not ")      ? "was "
                : gw_starts_with(status, "remains") ? ""
                                                    : "is ",
                status);
    else
        gw_html_text(runs->out, change->cause);
    put_side(table, &runs[0], change, 0);
    put_side(table, &runs[1], change, 1);
}

static void put_accounts(const gw_comparison *comparison, const gw_html_run *runs)
{
    static const gw_html_column columns[] = {
        {"Booked to", "main"}, {"Before", "n"}, {"After", "n"}};
    FILE *out = runs->out;
    if (!comparison->change_count)
        return;
    double most_s = fmax(runs[0].diagnosis->allotted_gpu_s, runs[1].diagnosis->allotted_gpu_s);
    bool alike = runs[0].diagnosis->timeline->untimed == runs[1].diagnosis->timeline->untimed;
    gw_html_section(out, "account", "Where the GPU time went");
    for (const gw_html_run *run = runs; run < runs + 2; run++) {
        double allotted_s = run->diagnosis->allotted_gpu_s;
        if (allotted_s <= 0)
            continue;
        gw_html(out, "<p class=\"over\"><b class=\"side\">%s</b> %s of GPU time</p>", run->side,
                gw_time(run->diagnosis->timeline, allotted_s).text);
        gw_html_stack(run, alike ? allotted_s / most_s : 1);
    }
    gw_html_table table = gw_html_table_open(out, columns, GW_COUNT(columns));
    for (size_t i = 0; i < comparison->change_count; i++)
        put_change(&table, runs, &comparison->changes[i],
                   gw_change_status(comparison, &comparison->changes[i]));
    gw_html_table_close(&table);
    fputs("</section>\n", out);
}

static void put_pair(const gw_html_run *runs, void (*put)(const gw_html_run *))
{
    fputs("<div class=\"pair\">", runs->out);
    for (const gw_html_run *run = runs; run < runs + 2; run++) {
        gw_html(run->out, "<div><h3 class=\"side\">%s</h3>\n", run->side);
        put(run);
        fputs("</div>", run->out);
    }
    fputs("</div>\n", runs->out);
}

static void put_run(const gw_html_run *run)
{
    fputs("<p>", run->out);
    gw_html_sentence(run->out, run->diagnosis->verdict);
    fputs("</p>\n", run->out);
    gw_html_subject(run);
}

static void put_findings(const gw_html_run *run)
{
    if (!run->diagnosis->finding_count)
        fputs(run->diagnosis->too_short ? "<p>It was too short to be checked.</p>" : "<p>None.</p>",
              run->out);
    gw_html_findings(run);
}

bool gw_html_comparison(const gw_comparison *comparison, const json_t *report, FILE *out)
{
    const gw_html_run runs[] = {
        {out, comparison->runs[0], json_object_get(report, "before"), "before"},
        {out, comparison->runs[1], report, "after"},
    };
    gw_html_open(out, "comparison", comparison->verdict);
    put_accounts(comparison, runs);
    gw_html_section(out, "runs", "The two runs");
    put_pair(runs, put_run);
    fputs("</section>\n", out);
    if (!gw_html_timelines(runs, GW_COUNT(runs)))
        return false;
    gw_html_section(out, "findings", "Findings");
    put_pair(runs, put_findings);
    fputs("</section>\n", out);
    gw_html_notes(&runs[0]);
    gw_html_notes(&runs[1]);
    gw_html_gpus(&runs[0]);
    gw_html_gpus(&runs[1]);
    gw_html_unchecked(&runs[0]);
    gw_html_unchecked(&runs[1]);
    gw_html_close(out);
    return true;
}

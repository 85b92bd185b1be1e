/* The section of timelines, within a budget of bytes. */
#include "html/panels.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_BYTES = 1400000, /* the rest of 2 MB has room for the names of 512 GPUs */
    FEWEST_POINTS = 100,
};

static const unsigned char SCRIPT[] = {
#include "timelines.js.inc"
    0};

static const unsigned char STYLE[] = {
#include "timelines.css.inc"
    0};

static const char CONTROLS[] =
    "<div class=\"controls on-screen\" hidden><output></output>"
    "<button data-do=\"earlier\" aria-label=\"Earlier\" title=\"Earlier\">&larr;</button>"
    "<button data-do=\"later\" aria-label=\"Later\" title=\"Later\">&rarr;</button>"
    "<button data-do=\"out\" aria-label=\"Zoom out\" title=\"Zoom out\">&minus;</button>"
    "<button data-do=\"in\" aria-label=\"Zoom in\" title=\"Zoom in\">+</button>"
    "<button data-do=\"all\">Whole run</button></div>\n";

/* One look at a GPU makes no curve. */
bool gw_html_has_timelines(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (timeline->snapshot || timeline->duration_s <= 0)
        return false;
    for (size_t line = 0; line < GW_PLOT_LINE_COUNT; line++) {
        for (size_t i = 0; i < timeline->gpu_count; i++)
            if (timeline->gpus[i]->plot && timeline->gpus[i]->plot->lines[line].count > 1)
                return true;
        for (const gw_plot *task = timeline->host_side.plot; task; task = task->next)
            if (task->lines[line].count > 1)
                return true;
    }
    return false;
}

static bool put_chart(gw_chart *chart, size_t most_bytes)
{
    for (chart->most_points = GW_PLOT_POINTS;; chart->most_points = chart->most_points * 2 / 3) {
        char *text = NULL;
        size_t size = 0;
        FILE *draft = open_memstream(&text, &size);
        if (!draft)
            return false;
        gw_chart_write(chart, draft);
        bool whole = !ferror(draft);
        whole &= fclose(draft) == 0;
        bool done = size <= most_bytes || chart->most_points <= FEWEST_POINTS;
        if (whole && done)
            fwrite(text, 1, size, chart->run->out);
        free(text);
        if (!whole || done)
            return whole;
    }
}

static void share_scales(gw_chart *a, gw_chart *b)
{
    a->lanes = b->lanes = GW_MAX(a->lanes, b->lanes);
    if (a->run->diagnosis->timeline->untimed == b->run->diagnosis->timeline->untimed)
        a->axis_s = b->axis_s = fmax(a->axis_s, b->axis_s);
    for (size_t i = 0; i < GW_PANEL_COUNT; i++)
        if (a->tops[i] > 0 && b->tops[i] > 0)
            a->tops[i] = b->tops[i] = fmax(a->tops[i], b->tops[i]);
}

static bool put_section(gw_chart *charts, size_t count)
{
    FILE *out = charts->run->out;
    fprintf(out,
            "<section id=\"timelines\">\n<style>\n%s</style>\n"

            "<header><h2>Timelines</h2>%s</header>\n<div class=\"charts%s\">\n",
            (const char *)STYLE, CONTROLS, count > 1 ? " pair" : "");
    for (gw_chart *chart = charts; chart < charts + count; chart++) {
        fputs("<div>", out);
        if (count > 1)
            gw_html(out, "<h3 class=\"side\">%s</h3>", chart->run->side);
        if (!gw_html_has_timelines(chart->run->diagnosis))
            fputs("<p class=\"hint\">It has no samples over time.</p>", out);
        else if (!put_chart(chart, MOST_BYTES / count))
            return false;
        fputs("</div>\n", out);
    }
    fprintf(
        out,
        "</div>\n<p class=\"hint\">Where samples are merged, the line is their mean and the band "
        "reaches from the lowest to the highest.</p>\n<script>\n%s</script>\n</section>\n",
        (const char *)SCRIPT);
    return true;
}

bool gw_html_timelines(const gw_html_run *runs, size_t count)
{
    gw_chart charts[2] = {0};
    bool any = false, made = true;
    for (size_t i = 0; i < count; i++) {
        charts[i].run = &runs[i];
        if (!gw_html_has_timelines(runs[i].diagnosis))
            continue;
        any = true;
        charts[i].axis_s = runs[i].diagnosis->timeline->duration_s;
        made &= gw_chart_rows_of(runs[i].diagnosis, &charts[i].gpus, &charts[i].hosts);
        gw_chart_measure(&charts[i]);
    }
    if (count > 1)
        share_scales(&charts[0], &charts[1]);
    made = made && (!any || put_section(charts, count));
    for (size_t i = 0; i < count; i++) {
        gw_plot_free(charts[i].gpus.summary);
        gw_plot_free(charts[i].hosts.summary);
    }
    return made;
}

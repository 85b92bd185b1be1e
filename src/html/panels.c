#include "html/panels.h"

#include "html/curve.h"
#include "html/scale.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *title, *unit;
    double quantum; /* of the values under the pointer */
    double least_top;
    gw_metric limit; /* what the GPU has in all; 0 for none */
    bool of_host, by_peak, cuts_spikes;
    const char *only_with; /* a finding */
    struct {
        int line;
        const char *name;
    } lines[3];
} panel;

static const panel PANELS[GW_PANEL_COUNT] = {
    {"Utilisation", "%", 0.1, 100,
     .lines = {{GW_UTIL_PCT, "utilisation"},
               {GW_SM_ACTIVE_PCT, "SM activity"},
               {GW_PLOT_LINE_JOB_UTIL, "this job's share"}}},
    {"Memory", "MiB", 1, 100, GW_MEMORY_TOTAL_MIB, .by_peak = true,
     .lines = {{GW_MEMORY_USED_MIB, "memory"}}},
    {"Power", "W", 1, 10, GW_POWER_LIMIT_W, .lines = {{GW_POWER_W, "power"}}},
    {"SM clock", "MHz", 1, 100, .lines = {{GW_SM_CLOCK_MHZ, "SM clock"}}},
    {"Temperature", "°C", 1, 100, .by_peak = true, .only_with = "throttled",
     .lines = {{GW_TEMPERATURE_C, "temperature"}}},
    {"Host CPU", "cores", 0.01, 1, .of_host = true, .cuts_spikes = true,
     .lines = {{GW_FEEDER_CORES, "GPU processes"},
               {GW_LOADER_CORES, "loaders"},
               {GW_QUEUED_CORES, "queued for a core"}}},
    {"Host I/O", "MiB/s", 0.1, 1, .of_host = true,
     .lines = {{GW_READ_MIB_S, "read"}, {GW_WRITTEN_MIB_S, "written"}}},
};

static const gw_chart_rows *rows_of(const gw_chart *chart, const panel *kind)
{
    return kind->of_host ? &chart->hosts : &chart->gpus;
}

/* NULL if the row does not show that line. */
static const gw_plot_line *line_of(const gw_chart_row *row, const panel *kind, size_t at)
{
    const gw_plot_line *line = &row->plot->lines[kind->lines[at].line];
    bool repeats = kind->lines[at].line == GW_PLOT_LINE_JOB_UTIL && !row->shared;
    return kind->lines[at].name && line->count && !repeats ? line : NULL;
}

/* The highest of one line in all rows; negative if none has it. */
static double peak_of(const gw_chart_rows *rows, const panel *kind, size_t at)
{
    double peak = -1;
    for (size_t i = 0; i < rows->count; i++)
        if (line_of(&rows->items[i], kind, at))
            peak = fmax(peak, gw_line_whole(line_of(&rows->items[i], kind, at)).max);
    return peak;
}

/* How long a panel's lines lie above `level`, at most. */
static double time_above_s(const gw_chart_rows *rows, const panel *kind, double level)
{
    double most_s = 0;
    for (size_t i = 0; i < rows->count; i++) {
        for (size_t at = 0; at < GW_COUNT(kind->lines); at++) {
            const gw_plot_line *line = line_of(&rows->items[i], kind, at);
            double above_s = 0;
            for (size_t n = 0; line && n < line->count; n++)
                above_s += line->points[n].mean > level
                               ? line->points[n].to_s - line->points[n].from_s
                               : 0;
            most_s = fmax(most_s, above_s);
        }
    }
    return most_s;
}

/* Python's imports take all cores for a moment, which would flatten the rest of the run. */
static double without_spikes(const gw_chart *chart, const panel *kind, double peak)
{
    static const double SPIKE_SHARE = 0.03;
    while (peak > 3 * kind->least_top &&
           time_above_s(rows_of(chart, kind), kind, peak / 2) < SPIKE_SHARE * chart->axis_s)
        peak *= 0.75;
    return peak;
}

static double panel_peak(const gw_chart *chart, const panel *kind)
{
    double peak = -1;
    for (size_t at = 0; at < GW_COUNT(kind->lines); at++)
        peak = fmax(peak, peak_of(rows_of(chart, kind), kind, at));
    return peak;
}

/* 0 unless the GPUs in the rows have one and the same. */
static double limit_of(const gw_chart *chart, const panel *kind)
{
    double limit = 0;
    for (size_t i = 0; kind->limit && i < chart->gpus.count; i++) {
        const gw_gpu *gpu = chart->gpus.items[i].gpu;
        if (!gpu || !gpu->stats[kind->limit].count)
            continue;
        if (limit > 0 && fabs(gpu->stats[kind->limit].max - limit) > limit / 100)
            return 0;
        limit = fmax(limit, gpu->stats[kind->limit].max);
    }
    return limit;
}

static bool is_wanted(const gw_diagnosis *diagnosis, const panel *kind)
{
    return !kind->only_with || gw_html_tone(diagnosis, kind->only_with) == GW_TONE_LOSS;
}

/* A bit for each finding that is drawn. */
static uint64_t laned(const gw_diagnosis *diagnosis)
{
    uint64_t findings = 0;
    for (size_t i = 0; i < GW_MIN(diagnosis->finding_count, GW_MAX_FINDINGS); i++)
        findings |= (uint64_t)(diagnosis->findings[i].span_count > 0) << i;
    return findings;
}

void gw_chart_measure(gw_chart *chart)
{
    chart->lanes = __builtin_popcountll(laned(chart->run->diagnosis));
    for (size_t i = 0; i < GW_PANEL_COUNT; i++) {
        const panel *kind = &PANELS[i];
        double peak = panel_peak(chart, kind), limit = limit_of(chart, kind);
        if (peak < 0 || !is_wanted(chart->run->diagnosis, kind))
            continue;
        if (kind->cuts_spikes)
            peak = without_spikes(chart, kind, peak);
        double unit = kind->limit == GW_MEMORY_TOTAL_MIB && peak > 1000 ? 1024 : 1;
        /* Against a far limit, a slow leak would be a flat line. */
        if (peak > limit / 4 && peak <= limit)
            chart->tops[i] = limit;
        else if (*kind->unit == '%')
            chart->tops[i] = kind->least_top;
        else
            chart->tops[i] = unit * gw_round_up(fmax(peak, kind->least_top) / unit);
    }
}

static void open_svg(const char *label, FILE *out)
{
    gw_html(out, "<svg role=\"group\" aria-label=\"%s\"", label);
    fprintf(out, " viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">", GW_CHART_WIDTH,
            GW_CHART_HEIGHT);
}

static void put_grid(const gw_chart *chart, FILE *out)
{
    fputs("<path class=\"grid\" d=\"", out);
    double step_s = gw_tick_step(chart->axis_s, chart->run->diagnosis->timeline->untimed);
    for (int i = 1; i * step_s < chart->axis_s; i++)
        fprintf(out, "M%.1f 0V%d", GW_CHART_WIDTH * i * step_s / chart->axis_s, GW_CHART_HEIGHT);
    fputs("\"/>", out);
}

static void put_axis(const gw_chart *chart, FILE *out)
{
    bool untimed = chart->run->diagnosis->timeline->untimed;
    double step_s = gw_tick_step(chart->axis_s, untimed);
    fputs("<div class=\"row\" aria-hidden=\"true\"><div class=\"axis\">", out);
    for (int i = 0; i * step_s <= chart->axis_s; i++)
        fprintf(out, "<span style=\"left:%.2f%%\">%s</span>", 100 * i * step_s / chart->axis_s,
                gw_tick_label(i * step_s, step_s, untimed).text);
    fputs("</div></div>\n", out);
}

static void put_shades(const gw_chart *chart, uint64_t findings, FILE *out)
{
    const gw_diagnosis *diagnosis = chart->run->diagnosis;
    fputs("<g class=\"shades\">", out);
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        gw_phrase id = gw_html_finding_id(chart->run, i);
        if ((findings & laned(diagnosis)) >> i & 1)
            gw_html(out,
                    "<a href=\"#%s\" class=\"%s\" tabindex=\"-1\" aria-label=\"%s\">"
                    "<use href=\"#%s-spans\"/></a>",
                    id.text, gw_severity_names[diagnosis->findings[i].severity],
                    diagnosis->findings[i].id, id.text);
    }
    fputs("</g>", out);
}

static void put_lane(const gw_chart *chart, size_t at, FILE *out)
{
    gw_html_run run = *chart->run;
    const gw_finding *finding = &run.diagnosis->findings[at];
    gw_phrase id = gw_html_finding_id(&run, at);
    double per_s = GW_CHART_WIDTH / chart->axis_s;
    run.out = out;
    gw_html(out, "<div class=\"row lane\" id=\"%s-lane\"><div class=\"label\">", id.text);
    gw_html_finding_link(&run, at);
    fputs("</div>", out);
    open_svg(gw_phrasef("When %s applies", finding->id).text, out);
    put_grid(chart, out);
    gw_html(out, "<defs><path id=\"%s-spans\" d=\"", id.text);
    for (const gw_span *span = finding->spans; span < finding->spans + finding->span_count; span++)
        fprintf(out, "M%.7g 0h%.7gV%dH%.7gz", span->from_s * per_s,
                (span->to_s - span->from_s) * per_s, GW_CHART_HEIGHT, span->from_s * per_s);
    fputs("\"/></defs>", out);
    put_shades(chart, UINT64_C(1) << at, out);
    fputs("</svg></div>\n", out);
}

static void put_label(const gw_timeline *timeline, const gw_chart_row *row, const panel *kind,
                      FILE *out)
{
    const gw_plot_line *line = line_of(row, kind, 0);
    gw_plot_point whole = line ? gw_line_whole(line) : (gw_plot_point){0};
    if (line && row->gpu)
        whole.mean = (float)gw_html_mean(timeline, row->gpu, (gw_metric)kind->lines[0].line);
    gw_phrase figure =
        gw_phrasef("%s %s", kind->by_peak ? "peak" : "mean",
                   gw_amount(kind->by_peak ? whole.max : whole.mean, kind->unit).text);
    gw_html(out, "<div class=\"label\"><b>%s</b> <small>%s</small></div>", row->label.text,
            kind->of_host ? ""
            : line        ? figure.text
                          : "no data");
}

static bool put_row(const gw_chart *chart, size_t which, const gw_chart_row *row, FILE *out)
{
    const panel *kind = &PANELS[which];
    gw_curve curve = {&row->plot->lines[kind->lines[0].line], row->plot->offset_s, chart->axis_s,
                      chart->tops[which], chart->most_points};
    fprintf(out, "<div class=\"row plot\" data-of=\"%s%td\">", kind->of_host ? "host" : "gpu",
            row - rows_of(chart, kind)->items);
    put_label(chart->run->diagnosis->timeline, row, kind, out);
    open_svg(gw_phrasef("%s over time: %s", kind->title, row->label.text).text, out);
    for (size_t at = 1; !curve.line->count && at < GW_COUNT(kind->lines); at++)
        curve.line = line_of(row, kind, at) ? line_of(row, kind, at) : curve.line;
    bool holes = gw_curve_draw_ground(&curve, chart->run->diagnosis->timeline->duration_s, out);
    put_grid(chart, out);
    put_shades(chart, row->findings, out);
    for (size_t at = 0; at < GW_COUNT(kind->lines); at++) {
        if (!(curve.line = line_of(row, kind, at)))
            continue;
        fprintf(out, "<g class=\"line-%zu\" data-name=\"%s\" data-points=\"", at,
                kind->lines[at].name);
        gw_curve_encode(&curve, kind->quantum, out);
        fputs("\">", out);
        gw_curve_draw(&curve, at == 0, out);
        fputs("</g>", out);
    }
    gw_html(out, "</svg><div class=\"scale\"><span>%s</span><span>0</span></div></div>\n",
            gw_amount(curve.top, kind->unit).text);
    return holes;
}

static void put_heading(const gw_chart *chart, size_t which, FILE *out)
{
    const panel *kind = &PANELS[which];
    double limit = limit_of(chart, kind);
    gw_html(out, "<h4>%s", kind->title);
    if (limit > 0)
        gw_html(out, " <small>of %s</small>", gw_amount(limit, kind->unit).text);
    for (size_t at = 0; kind->lines[1].name && at < GW_COUNT(kind->lines); at++)
        if (peak_of(rows_of(chart, kind), kind, at) >= 0 &&
            (which || at || peak_of(&chart->gpus, kind, 1) >= 0 ||
             peak_of(&chart->gpus, kind, 2) >= 0))
            fprintf(out, " <small class=\"key line-%zu\">%s</small>", at, kind->lines[at].name);
    if (kind->cuts_spikes && panel_peak(chart, kind) > chart->tops[which])
        gw_html(out, " <small>(peak of %s cut off)</small>",
                gw_amount(panel_peak(chart, kind), kind->unit).text);
    fputs("</h4>\n", out);
}

static bool put_panel(const gw_chart *chart, size_t which, FILE *out)
{
    const gw_chart_rows *rows = rows_of(chart, &PANELS[which]);
    bool holes = false;
    fprintf(out,
            "<div class=\"panel%s%s\" data-top=\"%.9g\" data-quantum=\"%g\" data-unit=\"%s\">\n",
            which ? "" : " leading", rows->count > 3 ? " many" : "", chart->tops[which],
            PANELS[which].quantum, PANELS[which].unit);
    put_heading(chart, which, out);
    for (size_t i = 0; i < rows->count; i++)
        holes |= put_row(chart, which, &rows->items[i], out);
    put_axis(chart, out);
    fputs("</div>\n", out);
    return holes;
}

void gw_chart_write(const gw_chart *chart, FILE *out)
{
    const gw_diagnosis *diagnosis = chart->run->diagnosis;
    const gw_timeline *timeline = diagnosis->timeline;
    char missing[200] = "";
    bool holes = false;
    fprintf(out, "<div class=\"chart\" data-axis=\"%.9g\" data-end=\"%.9g\"%s", chart->axis_s,
            timeline->duration_s, timeline->untimed ? " data-untimed" : "");
    if (timeline->dated)
        fprintf(out, " data-epoch=\"%.3f\"", timeline->epoch_s);
    fputs(">\n", out);
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (laned(diagnosis) >> i & 1)
            put_lane(chart, i, out);
    for (int i = __builtin_popcountll(laned(diagnosis)); i < chart->lanes; i++)
        fputs("<div class=\"row lane blank\"><div class=\"label\"><span "
              "class=\"rank\">0</span></div><svg></svg></div>\n",
              out);
    for (size_t i = 0; i < GW_PANEL_COUNT; i++) {
        if (chart->tops[i] > 0)
            holes |= put_panel(chart, i, out);
        else if (!PANELS[i].only_with)
            GW_APPENDF(missing, "%s%s", missing[0] ? ", " : "", PANELS[i].title);
    }
    fputs("<p class=\"hint\">", out);
    if (timeline->untimed)
        fputs("The log has no times, so the axis counts samples. ", out);
    if (holes)
        fputs("Hatching marks where there is no data. ", out);
    if (missing[0])
        gw_html(out, "Not recorded: %s.", missing);
    fputs("</p>\n</div>\n", out);
}

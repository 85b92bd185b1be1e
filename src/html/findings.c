/* Findings with their evidence, and what was not checked. */
#include "html/parts.h"

#include <string.h>

enum {
    MOST_GPUS_NAMED = 8
};

gw_phrase gw_html_finding_id(const gw_html_run *run, size_t at)
{
    return gw_html_id(run, gw_phrasef("finding-%zu", at + 1).text);
}

static void put_rank(const gw_html_run *run, size_t at)
{
    fprintf(run->out, "<span class=\"rank %s\">%zu</span>",
            gw_severity_names[run->diagnosis->findings[at].severity], at + 1);
}

void gw_html_finding_link(const gw_html_run *run, size_t at)
{
    put_rank(run, at);
    gw_html(run->out, "<a href=\"#%s\">%s</a>", gw_html_finding_id(run, at).text,
            run->diagnosis->findings[at].id);
}

/* A command may have completed the fix, or withdrawn the cost. */
static const json_t *entry_of(const gw_html_run *run, size_t at)
{
    return json_array_get(json_object_get(run->report, "findings"), at);
}

void gw_html_first_fix(const gw_html_run *run)
{
    const gw_finding *first = run->diagnosis->findings;
    if (!run->diagnosis->finding_count || first->severity == GW_INFO)
        return;
    gw_html(run->out, "<p class=\"fix\"><b>To fix <a href=\"#%s\">%s</a></b>",
            gw_html_finding_id(run, 0).text, first->id);
    if (first->lost_gpu_s <= 0)
        gw_html(run->out, " (%s)", first->summary);
    gw_html(run->out, ": %s</p>\n", gw_text_at(entry_of(run, 0), "fix"));
}

static void put_gpus(FILE *out, const gw_timeline *timeline, const gw_finding *finding)
{
    char list[MOST_GPUS_NAMED * sizeof(gw_phrase)] = "";
    size_t count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (finding->gpus[i] && count++ < MOST_GPUS_NAMED)
            GW_APPENDF(list, "%s%s", list[0] ? ", " : "", gw_gpu_label(timeline, i).text);
    if (count > 2 && count == timeline->gpu_count)
        GW_COPY(list, gw_phrasef("all %zu GPUs", count).text);
    else if (count > MOST_GPUS_NAMED)
        GW_APPENDF(list, " and %zu more", count - MOST_GPUS_NAMED);
    gw_html_fact(out, "On", list);
}

static gw_phrase span_text(const gw_timeline *timeline, gw_span span)
{
    if (timeline->untimed)
        return gw_phrasef("samples %.0f to %.0f", span.from_s + 1, span.to_s);
    gw_phrase from = gw_seconds(span.from_s), to = gw_seconds(span.to_s);
    if (strcmp(from.text, to.text) == 0)
        return gw_phrasef("at %s", to.text);
    return gw_phrasef("from %s to %s", span.from_s > span.to_s / 200 ? from.text : "the start",
                      to.text);
}

static void put_when(const gw_html_run *run, size_t at)
{
    const gw_timeline *timeline = run->diagnosis->timeline;
    const gw_finding *finding = &run->diagnosis->findings[at];
    if (!finding->span_count || !gw_html_has_timelines(run->diagnosis))
        return;
    gw_span all = finding->spans[0];
    for (const gw_span *span = finding->spans; span < finding->spans + finding->span_count; span++)
        all = (gw_span){GW_MIN(all.from_s, span->from_s), GW_MAX(all.to_s, span->to_s)};

    gw_phrase count = finding->span_count == 1 ? (gw_phrase){""}
                      : finding->span_count == GW_KEPT_GAPS
                          ? gw_phrasef("the %d longest stretches, ", GW_KEPT_GAPS)
                          : gw_phrasef("%zu stretches, ", finding->span_count);
    gw_html(run->out,
            "<div><dt>When</dt><dd><a href=\"#%s-lane\" data-from=\"%s\" data-to=\"%s\">"
            "%s%s</a></dd></div>",
            gw_html_finding_id(run, at).text, gw_phrasef("%.9g", all.from_s).text,
            gw_phrasef("%.9g", all.to_s).text, count.text, span_text(timeline, all).text);
}

static void put_finding(const gw_html_run *run, size_t at)
{
    FILE *out = run->out;
    const gw_timeline *timeline = run->diagnosis->timeline;
    const gw_finding *finding = &run->diagnosis->findings[at];
    const char *severity = gw_severity_names[finding->severity];
    double lost_s = json_number_value(json_object_get(entry_of(run, at), "lost_gpu_s"));
    gw_html(out, "<article class=\"finding %s\" id=\"%s\">\n<h3>", severity,
            gw_html_finding_id(run, at).text);
    put_rank(run, at);
    gw_html(out,
            "%s: %s</h3>\n<dl class=\"facts\"><div><dt>Severity</dt>"
            "<dd class=\"severity\">%s</dd></div>",
            finding->id, finding->summary, severity);
    if (lost_s > 0)
        gw_html_fact(out, "Cost", gw_phrasef("%s of GPU time", gw_seconds(lost_s).text).text);
    if (timeline->gpu_count > 1)
        put_gpus(out, timeline, finding);
    put_when(run, at);
    fputs("</dl>\n<ul>", out);
    for (size_t i = 0; i < finding->evidence_count; i++)
        gw_html(out, "<li>%s</li>", finding->evidence[i]);
    gw_html(out, "</ul>\n<p class=\"fix\"><b>Fix:</b> %s</p>\n</article>\n",
            gw_text_at(entry_of(run, at), "fix"));
}

void gw_html_findings(const gw_html_run *run)
{
    for (size_t i = 0; i < run->diagnosis->finding_count; i++)
        put_finding(run, i);
}

/* One row for each reason. */
static void put_unchecked(FILE *out, const gw_diagnosis *diagnosis)
{
    const gw_unchecked *entries = diagnosis->unchecked, *end = entries + diagnosis->unchecked_count;
    fputs("<dl class=\"facts listed\">", out);
    for (const gw_unchecked *entry = entries; entry < end; entry++) {
        const gw_unchecked *first = entries;
        while (strcmp(first->reason, entry->reason) != 0)
            first++;
        if (first != entry)
            continue;
        gw_html(out, "<div><dt>%s</dt><dd>", entry->reason);
        for (const gw_unchecked *like = entry; like < end; like++)
            if (strcmp(like->reason, entry->reason) == 0)
                gw_html(out, "%s<span class=\"whole\">%s</span>", like == entry ? "" : ", ",
                        like->id);
        fputs("</dd></div>", out);
    }
    fputs("</dl>\n", out);
}

static gw_phrase side_of(const gw_html_run *run)
{
    return *run->side ? gw_phrasef(" (%s)", run->side) : (gw_phrase){""};
}

void gw_html_notes(const gw_html_run *run)
{
    const json_t *notes = json_object_get(run->report, "notes");
    if (json_array_size(notes)) {
        gw_html_section(run->out, gw_html_id(run, "notes").text,
                        gw_phrasef("Notes%s", side_of(run).text).text);
        fputs("<ul>", run->out);
        for (size_t i = 0; i < json_array_size(notes); i++)
            gw_html(run->out, "<li>%s</li>", json_string_value(json_array_get(notes, i)));
        fputs("</ul>\n</section>\n", run->out);
    }
}

void gw_html_unchecked(const gw_html_run *run)
{
    if (run->diagnosis->unchecked_count) {
        gw_html_section(run->out, gw_html_id(run, "unchecked").text,
                        gw_phrasef("Not checked%s", side_of(run).text).text);
        put_unchecked(run->out, run->diagnosis);
        fputs("</section>\n", run->out);
    }
}

/* The page of one report. */
#include "html/html.h"

#include "html/parts.h"

static const char *kind_of(const gw_timeline *timeline, const json_t *report)
{
    if (json_object_get(report, "doctor"))
        return "driver check";
    if (timeline->snapshot)
        return "GPU names";
    if (json_object_get(report, "host"))
        return "node report";
    return timeline->source == GW_SOURCE_RUN     ? "job report"
           : timeline->source == GW_SOURCE_TRACE ? "report from a trace"
                                                 : "report from a log";
}

bool gw_html_report(const gw_diagnosis *diagnosis, const gw_comparison *comparison,
                    const json_t *report, FILE *out)
{
    if (comparison)
        return gw_html_comparison(comparison, report, out);
    const gw_html_run run = {out, diagnosis, report, ""};
    gw_html_open(out, kind_of(diagnosis->timeline, report), diagnosis->verdict);
    gw_html_subject(&run);
    gw_html_account(&run);
    if (gw_html_has_timelines(diagnosis))
        gw_html_first_fix(&run);
    if (!gw_html_timelines(&run, 1))
        return false;
    if (diagnosis->finding_count) {
        gw_html_section(out, "findings", "Findings");
        gw_html_findings(&run);
        fputs("</section>\n", out);
    }
    gw_html_notes(&run);
    gw_html_gpus(&run);
    if (!gw_html_processes(&run))
        return false;
    gw_html_kernels(&run);
    gw_html_stacks(&run);
    gw_html_setting(&run);
    gw_html_unchecked(&run);
    gw_html_close(out);
    return true;
}

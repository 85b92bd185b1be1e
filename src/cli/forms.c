/* A diagnosis in each form of report. */
#include "cli/cli.h"

#include "html/html.h"
#include "model/plots.h"
#include "report/report.h"

typedef struct {
    const gw_output *output;
    const gw_diagnosis *diagnosis;
} subject;

static void write_text(const gw_output *output, const gw_diagnosis *diagnosis, gw_page *page)
{
    if (output->write_text)
        output->write_text(diagnosis, page, output->context);
    else if (output->comparison)
        gw_report_comparison(output->comparison, page);
    else if (diagnosis->timeline->snapshot)
        gw_report_which(diagnosis, output->only, page);
    else
        gw_report_text(diagnosis, page);
}

static bool write_form(const void *context, gw_form form, FILE *out)
{
    const gw_output *output = ((const subject *)context)->output;
    const gw_diagnosis *diagnosis = ((const subject *)context)->diagnosis;
    if (form == GW_FORM_TEXT) {
        gw_page page = gw_page_for(out, fileno(out));
        write_text(output, diagnosis, &page);
        return true;
    }
    json_t *report = output->comparison ? gw_report_comparison_json(output->comparison)
                                        : gw_report_json(diagnosis, output->only);
    if (!report)
        return false;
    if (output->add_json)
        output->add_json(diagnosis, report, output->context);
    bool written = form == GW_FORM_HTML ? gw_html_report(diagnosis, output->comparison, report, out)
                                        : gw_write_json(report, out);
    json_decref(report);
    return written;
}

gw_timeline *gw_output_timeline(const gw_output *output)
{
    gw_timeline *timeline = gw_timeline_new();
    bool draws = output->paths[GW_FORM_HTML] || output->printed == GW_FORM_HTML;
    if (!timeline || !draws || gw_timeline_plot(timeline))
        return timeline;
    gw_timeline_free(timeline);
    return NULL;
}

bool gw_output_fails(const gw_output *output, const gw_diagnosis *diagnosis)
{
    return output->fail && diagnosis->finding_count &&
           diagnosis->findings[0].severity >= output->fail_on;
}

int gw_output_report(const gw_output *output, const gw_diagnosis *diagnosis, FILE *stream)
{
    int status = gw_output_write(output, write_form, &(subject){output, diagnosis}, stream);
    return status == GW_EXIT_DONE && gw_output_fails(output, diagnosis) ? GW_EXIT_FINDING : status;
}

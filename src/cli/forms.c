/* A diagnosis in each form of report. */
#include "cli/cli.h"

#include "html/html.h"
#include "model/plots.h"
#include "report/markdown.h"
#include "report/report.h"
#include "report/shares.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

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
    if (form != GW_FORM_JSON)
        gw_report_exact_shares(diagnosis, output->comparison, report);
    bool written = true;
    if (form == GW_FORM_MARKDOWN)
        gw_report_markdown(report, out);
    else if (form == GW_FORM_HTML)
        written = gw_html_report(diagnosis, output->comparison, report, out);
    else
        written = gw_write_json(report, out);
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

gw_redaction gw_own_secrets(void)
{
    gw_redaction redaction = {0};
    const struct passwd *user = getpwuid(getuid());
    gw_redaction_add(&redaction, GW_SECRET_USER, user ? user->pw_name : getenv("USER"));
    const char *path;
    for (size_t i = 0; (path = gw_named_file(i)); i++) {
        gw_redaction_add(&redaction, GW_SECRET_PATH, path);
        gw_redaction_add(&redaction, GW_SECRET_PATH, basename(path));
    }
    return redaction;
}

bool gw_output_redact(const gw_output *output, const gw_diagnosis *diagnosis)
{
    if (!output->redact)
        return true;
    gw_redaction redaction = gw_own_secrets();
    if (output->redact_context)
        output->redact_context(&redaction, output->context);
    if (output->comparison)
        gw_redact_diagnosis(&redaction, (gw_diagnosis *)output->comparison->runs[0]);
    gw_redact_diagnosis(&redaction, (gw_diagnosis *)diagnosis);
    bool done = !redaction.failed;
    gw_redaction_free(&redaction);
    if (!done)
        gw_complain("out of memory.");
    return done;
}

int gw_output_report(const gw_output *output, const gw_diagnosis *diagnosis, FILE *stream)
{
    if (!gw_output_redact(output, diagnosis))
        return GW_EXIT_USAGE;
    int status = gw_output_write(output, write_form, &(subject){output, diagnosis}, stream);
    return status == GW_EXIT_DONE && gw_output_fails(output, diagnosis) ? GW_EXIT_FINDING : status;
}

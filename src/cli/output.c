/* Where reports go, and what --fail-on makes of them. */
#include "cli/cli.h"

#include "report/report.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool gw_output_option(gw_output *output, int option, const char *value)
{
    if (option == GW_OPTION_JSON) {
        if (value && !*value) {
            gw_complain("--json= needs a file name; plain --json prints it.");
            return false;
        }
        if (value && strcmp(value, "-") != 0)
            output->json_path = value;
        else
            output->json = true;
        return true;
    }
    for (gw_severity severity = 0; severity < GW_SEVERITY_COUNT; severity++) {
        if (strcasecmp(value, gw_severity_names[severity]) == 0) {
            output->fail = true;
            output->fail_on = severity;
            return true;
        }
    }
    gw_complain("--fail-on takes info, warning or error, not \"%s\".", value);
    return false;
}

bool gw_output_spares(const gw_output *output, const char *path)
{
    struct stat report, other;
    if (!output->json_path || stat(output->json_path, &report) != 0 || stat(path, &other) != 0 ||
        !S_ISREG(report.st_mode) || report.st_dev != other.st_dev || report.st_ino != other.st_ino)
        return true;
    gw_complain("--json=%s would replace %s. Choose another name.", output->json_path, path);
    return false;
}

static bool write_json(const gw_output *output, const gw_diagnosis *diagnosis, FILE *stream)
{
    json_t *report = output->comparison ? gw_report_comparison_json(output->comparison)
                                        : gw_report_json(diagnosis, output->only);
    if (output->add_json)
        output->add_json(diagnosis, report, output->context);
    bool written = json_dumpf(report, stream,
                              JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)) == 0 &&
                   fputc('\n', stream) != EOF;
    json_decref(report);
    return written;
}

/* In place, not by renaming: the path may be a pipe, a device or a link. */
static bool write_json_file(const gw_output *output, const gw_diagnosis *diagnosis,
                            const char *path)
{
    FILE *file = fopen(path, "we");
    bool written = file && write_json(output, diagnosis, file);
    if (file && fclose(file) != 0)
        written = false;
    if (!written)
        gw_complain("cannot write %s: %s.", path, strerror(errno));
    return written;
}

bool gw_output_fails(const gw_output *output, const gw_diagnosis *diagnosis)
{
    return output->fail && diagnosis->finding_count &&
           diagnosis->findings[0].severity >= output->fail_on;
}

int gw_output_report(const gw_output *output, const gw_diagnosis *diagnosis, FILE *stream)
{
    bool written = !output->json_path || write_json_file(output, diagnosis, output->json_path);
    gw_page page = gw_page_for(stream, fileno(stream));
    if (output->json)
        write_json(output, diagnosis, stream);
    else if (output->write_text)
        output->write_text(diagnosis, &page, output->context);
    else if (output->comparison)
        gw_report_comparison(output->comparison, &page);
    else if (diagnosis->timeline->snapshot)
        gw_report_which(diagnosis, output->only, &page);
    else
        gw_report_text(diagnosis, &page);
    if (fflush(stream) != 0 || ferror(stream))
        return gw_complain("cannot write the report: %s.", strerror(errno));
    if (!written)
        return GW_EXIT_USAGE;
    return gw_output_fails(output, diagnosis) ? GW_EXIT_FINDING : GW_EXIT_DONE;
}

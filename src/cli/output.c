/* Where reports go, and what --fail-on makes of them. */
#include "cli/cli.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const char *const FORM_NAMES[GW_FORM_COUNT] = {"text", "json", "markdown", "html"};

const gw_option gw_output_options[] = {
    {"json", GW_OPTION_JSON, "[FILE]", "report as JSON: in place of the text, or to FILE", NULL},
    {"markdown", GW_OPTION_MARKDOWN, "[FILE]", "the same as Markdown, for an issue tracker", NULL},
    {"html", GW_OPTION_HTML, "FILE", "also write one page, which opens offline", NULL},
    {"redact", GW_OPTION_REDACT, NULL, "leave out users, hosts, paths and arguments", NULL},
    {"fail-on", GW_OPTION_FAIL_ON, "SEVERITY",
     "exit 1 on a finding of at least this severity: info, warning or error", "info warning error"},
    {0},
};

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    if (stat(a, &first) != 0)
        return strcmp(a, b) == 0;
    return S_ISREG(first.st_mode) && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool choose_form(gw_output *output, gw_form form, const char *path)
{
    const char *name = FORM_NAMES[form];
    if (path && !*path) {
        gw_complain("--%s= needs a file name; --%s=- prints it.", name, name);
        return false;
    }
    if (path && strcmp(path, "-") != 0) {
        output->paths[form] = NULL;
        if (!gw_output_spares(output, path))
            return false;
        output->paths[form] = path;
        return true;
    }
    if (output->printed && output->printed != form) {
        gw_complain("--%s and --%s cannot both be printed. Write --%s=FILE.",
                    FORM_NAMES[output->printed], name, name);
        return false;
    }
    output->printed = form;
    return true;
}

static bool choose_severity(gw_output *output, const char *name)
{
    for (gw_severity severity = 0; severity < GW_SEVERITY_COUNT; severity++) {
        if (strcasecmp(name, gw_severity_names[severity]) == 0) {
            output->fail = true;
            output->fail_on = severity;
            return true;
        }
    }
    gw_complain("--fail-on takes info, warning or error, not \"%s\".", name);
    return false;
}

bool gw_output_option(void *context, int id, const char *value)
{
    gw_output *output = context;
    switch (id) {
    case GW_OPTION_JSON:
        return choose_form(output, GW_FORM_JSON, value);
    case GW_OPTION_MARKDOWN:
        return choose_form(output, GW_FORM_MARKDOWN, value);
    case GW_OPTION_HTML:
        return choose_form(output, GW_FORM_HTML, value);
    case GW_OPTION_REDACT:
        return output->redact = true;
    default:
        return choose_severity(output, value);
    }
}

bool gw_output_has_forms(const gw_output *output)
{
    for (gw_form form = 0; form < GW_FORM_COUNT; form++)
        if (output->paths[form])
            return true;
    return output->printed != GW_FORM_TEXT;
}

bool gw_output_spares(const gw_output *output, const char *path)
{
    for (gw_form form = 0; form < GW_FORM_COUNT; form++) {
        if (output->paths[form] && is_same_file(output->paths[form], path)) {
            gw_complain("--%s=%s would replace %s. Choose another name.", FORM_NAMES[form],
                        output->paths[form], path);
            return false;
        }
    }
    return true;
}

bool gw_write_json(const json_t *report, FILE *out)
{
    size_t layout = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    return json_dumpf(report, out, layout) == 0 && fputc('\n', out) != EOF;
}

/* In place, not by renaming: the path may be a pipe, a device or a link. */
static bool write_file(const char *path, gw_form_writer *writer, const void *subject, gw_form form)
{
    FILE *file = fopen(path, "we");
    bool written = file && writer(subject, form, file) && !ferror(file);
    if (file && fclose(file) != 0)
        written = false;
    if (!written)
        gw_complain("cannot write %s: %s.", path, strerror(errno));
    return written;
}

int gw_output_write(const gw_output *output, gw_form_writer *writer, const void *subject,
                    FILE *stream)
{
    bool written = true;
    for (gw_form form = 0; form < GW_FORM_COUNT; form++)
        if (output->paths[form] && !write_file(output->paths[form], writer, subject, form))
            written = false;
    if (!writer(subject, output->printed, stream) || fflush(stream) != 0 || ferror(stream))
        return gw_complain("cannot write the report: %s.", strerror(errno));
    return written ? GW_EXIT_DONE : GW_EXIT_USAGE;
}

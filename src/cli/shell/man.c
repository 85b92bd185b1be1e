/* Man pages, from the command table. */
#include "cli/shell/help.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

static void put_text(FILE *out, const char *text, size_t size)
{
    bool quoted = false;
    fputs("\\&", out);
    for (const char *end = text + size; text < end; text++) {
        if (*text == '`')
            fputs((quoted = !quoted) ? "\\fB" : "\\fR", out);
        else if (strchr("-\\'~", *text))
            fputs(*text == '-'    ? "\\-"
                  : *text == '\\' ? "\\e"
                  : *text == '~'  ? "\\(ti"
                                  : "\\(aq",
                  out);
        else
            fputc(*text, out);
    }
    fputc('\n', out);
}

static void put_line(FILE *out, const char *text)
{
    put_text(out, text, strlen(text));
}

/* An indented line is an item of a list. */
static void put_lines(FILE *out, const char *text)
{
    for (size_t size; text && *text; text += size + 1) {
        size_t indent = strspn(text, " ");
        size = strcspn(text, "\n");
        fputs(indent ? ".IP \\(bu 2\n" : "", out);
        put_text(out, text + indent, size - indent);
    }
}

static void put_options(FILE *out, const gw_command *command)
{
    fputs(".SH OPTIONS\n", out);
    const gw_option *option;
    for (size_t i = 0; (option = gw_option_at(command, i)); i++) {
        if (option->help) {
            fputs(".TP\n.B ", out);
            put_line(out, gw_option_synopsis(option).text);
            put_line(out, option->help);
        }
    }
    fputs(".TP\n.B \\-h, \\-\\-help\nprint the options and examples\n", out);
}

static void put_overview(FILE *out)
{
    fputs(".SH COMMANDS\n", out);
    for (const gw_command *const *command = gw_commands; *command; command++) {
        fprintf(out, ".TP\n.BR gpuwhy\\-%s (1)\n", (*command)->name);
        put_line(out, (*command)->purpose);
    }
    fputs(".SH EXIT STATUS\n"
          ".TP\n.B 0\nDone, whatever was found.\n"
          ".TP\n.B 1\n\\fB\\-\\-fail\\-on\\fR was met.\n"
          ".TP\n.B 2\nBad usage or input.\n"
          ".TP\n.B 3\nNo usable driver.\n"
          ".PP\n\\fBrun\\fR ends as its job ended, and \\fBsmi\\fR as nvidia\\-smi does.\n",
          out);
}

static void put_page(FILE *out, const gw_command *command, const char *title)
{
    fprintf(out, ".TH %s 1 \"\" \"gpuwhy " GPUWHY_VERSION "\" \"User Commands\"\n.nh\n.ad l\n",
            title);
    fprintf(out, ".SH NAME\n%s \\- ", title);
    put_line(out, command->purpose);
    fprintf(out, ".SH SYNOPSIS\n.B gpuwhy %s\n", command->name ? command->name : "");
    put_line(out, command->usage);
    if (!command->name)
        fputs(".br\n.B gpuwhy\nCOMMAND [OPTION...]\n", out);
    if (command->about || command->notes) {
        fputs(".SH DESCRIPTION\n", out);
        put_lines(out, command->about);
        fputs(command->about && command->notes ? ".PP\n" : "", out);
        put_lines(out, command->notes);
    }
    put_options(out, command);
    if (!command->name)
        put_overview(out);
    fputs(".SH EXAMPLES\n.EX\n", out);
    put_lines(out, command->examples);
    fputs(command->name ? ".EE\n.SH SEE ALSO\n.BR gpuwhy (1)\n" : ".EE\n", out);
}

static bool write_page(const char *folder, const gw_command *command)
{
    gw_phrase title = command->name ? gw_phrasef("gpuwhy-%s", command->name) : gw_phrasef("gpuwhy");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.1", folder, title.text);
    FILE *out = fopen(path, "we");
    if (out)
        put_page(out, command, title.text);
    if (out && fclose(out) == 0)
        return true;
    gw_complain("cannot write %s: %s.", path, strerror(errno));
    return false;
}

bool gw_write_man_pages(const char *folder)
{
    bool written = write_page(folder, &gw_node_command);
    for (const gw_command *const *command = gw_commands; written && *command; command++)
        written = write_page(folder, *command);
    return written;
}

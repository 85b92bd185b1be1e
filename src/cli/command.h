/* A command's row in the table, which drives parsing, --help, the man pages and completions. */
#ifndef GW_COMMAND_H
#define GW_COMMAND_H

#include "base/base.h"

#include <stdio.h>
#include <unistd.h>

enum {
    GW_EXIT_DONE = 0,
    GW_EXIT_FINDING = 1,
    GW_EXIT_USAGE = 2,
    GW_EXIT_NO_DRIVER = 3,
    GW_GO_ON = -1, /* from a step that has no reason to exit */
};

enum {
    GW_OPTION_JSON = 256,
    GW_OPTION_HTML,
    GW_OPTION_MARKDOWN,
    GW_OPTION_REDACT,
    GW_OPTION_FAIL_ON,
    GW_OPTION_FIRST_FREE
};

typedef struct {
    const char *name;    /* without dashes; NULL ends a list */
    int id;              /* a letter is also its short form */
    const char *value;   /* NULL, "MS", "=MS" or an optional "[MS]". FILE and DIR are completed. */
    const char *help;    /* NULL hides it */
    const char *choices; /* the words to complete, with spaces between; or NULL */
} gw_option;

typedef struct {
    const char *name; /* NULL for plain `gpuwhy` */
    const char *usage, *purpose;
    /* Before and after the options; or NULL. Lines are printed as they are broken here. */
    const char *about, *notes;
    const char *examples; /* a line each */
    const gw_option *options[3];
    enum {
        GW_TAKES_NOTHING,
        GW_TAKES_WORDS,
        GW_TAKES_FILES,
        GW_TAKES_COMMAND, /* options end at its first word */
    } arguments;
    int (*main)(int argc, char **argv);
} gw_command;

extern const gw_command gw_node_command, gw_which_command, gw_run_command, gw_attach_command,
    gw_explain_command, gw_compare_command, gw_top_command, gw_doctor_command, gw_smi_command,
    gw_serve_command, gw_fleet_command, gw_shell_command;

/* All but plain `gpuwhy`; NULL ends the list. */
extern const gw_command *const gw_commands[];

/* The command's option at `position`, counting through its lists; NULL past the last. */
const gw_option *gw_option_at(const gw_command *command, size_t position);

/* Calls `take` for each option; that returns false after a message. Returns an exit status, or
 * GW_GO_ON with `optind` at the first argument. */
int gw_parse_options(const gw_command *command, int argc, char **argv,
                     bool (*take)(void *context, int id, const char *value), void *context);

/* The files that the parsed command line names, as options or arguments; NULL past the last. */
const char *gw_named_file(size_t position);

/* Adds one whose name was worked out later. The text must last. */
void gw_name_file(const char *path);

void gw_print_help(const gw_command *command);

/* Prints "gpuwhy: ..." on stderr, and returns GW_EXIT_USAGE. */
int gw_complain(const char *format, ...) GW_PRINTF(1, 2);

bool gw_parse_integer(const char *option, const char *text, long min, long max, int *value);

/* Seconds, or numbers with the units s, m, h, d and w: "90", "10m", "1h30m". At least a second. */
bool gw_parse_duration(const char *option, const char *text, double *seconds);

#endif

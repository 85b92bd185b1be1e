/* What the commands share: their table row, options, messages and reports. */
#ifndef GW_CLI_H
#define GW_CLI_H

#include "diagnose/compare.h"
#include "report/page.h"

#include <getopt.h>
#include <stdio.h>

enum {
    GW_EXIT_DONE = 0,
    GW_EXIT_FINDING = 1,
    GW_EXIT_USAGE = 2,
    GW_EXIT_NO_DRIVER = 3,
    GW_GO_ON = -1, /* from a step that has no reason to exit */
};

typedef struct {
    const char *name, *usage, *purpose;
    const char *help; /* its options and examples */
    int (*main)(int argc, char **argv);
} gw_command;

extern const gw_command gw_which_command, gw_run_command, gw_attach_command, gw_explain_command,
    gw_compare_command;
/* The first is plain `gpuwhy`, so its argv[0] is the program's name. */
extern const gw_command gw_node_command, gw_top_command, gw_doctor_command, gw_smi_command;

/* `explain --finding ID`. Returns the exit status. */
int gw_print_finding(const char *id);

void gw_print_help(const gw_command *command);

/* Prints "gpuwhy: ..." on stderr, and returns GW_EXIT_USAGE. */
int gw_complain(const char *format, ...) GW_PRINTF(1, 2);

/* For what getopt_long returns as '?' or ':'. */
int gw_bad_option(const gw_command *command, int option, char **argv);

bool gw_parse_integer(const char *option, const char *text, long min, long max, int *value);

/* Seconds, or numbers with the units s, m, h and d: "90", "10m", "1h30m". At least a second. */
bool gw_parse_duration(const char *option, const char *text, double *seconds);

/* The options of every command that reports. */
typedef struct {
    bool json;
    const char *json_path;
    bool fail;
    gw_severity fail_on;
    const gw_positions *only;        /* the GPUs to show; NULL for all */
    const gw_comparison *comparison; /* reported in place of the diagnosis; or NULL */
    /* For a command with a report of its own: its text, and keys to add to the JSON. Or NULL. */
    void (*write_text)(const gw_diagnosis *, gw_page *, const void *context);
    void (*add_json)(const gw_diagnosis *, json_t *report, const void *context);
    const void *context;
} gw_output;

enum {
    GW_OPTION_JSON = 256,
    GW_OPTION_FAIL_ON,
    GW_OPTION_FIRST_FREE
};

// clang-format off
#define GW_OUTPUT_OPTIONS                                                                          \
    {"json", optional_argument, NULL, GW_OPTION_JSON},                                             \
    {"fail-on", required_argument, NULL, GW_OPTION_FAIL_ON}
// clang-format on

/* False, after a message, for a bad value. */
bool gw_output_option(gw_output *output, int option, const char *value);

/* False, after a message, if a report file would replace `path`. */
bool gw_output_spares(const gw_output *output, const char *path);

bool gw_output_fails(const gw_output *output, const gw_diagnosis *diagnosis);

/* Writes text or bare JSON to `stream`, and the report files. Returns the exit status, which is
 * GW_EXIT_USAGE after a message if something could not be written. */
int gw_output_report(const gw_output *output, const gw_diagnosis *diagnosis, FILE *stream);

#endif

/* Where the commands' reports go. */
#ifndef GW_CLI_H
#define GW_CLI_H

#include "cli/command.h"
#include "diagnose/compare.h"
#include "redact/redact.h"
#include "report/page.h"

/* `explain --finding ID`. Returns the exit status. */
int gw_print_finding(const char *id);

typedef enum {
    GW_FORM_TEXT,
    GW_FORM_JSON,
    GW_FORM_MARKDOWN,
    GW_FORM_HTML,
    GW_FORM_COUNT
} gw_form;

/* The options of every command that reports. */
typedef struct {
    gw_form printed;
    const char *paths[GW_FORM_COUNT]; /* files to write as well; NULL for none */
    bool redact;
    bool fail;
    gw_severity fail_on;
    const gw_positions *only;        /* the GPUs to show; NULL for all */
    const gw_comparison *comparison; /* reported in place of the diagnosis; or NULL */
    /* For a command with a report of its own: its text, and keys to add to the JSON. Or NULL. */
    void (*write_text)(const gw_diagnosis *, gw_page *, const void *context);
    void (*add_json)(const gw_diagnosis *, json_t *report, const void *context);
    void (*redact_context)(gw_redaction *, void *context); /* if `context` has users' text */
    void *context;
} gw_output;

extern const gw_option gw_output_options[];

/* Takes one of those into a gw_output. False, after a message, for a bad value. */
bool gw_output_option(void *output, int id, const char *value);

/* Was any form but text asked for? */
bool gw_output_has_forms(const gw_output *output);

/* An empty timeline that keeps what these forms need. NULL without memory. */
gw_timeline *gw_output_timeline(const gw_output *output);

/* False, after a message, if a report file would replace `path`. */
bool gw_output_spares(const gw_output *output, const char *path);

/* Writes one form of a report. False if it could not be made. */
typedef bool gw_form_writer(const void *subject, gw_form form, FILE *out);

/* Prints one form on `stream`, and writes the report files. Returns GW_EXIT_DONE, or GW_EXIT_USAGE
 * after a message. */
int gw_output_write(const gw_output *output, gw_form_writer *writer, const void *subject,
                    FILE *stream);

bool gw_write_json(const json_t *report, FILE *out);

bool gw_output_fails(const gw_output *output, const gw_diagnosis *diagnosis);

/* Starts with this user and the files on the command line. */
gw_redaction gw_own_secrets(void);

/* Under --redact, changes the diagnosis and its timeline. False after a message. */
bool gw_output_redact(const gw_output *output, const gw_diagnosis *diagnosis);

/* gw_output_write() for a diagnosis, with --redact and --fail-on. */
int gw_output_report(const gw_output *output, const gw_diagnosis *diagnosis, FILE *stream);

#endif

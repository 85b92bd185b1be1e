/* Reports and messages that must not hold up a job, or the end of `run`. */
#ifndef GW_DELIVERY_H
#define GW_DELIVERY_H

#include "cli/cli.h"

/* What became of each report file: 0, an errno, or a chore's outcome. */
typedef struct {
    int outcomes[GW_FORM_COUNT];
    gw_bytes reports[GW_FORM_COUNT];
} gw_delivery;

/* Writes the report files side by side, and gives up on those that take more than a few seconds. It
 * does not touch stderr. It waits less if it is `late` already. */
gw_delivery gw_delivery_start(const gw_output *output, const gw_diagnosis *diagnosis, bool late);

/* Writes those files that are really our own descriptors, such as /dev/stdout, says which failed,
 * and prints the report. Returns as gw_output_report() does, and frees the delivery. */
int gw_delivery_finish(gw_delivery *delivery, const gw_output *output,
                       const gw_diagnosis *diagnosis, FILE *stream);

/* Prints a report on stderr without waiting for its reader, and writes no file. */
void gw_delivery_print_aside(const gw_output *output, const gw_diagnosis *diagnosis);

/* stdout or stderr, if that of this process goes into the regular file at `path`; else NULL. */
FILE *gw_stream_into(const char *path, pid_t pid);

/* Under --redact, the message without its secrets. */
gw_error gw_fit_to_print(const gw_output *output, gw_error message);

/* gw_complain(), unless stderr has stalled. It raises no signal. */
void gw_mention(const char *format, ...) GW_PRINTF(1, 2);

#endif

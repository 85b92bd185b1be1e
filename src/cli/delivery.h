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
 * does not touch stderr. */
gw_delivery gw_delivery_start(const gw_output *output, const gw_diagnosis *diagnosis);

/* Writes those files that are really our own descriptors, such as /dev/stdout, says which failed,
 * and prints the report. Returns as gw_output_report() does, and frees the delivery. */
int gw_delivery_finish(gw_delivery *delivery, const gw_output *output,
                       const gw_diagnosis *diagnosis, FILE *stream);

/* gw_complain(), unless stderr has stalled. It raises no signal. */
void gw_mention(const char *format, ...) GW_PRINTF(1, 2);

#endif

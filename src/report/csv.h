/* Every sample of a timeline as a tidy table. Samples wait in a temporary file, since which GPUs
 * and columns there are shows only at the end. */
#ifndef GW_REPORT_CSV_H
#define GW_REPORT_CSV_H

#include "model/timeline.h"

#include <stdio.h>

typedef struct {
    FILE *spool;
    uint64_t metrics; /* a bit for each that had a value */
} gw_csv;

/* For before the timeline's first sample. `csv` must stay where it is until it is closed. */
bool gw_csv_open(gw_csv *csv, gw_timeline *timeline, gw_error *error);

/* False, with errno, if the samples could not be kept or written. */
bool gw_csv_write(gw_csv *csv, const gw_timeline *timeline, FILE *out);
void gw_csv_close(gw_csv *csv);

#endif

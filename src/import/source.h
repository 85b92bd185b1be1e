/* One text file, whose lines are offered to every reader. */
#ifndef GW_SOURCE_H
#define GW_SOURCE_H

#include "import/log/reader.h"

typedef struct {
    gw_lines lines;
    gw_sink sink;
    void *states[GW_MAX_FORMATS];
    int last_dense; /* the reader to ask first, or -1 */
    uint64_t text_lines, messages;
    bool ended;
    gw_survey survey;
} gw_text_source;

/* `lines` must be open, and the rest zeros. Reads until it shows what the file holds. */
bool gw_source_survey(gw_text_source *source, const gw_import_options *options,
                      gw_timeline *timeline, gw_error *error);

/* False, with the reason, if the survey found nothing about GPUs. */
bool gw_source_is_useful(const gw_text_source *source, gw_error *reason);

/* Reads the rest. `leads` is as for gw_table_start(). */
bool gw_source_drain(gw_text_source *source, gw_feed *feed, bool leads, gw_error *error);

/* Reads the rest for its messages alone. */
bool gw_source_skim(gw_text_source *source, gw_error *error);

/* Closes `lines` too. It may be called again. */
void gw_source_close(gw_text_source *source);

#endif

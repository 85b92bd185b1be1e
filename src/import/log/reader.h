/* What a reader of one text format is. A new format is one file here and one row in source.c. */
#ifndef GW_READER_H
#define GW_READER_H

#include "import/table.h"

/* Where a file's readers put what they find. */
typedef struct {
    gw_lines *lines;
    const gw_import_options *options;
    gw_timeline *timeline;
    gw_table *table; /* NULL if rows are not wanted */
    int format;      /* of the reader that is being asked */
    uint64_t rows, skipped_lines;
    char task[16], first_task[16]; /* from the label of this line, and of the first row */
    bool failed;
    gw_error error;
} gw_sink;

void gw_emit(gw_sink *sink, gw_log_row *row);

/* Gives the file up. `why` completes "cannot use FILE: ". */
void gw_refuse(gw_sink *sink, const char *why);

/* A reader's state starts as zeros. Only `take` is needed. */
typedef struct {
    size_t state_size;
    /* Is the line in this format? Any other output may come between two that are. */
    bool (*take)(void *state, gw_sink *sink, const char *line);
    void (*finish)(void *state, gw_sink *sink);
    void (*release)(void *state);
    /* Says why lines that looked like this format gave no rows, if there were any. */
    bool (*object)(const void *state, const gw_sink *sink, gw_error *objection);
    bool dense; /* its lines come in runs, and none is a job's message */
} gw_reader;

extern const gw_reader gw_gpustat_reader, gw_xml_reader, gw_dmon_reader, gw_dcgmi_reader,
    gw_csv_reader, gw_smi_table_reader, gw_listing_reader, gw_query_reader;

/* Notes what a line of a job's output says about GPUs. False if it says nothing. */
bool gw_scan_message(gw_sink *sink, const char *line);

#endif

/* Fills a timeline from a file, whatever its format. Memory does not grow with the file. */
#ifndef GW_IMPORT_H
#define GW_IMPORT_H

#include "model/timeline.h"

enum {
    GW_MAX_TURNS = 64 /* GPUs that a log may list without naming them */
};

/* What the user says of a log that does not say it itself. NULL or 0: work it out. */
typedef struct {
    const char *fields;
    int interval_ms, gpu_count;
} gw_import_options;

/* `path` is "-" for standard input. */
bool gw_import(const char *path, const gw_import_options *options, gw_timeline *timeline,
               gw_error *error);

#endif

/* Fills a timeline from files, whatever their formats. Memory does not grow with them. */
#ifndef GW_IMPORT_H
#define GW_IMPORT_H

#include "import/lines.h"
#include "model/timeline.h"

enum {
    GW_MAX_TURNS = 64,  /* GPUs that a log may list without naming them */
    GW_MAX_FILES = 256, /* beside recordings */
};

/* NULL or 0: work it out, or take everything. */
typedef struct {
    /* What the user says of a log that does not say it itself. */
    const char *fields;
    int interval_ms, gpu_count;

    const char *from, *to; /* lengths from the start, times of day or timestamps */
    const char *gpus;      /* names, separated by commas */
    gw_progress *progress;
} gw_import_options;

/* `path` is "-" for standard input. */
bool gw_import(const char *path, const gw_import_options *options, gw_timeline *timeline,
               gw_error *error);

/* Several files that describe one job. Recordings among them are merged as those of its tasks. */
bool gw_import_all(const char *const *paths, size_t count, const gw_import_options *options,
                   gw_timeline *timeline, gw_error *error);

#endif

/* %h, %r, %j, %p and %% in the names of the files that `run` and `attach` write. */
#ifndef GW_FILE_NAMES_H
#define GW_FILE_NAMES_H

#include "base/text.h"

/* What the letters stand for. */
typedef struct {
    char host[256];
    gw_phrase rank, job, pid;
} gw_name_values;

/* A rank or a job that `site` lacks becomes a word that no other process will choose. */
gw_name_values gw_name_values_of(const json_t *site, int pid);

/* A chore: how much of the pattern names a folder that exists as it was typed. */
int gw_typed_folder_length(const void *pattern);

/* Leaves the first `kept` bytes alone. For the caller to free; NULL without memory. A value never
 * adds a folder to the path. */
char *gw_expand_name(const char *pattern, size_t kept, const gw_name_values *values);

#endif

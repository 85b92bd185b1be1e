/* Several recordings among the files that were given: those of a job's tasks. */
#ifndef GW_IMPORT_TASKS_H
#define GW_IMPORT_TASKS_H

#include "import/import.h"

/* Moves the recordings to the front, each file once and in an order that does not depend on the one
 * given. A file that is named like one counts, even if it is missing, empty or damaged. Returns how
 * many there are, and makes `count` that of all the files that are left. With fewer than two,
 * changes nothing and returns 0. */
size_t gw_gather_recordings(const char **paths, size_t *count);

bool gw_import_tasks(const char *const *paths, size_t count, const gw_import_options *options,
                     gw_timeline *timeline, gw_error *error);

#endif

/* Joins the recordings of a job's tasks into one timeline. */
#ifndef GW_MERGE_H
#define GW_MERGE_H

#include "model/timeline.h"

/* Fills an empty timeline from one task's recording. It may be asked for a recording twice, and
 * for several at once on different threads. */
typedef bool gw_task_reader(void *context, const char *path, gw_timeline *timeline,
                            gw_error *error);

/* `timeline` is empty but for its window, tap and plots, which apply to the job. A recording that
 * cannot be read gets a remark. Fails if none can, or if they are not of one run of one job. Of two
 * copies of a recording, the first counts. */
bool gw_merge(const char *const *paths, size_t count, gw_task_reader *read, void *context,
              gw_timeline *timeline, gw_error *error);

#endif

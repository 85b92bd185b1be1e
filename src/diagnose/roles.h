/* What each of the job's processes is to its GPUs. */
#ifndef GW_ROLES_H
#define GW_ROLES_H

#include "model/timeline.h"

/* "feeder", "loader" or "other". */
const char *gw_role_of(const gw_timeline *timeline, const gw_process *process);

#endif

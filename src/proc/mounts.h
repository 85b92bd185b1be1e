/* The lines of /proc/PID/mountinfo. */
#ifndef GW_MOUNTS_H
#define GW_MOUNTS_H

#include "base/base.h"

/* The texts last until the visitor returns. */
typedef struct {
    long id;
    const char *root, *point, *type, *options;
} gw_mount;

/* Stops, and returns true, as soon as `visit` does. */
bool gw_visit_mounts(int pid, bool (*visit)(const gw_mount *, void *), void *context);

#endif

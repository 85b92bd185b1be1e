/* The readers of profilers' files. Each fills a profile, and fails if it finds no GPU in use. */
#ifndef GW_TRACE_READERS_H
#define GW_TRACE_READERS_H

#include "import/lines.h"
#include "import/trace/profile.h"

bool gw_torch_read(gw_lines *lines, gw_profile *profile, gw_timeline *timeline, gw_error *error);

/* `path` is a plain SQLite file. */
bool gw_nsys_read(const char *path, gw_profile *profile, gw_timeline *timeline, gw_error *error);

/* `path` is a .nsys-rep, which nsys exports into a temporary folder. */
bool gw_nsys_read_report(const char *path, gw_profile *profile, gw_timeline *timeline,
                         gw_error *error);

#endif

/* Profilers' files: Nsight Systems reports and exports, and PyTorch traces. */
#ifndef GW_IMPORT_TRACE_H
#define GW_IMPORT_TRACE_H

#include "import/lines.h"
#include "model/timeline.h"

/* Both are for before the first line is taken. `path` is "-" for standard input. */
bool gw_is_trace(const char *path, const gw_lines *lines);
bool gw_trace_import(const char *path, gw_lines *lines, gw_timeline *timeline, gw_error *error);

#endif

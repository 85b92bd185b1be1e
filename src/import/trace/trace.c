#include "import/trace/trace.h"

bool gw_is_trace(const char *path, const gw_lines *lines)
{
    (void)path, (void)lines;
    return false;
}

bool gw_trace_import(const char *path, gw_lines *lines, gw_timeline *timeline, gw_error *error)
{
    (void)lines, (void)timeline;
    return gw_fail(error, "cannot read %s", path);
}

#include "import/import.h"

#include "import/csv.h"
#include "import/trace/trace.h"
#include "store/recording.h"

#include <string.h>
#include <sys/stat.h>

static bool read_recording(const char *path, const gw_lines *lines, gw_timeline *timeline,
                           gw_error *error)
{
    const char *file = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    struct stat status;
    if (gw_lines_compressed(lines) || stat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return gw_fail(error,
                       "%s is an SQLite file, which cannot be read packed or from a pipe. Save it "
                       "as a plain file first",
                       lines->name);
    return gw_recording_read(file, timeline, error);
}

bool gw_import(const char *path, const gw_import_options *options, gw_timeline *timeline,
               gw_error *error)
{
    gw_lines lines;
    if (!gw_lines_open(&lines, path, error))
        return false;
    bool read = gw_is_trace(path, &lines) ? gw_trace_import(path, &lines, timeline, error)
                : gw_lines_begin_with(&lines, "SQLite format 3")
                    ? read_recording(path, &lines, timeline, error)
                    : gw_csv_read(&lines, options, timeline, error);
    gw_lines_close(&lines);
    return read;
}

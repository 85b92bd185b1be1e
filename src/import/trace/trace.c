#include "import/trace/trace.h"

#include "import/trace/readers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef enum {
    NO_TRACE,
    NSYS_REPORT,
    NSYS_EXPORT,
    TORCH_TRACE,
} file_kind;

static bool holds(const char *text, size_t size, const char *part)
{
    return memmem(text, size, part, strlen(part));
}

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, suffix) == 0;
}

static file_kind kind_of(const char *path, const gw_lines *lines)
{
    /* A recording has its application id in SQLite's header, which is 100 bytes with the NULs. */
    static const size_t HEADER_BYTES = 72;
    size_t size;
    const char *text = gw_lines_peek(lines, &size);
    if (gw_lines_begin_with(lines, "SQLite format 3"))
        return holds(text, GW_MIN(size, HEADER_BYTES), "GWHY") ? NO_TRACE : NSYS_EXPORT;
    if (gw_lines_begin_with(lines, "NVIDIA Tegra Profiler Report") ||
        has_suffix(path, ".nsys-rep") || has_suffix(path, ".qdrep"))
        return NSYS_REPORT;
    for (; size && strchr(" \t\n", *text); size--)
        text++;
    bool is_trace =
        size && (*text == '{' || *text == '[') &&
        (holds(text, size, "\"traceEvents\"") || holds(text, size, "\"ph\"") ||
         holds(text, size, "\"deviceProperties\"") || holds(text, size, "\"schemaVersion\""));
    return is_trace ? TORCH_TRACE : NO_TRACE;
}

bool gw_is_trace(const char *path, const gw_lines *lines)
{
    return kind_of(path, lines) != NO_TRACE;
}

static bool read_profile(const char *path, gw_lines *lines, gw_profile *profile,
                         gw_timeline *timeline, gw_error *error)
{
    file_kind kind = kind_of(path, lines);
    if (kind == TORCH_TRACE)
        return gw_torch_read(lines, profile, timeline, error);
    bool piped = strcmp(path, "-") == 0;
    const char *file = piped ? "/dev/stdin" : path;
    struct stat status;
    if (gw_lines_compressed(lines) || stat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        (piped && kind == NSYS_REPORT))
        return gw_fail(error,
                       "%s is an %s, which cannot be read packed or from a pipe. Save it as a "
                       "plain file first",
                       lines->name, kind == NSYS_REPORT ? "Nsight Systems report" : "SQLite file");
    return (kind == NSYS_REPORT ? gw_nsys_read_report : gw_nsys_read)(file, profile, timeline,
                                                                      error);
}

bool gw_trace_import(const char *path, gw_lines *lines, gw_timeline *timeline, gw_error *error)
{
    gw_profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return gw_fail(error, "out of memory");
    profile->name = lines->name;
    bool read = read_profile(path, lines, profile, timeline, error) &&
                gw_profile_to_timeline(profile, timeline, error);
    gw_profile_free(profile);
    return read;
}

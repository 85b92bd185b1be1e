#include "import/tasks.h"

#include "import/stretch.h"
#include "merge/merge.h"
#include "store/recording.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
    RECORDING,
    NO_FILE,
    EMPTY,
    FOREIGN,
} kind;

typedef struct {
    const char *path;
    struct stat status;
    kind kind;
} file;

/* Only a plain file is opened, since what is read from a pipe is gone. */
static file examine(const char *path)
{
    enum {
        APPLICATION_ID_AT = 17 /* in words of SQLite's header */
    };
    file found = {.path = path, .kind = FOREIGN};
    uint32_t header[APPLICATION_ID_AT + 1] = {0};
    if (strcmp(path, "-") == 0)
        return found;
    if (stat(path, &found.status) != 0)
        found.kind = NO_FILE;
    if (!S_ISREG(found.status.st_mode))
        return found;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, header, sizeof header);
    if (fd >= 0)
        close(fd);
    if (size <= 0)
        found.kind = size < 0 ? NO_FILE : EMPTY;
    else if (be32toh(header[APPLICATION_ID_AT]) == GW_RECORDING_APPLICATION_ID)
        found.kind = RECORDING;
    return found;
}

static const char *suffix_of(const char *path)
{
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : "";
}

static bool is_meant(const file *one, const char *suffix)
{
    bool is_plain = one->kind != FOREIGN || S_ISREG(one->status.st_mode);
    return one->kind == RECORDING || (is_plain && strcmp(suffix_of(one->path), ".gpuwhy") == 0) ||
           (one->kind != FOREIGN && suffix && strcmp(suffix_of(one->path), suffix) == 0);
}

/* The larger first, so that of two copies of a recording the fuller one counts. */
static int by_size(const void *a, const void *b)
{
    const file *first = a, *second = b;
    if (first->status.st_size != second->status.st_size)
        return first->status.st_size > second->status.st_size ? -1 : 1;
    return strverscmp(first->path, second->path);
}

static size_t drop_repeats(file *files, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool repeats = false;
        for (size_t k = kept; k-- > 0 && files[k].status.st_size == files[i].status.st_size;)
            repeats |= files[i].status.st_ino ? files[k].status.st_ino == files[i].status.st_ino &&
                                                    files[k].status.st_dev == files[i].status.st_dev
                                              : strcmp(files[k].path, files[i].path) == 0;
        if (!repeats)
            files[kept++] = files[i];
    }
    return kept;
}

size_t gw_gather_recordings(const char **paths, size_t *count)
{
    file *files = *count > 1 ? calloc(2 * *count, sizeof *files) : NULL;
    if (!files)
        return 0;
    file *meant = files + *count;
    const char *suffix = NULL;
    size_t found = 0, listed;
    for (size_t i = 0; i < *count; i++) {
        files[i] = examine(paths[i]);
        suffix = files[i].kind == RECORDING ? suffix_of(paths[i]) : suffix;
    }
    for (size_t i = 0; i < *count; i++)
        if (is_meant(&files[i], suffix))
            meant[found++] = files[i];
    qsort(meant, found, sizeof *meant, by_size);
    found = drop_repeats(meant, found);
    if (found > 1) {
        for (listed = 0; listed < found; listed++)
            paths[listed] = meant[listed].path;
        for (size_t i = 0; i < *count; i++)
            if (!is_meant(&files[i], suffix))
                paths[listed++] = files[i].path;
        *count = listed;
    }
    free(files);
    return found > 1 ? found : 0;
}

static bool read_task(void *context, const char *path, gw_timeline *timeline, gw_error *error)
{
    gw_progress *progress = context;
    if (progress) {
        progress->name = path;
        progress->size = 0;
    }
    file found = examine(path);
    if (found.kind == NO_FILE)
        return gw_fail(error, "cannot read %s: %s", path, strerror(errno));
    if (found.kind != RECORDING)
        return gw_fail(error, "%s is %s", path,
                       found.kind == EMPTY ? "empty" : "no recording, or too damaged to read");
    gw_error problem;
    return gw_recording_read(path, timeline, error) &&
           (gw_close_stretch(timeline, &problem) ||
            gw_fail(error, "in %s, %s", path, problem.text));
}

bool gw_import_tasks(const char *const *paths, size_t count, const gw_import_options *options,
                     gw_timeline *timeline, gw_error *error)
{
    return gw_choose_stretch(options, GW_TIME_ELAPSED, 0, timeline, error) &&
           gw_merge(paths, count, read_task, options->progress, timeline, error);
}

/* Which file a process reads or writes, and on what kind of file system. */
#include "proc/descriptor.h"

#include "base/text.h"
#include "proc/mounts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_DESCRIPTORS = 256
};

typedef struct {
    long mount_id;
    gw_storage *file;
} search;

static bool take_type(const gw_mount *mount, void *context)
{
    const search *wanted = context;
    if (mount->id == wanted->mount_id)
        GW_COPY(wanted->file->file_system, mount->type);
    return mount->id == wanted->mount_id;
}

/* PyTorch's loaders pass batches through files named torch_PID_... */
static bool is_data(const char *path)
{
    return path[0] == '/' && !gw_starts_with(path, "/proc/") && !gw_starts_with(path, "/sys/") &&
           (!gw_starts_with(path, "/dev/") || gw_starts_with(path, "/dev/shm/")) &&
           !gw_starts_with(path, "/dev/shm/torch_") && !gw_starts_with(path, "/memfd:");
}

/* Of several, the one that it has gone furthest in; and of equals, the last opened. */
double gw_proc_open_file(int pid, bool written, gw_storage *file)
{
    gw_pids fds = {0};
    gw_proc_list(pid, "fd", &fds);
    search wanted = {.file = file};
    double furthest = -1;
    for (size_t i = fds.count > MAX_DESCRIPTORS ? fds.count - MAX_DESCRIPTORS : 0; i < fds.count;
         i++) {
        char path[sizeof file->path], info[256];
        if (fds.items[i] <= STDERR_FILENO ||
            !gw_descriptor_target(pid, fds.items[i], path, sizeof path) || !is_data(path))
            continue;
        gw_proc_read(pid, gw_phrasef("fdinfo/%d", fds.items[i]).text, info, sizeof info);
        const char *flags = strstr(info, "flags:");
        long mode = flags ? strtol(flags + strlen("flags:"), NULL, 8) : 0;
        double position = gw_number_after(info, "pos:");
        if (!flags || mode & (O_APPEND | O_DIRECTORY) || position < furthest ||
            (mode & O_ACCMODE) == (written ? O_RDONLY : O_WRONLY))
            continue;
        furthest = position;
        *file = (gw_storage){0};
        GW_COPY(file->path, path);
        wanted.mount_id = (long)gw_number_after(info, "mnt_id:");
    }
    gw_pids_free(&fds);
    if (furthest >= 0)
        gw_visit_mounts(pid, take_type, &wanted);
    return furthest;
}

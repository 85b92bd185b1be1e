/* The device files, and the folders in which libraries lie. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* access() obeys a device cgroup too, and unlike open() it cannot block on a sick GPU. */
static int try_file(const char *path, gw_device_facts *devices)
{
    int error = access(path, R_OK | W_OK) == 0 ? 0 : errno;
    struct stat status;
    if (error == EACCES && !devices->group[0] && stat(path, &status) == 0 && status.st_gid &&
        (status.st_mode & 060) == 060)
        GW_APPENDF(devices->group, "%u", (unsigned)status.st_gid);
    return error == EACCES || error == EPERM || error == ENOENT ? error : 0;
}

void gw_read_devices(const char *root, gw_device_facts *devices)
{
    devices->control = try_file(gw_pathf("%s/dev/nvidiactl", root).text, devices);
    devices->uvm = try_file(gw_pathf("%s/dev/nvidia-uvm", root).text, devices);
    glob_t found = gw_glob(root, "/dev/nvidia[0-9]*");
    devices->gpu_files = (int)found.gl_pathc;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int error = try_file(found.gl_pathv[i], devices);
        devices->gpu_files_open += !error;
        devices->gpu_error = error ? error : devices->gpu_error;
    }
    globfree(&found);
    devices->wsl = gw_exists(root, "/dev/dxg");
    devices->container = gw_exists(root, "/.dockerenv") || gw_exists(root, "/run/.containerenv") ||
                         gw_exists(root, "/.singularity.d") ||
                         (!*root && getenv("KUBERNETES_SERVICE_HOST"));
}

void gw_read_library_folders(const char *root, gw_node_facts *facts)
{
    glob_t found = gw_glob(root, "/{usr/lib/*-linux-gnu,usr/lib/*-linux-gnu/nvidia/*,usr/lib64,"
                                 "usr/lib/wsl/lib,usr/local/nvidia/lib*,run/opengl-driver/lib}"
                                 "/libnvidia-ml.so.[0-9]*");
    if (found.gl_pathc && facts->nvml.state == GW_PROBE_ABSENT) {
        const char *path = found.gl_pathv[0] + strlen(root);
        GW_APPENDF(facts->unfound_library, "%.*s", (int)(strrchr(path, '/') - path), path);
    }
    globfree(&found);

    const char *list = getenv("LD_LIBRARY_PATH");
    char *copy = strdup(list ? list : ""), *rest = copy;
    for (const char *folder; !facts->stubs_on_path[0] && (folder = strsep(&rest, ":"));)
        if (strstr(folder, "/stubs") &&
            (gw_exists(folder, "/libcuda.so") || gw_exists(folder, "/libnvidia-ml.so")))
            GW_COPY(facts->stubs_on_path, folder);
    free(copy);
}

#include "library.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The records have begun alike from CUDA 11.0, whose CUPTI calls itself 13, through CUDA 13. */
enum {
    OLDEST_API_VERSION = 13,
    NEWEST_MAJOR = 13,
    OLDEST_MAJOR = 11,
};

/* What the job has loaded so far. */
typedef struct {
    char cupti[PATH_MAX];
    char runtime_folder[PATH_MAX]; /* of libcudart */
} loaded;

static int look_at(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    loaded *found = context;
    const char *path = object->dlpi_name, *slash = strrchr(path, '/');
    if (!slash)
        return 0;
    /* Wheels may rename it: libcupti-ae79a72e.so.12. */
    if (!found->cupti[0] && strncmp(slash, "/libcupti", 9) == 0 && strchr(".-", slash[9]))
        snprintf(found->cupti, sizeof found->cupti, "%s", path);
    if (!found->runtime_folder[0] && strncmp(slash, "/libcudart", 10) == 0)
        snprintf(found->runtime_folder, sizeof found->runtime_folder, "%.*s", (int)(slash - path),
                 path);
    return 0;
}

/* Opens the newest libcupti in the folders that `root` and the pattern `under` name. */
static void *open_under(const char *root, const char *under, int newest_major)
{
    void *library = NULL;
    for (int major = newest_major; root && root[0] && !library && major >= OLDEST_MAJOR; major--) {
        char pattern[PATH_MAX];
        glob_t found;
        snprintf(pattern, sizeof pattern, "%s%s/libcupti.so.%d*", root, under, major);
        if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
            continue;
        for (size_t i = 0; !library && i < found.gl_pathc; i++)
            library = dlopen(found.gl_pathv[i], RTLD_LAZY | RTLD_LOCAL);
        globfree(&found);
    }
    return library;
}

static void *open_on_library_path(int newest_major)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    char *folders = path ? strdup(path) : NULL, *rest = folders;
    void *library = NULL;
    for (const char *folder; !library && (folder = strsep(&rest, ":"));)
        library = open_under(folder, "", newest_major);
    free(folders);
    return library;
}

/* The environment of a program run as PREFIX/bin/python. */
static void program_prefix(char prefix[PATH_MAX])
{
    const char *bin = strstr(program_invocation_name, "/bin/python");
    if (bin) {
        snprintf(prefix, PATH_MAX, "%.*s", (int)(bin - program_invocation_name),
                 program_invocation_name);
    } else if (realpath("/proc/self/exe", prefix) && strstr(prefix, "/bin/python")) {
        *strstr(prefix, "/bin/python") = '\0';
    } else {
        prefix[0] = '\0';
    }
}

/* The job may later load a libcupti of the same soname and get ours, and an older one breaks
 * `import torch`. So a Python's own packages come before the library path and its toolkits. */
static void *search(const loaded *job, int newest_major)
{
    static const char PIP[] =
        "{,/local}/lib{,64}/python3*/{site,dist}-packages/nvidia/{cu[0-9]*,cuda_cupti}/lib";
    static const char TOOLKIT[] = "{/lib64,/lib,/extras/CUPTI/lib64,/targets/*/lib}";
    char prefix[PATH_MAX];
    program_prefix(prefix);
    char user[256] = ""; /* pip install --user */
    if (getenv("HOME"))
        snprintf(user, sizeof user, "%s/.local", getenv("HOME"));
    const char *const packages[] = {getenv("VIRTUAL_ENV"), prefix, getenv("CONDA_PREFIX"), user};
    const char *const places[][2] = {
        {job->runtime_folder, "{,/../../cuda_cupti/lib,/../extras/CUPTI/lib64}"},
        {getenv("VIRTUAL_ENV"), PIP},
        {getenv("CONDA_PREFIX"), PIP},
        {getenv("CONDA_PREFIX"), TOOLKIT},
        {user, PIP},
        {getenv("CUDA_HOME"), TOOLKIT},
        {getenv("CUDA_PATH"), TOOLKIT},
        {"/usr/local/cuda", TOOLKIT},
        {"/usr/local/cuda-*", TOOLKIT},
        {"/opt/cuda", TOOLKIT},
        {"/usr", "{/lib64,/lib/*-linux-gnu}"},
    };
    void *library = NULL;
    for (size_t i = 0; prefix[0] && !library && i < GW_COUNT(packages); i++)
        library = open_under(packages[i], PIP, newest_major);
    if (!library)
        library = open_on_library_path(newest_major);
    for (size_t i = 0; !library && i < GW_COUNT(places); i++)
        library = open_under(places[i][0], places[i][1], newest_major);
    return library;
}

static bool resolve(cupti_library *cupti, void *library, gw_error *error)
{
    struct link_map *map;
    cupti->handle = library;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) == 0)
        snprintf(cupti->path, sizeof cupti->path, "%s", map->l_name);
#define RESOLVE(name)                                                                              \
    if (!gw_resolve(library, #name, &cupti->name))                                                 \
        return gw_fail(error, "%s lacks " #name, cupti->path);
    CUPTI_FUNCTIONS(RESOLVE)
#undef RESOLVE
    gw_resolve(library, "cuptiActivityEnableAllSyncRecords", &cupti->enable_all_sync_records);
    uint32_t version = 0;
    cupti->cuptiGetVersion(&version);
    if (version < OLDEST_API_VERSION || version / 10000 > NEWEST_MAJOR)
        return gw_fail(error, "%s has version %u, and gpuwhy knows the records of CUDA %d to %d",
                       cupti->path, version, OLDEST_MAJOR, NEWEST_MAJOR);
    return true;
}

bool cupti_open(cupti_library *cupti, int driver_major, gw_error *error)
{
    static loaded job; /* too large for the stack of whatever thread called cuInit */
    dl_iterate_phdr(look_at, &job);
    const char *chosen = job.cupti[0] ? job.cupti : getenv("GPUWHY_CUPTI");
    void *library;
    if (chosen && chosen[0]) {
        library = dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
        if (!library)
            return gw_fail(error, "libcupti cannot be loaded: %s", dlerror());
    } else {
        library = search(&job, driver_major ? GW_MIN(driver_major, NEWEST_MAJOR) : NEWEST_MAJOR);
        if (!library)
            return gw_fail(error, "no libcupti that suits the driver was found. Install the CUDA "
                                  "toolkit, pip's nvidia-cuda-cupti or conda's cuda-cupti, or "
                                  "set GPUWHY_CUPTI to its path");
    }
    return resolve(cupti, library, error);
}

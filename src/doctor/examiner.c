#include "doctor/examiner.h"

#include "base/crew.h"
#include "base/message.h"
#include "doctor/facts.h"
#include "doctor/files.h"
#include "nvml/nvml.h"
#include "smi/serve.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void tell(gw_library_facts *facts, gw_probe_state state)
{
    facts->state = state;
    gw_message_send(GW_HELPER_FD, facts, sizeof *facts);
}

static void *load(const char *name, gw_library_facts *facts)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map;
    char real[PATH_MAX];
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, real)) {
        const char *suffix = strstr(basename(real), ".so.");
        GW_COPY(facts->path, real);
        GW_COPY(facts->version, gw_driver_version_at(suffix ? suffix + strlen(".so.") : "").text);
        facts->in_stubs = strstr(real, "/stubs/") || strstr(map->l_name, "/stubs/");
    }
    tell(facts, library ? GW_PROBE_BLOCKED : GW_PROBE_ABSENT);
    return library;
}

typedef struct {
    gw_errand errand;
    const gw_nvml *nvml;
    unsigned index;
    bool not_persistent;
} examined_gpu;

static void examine_gpu(gw_errand *errand)
{
    examined_gpu *gpu = (examined_gpu *)errand;
    gw_nvml_device handle;
    unsigned mode = 0;
    gpu->not_persistent =
        !GW_NVML_CALL(gpu->nvml, nvmlDeviceGetHandleByIndex_v2, gpu->index, &handle) &&
        !GW_NVML_CALL(gpu->nvml, nvmlDeviceGetPersistenceMode, handle, &mode) && !mode;
}

static void examine_nvml(gw_library_facts *facts)
{
    static gw_nvml nvml;
    static examined_gpu gpus[GW_MAX_GPUS];
    gw_errand *errands[GW_MAX_GPUS] = {0};
    gw_driver driver;
    if (!load("libnvidia-ml.so.1", facts))
        return;
    gw_nvml_open(&nvml, &driver);
    if (driver.state == GW_DRIVER_OK &&
        GW_NVML_CALL(&nvml, nvmlSystemGetCudaDriverVersion, &facts->cuda_version) != 0)
        facts->cuda_version = 0;
    for (unsigned i = 0; i < nvml.device_count; i++) {
        gpus[i] = (examined_gpu){.nvml = &nvml, .index = i};
        errands[i] = &gpus[i].errand;
    }
    gw_crew_run(errands, nvml.device_count, examine_gpu);
    for (unsigned i = 0; i < nvml.device_count; i++)
        facts->not_persistent[i] = !gpus[i].errand.late && gpus[i].not_persistent;
    tell(facts, GW_PROBE_ANSWERED);
}

/* cuInit makes no context. */
static void examine_cuda(gw_library_facts *facts)
{
    /* The question is the node's health, and not what this shell has hidden. */
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_INJECTION64_PATH");
    void *library = load("libcuda.so.1", facts);
    int (*init)(unsigned), (*version)(int *), (*name_of)(int, const char **);
    if (!library)
        return;
    if (!gw_resolve(library, "cuInit", &init)) {
        tell(facts, GW_PROBE_ABSENT);
        return;
    }
    facts->status = init(0);
    if (!gw_resolve(library, "cuDriverGetVersion", &version) || version(&facts->cuda_version) != 0)
        facts->cuda_version = 0;
    const char *name = NULL;
    if (gw_resolve(library, "cuGetErrorName", &name_of) && name_of(facts->status, &name) == 0)
        GW_COPY(facts->status_name, name);
    tell(facts, GW_PROBE_ANSWERED);
}

/* It ends with _exit(), since the driver's destructors can block too. */
int gw_examiner_main(int argc, char **argv)
{
    static gw_library_facts facts;
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    gw_allow_crashes();
    if (argc < 2)
        return EXIT_FAILURE;
    if (strcmp(argv[1], GW_SMI_ERRAND) == 0)
        _exit(gw_smi_serve(argv + 2));
    if (strcmp(argv[1], GW_NVML_ERRAND) == 0)
        examine_nvml(&facts);
    else
        examine_cuda(&facts);
    /* Without persistence mode, the driver stays up for the next look only while we hold it. */
    char ignored;
    _exit(read(GW_HELPER_FD, &ignored, 1) < 0);
}

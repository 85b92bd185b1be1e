/* Loads and starts NVML, and says what was wrong if that fails. */
#include "nvml/nvml.h"

#include "base/text.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* _v2 comes first: drivers 535.43 to 535.86 lengthened the entries of _v3, and only those. */
static void resolve_list(gw_nvml *nvml, void *library, gw_nvml_list list, const char *name)
{
    gw_nvml_list_fn *call = &nvml->lists[list].call;
    size_t *entry_bytes = &nvml->lists[list].entry_bytes;
    *entry_bytes = sizeof(gw_nvml_process_v2);
    if (gw_resolve(library, gw_phrasef("%s_v2", name).text, call))
        return;
    if (gw_resolve(library, gw_phrasef("%s_v3", name).text, call)) {
        if (dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
            !dlsym(library, "nvmlDeviceGetRunningProcessDetailList"))
            *entry_bytes += sizeof(unsigned long long);
        return;
    }
    gw_resolve(library, name, call);
    *entry_bytes = sizeof(gw_nvml_process_v1);
}

static void resolve_all(gw_nvml *nvml, void *library)
{
#define RESOLVE(symbol, parameters) gw_resolve(library, #symbol, &nvml->symbol);
    GW_NVML_FUNCTIONS(RESOLVE)
    gw_nvml_list list = 0;
#define RESOLVE_LIST(symbol) resolve_list(nvml, library, list++, #symbol);
    GW_NVML_PROCESS_LISTS(RESOLVE_LIST)
}

static void explain_failure(gw_driver *driver, const char *call, int status)
{
    static const struct {
        int status;
        gw_driver_state state;
        const char *meaning;
    } known[] = {
        {GW_NVML_ERROR_DRIVER_NOT_LOADED, GW_DRIVER_MISSING, "the kernel module is not loaded"},
        {GW_NVML_ERROR_LIBRARY_NOT_FOUND, GW_DRIVER_MISSING, "a part of the driver is missing"},
        {GW_NVML_ERROR_LIB_RM_VERSION_MISMATCH, GW_DRIVER_MISMATCH,
         "driver/library version mismatch"},
        {GW_NVML_ERROR_NO_PERMISSION, GW_DRIVER_DENIED, "no permission to use the driver"},
        {GW_NVML_ERROR_OPERATING_SYSTEM, GW_DRIVER_DENIED, "a device cgroup blocks the GPUs"},
        {GW_NVML_ERROR_GPU_IS_LOST, GW_DRIVER_BROKEN, "a GPU is lost"},
        {GW_NVML_ERROR_FUNCTION_NOT_FOUND, GW_DRIVER_BROKEN, "the library lacks this function"},
    };
    const char *meaning = "an unknown error";
    driver->state = GW_DRIVER_BROKEN;
    for (size_t i = 0; i < GW_COUNT(known); i++) {
        if (known[i].status == status) {
            driver->state = known[i].state;
            meaning = known[i].meaning;
        }
    }
    GW_APPENDF(driver->problem, "%s failed with code %d: %s", call, status, meaning);
}

void gw_nvml_open(gw_nvml *nvml, gw_driver *driver)
{
    *nvml = (gw_nvml){0};
    *driver = (gw_driver){.state = GW_DRIVER_MISSING};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        GW_COPY(driver->problem, dlerror());
        return;
    }
    nvml->library = library;
    resolve_all(nvml, library);
    int status = nvml->nvmlInit_v2 ? nvml->nvmlInit_v2() : GW_NVML_ERROR_FUNCTION_NOT_FOUND;
    if (status != GW_NVML_SUCCESS) {
        explain_failure(driver, "nvmlInit", status);
        return;
    }
    status = GW_NVML_CALL(nvml, nvmlDeviceGetCount_v2, &nvml->device_count);
    if (status != GW_NVML_SUCCESS) {
        nvml->device_count = 0;
        explain_failure(driver, "nvmlDeviceGetCount", status);
        return;
    }
    nvml->device_count = GW_MIN(nvml->device_count, GW_MAX_GPUS);
    driver->state = GW_DRIVER_OK;
    driver->gpu_count = (int)nvml->device_count;
    char version[GW_NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE + 1] = "";
    if (GW_NVML_CALL(nvml, nvmlSystemGetDriverVersion, version, sizeof version - 1) == 0)
        GW_COPY(driver->version, version);
}

/* The library goes too: a driver that was upgraded accepts only its own version. */
void gw_nvml_close(gw_nvml *nvml)
{
    if (nvml->nvmlShutdown)
        nvml->nvmlShutdown();
    if (nvml->library)
        dlclose(nvml->library);
    *nvml = (gw_nvml){0};
}

gw_reason gw_nvml_reason(int status)
{
    switch (status) {
    case GW_NVML_ERROR_NOT_SUPPORTED:
    case GW_NVML_ERROR_FUNCTION_NOT_FOUND:
        return GW_UNSUPPORTED;
    case GW_NVML_ERROR_NO_PERMISSION:
    case GW_NVML_ERROR_OPERATING_SYSTEM:
        return GW_NO_PERMISSION;
    case GW_NVML_ERROR_GPU_IS_LOST:
    case GW_NVML_ERROR_RESET_REQUIRED:
        return GW_LOST;
    case GW_NVML_ERROR_TIMEOUT:
        return GW_TIMED_OUT;
    default:
        return GW_FAILED;
    }
}

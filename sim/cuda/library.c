/* Initialisation and error names. */
#include "cuda/library.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct visible visible;
static int init_status;
static _Atomic pid_t initialised_in; /* CUDA never works in a child forked after cuInit */

static int status_for_nvml_error(unsigned nvml_error)
{
    if (nvml_error == SIM_NVML_ERROR_LIB_RM_VERSION_MISMATCH)
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    return nvml_error == SIM_NVML_ERROR_UNKNOWN ? CUDA_ERROR_UNKNOWN : CUDA_ERROR_NO_DEVICE;
}

static void initialise(void)
{
    const struct sim_state *state = sim_attach();
    init_status = CUDA_ERROR_NO_DEVICE;
    if (!state)
        return;
    sim_sleep(state->node.init_s);
    if (state->node.init_error) {
        init_status = status_for_nvml_error(state->node.init_error);
        return;
    }
    find_visible(&state->node, getenv("CUDA_VISIBLE_DEVICES"), getenv("CUDA_DEVICE_ORDER"),
                 &visible);
    if (visible.count > 0) {
        init_status = CUDA_SUCCESS;
        initialised_in = getpid();
    }
}

/* The real driver goes on in silence where the library or its function is missing. */
static void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    void *symbol = library ? dlsym(library, "InitializeInjection") : NULL;
    int (*initialise_injection)(void);
    memcpy((void *)&initialise_injection, (const void *)&symbol, sizeof symbol);
    if (symbol)
        initialise_injection();
}

int cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_flag injected = ATOMIC_FLAG_INIT;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_once(&once, initialise);
    /* Outside the once, because the injected library may call cuInit itself. */
    if (!init_status && !atomic_flag_test_and_set(&injected))
        inject();
    return init_status ? init_status : check_initialised();
}

int check_initialised(void)
{
    return initialised_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

int find_device(int ordinal, const struct sim_device **device)
{
    int status = check_initialised();
    if (status)
        return status;
    if (ordinal < 0 || (unsigned)ordinal >= visible.count)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = visible.devices[ordinal];
    return CUDA_SUCCESS;
}

int cuDeviceGetCount(int *count)
{
    int status = enter(count);
    if (!status)
        *count = (int)visible.count;
    return status;
}

int cuDriverGetVersion(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = sim_attach() ? (int)sim_attach()->node.cuda_version : 0;
    return CUDA_SUCCESS;
}

static int describe(int status, bool as_name, const char **description)
{
#define ROW(name, value, text) {value, "CUDA_" #name, text},
    static const struct {
        int status;
        const char *name, *text;
    } rows[] = {SIM_CUDA_STATUSES(ROW)};
    if (!description)
        return CUDA_ERROR_INVALID_VALUE;
    *description = NULL;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (rows[i].status == status)
            *description = as_name ? rows[i].name : rows[i].text;
    return *description ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

int cuGetErrorName(int status, const char **name)
{
    return describe(status, true, name);
}

int cuGetErrorString(int status, const char **text)
{
    return describe(status, false, text);
}

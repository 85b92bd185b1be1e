/* Initialisation, system queries and planted faults. */
#include "nvml/library.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t view_lock = PTHREAD_MUTEX_INITIALIZER;
static struct view view;
static unsigned references;
static _Atomic pid_t initialised_in; /* a forked child has to initialise again */

static _Atomic double initialised_at_s;
static _Thread_local bool garbles; /* the call that this thread is in */

static double age_s(void)
{
    return (double)sim_age_ns(sim_attach()) / SIM_NS_PER_S;
}

static int log_fd = -1;

static void open_log(void)
{
    const char *path = getenv(SIM_CALLS_VARIABLE);
    if (path && *path)
        log_fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}

/* Logs a call, and pays its cost. `gpu` is a position in PCI order, or -1. */
static void charge(enum sim_call call, int gpu, bool costs)
{
#define NAME(name, since, parameters) #name,
    static const char *const names[CALL_COUNT] = {SIM_NVML_FUNCTIONS(NAME)};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned cost_us = costs ? sim_attach()->node.cost_us[call] : 0;
    pthread_once(&once, open_log);
    if (log_fd >= 0)
        dprintf(log_fd, "%.3f %d %d %s %u\n", age_s(), (int)getpid(), gpu, names[call], cost_us);
    if (cost_us)
        sim_hold_driver(sim_attach(), cost_us);
}

int answer(void *value, size_t size)
{
    static _Thread_local unsigned seed;
    for (size_t i = 0; garbles && i < size; i++)
        ((unsigned char *)value)[i] = (unsigned char)(rand_r(&seed) % 127 + 128);
    return SIM_NVML_SUCCESS;
}

static int apply_faults(const struct sim_faults *faults, enum sim_call call)
{
    for (unsigned i = 0; i < faults->count; i++) {
        const struct sim_fault *fault = &faults->list[i];
        double since_s = age_s() - fault->after_s;
        if (!fault->calls[call] || since_s < 0)
            continue;
        if (fault->action == SIM_BLOCK) {
            sim_sleep(fault->for_s);
        } else if (fault->action == SIM_CRASH) {
            prctl(PR_SET_DUMPABLE, 0); /* a planted crash leaves no core file */
            raise(SIGSEGV);
        } else if (fault->action == SIM_GARBAGE) {
            garbles |= since_s < fault->for_s;
        } else if (since_s < fault->for_s) {
            return (int)fault->code;
        }
    }
    return SIM_NVML_SUCCESS;
}

/* What a process learnt from the driver before a reload is void until it initialises again. */
static int check_reload(double since_s)
{
    const struct sim_node *node = &sim_attach()->node;
    if (since_s >= node->reload_after_s + node->reload_for_s || age_s() < node->reload_after_s)
        return SIM_NVML_SUCCESS;
    return age_s() < node->reload_after_s + node->reload_for_s ? SIM_NVML_ERROR_DRIVER_NOT_LOADED
                                                               : SIM_NVML_ERROR_UNKNOWN;
}

static int check_driver(enum sim_call call, int gpu, bool costs)
{
    garbles = false;
    charge(call, gpu, costs);
    int status = call == CALL_nvmlShutdown ? SIM_NVML_SUCCESS : check_reload(initialised_at_s);
    return status ? status : apply_faults(&sim_attach()->node.faults, call);
}

int check_system_at_cost(enum sim_call call, bool costs)
{
    return initialised_in == getpid() ? check_driver(call, -1, costs)
                                      : SIM_NVML_ERROR_UNINITIALIZED;
}

int check_system(enum sim_call call)
{
    return check_system_at_cost(call, true);
}

static bool is_handle(sim_nvml_device device)
{
    const struct sim_node *node = &sim_attach()->node;
    uintptr_t offset = (uintptr_t)device - (uintptr_t)node->devices;
    return offset % sizeof *device == 0 && offset / sizeof *device < node->device_count;
}

static bool is_in_scope(sim_nvml_device device, enum scope scope)
{
    switch (scope) {
    case WHOLE_GPU:
        return !device->is_instance;
    case GPU_WITHOUT_MIG:
        return !gpu_of(device)->mig_enabled;
    case MIG_INSTANCE:
        return device->is_instance;
    default:
        return true;
    }
}

int check_device(enum sim_call call, sim_nvml_device device, enum scope scope)
{
    if (initialised_in != getpid())
        return SIM_NVML_ERROR_UNINITIALIZED;
    if (!is_handle(device))
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    int status = check_driver(call, (int)device->gpu, true);
    if (status)
        return status;
    const struct sim_gpu *gpu = gpu_of(device);
    status = apply_faults(&gpu->faults, call);
    if (status)
        return status;
    if (sim_is_lost(sim_attach(), gpu))
        return (int)gpu->lost_code;
    if (gpu->unsupported[call] || !is_in_scope(device, scope))
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    return SIM_NVML_SUCCESS;
}

struct view current_view(void)
{
    pthread_mutex_lock(&view_lock);
    struct view copy = view;
    pthread_mutex_unlock(&view_lock);
    return copy;
}

const struct sim_gpu *gpu_of(sim_nvml_device device)
{
    return &sim_attach()->node.gpus[device->gpu];
}

unsigned number_of(sim_nvml_device device)
{
    return (unsigned)(device - sim_attach()->node.devices);
}

int copy_text(char *buffer, unsigned size, const char *text)
{
    size_t needed = strlen(text) + 1;
    if (size < needed)
        return SIM_NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(buffer, text, needed);
    return SIM_NVML_SUCCESS;
}

static int initialise(enum sim_call call)
{
    const struct sim_state *state = sim_attach();
    if (!state)
        return SIM_NVML_ERROR_DRIVER_NOT_LOADED;
    if (initialised_in != getpid())
        sim_sleep(state->node.init_s);
    charge(call, -1, true);
    int status = check_reload(age_s());
    status = status ? status : apply_faults(&state->node.faults, call);
    if (status || state->node.init_error)
        return status ? status : (int)state->node.init_error;

    pthread_mutex_lock(&view_lock);
    if (initialised_in != getpid()) {
        view.count = sim_accessible(&state->node, view.gpus);
        references = 0;
        initialised_at_s = age_s();
        initialised_in = getpid();
    }
    references++;
    pthread_mutex_unlock(&view_lock);
    return SIM_NVML_SUCCESS;
}

int nvmlInit(void)
{
    return initialise(CALL_nvmlInit);
}

int nvmlInit_v2(void)
{
    return initialise(CALL_nvmlInit_v2);
}

int nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return initialise(CALL_nvmlInitWithFlags);
}

int nvmlShutdown(void)
{
    int status = enter_system(CALL_nvmlShutdown, true);
    if (status)
        return status;
    pthread_mutex_lock(&view_lock);
    if (references > 0 && --references == 0)
        initialised_in = 0;
    pthread_mutex_unlock(&view_lock);
    return SIM_NVML_SUCCESS;
}

const char *nvmlErrorString(int status)
{
    static const char *const texts[] = {
        [SIM_NVML_SUCCESS] = "Success",
        [SIM_NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [SIM_NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [SIM_NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [SIM_NVML_ERROR_NO_PERMISSION] = "Insufficient Permissions",
        [SIM_NVML_ERROR_NOT_FOUND] = "Not Found",
        [SIM_NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [SIM_NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [SIM_NVML_ERROR_TIMEOUT] = "Timeout",
        [SIM_NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [SIM_NVML_ERROR_OPERATING_SYSTEM] = "GPU access blocked by the operating system",
        [SIM_NVML_ERROR_LIB_RM_VERSION_MISMATCH] = "Driver/library version mismatch",
        [SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument version mismatch",
    };
    bool known = status >= 0 && (size_t)status < sizeof texts / sizeof *texts && texts[status];
    return known ? texts[status] : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    int status = enter_system(CALL_nvmlSystemGetDriverVersion, version);
    return status ? status : copy_text(version, size, sim_attach()->node.driver);
}

int nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    int status = enter_system(CALL_nvmlSystemGetNVMLVersion, version);
    if (status)
        return status;
    const struct sim_node *node = &sim_attach()->node;
    char text[sizeof node->driver + 16];
    snprintf(text, sizeof text, "%u.%s", node->cuda_version / 1000, node->driver);
    return copy_text(version, size, text);
}

static int cuda_version(enum sim_call call, int *version)
{
    int status = enter_system(call, version);
    if (!status)
        *version = (int)sim_attach()->node.cuda_version;
    return status;
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    return cuda_version(CALL_nvmlSystemGetCudaDriverVersion, version);
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return cuda_version(CALL_nvmlSystemGetCudaDriverVersion_v2, version);
}

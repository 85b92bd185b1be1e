#include "gpu.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CU_CTX_SCHED_BLOCKING_SYNC = 4, /* the default spins on a CPU core while it waits */
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    THREADS_PER_BLOCK = 256,
};

/* The simulated driver knows the parameter by its name. */
static const char spin_ptx[] = ".version 6.0\n"
                               ".target sm_50\n"
                               ".address_size 64\n"
                               ".visible .entry spin(.param .u64 duration_ns)\n"
                               "{\n"
                               "    .reg .pred %early;\n"
                               "    .reg .u64 %now, %end;\n"
                               "    ld.param.u64 %end, [duration_ns];\n"
                               "    mov.u64 %now, %globaltimer;\n"
                               "    add.u64 %end, %end, %now;\n"
                               "again:\n"
                               "    mov.u64 %now, %globaltimer;\n"
                               "    setp.lt.u64 %early, %now, %end;\n"
                               "    @%early bra again;\n"
                               "    ret;\n"
                               "}\n";

#define FUNCTIONS(X)                                                                               \
    X(cuInit, unsigned)                                                                            \
    X(cuGetErrorName, int, const char **)                                                          \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetName, char *, int, int)                                                           \
    X(cuDeviceGetAttribute, int *, int, int)                                                       \
    X(cuCtxCreate_v2, void **, unsigned, int)                                                      \
    X(cuCtxSetCurrent, void *)                                                                     \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    X(cuMemAlloc_v2, unsigned long long *, size_t)                                                 \
    X(cuModuleLoadData, void **, const void *)                                                     \
    X(cuModuleGetFunction, void **, void *, const char *)                                          \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)

#define MEMBER(name, ...) int (*(name))(__VA_ARGS__);
static struct {
    FUNCTIONS(MEMBER)
} cuda;

#define CALL(name, ...) check(#name, cuda.name(__VA_ARGS__))

static const char *status_name(int status)
{
    const char *name = NULL;
    return cuda.cuGetErrorName(status, &name) == 0 ? name : "an unknown CUDA error";
}

static void check(const char *function, int status)
{
    if (status)
        die(EXIT_FAILURE, "%s failed with %s", function, status_name(status));
}

const char *gpu_try_init(void)
{
#define SLOT(name, ...) {#name, &cuda.name},
    static const struct {
        const char *name;
        void *pointer;
    } slots[] = {FUNCTIONS(SLOT)};
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return dlerror();
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        void *function = dlsym(library, slots[i].name);
        if (!function)
            return dlerror();
        memcpy(slots[i].pointer, (const void *)&function, sizeof function);
    }
    int status = cuda.cuInit(0);
    return status ? status_name(status) : NULL;
}

static void require_cuda(void)
{
    static bool ready;
    const char *problem = ready ? NULL : gpu_try_init();
    if (problem)
        die(EXIT_FAILURE, "cannot start CUDA: %s", problem);
    ready = true;
}

int gpu_count(void)
{
    int count;
    require_cuda();
    CALL(cuDeviceGetCount, &count);
    return count < MAX_DEVICES ? count : MAX_DEVICES;
}

static int device_at(int ordinal)
{
    int device, count = gpu_count();
    if (ordinal >= count)
        die(EXIT_FAILURE, "there is no device %d: CUDA sees %d", ordinal, count);
    CALL(cuDeviceGet, &device, ordinal);
    return device;
}

void gpu_name(int ordinal, char *name, int size)
{
    int device = device_at(ordinal);
    CALL(cuDeviceGetName, name, size, device);
}

struct gpu gpu_open(int ordinal)
{
    struct gpu gpu = {.ordinal = ordinal};
    int device = device_at(ordinal);
    CALL(cuDeviceGetAttribute, &gpu.sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    CALL(cuCtxCreate_v2, &gpu.context, CU_CTX_SCHED_BLOCKING_SYNC, device);
    return gpu;
}

size_t gpu_free_bytes(const struct gpu *gpu)
{
    size_t free_bytes, total_bytes;
    CALL(cuCtxSetCurrent, gpu->context);
    CALL(cuMemGetInfo_v2, &free_bytes, &total_bytes);
    return free_bytes;
}

size_t gpu_total_bytes(const struct gpu *gpu)
{
    size_t free_bytes, total_bytes;
    CALL(cuCtxSetCurrent, gpu->context);
    CALL(cuMemGetInfo_v2, &free_bytes, &total_bytes);
    return total_bytes;
}

void gpu_allocate(const struct gpu *gpu, size_t size_bytes)
{
    if (size_bytes == 0)
        return;
    unsigned long long address;
    CALL(cuCtxSetCurrent, gpu->context);
    int status = cuda.cuMemAlloc_v2(&address, size_bytes);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        die(EXIT_FAILURE, "CUDA out of memory: device %d has %zu MiB free, and %zu MiB were wanted",
            gpu->ordinal, gpu_free_bytes(gpu) >> 20, size_bytes >> 20);
    check("cuMemAlloc_v2", status);
}

void gpu_launch(struct gpu *gpu, double seconds)
{
    CALL(cuCtxSetCurrent, gpu->context);
    if (!gpu->kernel) {
        void *module;
        CALL(cuModuleLoadData, &module, spin_ptx);
        CALL(cuModuleGetFunction, &gpu->kernel, module, "spin");
    }
    uint64_t duration_ns = (uint64_t)(seconds * 1e9);
    void *parameters[] = {&duration_ns};
    /* One block to each SM, so that all run at once and the kernel lasts as long as asked. */
    CALL(cuLaunchKernel, gpu->kernel, (unsigned)gpu->sms, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, NULL,
         parameters, NULL);
}

void gpu_wait(const struct gpu *gpu)
{
    CALL(cuCtxSetCurrent, gpu->context);
    check("cuCtxSynchronize", cuda.cuCtxSynchronize());
}

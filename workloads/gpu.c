#include "gpu.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CU_CTX_SCHED_BLOCKING_SYNC = 4, /* the default spins on a CPU core while it waits */
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    THREADS_PER_BLOCK = 256,
    FIRST_MAJOR_WITH_MMA = 8,
};

#define SMALLEST_DATA_BYTES ((size_t)4096)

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
    X(cuMemAllocHost_v2, void **, size_t)                                                          \
    X(cuMemcpyHtoDAsync_v2, unsigned long long, const void *, size_t, void *)                      \
    X(cuMemcpyDtoHAsync_v2, void *, unsigned long long, size_t, void *)                            \
    X(cuStreamSynchronize, void *)                                                                 \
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

struct gpu gpu_open(int ordinal, bool spins)
{
    struct gpu gpu = {.ordinal = ordinal};
    int device = device_at(ordinal);
    CALL(cuDeviceGetAttribute, &gpu.sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    CALL(cuDeviceGetAttribute, &gpu.cc_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    CALL(cuCtxCreate_v2, &gpu.context, spins ? 0 : CU_CTX_SCHED_BLOCKING_SYNC, device);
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

void gpu_allocate(struct gpu *gpu, size_t size_bytes)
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
    if (size_bytes > gpu->data_bytes) {
        gpu->data = address;
        gpu->data_bytes = size_bytes;
    }
}

void gpu_hold(struct gpu *gpu, double percent)
{
    const size_t headroom_bytes = (size_t)64 << 20; /* a real driver needs some for the kernel */
    size_t wanted_bytes = (size_t)((double)gpu_total_bytes(gpu) * percent / 100);
    size_t free_bytes = gpu_free_bytes(gpu);
    size_t room_bytes = free_bytes > headroom_bytes ? free_bytes - headroom_bytes : 0;
    gpu_allocate(gpu, wanted_bytes < room_bytes ? wanted_bytes : room_bytes);
}

static void *load_kernel(struct gpu *gpu, enum kernel kind)
{
    if (gpu->cc_major < FIRST_MAJOR_WITH_MMA && (kind == TRAINING || kind == TENSOR_GEMM))
        kind = FP32_TRAINING;
    if (!gpu->kernels[kind]) {
        void *module;
        CALL(cuModuleLoadData, &module, kernels[kind].ptx);
        CALL(cuModuleGetFunction, &gpu->kernels[kind], module, kernels[kind].name);
    }
    return gpu->kernels[kind];
}

/* Kernels read round and round the largest power of two that fits the data. 0 is for no data. */
static uint64_t data_mask(const struct gpu *gpu)
{
    if (gpu->data_bytes < SMALLEST_DATA_BYTES)
        return 0;
    uint64_t size_bytes = SMALLEST_DATA_BYTES;
    while (size_bytes * 2 <= gpu->data_bytes)
        size_bytes *= 2;
    return size_bytes - 1;
}

void gpu_launch(struct gpu *gpu, enum kernel kind, double sm_percent, double seconds)
{
    CALL(cuCtxSetCurrent, gpu->context);
    uint64_t duration_ns = (uint64_t)(seconds * 1e9), mask = data_mask(gpu);
    void *parameters[] = {&duration_ns, &gpu->data, &mask};
    /* At most one block to an SM, so that all run at once and the kernel lasts as long as asked. */
    unsigned blocks = (unsigned)(gpu->sms * sm_percent / 100 + 0.5);
    CALL(cuLaunchKernel, load_kernel(gpu, kind), blocks ? blocks : 1, 1, 1, THREADS_PER_BLOCK, 1, 1,
         0, NULL, parameters, NULL);
}

void *gpu_allocate_pinned(const struct gpu *gpu, size_t size_bytes)
{
    void *host;
    CALL(cuCtxSetCurrent, gpu->context);
    CALL(cuMemAllocHost_v2, &host, size_bytes);
    return host;
}

void gpu_upload(const struct gpu *gpu, const void *host, size_t size_bytes)
{
    CALL(cuCtxSetCurrent, gpu->context);
    CALL(cuMemcpyHtoDAsync_v2, gpu->data, host, size_bytes, NULL);
}

void gpu_read_back(const struct gpu *gpu, void *host, size_t size_bytes)
{
    CALL(cuCtxSetCurrent, gpu->context);
    CALL(cuMemcpyDtoHAsync_v2, host, gpu->data, size_bytes, NULL);
    CALL(cuStreamSynchronize, NULL);
}

void gpu_wait(const struct gpu *gpu)
{
    CALL(cuCtxSetCurrent, gpu->context);
    check("cuCtxSynchronize", cuda.cuCtxSynchronize());
}

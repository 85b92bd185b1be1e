/* What the simulated libcuda exports. */
#ifndef SIM_CUDA_API_H
#define SIM_CUDA_API_H

#include <stddef.h>

/* X(name without its CUDA_ prefix, value, text) */
#define SIM_CUDA_STATUSES(X)                                                                       \
    X(SUCCESS, 0, "no error")                                                                      \
    X(ERROR_INVALID_VALUE, 1, "invalid argument")                                                  \
    X(ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                     \
    X(ERROR_NOT_INITIALIZED, 3, "initialization error")                                            \
    X(ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")                                  \
    X(ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                                         \
    X(ERROR_INVALID_IMAGE, 200, "device kernel image is invalid")                                  \
    X(ERROR_INVALID_CONTEXT, 201, "invalid device context")                                        \
    X(ERROR_INVALID_HANDLE, 400, "invalid resource handle")                                        \
    X(ERROR_NOT_FOUND, 500, "named symbol not found")                                              \
    X(ERROR_SYSTEM_DRIVER_MISMATCH, 803, "driver and library versions differ")                     \
    X(ERROR_UNKNOWN, 999, "unknown error")

#define SIM_CUDA_ENUMERATOR(name, value, text) CUDA_##name = (value),
enum {
    SIM_CUDA_STATUSES(SIM_CUDA_ENUMERATOR)
};

struct context;
struct module;
struct function;

int cuInit(unsigned flags);
int cuDriverGetVersion(int *version);
int cuGetErrorName(int status, const char **name);
int cuGetErrorString(int status, const char **text);

int cuDeviceGetCount(int *count);
int cuDeviceGet(int *device, int ordinal);
int cuDeviceGetName(char *name, int size, int ordinal);
int cuDeviceGetUuid(unsigned char uuid[16], int ordinal);
int cuDeviceGetUuid_v2(unsigned char uuid[16], int ordinal);
int cuDeviceGetPCIBusId(char *id, int size, int ordinal);
int cuDeviceComputeCapability(int *major, int *minor, int ordinal);
int cuDeviceTotalMem_v2(size_t *total_bytes, int ordinal);
int cuDeviceGetAttribute(int *value, int attribute, int ordinal);

int cuCtxCreate_v2(struct context **context, unsigned flags, int ordinal);
int cuCtxDestroy_v2(struct context *context);
int cuDevicePrimaryCtxRetain(struct context **context, int ordinal);
int cuDevicePrimaryCtxRelease_v2(int ordinal);
int cuDevicePrimaryCtxSetFlags_v2(int ordinal, unsigned flags);
int cuCtxSetCurrent(struct context *context);
int cuCtxGetCurrent(struct context **context);
int cuCtxGetDevice(int *ordinal);
int cuCtxSynchronize(void);
int cuStreamSynchronize(void *stream);

int cuMemAlloc_v2(unsigned long long *address, size_t size_bytes);
int cuMemFree_v2(unsigned long long address);
int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
int cuMemAllocHost_v2(void **host, size_t size_bytes);
int cuMemHostAlloc(void **host, size_t size_bytes, unsigned flags);
int cuMemFreeHost(void *host);

int cuMemcpyHtoD_v2(unsigned long long to, const void *from, size_t size_bytes);
int cuMemcpyDtoH_v2(void *to, unsigned long long from, size_t size_bytes);
int cuMemcpyDtoD_v2(unsigned long long to, unsigned long long from, size_t size_bytes);
int cuMemcpyHtoDAsync_v2(unsigned long long to, const void *from, size_t size_bytes, void *stream);
int cuMemcpyDtoHAsync_v2(void *to, unsigned long long from, size_t size_bytes, void *stream);
int cuMemcpyDtoDAsync_v2(unsigned long long to, unsigned long long from, size_t size_bytes,
                         void *stream);

int cuModuleLoadData(struct module **module, const void *image);
int cuModuleUnload(struct module *module);
int cuModuleGetFunction(struct function **function, struct module *module, const char *name);
int cuLaunchKernel(struct function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra);

#endif

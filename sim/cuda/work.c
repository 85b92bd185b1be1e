/* Memory, modules and kernels. No code is executed: a kernel only takes time. */
#include "cuda/library.h"

#include <stdlib.h>
#include <string.h>

/* A kernel whose first parameter has this name runs for as long as that parameter says. */
#define DURATION_PARAMETER ".param .u64 duration_ns"
#define OTHER_KERNEL_NS 5000
#define LONGEST_QUEUE_NS (UINT64_MAX / 2)
#define LONGEST_NAP_S 0.5 /* so that a waiter notices a lost GPU */
#define ALIGNMENT_BYTES 512

struct function {
    bool is_timed;
};

int cuMemAlloc_v2(unsigned long long *address, size_t size_bytes)
{
    static uint64_t next_address = UINT64_C(0x7f0000000000);
    struct context *context;
    int status = lock_context(address && size_bytes > 0, &context);
    if (status)
        return status;
    struct allocation *allocation = NULL;
    if (size_bytes <= sim_free_bytes(sim_attach(), context->shared->device))
        allocation = malloc(sizeof *allocation);
    if (allocation) {
        size_bytes += -size_bytes % ALIGNMENT_BYTES;
        *allocation = (struct allocation){context->allocations, next_address, size_bytes};
        context->allocations = allocation;
        context->shared->used_bytes += size_bytes;
        *address = next_address;
        next_address += size_bytes;
    }
    sim_unlock(sim_attach());
    return allocation ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

int cuMemFree_v2(unsigned long long address)
{
    struct context *context;
    int status = lock_context(true, &context);
    if (status)
        return status;
    struct allocation **link = &context->allocations;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    struct allocation *allocation = *link;
    if (allocation) {
        *link = allocation->next;
        context->shared->used_bytes -= allocation->size_bytes;
        free(allocation);
    } else if (address) {
        status = CUDA_ERROR_INVALID_VALUE;
    }
    sim_unlock(sim_attach());
    return status;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    struct context *context;
    int status = lock_context(free_bytes && total_bytes, &context);
    if (status)
        return status;
    *free_bytes = sim_free_bytes(sim_attach(), context->shared->device);
    status = cuDeviceTotalMem_v2(total_bytes, context->ordinal);
    sim_unlock(sim_attach());
    return status;
}

int cuModuleLoadData(struct module **module, const void *image)
{
    if (image && !strstr(image, ".version"))
        return CUDA_ERROR_INVALID_IMAGE;
    struct context *context;
    int status = lock_context(module && image, &context);
    if (status)
        return status;
    size_t ptx_bytes = strlen(image) + 1;
    struct module *loaded = malloc(sizeof *loaded + ptx_bytes);
    if (loaded) {
        memcpy(loaded->ptx, image, ptx_bytes);
        loaded->next = context->modules;
        *module = context->modules = loaded;
    }
    sim_unlock(sim_attach());
    return loaded ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

int cuModuleUnload(struct module *module)
{
    struct context *context;
    int status = lock_context(module, &context);
    if (status)
        return status;
    struct module **link = &context->modules;
    while (*link && *link != module)
        link = &(*link)->next;
    if (*link) {
        *link = module->next;
        free(module);
    } else {
        status = CUDA_ERROR_INVALID_HANDLE;
    }
    sim_unlock(sim_attach());
    return status;
}

int cuModuleGetFunction(struct function **function, struct module *module, const char *name)
{
    static struct function timed = {true}, other = {false};
    int status = enter(function && module && name);
    if (status)
        return status;
    for (const char *at = module->ptx; (at = strstr(at, ".entry"));) {
        at += strlen(".entry");
        at += strspn(at, " \t\n");
        size_t length = strcspn(at, " \t\n({");
        if (length != strlen(name) || strncmp(at, name, length) != 0)
            continue;
        at += length + strspn(at + length, " \t\n(");
        bool is_timed = strncmp(at, DURATION_PARAMETER, strlen(DURATION_PARAMETER)) == 0;
        *function = is_timed ? &timed : &other;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

int cuLaunchKernel(struct function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    (void)shared_bytes, (void)stream, (void)extra;
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (function->is_timed && !(parameters && parameters[0]))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t duration_ns = OTHER_KERNEL_NS;
    if (function->is_timed)
        memcpy(&duration_ns, parameters[0], sizeof duration_ns);

    struct context *context;
    int status =
        lock_context(grid_x && grid_y && grid_z && block_x && block_y && block_z, &context);
    if (status)
        return status;
    sim_advance(sim_attach(), context->shared->device);
    uint64_t room_ns = LONGEST_QUEUE_NS - context->shared->queued_ns;
    context->shared->queued_ns += duration_ns < room_ns ? duration_ns : room_ns;
    sim_unlock(sim_attach());
    return CUDA_SUCCESS;
}

int cuCtxSynchronize(void)
{
    for (;;) {
        struct context *context;
        int status = lock_context(true, &context);
        if (status)
            return status;
        sim_advance(sim_attach(), context->shared->device);
        double left_s = (double)context->shared->queued_ns / SIM_NS_PER_S;
        sim_unlock(sim_attach());
        if (left_s == 0)
            return CUDA_SUCCESS;
        sim_sleep(left_s < LONGEST_NAP_S ? left_s : LONGEST_NAP_S);
    }
}

/* A context has one queue, which all its streams share. */
int cuStreamSynchronize(void *stream)
{
    (void)stream;
    return cuCtxSynchronize();
}

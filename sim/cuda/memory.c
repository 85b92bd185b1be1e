/* Device memory, which is only counted, and pinned host memory, which is real. */
#include "cuda/library.h"

#include <stdlib.h>

#define ALIGNMENT_BYTES 512

static struct allocation *pinned; /* guarded by the state's lock */

static bool is_inside(const struct allocation *list, uint64_t address, size_t size_bytes)
{
    for (; list; list = list->next) {
        uint64_t offset = address - list->address;
        if (offset < list->size_bytes && size_bytes <= list->size_bytes - offset)
            return true;
    }
    return false;
}

bool is_on_device(const struct context *context, uint64_t address, size_t size_bytes)
{
    return is_inside(context->allocations, address, size_bytes);
}

bool is_pinned(const void *host, size_t size_bytes)
{
    return is_inside(pinned, (uintptr_t)host, size_bytes);
}

/* The caller frees the result, which is NULL where nothing starts at `address`. */
static struct allocation *unlink_allocation(struct allocation **link, uint64_t address)
{
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    struct allocation *allocation = *link;
    if (allocation)
        *link = allocation->next;
    return allocation;
}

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
    struct allocation *allocation = unlink_allocation(&context->allocations, address);
    if (allocation) {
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

int cuMemAllocHost_v2(void **host, size_t size_bytes)
{
    struct context *context;
    int status = lock_context(host && size_bytes > 0, &context);
    if (status)
        return status;
    struct allocation *allocation = malloc(sizeof *allocation);
    *host = allocation ? malloc(size_bytes) : NULL;
    if (*host) {
        *allocation = (struct allocation){pinned, (uintptr_t)*host, size_bytes};
        pinned = allocation;
    } else {
        free(allocation);
    }
    sim_unlock(sim_attach());
    return *host ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

int cuMemHostAlloc(void **host, size_t size_bytes, unsigned flags)
{
    (void)flags;
    return cuMemAllocHost_v2(host, size_bytes);
}

int cuMemFreeHost(void *host)
{
    struct context *context;
    int status = lock_context(true, &context);
    if (status)
        return status;
    struct allocation *allocation = unlink_allocation(&pinned, (uintptr_t)host);
    sim_unlock(sim_attach());
    if (!allocation)
        return host ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    free(allocation);
    free(host);
    return CUDA_SUCCESS;
}

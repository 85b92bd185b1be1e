#include "model/trace_kernels.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 2 * GW_MAX_KERNEL_NAMES
};

/* FNV-1a */
static size_t first_slot(const char *name, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)name[i]) * 16777619U;
    return (hash ^ hash >> 16) % SLOTS;
}

uint16_t gw_kernel_number(gw_kernels *kernels, const char *name)
{
    if (!name || !name[0] ||
        (!kernels->slots && !(kernels->slots = calloc(SLOTS, sizeof *kernels->slots))))
        return GW_UNNAMED_KERNEL;
    size_t size = strnlen(name, GW_MAX_KERNEL_NAME_BYTES), slot = first_slot(name, size);
    for (; kernels->slots[slot]; slot = (slot + 1) % SLOTS) {
        uint16_t number = kernels->slots[slot] - 1;
        if (strncmp(kernels->items[number].name, name, GW_MAX_KERNEL_NAME_BYTES) == 0)
            return number;
    }
    if (kernels->count == GW_MAX_KERNEL_NAMES ||
        !gw_reserve(&kernels->items, &kernels->capacity, kernels->count + 1, sizeof(gw_kernel)) ||
        !(kernels->items[kernels->count].name = strndup(name, size)))
        return GW_UNNAMED_KERNEL;
    kernels->slots[slot] = (uint16_t)++kernels->count;
    return (uint16_t)(kernels->count - 1);
}

void gw_kernel_totals_add(gw_kernel_totals *totals, const gw_kernel_totals *more)
{
    totals->count += more->count;
    totals->ns += more->ns;
    totals->sized_ns += more->sized_ns;
    totals->filled_ns += more->filled_ns;
}

void gw_kernels_add(gw_kernels *kernels, const char *name, const gw_kernel_totals *totals)
{
    gw_kernel_totals_add(gw_kernel_totals_of(kernels, gw_kernel_number(kernels, name)), totals);
}

size_t gw_kernels_top(const gw_kernels *kernels, const gw_kernel **top, size_t limit)
{
    size_t count = 0;
    for (const gw_kernel *kernel = kernels->items;
         kernels->items && limit && kernel < kernels->items + kernels->count; kernel++) {
        if (!kernel->totals.count ||
            (count == limit && kernel->totals.ns <= top[limit - 1]->totals.ns))
            continue;
        size_t at = count < limit ? count++ : limit - 1;
        for (; at > 0 && kernel->totals.ns > top[at - 1]->totals.ns; at--)
            top[at] = top[at - 1];
        top[at] = kernel;
    }
    return count;
}

void gw_kernels_free(gw_kernels *kernels)
{
    for (size_t i = 0; i < kernels->count; i++)
        free(kernels->items[i].name);
    free(kernels->items);
    free(kernels->slots);
    *kernels = (gw_kernels){0};
}

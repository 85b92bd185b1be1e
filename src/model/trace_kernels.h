/* Kernels' totals by name, in bounded memory. The trace library uses this inside the job too. */
#ifndef GW_TRACE_KERNELS_H
#define GW_TRACE_KERNELS_H

#include "base/base.h"

enum {
    GW_MAX_KERNEL_NAMES = 4096,
    GW_MAX_KERNEL_NAME_BYTES = 2048, /* longer names are cut */
    GW_UNNAMED_KERNEL = GW_MAX_KERNEL_NAMES,
};

typedef struct {
    uint64_t count, ns;
    uint64_t sized_ns;  /* of those whose grid, and whose GPU's number of SMs, are known */
    uint64_t filled_ns; /* that time, each kernel's weighted by the share of SMs it could fill */
} gw_kernel_totals;

typedef struct {
    char *name;
    gw_kernel_totals totals;
} gw_kernel;

/* All zeros is an empty table. */
typedef struct {
    gw_kernel *items;
    size_t count, capacity;
    uint16_t *slots;          /* a hash table of positions in `items`, plus one */
    gw_kernel_totals unnamed; /* those without a name, and those past the limit */
} gw_kernels;

/* The number of a name, which is added if new; GW_UNNAMED_KERNEL if there is no room. */
uint16_t gw_kernel_number(gw_kernels *kernels, const char *name);

static inline gw_kernel_totals *gw_kernel_totals_of(gw_kernels *kernels, uint16_t number)
{
    return number < kernels->count ? &kernels->items[number].totals : &kernels->unnamed;
}

void gw_kernel_totals_add(gw_kernel_totals *totals, const gw_kernel_totals *more);
void gw_kernels_add(gw_kernels *kernels, const char *name, const gw_kernel_totals *totals);

/* Fills `top` with up to `limit` kernels, the one with most time first. Returns how many. */
size_t gw_kernels_top(const gw_kernels *kernels, const gw_kernel **top, size_t limit);

void gw_kernels_free(gw_kernels *kernels);

#endif

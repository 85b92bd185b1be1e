/* The clocks that a GPU can be locked to. */
#ifndef GW_NVML_CLOCK_LIST_H
#define GW_NVML_CLOCK_LIST_H

#include "nvml/nvml.h"

typedef struct {
    unsigned count; /* 0 after a failure */
    unsigned mhz[1024];
} gw_clock_list;

/* Both return NVML's status. */
int gw_memory_clocks(const gw_nvml *nvml, gw_nvml_device device, gw_clock_list *list);
int gw_graphics_clocks(const gw_nvml *nvml, gw_nvml_device device, unsigned memory_mhz,
                       gw_clock_list *list);

#endif

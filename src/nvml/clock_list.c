#include "nvml/clock_list.h"

static int checked(gw_clock_list *list, int status)
{
    if (!status && list->count > GW_COUNT(list->mhz))
        status = GW_NVML_ERROR_UNKNOWN;
    if (status)
        list->count = 0;
    return status;
}

int gw_memory_clocks(const gw_nvml *nvml, gw_nvml_device device, gw_clock_list *list)
{
    list->count = GW_COUNT(list->mhz);
    return checked(list, GW_NVML_CALL(nvml, nvmlDeviceGetSupportedMemoryClocks, device,
                                      &list->count, list->mhz));
}

int gw_graphics_clocks(const gw_nvml *nvml, gw_nvml_device device, unsigned memory_mhz,
                       gw_clock_list *list)
{
    list->count = GW_COUNT(list->mhz);
    return checked(list, GW_NVML_CALL(nvml, nvmlDeviceGetSupportedGraphicsClocks, device,
                                      memory_mhz, &list->count, list->mhz));
}

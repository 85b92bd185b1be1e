#include "model/timeline.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *const gw_metric_keys[GW_METRIC_COUNT] = {
    [GW_UTIL_PCT] = "util_pct",
    [GW_MEMORY_USED_MIB] = "memory_used_mib",
    [GW_POWER_W] = "power_w",
    [GW_MEMORY_UTIL_PCT] = "memory_util_pct",
    [GW_SM_CLOCK_MHZ] = "sm_clock_mhz",
    [GW_TEMPERATURE_C] = "temperature_c",
    [GW_MEMORY_CLOCK_MHZ] = "memory_clock_mhz",
    [GW_MEMORY_TOTAL_MIB] = "memory_total_mib",
    [GW_POWER_LIMIT_W] = "power_limit_w",
    [GW_SM_ACTIVE_PCT] = "sm_active_pct",
    [GW_SM_OCCUPANCY_PCT] = "sm_occupancy_pct",
    [GW_TENSOR_PCT] = "tensor_pct",
    [GW_FP32_PCT] = "fp32_pct",
    [GW_DRAM_PCT] = "dram_pct",
    [GW_PCIE_TX_MIB_S] = "pcie_tx_mib_s",
    [GW_PCIE_RX_MIB_S] = "pcie_rx_mib_s",
    [GW_NVLINK_TX_MIB_S] = "nvlink_tx_mib_s",
    [GW_NVLINK_RX_MIB_S] = "nvlink_rx_mib_s",
    [GW_ENERGY_J] = "energy_j",
    [GW_CLOCK_REASONS] = "clock_reasons",
    [GW_MAX_SM_CLOCK_MHZ] = "max_sm_clock_mhz",
    [GW_LINK_GEN] = "link_gen",
    [GW_LINK_WIDTH] = "link_width",
    [GW_MAX_LINK_GEN] = "max_link_gen",
    [GW_MAX_LINK_WIDTH] = "max_link_width",
    [GW_THREAD_CORES] = "thread_cores",
    [GW_FEEDER_CORES] = "feeder_cores",
    [GW_LOADER_CORES] = "loader_cores",
    [GW_QUEUED_CORES] = "queued_cores",
    [GW_BLOCKED_TASKS] = "blocked_tasks",
    [GW_READ_MIB_S] = "read_mib_s",
    [GW_WRITTEN_MIB_S] = "written_mib_s",
    [GW_HOST_MEMORY_MIB] = "host_memory_mib",
};

bool gw_has_uuid(const gw_gpu_names *names, const char *text)
{
    const char *slash = strchr(text, '/');
    if (!gw_starts_with(text, "MIG-GPU-") || !slash)
        return gw_starts_with(names->uuid, text);
    const char *parent = text + strlen("MIG-");
    gw_phrase ids = gw_phrasef("/%d/%d", names->gpu_instance, names->compute_instance);
    return strncmp(names->parent_uuid, parent, (size_t)(slash - parent)) == 0 &&
           strcmp(slash, ids.text) == 0;
}

bool gw_models_differ(const gw_gpu_names *a, const gw_gpu_names *b)
{
    return !a->unreachable && !b->unreachable &&
           (strcmp(a->name, b->name) != 0 || a->cores != b->cores);
}

bool gw_parse_pci(const char *text, gw_pci_address *address)
{
    long parts[3];
    int count = 0;
    char *end;
    for (const char *at = text; count < 3; at = end + 1) {
        size_t digits = strspn(at, "0123456789abcdefABCDEF");
        parts[count++] = strtol(at, &end, 16);
        if (!digits || digits > 8 || end != at + digits)
            return false;
        if (*end != ':')
            break;
    }
    if (count < 2 || (*end && strcmp(end, ".0") != 0))
        return false;
    *address = (gw_pci_address){count == 3 ? parts[0] : -1, parts[count - 2], parts[count - 1]};
    return true;
}

bool gw_has_pci(const gw_gpu_names *names, const char *text)
{
    gw_pci_address own, given;
    return !gw_is_instance(names) && gw_parse_pci(names->pci_bus_id, &own) &&
           gw_parse_pci(text, &given) && own.bus == given.bus && own.device == given.device &&
           (given.domain < 0 || own.domain == given.domain);
}

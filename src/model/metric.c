#include "model/metric.h"

const gw_metric_info gw_metrics[GW_METRIC_COUNT] = {
    [GW_UTIL_PCT] = {"utilization.gpu", "%", 1, 100},
    [GW_MEMORY_USED_MIB] = {"memory.used", "MiB", 1, 1e8},
    [GW_POWER_W] = {"power.draw power.draw.average power.draw.instant", "W", 10, 1e4},
    [GW_MEMORY_UTIL_PCT] = {"utilization.memory", "%", 1, 100},
    [GW_SM_CLOCK_MHZ] = {"clocks.current.sm clocks.sm", "MHz", 1, 1e5},
    [GW_TEMPERATURE_C] = {"temperature.gpu", "C", 1, 200},
    [GW_CPU_S] = {NULL, "s", 100, 1e12},
    [GW_MEMORY_CLOCK_MHZ] = {"clocks.current.memory clocks.mem", "MHz", 1, 1e5},
    [GW_MEMORY_TOTAL_MIB] = {"memory.total", "MiB", 1, 1e8},
    [GW_POWER_LIMIT_W] = {"enforced.power.limit power.limit", "W", 1, 1e4},
    [GW_MEMORY_FREE_MIB] = {"memory.free", "MiB", 1, 1e8},
    [GW_HOLDER_COUNT] = {NULL, "", 1, 1e6},
    [GW_OWNER] = {NULL, "", 1, GW_OWNER_COUNT - 1},
    [GW_PROCESS_COUNT] = {NULL, "", 1, 1e7},
};

const char *gw_reason_text(gw_reason reason)
{
    static const char *const texts[GW_REASON_COUNT] = {
        [GW_NOT_READ] = "not read",
        [GW_UNSUPPORTED] = "not supported",
        [GW_NO_PERMISSION] = "no permission",
        [GW_LOST] = "the GPU is lost",
        [GW_TIMED_OUT] = "the driver did not answer",
        [GW_FAILED] = "the driver gave an error or an impossible value",
    };
    return texts[reason];
}

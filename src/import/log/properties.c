/* What `nvidia-smi -q` calls each value, as text and as XML. */
#include "import/log/draft.h"

#include <string.h>
#include <strings.h>

typedef enum {
    OF_LOOK,
    OF_GPU,
    OF_PROCESS
} subject;

typedef struct {
    const char *section, *key; /* NULL: in any section. '|' separates spellings. */
} place;

#define POWER "Power Readings|GPU Power Readings"
#define XML_POWER "power_readings|gpu_power_readings"
#define REASONS "Clocks Event Reasons|Clocks Throttle Reasons"
#define REASON(text, xml, bit)                                                                     \
    {                                                                                              \
        {REASONS, text}, {NULL, "clocks_event_reason_" xml "|clocks_throttle_reason_" xml},        \
            OF_GPU, GW_REASON_COLUMN(bit)                                                          \
    }

static const struct {
    place text, xml;
    subject of;
    gw_column column;
} PROPERTIES[] = {
    {{NULL, "Timestamp"},
     {"nvidia_smi_log", "timestamp"},
     OF_LOOK,
     GW_PLAIN_COLUMN(GW_COLUMN_MAYBE_TIME)},
    {{NULL, "Driver Version|KMD Version"},
     {"nvidia_smi_log", "driver_version"},
     OF_LOOK,
     GW_TEXT_COLUMN(GW_TEXT_DRIVER)},
    {{NULL, "Product Name"}, {"gpu", "product_name"}, OF_GPU, GW_TEXT_COLUMN(GW_TEXT_NAME)},
    {{NULL, "GPU UUID"}, {"gpu", "uuid"}, OF_GPU, GW_TEXT_COLUMN(GW_TEXT_UUID)},
    {{NULL, "Minor Number"}, {"gpu", "minor_number"}, OF_GPU, GW_PLAIN_COLUMN(GW_COLUMN_MINOR)},
    {{"MIG Mode", "Current"},
     {"mig_mode", "current_mig"},
     OF_GPU,
     GW_PLAIN_COLUMN(GW_COLUMN_MIG_MODE)},
    {{"PCIe Generation", "Max"},
     {"pcie_gen", "max_link_gen"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_MAX_LINK_GEN)},
    {{"PCIe Generation", "Current"},
     {"pcie_gen", "current_link_gen"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_LINK_GEN)},
    {{"Link Width", "Max"},
     {"link_widths", "max_link_width"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_MAX_LINK_WIDTH)},
    {{"Link Width", "Current"},
     {"link_widths", "current_link_width"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_LINK_WIDTH)},
    {{NULL, "Tx Throughput"}, {"pci", "tx_util"}, OF_GPU, GW_METRIC_COLUMN(GW_PCIE_TX_MIB_S)},
    {{NULL, "Rx Throughput"}, {"pci", "rx_util"}, OF_GPU, GW_METRIC_COLUMN(GW_PCIE_RX_MIB_S)},
    REASON("Idle", "gpu_idle", GW_BIT_IDLE),
    REASON("Applications Clocks Setting", "applications_clocks_setting", GW_BIT_APPLICATION_CLOCKS),
    REASON("SW Power Cap", "sw_power_cap", GW_POWER_CAP),
    REASON("HW Slowdown", "hw_slowdown", GW_HARDWARE_SLOWDOWN),
    REASON("Sync Boost", "sync_boost", GW_BIT_SYNC_BOOST),
    REASON("SW Thermal Slowdown", "sw_thermal_slowdown", GW_SOFTWARE_THERMAL),
    REASON("HW Thermal Slowdown", "hw_thermal_slowdown", GW_HARDWARE_THERMAL),
    REASON("HW Power Brake Slowdown", "hw_power_brake_slowdown", GW_POWER_BRAKE),
    REASON("Display Clock Setting", "display_clocks_setting", GW_BIT_DISPLAY_CLOCKS),
    {{"FB Memory Usage", "Total"},
     {"fb_memory_usage", "total"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_MEMORY_TOTAL_MIB)},
    {{"FB Memory Usage", "Used"},
     {"fb_memory_usage", "used"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_MEMORY_USED_MIB)},
    {{"Utilization", "GPU"}, {"utilization", "gpu_util"}, OF_GPU, GW_METRIC_COLUMN(GW_UTIL_PCT)},
    {{"Utilization", "Memory"},
     {"utilization", "memory_util"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_MEMORY_UTIL_PCT)},
    {{"Temperature", "GPU Current Temp|GPU"},
     {"temperature", "gpu_temp"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_TEMPERATURE_C)},
    {{POWER, "Power Draw|Average Power Draw|Instantaneous Power Draw"},
     {XML_POWER, "power_draw|average_power_draw|instant_power_draw"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_POWER_W)},
    {{POWER, "Power Limit|Current Power Limit|Enforced Power Limit"},
     {XML_POWER, "power_limit|current_power_limit|enforced_power_limit"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_POWER_LIMIT_W)},
    {{"Clocks", "SM"}, {"clocks", "sm_clock"}, OF_GPU, GW_METRIC_COLUMN(GW_SM_CLOCK_MHZ)},
    {{"Clocks", "Memory"}, {"clocks", "mem_clock"}, OF_GPU, GW_METRIC_COLUMN(GW_MEMORY_CLOCK_MHZ)},
    {{"Max Clocks", "SM"},
     {"max_clocks", "sm_clock"},
     OF_GPU,
     GW_METRIC_COLUMN(GW_MAX_SM_CLOCK_MHZ)},
    {{"Processes|Compute Processes", "Process ID"},
     {"process_info", "pid"},
     OF_PROCESS,
     GW_PLAIN_COLUMN(GW_COLUMN_PID)},
    {{"Processes", "Type"},
     {"process_info", "type"},
     OF_PROCESS,
     GW_PLAIN_COLUMN(GW_COLUMN_PROCESS_TYPE)},
    {{"Processes|Compute Processes", "Name"},
     {"process_info", "process_name"},
     OF_PROCESS,
     GW_TEXT_COLUMN(GW_TEXT_PROCESS)},
    {{"Processes|Compute Processes", "Used GPU Memory"},
     {"process_info", "used_memory"},
     OF_PROCESS,
     GW_METRIC_COLUMN(GW_MEMORY_USED_MIB)},
};

static bool is_among(gw_cell text, const char *spellings)
{
    for (const char *at = spellings, *end; at; at = *end ? end + 1 : NULL) {
        end = strchrnul(at, '|');
        if ((size_t)(end - at) == text.size && strncasecmp(at, text.at, text.size) == 0)
            return true;
    }
    return false;
}

void gw_draft_property(gw_draft *draft, gw_sink *sink, bool xml, const char *section, gw_cell key,
                       gw_cell value)
{
    gw_open_row *rows[] = {
        [OF_LOOK] = &draft->heading, [OF_GPU] = &draft->gpu, [OF_PROCESS] = &draft->process};
    gw_cell parent = gw_cell_of(section);
    for (size_t i = 0; i < GW_COUNT(PROPERTIES); i++) {
        const place *at = xml ? &PROPERTIES[i].xml : &PROPERTIES[i].text;
        if ((at->section && !is_among(parent, at->section)) || !is_among(key, at->key))
            continue;
        if (PROPERTIES[i].column.kind == GW_COLUMN_PID)
            gw_draft_process(draft, sink);
        /* A value that was cut off has lost its unit, and perhaps digits. */
        bool has_unit = PROPERTIES[i].column.kind == GW_COLUMN_METRIC &&
                        gw_metrics[PROPERTIES[i].column.which].unit[0];
        if (!has_unit || !value.size || !strchr("0123456789.", value.at[value.size - 1]))
            gw_draft_put(draft, rows[PROPERTIES[i].of], PROPERTIES[i].column, value);
        return;
    }
}

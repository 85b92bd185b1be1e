#include "import/fields.h"

#include "model/timeline.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const char *names;
    gw_column column;
} field;

/* The metric table has the rest. */
static const field OF_GPUS[] = {
    {"timestamp", GW_PLAIN_COLUMN(GW_COLUMN_TIME)},
    {"time date datetime date_time query_time", GW_PLAIN_COLUMN(GW_COLUMN_MAYBE_TIME)},
    {"time_s", GW_PLAIN_COLUMN(GW_COLUMN_ELAPSED)},
    {"index gpu_index", GW_PLAIN_COLUMN(GW_COLUMN_INDEX)},
    {"count", GW_PLAIN_COLUMN(GW_COLUMN_GPU_COUNT)},
    {"uuid gpu_uuid", GW_TEXT_COLUMN(GW_TEXT_UUID)},
    {"pci.bus_id gpu_bus_id", GW_TEXT_COLUMN(GW_TEXT_BUS_ID)},
    {"name gpu_name", GW_TEXT_COLUMN(GW_TEXT_NAME)},
    {"host hostname", GW_TEXT_COLUMN(GW_TEXT_HOST)},
    {"driver_version", GW_TEXT_COLUMN(GW_TEXT_DRIVER)},
    {"mig.mode.current", GW_PLAIN_COLUMN(GW_COLUMN_MIG_MODE)},
    {"clock_reasons", GW_PLAIN_COLUMN(GW_COLUMN_REASONS)},
    /* The SMs run on the graphics clock, and most loggers ask for that one. */
    {"clocks.current.graphics clocks.gr", GW_METRIC_COLUMN(GW_SM_CLOCK_MHZ)},
    {"clocks.max.graphics clocks.max.gr", GW_METRIC_COLUMN(GW_MAX_SM_CLOCK_MHZ)},
};

static const field OF_PROCESSES[] = {
    {"pid", GW_PLAIN_COLUMN(GW_COLUMN_PID)},
    {"process_name", GW_TEXT_COLUMN(GW_TEXT_PROCESS)},
    {"used_gpu_memory used_memory", GW_METRIC_COLUMN(GW_MEMORY_USED_MIB)},
};

static const char *const REASON_PREFIXES[] = {"clocks_event_reasons.", "clocks_throttle_reasons."};
static const field REASONS[] = {
    {"active", GW_PLAIN_COLUMN(GW_COLUMN_REASONS)},
    {"gpu_idle", GW_REASON_COLUMN(GW_BIT_IDLE)},
    {"applications_clocks_setting", GW_REASON_COLUMN(GW_BIT_APPLICATION_CLOCKS)},
    {"sw_power_cap", GW_REASON_COLUMN(GW_POWER_CAP)},
    {"hw_slowdown", GW_REASON_COLUMN(GW_HARDWARE_SLOWDOWN)},
    {"sync_boost", GW_REASON_COLUMN(GW_BIT_SYNC_BOOST)},
    {"sw_thermal_slowdown", GW_REASON_COLUMN(GW_SOFTWARE_THERMAL)},
    {"hw_thermal_slowdown", GW_REASON_COLUMN(GW_HARDWARE_THERMAL)},
    {"hw_power_brake_slowdown", GW_REASON_COLUMN(GW_POWER_BRAKE)},
};

/* Spreadsheets and data frames rewrite the punctuation of a name. */
bool gw_is_named(gw_cell name, const char *names)
{
    for (const char *at = names; at && *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " "), i = 0;
        while (i < size && size == name.size &&
               (tolower((unsigned char)name.at[i]) == at[i] ||
                (!isalnum((unsigned char)at[i]) && !isalnum((unsigned char)name.at[i]))))
            i++;
        if (i == size)
            return true;
        at += size;
    }
    return false;
}

static bool find(const field *fields, size_t count, gw_cell name, gw_column *column)
{
    for (size_t i = 0; i < count; i++) {
        if (gw_is_named(name, fields[i].names)) {
            *column = fields[i].column;
            return true;
        }
    }
    return false;
}

gw_column gw_column_named(gw_cell cell, bool *of_processes)
{
    const char *end = cell.at + cell.size, *bracket = cell.at;
    while (bracket < end && *bracket != '[' && *bracket != '(')
        bracket++;
    gw_cell name = gw_trimmed(cell.at, bracket);
    gw_column column = GW_PLAIN_COLUMN(GW_COLUMN_OTHER);
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
        if (gw_is_named(name, gw_metrics[metric].smi_names) ||
            ((int)metric < GW_FIRST_HOST_METRIC && gw_metric_keys[metric] &&
             gw_cell_is(name, gw_metric_keys[metric])))
            column = (gw_column)GW_METRIC_COLUMN(metric);
    find(OF_GPUS, GW_COUNT(OF_GPUS), name, &column);
    *of_processes |= find(OF_PROCESSES, GW_COUNT(OF_PROCESSES), name, &column);
    for (size_t i = 0; i < GW_COUNT(REASON_PREFIXES); i++) {
        size_t size = strlen(REASON_PREFIXES[i]);
        if (name.size > size && gw_is_named((gw_cell){name.at, size}, REASON_PREFIXES[i]))
            find(REASONS, GW_COUNT(REASONS), (gw_cell){name.at + size, name.size - size}, &column);
    }
    if (column.kind == GW_COLUMN_METRIC && end - bracket > 2) {
        double scale = gw_unit_scale(gw_trimmed(bracket + 1, end - 1), column.which);
        column.scale = scale > 0 ? scale : 1;
    }
    return column;
}

const char *gw_column_name(const gw_column *column)
{
    if (column->kind == GW_COLUMN_METRIC)
        return gw_metrics[column->which].smi_names ? gw_metrics[column->which].smi_names
                                                   : gw_metric_keys[column->which];
    for (size_t i = 0; i < GW_COUNT(OF_GPUS); i++)
        if (OF_GPUS[i].column.kind == column->kind)
            return OF_GPUS[i].names;
    return "pid";
}

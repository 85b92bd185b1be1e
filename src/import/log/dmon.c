/* `nvidia-smi dmon` and `nvidia-smi pmon`. */
#include "import/log/grid.h"

#include <string.h>

static const gw_grid_field FIELDS[] = {
    {"time", GW_PLAIN_COLUMN(GW_COLUMN_TIME)},
    {"gpu", GW_PLAIN_COLUMN(GW_COLUMN_INDEX)},
    {"pid", GW_PLAIN_COLUMN(GW_COLUMN_PID)},
    {"type", GW_PLAIN_COLUMN(GW_COLUMN_PROCESS_TYPE)},
    {"command", GW_TEXT_COLUMN(GW_TEXT_PROCESS)},
    {"pwr", GW_METRIC_COLUMN(GW_POWER_W)},
    {"gtemp temp", GW_METRIC_COLUMN(GW_TEMPERATURE_C)},
    {"sm", GW_METRIC_COLUMN(GW_UTIL_PCT)},
    {"mem", GW_METRIC_COLUMN(GW_MEMORY_UTIL_PCT)},
    {"fb", GW_METRIC_COLUMN(GW_MEMORY_USED_MIB)},
    {"mclk", GW_METRIC_COLUMN(GW_MEMORY_CLOCK_MHZ)},
    {"pclk", GW_METRIC_COLUMN(GW_SM_CLOCK_MHZ)},
    {"pviol", {GW_COLUMN_REASON, GW_POWER_CAP, 1.0 / 50}}, /* percent of the interval */
    {"tviol", GW_REASON_COLUMN(GW_SOFTWARE_THERMAL)},
    {"rxpci pcirx", GW_METRIC_COLUMN(GW_PCIE_RX_MIB_S)},
    {"txpci pcitx", GW_METRIC_COLUMN(GW_PCIE_TX_MIB_S)},
    {"gract", {GW_COLUMN_STAND_IN, GW_UTIL_PCT, 1}},
    {"smutil", GW_METRIC_COLUMN(GW_SM_ACTIVE_PCT)},
    {"smocc", GW_METRIC_COLUMN(GW_SM_OCCUPANCY_PCT)},
    {"mmaact", GW_METRIC_COLUMN(GW_TENSOR_PCT)},
    {"fp32", GW_METRIC_COLUMN(GW_FP32_PCT)},
    {"dram", GW_METRIC_COLUMN(GW_DRAM_PCT)},
    {"nvlrx", GW_METRIC_COLUMN(GW_NVLINK_RX_MIB_S)},
    {"nvltx", GW_METRIC_COLUMN(GW_NVLINK_TX_MIB_S)},
};

typedef struct {
    gw_grid grid;
    bool of_processes;
    /* pmon prints a dash both for a process without activity and where it cannot measure any, as
     * under MIG. One number on a GPU shows that it can. */
    bool measures[GW_MAX_GPUS], measures_any;
} reader;

static bool take_header(reader *self, const char *line)
{
    gw_grid grid;
    gw_words names;
    if (!gw_grid_header(&grid, line, FIELDS, GW_COUNT(FIELDS), &names))
        return self->grid.count && strchr(line, '#') && strstr(line, "Idx");
    size_t at = 0;
    while (at < 2 && at + 1 < names.count &&
           (gw_cell_is(names.at[at], "Date") || gw_cell_is(names.at[at], "Time")))
        at++;
    /* In capitals, it is the header of an old dcgmi. */
    if (names.at[at].size != 3 || memcmp(names.at[at].at, "gpu", 3) != 0 ||
        !(gw_grid_has(&grid, GW_COLUMN_METRIC) || gw_grid_has(&grid, GW_COLUMN_REASON)))
        return false;
    grid.clock = self->grid.clock;
    grid.last_size = 0;
    self->grid = grid;
    self->of_processes = gw_grid_has(&grid, GW_COLUMN_PID);
    return true;
}

static void mark_process(reader *self, gw_log_row *row)
{
    bool *measures = &self->measures[GW_MIN(row->index, GW_MAX_GPUS - 1)];
    *measures |= gw_has(&row->readings, GW_UTIL_PCT);
    self->measures_any |= *measures;
    row->of_process = true;
    row->vacant = row->pid < 0;
    row->blank_is_idle = row->vacant ? self->measures_any : *measures;
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    if (take_header(self, line))
        return true;
    if (!self->grid.count)
        return false;
    gw_words words;
    gw_log_row row;
    gw_grid_split(line, &words);
    if (!gw_grid_row(&self->grid, sink, line, &words, &row))
        return false;
    if (self->of_processes)
        mark_process(self, &row);
    gw_emit(sink, &row);
    return true;
}

static bool object(const void *state, const gw_sink *sink, gw_error *objection)
{
    return gw_grid_object(&((const reader *)state)->grid, sink, objection);
}

const gw_reader gw_dmon_reader = {
    .state_size = sizeof(reader), .take = take, .object = object, .dense = true};

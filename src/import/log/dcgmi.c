/* `dcgmi dmon`. */
#include "import/log/grid.h"

#include "base/text.h"
#include "import/fields.h"

#include <string.h>

#define RATIO(metric)                                                                              \
    {                                                                                              \
        GW_COLUMN_METRIC, metric, 100                                                              \
    }
#define BYTES(metric)                                                                              \
    {                                                                                              \
        GW_COLUMN_METRIC, metric, 1.0 / (1 << 20)                                                  \
    }

static const gw_grid_field FIELDS[] = {
    {"entity gpu", GW_PLAIN_COLUMN(GW_COLUMN_INDEX)},
    {"dvnam", GW_TEXT_COLUMN(GW_TEXT_NAME)},
    {"uuid#", GW_TEXT_COLUMN(GW_TEXT_UUID)},
    {"pcbid", GW_TEXT_COLUMN(GW_TEXT_BUS_ID)},
    {"drver", GW_TEXT_COLUMN(GW_TEXT_DRIVER)},
    {"nvidx", GW_PLAIN_COLUMN(GW_COLUMN_INDEX)},
    {"mnnum", GW_PLAIN_COLUMN(GW_COLUMN_MINOR)},
    {"gputl", GW_METRIC_COLUMN(GW_UTIL_PCT)},
    {"mcutl", GW_METRIC_COLUMN(GW_MEMORY_UTIL_PCT)},
    {"fbusd", GW_METRIC_COLUMN(GW_MEMORY_USED_MIB)},
    {"fbfre", GW_METRIC_COLUMN(GW_MEMORY_FREE_MIB)},
    {"fbttl", GW_METRIC_COLUMN(GW_MEMORY_TOTAL_MIB)},
    {"power powinst", GW_METRIC_COLUMN(GW_POWER_W)},
    {"eplmt pmlmt", GW_METRIC_COLUMN(GW_POWER_LIMIT_W)},
    {"totec", {GW_COLUMN_METRIC, GW_ENERGY_J, 1e-3}},
    {"tmptr", GW_METRIC_COLUMN(GW_TEMPERATURE_C)},
    {"smclk", GW_METRIC_COLUMN(GW_SM_CLOCK_MHZ)},
    {"smmax", GW_METRIC_COLUMN(GW_MAX_SM_CLOCK_MHZ)},
    {"mmclk", GW_METRIC_COLUMN(GW_MEMORY_CLOCK_MHZ)},
    {"dvcctr", GW_PLAIN_COLUMN(GW_COLUMN_REASONS)},
    {"pcilg", GW_METRIC_COLUMN(GW_LINK_GEN)},
    {"pcilw", GW_METRIC_COLUMN(GW_LINK_WIDTH)},
    {"pcimg", GW_METRIC_COLUMN(GW_MAX_LINK_GEN)},
    {"pcimw", GW_METRIC_COLUMN(GW_MAX_LINK_WIDTH)},
    {"txtpt", {GW_COLUMN_METRIC, GW_PCIE_TX_MIB_S, 1.0 / 1024}},
    {"rxtpt", {GW_COLUMN_METRIC, GW_PCIE_RX_MIB_S, 1.0 / 1024}},
    {"gract", {GW_COLUMN_STAND_IN, GW_UTIL_PCT, 100}},
    {"smact", RATIO(GW_SM_ACTIVE_PCT)},
    {"smocc", RATIO(GW_SM_OCCUPANCY_PCT)},
    {"tenso", RATIO(GW_TENSOR_PCT)},
    {"drama", RATIO(GW_DRAM_PCT)},
    {"fp32a", RATIO(GW_FP32_PCT)},
    {"pcitx", BYTES(GW_PCIE_TX_MIB_S)},
    {"pcirx", BYTES(GW_PCIE_RX_MIB_S)},
    {"nvltx", BYTES(GW_NVLINK_TX_MIB_S)},
    {"nvlrx", BYTES(GW_NVLINK_RX_MIB_S)},
};

typedef struct {
    gw_grid grid;
} reader;

static bool take_header(reader *self, const char *line)
{
    gw_grid grid;
    gw_words names;
    if (!gw_grid_header(&grid, line, FIELDS, GW_COUNT(FIELDS), &names) ||
        !gw_is_named(names.at[0], "entity gpu") ||
        !(gw_grid_has(&grid, GW_COLUMN_METRIC) || gw_grid_has(&grid, GW_COLUMN_STAND_IN)))
        return false;
    grid.clock = self->grid.clock;
    grid.last_size = 0;
    self->grid = grid;
    return true;
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    if (take_header(self, line))
        return true;
    if (!self->grid.count)
        return false;
    gw_words words;
    gw_grid_split(line, &words);
    size_t first = self->grid.prefix;
    if (words.count <= first)
        return false;
    /* A compute instance repeats the figures of the GPU instance that it is part of. */
    gw_cell kind = words.at[first];
    if (gw_is_named(kind, "id gpu-ci"))
        return true;
    if (gw_is_named(kind, "gpu gpu-i"))
        memmove(words.at + first, words.at + first + 1, (--words.count - first) * sizeof(gw_cell));
    gw_log_row row;
    if (!gw_grid_row(&self->grid, sink, line, &words, &row))
        return false;
    gw_phrase name;
    if (gw_cell_is(kind, "GPU-I")) {
        /* DCGM numbers the instances of the whole node, and does not say whose each is. */
        name = gw_phrasef("MIG instance, DCGM's GPU-I %d", row.index);
        row.text[GW_TEXT_NAME] = gw_cell_of(name.text);
        row.text[GW_TEXT_UUID] = row.text[GW_TEXT_BUS_ID] = (gw_cell){0};
        row.serial = row.index;
        row.index = -1;
    }
    gw_emit(sink, &row);
    return true;
}

static bool object(const void *state, const gw_sink *sink, gw_error *objection)
{
    return gw_grid_object(&((const reader *)state)->grid, sink, objection);
}

const gw_reader gw_dcgmi_reader = {
    .state_size = sizeof(reader), .take = take, .object = object, .dense = true};

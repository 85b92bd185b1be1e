#include "node/columns.h"

#include <string.h>

static const int GAP = 2, LONGEST_NAME = 24, SHORTEST_NAME = 14;
static const char UNKNOWN[] = "-";

static const struct {
    const char *title;
    bool right;
} COLUMNS[GW_COLUMN_COUNT] = {
    [GW_COLUMN_INDEX] = {"GPU", false},       [GW_COLUMN_CUDA] = {"cuda", true},
    [GW_COLUMN_DEVICE] = {"/dev", false},     [GW_COLUMN_BUS] = {"bus", false},
    [GW_COLUMN_UUID] = {"UUID", false},       [GW_COLUMN_NAME] = {"name", false},
    [GW_COLUMN_UTIL] = {"util", true},        [GW_COLUMN_SM] = {"SM", true},
    [GW_COLUMN_MEMORY] = {"memory", true},    [GW_COLUMN_POWER] = {"power", true},
    [GW_COLUMN_TEMPERATURE] = {"temp", true},
};

/* The order in which columns give way on a narrow terminal. */
static const gw_column EXPENDABLE[] = {GW_COLUMN_TEMPERATURE, GW_COLUMN_DEVICE, GW_COLUMN_BUS,
                                       GW_COLUMN_UUID,        GW_COLUMN_NAME,   GW_COLUMN_POWER,
                                       GW_COLUMN_CUDA};

gw_phrase gw_short_name(const gw_timeline *timeline, size_t position)
{
    const gw_gpu_names *names = &timeline->gpus[position]->names;
    int earlier = 0;
    if (!gw_is_instance(names))
        return gw_phrasef("%d", names->index.value);
    for (size_t i = 0; i < position; i++)
        earlier += strcmp(timeline->gpus[i]->names.parent_uuid, names->parent_uuid) == 0;
    return gw_phrasef("%d:%d", names->index.value, earlier);
}

const char *gw_why_unread(const gw_node *node, size_t position)
{
    const gw_timeline *timeline = node->timeline;
    const gw_gpu *gpu = timeline->gpus[position];
    if (gpu->names.unreachable)
        return gw_reason_text(gpu->names.unreachable);
    /* An instance is read with its parent, and gets no row of its own while that is silent. */
    for (size_t i = 0; gw_is_instance(&gpu->names) && i < position; i++)
        if (strcmp(timeline->gpus[i]->names.uuid, gpu->names.parent_uuid) == 0 &&
            timeline->gpus[i]->fault.reason == GW_TIMED_OUT)
            return gw_reason_text(GW_TIMED_OUT);
    return gpu->fault.reason ? gw_reason_text(gpu->fault.reason) : NULL;
}

static gw_phrase model_of(const gw_gpu_names *names)
{
    const char *name = names->name, *profile = strstr(name, "MIG ");
    if (gw_is_instance(names) && profile)
        name = profile;
    if (gw_starts_with(name, "NVIDIA "))
        name += strlen("NVIDIA ");
    if (gw_starts_with(name, "GeForce "))
        name += strlen("GeForce ");
    return gw_phrasef("%.*s", LONGEST_NAME, name);
}

/* "" where it is unknown. */
static gw_phrase name_cell(const gw_table *table, size_t position, gw_column column)
{
    const gw_gpu_names *names = &table->node->timeline->gpus[position]->names;
    bool whole = !gw_is_instance(names);
    gw_pci_address address;
    if (column == GW_COLUMN_INDEX)
        return gw_short_name(table->node->timeline, position);
    if (column == GW_COLUMN_CUDA && table->view->ordinals[position].known)
        return gw_phrasef("%d%s", table->view->ordinals[position].value,
                          table->view->guessed ? "?" : "");
    if (column == GW_COLUMN_DEVICE && whole && names->minor.known)
        return gw_phrasef("nvidia%d", names->minor.value);
    if (column == GW_COLUMN_BUS && whole && gw_parse_pci(names->pci_bus_id, &address))
        return gw_phrasef("%s%02lX:%02lX.0",
                          address.domain > 0 ? gw_phrasef("%04lX:", address.domain).text : "",
                          address.bus, address.device);
    if (column == GW_COLUMN_UUID)
        return gw_phrasef("%.12s", names->uuid);
    return column == GW_COLUMN_NAME ? model_of(names) : (gw_phrase){""};
}

/* Negative if unknown. */
static double figure(const gw_table *table, size_t position, gw_metric metric)
{
    const gw_stat *stat = &table->node->timeline->gpus[position]->stats[metric];
    if (table->averaged && stat->count)
        return gw_stat_mean(stat);
    return gw_value_or(&gw_node_gpu_at(table->node, position)->now, metric, -1);
}

static gw_phrase with_unit(double value, const char *unit)
{
    return value < 0 ? (gw_phrase){""} : gw_phrasef("%.0f%s", value, unit);
}

static gw_phrase figure_cell(const gw_table *table, size_t position, gw_column column)
{
    const gw_readings *now = &gw_node_gpu_at(table->node, position)->now;
    if (gw_why_unread(table->node, position))
        return (gw_phrase){""};
    if (column == GW_COLUMN_MEMORY && gw_has(now, GW_MEMORY_USED_MIB))
        return gw_phrasef("%.1f/%.0f GiB", now->value[GW_MEMORY_USED_MIB] / 1024,
                          gw_value_or(now, GW_MEMORY_TOTAL_MIB, 0) / 1024);
    if (column == GW_COLUMN_UTIL || column == GW_COLUMN_SM)
        return with_unit(
            figure(table, position, column == GW_COLUMN_SM ? GW_SM_ACTIVE_PCT : GW_UTIL_PCT), "%");
    if (column == GW_COLUMN_POWER)
        return with_unit(figure(table, position, GW_POWER_W), " W");
    return with_unit(column == GW_COLUMN_TEMPERATURE ? gw_value_or(now, GW_TEMPERATURE_C, -1) : -1,
                     " C");
}

static gw_phrase cell(const gw_table *table, int position, gw_column column)
{
    if (position == GW_NO_GPU)
        return gw_phrasef("%s", COLUMNS[column].title);
    gw_phrase text = column < GW_COLUMN_UTIL ? name_cell(table, (size_t)position, column)
                                             : figure_cell(table, (size_t)position, column);
    return text.text[0] ? text : gw_phrasef(UNKNOWN);
}

void gw_table_fit(gw_table *table, unsigned wanted, int width)
{
    /* Figures keep room for their largest values, so that columns stay where they are. */
    static const int narrowest[GW_COLUMN_COUNT] = {
        [GW_COLUMN_SM] = 4, [GW_COLUMN_MEMORY] = 11, [GW_COLUMN_TEMPERATURE] = 4};
    int *widths = table->widths;
    table->width = -GAP;
    for (gw_column column = 0; column < GW_COLUMN_COUNT; column++) {
        widths[column] = 0;
        if (!(wanted >> column & 1))
            continue;
        widths[column] = narrowest[column];
        for (int i = GW_NO_GPU; i < (int)table->node->timeline->gpu_count; i++)
            widths[column] = GW_MAX(widths[column], (int)strlen(cell(table, i, column).text));
        table->width += widths[column] + GAP;
    }
    for (size_t i = 0; width && table->width > width && i < GW_COUNT(EXPENDABLE); i++) {
        int *column = &widths[EXPENDABLE[i]], excess = table->width - width;
        bool shrinks = EXPENDABLE[i] >= GW_COLUMN_UUID && EXPENDABLE[i] <= GW_COLUMN_NAME &&
                       widths[GW_COLUMN_NAME] - excess >= SHORTEST_NAME;
        if (shrinks) {
            widths[GW_COLUMN_NAME] -= excess;
            table->width = width;
        } else if (*column) {
            table->width -= *column + GAP;
            *column = 0;
        }
    }
}

void gw_table_line(const gw_table *table, int position, char *line, size_t size)
{
    line[0] = '\0';
    for (gw_column column = 0; column < GW_COLUMN_COUNT; column++) {
        int width = table->widths[column];
        if (width)
            gw_appendf(line, size, "%*s%*.*s", line[0] ? GAP : 0, "",
                       COLUMNS[column].right ? width : -width, width,
                       cell(table, position, column).text);
    }
}

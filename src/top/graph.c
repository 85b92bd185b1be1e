#include "top/graph.h"

#include "node/columns.h"

#include <math.h>
#include <string.h>

static const int LEVELS = 8, GAP = 2;

static float share(const gw_readings *now, gw_metric metric, double full)
{
    return gw_has(now, metric) && full > 0 ? (float)GW_MIN(now->value[metric] / full, 1) : -1;
}

/* Where the driver gives no limit, the most that it drew so far. */
static double full_power_w(const gw_node *node, size_t position)
{
    return gw_value_or(&gw_node_gpu_at(node, position)->now, GW_POWER_LIMIT_W,
                       node->timeline->gpus[position]->stats[GW_POWER_W].max);
}

void gw_history_add(gw_history *history, const gw_node *node, size_t position)
{
    static const gw_readings nothing;
    const gw_node_gpu *gpu = gw_node_gpu_at(node, position);
    const gw_readings *now = gpu->at_s == node->at_s ? &gpu->now : &nothing;
    if (history->count == GW_HISTORY_TICKS)
        memmove(history->moments, history->moments + 1, --history->count * sizeof(gw_moment));
    history->moments[history->count++] = (gw_moment){
        share(now, GW_UTIL_PCT, 100),
        share(now, GW_SM_ACTIVE_PCT, 100),
        share(now, GW_MEMORY_USED_MIB, gw_value_or(now, GW_MEMORY_TOTAL_MIB, 0)),
        share(now, GW_POWER_W, full_power_w(node, position)),
    };
}

/* How much of a cell a bar fills, from 0 to LEVELS. Rows count from the bottom. */
static int fill(float value, int row, int rows)
{
    int height = value > 0.005 ? (int)GW_MAX(lroundf(value * (float)(rows * LEVELS)), 1) : 0;
    return GW_MAX(GW_MIN(height - row * LEVELS, LEVELS), 0);
}

static const char *block(const gw_screen *screen, int level)
{
    static const char *const blocks[] = {"", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {"", ".", ".", "-", "-", "=", "=", "#", "#"};
    return (screen->utf8 ? blocks : ascii)[level];
}

/* A reading of zero is a faint line, and a missing one is blank. */
static void draw_bar(const gw_screen *screen, gw_area area, int column, float value, gw_ink ink)
{
    int bottom = area.row + area.rows - 1;
    if (value >= 0)
        gw_put(screen, bottom, column, 1, GW_INK_DIM, "_");
    for (int row = 0; row < area.rows; row++)
        gw_put(screen, bottom - row, column, 1, ink, block(screen, fill(value, row, area.rows)));
}

static bool has_tints(const gw_screen *screen)
{
    return screen->colour && screen->utf8;
}

static const char *shade(const gw_screen *screen)
{
    return screen->utf8 ? "░" : ":";
}

/* What stands for a bar in a caption. A full block would join the graph below it. */
static const char *swatch(const gw_screen *screen, bool shaded)
{
    return shaded && !has_tints(screen) ? shade(screen) : screen->utf8 ? "■" : "#";
}

static void draw_both(const gw_screen *screen, gw_area area, int column, gw_moment moment)
{
    draw_bar(screen, area, column, moment.util, GW_INK_UTIL);
    for (int row = 0; moment.sm >= 0 && row < area.rows; row++) {
        int util = fill(moment.util, row, area.rows), sm = fill(moment.sm, row, area.rows);
        int at = area.row + area.rows - 1 - row;
        if (has_tints(screen) && sm && util > (LEVELS + sm) / 2)
            gw_put(screen, at, column, 1, GW_INK_SM_ON_UTIL, block(screen, sm));
        else if (sm && 2 * sm >= util)
            gw_put(screen, at, column, 1, GW_INK_SM, block(screen, sm));
        else if (util && !has_tints(screen))
            gw_put(screen, at, column, 1, GW_INK_UTIL, shade(screen));
    }
}

/* The newest moment is at the right edge. NULL left of the oldest. */
static const gw_moment *moment_at(const gw_history *history, gw_area area, int offset)
{
    int at = history->count - area.columns + offset;
    return at >= 0 ? &history->moments[at] : NULL;
}

/* A full bar stops short of the row above, or neighbouring GPUs would run together. */
void gw_draw_trend(const gw_screen *screen, gw_area area, const gw_history *history)
{
    for (int i = 0; i < area.columns; i++) {
        const gw_moment *moment = moment_at(history, area, i);
        if (moment)
            draw_bar(screen, area, area.column + i,
                     moment->util * (float)(LEVELS - 1) / (float)LEVELS,
                     2 * moment->sm >= moment->util ? GW_INK_SM : GW_INK_UTIL);
    }
}

static void draw_activity(const gw_screen *screen, gw_area area, const gw_history *history)
{
    for (int i = 0; i < area.columns; i++)
        if (moment_at(history, area, i))
            draw_both(screen, area, area.column + i, *moment_at(history, area, i));
}

static int put_caption(const gw_screen *screen, gw_area area, int column, gw_ink ink,
                       const char *text)
{
    return gw_put(screen, area.row - 1, column, area.column + area.columns - column, ink, text);
}

static gw_phrase percent(const gw_readings *now, gw_metric metric, const char *label)
{
    return gw_has(now, metric) ? gw_phrasef(" %s %.0f%%  ", label, now->value[metric])
                               : gw_phrasef(" %s unknown  ", label);
}

static void put_activity_caption(const gw_screen *screen, gw_area area, const gw_node *node,
                                 size_t position)
{
    const gw_readings *now = &gw_node_gpu_at(node, position)->now;
    bool has_sm = gw_has(now, GW_SM_ACTIVE_PCT);
    gw_phrase name = gw_phrasef("GPU %s  ", gw_short_name(node->timeline, position).text);
    int at = put_caption(screen, area, area.column, GW_INK_TITLE, name.text);
    if (!gw_has(now, GW_UTIL_PCT)) {
        bool mig = gw_is_instance(&node->timeline->gpus[position]->names) ||
                   node->timeline->gpus[position]->names.mig_enabled;
        put_caption(screen, area, at, GW_INK_PLAIN, mig ? "no util under MIG" : "util unknown");
        return;
    }
    at = put_caption(screen, area, at, GW_INK_UTIL, swatch(screen, has_sm));
    at = put_caption(screen, area, at, GW_INK_PLAIN, percent(now, GW_UTIL_PCT, "util").text);
    if (has_sm)
        at = put_caption(screen, area, at, GW_INK_SM, swatch(screen, false));
    put_caption(screen, area, at, GW_INK_PLAIN, percent(now, GW_SM_ACTIVE_PCT, "SM").text);
}

static gw_phrase memory_caption(const gw_readings *now)
{
    if (!gw_has(now, GW_MEMORY_USED_MIB))
        return gw_phrasef("memory unknown");
    return gw_phrasef("memory %.1f/%.0f GiB", now->value[GW_MEMORY_USED_MIB] / 1024,
                      gw_value_or(now, GW_MEMORY_TOTAL_MIB, 0) / 1024);
}

static gw_phrase power_caption(const gw_readings *now)
{
    if (!gw_has(now, GW_POWER_W))
        return gw_phrasef("power unknown");
    return gw_has(now, GW_POWER_LIMIT_W) ? gw_phrasef("power %.0f/%.0f W", now->value[GW_POWER_W],
                                                      now->value[GW_POWER_LIMIT_W])
                                         : gw_phrasef("power %.0f W", now->value[GW_POWER_W]);
}

/* The axis shows how high a full bar would be. */
static gw_area draw_axis(const gw_screen *screen, gw_area area)
{
    for (int row = 0; row < area.rows; row++)
        gw_put(screen, area.row + row, area.column + area.columns - 1, 1, GW_INK_DIM,
               screen->utf8 ? "│" : "|");
    area.columns--;
    return area;
}

void gw_draw_graphs(const gw_screen *screen, gw_area area, const gw_history *history,
                    const gw_node *node, size_t position)
{
    const gw_readings *now = &gw_node_gpu_at(node, position)->now;
    int side = (area.columns - 2 * GAP) * 27 / 100;
    gw_area activity = {area.row + 1, area.column, area.rows - 1, area.columns - 2 * (side + GAP)};
    gw_area memory = {activity.row, activity.column + activity.columns + GAP, activity.rows, side};
    gw_area power = {activity.row, memory.column + side + GAP, activity.rows, side};
    put_activity_caption(screen, activity, node, position);
    put_caption(screen, memory, memory.column, GW_INK_PLAIN, memory_caption(now).text);
    put_caption(screen, power, power.column, GW_INK_PLAIN, power_caption(now).text);
    draw_activity(screen, draw_axis(screen, activity), history);
    memory = draw_axis(screen, memory);
    power = draw_axis(screen, power);
    for (int i = 0; i < memory.columns; i++) {
        const gw_moment *moment = moment_at(history, memory, i);
        if (!moment)
            continue;
        draw_bar(screen, memory, memory.column + i, moment->memory, GW_INK_MEMORY);
        draw_bar(screen, power, power.column + i, moment->power, GW_INK_POWER);
    }
}

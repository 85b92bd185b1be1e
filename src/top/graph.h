/* The recent past of each GPU, and its graphs. */
#ifndef GW_GRAPH_H
#define GW_GRAPH_H

#include "node/node.h"
#include "top/screen.h"

enum {
    GW_HISTORY_TICKS = 256
};

/* Each is a share of its full scale, and negative where there was no reading. */
typedef struct {
    float util, sm, memory, power;
} gw_moment;

/* The newest is last. */
typedef struct {
    gw_moment moments[GW_HISTORY_TICKS];
    int count;
} gw_history;

/* Adds the node's last tick for one GPU. */
void gw_history_add(gw_history *history, const gw_node *node, size_t position);

/* Utilisation in one row, in the SMs' colour where they did most of it. */
void gw_draw_trend(const gw_screen *screen, gw_area area, const gw_history *history);

/* Utilisation against SM activity, memory and power side by side, under a row of captions. */
void gw_draw_graphs(const gw_screen *screen, gw_area area, const gw_history *history,
                    const gw_node *node, size_t position);

#endif

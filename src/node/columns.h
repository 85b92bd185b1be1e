/* The table of GPUs that plain `gpuwhy` and `top` share. */
#ifndef GW_COLUMNS_H
#define GW_COLUMNS_H

#include "node/node.h"

typedef enum {
    GW_COLUMN_INDEX,
    GW_COLUMN_CUDA,
    GW_COLUMN_DEVICE,
    GW_COLUMN_BUS,
    GW_COLUMN_UUID,
    GW_COLUMN_NAME,
    GW_COLUMN_UTIL,
    GW_COLUMN_SM,
    GW_COLUMN_MEMORY,
    GW_COLUMN_POWER,
    GW_COLUMN_TEMPERATURE,
    GW_COLUMN_COUNT
} gw_column;

#define GW_ALL_COLUMNS ((1U << GW_COLUMN_COUNT) - 1)

typedef struct {
    const gw_node *node;
    const gw_cuda_view *view;    /* may be NULL without GW_COLUMN_CUDA */
    bool averaged;               /* means of the look in place of the latest reading */
    int widths[GW_COLUMN_COUNT]; /* 0 for a column that is left out */
    int width;
} gw_table;

/* Sets the widths of the `wanted` columns, less the least needed where they exceed `width`. A
 * `width` of 0 has no limit. */
void gw_table_fit(gw_table *table, unsigned wanted, int width);

/* A GPU's line; with GW_NO_GPU, the titles. */
void gw_table_line(const gw_table *table, int position, char *line, size_t size);

/* A GPU's short name in tables: nvidia-smi's index, and "3:1" for MIG instance 1 of GPU 3. */
gw_phrase gw_short_name(const gw_timeline *timeline, size_t position);

/* Why nothing can be read from it, or NULL. */
const char *gw_why_unread(const gw_node *node, size_t position);

#endif

/* The figures and the table that all forms of a fleet's report share. */
#ifndef GW_FLEET_WORDS_H
#define GW_FLEET_WORDS_H

#include "prometheus/labels.h"

gw_phrase gw_grouped(double value, int decimals); /* "12,345.6" */
gw_phrase gw_gpu_hours(double gpu_s);

/* Both are empty for a null. */
gw_phrase gw_energy(const json_t *wh);
gw_phrase gw_money(const json_t *cost, const char *currency);

double gw_figure(const json_t *object, const char *key);

typedef enum {
    GW_FLEET_NAME,
    GW_FLEET_USER,
    GW_FLEET_NODE,
    GW_FLEET_GPUS,
    GW_FLEET_JOBS,
    GW_FLEET_LOST,
    GW_FLEET_SHARE,
    GW_FLEET_ENERGY,
    GW_FLEET_COST,
    GW_FLEET_CAUSE,
    GW_FLEET_COLUMNS
} gw_fleet_column;

typedef struct {
    const json_t *report, *rows;
    size_t count;                         /* of the rows to show */
    const char *titles[GW_FLEET_COLUMNS]; /* NULL for a column that none of them has */
} gw_fleet_table;

gw_fleet_table gw_fleet_table_of(const json_t *report, size_t most_rows);

/* Empty if unknown. */
gw_name gw_fleet_cell(const gw_fleet_table *table, size_t position, gw_fleet_column column);

static inline bool gw_is_figure(gw_fleet_column column)
{
    return column >= GW_FLEET_GPUS && column < GW_FLEET_CAUSE;
}

/* Sentences, which are empty where there is nothing to say: what the rows that are not shown hold,
 * and which GPUs and time the report covers. */
gw_name gw_fleet_rest(const gw_fleet_table *table);
gw_name gw_fleet_scope(const json_t *report);

#endif

/* Turns a log's rows into samples: which GPU each is for, and when it was taken. */
#ifndef GW_TABLE_H
#define GW_TABLE_H

#include "import/turns.h"

typedef struct gw_table gw_table;

/* The timeline's `source` must be set before the first row. NULL without memory. */
gw_table *gw_table_new(gw_timeline *timeline, const gw_import_options *options);
bool gw_table_add(gw_table *table, const gw_log_row *row, gw_error *error);
bool gw_table_finish(gw_table *table, gw_error *error);
void gw_table_free(gw_table *table);

#endif

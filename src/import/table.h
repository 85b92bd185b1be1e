/* Turns one file's rows into samples: which GPU each is for, and when it was taken. The first rows
 * are held back, since they must show what the log is before any can be placed. */
#ifndef GW_TABLE_H
#define GW_TABLE_H

#include "import/feed.h"
#include "import/survey.h"
#include "import/turns.h"

typedef struct gw_table gw_table;

/* NULL without memory. */
gw_table *gw_table_new(const char *file, const gw_import_options *options);
void gw_table_free(gw_table *table);

bool gw_table_add(gw_table *table, const gw_log_row *row, gw_error *error);
bool gw_table_has_seen_enough(const gw_table *table);

/* Of the log that says most, if the file has several. For before the start, and once. */
gw_survey gw_table_survey(gw_table *table);

/* Places the rows that were held, and from now on each as it comes. With `leads`, the surveyed log
 * supplies samples; all other rows only add names, processes and figures to those. */
bool gw_table_start(gw_table *table, gw_feed *feed, bool leads, gw_error *error);
bool gw_table_finish(gw_table *table, gw_error *error);

#endif

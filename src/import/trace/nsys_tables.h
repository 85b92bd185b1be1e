/* Rows of an Nsight Systems export, whose tables and columns come and go with its version. */
#ifndef GW_NSYS_TABLES_H
#define GW_NSYS_TABLES_H

#include "import/trace/profile.h"

#include <sqlite3.h>

typedef struct {
    sqlite3 *db;
    gw_profile *profile;
    char damage[200]; /* SQLite's first complaint */
} gw_export;

bool gw_has_table(gw_export *export, const char *table);

/* Selects `columns`, which have spaces between them. "a|b" is the first of those that the table
 * has, and one that it lacks reads as NULL. `condition` may be NULL. Returns NULL if there is no
 * such table, which gw_next_row() takes for no rows. */
sqlite3_stmt *gw_select(gw_export *export, const char *table, const char *columns,
                        const char *condition);

/* Frees the statement when it returns false. */
bool gw_next_row(gw_export *export, sqlite3_stmt *rows);

int64_t gw_integer_or(sqlite3_stmt *row, int column, int64_t fallback);
const char *gw_text_or_empty(sqlite3_stmt *row, int column);

/* Adds GPU metrics, in either of their layouts. Call it after the kernels and copies. */
void gw_nsys_read_metrics(gw_export *export, gw_timeline *timeline);

#endif

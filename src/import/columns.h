/* The columns of an nvidia-smi CSV log, and a line read by them. */
#ifndef GW_COLUMNS_H
#define GW_COLUMNS_H

#include "import/fields.h"

enum {
    GW_MAX_COLUMNS = 1024
};

typedef struct {
    gw_column items[GW_MAX_COLUMNS];
    size_t count;
    char separator;
    bool of_processes; /* --query-compute-apps */
    bool spaced;       /* every separator has a space after it, as nvidia-smi writes them */
    bool proved_spaced, last_had_unit;
    uint64_t rows;
} gw_columns;

/* False, leaving `columns` alone, unless the line is a header with something measured in it. */
bool gw_columns_from_header(gw_columns *columns, const char *line);
bool gw_columns_from_fields(gw_columns *columns, const char *fields, gw_error *error);

typedef enum {
    GW_LINE_ROW,
    GW_LINE_EMPTY,
    GW_LINE_FOREIGN,  /* another number of cells */
    GW_LINE_BAD_CELL, /* the right number, but one does not read */
} gw_line_kind;

typedef struct {
    size_t cells, column;
    gw_cell cell;
    const char *expected;
} gw_misfit;

/* The row's text points into `line`. `cut`: the line had no end. */
gw_line_kind gw_columns_read(gw_columns *columns, const char *line, bool cut, gw_clock *clock,
                             gw_log_row *row, gw_misfit *misfit);

#endif

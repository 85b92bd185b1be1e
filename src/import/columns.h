/* The columns of an nvidia-smi CSV log, and a line read by them. */
#ifndef GW_COLUMNS_H
#define GW_COLUMNS_H

#include "import/value.h"

enum {
    GW_MAX_COLUMNS = 1024
};

/* The columns that hold text, as indices into a row's `text`. */
typedef enum {
    GW_TEXT_UUID,
    GW_TEXT_BUS_ID,
    GW_TEXT_HOST,
    GW_TEXT_NAME,
    GW_TEXT_PROCESS,
    GW_TEXT_DRIVER,
    GW_TEXT_COUNT
} gw_text_column;

typedef enum {
    GW_COLUMN_OTHER,
    GW_COLUMN_METRIC,
    GW_COLUMN_TEXT,
    GW_COLUMN_TIME,
    GW_COLUMN_INDEX,
    GW_COLUMN_PID,
    GW_COLUMN_GPU_COUNT,
} gw_column_kind;

typedef struct {
    gw_column_kind kind;
    int which;    /* the metric or the text column */
    double scale; /* from the header's unit to the metric's */
} gw_column;

typedef struct {
    gw_column items[GW_MAX_COLUMNS];
    size_t count;
    char separator;
    bool of_processes; /* --query-compute-apps */
    bool spaced;       /* every separator has a space after it, as nvidia-smi writes them */
    bool proved_spaced, last_had_unit;
    uint64_t rows;
} gw_columns;

typedef struct {
    bool has_time;
    double time_s;
    int index, pid, gpu_count; /* -1 if not given */
    gw_cell text[GW_TEXT_COUNT];
    gw_readings readings;
    bool after_header;
} gw_log_row;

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

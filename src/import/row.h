/* One reading of a GPU, or of a process on it, whatever format it came in. */
#ifndef GW_ROW_H
#define GW_ROW_H

#include "import/clock.h"
#include "model/effort.h"

/* Indices into a row's `text`. Those up to the host identify a GPU. */
typedef enum {
    GW_TEXT_UUID,
    GW_TEXT_BUS_ID,
    GW_TEXT_HOST,
    GW_TEXT_NAME,
    GW_TEXT_PROCESS,
    GW_TEXT_DRIVER,
    GW_TEXT_COUNT
} gw_text_column;

typedef struct {
    int format; /* which reader made it */
    gw_time_kind has_time;
    double time_s;
    int index, minor, pid, gpu_count; /* -1 if not given */
    int serial; /* the same, for what has no name but this: a MIG instance in DCGM, or a turn */
    bool of_process, after_header, mig_enabled, util_stands_in;
    bool only_draws, also_draws; /* a process of type G, or C+G */
    bool vacant;                 /* pmon's row for a GPU without processes */
    bool blank_is_idle;          /* the driver has shown that it gives this figure, if not 0 */
    gw_cell text[GW_TEXT_COUNT];
    gw_readings readings;
} gw_log_row;

/* Room for a row's text, once its line is gone. */
typedef char gw_row_text[GW_TEXT_COUNT][160];

/* NVML's clock event reasons that no rule reads. */
enum {
    GW_BIT_IDLE = 0x1,
    GW_BIT_APPLICATION_CLOCKS = 0x2,
    GW_BIT_SYNC_BOOST = 0x10,
    GW_BIT_DISPLAY_CLOCKS = 0x100,
};

typedef enum {
    GW_COLUMN_OTHER,
    GW_COLUMN_METRIC,
    GW_COLUMN_STAND_IN, /* takes the place of a utilisation that is missing */
    GW_COLUMN_TEXT,
    GW_COLUMN_TIME,
    GW_COLUMN_MAYBE_TIME, /* a name such as "time", which may be anything */
    GW_COLUMN_ELAPSED,
    GW_COLUMN_INDEX,
    GW_COLUMN_MINOR,
    GW_COLUMN_PID,
    GW_COLUMN_GPU_COUNT,
    GW_COLUMN_REASONS, /* all bits, as a number */
    GW_COLUMN_REASON,  /* one bit: "Active", or a number that reaches 1 when scaled */
    GW_COLUMN_MIG_MODE,
    GW_COLUMN_PROCESS_TYPE,
} gw_column_kind;

typedef struct {
    gw_column_kind kind;
    int which;    /* the metric, the text column or the bit */
    double scale; /* from a bare number to the metric's unit */
} gw_column;

// clang-format off
#define GW_METRIC_COLUMN(metric) {GW_COLUMN_METRIC, metric, 1}
#define GW_TEXT_COLUMN(text) {GW_COLUMN_TEXT, text, 1}
#define GW_REASON_COLUMN(bit) {GW_COLUMN_REASON, bit, 1}
#define GW_PLAIN_COLUMN(kind) {kind, 0, 1}
// clang-format on

void gw_row_clear(gw_log_row *row);

/* Reads a cell for each column, up to the first that is not what its column holds, and returns how
 * many it read. Of two values for one metric, the first counts. The row's text points into the
 * cells. `has_unit` is of the last cell. */
size_t gw_row_read(gw_log_row *row, const gw_column *columns, const gw_cell *cells, size_t count,
                   gw_clock *clock, bool *has_unit);

/* The same for one cell. */
bool gw_row_put(gw_log_row *row, gw_column column, gw_cell cell, gw_clock *clock);

/* Moves the row's text to `room`, cut to fit. */
void gw_row_keep(gw_log_row *row, gw_row_text room);

bool gw_row_has_id(const gw_log_row *row);
bool gw_rows_share_gpu(const gw_log_row *a, const gw_log_row *b);

/* The factor from a unit to the metric's own; 0 if the two do not fit. */
double gw_unit_scale(gw_cell unit, gw_metric metric);

#endif

/* For formats with a "#" header over columns that spaces separate. */
#ifndef GW_GRID_H
#define GW_GRID_H

#include "import/log/reader.h"

enum {
    GW_GRID_WORDS = 128
};

typedef struct {
    const char *names; /* as for gw_is_named() */
    gw_column column;
} gw_grid_field;

typedef struct {
    gw_column columns[GW_GRID_WORDS];
    size_t count;  /* 0 until there is a header */
    size_t prefix; /* words that something else puts before each line, as `ts` does */
    size_t last_size;
    gw_clock clock;
} gw_grid;

typedef struct {
    gw_cell at[GW_GRID_WORDS];
    size_t count;
} gw_words;

void gw_grid_split(const char *line, gw_words *words);

/* Fills `grid`, but for its clock, and `names` if the line may be such a header. */
bool gw_grid_header(gw_grid *grid, const char *line, const gw_grid_field *fields, size_t count,
                    gw_words *names);

/* As a reader objects. */
bool gw_grid_object(const gw_grid *grid, const gw_sink *sink, gw_error *objection);

bool gw_grid_has(const gw_grid *grid, gw_column_kind kind);

/* `words` are those of `line`, and are used up. The row's text points into the line. */
bool gw_grid_row(gw_grid *grid, const gw_sink *sink, const char *line, gw_words *words,
                 gw_log_row *row);

#endif

/* Logs in which no column says which GPU a row is for: the GPUs take turns, in rounds. */
#ifndef GW_TURNS_H
#define GW_TURNS_H

#include "import/import.h"
#include "import/row.h"

typedef enum {
    GW_TURNS_ASSUMED, /* nothing shows more than one GPU */
    GW_TURNS_BY_VALUES,
    GW_TURNS_KNOWN, /* from times, headers, a count column or the user */
} gw_turns_basis;

typedef struct {
    int count;
    gw_turns_basis basis;
    double pause_s; /* a longer step in time starts a round; 0 if times do not show that */
} gw_turns;

/* Works it out from the first rows of a log. `given` is the user's count, or 0. */
gw_turns gw_find_turns(const gw_log_row *rows, size_t count, int given);

#endif

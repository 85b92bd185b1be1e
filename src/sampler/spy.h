/* Python stacks, from py-spy. It only reads the job's memory, and never pauses it. */
#ifndef GW_SPY_H
#define GW_SPY_H

#include "model/stacks.h"
#include "sampler/tree.h"

/* All zeros, but for `wanted`, at the start. */
typedef struct {
    bool wanted;
    double due_s; /* of the next dump, from the start */
    int pid, fd, subject_pid;
    double dumped_s, period_s;
    bool paired; /* the dump has its utilisation, which is negative if unknown */
    double util_pct;
    size_t turn;
    unsigned short seed[3];
    gw_bytes output;
} gw_spy;

/* Starts a dump of one of the job's Python processes, if it is time. Problems go to the tree's
 * notes. */
void gw_spy_dump(gw_spy *spy, const gw_tree *tree, double at_s);

/* Is there a dump that the utilisation read at `at_s` would cover? */
bool gw_spy_is_ripe(const gw_spy *spy, double at_s);

/* Writes the note for that dump, if py-spy has finished. */
void gw_spy_collect(gw_spy *spy, double at_s, double util_pct, gw_bytes *out);

void gw_spy_stop(gw_spy *spy);

/* Finds the place in the output of `py-spy dump --json`. */
bool gw_spy_place(const json_t *threads, int pid, gw_place *place);

#endif

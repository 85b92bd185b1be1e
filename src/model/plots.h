/* A timeline's plots: turning them on, and carrying them into another timeline. */
#ifndef GW_PLOTS_H
#define GW_PLOTS_H

#include "model/timeline.h"

/* Keeps what a page draws, from the next sample on: at most 0.7 MiB for each GPU. False without
 * memory. A timeline has plots if `host_side.plot` is set. */
bool gw_timeline_plot(gw_timeline *timeline);

/* Prepares the plots of `from` for a merged timeline `into`, where time 0 of `from` is `offset_s`.
 * The host's plot moves there now. Each GPU's stays in `gpu->plot`, and goes where that pointer or
 * its gw_gpu is moved. With many `parts` to merge, the plots get coarser, to bound their memory.
 * Does nothing unless both timelines have plots. */
void gw_plots_carry(gw_timeline *into, gw_timeline *from, double offset_s, size_t parts);

#endif

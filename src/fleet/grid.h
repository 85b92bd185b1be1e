/* The steps in which the server adds up a fleet's samples. */
#ifndef GW_FLEET_GRID_H
#define GW_FLEET_GRID_H

#include "prometheus/sheet.h"

gw_grid gw_first_grid(double from_s, double to_s);

/* Suits the first grid to the samples counted on it, or to a limit that kept them from being
 * counted. False if the server fails. */
bool gw_second_grid(const gw_sheet *gauges, bool counted, gw_prometheus *prometheus, gw_grid *grid);

double gw_cell_count(const gw_sheet *sheet);

/* Can it afford finer steps and more queries? */
bool gw_is_small(const gw_sheet *sheet);

#endif

/* The metrics as a file, for node_exporter's textfile collector. */
#ifndef GW_TEXTFILE_H
#define GW_TEXTFILE_H

#include "exporter/board.h"

/* Can it be written? */
bool gw_textfile_check(const char *given, gw_error *error);

/* A thread: replaces the file after each interval, until the board says to end. */
void *gw_textfile_keep(void *board);

#endif

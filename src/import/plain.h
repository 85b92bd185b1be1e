/* The short way through a CSV row, which nearly all rows of a long log can take. */
#ifndef GW_PLAIN_H
#define GW_PLAIN_H

#include "import/columns.h"

/* Reads a row in one pass, to the same result as splitting it first. False for a row with quotes or
 * any fault, which is then to be read the long way. */
bool gw_read_plain(gw_columns *columns, const char *line, gw_clock *clock, gw_log_row *row);

#endif

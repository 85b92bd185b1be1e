/* nvidia-smi's query fields by name, as CSV headers and gpustat's keys have them. */
#ifndef GW_FIELDS_H
#define GW_FIELDS_H

#include "import/row.h"

/* `names` are in lower case, and separated by spaces. Punctuation matches any punctuation. */
bool gw_is_named(gw_cell name, const char *names);

/* The name may end in a unit in brackets. Sets `of_processes` for a process's field. */
gw_column gw_column_named(gw_cell cell, bool *of_processes);

/* For messages. Its first word is the name. */
const char *gw_column_name(const gw_column *column);

#endif

/* Reads the CSV of nvidia-smi --query-gpu and --query-compute-apps. */
#ifndef GW_CSV_H
#define GW_CSV_H

#include "import/import.h"
#include "import/lines.h"

bool gw_csv_read(gw_lines *lines, const gw_import_options *options, gw_timeline *timeline,
                 gw_error *error);

#endif

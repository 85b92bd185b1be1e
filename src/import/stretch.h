/* The part of a job that the user chose with --from, --to and --gpu. */
#ifndef GW_STRETCH_H
#define GW_STRETCH_H

#include "import/clock.h"
#include "import/import.h"

/* Sets the timeline's window, for a source whose first sample is at `origin_s` on its own clock. */
bool gw_choose_stretch(const gw_import_options *options, gw_time_kind has_time, double origin_s,
                       gw_timeline *timeline, gw_error *error);

/* These two are for after the last sample. */
bool gw_close_stretch(gw_timeline *timeline, gw_error *error);
bool gw_choose_gpus(const char *list, gw_timeline *timeline, gw_error *error);

#endif

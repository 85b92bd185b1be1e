/* Ties what a job's output mentions to the timeline's GPUs, and words the notes on it. */
#ifndef GW_MENTIONS_H
#define GW_MENTIONS_H

#include "model/timeline.h"

/* For after the last sample. */
void gw_apply_mentions(gw_timeline *timeline);

#endif

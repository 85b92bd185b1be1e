/* The process that locks clocks and resets them. It has a session of its own and blocks signals,
 * and it resets as soon as its socket closes, so no ending of gpuwhy or the job leaves a lock
 * behind. */
#ifndef GW_CLOCK_KEEPER_H
#define GW_CLOCK_KEEPER_H

#include "model/timeline.h"

/* Without "gpuwhy" in it, so that `pkill -9 gpuwhy` spares it. */
#define GW_CLOCK_KEEPER_NAME "clock-keeper"

/* What the keeper is sent. It answers with a gw_clock_outcome for the locking and, once its socket
 * has been shut for writing, with one for the resetting. */
typedef struct {
    unsigned mhz; /* 0: only reset */
    size_t count;
    struct {
        int index;
        char uuid[96];
    } gpus[GW_MAX_GPUS];
} gw_clock_order;

typedef struct {
    bool done;
    gw_error error;
} gw_clock_outcome;

int gw_clock_keeper_main(int argc, char **argv);

#endif

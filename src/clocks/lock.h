/* A lock on the clocks of a job's GPUs, for as long as the caller lives at most. */
#ifndef GW_CLOCKS_LOCK_H
#define GW_CLOCKS_LOCK_H

#include "base/spawn.h"
#include "clocks/keeper.h"

typedef struct {
    const char *helper_program;
    unsigned mhz;
    const char *expected; /* names of GPUs, with commas between, to lock no others; or NULL */
    char *const *command; /* the job's */
} gw_clock_options;

typedef struct {
    const char *helper_program;
    gw_clock_order order;
    gw_helper keeper;
    bool no_driver; /* why it could not be taken */
    gw_clock_outcome reset;
} gw_clock_lock;

/* Locks all of the GPUs that a child of the caller would see and be allotted, or none. */
bool gw_clock_lock_take(gw_clock_lock *lock, const gw_clock_options *options, gw_error *error);

/* Waits for the reset, and leaves in `reset` how it went. */
void gw_clock_lock_release(gw_clock_lock *lock);

/* Say whether the clock held and was reset: as remarks, and as a new JSON object. */
void gw_clock_lock_remark(const gw_clock_lock *lock, gw_timeline *timeline);
json_t *gw_clock_lock_json(const gw_clock_lock *lock, const gw_timeline *timeline);

#endif

/* The same work on each GPU. One thread does it for all in turn; if that is slow, the rest get a
 * thread apiece, so that one that blocks holds up no other. A thread can outlive the call, so this
 * is for helper processes, whose data lasts until they end. */
#ifndef GW_CREW_H
#define GW_CREW_H

#include "base/base.h"

#include <stdatomic.h>

/* Starts zeroed, as the first member of whatever the work is about. */
typedef struct gw_errand {
    bool late;                 /* its thread is still at work, and owns the rest of the struct */
    atomic_bool busy, waiting; /* for a thread to take it */
    struct gw_errand *next;
    void (*work)(struct gw_errand *);
    int done_fd;
} gw_errand;

/* A GPU that is being initialised holds up the others, so the wait begins anew as each one ends. */
#define GW_CREW_PATIENCE_S 4.0

/* An errand that is still late from an earlier call is neither started nor awaited. */
void gw_crew_run(gw_errand *const *errands, size_t count, void (*work)(gw_errand *));

/* Lets a crash in the driver end this helper, whose signals are blocked, without a core file. */
void gw_allow_crashes(void);

#endif

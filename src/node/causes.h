/* From a diagnosis, which books a job's past anew each time, to counters that only rise. Pure. */
#ifndef GW_CAUSES_H
#define GW_CAUSES_H

#include "diagnose/diagnose.h"

enum {
    GW_MAX_CAUSES = GW_MAX_FINDINGS + 4
};

/* Time is kept in two pools, so that a correction never turns work into idleness or back. */
typedef enum {
    GW_BUSY,
    GW_IDLE,
    GW_POOL_COUNT
} gw_pool_kind;

/* A diagnosis in short. It leaves out GPUs that the job never opened. */
typedef struct {
    unsigned verdicts; /* how many there have been that were not too short */
    struct gw_cause {
        const char *name; /* static */
        bool is_finding;
        gw_severity severity;
        double gpu_s[GW_POOL_COUNT];
    } items[GW_MAX_CAUSES];
    size_t count;
} gw_causes;

void gw_causes_take(gw_causes *causes, const gw_diagnosis *diagnosis);

/* All zeros at the start. */
typedef struct {
    double pending_s; /* the caller adds time here as it passes */
    double booked_s;
    struct gw_debt {
        const char *cause;
        double due_s;  /* of all the pool's time, by the last diagnosis */
        double owed_s; /* negative if it has had too much */
    } debts[GW_MAX_CAUSES];
    size_t count;
} gw_pool;

typedef void gw_book_fn(void *context, const char *cause, double gpu_s);

/* Books all of the pending time, first to the causes that have had less than the diagnosis gives
 * them. Of such a debt, no more than `most_owed_s` is remembered. */
void gw_pool_settle(gw_pool *pool, gw_pool_kind kind, const gw_causes *causes, double most_owed_s,
                    gw_book_fn *book, void *context);

#endif

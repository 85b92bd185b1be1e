/* A GPU's idle time, booked as it passes to what the job's host side was doing. */
#ifndef GW_IDLENESS_H
#define GW_IDLENESS_H

#include "model/host.h"

typedef enum {
    GW_HOST_UNSEEN, /* there were no readings */
    GW_HOST_QUIET,  /* nothing was at a limit */
    GW_HOST_WRITING,
    GW_HOST_SHORT_OF_CORES,
    GW_HOST_READING,
    GW_HOST_LOADING, /* its loaders computed flat out */
    GW_HOST_FEEDING, /* the thread that feeds the GPU did */
    GW_HOST_STATE_COUNT
} gw_host_state;

/* Ticks that are judged together. */
typedef struct {
    gw_host_sums host;
    double idle_s, from_s, to_s;
    int ticks;
} gw_ticks;

typedef struct {
    double gap_idle_s, work_idle_s;
    size_t gap_count;
    double first_gap_s, last_gap_s, gap_length_s;
    double from_s, to_s;
    gw_host_sums host;
} gw_idleness_entry;

/* All zeros is empty. A gap is judged as a whole, with the tick on either side, since the GPU's
 * readings lag the host's. Work is judged a few ticks at a time. */
typedef struct {
    gw_idleness_entry entries[GW_HOST_STATE_COUNT];
    gw_host_sums working; /* outside the gaps */
    gw_ticks chunk, edge, pause;
} gw_idleness;

void gw_ticks_fill(gw_ticks *tick, const gw_readings *host, double at_s, double step_s,
                   double util_pct);

/* A tick in which the GPU rested. */
void gw_idleness_pause(gw_idleness *idleness, const gw_ticks *tick);

typedef enum {
    GW_AFTER_LEAD,
    GW_AFTER_GAP,
    GW_AFTER_WORK, /* or after a dip that is too short for a gap */
} gw_resumption;

/* A tick in which it worked. After a gap, returns what that was booked to. */
gw_host_state gw_idleness_work(gw_idleness *idleness, const gw_ticks *tick, gw_resumption after);

/* Books the work that is still waiting to be judged. */
void gw_idleness_close(gw_idleness *idleness);

/* The cores that the job could use, by affinity and quota; 0 if unknown. */
double gw_usable_cores(const gw_host_sums *host);

#endif

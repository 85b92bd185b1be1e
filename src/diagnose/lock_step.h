/* Does one GPU only spin while it waits for another? */
#ifndef GW_LOCK_STEP_H
#define GW_LOCK_STEP_H

#include "diagnose/diagnose.h"

/* A GPU that waits in a collective reads at least this. */
#define GW_WAITERS_PCT 88.0

/* What the GPUs of a diagnosis are compared by. */
typedef struct {
    const gw_diagnosis *diagnosis;
    double idle_w;
} gw_ranks;

gw_ranks gw_ranks_of(const gw_diagnosis *diagnosis);

/* How the other GPUs stand to one that may be slow. */
typedef struct {
    double share;         /* of the waiters' busy time that is work; 1 unless it holds them up */
    const gw_use *waiter; /* the last of them */
    size_t waiters;
} gw_hold_up;

gw_hold_up gw_hold_up_by(const gw_ranks *ranks, const gw_use *slow);

/* Does `peer` wait for `slow`, with no other finding on its busy time? */
bool gw_waits_for(const gw_ranks *ranks, const gw_use *peer, const gw_use *slow);

/* On one model of GPU, and holding about the same. */
bool gw_are_alike(const gw_use *a, const gw_use *b);

/* 0 if unknown. */
double gw_busy_clock_mhz(const gw_gpu *gpu);

#endif

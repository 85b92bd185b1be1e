/* Made-up runs, for testing diagnosis without a driver, a clock or a file. */
#ifndef SCENE_H
#define SCENE_H

#include "diagnose/diagnose.h"

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <cmocka.h>
// clang-format on

enum {
    JOB_PID = 100,
    CAPACITY_MIB = 40960
};

typedef struct {
    double util_pct, memory_mib; /* the job's; no memory means that it is not on the GPU */
    double others_pct;           /* a neighbour's, who is there if this is above 0 */
} moment;

typedef struct scene {
    moment (*at)(const struct scene *, size_t gpu, double at_s);
    double a, b, c, d; /* for `at` */
    double seconds, interval_s;
    size_t gpus;
    unsigned traits;
    gw_ending ending;
    bool is_log, no_shares;
    /* These add more readings: of a GPU, and of the host. Either may be NULL. */
    void (*gpu_at)(const struct scene *, size_t gpu, double at_s, gw_readings *);
    void (*host_at)(const struct scene *, double at_s, gw_readings *);
    const char *scheduler;
    bool rank_on_each;
} scene;

/* The result lasts until the next call. */
const gw_diagnosis *play(scene setting);

/* Its findings as "id:severity id:severity". */
const char *findings_of(const gw_diagnosis *diagnosis);

bool is_unchecked(const gw_diagnosis *diagnosis, const char *id);

/* Seeded: the same numbers on every run. */
double random_between(double low, double high);

#endif

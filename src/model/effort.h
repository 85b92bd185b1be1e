/* How hard a GPU worked while it read as busy, and what held it back. Fixed memory. */
#ifndef GW_EFFORT_H
#define GW_EFFORT_H

#include "model/metric.h"

/* NVML's clock event reasons. The first is routine under full load. */
enum {
    GW_POWER_CAP = 0x4,
    GW_HARDWARE_SLOWDOWN = 0x8,
    GW_SOFTWARE_THERMAL = 0x20,
    GW_HARDWARE_THERMAL = 0x40,
    GW_POWER_BRAKE = 0x80,
};

/* A metric over the time in which it was read, beside the utilisation of that time. */
typedef struct {
    double length_s, integral, busy_s;
} gw_weighted;

/* 0 if it was never read. */
static inline double gw_weighted_mean(const gw_weighted *sum)
{
    return sum->length_s > 0 ? sum->integral / sum->length_s : 0;
}

/* What it would be at a utilisation of 100%. */
static inline double gw_per_busy(const gw_weighted *sum)
{
    return sum->busy_s > 0 ? sum->integral / sum->busy_s : 0;
}

typedef struct {
    double from_s, to_s, length_s;
    double printing_s; /* in which the job wrote something */
    double earlier_work_s, earlier_spin_s;
    gw_weighted power_w, sm_pct, memory_pct;
} gw_spin;

typedef struct {
    unsigned reasons;
    double busy_s, from_s, to_s;
    gw_weighted clock_mhz, free_clock_mhz; /* under load, with such a reason and without */
} gw_slowdown;

typedef struct {
    double loaded_s, degraded_s, from_s, to_s;
    int generation, width; /* the best while degraded */
} gw_link;

enum {
    GW_KEPT_XIDS = 8
};

typedef struct {
    int code, count;
    double first_s;
} gw_xid;

/* All zeros is empty. */
typedef struct {
    gw_weighted sm_pct, tensor_pct, fp32_pct, dram_pct, memory_pct, pcie_mib_s, power_w;
    gw_weighted loaded_power_w, loaded_memory_pct; /* at high utilisation only */
    double work_s, spin_s;
    /* The latest stretch of full utilisation with no sign of work, and the work since. */
    gw_spin spin;
    double work_after_spin_s;
    gw_slowdown slowdown;
    gw_link link;
    bool has_energy;
    double last_energy_j, energy_j, energy_s, energy_at_s;
    gw_xid xids[GW_KEPT_XIDS];
    size_t xid_count;
} gw_effort;

/* The sample stands for the `step_s` seconds up to its time. */
void gw_effort_add(gw_effort *effort, const gw_sample *sample, double step_s);

/* Only its counters and events, for a sample that comes after the job. */
void gw_effort_add_events(gw_effort *effort, const gw_sample *sample);

/* The energy over `duration_s`, by the counter or else by mean power. Negative if unknown. */
double gw_energy_wh(const gw_effort *effort, double duration_s);

#endif

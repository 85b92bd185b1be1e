/* A cluster's GPU time over a window, from Prometheus: whose it was, and where it went. */
#ifndef GW_FLEET_H
#define GW_FLEET_H

#include "prometheus/causes.h"
#include "prometheus/sheet.h"

enum {
    GW_MAX_FLEET_CAUSES = 64,
    GW_MAX_FLEET_NOTES = 16,
};

/* One job from its start to its end. An id that is used again makes another. Names are numbers in
 * the fleet's lists, and -1 if unknown. */
typedef struct {
    int job, user, host; /* the host is its first */
    int cluster;
    int owner;     /* among the users: its own, or else its pod's namespace */
    bool has_id;   /* `job` is a scheduler's, and no name of a user's choosing */
    int gpu_index; /* without a job, a run is one GPU's unlabelled use; else -1 */
    int gpus, hosts;
    bool served;   /* some of it comes from serve's counters */
    bool glimpsed; /* its scrapes are too few for a warning */
    double from_s, to_s;
} gw_fleet_run;

/* A run's time on one host that went to one cause. Those of a run are together. */
typedef struct {
    int run, host, cause;
    double gpu_s;
    double joules, metered_s; /* the energy, and the part of the time that it is known for */
} gw_fleet_booking;

typedef struct {
    double from_s, to_s;
    gw_grid grid; /* over the part of that which has data */
    gw_names jobs, users, hosts, clusters, causes;
    gw_fleet_run *runs;
    gw_fleet_booking *bookings;
    size_t run_count, run_capacity, booking_count, booking_capacity;
    size_t gpu_count;
    double free_gpu_s, unmeasured_gpu_s;
    bool partial; /* the server warned of its answers */
    char notes[GW_MAX_FLEET_NOTES][400];
    size_t note_count;
} gw_fleet;

/* Fills a fleet that starts as all zeros, and needs gw_fleet_free() either way. */
bool gw_fleet_read(gw_fleet *fleet, gw_prometheus *prometheus, double from_s, double to_s);
void gw_fleet_note(gw_fleet *fleet, const char *format, ...) GW_PRINTF(2, 3);
void gw_fleet_free(gw_fleet *fleet);

#endif

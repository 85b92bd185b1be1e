/* The jobs that are on the node's GPUs, each with a timeline of its own from the node's one
 * sampler, so that each has the verdict that `attach` would give. */
#ifndef GW_JOBS_H
#define GW_JOBS_H

#include "node/allotment.h"
#include "node/causes.h"
#include "sampler/meter.h"

enum {
    /* A timeline takes about 70 KiB for each GPU. Jobs past this limit are listed without one. */
    GW_MAX_TIMELINE_GPUS = 512,
    /* The same for an exporter, which must stay small. Past the second, a new job's timeline has
     * only the GPUs that it holds. */
    GW_MAX_EXPORTED_GPUS = 64,
    GW_MAX_WIDE_GPUS = 32,
    GW_MAX_MEMBERS = 256,
};

/* A rate is negative where it is unknown. */
typedef struct {
    gw_tenant tenant;
    int parent_pid;
    double cores, read_mib_s, written_mib_s;
    double at_s, cpu_s;
    gw_proc_io io;
    bool has_io;
} gw_member;

typedef struct {
    int serial; /* names it for as long as it is listed */
    gw_tenant root;
    gw_tree tree;
    gw_pids holders;
    gw_member *members; /* parents come before their children */
    size_t member_count;
    double start_s, held_s, next_verdict_s, next_probe_s, next_threads_s, next_scan_s;

    gw_timeline *timeline;     /* NULL past the limit */
    bool confined;             /* its timeline has only the GPUs that it has held */
    short places[GW_MAX_GPUS]; /* for each of the node's GPUs: its position there, plus one */
    gw_meter meter;
    gw_readings host;       /* in the last tick */
    gw_allotment allotment; /* only for an exporter */

    /* The verdict in short. */
    const char *finding_id; /* of the first finding, or NULL */
    gw_severity severity;
    bool fine, is_service;
    const char *state;        /* a word for when there is no finding */
    const char *why_unjudged; /* for when there is no timeline */
    gw_causes causes;
} gw_job;

/* All zeros at the start. */
typedef struct {
    gw_job **items;
    size_t count, capacity;
    int last_serial;
    size_t timeline_gpus;
    gw_bytes notes;
    gw_rows rows;
    /* Lists a job for as long as a scheduler holds GPUs for it, and leaves out `members`. */
    bool for_exporter;
    gw_newcomers newcomers;
} gw_jobs;

/* Call after each tick of the node. */
void gw_jobs_update(gw_jobs *jobs, const gw_node *node);
void gw_jobs_free(gw_jobs *jobs);

bool gw_job_is_on(const gw_job *job, const gw_node_gpu *gpu);

/* Gives the job's timeline the node's last tick, with what its processes did meanwhile. */
void gw_job_record(gw_jobs *jobs, gw_job *job, const gw_node *node);

/* Brings the members and their rates up to date. */
void gw_job_read_members(gw_job *job);
void gw_job_free_members(gw_job *job);

#endif

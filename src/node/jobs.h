/* The jobs that are on the node's GPUs, each with a timeline of its own from the node's one
 * sampler, so that each has the verdict that `attach` would give. */
#ifndef GW_JOBS_H
#define GW_JOBS_H

#include "node/node.h"
#include "sampler/meter.h"

enum {
    /* A timeline takes about 70 KiB for each GPU. Jobs past this limit are listed without one. */
    GW_MAX_TIMELINE_GPUS = 512,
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
    double start_s, held_s, next_verdict_s, next_probe_s, next_threads_s;

    gw_timeline *timeline;     /* NULL past the limit */
    bool confined;             /* its timeline has only the GPUs that it has held */
    short places[GW_MAX_GPUS]; /* for each of the node's GPUs: its position there, plus one */
    gw_meter meter;

    /* The verdict in short. */
    const char *finding_id; /* of the first finding, or NULL */
    gw_severity severity;
    bool fine;
    const char *state;        /* a word for when there is no finding */
    const char *why_unjudged; /* for when there is no timeline */
} gw_job;

/* All zeros at the start. */
typedef struct {
    gw_job **items;
    size_t count, capacity;
    int last_serial;
    size_t timeline_gpus;
    gw_bytes notes;
    gw_rows rows;
} gw_jobs;

/* Call after each tick of the node. */
void gw_jobs_update(gw_jobs *jobs, const gw_node *node);
void gw_jobs_free(gw_jobs *jobs);

/* Gives the job's timeline the node's last tick, with what its processes did meanwhile. */
void gw_job_record(gw_jobs *jobs, gw_job *job, const gw_node *node);

/* Brings the members and their rates up to date. */
void gw_job_read_members(gw_job *job);
void gw_job_free_members(gw_job *job);

#endif

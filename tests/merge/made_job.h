/* The record streams of a made-up job of many tasks, as `gpuwhy run` would write them. */
#ifndef MADE_JOB_H
#define MADE_JOB_H

#include "base/base.h"

typedef enum {
    SEES_OWN_GPU,    /* under a device cgroup: each task's GPU is its index 0 */
    SEES_WHOLE_NODE, /* and reads every GPU, as the released version does */
} made_sight;

typedef enum {
    PEERS_SPIN,        /* on their GPUs, for ranks whose loaders are slow */
    PEERS_REST,        /* for the same */
    PEERS_REST_FOR_GPU /* the slow ranks' GPUs have twice the work */
} made_barrier;

/* Ranks fill the nodes in order. Every node has the same UUIDs and the same PIDs. */
typedef struct {
    int tasks, tasks_per_node, gpus_per_node;
    double seconds;
    made_sight sight;
    int first_slow, slow_count; /* ranks whose loaders keep their GPU waiting half of the time */
    made_barrier barrier;
    bool sleeps;          /* the slow ranks do, in place of loading */
    bool own_commands;    /* each task's differs from the others' */
    double peers_block_s; /* for this long they are seen to wait on a socket */
    bool crowded;         /* all of a node's tasks work on its first GPU */
    bool stranger;        /* another job works on each node's first GPU */
    double light_start_s; /* all work at half pace for this long */
    double start_s;       /* all hold memory without work for this long */
    double hang_at_s;     /* from then on all spin; 0 for never */
    bool unranked, unscheduled;
    const char *job;     /* its id; NULL for a default */
    const char *visible; /* CUDA_VISIBLE_DEVICES, or NULL */
    double skew_s;       /* between one node's clock and the next one's */
    double late_s;       /* added to every start */
} made_job;

/* Stops without an end at `cut_s`, unless that is 0. Seeded by the rank. */
gw_bytes made_stream(const made_job *job, int rank, double cut_s);

#endif

/* The lines of the jobs' pane: filtered, sorted, and unfolded into process trees. */
#ifndef GW_LIST_H
#define GW_LIST_H

#include "node/jobs.h"

typedef enum {
    GW_BY_GPU,
    GW_BY_UTIL,
    GW_BY_MEMORY,
    GW_BY_CPU,
    GW_BY_USER,
    GW_BY_AGE,
    GW_BY_VERDICT,
    GW_ORDER_COUNT
} gw_order;

extern const char *const gw_order_names[GW_ORDER_COUNT];

typedef enum {
    GW_FILTER_USER,
    GW_FILTER_JOB,
    GW_FILTER_GPU,
    GW_FILTER_COUNT
} gw_filter;

extern const char *const gw_filter_names[GW_FILTER_COUNT];

typedef enum {
    GW_TREES_IF_ROOM,
    GW_TREES_ALL,
    GW_TREES_NONE,
} gw_trees;

typedef struct {
    gw_order order;
    bool reversed;
    gw_trees trees;
    char filters[GW_FILTER_COUNT][96]; /* "" lets all pass */
} gw_choices;

/* A figure is negative where it is unknown. */
typedef struct {
    const gw_job *job;
    const gw_tenant *tenant;
    bool is_job; /* the job's sums, and not one process */
    char
        branches[64]; /* a letter for each level: '|' passes, ' ' is empty, '+' and '`' lead here */
    int first_gpu;    /* a position, or GW_NO_GPU */
    gw_phrase gpus;
    double util_pct, memory_mib, cores, read_mib_s, written_mib_s;
} gw_line;

/* Lines point into the jobs, so they last until the next tick. */
typedef struct {
    gw_line *items;
    size_t count, capacity;
    bool unfolded; /* every tree is shown */
} gw_lines;

/* `room` is how many lines show at once. */
void gw_list_jobs(gw_lines *lines, const gw_jobs *jobs, const gw_node *node,
                  const gw_choices *choices, size_t room);

/* Is it in a list of nvidia-smi's indices, "3:1" for instances, or starts of UUIDs? */
bool gw_gpu_passes(const gw_timeline *timeline, size_t position, const char *filter);

#endif

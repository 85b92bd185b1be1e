/* Who could be holding GPU memory that the driver puts down to nobody. */
#ifndef GW_SURVEY_H
#define GW_SURVEY_H

#include "node/node.h"

/* A process that has CUDA or a GPU's device file open, and that the driver does not list. */
typedef struct {
    int pid;
    char name[32];
    gw_tie tie;
    uint64_t minors; /* a bit for each /dev/nvidiaN that it has open */
} gw_suspect;

typedef struct {
    bool sees_all_pids, in_container;
    gw_suspect *suspects;
    size_t suspect_count, suspect_capacity;
    /* Listed processes that have managed memory, which the driver does not count as theirs, or
     * whose mappings cannot be read. */
    gw_pids may_have_more;
} gw_survey;

/* Reads every process's mappings, so it is for when there is memory to explain. */
void gw_survey_take(gw_survey *survey, const gw_node *node);
void gw_survey_free(gw_survey *survey);

#endif

/* The job's process tree: every descendant of a root that is not on a list of strangers. The
 * root must be a subreaper, or daemonised children would leave the tree. */
#ifndef GW_TREE_H
#define GW_TREE_H

#include "proc/proc.h"

typedef struct {
    int root_pid; /* 0: there is no job */
    bool root_is_member;
    gw_pids strangers; /* children of the root that are not the job's */
    gw_pids members;   /* alive at the last scan */
    double cpu_s;
    struct gw_tracked *tracked;
    size_t tracked_count, tracked_capacity;
    gw_bytes *out; /* gets a note for each process that is new or has changed */
} gw_tree;

void gw_tree_scan(gw_tree *tree, double at_s);

/* Those that have mapped libcuda. A forked loader only inherits it, so those come second. */
void gw_tree_add_cuda_users(const gw_tree *tree, gw_pids *pids);

/* Whose is a process that the driver lists? A thread id in `pid` becomes its process's. */
gw_owner gw_tree_owner(gw_tree *tree, int *pid, bool graphics_only, double at_s);

#endif

/* The job's process tree: its roots with their descendants, and every descendant of a parent that
 * is not on a list of strangers. The parent must be a subreaper, or daemonised children would leave
 * the tree. */
#ifndef GW_TREE_H
#define GW_TREE_H

#include "proc/proc.h"

typedef struct {
    int parent_pid;    /* or 0 */
    gw_pids strangers; /* children of the parent that are not the job's */
    gw_pids roots;
    char job[96];    /* if set, a process on a GPU that has this scheduler's id becomes a root */
    gw_pids members; /* alive at the last scan */

    struct gw_tracked *tracked;
    size_t tracked_count, tracked_capacity;
    gw_bytes *out; /* gets a note for each process that is new or has changed */
} gw_tree;

void gw_tree_scan(gw_tree *tree, double at_s);

/* The members that hold a GPU; where the driver hides PIDs, those that have loaded CUDA. */
void gw_tree_add_feeders(const gw_tree *tree, gw_pids *pids);

unsigned gw_tree_traits(const gw_tree *tree, int pid);

/* Those that have mapped libcuda. A forked loader only inherits it, so those come second. */
void gw_tree_add_cuda_users(const gw_tree *tree, gw_pids *pids);

/* Whose is a process that the driver lists? A thread id in `pid` becomes its process's. */
gw_owner gw_tree_owner(gw_tree *tree, int *pid, bool graphics_only, double at_s);

#endif

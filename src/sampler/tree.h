/* The job's process tree: its roots with their descendants, and every descendant of a parent that
 * is not below a stranger. The parent must be a subreaper, or children that daemonise before they
 * are seen would leave the tree. */
#ifndef GW_TREE_H
#define GW_TREE_H

#include "proc/proc.h"
#include "sampler/launch.h"
#include "sampler/moment.h"

enum {
    GW_MAX_HIDDEN = 64
};

typedef struct {
    int items[GW_MAX_HIDDEN];
    size_t count;
} gw_few_pids;

/* Set what applies of the first group, and leave the rest zeroed. */
typedef struct {
    int parent_pid;           /* or 0 */
    gw_pids roots, strangers; /* one that ends is taken off, since PIDs are reused */
    char job[96]; /* if set, a process on a GPU that has this scheduler's id becomes a root */
    gw_launch launch;
    gw_bytes *out; /* gets a note for each process that is new or has changed */

    gw_pids members;       /* alive at the last scan */
    gw_few_pids hidden;    /* the job's too, but /proc denies them */
    gw_few_pids outsiders; /* on a GPU, hidden, another user's, and looked for in a scan */
    gw_pids unplaced;      /* on a GPU, but too well hidden to tell whose */
    bool has_roots, stale, hidden_remarked, storm_remarked;
    double notes_owed, scanned_s;
    int newest_pid;  /* on the node, at the last scan */
    double unsure_s; /* the last scan that may have missed a child of some thread */
    struct gw_tracked *tracked;
    size_t tracked_count, tracked_capacity;
} gw_tree;

/* Brings `members` up to date. At a frugal moment, only if that is due or the tree is `stale`. */
void gw_tree_update(gw_tree *tree, gw_meter_moment moment);

static inline void gw_tree_scan(gw_tree *tree, double at_s)
{
    gw_tree_update(tree, (gw_meter_moment){.at_s = at_s});
}

void gw_tree_free(gw_tree *tree);

/* The members that hold a GPU; where the driver hides PIDs, those that have loaded CUDA. */
void gw_tree_add_feeders(const gw_tree *tree, gw_pids *pids);

unsigned gw_tree_traits(const gw_tree *tree, int pid);

/* Has a note been written on it? In a storm of children, most get none. */
bool gw_tree_has_noted(const gw_tree *tree, int pid);

/* Those that have mapped libcuda. A forked loader only inherits it, so those come second. */
void gw_tree_add_cuda_users(const gw_tree *tree, gw_pids *pids);

/* Whose is a process that the driver lists? A thread id in `pid` becomes its process's. */
gw_owner gw_tree_owner(gw_tree *tree, int *pid, bool graphics_only, double at_s);

#endif

/* The tree's table of processes, which tree.c fills from /proc and owner.c from the driver. */
#ifndef GW_TRACKED_H
#define GW_TRACKED_H

#include "proc/followed.h"
#include "sampler/tree.h"

typedef struct gw_tracked {
    gw_followed files;
    gw_proc_stat stat;
    bool outdated; /* it has run since `stat` was read */
    gw_owner owner;
    bool stranger, on_gpu;
    unsigned traits;
    char job[96];
    unsigned long signature, digest; /* of the last look and the last note */
    double first_s, seen_s, look_again_s, threads_asked_s;
    double cpu_s, looked_cpu_s, asked_cpu_s, threads_asked_cpu_s;
    bool threads_fork;
} gw_tracked;

gw_tracked *gw_tracked_find(const gw_tree *tree, int pid);

/* Takes the place of an earlier process with that PID. Invalidates pointers to entries. NULL if it
 * cannot be read, or there is no room. */
gw_tracked *gw_tracked_add(gw_tree *tree, int pid, gw_owner owner, double at_s);

/* Gives each root and stranger an entry. */
void gw_tracked_plant(gw_tree *tree, double at_s);

bool gw_few_have(const gw_few_pids *pids, int pid);

/* False if there is no room. */
bool gw_few_add(gw_few_pids *pids, int pid);

/* Whoever's it is, and whether or not /proc shows it. */
bool gw_pid_exists(int pid);

/* Reads `stat` anew. False if the process is gone. */
bool gw_tracked_refresh(gw_tracked *entry);

/* Writes a note on it, if anything is new. */
void gw_tracked_look(gw_tree *tree, gw_tracked *entry, double at_s);

/* Drops those for which `keep` is false. */
void gw_tracked_prune(gw_tree *tree, bool (*keep)(gw_tracked *, double at_s), double at_s);

#endif

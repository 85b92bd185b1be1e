/* Whose are the processes that the driver lists? */
#include "sampler/tracked.h"

#include "sched/inquiry.h"

#include <signal.h>
#include <string.h>

static const int MAX_DEPTH = 4096;

/* PIDs are reused, so an entry counts only while its own process is there. */
static gw_tracked *find_living(const gw_tree *tree, int pid)
{
    gw_tracked *entry = gw_tracked_find(tree, pid);
    return entry && gw_followed_exists(&entry->files, entry->stat.start_ticks) ? entry : NULL;
}

/* `hidden` exists, but /proc denies it: it is `pid`, or an ancestor. It may be newer than the last
 * scan, and what a hidden process of the job has started cannot be found at all. */
static gw_owner owner_behind(gw_tree *tree, int hidden, int pid, double at_s)
{
    if (!gw_few_have(&tree->hidden, hidden) && tree->scanned_s < at_s)
        gw_tree_scan(tree, at_s);
    if (gw_few_have(&tree->hidden, hidden))
        return GW_OWNER_JOB;
    if (!tree->hidden.count)
        return GW_OWNER_OTHER;
    gw_pids_add(&tree->unplaced, pid);
    return GW_OWNER_UNKNOWN;
}

static gw_owner owner_by_ancestry(gw_tree *tree, int holder, double at_s)
{
    if (!tree->parent_pid && !tree->has_roots)
        return GW_OWNER_OTHER;
    for (int depth = 0, pid = holder; depth < MAX_DEPTH; depth++) {
        const gw_tracked *entry = find_living(tree, pid);
        if (entry && (entry->stranger || entry->owner == GW_OWNER_JOB))
            return entry->owner;
        gw_proc_stat stat;
        /* An ancestor may be hidden from us, or may just have ended. */
        if (!gw_proc_read_stat(pid, &stat))
            return gw_pid_exists(pid) ? owner_behind(tree, pid, holder, at_s) : GW_OWNER_UNKNOWN;
        if (tree->parent_pid && stat.parent_pid == tree->parent_pid)
            return GW_OWNER_JOB;
        pid = stat.parent_pid;
        if (pid <= 0 || (pid == 1 && !gw_tracked_find(tree, pid)))
            return GW_OWNER_OTHER;
    }
    return GW_OWNER_UNKNOWN;
}

/* Of a process that /proc does not show: it has just ended, or is hidden. */
static gw_owner owner_of_unseen(gw_tree *tree, int pid, double at_s)
{
    if (gw_few_have(&tree->hidden, pid))
        return GW_OWNER_JOB;
    bool exists = gw_pid_exists(pid);
    const gw_tracked *entry = exists ? find_living(tree, pid) : gw_tracked_find(tree, pid);
    if (entry || !exists)
        return entry ? entry->owner : GW_OWNER_UNKNOWN;
    /* A scan is too dear to repeat for each sample of each neighbour. */
    bool same_user = kill(pid, 0) == 0;
    if (!same_user && (gw_few_have(&tree->outsiders, pid) || !gw_few_add(&tree->outsiders, pid)))
        return GW_OWNER_OTHER;
    gw_owner owner = owner_behind(tree, pid, pid, at_s);
    if (owner != GW_OWNER_OTHER || !same_user)
        return owner;
    gw_pids_add(&tree->unplaced, pid);
    return GW_OWNER_UNKNOWN;
}

static gw_owner meet(gw_tree *tree, int *pid, double at_s)
{
    /* If it came into view as the job's, its work so far would pass for a neighbour's. */
    if (gw_pids_have(&tree->unplaced, *pid))
        return GW_OWNER_UNKNOWN;
    int group = gw_proc_thread_group(*pid);
    if (!group)
        return owner_of_unseen(tree, *pid, at_s);
    *pid = group;
    gw_tracked_plant(tree, at_s);
    gw_tracked *entry = find_living(tree, group);
    if (!entry) {
        gw_owner owner = owner_by_ancestry(tree, group, at_s);
        if (owner == GW_OWNER_OTHER && tree->job[0] &&
            strcmp(gw_job_of_promptly(group).text, tree->job) == 0)
            owner = GW_OWNER_JOB;
        if (owner == GW_OWNER_UNKNOWN || !(entry = gw_tracked_add(tree, group, owner, at_s)))
            return owner;
        if (owner == GW_OWNER_OTHER && gw_starts_with(entry->stat.name, "nvidia-cuda-mps"))
            entry->owner = GW_OWNER_MPS_SERVER;
        tree->stale |= owner == GW_OWNER_JOB;
    }
    entry->seen_s = at_s;
    if (!entry->on_gpu) {
        entry->on_gpu = true;
        entry->outdated = true;
        gw_tracked_look(tree, entry, at_s);
    }
    return entry->owner;
}

gw_owner gw_tree_owner(gw_tree *tree, int *pid, bool graphics_only, double at_s)
{
    if (*pid <= 0)
        return GW_OWNER_UNKNOWN;
    gw_tracked *entry = find_living(tree, *pid);
    if (entry)
        entry->seen_s = at_s;
    gw_owner owner = entry && entry->on_gpu ? entry->owner : meet(tree, pid, at_s);
    return owner == GW_OWNER_OTHER && graphics_only ? GW_OWNER_DISPLAY : owner;
}

/* Whose are the processes that the driver lists? */
#include "sampler/tracked.h"

#include "sched/inquiry.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static const int MAX_DEPTH = 4096;

/* PIDs are reused, so an entry counts only while its own process is there. */
static gw_tracked *find_living(const gw_tree *tree, int pid)
{
    gw_tracked *entry = gw_tracked_find(tree, pid);
    return entry && gw_followed_exists(&entry->files, entry->stat.start_ticks) ? entry : NULL;
}

static gw_owner owner_by_ancestry(const gw_tree *tree, int pid)
{
    if (!tree->parent_pid && !tree->has_roots)
        return GW_OWNER_OTHER;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        const gw_tracked *entry = find_living(tree, pid);
        if (entry && (entry->stranger || entry->owner == GW_OWNER_JOB))
            return entry->owner;
        gw_proc_stat stat;
        /* An ancestor may be hidden from us, or may just have ended. */
        if (!gw_proc_read_stat(pid, &stat)) {
            if (gw_tracked_is_hidden(tree, pid))
                return GW_OWNER_JOB;
            return kill(pid, 0) != 0 && errno == ESRCH ? GW_OWNER_UNKNOWN : GW_OWNER_OTHER;
        }
        if (tree->parent_pid && stat.parent_pid == tree->parent_pid)
            return GW_OWNER_JOB;
        pid = stat.parent_pid;
        if (pid <= 0 || (pid == 1 && !gw_tracked_find(tree, pid)))
            return GW_OWNER_OTHER;
    }
    return GW_OWNER_UNKNOWN;
}

/* Of a process that /proc does not show: it has just ended, or is hidden. */
static gw_owner owner_of_unseen(gw_tree *tree, int pid)
{
    const gw_tracked *entry = gw_tracked_find(tree, pid);
    if (gw_tracked_is_hidden(tree, pid))
        return GW_OWNER_JOB;
    /* With hidepid, another user's process exists although /proc denies it. */
    bool same_user = kill(pid, 0) == 0;
    if (!same_user && errno == EPERM)
        return GW_OWNER_OTHER;
    if (same_user && !entry)
        gw_pids_add(&tree->unplaced, pid);
    return entry ? entry->owner : GW_OWNER_UNKNOWN;
}

static gw_owner meet(gw_tree *tree, int *pid, double at_s)
{
    /* If it came into view as the job's, its work so far would pass for a neighbour's. */
    if (gw_pids_have(&tree->unplaced, *pid))
        return GW_OWNER_UNKNOWN;
    int group = gw_proc_thread_group(*pid);
    if (!group)
        return owner_of_unseen(tree, *pid);
    *pid = group;
    gw_tracked_plant(tree, at_s);
    gw_tracked *entry = find_living(tree, group);
    if (!entry) {
        gw_owner owner = owner_by_ancestry(tree, group);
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

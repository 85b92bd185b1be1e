#include "sampler/tree.h"

#include "base/text.h"
#include "sampler/agent.h"
#include "sched/inquiry.h"
#include "store/notes.h"
#include "store/stream.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Libraries load early in a process's life, so looks at it thin out as it ages. */
static const double FIRST_LOOK_AGAIN_S = 0.15;
static const double LONGEST_LOOK_AGAIN_S = 300;
/* Bounds the cost of a storm of children. A process on a GPU is always looked at. */
static const int LOOKS_PER_SCAN = 64;
static const int MAX_DEPTH = 4096;

struct gw_tracked {
    int pid;
    int64_t start_ticks;
    gw_owner owner;
    unsigned traits;
    char job[96];
    unsigned long digest; /* of the last note */
    bool on_gpu, only_forked;
    double first_s, look_again_s, seen_s;
};
typedef struct gw_tracked tracked;

static tracked *find(const gw_tree *tree, int pid)
{
    for (size_t i = 0; i < tree->tracked_count; i++)
        if (tree->tracked[i].pid == pid)
            return &tree->tracked[i];
    return NULL;
}

static tracked *track(gw_tree *tree, int pid, const gw_proc_stat *stat, gw_owner owner, double at_s)
{
    tracked *entry = find(tree, pid);
    if (!entry) {
        if (!gw_reserve(&tree->tracked, &tree->tracked_capacity, tree->tracked_count + 1,
                        sizeof *entry))
            return NULL;
        entry = &tree->tracked[tree->tracked_count++];
        entry->pid = 0;
    }
    if (entry->pid != pid || entry->start_ticks != stat->start_ticks)
        *entry = (tracked){.pid = pid, .start_ticks = stat->start_ticks, .first_s = at_s};
    entry->owner = owner;
    entry->only_forked = stat->only_forked;
    entry->seen_s = at_s;
    return entry;
}

/* Of other people's processes only the name and the job's id are kept. */
static void look_at(gw_tree *tree, tracked *entry, const gw_proc_stat *stat, double at_s)
{
    gw_process process = {
        .pid = entry->pid,
        .parent_pid = stat->parent_pid,
        .start_ticks = entry->start_ticks,
        .owner = entry->owner,
        .traits = (entry->traits & ~(unsigned)GW_TRAIT_FORKED) |
                  (stat->only_forked ? GW_TRAIT_FORKED : 0),
    };
    GW_COPY(process.name, stat->name);
    if (entry->owner == GW_OWNER_JOB)
        gw_proc_inspect(&process);
    if (entry->on_gpu && !entry->job[0])
        GW_COPY(entry->job, gw_job_of_promptly(entry->pid).text);
    GW_COPY(process.job, entry->job);
    double age_s = at_s - entry->first_s;
    entry->look_again_s =
        at_s + GW_MIN(GW_MAX(age_s / 2, FIRST_LOOK_AGAIN_S), LONGEST_LOOK_AGAIN_S);
    entry->traits = process.traits;

    /* A process that is ending has no command left; the earlier note stays. */
    if (process.command || !entry->digest) {
        gw_bytes note = {0};
        gw_stream_write_note(&note, gw_note_process(&process));
        unsigned long digest = crc32(1, note.data, (uInt)note.size);
        if (digest != entry->digest)
            gw_bytes_append(tree->out, note.data, note.size);
        entry->digest = digest;
        gw_bytes_free(&note);
    }
    free(process.command);
    json_decref(process.env);
}

static void forget_unseen(gw_tree *tree, double at_s)
{
    size_t kept = 0;
    for (size_t i = 0; i < tree->tracked_count; i++)
        if (tree->tracked[i].seen_s >= at_s)
            tree->tracked[kept++] = tree->tracked[i];
    tree->tracked_count = kept;
}

/* Until its main() has run, it has the command's name, and only its arguments tell. */
static bool is_agent(int pid, const gw_proc_stat *stat)
{
    char first[sizeof GW_AGENT_NAME + 1];
    if (strcmp(stat->name, "gpuwhy") != 0)
        return strcmp(stat->name, GW_AGENT_NAME) == 0;
    return gw_proc_read(pid, "cmdline", first, sizeof first) <= 0 ||
           strcmp(first, GW_AGENT_NAME) == 0;
}

void gw_tree_scan(gw_tree *tree, double at_s)
{
    gw_pids queue = {0};
    for (size_t i = 0; i < tree->roots.count; i++)
        gw_pids_add(&queue, tree->roots.items[i]);
    if (tree->parent_pid)
        gw_proc_add_children(tree->parent_pid, &queue);

    int looks = 0;
    tree->members.count = 0;

    for (size_t i = 0; i < queue.count; i++) {
        int pid = queue.items[i];
        gw_proc_stat stat;
        if (gw_pids_have(&tree->strangers, pid) || !gw_proc_read_stat(pid, &stat) ||
            (i >= tree->roots.count && gw_pids_have(&tree->roots, pid)))
            continue;
        if ((stat.state == 'Z' && stat.threads <= 1) || is_agent(pid, &stat))
            continue;
        gw_pids_add(&tree->members, pid);
        gw_proc_add_children(pid, &queue);
        tracked *entry = track(tree, pid, &stat, GW_OWNER_JOB, at_s);
        if (entry && at_s >= entry->look_again_s && looks++ < LOOKS_PER_SCAN)
            look_at(tree, entry, &stat, at_s);
    }
    gw_pids_free(&queue);
    forget_unseen(tree, at_s);
}

void gw_tree_add_cuda_users(const gw_tree *tree, gw_pids *pids)
{
    for (int forked = 0; forked <= 1 && !pids->count; forked++)
        for (size_t i = 0; i < tree->tracked_count; i++)
            if (tree->tracked[i].traits & GW_TRAIT_LIBCUDA &&
                tree->tracked[i].only_forked == forked)
                gw_pids_add(pids, tree->tracked[i].pid);
}

void gw_tree_add_feeders(const gw_tree *tree, gw_pids *pids)
{
    for (size_t i = 0; i < tree->tracked_count; i++)
        if (tree->tracked[i].owner == GW_OWNER_JOB && tree->tracked[i].on_gpu)
            gw_pids_add(pids, tree->tracked[i].pid);
    gw_tree_add_cuda_users(tree, pids);
}

unsigned gw_tree_traits(const gw_tree *tree, int pid)
{
    const tracked *entry = find(tree, pid);
    return entry ? entry->traits : 0;
}

static gw_owner owner_by_ancestry(const gw_tree *tree, int pid, gw_proc_stat stat)
{
    if (!tree->parent_pid && !tree->roots.count)
        return GW_OWNER_OTHER;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        if (gw_pids_have(&tree->strangers, pid))
            return GW_OWNER_OTHER;
        if (gw_pids_have(&tree->roots, pid) || gw_pids_have(&tree->roots, stat.parent_pid) ||
            (tree->parent_pid && stat.parent_pid == tree->parent_pid))
            return GW_OWNER_JOB;
        pid = stat.parent_pid;
        if (pid <= 1)
            return GW_OWNER_OTHER;
        /* The job's own ancestors are never hidden from us, but one may just have ended. */
        if (!gw_proc_read_stat(pid, &stat))
            return kill(pid, 0) != 0 && errno == ESRCH ? GW_OWNER_UNKNOWN : GW_OWNER_OTHER;
    }
    return GW_OWNER_UNKNOWN;
}

gw_owner gw_tree_owner(gw_tree *tree, int *pid, bool graphics_only, double at_s)
{
    if (*pid <= 0)
        return GW_OWNER_UNKNOWN;
    tracked *entry = find(tree, *pid);
    if (!entry || !entry->on_gpu) {
        gw_proc_stat stat;
        int group = gw_proc_thread_group(*pid);
        if (!group || !gw_proc_read_stat(group, &stat)) {
            if (entry)
                return entry->owner;
            /* With hidepid, another user's process exists although /proc denies it. */
            bool hidden = kill(*pid, 0) != 0 && errno == EPERM;
            return !hidden ? GW_OWNER_UNKNOWN : graphics_only ? GW_OWNER_DISPLAY : GW_OWNER_OTHER;
        }
        *pid = group;
        gw_owner owner = owner_by_ancestry(tree, group, stat);
        if (owner == GW_OWNER_OTHER && tree->job[0] &&
            strcmp(gw_job_of_promptly(group).text, tree->job) == 0) {
            gw_pids_add(&tree->roots, group);
            owner = GW_OWNER_JOB;
        }
        if (owner == GW_OWNER_OTHER && gw_starts_with(stat.name, "nvidia-cuda-mps"))
            owner = GW_OWNER_MPS_SERVER;
        if (owner == GW_OWNER_UNKNOWN || !(entry = track(tree, group, &stat, owner, at_s)))
            return owner;
        bool is_new = !entry->on_gpu;
        entry->on_gpu = true;
        if (is_new)
            look_at(tree, entry, &stat, at_s);
    }
    entry->seen_s = at_s;
    return entry->owner == GW_OWNER_OTHER && graphics_only ? GW_OWNER_DISPLAY : entry->owner;
}

#include "sampler/tracked.h"

#include "sched/inquiry.h"
#include "store/notes.h"
#include "store/stream.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <zlib.h>

/* Libraries load early in a process's life, so looks at it thin out as it ages. */
static const double FIRST_LOOK_AGAIN_S = 0.15, LONGEST_LOOK_AGAIN_S = 300;
/* A forked worker already has the libraries of its parent. */
static const double AGE_SHARE = 0.5, FORKED_AGE_SHARE = 2;

gw_tracked *gw_tracked_find(const gw_tree *tree, int pid)
{
    for (size_t i = 0; i < tree->tracked_count; i++)
        if (tree->tracked[i].files.pid == pid)
            return &tree->tracked[i];
    return NULL;
}

static void take_off(gw_pids *pids, int pid)
{
    size_t kept = 0;
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] != pid)
            pids->items[kept++] = pids->items[i];
    pids->count = kept;
}

/* Its process has ended, or is nobody that we need to remember. */
static void forget(gw_tree *tree, gw_tracked *entry)
{
    gw_followed_close(&entry->files);
    if (entry->stranger || entry->owner == GW_OWNER_JOB)
        take_off(entry->stranger ? &tree->strangers : &tree->roots, entry->files.pid);
}

gw_tracked *gw_tracked_add(gw_tree *tree, int pid, gw_owner owner, double at_s)
{
    gw_tracked added = {
        .files = {.pid = pid, .keep = true}, .owner = owner, .first_s = at_s, .seen_s = at_s};
    added.cpu_s = gw_followed_cpu_s(&added.files);
    added.looked_cpu_s = added.asked_cpu_s = added.threads_asked_cpu_s = -1;
    gw_tracked *entry = gw_tracked_find(tree, pid);
    if (!gw_followed_stat(&added.files, &added.stat) ||
        (!entry && !gw_reserve(&tree->tracked, &tree->tracked_capacity, tree->tracked_count + 1,
                               sizeof added))) {
        gw_followed_close(&added.files);
        return NULL;
    }
    if (entry)
        forget(tree, entry);
    else
        entry = &tree->tracked[tree->tracked_count++];
    *entry = added;
    return entry;
}

void gw_tracked_plant(gw_tree *tree, double at_s)
{
    for (size_t i = 0; i < tree->strangers.count; i++) {
        gw_tracked *entry = gw_tracked_find(tree, tree->strangers.items[i]);
        if (entry || (entry = gw_tracked_add(tree, tree->strangers.items[i], GW_OWNER_OTHER, at_s)))
            entry->stranger = true;
    }
    for (size_t i = 0; i < tree->roots.count; i++) {
        const gw_tracked *entry = gw_tracked_find(tree, tree->roots.items[i]);
        if (!entry || (entry->owner != GW_OWNER_JOB && !entry->stranger))
            gw_tracked_add(tree, tree->roots.items[i], GW_OWNER_JOB, at_s);
        tree->has_roots = true;
    }
}

bool gw_few_have(const gw_few_pids *pids, int pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

bool gw_few_add(gw_few_pids *pids, int pid)
{
    if (pids->count == GW_COUNT(pids->items))
        return false;
    pids->items[pids->count++] = pid;
    return true;
}

bool gw_pid_exists(int pid)
{
    return kill(pid, 0) == 0 || errno == EPERM;
}

bool gw_tracked_refresh(gw_tracked *entry)
{
    gw_proc_stat stat;
    if (!gw_followed_stat(&entry->files, &stat) || stat.start_ticks != entry->stat.start_ticks)
        return false;
    entry->stat = stat;
    entry->outdated = false;
    return true;
}

static void write_if_changed(gw_tree *tree, gw_tracked *entry, const gw_process *process)
{
    gw_bytes note = {0};
    gw_stream_write_note(&note, gw_note_process(process));
    unsigned long digest = crc32(1, note.data, (uInt)note.size);
    if (digest != entry->digest)
        gw_bytes_append(tree->out, note.data, note.size);
    entry->digest = digest;
    gw_bytes_free(&note);
}

/* Of other people's processes only the name and the job's id are kept. */
void gw_tracked_look(gw_tree *tree, gw_tracked *entry, double at_s)
{
    int pid = entry->files.pid;
    bool ours = entry->owner == GW_OWNER_JOB;
    if (entry->outdated && !gw_tracked_refresh(entry))
        return;
    double age_share = entry->stat.only_forked && entry->digest ? FORKED_AGE_SHARE : AGE_SHARE;
    entry->look_again_s = at_s + gw_between(FIRST_LOOK_AGAIN_S, age_share * (at_s - entry->first_s),
                                            LONGEST_LOOK_AGAIN_S);
    entry->looked_cpu_s = entry->cpu_s;
    unsigned long signature = ours ? gw_proc_signature(pid, &entry->stat) + entry->on_gpu : 0;
    if (entry->digest && signature == entry->signature)
        return;
    entry->signature = signature;

    gw_process process = {
        .pid = pid,
        .parent_pid = entry->stat.parent_pid,
        .start_ticks = entry->stat.start_ticks,
        .owner = entry->owner,
        .traits = (entry->traits & ~(unsigned)GW_TRAIT_FORKED) |
                  (entry->stat.only_forked ? GW_TRAIT_FORKED : 0),
    };
    GW_COPY(process.name, entry->stat.name);
    if (ours)
        gw_proc_inspect(&process);
    else if (gw_launch_has_sibling(&tree->launch, pid))
        process.traits |= GW_TRAIT_SIBLING;
    if (entry->on_gpu && !entry->job[0])
        GW_COPY(entry->job, gw_job_of_promptly(pid).text);
    GW_COPY(process.job, entry->job);
    entry->traits = process.traits;
    /* A process that is ending has no command left; the earlier note stays. */
    if (process.command || !entry->digest)
        write_if_changed(tree, entry, &process);
    free(process.command);
    json_decref(process.env);
}

void gw_tracked_prune(gw_tree *tree, bool (*keep)(gw_tracked *, double at_s), double at_s)
{
    size_t kept = 0;
    for (size_t i = 0; i < tree->tracked_count; i++) {
        if (!keep(&tree->tracked[i], at_s))
            forget(tree, &tree->tracked[i]);
        else if (kept++ != i)
            tree->tracked[kept - 1] = tree->tracked[i];
    }
    tree->tracked_count = kept;
}

void gw_tree_free(gw_tree *tree)
{
    for (size_t i = 0; i < tree->tracked_count; i++)
        gw_followed_close(&tree->tracked[i].files);
    free(tree->tracked);
    gw_pids_free(&tree->roots);
    gw_pids_free(&tree->strangers);
    gw_pids_free(&tree->members);
    gw_pids_free(&tree->unplaced);
}

void gw_tree_add_cuda_users(const gw_tree *tree, gw_pids *pids)
{
    for (int forked = 0; forked <= 1 && !pids->count; forked++)
        for (size_t i = 0; i < tree->tracked_count; i++)
            if (tree->tracked[i].traits & GW_TRAIT_LIBCUDA &&
                tree->tracked[i].stat.only_forked == forked)
                gw_pids_add(pids, tree->tracked[i].files.pid);
}

void gw_tree_add_feeders(const gw_tree *tree, gw_pids *pids)
{
    for (size_t i = 0; i < tree->tracked_count; i++)
        if (tree->tracked[i].owner == GW_OWNER_JOB && tree->tracked[i].on_gpu)
            gw_pids_add(pids, tree->tracked[i].files.pid);
    gw_tree_add_cuda_users(tree, pids);
}

unsigned gw_tree_traits(const gw_tree *tree, int pid)
{
    const gw_tracked *entry = gw_tracked_find(tree, pid);
    return entry ? entry->traits : 0;
}

bool gw_tree_has_noted(const gw_tree *tree, int pid)
{
    const gw_tracked *entry = gw_tracked_find(tree, pid);
    return entry && entry->digest;
}

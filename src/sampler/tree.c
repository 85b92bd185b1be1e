/* Finds the job's processes. One that has used no CPU time has no new child, and is not read. */
#include "sampler/tracked.h"

#include "sampler/agent.h"
#include "store/notes.h"
#include "store/stream.h"

#include <string.h>

static const double WAITING_SCAN_S = 5, LONGEST_SCAN_S = 10;
/* Each thread has a list of children, and those of all but the main one are nearly always empty.
 * Trying each of the node's new PIDs finds the same, and costs less unless there are many. */
static const int MOST_TRIED_PIDS = 256;
static const double FIRST_THREADS_S = 0.9, WAITING_THREADS_S = 30, LONGEST_THREADS_S = 300;
static const double THREADS_AGE_SHARE = 4;
/* Longer than between two glances at a GPU. */
static const double FORGET_OTHERS_S = 60;
/* Longer than posix_spawn() takes on a busy node. */
static const double SPAWN_S = 0.5;

/* These bound the cost of a storm of children. A process on a GPU is always looked at. */
static const size_t MAX_TRACKED = 2048, NEW_PER_SCAN = 256, LOOKS_PER_SCAN = 64;
/* Past a first burst, notes are for processes that last; past a second, they come at a set rate. */
static const double NOTE_BURST = 256, LASTING_S = 3, NOTES_PER_S = 0.5;

/* Until its main() has run, it has the command's name, and only its arguments tell. */
static bool is_agent(int pid, const gw_proc_stat *stat)
{
    char first[sizeof GW_AGENT_NAME + 1];
    if (strcmp(stat->name, "gpuwhy") != 0)
        return strcmp(stat->name, GW_AGENT_NAME) == 0;
    return gw_proc_read(pid, "cmdline", first, sizeof first) <= 0 ||
           strcmp(first, GW_AGENT_NAME) == 0;
}

/* Before its exec, an agent looks like a fork of its host, but for the signals that posix_spawn()
 * has blocked. A real fork with that mask is taken in a moment later. */
static bool may_become_agent(const gw_tree *tree, const gw_tracked *entry)
{
    char status[4096];
    if (!gw_pids_have(&tree->roots, entry->stat.parent_pid) || entry->digest ||
        entry->stat.own_cpu_s > 0 || tree->scanned_s > entry->first_s + SPAWN_S)
        return false;
    return gw_proc_read(entry->files.pid, "status", status, sizeof status) <= 0 ||
           strstr(status, "\nState:\tZ") || strstr(status, "\nSigBlk:\tffff");
}

static bool is_member(const gw_tree *tree, const gw_tracked *entry)
{
    return entry->owner == GW_OWNER_JOB && !is_agent(entry->files.pid, &entry->stat) &&
           !may_become_agent(tree, entry);
}

static void remark_once(gw_tree *tree, bool *remarked, const char *text)
{
    if (!*remarked)
        gw_stream_write_note(tree->out, gw_note_remark(text));
    *remarked = true;
}

static bool has_ended(const gw_proc_stat *stat)
{
    return stat->state == 'Z' && stat->threads <= 1;
}

/* While its clock goes on it is no zombie, and the meter tells if the PID has changed hands. */
static bool seems_to_live(gw_tracked *entry, double at_s)
{
    if (entry->owner != GW_OWNER_JOB && !entry->stranger && at_s > entry->seen_s + FORGET_OTHERS_S)
        return false;
    double before_s = entry->cpu_s;
    entry->cpu_s = gw_followed_cpu_s(&entry->files);
    entry->outdated |= entry->cpu_s < 0 || entry->cpu_s != before_s;
    bool goes_on = before_s >= 0 && entry->cpu_s > before_s && entry->owner == GW_OWNER_JOB;
    return (!entry->outdated || goes_on || gw_tracked_refresh(entry)) &&
           (!has_ended(&entry->stat) || entry->stranger);
}

static bool still_lives(gw_tracked *entry, double at_s)
{
    return seems_to_live(entry, at_s) &&
           (!entry->outdated || (gw_tracked_refresh(entry) && !has_ended(&entry->stat)));
}

static bool has_run(const gw_tracked *entry, double cpu_before_s)
{
    return entry->cpu_s < 0 || entry->cpu_s != cpu_before_s;
}

static bool threads_are_due(const gw_tree *tree, gw_tracked *entry, gw_meter_moment moment)
{
    double since_s = moment.at_s - entry->threads_asked_s;
    double period_s = gw_between(
        FIRST_THREADS_S,
        moment.frugal ? THREADS_AGE_SHARE * (entry->threads_asked_s - entry->first_s) : 0,
        moment.gpu_waits ? WAITING_THREADS_S : LONGEST_THREADS_S);
    bool unsure = tree->unsure_s > entry->threads_asked_s || since_s >= LONGEST_THREADS_S;
    if (entry->threads_asked_cpu_s >= 0 &&
        !(unsure && (entry->threads_fork || moment.last || since_s >= period_s) &&
          has_run(entry, entry->threads_asked_cpu_s)))
        return false;
    return !entry->outdated || gw_tracked_refresh(entry);
}

static void add_children(const gw_tree *tree, gw_tracked *entry, gw_meter_moment moment,
                         gw_pids *children)
{
    size_t before = children->count;
    bool listed =
        !has_run(entry, entry->asked_cpu_s) || gw_followed_add_children(&entry->files, children);
    entry->asked_cpu_s = entry->cpu_s;
    /* Without such lists, this would search all of /proc: only new PIDs that were missed need it.
     */
    listed |= tree->unsure_s < moment.at_s && entry->threads_asked_cpu_s >= 0;
    if (listed && !threads_are_due(tree, entry, moment))
        return;
    entry->threads_asked_s = moment.at_s;
    entry->threads_asked_cpu_s = entry->cpu_s;
    if (listed && entry->stat.threads <= 1)
        return;
    gw_pids all = {0};
    gw_proc_add_children(entry->files.pid, &all);
    entry->threads_fork = all.count > children->count - before;
    children->count = before;
    for (size_t i = 0; i < all.count; i++)
        gw_pids_add(children, all.items[i]);
    gw_pids_free(&all);
}

/* False if some had to be left for a later scan. */
static bool adopt(gw_tree *tree, gw_pids *children, size_t limit, double at_s)
{
    size_t count = children->count;
    children->count = 0;
    for (size_t i = 0; i < count; i++) {
        int pid = children->items[i];
        const gw_tracked *entry = gw_tracked_find(tree, pid);
        if ((entry && (entry->stranger || entry->owner == GW_OWNER_JOB)) ||
            gw_few_have(&tree->hidden, pid))
            continue;
        if (tree->tracked_count >= limit)
            return false;
        if (!gw_tracked_add(tree, pid, GW_OWNER_JOB, at_s) && gw_pid_exists(pid))
            gw_few_add(&tree->hidden, pid);
    }
    return true;
}

/* Adds the members' children among the node's new PIDs. False if there are too many to try. */
static bool add_newborn(gw_tree *tree, gw_pids *children)
{
    int before = tree->newest_pid, newest = tree->newest_pid = gw_proc_newest_pid();
    if (!before || newest < before || newest - before > MOST_TRIED_PIDS)
        return false;
    for (int pid = before + 1; pid <= newest; pid++) {
        gw_proc_stat stat;
        if (!gw_pid_exists(pid) || !gw_proc_read_stat(pid, &stat))
            continue;
        const gw_tracked *parent = gw_tracked_find(tree, stat.parent_pid);
        if (parent && is_member(tree, parent) && gw_proc_thread_group(pid) == pid)
            gw_pids_add(children, pid);
    }
    return true;
}

static bool may_note(gw_tree *tree, const gw_tracked *entry, double at_s)
{
    double most = at_s >= entry->first_s + LASTING_S ? 2 * NOTE_BURST : NOTE_BURST;
    if (tree->notes_owed < most) {
        tree->notes_owed++;
        return true;
    }
    remark_once(tree, &tree->storm_remarked,
                "The job started too many processes to list them all. The CPU time and I/O of "
                "the short-lived ones are still counted.");
    return false;
}

static void list_members(gw_tree *tree, double at_s)
{
    size_t looks = 0;
    tree->members.count = 0;
    for (size_t i = 0; i < tree->tracked_count; i++) {
        gw_tracked *entry = &tree->tracked[i];
        if (!is_member(tree, entry) || has_ended(&entry->stat))
            continue;
        gw_pids_add(&tree->members, entry->files.pid);
        if (at_s >= entry->look_again_s && has_run(entry, entry->looked_cpu_s) &&
            looks < LOOKS_PER_SCAN && (entry->digest || may_note(tree, entry, at_s))) {
            gw_tracked_look(tree, entry, at_s);
            looks++;
        }
    }
}

static void check_hidden(gw_tree *tree)
{
    size_t kept = 0;
    gw_proc_stat stat;
    for (size_t i = 0; i < tree->hidden.count; i++) {
        int pid = tree->hidden.items[i];
        if (gw_proc_read_stat(pid, &stat))
            gw_tracked_add(tree, pid, GW_OWNER_JOB, tree->scanned_s);
        else if (gw_pid_exists(pid))
            tree->hidden.items[kept++] = pid;
    }
    tree->hidden.count = kept;
    if (kept)
        remark_once(tree, &tree->hidden_remarked,
                    "/proc hides some of the job's processes (hidepid, or no permission), so what "
                    "they did on the host is not known.");
}

static void forget_ended(int *pids, size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (gw_pid_exists(pids[i]))
            pids[kept++] = pids[i];
    *count = kept;
}

void gw_tree_update(gw_tree *tree, gw_meter_moment moment)
{
    double at_s = moment.at_s, step_s = at_s - tree->scanned_s;
    bool hurried = !moment.frugal || moment.last || tree->stale;
    if (!hurried &&
        step_s < GW_MIN(tree->scanned_s / 2, moment.gpu_waits ? WAITING_SCAN_S : LONGEST_SCAN_S))
        return;
    tree->stale = false;
    tree->scanned_s = at_s;
    tree->notes_owed = GW_MAX(tree->notes_owed - NOTES_PER_S * step_s, 0);
    gw_tracked_prune(tree, hurried ? still_lives : seems_to_live, at_s);
    gw_tracked_plant(tree, at_s);
    check_hidden(tree);
    forget_ended(tree->unplaced.items, &tree->unplaced.count);
    forget_ended(tree->outsiders.items, &tree->outsiders.count);

    gw_pids children = {0};
    size_t limit = GW_MIN(tree->tracked_count + NEW_PER_SCAN, MAX_TRACKED);
    if (tree->parent_pid)
        gw_proc_add_children(tree->parent_pid, &children);
    bool sure = add_newborn(tree, &children);
    if (!adopt(tree, &children, limit, at_s) || !sure)
        tree->unsure_s = at_s;
    for (size_t i = 0; i < tree->tracked_count; i++) {
        if (!is_member(tree, &tree->tracked[i]))
            continue;
        add_children(tree, &tree->tracked[i], moment, &children);
        if (!adopt(tree, &children, limit, at_s))
            tree->tracked[i].asked_cpu_s = tree->tracked[i].threads_asked_cpu_s = -1;
    }
    gw_pids_free(&children);
    list_members(tree, at_s);
}

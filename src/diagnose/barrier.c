#include "diagnose/barrier.h"

#include "diagnose/lock_step.h"
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

/* Ranks that do the same work in lock step differ by a few percent. */
static const double SAME_PACE = 0.88, SLOWER = 0.8;
/* They leave their last step together, and their starts differ by the time that a launch takes. */
static const double SAME_END_S = 5, SAME_END_SHARE = 0.02;
/* Steps that are short beside the samples blur what the host does, so half is too much to ask. */
static const double NOTABLE_SHARE = 0.3, SLIGHT_SHARE = 0.1;
/* One look may have caught a task at its start. */
static const double SHORTEST_WAITS_S = 2;

static bool takes_part(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    return use->works && !use->cut && !use->crowded && gw_paced_s(use) >= GW_SHORTEST_PACE_S &&
           !gw_is_explained(diagnosis, position);
}

static const gw_team_task *task_of(const gw_diagnosis *diagnosis, const gw_use *use)
{
    return gw_task_of_gpu(diagnosis->timeline, (size_t)(use - diagnosis->uses));
}

/* The share of its task's waits that were of these kinds, one bit for each. */
static double share_in(const gw_diagnosis *diagnosis, const gw_use *use, unsigned kinds)
{
    const gw_team_task *task = task_of(diagnosis, use);
    double own_s = 0, all_s = 0;
    for (size_t i = 0; i < task->wait_count; i++) {
        const gw_wait *wait = &diagnosis->timeline->waits[task->first_wait + i];
        double overlap_s = fmin(wait->to_s, use->work.to_s) - fmax(wait->from_s, use->work.from_s);
        double seconds = fmin(wait->length_s, fmax(overlap_s, 0));
        all_s += seconds;
        own_s += kinds >> wait->kind & 1 ? seconds : 0;
    }
    return all_s >= SHORTEST_WAITS_S ? own_s / all_s : 0;
}

static bool is_blocked(const gw_diagnosis *diagnosis, const gw_use *use)
{
    static const unsigned ON_OTHERS =
        1U << GW_WAIT_LOCK | 1U << GW_WAIT_SOCKET | 1U << GW_WAIT_PIPE | 1U << GW_WAIT_EVENT;
    return share_in(diagnosis, use, ON_OTHERS) >= NOTABLE_SHARE;
}

static const char *command_on(const gw_diagnosis *diagnosis, const gw_use *use)
{
    const gw_team_task *task = task_of(diagnosis, use);
    for (size_t i = 0; i < task->process_count; i++) {
        const gw_process *process = &diagnosis->timeline->processes[task->first_process + i];
        if (process->owner == GW_OWNER_JOB && process->use_count)
            return process->command;
    }
    return NULL;
}

static bool run_one_command(const gw_diagnosis *diagnosis, const gw_use *a, const gw_use *b)
{
    const char *first = command_on(diagnosis, a), *second = command_on(diagnosis, b);
    return first && second && strcmp(first, second) == 0;
}

/* The share of its idle time in which its host was at a limit. Saving has a rule of its own. */
static double limited_share(const gw_use *use)
{
    static const gw_host_state limits[] = {GW_HOST_SHORT_OF_CORES, GW_HOST_READING, GW_HOST_LOADING,
                                           GW_HOST_FEEDING};
    double limited_s = 0;
    for (size_t i = 0; i < GW_COUNT(limits); i++) {
        const gw_idleness_entry *entry = &use->idleness.entries[limits[i]];
        limited_s += entry->gap_idle_s + entry->work_idle_s;
    }
    return limited_s / (gw_idle_s(&use->work) + gw_idle_s(&use->gaps));
}

/* The GPUs that take part: how busy they were, and when their work ended. */
typedef struct {
    double low_pct, top_pct, first_end_s, last_end_s;
    size_t count, blocked;
} field;

static field survey(const gw_diagnosis *diagnosis)
{
    field all = {.low_pct = 100, .first_end_s = INFINITY};
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!takes_part(diagnosis, i))
            continue;
        all.low_pct = fmin(all.low_pct, gw_paced_pct(use));
        all.top_pct = fmax(all.top_pct, gw_paced_pct(use));
        all.first_end_s = fmin(all.first_end_s, use->work.to_s);
        all.last_end_s = fmax(all.last_end_s, use->work.to_s);
        all.blocked += is_blocked(diagnosis, use);
        all.count++;
    }
    return all;
}

/* MPI polls while it waits, so a waiter's thread may be saturated. */
static gw_barrier_part part_by_gpu(const field *all, const gw_use *use)
{
    if (gw_paced_pct(use) >= SAME_PACE * all->top_pct)
        return GW_HOLDS_UP;
    bool waits = gw_mostly_waits_on(use, GW_HOST_QUIET) || gw_mostly_waits_on(use, GW_HOST_FEEDING);
    return waits && SAME_PACE * gw_paced_pct(use) <= all->low_pct ? GW_WAITS : GW_NO_PART;
}

static gw_barrier_part part_by_host(const gw_diagnosis *diagnosis, const field *all,
                                    const gw_use *use)
{
    if (limited_share(use) >= NOTABLE_SHARE)
        return GW_HOLDS_UP;
    if (limited_share(use) > SLIGHT_SHARE || !gw_mostly_waits_on(use, GW_HOST_QUIET))
        return GW_NO_PART;
    bool sleeps_alone = 2 * all->blocked > all->count &&
                        share_in(diagnosis, use, 1U << GW_WAIT_SLEEP) >= 1 - SLIGHT_SHARE;
    return sleeps_alone ? GW_HOLDS_UP : GW_WAITS;
}

/* Tasks that were merely started together can differ as well. So the waiters must wait for another
 * process, or run the same command; and one against one needs both. */
static bool are_in_lock_step(const gw_diagnosis *diagnosis, const field *all,
                             const gw_barrier *found)
{
    bool blocked = 2 * all->blocked > found->waiters,
         same = run_one_command(diagnosis, found->slow, found->waiter);
    if (found->waiters == 1)
        return blocked && same;
    return blocked || same || (!found->by_gpu && gw_are_alike(found->slow, found->waiter));
}

/* The busiest GPU may be the one that waits, by spinning. */
static bool may_spin(const gw_diagnosis *diagnosis, const gw_barrier *found)
{
    gw_ranks ranks = gw_ranks_of(diagnosis);
    return found->by_gpu &&
           (gw_why_no_effort(diagnosis) || gw_waits_for(&ranks, found->slow, found->waiter));
}

bool gw_find_barrier(const gw_diagnosis *diagnosis, gw_barrier *found)
{
    if (!diagnosis->timeline->team.count)
        return false;
    field all = survey(diagnosis);
    *found = (gw_barrier){.by_gpu = all.low_pct < SAME_PACE * all.top_pct};
    found->share = all.low_pct / (found->by_gpu ? all.top_pct : 100);
    if (all.count < 2 || found->share > SLOWER || (found->by_gpu && all.top_pct < 100 * SLOWER) ||
        all.last_end_s - all.first_end_s > fmax(SAME_END_S, SAME_END_SHARE * all.last_end_s))
        return false;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!takes_part(diagnosis, i))
            continue;
        found->parts[i] =
            found->by_gpu ? part_by_gpu(&all, use) : part_by_host(diagnosis, &all, use);
        if (found->parts[i] == GW_NO_PART)
            return false;
        bool waits = found->parts[i] == GW_WAITS;
        *(waits ? &found->waiter : &found->slow) = use;
        ++*(waits ? &found->waiters : &found->slow_count);
    }
    return found->slow_count && found->slow_count <= found->waiters &&
           are_in_lock_step(diagnosis, &all, found) && !may_spin(diagnosis, found);
}

#include "diagnose/lock_step.h"

#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

/* Ranks in lock step differ by a few percent; power-capped clocks by up to a tenth. */
static const double SLOWER = 0.82;
static const double SAME_MEMORY = 0.15, LEAST_MEMORY_PCT = 5;
/* In lock step both do the same work. One that does under half as much runs something else. */
static const double LEAST_WORK = 0.5;
/* Of the shorter one's span of work. GPUs that take turns do not wait for each other. */
static const double LEAST_OVERLAP = 0.5;
/* Among many tasks a few may have another role, such as evaluation. */
static const double MOST_ASIDE = 0.1;

/* Real work for each second that the GPU read as busy, by the best sign that there is; 0 if none.
 */
typedef struct {
    double sm, memory, power;
} vigour;

static vigour vigour_of(const gw_gpu *gpu, double idle_w)
{
    const gw_effort *effort = &gpu->effort;
    const gw_weighted *power = &effort->power_w;
    return (vigour){gw_per_busy(&effort->sm_pct), gw_per_busy(&effort->memory_pct),
                    power->busy_s > 0 ? (power->integral - idle_w * power->length_s) / power->busy_s
                                      : 0};
}

static double lowest_power_w(const gw_timeline *timeline)
{
    double lowest_w = INFINITY;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_stat *stats = timeline->gpus[i]->stats;
        if (stats[GW_POWER_W].count)
            lowest_w = fmin(lowest_w, stats[GW_POWER_W].min);
        if (stats[GW_POWER_LIMIT_W].count)
            lowest_w = fmin(lowest_w, 0.15 * stats[GW_POWER_LIMIT_W].max);
    }
    return isfinite(lowest_w) ? lowest_w : 0;
}

double gw_busy_clock_mhz(const gw_gpu *gpu)
{
    const gw_slowdown *slowdown = &gpu->effort.slowdown;
    double length_s = slowdown->clock_mhz.length_s + slowdown->free_clock_mhz.length_s;
    return length_s > 0
               ? (slowdown->clock_mhz.integral + slowdown->free_clock_mhz.integral) / length_s
               : 0;
}

gw_ranks gw_ranks_of(const gw_diagnosis *diagnosis)
{
    return (gw_ranks){diagnosis, lowest_power_w(diagnosis->timeline)};
}

/* A recording that was cut may hold another phase of the job, so both are read where both worked.
 */
static double pct_beside(const gw_use *use, const gw_use *other)
{
    if (!use->cut && !other->cut)
        return gw_paced_pct(use);
    double from_s = fmax(use->work.from_s, other->work.from_s),
           to_s = fmin(use->work.to_s, other->work.to_s);
    gw_stat stat = gw_series_between(&use->activity->util_pct, from_s, to_s);
    return stat.count && to_s - from_s >= GW_SHORTEST_PACE_S ? gw_stat_mean(&stat) : 0;
}

static double clock_ratio(const gw_use *slow, const gw_use *peer)
{
    double peer_mhz = gw_busy_clock_mhz(peer->gpu), own_mhz = gw_busy_clock_mhz(slow->gpu);
    return own_mhz > 0 && peer_mhz > 0 ? own_mhz / peer_mhz : 1;
}

/* The share of its busy time in which `peer` had real work, if it waited for `slow`; else 1. */
static double working_share(const gw_ranks *ranks, const gw_use *slow, const gw_use *peer)
{
    const gw_timeline *timeline = ranks->diagnosis->timeline;
    double peer_pct = pct_beside(peer, slow);
    if (peer_pct < GW_WAITERS_PCT)
        return 1;
    vigour own = vigour_of(slow->gpu, ranks->idle_w), other = vigour_of(peer->gpu, ranks->idle_w);
    double by_sm = own.sm > 0 && other.sm > 0 ? other.sm / own.sm : 1;
    double by_memory = own.memory >= LEAST_MEMORY_PCT ? other.memory / own.memory : 1;
    double by_power =
        own.power > 0 && peer->gpu->effort.power_w.length_s > 0 ? other.power / own.power : 1;
    double own_pct = pct_beside(slow, peer), by_util = own_pct / peer_pct;
    /* The slow rank's GPU rests, while the others' show no more real work than it does. */
    if (by_util <= SLOWER)
        return (own.sm > 0 ? by_sm : fmin(by_memory, by_power)) <= (1 + by_util) / 2 ? by_util : 1;
    double by_clock = clock_ratio(slow, peer);
    if (own_pct < GW_WAITERS_PCT || ((slow->cut || peer->cut) && by_clock > SLOWER))
        return 1;
    if (own.sm > 0)
        return by_sm <= SLOWER ? fmin(by_sm, by_clock) : 1;
    /* With a slower clock and the same pace of work, memory is as active as on the others. */
    if (by_clock <= SLOWER && own.memory >= LEAST_MEMORY_PCT &&
        by_memory * by_clock < (1 + by_clock) / 2)
        return by_clock;
    /* In a log, a GPU that draws less may just run another job; and so may another model. */
    bool is_comparable = timeline->source == GW_SOURCE_RUN &&
                         !gw_models_differ(&slow->gpu->names, &peer->gpu->names);
    return is_comparable && by_power <= SLOWER * SLOWER && by_clock <= 1 / SLOWER
               ? fmax(by_power, 0.05)
               : 1;
}

bool gw_are_alike(const gw_use *a, const gw_use *b)
{
    double a_mib = a->activity->memory.max, b_mib = b->activity->memory.max;
    return strcmp(a->gpu->names.name, b->gpu->names.name) == 0 && a_mib > 0 &&
           fabs(a_mib - b_mib) <= SAME_MEMORY * a_mib;
}

/* In a log nothing but their likeness says that GPUs are of one job. */
static bool are_peers(const gw_ranks *ranks, const gw_use *slow, const gw_use *peer)
{
    return peer != slow && peer->works &&
           (ranks->diagnosis->timeline->source == GW_SOURCE_RUN || gw_are_alike(slow, peer));
}

static bool work_at_once(const gw_stretch *a, const gw_stretch *b)
{
    double both_s = fmin(a->to_s, b->to_s) - fmax(a->from_s, b->from_s);
    return both_s >= LEAST_OVERLAP * fmin(a->to_s - a->from_s, b->to_s - b->from_s);
}

static double waiting_share(const gw_ranks *ranks, const gw_use *peer, const gw_use *slow)
{
    const gw_diagnosis *diagnosis = ranks->diagnosis;
    bool together = are_peers(ranks, slow, peer) && work_at_once(&slow->work, &peer->work);
    double share = together ? working_share(ranks, slow, peer) : 1;
    return share >= 1 || peer->crowded ||
                   gw_is_taken(diagnosis, (size_t)(peer - diagnosis->uses), GW_WHILE_BUSY)
               ? 1
               : share;
}

bool gw_waits_for(const gw_ranks *ranks, const gw_use *peer, const gw_use *slow)
{
    return waiting_share(ranks, peer, slow) < 1;
}

/* Every other GPU must wait. Among merged tasks, up to half may be slow together, as on a sick
 * node, and a few may stand aside. */
static bool is_held_up(const gw_ranks *ranks, const gw_use *slow, const gw_hold_up *found)
{
    const gw_diagnosis *diagnosis = ranks->diagnosis;
    size_t as_slow = 1, aside = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *peer = &diagnosis->uses[i];
        if (!are_peers(ranks, slow, peer) || gw_waits_for(ranks, peer, slow))
            continue;
        if (!diagnosis->timeline->team.count)
            return false;
        if (gw_waits_for(ranks, found->waiter, peer))
            as_slow++;
        else
            aside += !peer->cut;
    }
    return as_slow <= found->waiters && (double)aside <= MOST_ASIDE * (double)found->waiters;
}

/* Two processes that were merely started together need not do the same work. */
static bool does_other_work(const gw_use *slow, const gw_use *peer)
{
    double own = gw_weighted_mean(&slow->gpu->effort.sm_pct);
    return gw_paced_pct(slow) < GW_WAITERS_PCT && peer->gpu->effort.sm_pct.length_s > 0 &&
           gw_weighted_mean(&peer->gpu->effort.sm_pct) < LEAST_WORK * own;
}

gw_hold_up gw_hold_up_by(const gw_ranks *ranks, const gw_use *slow)
{
    const gw_timeline *timeline = ranks->diagnosis->timeline;
    gw_hold_up found = {0};
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *peer = &ranks->diagnosis->uses[i];
        double share = waiting_share(ranks, peer, slow);
        if (share < 1)
            found = (gw_hold_up){found.share + share, peer, found.waiters + 1};
    }
    if (!found.waiters || !is_held_up(ranks, slow, &found) ||
        (found.waiters == 1 && !timeline->team.count && does_other_work(slow, found.waiter)))
        return (gw_hold_up){.share = 1};
    found.share /= (double)found.waiters;
    return found;
}

double gw_book_waiting_ranks(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_use *slow = &diagnosis->uses[position];
    gw_ranks ranks = gw_ranks_of(diagnosis);
    double share = gw_hold_up_by(&ranks, slow).share;
    if (share >= 1)
        return 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *peer = &diagnosis->uses[i];
        if (gw_waits_for(&ranks, peer, slow))
            gw_book(diagnosis, finding, i, GW_WHILE_BUSY, peer->work.busy_s * (1 - share));
    }
    finding->speedup_max = 1 / (1 - (1 - share) * gw_paced_s(slow) / slow->span_s);
    return 1 - share;
}

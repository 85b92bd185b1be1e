/* GPUs that read as busy while they wait for the slowest rank. */
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

static const double WAITERS_PCT = 88;
/* Ranks in lock step differ by a few percent; power-capped clocks by up to a tenth. */
static const double SLOWER = 0.82, WARN_SLOWER = 0.8;
static const double SAME_MEMORY = 0.15, LEAST_MEMORY_PCT = 5;

const char *gw_why_no_effort(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_stat *stats = use->gpu->stats;
        if (use->works && use->activity->peak_util_pct >= WAITERS_PCT &&
            !stats[GW_SM_ACTIVE_PCT].count &&
            !(stats[GW_POWER_W].count && stats[GW_POWER_LIMIT_W].count))
            return "needs SM activity, or power with its limit";
    }
    return gw_why_no_pace(diagnosis);
}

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

static double busy_clock_mhz(const gw_gpu *gpu)
{
    const gw_slowdown *slowdown = &gpu->effort.slowdown;
    double length_s = slowdown->clock_mhz.length_s + slowdown->free_clock_mhz.length_s;
    return length_s > 0
               ? (slowdown->clock_mhz.integral + slowdown->free_clock_mhz.integral) / length_s
               : 0;
}

/* The share of its busy time in which `peer` had real work, if it waited for `slow`; else 1. */
static double working_share(const gw_timeline *timeline, const gw_use *slow, const gw_use *peer)
{
    double idle_w = lowest_power_w(timeline);
    vigour own = vigour_of(slow->gpu, idle_w), other = vigour_of(peer->gpu, idle_w);
    double by_sm = own.sm > 0 && other.sm > 0 ? other.sm / own.sm : 1;
    double by_memory = own.memory >= LEAST_MEMORY_PCT ? other.memory / own.memory : 1;
    double by_power =
        own.power > 0 && peer->gpu->effort.power_w.length_s > 0 ? other.power / own.power : 1;
    double by_util = gw_paced_pct(slow) / gw_paced_pct(peer);
    if (gw_paced_pct(peer) < WAITERS_PCT)
        return 1;
    /* The slow rank's GPU rests, while the others' show no more real work than it does. */
    if (by_util <= SLOWER)
        return (own.sm > 0 ? by_sm : fmin(by_memory, by_power)) <= (1 + by_util) / 2 ? by_util : 1;
    if (gw_paced_pct(slow) < WAITERS_PCT)
        return 1;
    double peer_mhz = busy_clock_mhz(peer->gpu), own_mhz = busy_clock_mhz(slow->gpu);
    double by_clock = own_mhz > 0 && peer_mhz > 0 ? own_mhz / peer_mhz : 1;
    if (own.sm > 0)
        return by_sm <= SLOWER ? fmin(by_sm, by_clock) : 1;
    /* With a slower clock and the same pace of work, memory is as active as on the others. */
    if (by_clock <= SLOWER && own.memory >= LEAST_MEMORY_PCT &&
        by_memory * by_clock < (1 + by_clock) / 2)
        return by_clock;
    /* In a log, a GPU that draws less may just run another job. */
    bool is_one_job = timeline->source == GW_SOURCE_RUN;
    return is_one_job && by_power <= SLOWER * SLOWER && by_clock <= 1 / SLOWER
               ? fmax(by_power, 0.05)
               : 1;
}

/* Ranks of one job are on one model of GPU, and hold about the same. In a log nothing else says so.
 */
static bool are_alike(const gw_use *a, const gw_use *b)
{
    double a_mib = a->activity->memory.max, b_mib = b->activity->memory.max;
    return strcmp(a->gpu->names.name, b->gpu->names.name) == 0 && a_mib > 0 &&
           fabs(a_mib - b_mib) <= SAME_MEMORY * a_mib;
}

static bool are_peers(const gw_timeline *timeline, const gw_use *a, const gw_use *b)
{
    return timeline->source == GW_SOURCE_RUN || are_alike(a, b);
}

/* One GPU that differs from several is telling. Of just two, each may run a model of its own. */
static bool is_surely_lock_step(const gw_use *slow, const gw_use *peer, size_t peers)
{
    bool rests = gw_paced_pct(slow) < WAITERS_PCT;
    return peers > 1 || (are_alike(slow, peer) &&
                         (rests || busy_clock_mhz(slow->gpu) < SLOWER * busy_clock_mhz(peer->gpu)));
}

/* The mean working share of the others if every one of them waits for this GPU; else 1. */
static double others_share(const gw_diagnosis *diagnosis, size_t slow)
{
    double sum = 0, peers = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *peer = &diagnosis->uses[i];
        if (i == slow || !peer->works ||
            !are_peers(diagnosis->timeline, &diagnosis->uses[slow], peer))
            continue;
        double share = working_share(diagnosis->timeline, &diagnosis->uses[slow], peer);
        if (share >= 1 || peer->crowded || gw_is_taken(diagnosis, i, GW_WHILE_BUSY))
            return 1;
        sum += share;
        peers++;
    }
    return peers > 0 ? sum / peers : 1;
}

static void say_why_slow(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *slow)
{
    static const char *const reasons[GW_HOST_STATE_COUNT] = {

        [GW_HOST_SHORT_OF_CORES] = "queued for CPU cores",
        [GW_HOST_READING] = "waited for storage",
        [GW_HOST_LOADING] = "had loaders that could not keep up",
    };
    if (gw_paced_pct(slow) >= WAITERS_PCT) {
        if (busy_clock_mhz(slow->gpu) > 0)
            gw_evidence(finding, "Its SM clock averaged %.0f MHz.", busy_clock_mhz(slow->gpu));
        GW_COPY(finding->fix, "If that GPU's clock is lower than the others', leave it out or have "
                              "it checked. Otherwise give every rank the same amount of work.");
        return;
    }
    for (gw_host_state state = 0; state < GW_HOST_STATE_COUNT; state++)
        if (reasons[state] && gw_mostly_waits_on(slow, state))
            gw_evidence(finding, "While it rested, the job %s.", reasons[state]);
    GW_APPENDF(finding->fix,
               "Find what that rank's host side does that the others' does not: logging or saving "
               "on one rank, a costlier shard of the data, or fewer cores.%s",
               diagnosis->timeline->job_traits & GW_TRAIT_PYTHON
                   ? " `gpuwhy attach --stacks PID` shows the line."
                   : "");
}

static gw_phrase effort_text(const gw_use *use)
{
    const gw_effort *effort = &use->gpu->effort;
    gw_phrase text = gw_phrasef("%.0f%% utilisation", gw_paced_pct(use));
    if (effort->sm_pct.length_s > 0)
        GW_APPENDF(text.text, " with %.0f%% SM activity", gw_weighted_mean(&effort->sm_pct));
    else if (effort->power_w.length_s > 0)
        GW_APPENDF(text.text, " at %.0f W", gw_weighted_mean(&effort->power_w));
    return text;
}

double gw_book_waiting_ranks(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_use *slow = &diagnosis->uses[position];
    double share = others_share(diagnosis, position);
    if (share >= 1)
        return 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *peer = &diagnosis->uses[i];
        if (i != position && peer->works && are_peers(diagnosis->timeline, slow, peer))
            gw_book(diagnosis, finding, i, GW_WHILE_BUSY, peer->work.busy_s * (1 - share));
    }
    finding->speedup_max = 1 / (1 - (1 - share) * gw_paced_s(slow) / slow->span_s);
    return 1 - share;
}

/* The finding names the slow GPU alone, though most of the loss is the others'. */
static void report_straggler(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position,
                             double share)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *slow = &diagnosis->uses[position], *peer = slow;
    size_t peers = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (i != position && diagnosis->uses[i].works &&
            are_peers(timeline, slow, &diagnosis->uses[i])) {
            peer = &diagnosis->uses[i];
            peers++;
        }
    }
    bool sure = is_surely_lock_step(slow, peer, peers);
    gw_involve(diagnosis, finding, position, sure && share <= WARN_SLOWER ? GW_WARNING : GW_INFO,
               0);
    if (!sure)
        finding->headline = "One rank may hold up the other.";
    gw_book(diagnosis, finding, position, GW_IN_GAPS, INFINITY);
    gw_book(diagnosis, finding, position, GW_BETWEEN_KERNELS, INFINITY);
    finding->share = gw_book_waiting_ranks(diagnosis, finding, position);
    gw_phrase label = gw_gpu_label(timeline, position);
    gw_summarise(finding, "the other ranks wait for the one on %s%s", label.text,
                 finding->pid_count == 1 ? gw_phrasef(" (PID %d)", finding->pids[0]).text : "");
    gw_evidence(finding,
                "%s read %s. The others read like %s, %s. If they are ranks in lock step, they "
                "spin in a collective for about %.0f%% of the time, which counts as busy.",
                label.text, effort_text(slow).text,
                gw_gpu_label(timeline, (size_t)(peer - diagnosis->uses)).text,
                effort_text(peer).text, 100 * (1 - share));
    gw_add_span(finding, slow->work.from_s, slow->work.to_s);
    say_why_slow(diagnosis, finding, slow);
}

const char *gw_rule_straggler(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    size_t working = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        working += use->works;
        if (!use->works || use->crowded || gw_paced_s(use) < GW_SHORTEST_PACE_S ||
            gw_is_explained(diagnosis, i))
            continue;
        double share = others_share(diagnosis, i);
        /* One rank that saves for all is a checkpoint. */
        if (share < 1 &&
            (gw_paced_pct(use) >= WAITERS_PCT || !gw_mostly_waits_on(use, GW_HOST_WRITING))) {
            report_straggler(diagnosis, finding, i, share);
            return NULL;
        }
    }
    return working > 1 ? gw_why_no_effort(diagnosis) : gw_why_no_pace(diagnosis);
}

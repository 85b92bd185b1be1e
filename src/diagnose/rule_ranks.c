/* GPUs that read as busy while they only wait: for good, or for the slowest rank. */
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

/* A collective may wait for a rank that saves or validates, so a long run needs a long silence. */
static const double SHORTEST_HANG_S = 4, LEAST_HANG_SHARE = 0.25, LONG_HANG_S = 300;
static const double SHORTEST_PROGRESS_S = 1.5, MOST_EARLIER_SPIN = 0.2;
/* Looks that are far apart, or few, may each have caught another job. */
static const double LONGEST_STEP_S = 600, FEWEST_STEPS = 4;
/* A watchdog may still log now and then. */
static const double MOST_PRINTING = 0.1;
/* Tearing a job down shows as a moment of work. */
static const double MOST_WORK_AFTER_S = 1.5;

static const double WAITERS_PCT = 88;
/* Ranks in lock step differ by a few percent; power-capped clocks by up to a tenth. */
static const double SLOWER = 0.82, WARN_SLOWER = 0.8;
static const double SAME_MEMORY = 0.15, LEAST_MEMORY_PCT = 5;

bool gw_ends_in_spin(const gw_use *use)
{
    const gw_effort *effort = &use->gpu->effort;
    const gw_spin *spin = &effort->spin;
    return use->works && !use->crowded && use->gpu->step_s <= LONGEST_STEP_S &&
           spin->length_s >= GW_MAX(SHORTEST_HANG_S, FEWEST_STEPS * use->gpu->step_s) &&
           (spin->length_s >= LEAST_HANG_SHARE * use->span_s || spin->length_s >= LONG_HANG_S) &&
           effort->work_after_spin_s <= MOST_WORK_AFTER_S + use->gpu->step_s;
}

static bool made_progress(const gw_spin *spin)
{
    return spin->earlier_work_s >= SHORTEST_PROGRESS_S &&
           spin->earlier_spin_s <= MOST_EARLIER_SPIN * spin->earlier_work_s;
}

/* It has not worked since the others began to spin. */
static bool has_stopped(const gw_use *use, double since_s)
{
    return use->idle || (use->works && use->tail.length_s >= SHORTEST_HANG_S &&
                         use->work.to_s < since_s + MOST_WORK_AFTER_S + use->gpu->step_s);
}

static size_t rank_count(const gw_timeline *timeline)
{
    size_t ranks = 0;
    for (size_t i = 0; i < timeline->process_count; i++)
        ranks += timeline->processes[i].owner == GW_OWNER_JOB && timeline->processes[i].use_count;
    return ranks;
}

/* With no progress before it, only ranks that all stand still tell a hang from small kernels. */
static bool all_ranks_stand(const gw_diagnosis *diagnosis, double since_s)
{
    size_t standing = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if ((gw_ends_in_spin(use) && use->gpu->effort.spin.printing_s == 0) ||
            has_stopped(use, since_s))
            standing++;
        else if (use->works)
            return false;
    }
    size_t ranks = rank_count(diagnosis->timeline);
    return ranks > 1 || (ranks == 0 && standing > 1);
}

static void describe_spin(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *use)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_spin *spin = &use->gpu->effort.spin;
    char signs[200] = "";
    if (spin->power_w.length_s > 0)
        GW_APPENDF(signs, ", at %.0f W", gw_weighted_mean(&spin->power_w));
    if (spin->power_w.length_s > 0 && use->gpu->stats[GW_POWER_LIMIT_W].count)
        GW_APPENDF(signs, " of %.0f", use->gpu->stats[GW_POWER_LIMIT_W].max);
    if (spin->sm_pct.length_s > 0)
        GW_APPENDF(signs, ", with %.0f%% of its SMs active", gw_weighted_mean(&spin->sm_pct));
    if (spin->memory_pct.length_s > 0)
        GW_APPENDF(signs, ", with memory activity at %.0f%%", gw_weighted_mean(&spin->memory_pct));
    gw_evidence(finding, "From %s on, %s read a flat 100%%%s.",
                gw_time(timeline, spin->from_s).text,
                gw_gpu_label(timeline, (size_t)(use - diagnosis->uses)).text, signs);
    if (made_progress(spin))
        gw_evidence(finding, "Before that it had worked differently, for %s.",
                    gw_time(timeline, spin->earlier_work_s).text);
    if (gw_host_knows(&timeline->host_side.sums, GW_PRINTED_KIB_S))
        gw_evidence(finding, "Meanwhile the job printed, wrote and read next to nothing.");
    if (!made_progress(spin))
        gw_evidence(finding,
                    "Processes that run very small kernels and print nothing look the same.");
    gw_add_span(finding, spin->from_s, spin->to_s);
}

static void add_stopped_ranks(const gw_diagnosis *diagnosis, gw_finding *finding, double since_s)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (finding->gpus[i] || !has_stopped(use, since_s) || gw_is_explained(diagnosis, i))
            continue;
        gw_involve(diagnosis, finding, i, GW_WARNING,
                   use->idle ? gw_unused_s(diagnosis, i) : gw_idle_s(&use->tail));
        finding->explains[i] = true;
        gw_evidence(
            finding,
            "%s stood idle meanwhile%s: its rank is likely the one that the others wait for.",
            gw_gpu_label(diagnosis->timeline, i).text,
            !use->idle && use->activity->memory.count && use->tail.held_s < use->tail.length_s / 2
                ? ", and its process had left it"
                : "");
    }
}

static const char *why_no_effort(const gw_diagnosis *diagnosis)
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

const char *gw_rule_hang(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_use *first = NULL;
    const char *doubt = NULL;
    bool ended_badly = timeline->ending.status || timeline->ending.signal;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_spin *spin = &use->gpu->effort.spin;
        if (!gw_ends_in_spin(use))
            continue;
        if (spin->printing_s > MOST_PRINTING * spin->length_s + use->gpu->step_s) {
            doubt =
                made_progress(spin) ? "a GPU may only spin, but the job goes on printing" : doubt;
            continue;
        }
        if (!made_progress(spin) &&
            (spin->earlier_spin_s > SHORTEST_HANG_S || !all_ranks_stand(diagnosis, spin->from_s))) {
            doubt = timeline->ending.known && !ended_badly
                        ? doubt
                        : "a GPU may only spin, but no earlier progress was seen";
            continue;
        }
        bool certain = ended_badly || (timeline->unfinished && made_progress(spin));
        gw_involve(diagnosis, finding, i, certain ? GW_ERROR : GW_WARNING, 0);
        gw_book(diagnosis, finding, i, GW_WHILE_BUSY, spin->length_s);
        first = first ? first : use;
    }
    if (!first)
        return doubt ? doubt : why_no_effort(diagnosis);
    const gw_spin *spin = &first->gpu->effort.spin;
    finding->speedup_max = GW_NO_SPEEDUP;
    gw_summarise(finding, "%s spun for the last %s with no sign of progress",
                 gw_subject(diagnosis, finding).text, gw_time(timeline, spin->length_s).text);
    describe_spin(diagnosis, finding, first);
    add_stopped_ranks(diagnosis, finding, spin->from_s);
    GW_COPY(finding->fix, "Most often this is a collective that one rank never entered: compare "
                          "the ranks' stacks (`py-spy dump`, "
                          "`gdb -p`), and run with NCCL_DEBUG=INFO. If it hangs from the start, "
                          "try NCCL_P2P_DISABLE=1, and check ACS and the IOMMU. "
                          "A lone process may be in a kernel that never ends.");
    return NULL;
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
    return working > 1 ? why_no_effort(diagnosis) : gw_why_no_pace(diagnosis);
}

/* Where a log has evidence that the ordinary rules do not read, or too little for them. */
#include "diagnose/log_rules.h"

#include <string.h>

/* The ordinary rules want this many samples of a GPU. */
static const uint64_t FEWEST_SAMPLES = 4;

static bool is_anything(const gw_diagnosis *diagnosis)
{
    (void)diagnosis;
    return true;
}

static bool is_log(const gw_diagnosis *diagnosis)
{
    gw_source source = diagnosis->timeline->source;
    return source == GW_SOURCE_GPU_LOG || source == GW_SOURCE_APPS_LOG;
}

static bool is_glimpse(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    uint64_t most = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        most = GW_MAX(most, timeline->gpus[i]->samples);
    return is_log(diagnosis) && (diagnosis->too_short || most < FEWEST_SAMPLES);
}

/* Where one of these finds nothing, the ordinary rule has its turn. */
static const struct {
    const char *id;
    gw_rule *decide;
    bool (*applies)(const gw_diagnosis *);
} RULES[] = {
    {"out-of-memory", gw_log_out_of_memory, is_anything},
    {"driver-mismatch", gw_log_driver_mismatch, is_anything},
    {"driver-missing", gw_log_driver_missing, is_log},
    {"gpu-error", gw_log_gpu_lost, is_anything},
    {"order-mismatch", gw_log_order_mismatch, is_log},
    {"stray-context", gw_log_stray_context, is_log},
    {"ranks-share-gpu", gw_log_ranks_share_gpu, is_log},
    {"throttled", gw_log_throttled, is_glimpse},
    {"slow-link", gw_log_slow_link, is_glimpse},
    {"idle-holding-memory", gw_log_idle_holding_memory, is_glimpse},
    {"unused-gpus", gw_log_unused_gpus, is_glimpse},
};

static bool began_empty(const gw_diagnosis *diagnosis)
{
    static const double HELD_SHARE = 0.1;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (use->works && use->lead.held_s > HELD_SHARE * use->span_s)
            return false;
    }
    return true;
}

/* A logger that goes on long after the job was not started by it, so its start means nothing. */
static bool ended_empty(const gw_diagnosis *diagnosis)
{
    static const double SHORTEST_TAIL_S = 10, TAIL_TO_LEAD = 0.1;
    bool any = false;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        double empty_s = use->activity->memory.count ? use->tail.length_s - use->tail.held_s : 0;
        if (use->works && empty_s < GW_MAX(SHORTEST_TAIL_S, TAIL_TO_LEAD * use->lead.length_s))
            return false;
        any |= use->works;
    }
    return any;
}

static bool rests_on_all_gpus(const gw_diagnosis *diagnosis, const gw_finding *finding)
{
    for (size_t i = 0; !finding->of_identity && i < diagnosis->timeline->gpu_count; i++)
        if (gw_is_ours(&diagnosis->uses[i]))
            return false;
    return finding->of_identity ? strcmp(finding->id, "shared-gpu") != 0
                                : strcmp(finding->id, "never-used") == 0;
}

bool gw_decide_from_log(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (timeline->narrowed && timeline->source == GW_SOURCE_RUN &&
        rests_on_all_gpus(diagnosis, finding)) {
        *reason = "--gpu leaves GPUs out";
        return true;
    }
    if (strcmp(finding->id, "slow-start") == 0 && is_log(diagnosis)) {
        if (began_empty(diagnosis))
            finding->headline = "The work began late, or the logger early.";
        return began_empty(diagnosis) && ended_empty(diagnosis);
    }
    for (size_t i = 0; i < GW_COUNT(RULES); i++)
        if (strcmp(RULES[i].id, finding->id) == 0 && RULES[i].applies(diagnosis))
            RULES[i].decide(diagnosis, finding);
    return finding->summary[0];
}

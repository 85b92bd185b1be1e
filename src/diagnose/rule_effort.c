/* A GPU that is given too little to do, or the wrong kind. */
#include "diagnose/knobs.h"
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

/* The share of SMs that is active while a kernel runs. DCGM's guide calls under 50% ineffective. */
static const double EMPTY_WARN_PCT = 25, EMPTY_INFO_PCT = 33, LOOKS_BUSY_PCT = 60;
/* Without GPM. An H200 draws 18% of its limit with one SM spinning, and over 75% in any real
 * kernel. */
static const double WEAK_WARN_POWER = 0.3, WEAK_INFO_POWER = 0.36, FULL_POWER = 0.5;
static const double WEAK_MEMORY_PCT = 8, FULL_MEMORY_PCT = 20, WEAK_BUSY_PCT = 85;
/* Gao et al. (ICSE 2024) take 50% of memory for a batch that is too small; half that is safer. */
static const double SMALL_BATCH_MEMORY = 0.25, BUSY_LOADERS = 0.3;
/* A two-sevenths slice of a GPU has a quarter of its memory, a three-sevenths one half. */
static const double OVERSIZED_MEMORY = 0.2, OVERSIZED_PCT = 47, LARGE_GPU_MIB = 15000;
/* On an H200 an FP32 matrix product keeps that pipe 76% busy, and runs 15 times faster in BF16. */
static const double TENSOR_PCT = 1, FP32_PCT = 15, FP32_MATMUL_PCT = 76, TENSOR_GAIN = 15;
static const double WORKS_HARD_PCT = 40, MEMORY_BOUND_PCT = 60;
static const int FIRST_TENSOR_CORES = 70;

static const char *const NEEDS_TRACE = "this GPU gives no SM activity; --trace shows its kernels";

static bool has_pace(const gw_use *use)
{
    return use->works && !use->crowded && !use->glimpsed && gw_paced_s(use) >= GW_SHORTEST_PACE_S;
}

static double power_share(const gw_gpu *gpu)
{
    const gw_stat *limit = &gpu->stats[GW_POWER_LIMIT_W];
    return limit->count && limit->max > 0
               ? gw_weighted_mean(&gpu->effort.loaded_power_w) / limit->max
               : 0;
}

/* The share of the GPU's range of power, above its lowest, that it drew. */
static double fill_by_power(const gw_gpu *gpu)
{
    double limit_w = gpu->stats[GW_POWER_LIMIT_W].max;
    double idle_w = fmin(gpu->stats[GW_POWER_W].min, 0.15 * limit_w);
    return fmax((gw_weighted_mean(&gpu->effort.loaded_power_w) - idle_w) / (limit_w - idle_w),
                0.02);
}

static void add_empty(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position,
                      gw_severity severity, double fill)
{
    gw_involve(diagnosis, finding, position, severity, 0);
    gw_book(diagnosis, finding, position, GW_WHILE_BUSY,
            diagnosis->uses[position].work.busy_s * (1 - fill));
    gw_add_span(finding, diagnosis->uses[position].work.from_s,
                diagnosis->uses[position].work.to_s);
}

static bool is_empty_on_the_whole(const gw_use *use)
{
    const gw_effort *effort = &use->gpu->effort;
    if (effort->sm_pct.busy_s > 0)
        return use->level_pct >= LOOKS_BUSY_PCT && gw_per_busy(&effort->sm_pct) <= EMPTY_WARN_PCT;
    double power = power_share(use->gpu);
    return use->level_pct >= WEAK_BUSY_PCT && power > 0 && power <= WEAK_WARN_POWER &&
           effort->loaded_memory_pct.length_s > 0 &&
           gw_weighted_mean(&effort->loaded_memory_pct) <= WEAK_MEMORY_PCT;
}

/* A stretch at the end that the run's mean hides, and that `hang` did not take. */
static bool judge_last_stretch(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    const gw_spin *spin = &use->gpu->effort.spin;
    if (!gw_ends_in_spin(use) || is_empty_on_the_whole(use) ||
        spin->earlier_spin_s + spin->length_s > 0.8 * use->work.length_s)
        return false;
    gw_involve(diagnosis, finding, position, GW_WARNING, 0);
    gw_book(diagnosis, finding, position, GW_WHILE_BUSY,
            spin->length_s * (1 - fmax(gw_weighted_mean(&spin->sm_pct) / 100, 0.1)));
    gw_add_span(finding, spin->from_s, spin->to_s);
    gw_evidence(
        finding,
        "For its last %s, %s read a flat 100%% with low power and next to no memory activity.",
        gw_time(diagnosis->timeline, spin->length_s).text,
        gw_gpu_label(diagnosis->timeline, position).text);
    return true;
}

/* Returns why it cannot tell, or NULL. */
static const char *judge_fill(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    const gw_effort *effort = &use->gpu->effort;
    gw_phrase label = gw_gpu_label(diagnosis->timeline, position);
    if (judge_last_stretch(diagnosis, finding, position))
        return NULL;
    if (effort->sm_pct.busy_s > 0) {
        double fill_pct = gw_per_busy(&effort->sm_pct);
        if (use->level_pct < LOOKS_BUSY_PCT || fill_pct > EMPTY_INFO_PCT)
            return NULL;
        if (fill_pct < 1 && power_share(use->gpu) >= FULL_POWER)
            return "SM activity reads as none, but power says otherwise";
        add_empty(diagnosis, finding, position, fill_pct <= EMPTY_WARN_PCT ? GW_WARNING : GW_INFO,
                  fmax(fill_pct, 0.5) / 100);
        gw_evidence(
            finding,
            "%s read %.0f%% utilisation, but while kernels ran only %.*f%% of its SMs were active.",
            label.text, use->level_pct, fill_pct < 10, fill_pct);
        return NULL;
    }
    double power = power_share(use->gpu), memory_pct = gw_weighted_mean(&effort->loaded_memory_pct);
    if (power >= FULL_POWER || memory_pct >= FULL_MEMORY_PCT)
        return NULL;
    if (use->level_pct < WEAK_BUSY_PCT || power == 0 || power > WEAK_INFO_POWER ||
        memory_pct > WEAK_MEMORY_PCT)
        return NEEDS_TRACE;
    bool has_memory = effort->loaded_memory_pct.length_s > 0;
    add_empty(diagnosis, finding, position,
              has_memory && power <= WEAK_WARN_POWER ? GW_WARNING : GW_INFO,
              fill_by_power(use->gpu));
    gw_evidence(finding,
                "%s read %.0f%% utilisation, but drew only %.0f%% of its power limit%s. That is "
                "weak evidence: %s.",
                label.text, use->level_pct, 100 * power,
                has_memory
                    ? gw_phrasef(", and its memory was active %.0f%% of the time", memory_pct).text
                    : "",
                NEEDS_TRACE);
    return NULL;
}

const char *gw_rule_small_kernels(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *reason = gw_why_no_pace(diagnosis);
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        /* A profile is often shorter than a pace. */
        bool profiled = diagnosis->timeline->source == GW_SOURCE_TRACE && diagnosis->uses[i].works;
        if (!(has_pace(&diagnosis->uses[i]) || profiled) ||
            gw_is_taken(diagnosis, i, GW_WHILE_BUSY))
            continue;
        const char *doubt = judge_fill(diagnosis, finding, i);
        reason = reason ? reason : doubt;
    }
    if (!finding->evidence_count)
        return reason;
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        if (strcmp(diagnosis->unchecked[i].id, "hang") == 0 &&
            strstr(diagnosis->unchecked[i].reason, "may only spin"))
            gw_evidence(finding,
                        "A hang looks the same: check that the job's output still moves on.");
    if (gw_has_holes(diagnosis->timeline))
        gw_evidence(finding,
                    "Waiting for a rank whose recording is missing or cut looks the same.");
    gw_summarise(finding, "%s looked busy, but the kernels left most SMs empty",
                 gw_subject(diagnosis, finding).text);
    GW_APPENDF(
        finding->fix,
        "Give each kernel more to do: a larger batch or grid, or several inputs at once. Fuse "
        "small ones (%s). If the work is just small, run several such jobs on one GPU under MPS.",
        gw_framework_knob(diagnosis, GW_KNOB_GRAPHS));
    return NULL;
}

static bool has_other_cause(const gw_diagnosis *diagnosis, size_t position)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const double *booked_s = diagnosis->findings[i].booked_s[position];
        if (booked_s[GW_IN_GAPS] + booked_s[GW_BETWEEN_KERNELS] > 0)
            return true;
    }
    return false;
}

static double memory_share(const gw_use *use)
{
    const gw_stat *memory = &use->activity->memory;
    return memory->count && memory->max > 0 && gw_capacity_mib(use) > 0
               ? memory->max / gw_capacity_mib(use)
               : 1;
}

/* Loaders that work a good part of the time, or a wait for data or requests. */
static bool may_wait_for_input(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    gw_finding scratch = {0};
    gw_involve(diagnosis, &scratch, position, GW_INFO, 0);
    gw_explain_wait(diagnosis, &scratch, use->work.from_s, use->work.to_s);
    gw_wait_kind kind = scratch.wait ? scratch.wait->kind : GW_WAIT_UNKNOWN;
    return gw_host_mean(&use->idleness.entries[GW_HOST_QUIET].host, GW_LOADER_LOAD) >=
               BUSY_LOADERS ||
           kind == GW_WAIT_PIPE || kind == GW_WAIT_SOCKET || kind == GW_WAIT_FILE_SYSTEM;
}

const char *gw_rule_small_batch(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *reason = gw_why_no_host(diagnosis, GW_THREAD_CORES);
    for (size_t i = 0; !reason && i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];

        gw_severity severity;
        if (!has_pace(use) || use->long_pause || gw_has_stalls(use) ||
            !gw_is_low(diagnosis, i, &severity) || has_other_cause(diagnosis, i) ||
            memory_share(use) > SMALL_BATCH_MEMORY || !gw_mostly_waits_on(use, GW_HOST_QUIET) ||
            may_wait_for_input(diagnosis, i))
            continue;
        gw_involve(diagnosis, finding, i, severity, 0);
        gw_book(diagnosis, finding, i, GW_IN_GAPS, INFINITY);
        gw_book(diagnosis, finding, i, GW_BETWEEN_KERNELS, INFINITY);
        gw_add_span(finding, use->work.from_s, use->work.to_s);
        gw_evidence(finding, "%s ran steadily at %.0f%%, with at most %s of its %s of memory.",
                    gw_gpu_label(diagnosis->timeline, i).text, gw_paced_pct(use),
                    gw_mib(use->activity->memory.max).text, gw_mib(gw_capacity_mib(use)).text);
    }
    if (!finding->evidence_count)
        return reason;
    gw_summarise(finding, "each step gives %s too little to do",
                 gw_subject(diagnosis, finding).text);
    gw_evidence(finding, "No loader, core or disk was at its limit. A wait for the network or a "
                         "timer would look the same.");
    GW_COPY(finding->fix,
            "Raise the batch size until memory is about three quarters full, and adjust the "
            "learning rate if it trains. If its data comes over the network, fetch further ahead "
            "first. If the work is just small, share the GPU.");
    return NULL;
}

/* Returns why it cannot tell, or NULL. */
static const char *judge_tensor_use(const gw_diagnosis *diagnosis, gw_finding *finding,
                                    size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    const gw_effort *effort = &use->gpu->effort;
    int capability = use->gpu->names.capability;
    if (capability && capability < FIRST_TENSOR_CORES)
        return NULL;
    if (effort->tensor_pct.busy_s <= 0)
        return "needs --trace on this GPU";
    double fp32_pct = gw_per_busy(&effort->fp32_pct);
    bool has_fp32 = effort->fp32_pct.length_s > 0;
    bool may_multiply = (!has_fp32 || diagnosis->timeline->job_traits & GW_TRAITS_OF_FRAMEWORKS) &&
                        gw_per_busy(&effort->dram_pct) < MEMORY_BOUND_PCT;
    if (gw_per_busy(&effort->tensor_pct) >= TENSOR_PCT ||
        gw_per_busy(&effort->sm_pct) < WORKS_HARD_PCT || gw_paced_pct(use) < WORKS_HARD_PCT ||
        (fp32_pct < FP32_PCT && !may_multiply))
        return NULL;
    gw_involve(diagnosis, finding, position, GW_INFO, 0);
    gw_add_span(finding, use->work.from_s, use->work.to_s);
    gw_evidence(finding,
                "On %s, SMs were %.0f%% active while kernels ran, and tensor cores %.0f%%%s.",
                gw_gpu_label(diagnosis->timeline, position).text, gw_per_busy(&effort->sm_pct),
                gw_per_busy(&effort->tensor_pct),
                has_fp32 ? gw_phrasef("; plain FP32 units were %.0f%% active", fp32_pct).text : "");
    double share =
        (has_fp32 ? fmin(fp32_pct / FP32_MATMUL_PCT, 1) : 1) * use->work.busy_s / use->span_s;
    finding->speedup_max = fmax(finding->speedup_max, 1 / (1 - share * (1 - 1 / TENSOR_GAIN)));
    return NULL;
}

const char *gw_rule_no_tensor_cores(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *reason = gw_why_no_pace(diagnosis);
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const char *doubt =
            has_pace(&diagnosis->uses[i]) ? judge_tensor_use(diagnosis, finding, i) : NULL;
        reason = reason ? reason : doubt;
    }
    if (!finding->evidence_count)
        return reason;
    gw_summarise(finding, "%s computed without tensor cores", gw_subject(diagnosis, finding).text);
    GW_APPENDF(
        finding->fix,
        "If the work is matrix products or convolutions, and less precision will do, use %s.",
        gw_framework_knob(diagnosis, GW_KNOB_PRECISION));
    return NULL;
}

/* Once another cause is mended the job may fill its GPU, so only small work counts. */
static bool may_grow(const gw_diagnosis *diagnosis, size_t position)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const gw_finding *other = &diagnosis->findings[i];
        if (other->gpus[position] && other->lost_gpu_s > 0 && !gw_starts_with(other->id, "small-"))
            return true;
    }
    return false;
}

const char *gw_rule_oversized(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *reason = gw_why_no_pace(diagnosis);
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_weighted *sm = &use->gpu->effort.sm_pct;
        if (!has_pace(use) || gw_capacity_mib(use) < LARGE_GPU_MIB ||
            gw_is_instance(&use->gpu->names) || memory_share(use) > OVERSIZED_MEMORY ||
            use->stalls || may_grow(diagnosis, i))
            continue;
        double power = power_share(use->gpu);
        double active_pct = gw_paced_pct(use) * (sm->busy_s > 0 ? gw_per_busy(sm) / 100 : 1);
        bool by_power =
            active_pct > OVERSIZED_PCT && sm->busy_s <= 0 && power > 0 && power < FULL_POWER;
        if (active_pct > OVERSIZED_PCT && !by_power) {
            reason = reason || sm->busy_s > 0 || power > 0 ? reason : NEEDS_TRACE;
            continue;
        }
        gw_involve(diagnosis, finding, i, GW_INFO, 0);
        gw_evidence(finding, "On %s the job used at most %s of %s, and %.0f%% of %s.",
                    gw_gpu_label(diagnosis->timeline, i).text,
                    gw_mib(use->activity->memory.max).text, gw_mib(gw_capacity_mib(use)).text,
                    by_power ? 100 * power : active_pct,
                    by_power         ? "its power limit, which is weaker evidence than SM activity"
                    : sm->busy_s > 0 ? "the SMs"
                                     : "the time");
    }
    if (!finding->evidence_count)
        return reason;
    finding->speedup_max = 1;
    gw_summarise(finding, "a smaller GPU or a MIG slice would do");
    gw_add_span(finding, 0, diagnosis->timeline->duration_s);
    GW_COPY(finding->fix, "If the job must stay this size, ask for a smaller GPU or a MIG slice, "
                          "which often starts sooner too.");
    return NULL;
}

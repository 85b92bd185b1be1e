/* What one look, or a few, can show. A working GPU reads 0% now and then, so an idle one is only
 * info here. */
#include "diagnose/log_rules.h"

/* An idle GPU that drives a screen reads 1% now and then. */
static const double IDLE_PCT = 1;
static const size_t GPUS_IN_EVIDENCE = 4;

bool gw_looks_busy(const gw_gpu *gpu)
{
    const gw_stat *util = &gpu->stats[GW_UTIL_PCT];
    return util->count && gw_stat_mean(util) > GW_PAUSE_PCT;
}

static bool looks_idle(const gw_gpu *gpu)
{
    return gpu->stats[GW_UTIL_PCT].count && gpu->stats[GW_UTIL_PCT].max <= IDLE_PCT;
}

bool gw_looks_empty(const gw_gpu *gpu)
{
    const gw_stat *memory = &gpu->stats[GW_MEMORY_USED_MIB];
    return looks_idle(gpu) && memory->count && memory->max < GW_CONTEXT_MIB;
}

/* The job's process that holds most of a GPU; NULL if the log lists none there. */
static const gw_process *main_holder(const gw_timeline *timeline, size_t position, bool *drawn_on)
{
    const gw_process *largest = NULL;
    double largest_mib = -1;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        for (size_t u = 0; u < process->use_count; u++) {
            const gw_process_use *use = &process->uses[u];
            *drawn_on |= use->gpu == position && use->is_service;
            if (use->gpu == position && !use->is_service && use->memory_mib.max > largest_mib) {
                largest = process;
                largest_mib = use->memory_mib.max;
            }
        }
    }
    return largest;
}

static const char *when(const gw_gpu *gpu)
{
    return gpu->samples > 1 ? "in these few readings" : "at that moment";
}

static bool add_if_held(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_gpu *gpu = timeline->gpus[position];
    const gw_stat *memory = &gpu->stats[GW_MEMORY_USED_MIB];
    bool drawn_on = false;
    const gw_process *holder = main_holder(timeline, position, &drawn_on);
    if (!looks_idle(gpu) || !memory->count || gw_is_explained(diagnosis, position) ||
        (holder ? memory->max < GW_CONTEXT_MIB : drawn_on || memory->max < GW_DESKTOP_MIB))
        return false;
    gw_involve(diagnosis, finding, position, GW_INFO, 0);
    if (finding->evidence_count < GPUS_IN_EVIDENCE)
        gw_evidence(finding, "%s held %s at %.0f%% utilisation%s.",
                    gw_gpu_label(timeline, position).text, gw_mib(memory->max).text,
                    gpu->stats[GW_UTIL_PCT].max,
                    holder ? gw_phrasef(", for PID %d (%.60s)", holder->pid,
                                        holder->command ? holder->command : "no name")
                                 .text
                           : "");
    return true;
}

static const gw_use *add_held_gpus(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_use *largest = NULL;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (add_if_held(diagnosis, finding, i) &&
            (!largest || use->activity->memory.max > largest->activity->memory.max))
            largest = use;
    }
    return largest;
}

static size_t mark_busy(const gw_timeline *timeline, gw_finding *busy)
{
    size_t count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        count += busy->gpus[i] = gw_looks_busy(timeline->gpus[i]);
    return count;
}

const char *gw_log_idle_holding_memory(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_use *held =
        mark_busy(diagnosis->timeline, &(gw_finding){0}) ? NULL : add_held_gpus(diagnosis, finding);
    if (!held)
        return NULL;
    finding->headline = "Memory was held without work just then.";
    gw_summarise(finding, "%s, %s held memory and did no work", when(held->gpu),
                 gw_subject(diagnosis, finding).text);
    GW_COPY(finding->fix, "So short a look may have caught a pause. If it stays so, end the "
                          "process, or find what it waits for.");
    gw_explain_reservation(diagnosis, finding, held);
    return NULL;
}

const char *gw_log_unused_gpus(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_finding busy = {0};
    if (!mark_busy(timeline, &busy))
        return NULL;
    const gw_use *held = add_held_gpus(diagnosis, finding);
    size_t empty = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!gw_looks_empty(timeline->gpus[i]) || gw_is_explained(diagnosis, i))
            continue;
        gw_involve(diagnosis, finding, i, GW_INFO, 0);
        empty++;
    }
    if (empty)
        gw_evidence(finding, "%zu GPU%s empty. A log does not say which were the job's.", empty,
                    empty == 1 ? " was" : "s were");
    if (!held && !empty)
        return NULL;
    finding->headline = "Not all GPUs had work just then.";
    gw_summarise(finding, "%s, %s worked while %s did not", when(timeline->gpus[0]),
                 gw_subject(diagnosis, &busy).text, gw_subject(diagnosis, finding).text);
    GW_COPY(finding->fix,
            "So short a look may have caught a pause. If it stays so, spread the work "
            "(DistributedDataParallel, MirroredStrategy), or give the job only the "
            "GPUs that it uses.");
    if (held)
        gw_explain_reservation(diagnosis, finding, held);
    return NULL;
}

/* A bare hardware slowdown also shows whenever the clocks change, and the power cap is routine. */
const char *gw_log_throttled(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    static const unsigned HEAT = GW_SOFTWARE_THERMAL | GW_HARDWARE_THERMAL;
    /* A card at its temperature target trims its clock a little, on and off. */
    static const double WARN_CLOCK_SHARE = 0.5;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_gpu *gpu = diagnosis->timeline->gpus[i];
        const gw_stat *stats = gpu->stats;
        unsigned bits =
            (unsigned)stats[GW_CLOCK_REASONS].min & (unsigned)stats[GW_CLOCK_REASONS].max;
        if (!gw_looks_busy(gpu) || !(bits & (HEAT | GW_POWER_BRAKE)))
            continue;
        bool crawls =
            stats[GW_SM_CLOCK_MHZ].count &&
            stats[GW_SM_CLOCK_MHZ].max < WARN_CLOCK_SHARE * stats[GW_MAX_SM_CLOCK_MHZ].max;
        gw_involve(diagnosis, finding, i, crawls ? GW_WARNING : GW_INFO, 0);
        finding->headline = "Its clocks were held down just then.";
        gw_evidence(finding, "%s reported a %s%s.", gw_gpu_label(diagnosis->timeline, i).text,
                    bits & HEAT ? "thermal slowdown" : "power brake",
                    stats[GW_SM_CLOCK_MHZ].count && stats[GW_MAX_SM_CLOCK_MHZ].count
                        ? gw_phrasef(", and ran at %.0f of %.0f MHz", stats[GW_SM_CLOCK_MHZ].max,
                                     stats[GW_MAX_SM_CLOCK_MHZ].max)
                              .text
                        : "");
        gw_summarise(finding, "%s, the driver was slowing %s", when(gpu),
                     gw_subject(diagnosis, finding).text);
        GW_COPY(finding->fix,
                "Check its cooling and power supply, or tell the node's administrator.");
    }
    return NULL;
}

/* A link changes its generation all the time to save power, so only lanes count here. */
const char *gw_log_slow_link(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    /* Many boards share 16 lanes between two slots, which costs little. */
    static const double FEW_LANES_SHARE = 0.25;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_gpu *gpu = diagnosis->timeline->gpus[i];
        double width = gpu->stats[GW_LINK_WIDTH].max, full = gpu->stats[GW_MAX_LINK_WIDTH].max;
        if (!gw_looks_busy(gpu) || width <= 0 || width > FEW_LANES_SHARE * full)
            continue;
        gw_involve(diagnosis, finding, i, GW_INFO, 0);
        gw_evidence(finding, "%s had %.0f of its %.0f PCIe lanes while it worked.",
                    gw_gpu_label(diagnosis->timeline, i).text, width, full);
        gw_summarise(finding, "%s, %s had a narrow link to the host", when(gpu),
                     gw_subject(diagnosis, finding).text);
        GW_COPY(finding->fix, "If the job copies much, reseat the card or move it to a full slot.");
    }
    return NULL;
}

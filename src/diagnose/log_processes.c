/* Where a log shows processes to be. It does not say whose they are, so these ask for patterns that
 * separate jobs hardly make. */
#include "diagnose/log_rules.h"

#include <stdlib.h>
#include <string.h>

/* The largest bare context on record, and how much more a process holds where it works. */
static const double BARE_MIB = 1200, WORK_TO_BARE = 2;
/* A launcher starts its ranks one after another. */
static const int RANK_PIDS_APART = 16;

static const gw_process_use *largest_use(const gw_process *process)
{
    const gw_process_use *largest = NULL;
    for (size_t u = 0; process->owner == GW_OWNER_JOB && u < process->use_count; u++)
        if (!largest || process->uses[u].memory_mib.max > largest->memory_mib.max)
            largest = &process->uses[u];
    return largest && largest->memory_mib.max > BARE_MIB ? largest : NULL;
}

/* Another process of the same program that works on that GPU at the same time. */
static const gw_process *rank_on(const gw_timeline *timeline, const gw_process *process,
                                 const gw_process_use *use, int pids_apart)
{
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *other = &timeline->processes[i];
        const gw_process_use *main = largest_use(other);
        if (other != process && main && main->gpu == use->gpu && main->from_s <= use->to_s &&
            use->from_s <= main->to_s && abs(other->pid - process->pid) <= pids_apart &&
            other->command && process->command && strcmp(other->command, process->command) == 0)
            return other;
    }
    return NULL;
}

const char *gw_log_stray_context(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    /* Each rank's own threads and loaders take PIDs in between. */
    static const int FAMILY_PIDS_APART = 1024;
    const gw_timeline *timeline = diagnosis->timeline;
    size_t count = 0;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        const gw_process_use *main = largest_use(process);
        for (size_t u = 0; main && u < process->use_count; u++) {
            const gw_process_use *use = &process->uses[u];
            double held_mib = use->memory_mib.max;
            if (held_mib < GW_CONTEXT_MIB || held_mib > BARE_MIB || use->sm_pct.max > 0 ||
                held_mib * WORK_TO_BARE > main->memory_mib.max ||
                !rank_on(timeline, process, use, FAMILY_PIDS_APART))
                continue;
            finding->gpus[use->gpu] = true;
            if (count++ < GW_MAX_FINDING_PIDS)
                finding->pids[finding->pid_count++] = process->pid;
            gw_evidence(finding, "PID %d held %s on %s, and %s on %s, where another rank was.",
                        process->pid, gw_mib(main->memory_mib.max).text,
                        gw_gpu_label(timeline, main->gpu).text, gw_mib(held_mib).text,
                        gw_gpu_label(timeline, use->gpu).text);
        }
    }
    if (!count)
        return NULL;
    finding->severity = GW_WARNING;
    gw_summarise(finding, "%s had %zu bare context%s of ranks that work elsewhere",
                 gw_subject(diagnosis, finding).text, count, gw_plural((double)count));
    GW_COPY(finding->fix,
            "Choose the device before any other CUDA call "
            "(torch.cuda.set_device(local_rank)), and pass map_location to torch.load.");
    return NULL;
}

const char *gw_log_ranks_share_gpu(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t empty = 0, busy = 0, ranks = 0, position = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        empty += gw_looks_empty(timeline->gpus[i]);
        busy += gw_looks_busy(timeline->gpus[i]);
    }
    for (size_t i = 0; empty && busy == 1 && i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        const gw_process_use *main = largest_use(process);
        if (main && gw_looks_busy(timeline->gpus[main->gpu]) &&
            rank_on(timeline, process, main, RANK_PIDS_APART)) {
            position = main->gpu;
            ranks++;
        }
    }
    if (ranks < 2)
        return NULL;
    gw_involve(diagnosis, finding, position, GW_INFO, 0);
    finding->headline = "Its ranks seem to crowd onto one GPU.";
    gw_summarise(finding, "%zu processes of one program were on %s while %zu GPU%s empty", ranks,
                 gw_gpu_label(timeline, position).text, empty, empty == 1 ? " was" : "s were");
    gw_evidence(finding,
                "Their PIDs are neighbours, as those of one launcher's ranks are. A log does "
                "not say whether the job was given the empty GPUs.");
    GW_COPY(finding->fix, "Have each rank choose its GPU: torch.cuda.set_device(local_rank).");
    return NULL;
}

/* Which processes ended up on which GPUs. */
#include "diagnose/rule.h"

#include <string.h>

/* A bare context takes 100 to 600 MiB, and over 1,000 with PyTorch before CUDA 11.7. */
static const double BARE_CONTEXT_MIB = 1200;
/* Shares per process are statistical, so an idle process can be credited with a little. */
static const double IDLE_SM_PCT = 1;
/* Processes that pass through say nothing of where a job is placed. */
static const double LASTING_SHARE = 0.25;
/* A neighbour that takes less than this of the GPU's time and memory is harmless. */
static const double NEIGHBOUR_SHARE = 0.1;

static bool lasts(const gw_timeline *timeline, const gw_process_use *use)
{
    return timeline->snapshot || use->to_s - use->from_s >= LASTING_SHARE * timeline->duration_s;
}

static double sm_pct(const gw_process_use *use)
{
    return use->sm_pct.count ? gw_stat_mean(&use->sm_pct) : 0;
}

static bool is_rank(const gw_process *process)
{
    return process->owner == GW_OWNER_JOB && process->use_count;
}

/* By its SM share where that is known, else by its memory. */
const gw_process_use *gw_home_of(const gw_diagnosis *diagnosis, const gw_process *process)
{
    const gw_process_use *home = NULL;
    double best = -1;
    for (size_t i = 0; i < process->use_count; i++) {
        const gw_process_use *use = &process->uses[i];
        bool works = diagnosis->uses[use->gpu].works;
        double score = works * 1e12 + (sm_pct(use) > IDLE_SM_PCT ? sm_pct(use) * 1e9 : 0) +
                       use->memory_mib.max;
        if (score > best) {
            home = use;
            best = score;
        }
    }
    return home;
}

static bool is_bare(const gw_diagnosis *diagnosis, const gw_process_use *use,
                    const gw_process_use *home)
{
    /* Without figures per process, only its size shows that a context on a busy GPU is idle. */
    bool idle =
        !diagnosis->timeline->snapshot && (!diagnosis->uses[use->gpu].works || use->sm_pct.count)
            ? sm_pct(use) <= IDLE_SM_PCT
            : use->memory_mib.max * 2 <= home->memory_mib.max;
    return use != home && idle && use->memory_mib.count &&
           use->memory_mib.max <= BARE_CONTEXT_MIB && lasts(diagnosis->timeline, use) &&
           (diagnosis->timeline->snapshot || diagnosis->uses[home->gpu].works);
}

/* The reason, if the job has several of something and the driver names none of its processes. */
static const char *why_unplaced(const gw_diagnosis *diagnosis, bool several_gpus)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t gpus = 0, ranks = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        gpus += diagnosis->uses[i].claim == GW_PROBABLY_THE_JOBS;
    for (size_t i = 0; i < timeline->process_count; i++)
        ranks += (timeline->processes[i].traits & GW_TRAIT_LIBCUDA) != 0;
    return (several_gpus ? gpus > 1 : gpus && ranks > 1)
               ? "the driver does not say which process is on which GPU"
               : NULL;
}

static void suspect_wrong_gpu(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_process *lone = NULL;
    for (size_t i = 0; i < timeline->process_count; i++) {
        if (is_rank(&timeline->processes[i]) && lone)
            return;
        if (is_rank(&timeline->processes[i]))
            lone = &timeline->processes[i];
    }
    if (!lone || lone->use_count != 2)
        return;
    const gw_process_use *home = gw_home_of(diagnosis, lone),
                         *other = lone->uses + (home == lone->uses);
    gw_cuda_view view;
    gw_process_view(timeline, lone, &view);
    if (!view.ordinals[home->gpu].known || view.ordinals[home->gpu].value != 0 ||
        !is_bare(diagnosis, other, home))
        return;
    gw_involve(diagnosis, finding, home->gpu, GW_WARNING, 0);
    gw_involve_idle(diagnosis, finding, other->gpu);
    gw_summarise(finding, "the program may have asked for %s, but its work is on %s",
                 gw_in_cuda_terms(diagnosis, &view, other->gpu).text,
                 gw_in_cuda_terms(diagnosis, &view, home->gpu).text);
    gw_evidence(finding,
                "PID %d keeps an idle context of %s on the first, and uses the default device.",
                lone->pid, gw_mib(other->memory_mib.max).text);
    gw_evidence(finding, "This is a suspicion; `run --expect cuda:N` makes it a check.");
}

const char *gw_rule_wrong_gpu(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    GW_COPY(finding->fix, "Make that GPU the default before any other CUDA call, in every thread "
                          "(torch.cuda.set_device, cudaSetDevice), or show the job only that GPU: "
                          "`gpuwhy which --export NAME` prints the line.");
    if (diagnosis->timeline->expected[0])
        return gw_check_expectation(diagnosis, finding);
    if (!diagnosis->too_short || diagnosis->timeline->snapshot)
        suspect_wrong_gpu(diagnosis, finding);
    return why_unplaced(diagnosis, true);
}

const char *gw_rule_stray_context(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    int pids[GW_MAX_FINDING_PIDS];
    size_t count = 0;
    double memory_mib = 0;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        if (!is_rank(process) || process->use_count < 2)
            continue;
        const gw_process_use *home = gw_home_of(diagnosis, process);
        gw_cuda_view view;
        gw_process_view(timeline, process, &view);
        for (const gw_process_use *use = process->uses; use < process->uses + process->use_count;
             use++) {
            bool is_default = view.ordinals[use->gpu].known && view.ordinals[use->gpu].value == 0;
            if (!is_bare(diagnosis, use, home) || gw_is_explained(diagnosis, use->gpu) ||
                !(is_default || diagnosis->uses[use->gpu].works))
                continue;
            gw_involve_idle(diagnosis, finding, use->gpu);
            gw_evidence(finding, "PID %d works on %s, and keeps %s idle on %s.", process->pid,
                        gw_gpu_label(timeline, home->gpu).text, gw_mib(use->memory_mib.max).text,
                        gw_gpu_label(timeline, use->gpu).text);
            memory_mib += use->memory_mib.max;
            if (count < GW_COUNT(pids) && (!count || pids[count - 1] != process->pid))
                pids[count++] = process->pid;
        }
    }
    if (!count)
        return why_unplaced(diagnosis, true);
    memcpy(finding->pids, pids, count * sizeof pids[0]);
    finding->pid_count = count;
    gw_summarise(finding, "%zu process%s left idle contexts on %s, which take %s", count,
                 count == 1 ? "" : "es", gw_subject(diagnosis, finding).text,
                 gw_mib(memory_mib).text);
    GW_COPY(finding->fix, "Choose the device before any other CUDA call (torch.cuda.set_device("
                          "local_rank)), and pass map_location to torch.load.");
    return NULL;
}

/* One that the job could have had for a rank. */
static bool is_spare(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_allocation *allocation = &diagnosis->allocation;
    /* Tasks that are each shown one GPU see no spare, though their node has one. */
    bool is_read_by_team =
        timeline->team.count && timeline->gpus[position]->stats[GW_HOLDER_COUNT].count;
    if (diagnosis->uses[position].cut ||
        !(allocation->placed ? allocation->allotted[position]
                             : diagnosis->view.ordinals[position].known || is_read_by_team) ||
        timeline->gpus[position]->names.mig_enabled || diagnosis->uses[position].works)
        return false;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        for (size_t u = 0; u < process->use_count; u++)
            if (process->uses[u].gpu == position && !process->uses[u].is_service &&
                (process->owner != GW_OWNER_JOB || gw_home_of(diagnosis, process)->gpu == position))
                return false;
    }
    return true;
}

/* A launcher or a loader can keep a bare context beside the one process that works. */
static bool is_bystander(const gw_diagnosis *diagnosis, const gw_process_use *use)
{
    const gw_stat *all = &diagnosis->uses[use->gpu].activity->memory;
    if (sm_pct(use) > IDLE_SM_PCT || use->memory_mib.max > BARE_CONTEXT_MIB)
        return false;
    return (use->sm_pct.count && !diagnosis->timeline->snapshot) ||
           all->max - use->memory_mib.max > 8 * use->memory_mib.max;
}

/* The job's processes that were at home on a GPU at one time: the middle of the longest's stay. */
static size_t ranks_on(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t count = 0;
    gw_span longest = {0, -1};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < timeline->process_count; i++) {
            const gw_process *process = &timeline->processes[i];
            const gw_process_use *home = is_rank(process) ? gw_home_of(diagnosis, process) : NULL;
            if (!home || home->gpu != position || !lasts(timeline, home) ||
                is_bystander(diagnosis, home))
                continue;
            double middle_s = (longest.from_s + longest.to_s) / 2;
            if (pass == 0 && home->to_s - home->from_s > longest.to_s - longest.from_s)
                longest = (gw_span){home->from_s, home->to_s};
            count += pass == 1 && home->from_s <= middle_s && middle_s <= home->to_s;
        }
    }
    return count;
}

static bool tasks_share(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        if (is_rank(process) && gw_home_of(diagnosis, process)->gpu == position &&
            gw_task_of_process(timeline, process) != gw_task_of_gpu(timeline, position))
            return true;
    }
    return false;
}

const char *gw_rule_ranks_share_gpu(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_finding spare = {0};
    size_t spares = 0, ranks = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        spares += spare.gpus[i] = is_spare(diagnosis, i);
    /* One task may well run several processes on a GPU; a job's tasks seldom mean to share one. */
    bool of_tasks = timeline->team.count && !diagnosis->allocation.shares;
    for (size_t i = 0; (spares || of_tasks) && i < timeline->gpu_count; i++) {
        size_t here = timeline->snapshot || diagnosis->uses[i].works ? ranks_on(diagnosis, i) : 0;
        if (here < 2 || (!spares && !tasks_share(diagnosis, i)))
            continue;
        ranks += here;
        gw_involve(diagnosis, finding, i, spares ? GW_WARNING : GW_INFO, 0);
        gw_evidence(finding, "%zu of the job's processes are on %s at once.", here,
                    gw_gpu_label(timeline, i).text);
    }
    if (!ranks)
        return spares ? why_unplaced(diagnosis, false) : NULL;
    gw_summarise(finding, "%zu ranks share %s", ranks, gw_subject(diagnosis, finding).text);
    if (!spares) {
        GW_COPY(finding->fix, "If that is not meant, start one task for each GPU (srun "
                              "--gpus-per-task=1), or ask for more GPUs.");
        return NULL;
    }
    GW_APPENDF(finding->summary, ", while %s had none", gw_subject(diagnosis, &spare).text);
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (spare.gpus[i] && !gw_is_explained(diagnosis, i))
            finding->lost_gpu_s += gw_unused_s(diagnosis, i);
        finding->explains[i] = spare.gpus[i];
    }
    GW_COPY(finding->fix, "Choose the device by the rank on the node: torch.cuda.set_device(int("
                          "os.environ[\"LOCAL_RANK\"])), cudaSetDevice(local_rank), or srun "
                          "--gpus-per-task=1.");
    return NULL;
}

static bool is_neighbour(const gw_diagnosis *diagnosis, const gw_process *process,
                         const gw_process_use *use)
{
    const char *job = diagnosis->allocation.job;
    /* A PID that cannot be looked up is a stranger's only where the job's own can be. */
    bool stranger =
        process->owner == GW_OWNER_OTHER ||
        (process->owner == GW_OWNER_UNKNOWN && diagnosis->timeline->gpus[use->gpu]->job_held);
    return stranger && !use->is_service && !(process->traits & GW_TRAIT_SIBLING) &&
           !(job && strcmp(process->job, job) == 0) && lasts(diagnosis->timeline, use);
}

static void add_neighbour(const gw_diagnosis *diagnosis, gw_finding *finding,
                          const gw_process *process, const gw_process_use *its)
{
    const gw_use *use = &diagnosis->uses[its->gpu];
    double capacity_mib = gw_capacity_mib(use);
    bool heavy = !its->sm_pct.count || sm_pct(its) >= 100 * NEIGHBOUR_SHARE ||
                 (capacity_mib > 0 && its->memory_mib.max >= NEIGHBOUR_SHARE * capacity_mib);
    bool harms = diagnosis->timeline->snapshot || (heavy && !use->idle);
    gw_involve(diagnosis, finding, its->gpu,
               harms && !diagnosis->allocation.shares ? GW_WARNING : GW_INFO, 0);
    gw_phrase figures =
        gw_phrasef("%s", its->memory_mib.count ? gw_mib(its->memory_mib.max).text : "a context");
    if (its->sm_pct.count && !diagnosis->timeline->snapshot)
        GW_APPENDF(figures.text, " and %.0f%% of the time", sm_pct(its));
    gw_evidence(finding, "PID %d (%s%s%s) has %s on %s.", process->pid,
                process->name[0] ? process->name : "not visible from here",
                process->job[0] ? ", job " : "", process->job, figures.text,
                gw_gpu_label(diagnosis->timeline, its->gpu).text);
}

const char *gw_rule_shared_gpu(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        for (const gw_process_use *use = process->uses; use < process->uses + process->use_count;
             use++) {
            /* Without the job's id, its other processes would pass for neighbours. */
            bool allotted = timeline->snapshot && diagnosis->allocation.allotted[use->gpu] &&
                            diagnosis->allocation.job;
            if ((timeline->gpus[use->gpu]->job_held || allotted) &&
                is_neighbour(diagnosis, process, use))
                add_neighbour(diagnosis, finding, process, use);
        }
    }
    if (!finding->evidence_count)
        return NULL;
    gw_summarise(finding, "another job is on %s", gw_subject(diagnosis, finding).text);
    GW_COPY(finding->fix,
            diagnosis->allocation.shares
                ? "This job asked for a share of a GPU. For a whole one, use --gres=gpu:1."
            : diagnosis->allocation.placed
                ? "The GPU was allotted to this job: tell the node's administrator."
                : "Move to a free GPU: `gpuwhy which` shows who is on each.");
    return NULL;
}

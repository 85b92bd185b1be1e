/* What CUDA sees, against what the user and the scheduler meant. */
#include "diagnose/rule.h"

#include <string.h>

static const char *list_of(const gw_diagnosis *diagnosis)
{
    return gw_env(gw_job_env(diagnosis->timeline), "CUDA_VISIBLE_DEVICES");
}

/* The ways in which people and schedulers say "no GPU" on purpose. */
static bool means_none(const char *list)
{
    static const char *const spellings[] = {"", "-1", "NoDevFiles", "10000"};
    for (size_t i = 0; i < GW_COUNT(spellings); i++)
        if (strcmp(list, spellings[i]) == 0)
            return true;
    return false;
}

/* The job may have changed its variables and be using a GPU that the driver does not credit. */
static bool may_hold_unseen(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if (diagnosis->uses[i].claim == GW_MAYBE_THE_JOBS && !diagnosis->view.ordinals[i].known)
            return true;
    return false;
}

static bool under_scheduler(const gw_diagnosis *diagnosis)
{
    const char *scheduler = diagnosis->allocation.scheduler;
    return scheduler && strcmp(scheduler, "container") != 0;
}

static bool uses_cuda(const gw_process *process)
{
    return process->owner == GW_OWNER_JOB && process->env &&
           (process->use_count || process->traits & GW_TRAIT_LIBCUDA);
}

static bool knows_node(const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (!timeline->gpus[i]->names.uuid[0] && gw_may_open(timeline->gpus[i]))
            return false;
    return timeline->driver.state == GW_DRIVER_OK &&
           (int)timeline->gpu_count >= timeline->driver.gpu_count;
}

const char *gw_rule_no_gpu_visible(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (!knows_node(diagnosis) || diagnosis->view.count || may_hold_unseen(diagnosis))
        return NULL;
    const char *list = list_of(diagnosis);
    int open = gw_device_order(timeline, NULL).count;
    finding->severity = GW_ERROR;
    gw_summarise(finding, "CUDA sees no GPU");
    GW_COPY(finding->fix, "Ask the scheduler for a GPU (--gres=gpu:1, request_gpus = 1), or pass "
                          "one into the container (docker run --gpus all).");
    if (!open) {
        gw_evidence(finding, "The driver works, but gives this job access to no GPU.");
    } else if (!list) {
        gw_evidence(finding, "Every GPU is in MIG mode and has no instance.");
        GW_COPY(finding->fix, "Ask the node's administrator to create instances or turn MIG off.");
    } else {
        gw_evidence(finding, "CUDA_VISIBLE_DEVICES=\"%.200s\" leaves none of the %d that %s here.",
                    list, open, open == 1 ? "is" : "are");
        if (!means_none(list) || !under_scheduler(diagnosis) || diagnosis->allocation.count)
            GW_COPY(finding->fix, "Correct or unset CUDA_VISIBLE_DEVICES. Under a scheduler, leave "
                                  "it as the scheduler set it.");
    }
    return NULL;
}

static void explain_entry(const gw_diagnosis *diagnosis, const gw_cuda_view *view,
                          gw_finding *finding)
{
    static const char *const faults[] = {
        [GW_LIST_TRAILING_TEXT] =
            "is read only up to the end of its first number; there are no ranges",
        [GW_LIST_NOT_A_NAME] = "is neither a number nor a UUID",
        [GW_LIST_OUT_OF_RANGE] = "is not the number of a GPU here",
        [GW_LIST_UNKNOWN_UUID] = "is not the UUID of a GPU here",
        [GW_LIST_AMBIGUOUS_UUID] = "begins the UUIDs of several GPUs",
        [GW_LIST_MIXED_KINDS] = "mixes numbers and UUIDs",
        [GW_LIST_REPEATED] = "names a GPU for the second time",
    };
    int open = gw_device_order(diagnosis->timeline, NULL).count;
    gw_summarise(finding, "entry %d of CUDA_VISIBLE_DEVICES, \"%s\", %s", view->entry_number,
                 view->entry.text, faults[view->fault]);
    if (view->fault == GW_LIST_REPEATED)
        gw_evidence(finding, "CUDA then rejects the whole list.");
    else if (view->fault != GW_LIST_TRAILING_TEXT)
        gw_evidence(finding, "CUDA ignores that entry and every one after it.");
    if (view->fault == GW_LIST_OUT_OF_RANGE)
        gw_evidence(finding,
                    "Numbers count from 0 among the %d GPU%s that this job may open, not among the "
                    "node's.",
                    open, gw_plural(open));
}

/* The job's list if it is at fault, else the first such of a process that uses CUDA, else NULL. */
static const char *find_bad_list(const gw_diagnosis *diagnosis, gw_cuda_view *view,
                                 gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    *view = diagnosis->view;
    if (view->fault && !means_none(list_of(diagnosis)))
        return list_of(diagnosis);
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        const char *list = gw_env(process->env, "CUDA_VISIBLE_DEVICES");
        if (!uses_cuda(process) || !list || means_none(list))
            continue;
        gw_process_view(timeline, process, view);
        if (view->fault) {
            finding->pids[finding->pid_count++] = process->pid;
            gw_evidence(finding, "This is the list of PID %d (%s).", process->pid, process->name);
            return list;
        }
    }
    return NULL;
}

const char *gw_rule_bad_visible_devices(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    if (!knows_node(diagnosis) || may_hold_unseen(diagnosis) ||
        !gw_device_order(diagnosis->timeline, NULL).count)
        return NULL;
    gw_cuda_view at_fault, *view = &at_fault;
    const char *list = find_bad_list(diagnosis, view, finding);
    if (!list)
        return NULL;
    finding->severity = diagnosis->view.count ? GW_WARNING : GW_ERROR;
    GW_COPY(finding->fix, "List each GPU once, by number or by UUID, with commas between. "
                          "`gpuwhy which --export NAME...` prints a line that cannot be misread.");
    if (view->fault == GW_LIST_EXTRA_MIG) {
        gw_summarise(finding,
                     "CUDA_VISIBLE_DEVICES lists several devices, but driver %s shows a "
                     "process only the first MIG instance",
                     diagnosis->timeline->driver.version);
        GW_COPY(finding->fix, "Run one process for each instance, or use driver 570 or later.");
    } else {
        explain_entry(diagnosis, view, finding);
    }
    gw_evidence(finding, "With CUDA_VISIBLE_DEVICES=\"%.200s\", CUDA sees %d GPU%s.", list,
                view->count, gw_plural(view->count));
    return NULL;
}

/* Hiding GPUs renumbers the rest, which people expect. A change of order surprises them. */
const char *gw_rule_order_mismatch(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_cuda_view *view = &diagnosis->view;
    if (!knows_node(diagnosis) || view->overruled)
        return NULL;
    json_t *env = json_pack("{ss ss*}", "CUDA_DEVICE_ORDER", "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES",
                            list_of(diagnosis));
    gw_cuda_view by_bus;
    gw_cuda_view_of(timeline, env, &by_bus);
    json_decref(env);
    bool by_speed = false, reordered = false;
    for (size_t i = 0, rank = 0; i < timeline->gpu_count; i++) {
        gw_ordinal ordinal = view->ordinals[i];
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        if (!ordinal.known)
            continue;
        by_speed |= !by_bus.ordinals[i].known || by_bus.ordinals[i].value != ordinal.value;
        reordered |= ordinal.value != (int)rank++ && !gw_is_instance(names);
        if ((by_speed || reordered) && ordinal.value != names->index.value) {
            gw_involve(diagnosis, finding, i, GW_INFO, 0);
            gw_evidence(finding, "cuda:%d is nvidia-smi's %d (%s).", ordinal.value,
                        names->index.value, names->name);
        }
    }
    if (by_speed) {
        gw_summarise(finding, "CUDA %sputs the fastest GPU first, and nvidia-smi does not",
                     view->guessed ? "most likely " : "");
        gw_evidence(finding, "Numbers in CUDA_VISIBLE_DEVICES follow CUDA's order too.");
        GW_COPY(finding->fix, "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or choose GPUs by UUID.");
    } else if (finding->evidence_count) {
        gw_summarise(finding,
                     "CUDA_VISIBLE_DEVICES lists the GPUs in another order than nvidia-smi");
        GW_COPY(finding->fix, "If that is not meant, list them in rising order.");
    }
    return NULL;
}

static void advise_on_allocation(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *scheduler = diagnosis->allocation.scheduler;
    const char *knob = strcmp(scheduler, "Slurm") == 0      ? "ConstrainDevices=yes in cgroup.conf"
                       : strcmp(scheduler, "HTCondor") == 0 ? "STARTER_HIDE_GPU_DEVICES = true"
                                                            : "a container that is not privileged";
    if (diagnosis->view.asked || (diagnosis->view.guessed && !diagnosis->view.overruled))
        GW_COPY(finding->fix, "Set CUDA_DEVICE_ORDER=PCI_BUS_ID. ");
    GW_APPENDF(finding->fix,
               "Do not set or unset CUDA_VISIBLE_DEVICES in the job. If it does not, tell the "
               "administrator that the node lets jobs reach each other's GPUs; %s prevents that.",
               knob);
}

/* What the job, or any process of it that uses CUDA, can see. Returns how many. */
static int find_reach(const gw_diagnosis *diagnosis, bool *reach)
{
    const gw_timeline *timeline = diagnosis->timeline;
    int count = 0;
    for (size_t p = 0; p <= timeline->process_count; p++) {
        gw_cuda_view own;
        bool has_own = p < timeline->process_count && uses_cuda(&timeline->processes[p]);
        if (has_own)
            gw_process_view(timeline, &timeline->processes[p], &own);
        const gw_cuda_view *view = has_own ? &own : &diagnosis->view;
        for (size_t i = 0; i < timeline->gpu_count; i++) {
            count += view->ordinals[i].known && !reach[i];
            reach[i] |= view->ordinals[i].known;
        }
    }
    return count;
}

const char *gw_rule_outside_allocation(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_allocation *allocation = &diagnosis->allocation;
    if (!allocation->counted || !knows_node(diagnosis))
        return NULL;
    bool reach[GW_MAX_GPUS] = {0};
    int reached = find_reach(diagnosis, reach), outside = 0, used = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!reach[i] ||
            (allocation->placed ? allocation->permitted[i] : reached <= allocation->count))
            continue;
        gw_involve(diagnosis, finding, i, GW_WARNING, 0);
        outside++;
        used += gw_is_ours(&diagnosis->uses[i]);
    }
    if (!outside)
        return NULL;
    gw_phrase job = gw_job_label(allocation);
    gw_summarise(finding, "%s was given %d GPU%s, but ", job.text, allocation->count,
                 gw_plural(allocation->count));
    if (allocation->placed)
        GW_APPENDF(finding->summary, "can reach %s, which it was not given",
                   gw_subject(diagnosis, finding).text);
    else
        GW_APPENDF(finding->summary, "can reach %d", reached);
    gw_evidence(finding, "The allocation is %s.", allocation->source);
    if (reached > diagnosis->view.count || diagnosis->view.overruled)
        gw_evidence(finding, "A process of the job has changed CUDA_VISIBLE_DEVICES.");
    else if (list_of(diagnosis))
        gw_evidence(finding, "CUDA_VISIBLE_DEVICES is \"%.200s\".", list_of(diagnosis));
    else
        gw_evidence(finding, "CUDA_VISIBLE_DEVICES is not set, so CUDA sees all %d.", reached);
    if (used && allocation->placed)
        gw_evidence(finding, "The job holds %d of the GPUs that are not its own.", used);
    advise_on_allocation(diagnosis, finding);
    return NULL;
}

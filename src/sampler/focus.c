#include "sampler/focus.h"

#include "identity/visible.h"
#include "sampler/moment.h"

/* Until the task holds a GPU, the next glance may show where its work begins. */
static const double SEARCHING_SHARE = 0.2, LONGEST_SEARCHING_S = 5;
/* After that, a context counts only if it stays for a quarter of the run. */
static const double SETTLED_SHARE = 0.5, SHORTEST_SETTLED_S = 2, LONGEST_SETTLED_S = 30;
/* The timeline takes a step ten times as long as the one before for a hole. */
static const double STEEPEST_GROWTH = 8;

/* A task that CUDA shows one GPU will use that or none, so it misses nothing by reading it. */
static void find_only_visible(gw_focus *focus)
{
    gw_timeline *names = focus->names;
    names->driver.state = GW_DRIVER_OK;
    names->env = gw_own_env();
    gw_cuda_view view;
    gw_cuda_view_of(names, names->env, &view);
    for (size_t i = 0; view.count == 1 && i < names->gpu_count; i++)
        if (view.ordinals[i].known)
            focus->only_visible = names->gpus[i]->names.index;
    gw_timeline_free(names);
    focus->names = NULL;
    focus->named = true;
}

void gw_focus_begin_tick(gw_focus *focus, double at_s, double step_s, bool last)
{
    focus->at_s = at_s;
    focus->usual.step_s = step_s;
    focus->usual.last = last;
    if (focus->names)
        find_only_visible(focus);
}

static bool is_followed(const gw_focus *focus, int index)
{
    if (!focus->narrow || focus->gpus[index].held)
        return true;
    /* Where the driver hides PIDs, any use that is nobody's may be the task's. */
    return !focus->held_count &&
           (focus->gpus[index].unclaimed ||
            (focus->only_visible.known && focus->only_visible.value == index));
}

static double glance_period_s(const gw_focus *focus)
{
    double age_s = focus->at_s - focus->changed_s;
    return focus->held_count
               ? gw_between(SHORTEST_SETTLED_S, SETTLED_SHARE * age_s, LONGEST_SETTLED_S)
               : GW_MIN(SEARCHING_SHARE * age_s, LONGEST_SEARCHING_S);
}

gw_nvml_plan gw_focus_plan(void *context, gw_smi_index index)
{
    gw_focus *focus = context;
    gw_nvml_plan plan = focus->usual;
    gw_focus_gpu *gpu = &focus->gpus[index.value];
    plan.contested = gpu->contested;
    plan.slow_lists = gpu->slow_lists;
    double since_s = focus->at_s - gpu->glanced_s;
    if (!is_followed(focus, index.value)) {
        double period_s = GW_MIN(glance_period_s(focus), STEEPEST_GROWTH * gpu->period_s);
        if (since_s < period_s && !plan.last)
            return (gw_nvml_plan){.depth = GW_READ_NOTHING};
        plan.depth = GW_READ_HOLDERS;
        plan.shares = false;
    }
    gpu->period_s = GW_MAX(gpu->glanced_s > 0 ? since_s : 0, plan.step_s);
    gpu->glanced_s = focus->at_s;
    return plan;
}

static void learn_names(gw_focus *focus, size_t position, const gw_nvml_gpu *gpu)
{
    if (!focus->names)
        focus->names = gw_timeline_new();
    gw_gpu *added = focus->names ? gw_timeline_gpu(focus->names, position) : NULL;
    if (added)
        added->names = gpu->names;
}

void gw_focus_learn(gw_focus *focus, size_t position, const gw_nvml_gpu *gpu,
                    const gw_company *company)
{
    if (focus->narrow && !focus->named)
        learn_names(focus, position, gpu);
    gw_focus_gpu *own = &focus->gpus[gpu->names.index.value];
    /* A GPU comes before its MIG instances, which add to what it says. */
    if (!gw_is_instance(&gpu->names))
        own->unclaimed = own->contested = own->slow_lists = false;
    size_t jobs = (size_t)company->count[GW_OWNER_JOB], all = gpu->processes.count;
    /* Without a job of our own, each process may be another job's. */
    own->contested |= all > jobs && (jobs || focus->usual.live);
    own->slow_lists |= company->in_slow_lists;
    own->unclaimed |= company->count[GW_OWNER_UNKNOWN] || company->count[GW_OWNER_MPS_SERVER] ||
                      (!all && !gpu->names.mig_enabled &&
                       gw_value_or(&gpu->readings, GW_MEMORY_USED_MIB, 0) >= GW_CONTEXT_MIB);
    if (jobs && !own->held) {
        own->held = true;
        focus->held_count++;
        focus->changed_s = focus->at_s;
    }
}

#include "diagnose/roles.h"

/* Helpers that only wait, such as multiprocessing's resource tracker, stay below this. */
static const double LEAST_LOADER_CORES = 0.01, LEAST_SIBLING_CORES = 0.1;
static const int MAX_DEPTH = 8;

static bool descends_from_feeder(const gw_timeline *timeline, const gw_process *process)
{
    for (int depth = 0; depth < MAX_DEPTH && (process = gw_parent_of(timeline, process)); depth++)
        if (process->use_count)
            return true;
    return false;
}

const char *gw_role_of(const gw_timeline *timeline, const gw_process *process)
{
    if (process->use_count)
        return "feeder";
    if (process->traits & GW_TRAIT_FORKED && process->traits & GW_TRAITS_OF_FRAMEWORKS)
        return "loader";
    const gw_team_task *task = gw_task_of_process(timeline, process);
    bool any_feeder = task && task->names_processes;
    for (size_t i = 0; !task && i < timeline->gpu_count; i++)
        any_feeder |= timeline->gpus[i]->job_held;
    double least_cores =
        descends_from_feeder(timeline, process) ? LEAST_LOADER_CORES : LEAST_SIBLING_CORES;
    bool worked =
        process->metered && (process->cpu_s >= least_cores * timeline->duration_s ||
                             process->read_mib >= timeline->duration_s * least_cores * 10);
    return any_feeder && worked ? "loader" : "other";
}

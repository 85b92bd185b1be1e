#include "model/process.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

const char *const gw_wait_names[GW_WAIT_KIND_COUNT] = {
    [GW_WAIT_UNKNOWN] = "unknown",
    [GW_WAIT_CPU] = "cpu",
    [GW_WAIT_SLEEP] = "sleep",
    [GW_WAIT_PIPE] = "pipe",
    [GW_WAIT_LOCK] = "lock",
    [GW_WAIT_SOCKET] = "socket",
    [GW_WAIT_FILE_SYSTEM] = "file-system",
    [GW_WAIT_TERMINAL] = "terminal",
    [GW_WAIT_STOPPED] = "stopped",
    [GW_WAIT_CHILD] = "child",
    [GW_WAIT_EVENT] = "event",
};

/* Whole names, not prefixes: NVIDIA_API_KEY and its like must never reach a recording. */
static const char *const KEPT_VARIABLES[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NVIDIA_VISIBLE_DEVICES",
    "TF_FORCE_GPU_ALLOW_GROWTH",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_CLIENT_MEM_FRACTION",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "SLURM_JOB_ID",
    "SLURM_JOBID",
    "SLURM_ARRAY_JOB_ID",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS",
    "SLURM_GPUS_ON_NODE",
    "SLURM_SHARDS_ON_NODE",
    "BATCH_SYSTEM",
    "_CONDOR_AssignedGPUs",
    "_CONDOR_JOB_AD",
    "_CONDOR_MACHINE_AD",
    "_CONDOR_SLOT",
    "PBS_JOBID",
    "LSB_JOBID",
    "JOB_ID",
    "SGE_ROOT",
    "SGE_TASK_ID",
    "SGE_O_HOST",
    "KUBERNETES_SERVICE_HOST",
};

const char *gw_env(const json_t *env, const char *name)
{
    return json_string_value(json_object_get(env, name));
}

void gw_env_keep(json_t *env, const char *assignment)
{
    for (size_t i = 0; i < GW_COUNT(KEPT_VARIABLES); i++) {
        const char *name = KEPT_VARIABLES[i];
        if (!gw_starts_with(assignment, name) || assignment[strlen(name)] != '=')
            continue;
        const char *value = assignment + strlen(name) + 1;
        if (!json_object_get(env, name))
            json_object_set_new(env, name, *value ? gw_json_text(value) : json_string(""));
    }
}

json_t *gw_own_env(void)
{
    json_t *env = json_object();
    for (char **variable = environ; *variable; variable++)
        gw_env_keep(env, *variable);
    return env;
}

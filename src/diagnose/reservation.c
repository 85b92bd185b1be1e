/* Frameworks that take GPU memory before they need it. */
#include "diagnose/rule.h"

#include <math.h>
#include <strings.h>

static const gw_reservation VLLM = {
    "vLLM reserves about 90% of a GPU's memory for its cache when it starts",
    "To hold less, lower vLLM's --gpu-memory-utilization.",
};
static const gw_reservation JAX = {
    "JAX reserves 75% of each GPU's memory when it starts",
    "To hold less, set XLA_PYTHON_CLIENT_PREALLOCATE=false.",
};
static const gw_reservation TENSORFLOW = {
    "TensorFlow reserves nearly all memory on every visible GPU when it starts",
    "To hold less, set TF_FORCE_GPU_ALLOW_GROWTH=true.",
};

static bool variable_is(const json_t *env, const char *name, const char *value)
{
    const char *actual = gw_env(env, name);
    return actual && strcasecmp(actual, value) == 0;
}

static double held_share(const gw_use *use)
{
    double capacity_mib = gw_capacity_mib(use);
    return capacity_mib > 0 && use->activity->memory.count
               ? use->activity->memory.max / capacity_mib
               : 0;
}

/* Programs import frameworks that they do not run on the GPU, so the size must fit too. */
const gw_reservation *gw_reservation_of(const gw_diagnosis *diagnosis, const gw_use *use)
{
    unsigned traits = diagnosis->timeline->job_traits;
    const json_t *env = gw_job_env(diagnosis->timeline);
    double share = held_share(use);
    bool jax = traits & GW_TRAIT_JAX &&
               !variable_is(env, "XLA_PYTHON_CLIENT_PREALLOCATE", "false") &&
               !variable_is(env, "XLA_PYTHON_CLIENT_ALLOCATOR", "platform");
    bool tensorflow =
        traits & GW_TRAIT_TENSORFLOW && !variable_is(env, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
    if (traits & GW_TRAIT_VLLM && share >= 0.5)
        return &VLLM;
    if (tensorflow && share >= 0.85)
        return &TENSORFLOW;
    return jax && share >= 0.7 ? &JAX : NULL;
}

void gw_explain_reservation(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *use)
{
    const gw_reservation *proved = gw_reservation_of(diagnosis, use);
    double share = held_share(use);
    const gw_reservation *alike = share >= 0.925              ? &TENSORFLOW
                                  : share >= 0.885            ? &VLLM
                                  : fabs(share - 0.76) < 0.02 ? &JAX
                                                              : NULL;

    if (proved) {
        gw_evidence(finding, "Memory held is not work done: %s.", proved->what);
        GW_APPENDF(finding->fix, " %s", proved->fix);
    } else if (alike && diagnosis->timeline->job_traits & GW_TRAIT_MAPS_READ) {
        gw_evidence(finding,
                    "Memory held is not work done. It is no up-front reservation by TensorFlow, "
                    "JAX or vLLM, as far as the job's libraries and variables show.");
    } else if (alike) {
        gw_evidence(finding,
                    "Memory held is not work done. The share resembles an up-front reservation: "
                    "for example, %s. %s",
                    alike->what, alike->fix);
    } else {
        gw_evidence(finding, "Memory held is not work done.");
    }
}

#include "diagnose/knobs.h"

#include <string.h>

/* The first row whose trait the job has. TensorFlow comes late: others load it for TensorBoard or
 * tf.data. */
static const struct {
    unsigned trait;
    const char *knobs[GW_KNOB_COUNT];
} FRAMEWORKS[] = {
    {GW_TRAIT_TORCH,
     {"DataLoader(num_workers=..., persistent_workers=True)",
      "DataLoader's num_workers and prefetch_factor",
      "torch.distributed.checkpoint.async_save, or torch.save of a CPU copy in a thread",
      "torch.compile(mode=\"reduce-overhead\") or CUDA graphs",
      "torch.autocast(\"cuda\", torch.bfloat16), or torch.set_float32_matmul_precision(\"high\")"}},
    {GW_TRAIT_JAX,
     {"Grain's worker_count, or tf.data's num_parallel_calls",
      "flax.jax_utils.prefetch_to_device, or tf.data's prefetch", "Orbax's AsyncCheckpointer",
      "jax.jit around the whole step, and jax.lax.scan over small steps",
      "bfloat16, or jax.default_matmul_precision(\"tensorfloat32\")"}},
    {GW_TRAIT_TENSORFLOW,
     {"dataset.map(..., num_parallel_calls=tf.data.AUTOTUNE)",
      "dataset.interleave(..., num_parallel_calls=tf.data.AUTOTUNE) and prefetch",
      "tf.train.CheckpointOptions(enable_async=True)",
      "tf.function(jit_compile=True), or Keras's steps_per_execution",
      "keras.mixed_precision.set_global_policy(\"mixed_float16\")"}},
    {0,
     {"processes, or threads that share no lock", "several reads in flight, ahead of their use",
      "a copy in host memory, written by another thread", "fused kernels or CUDA graphs",
      "TF32 or half precision, as with cublasSetMathMode"}},
};

static const struct {
    const char *scheduler;
    struct {
        const char *before, *after;
    } requests[2];
    const char *local_disk;
} SCHEDULERS[] = {
    {"Slurm",
     {{"--cpus-per-task=", ", on the srun line too"}, {"--mem=", "G"}},
     "the node's own disk (often $TMPDIR or $SLURM_TMPDIR)"},
    {"HTCondor",
     {{"request_cpus = ", ""}, {"request_memory = ", "GB"}},
     "the job's scratch folder (transfer_input_files)"},
    {"PBS",
     {{"-l select=1:ncpus=", ""}, {"-l select=1:mem=", "gb"}},
     "the node's own disk ($TMPDIR)"},
    {"LSF", {{"bsub -n ", ""}, {"bsub -M ", "G"}}, "the node's own disk"},
    {"Grid Engine",
     {{"-pe smp ", ", or your site's name for smp"}, {"-l h_vmem=", "G"}},
     "the node's own disk ($TMPDIR)"},
    {"Kubernetes",
     {{"resources.requests.cpu and limits.cpu: ", ""}, {"resources.limits.memory: ", "Gi"}},
     "a local volume (emptyDir)"},
    {"container",
     {{"docker run --cpus=", ", and a wider --cpuset-cpus"}, {"docker run --memory=", "g"}},
     "a local SSD"},
};

const char *gw_framework_knob(const gw_diagnosis *diagnosis, gw_knob knob)
{
    size_t row = 0;
    while (FRAMEWORKS[row].trait && !(diagnosis->timeline->job_traits & FRAMEWORKS[row].trait))
        row++;
    return FRAMEWORKS[row].knobs[knob];
}

static size_t scheduler_row(const gw_diagnosis *diagnosis)
{
    const char *name = diagnosis->allocation.scheduler;
    size_t row = 0;
    while (row < GW_COUNT(SCHEDULERS) && (!name || strcmp(name, SCHEDULERS[row].scheduler) != 0))
        row++;
    return row;
}

gw_phrase gw_scheduler_knob(const gw_diagnosis *diagnosis, gw_request request, int amount)
{
    size_t row = scheduler_row(diagnosis);
    /* A container without a limit has all that the machine has. */
    gw_metric limit = request == GW_ASK_CORES ? GW_QUOTA_CORES : GW_HOST_MEMORY_LIMIT_MIB;
    if (row == GW_COUNT(SCHEDULERS) ||
        (strcmp(SCHEDULERS[row].scheduler, "container") == 0 &&
         !gw_host_knows(&diagnosis->timeline->host_side.sums, limit)))
        return (gw_phrase){""};
    return gw_phrasef("%s%d%s", SCHEDULERS[row].requests[request].before, amount,
                      SCHEDULERS[row].requests[request].after);
}

const char *gw_local_disk(const gw_diagnosis *diagnosis)
{
    size_t row = scheduler_row(diagnosis);
    return row < GW_COUNT(SCHEDULERS) ? SCHEDULERS[row].local_disk : "a local SSD";
}

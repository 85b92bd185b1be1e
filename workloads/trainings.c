/* The training jobs. A new one is a row, and a function if it has a fix. */
#include "train.h"

#include <math.h>

#define LOADER_HEADROOM 1.5
#define LIGHT_SHARE 0.1      /* of the GPU's time: host work that no longer holds it up */
#define LARGER_BATCH 32.0    /* how many steps share one wait, or one copy */
#define KERNELS_IN_GRAPH 100 /* that one launch replays */
#define TENSOR_SPEEDUP 3.0   /* assumed: the kernels are timed, so nothing measures it */

/* More loaders where there are cores for them, and else data that was prepared beforehand. */
static void feed_faster(struct options *options)
{
    double needed = ceil(LOADER_HEADROOM * options->load_ms / options->gpu_ms);
    options->cores = 0;
    options->quota_percent = 0;
    if (needed < allowed_cores() && needed <= MAX_CHILDREN)
        options->loaders = (int)fmax(options->loaders, needed);
    else
        options->load_ms = options->gpu_ms * LIGHT_SHARE;
}

static void cache_data(struct options *options)
{
    options->read_ms = 0;
}

static void save_async(struct options *options)
{
    options->saves_async = true;
}

static void lighten_host(struct options *options)
{
    options->host_ms = fmin(options->host_ms, options->gpu_ms * LIGHT_SHARE);
}

static void fill_sms(struct options *options)
{
    options->gpu_ms *= options->sm_percent / 100;
    options->sm_percent = 100;
}

static void fill_gpu(struct options *options)
{
    options->sm_percent = 100;
    options->memory_percent = 50;
}

static void enlarge_batch(struct options *options)
{
    options->idle_ms /= LARGER_BATCH;
    options->memory_percent = 50;
}

static void use_tensor_cores(struct options *options)
{
    options->kernel = TRAINING;
    options->gpu_ms /= TENSOR_SPEEDUP;
}

static void never_hang(struct options *options)
{
    options->hang_at_s = -1;
}

static void even_ranks(struct options *options)
{
    options->slow_ms = 0;
}

static void replay_graph(struct options *options)
{
    options->kernel_count = (options->kernel_count + KERNELS_IN_GRAPH - 1) / KERNELS_IN_GRAPH;
}

static void keep_values_on_gpu(struct options *options)
{
    options->reads_back = false;
}

static void keep_data_on_gpu(struct options *options)
{
    options->copy_mib /= LARGER_BATCH;
    options->pinned = true;
}

const char training_defaults[] =
    "--seconds=13 --fixed=0 --steps=0 --seed=1 --noise-pct=5 --device=0 --memory-pct=50 "
    "--start-s=0 --gpu-ms=50 --kernels=10 --kernel=training --sm-pct=100 --host-ms=0 --launch-us=0 "
    "--idle-ms=0 --spin=0 --read-back=0 --copy-mib=0 --pinned=1 --loaders=0 --loader-threads=0 "
    "--load-ms=0 --read-ms=0 --iops=400 --cores=0 --quota-pct=0 --save-every-s=0 --save-s=0 "
    "--save-async=0 --disk-mib=80 --validate-every-s=0 --validate-s=0 --burst-s=0 --lull-s=0 "
    "--ranks=1 --slow-rank=0 --slow-ms=0 --hang-at-s=-1";

const struct training trainings[] = {
    {"train", NULL, "", "healthy"},
    {"spinning", NULL, "--spin=1", "healthy; a full core waits for the GPU"},
    {"fed", NULL, "--loaders=2 --load-ms=15 --copy-mib=16", "healthy; its loaders keep up"},
    {"rare-checkpoints", NULL, "--save-every-s=7 --save-s=0.4", "healthy; saves once in a while"},
    {"validation", NULL, "--validate-every-s=4 --validate-s=1", "healthy; has lighter passes"},
    {"inference", NULL, "--gpu-ms=20 --burst-s=1 --lull-s=0.08 --noise-pct=50",
     "healthy; a busy server, with short lulls between bursts"},
    {"power-capped", NULL, "--kernel=gemm", "healthy; runs at the power limit"},
    {"ranks", NULL, "--ranks=4 --gpu-ms=200 --noise-pct=2", "healthy; ranks in lock step"},

    {"input-cpu", feed_faster, "--loaders=1 --load-ms=150", "its one loader process is saturated"},
    {"input-cpu-threads", feed_faster, "--loaders=1 --load-ms=150 --loader-threads=1",
     "its one loader thread is saturated"},
    {"too-few-cores", feed_faster, "--loaders=6 --load-ms=150 --cores=1",
     "its loaders share one core"},
    {"cpu-quota", feed_faster, "--loaders=4 --load-ms=60 --quota-pct=40",
     "its loaders share a CPU quota; needs a writable cgroup"},
    {"input-io", cache_data, "--loaders=2 --load-ms=3 --read-ms=150",
     "its loaders wait for the disk"},
    {"checkpoint", save_async, "--save-every-s=1.6 --save-s=1.4", "stops to write checkpoints"},
    {"host-bound", lighten_host, "--host-ms=60 --gpu-ms=20 --spin=1",
     "the thread that feeds the GPU is saturated"},
    {"small-kernels", fill_sms, "--sm-pct=8 --kernels=100", "always busy, on few of the SMs"},
    {"small-batch", enlarge_batch, "--gpu-ms=5 --idle-ms=15 --memory-pct=6",
     "does little in each step, and waits for the next"},
    {"no-tensor-cores", use_tensor_cores, "--kernel=fp32", "computes in FP32"},
    {"oversized", fill_gpu, "--sm-pct=40 --idle-ms=8 --memory-pct=5",
     "would fit a much smaller GPU"},
    {"hang", never_hang, "--hang-at-s=25%", "works, and then waits in a collective for good"},
    {"hang-ranks", never_hang, "--hang-at-s=0 --ranks=4 --gpu-ms=200 --noise-pct=2",
     "ranks that never get past their first collective"},
    {"straggler", even_ranks, "--ranks=4 --gpu-ms=150 --noise-pct=2 --slow-rank=2 --slow-ms=150",
     "ranks wait for one whose host is slow"},
    {"launch-bound", replay_graph,
     "--gpu-ms=4 --kernels=1000 --launch-us=12 --kernel=elementwise --spin=1",
     "launches kernels that are shorter than a launch"},
    {"sync-bound", keep_values_on_gpu,
     "--gpu-ms=12 --kernels=200 --launch-us=50 --read-back=1 --spin=1",
     "reads a number back after every kernel"},
    {"transfer-bound", keep_data_on_gpu, "--gpu-ms=8 --copy-mib=128 --pinned=0 --spin=1",
     "copies a large pageable batch in every step"},

    /* The node is at fault in these, so the twin is the same job on a healthy node. */
    {"throttled", NULL, "", "healthy; for a node with \"throttle\""},
    {"slow-link", NULL, "--copy-mib=256 --gpu-ms=100", "copies much; for a node with \"pcie_gen\""},
    {"gpu-error", NULL, "", "healthy; for a node with \"xids\""},
    {0},
};

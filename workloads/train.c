/* The loop. As in PyTorch, the host prepares a step while the GPU works on the one before. */
#include "train.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define VALIDATION_TURN_S 0.03
#define VALIDATION_BUSY_SHARE 0.7 /* forward passes only, with metrics gathered between them */

struct job {
    const struct options *options;
    struct plan plan;
    int rank;
    struct gpu gpu;
    void *batch, *loss;
    size_t batch_bytes;
    uint64_t random;
};

static double noisy_s(struct job *job, double ms)
{
    return vary(&job->random, ms / 1000, job->options->noise_percent);
}

static void open_gpu(struct job *job)
{
    const struct options *options = job->options;
    int count = gpu_count();
    if (options->ranks > 1 && options->device + options->ranks > count)
        die(EXIT_FAILURE, "%d ranks need a GPU each, and CUDA sees %d", options->ranks, count);
    job->gpu = gpu_open(options->device + job->rank, options->spins);
    gpu_hold(&job->gpu, options->memory_percent);
    job->batch_bytes = (size_t)(options->copy_mib * (1 << 20));
    if (job->gpu.data_bytes < job->batch_bytes + sizeof(float))
        gpu_allocate(&job->gpu, job->batch_bytes + sizeof(float));
    job->loss = gpu_allocate_pinned(&job->gpu, sizeof(float));
    if (job->batch_bytes == 0)
        return;
    job->batch = options->pinned ? gpu_allocate_pinned(&job->gpu, job->batch_bytes)
                                 : malloc(job->batch_bytes);
    if (!job->batch)
        die(EXIT_FAILURE, "out of host memory");
    if (!options->pinned)
        memset(job->batch, 1, job->batch_bytes);
}

static void step(struct job *job)
{
    const struct options *options = job->options;
    take_batch(options);
    burn_cpu(
        noisy_s(job, options->host_ms + (job->rank == options->slow_rank ? options->slow_ms : 0)));
    gpu_wait(&job->gpu);
    if (options->idle_ms > 0)
        sleep_for(noisy_s(job, options->idle_ms));
    if (job->batch)
        gpu_upload(&job->gpu, job->batch, job->batch_bytes);
    double kernel_s = noisy_s(job, options->gpu_ms) / options->kernel_count;
    for (int i = 0; i < options->kernel_count; i++) {
        burn_cpu(options->launch_us / 1e6);
        gpu_launch(&job->gpu, options->kernel, options->sm_percent, kernel_s);
        if (options->reads_back)
            gpu_read_back(&job->gpu, job->loss, sizeof(float));
    }
    if (options->ranks > 1)
        all_reduce(&job->gpu, options);
}

static void validate(struct job *job)
{
    gpu_wait(&job->gpu);
    for (double end_s = now_s() + job->options->validate_s; now_s() < end_s;) {
        gpu_launch(&job->gpu, job->options->kernel, job->options->sm_percent,
                   VALIDATION_TURN_S * VALIDATION_BUSY_SHARE);
        gpu_read_back(&job->gpu, job->loss, sizeof(float));
        sleep_for(VALIDATION_TURN_S * (1 - VALIDATION_BUSY_SHARE));
    }
}

static bool is_due(int done, int period)
{
    return done > 0 && period > 0 && done % period == 0;
}

static void between_steps(struct job *job, int done)
{
    const struct plan *plan = &job->plan;
    if (is_due(done, plan->steps_per_validation))
        validate(job);
    if (is_due(done, plan->steps_per_save) && job->rank == 0) {
        gpu_wait(&job->gpu);
        save_checkpoint(job->options);
    }
    if (plan->steps_per_burst && random_share(&job->random) * plan->steps_per_burst < 1) {
        gpu_wait(&job->gpu);
        sleep_for(vary(&job->random, job->options->lull_s, 100));
    }
}

/* Returns the number of steps done. */
static int run_rank(struct job *job, double start_s)
{
    const struct options *options = job->options;
    job->random = (uint64_t)options->seed * MAX_CHILDREN + (uint64_t)job->rank;
    open_gpu(job);
    start_loaders(options);
    sleep_for(options->start_s);
    double hang_s = options->hang_at_s < 0 ? INFINITY : options->hang_at_s;
    /* By steps, not by the clock, so that all ranks hang in the same collective. */
    double last_step = job->plan.steps * fmin(1, hang_s / fmax(options->seconds, 1e-9));
    int done = 0;
    for (; done < last_step; done++) {
        between_steps(job, done);
        step(job);
    }
    gpu_wait(&job->gpu);
    if (done < job->plan.steps)
        hang_until(&job->gpu, start_s + options->seconds);
    free(options->pinned ? NULL : job->batch);
    return done;
}

void train(struct options *options, void (*fix)(struct options *options))
{
    double start_s = now_s();
    if (options->slow_rank >= options->ranks)
        die(EXIT_USAGE, "--slow-rank must be less than --ranks");
    struct job job = {.options = options, .plan = make_plan(options)};
    if (options->fixed && fix)
        fix(options);
    prepare_storage(options);
    if (options->cores > 0)
        limit_cores(options->cores);
    if (options->quota_percent > 0 && !limit_cpu_time(options->quota_percent))
        die(EXIT_FAILURE, "--quota-pct needs a cgroup that this user may make, and of 1%% or more");
    job.rank = options->ranks > 1 ? start_ranks(options->ranks) : 0;
    if (job.rank < 0)
        return;
    int done = run_rank(&job, start_s);
    if (job.rank == 0)
        printf("%d steps in %.3f s\n", done, now_s() - start_s);
}

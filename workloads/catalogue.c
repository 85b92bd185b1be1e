/* The workloads. A new one is a function and a row. */
#include "gpu.h"

#include <stdlib.h>

#define WARM_UP_FIRST_PERCENT 5.0
#define LEAK_OVERRUN_S 1.0

static struct gpu open_with_memory(int ordinal, const struct options *options)
{
    struct gpu gpu = gpu_open(ordinal, false);
    gpu_hold(&gpu, options->memory_percent);
    return gpu;
}

static void work_steadily(struct gpu *gpus, int count, const struct options *options)
{
    double work_s = options->seconds - options->start_s - options->tail_s;
    sleep_for(options->start_s);
    work(gpus, count, (struct stretch){work_s, options->util_percent, 0});
    sleep_for(options->tail_s);
}

static void steady(const struct options *options)
{
    struct gpu gpu = open_with_memory(options->device, options);
    work_steadily(&gpu, 1, options);
}

static void warm_up(const struct options *options)
{
    struct gpu gpu = gpu_open(options->device, false);
    double first_percent = options->memory_percent < WARM_UP_FIRST_PERCENT ? options->memory_percent
                                                                           : WARM_UP_FIRST_PERCENT;
    gpu_hold(&gpu, first_percent);
    double rise_s = options->seconds / 3;
    double rise_bytes =
        (double)gpu_free_bytes(&gpu) * (options->memory_percent - first_percent) / 100;
    double bytes_per_s = rise_s > 0 ? rise_bytes / rise_s : 0;
    work(&gpu, 1, (struct stretch){rise_s, options->util_percent, bytes_per_s});
    work(&gpu, 1, (struct stretch){options->seconds - rise_s, options->util_percent, 0});
}

static void cpu_only(const struct options *options)
{
    compute_on_cpu(options->seconds, options->util_percent);
}

static void no_context(const struct options *options)
{
    const char *problem = gpu_try_init();
    if (problem)
        fprintf(stderr, "gpuwhy-workload: no GPU (%s), going on with the CPU\n", problem);
    cpu_only(options);
}

static void idle_holding(const struct options *options)
{
    open_with_memory(options->device, options);
    options->wait->block(options->seconds);
}

static void unused_gpus(const struct options *options)
{
    struct gpu gpu = open_with_memory(options->device, options);
    for (int ordinal = 0; ordinal < gpu_count(); ordinal++)
        if (ordinal != options->device)
            open_with_memory(ordinal, options);
    work_steadily(&gpu, 1, options);
}

static void stalls(const struct options *options)
{
    struct gpu gpu = open_with_memory(options->device, options);
    double due_s = now_s(), end_s = due_s + options->seconds;
    while (due_s < end_s && now_s() < end_s) {
        double on_s = options->on_s < end_s - due_s ? options->on_s : end_s - due_s;
        work(&gpu, 1, (struct stretch){on_s, options->util_percent, 0});
        due_s += options->on_s + options->off_s;
        sleep_until(due_s < end_s ? due_s : end_s);
    }
}

static void leak(const struct options *options)
{
    struct gpu gpu = open_with_memory(options->device, options);
    struct stretch stretch = {options->seconds, options->util_percent,
                              options->rate_mib * (1 << 20)};
    if (options->rate_mib > 0) {
        work(&gpu, 1, stretch);
        return;
    }
    if (options->seconds > 0) {
        stretch.bytes_per_s = (double)gpu_free_bytes(&gpu) / options->seconds;
        stretch.seconds += LEAK_OVERRUN_S;
        work(&gpu, 1, stretch);
    }
    /* Someone else freed memory meanwhile, or the job was stopped for a time. */
    gpu_allocate(&gpu, gpu_total_bytes(&gpu) + 1);
}

static void contexts(const struct options *options)
{
    struct gpu gpus[MAX_DEVICES];
    for (int i = 0; i < options->context_on.count; i++)
        gpu_open(options->context_on.list[i], false);
    for (int i = 0; i < options->work_on.count; i++)
        gpus[i] = open_with_memory(options->work_on.list[i], options);
    work_steadily(gpus, options->work_on.count, options);
}

static void probe(const struct options *options)
{
    (void)options;
    int count = gpu_count();
    if (count == 0)
        die(EXIT_FAILURE, "CUDA sees no device");
    printf("%d CUDA device%s\n", count, count == 1 ? "" : "s");
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char name[256];
        gpu_name(ordinal, name, sizeof name);
        printf("%d: %s\n", ordinal, name);
    }
}

const struct workload workloads[] = {
    {"healthy", steady, "--device=0 --util=95 --memory-pct=40 --start-s=0 --tail-s=0",
     "works all the time"},
    {"warm-up", warm_up, "--device=0 --util=95 --memory-pct=60",
     "healthy; memory rises over the first third, then stays flat"},
    {"cpu-only", cpu_only, "--util=10", "never loads libcuda"},
    {"no-context", no_context, "--util=10",
     "calls cuInit, makes no context, and goes on with the CPU"},
    {"idle-holding", idle_holding, "--device=0 --memory-pct=95 --wait=sleep",
     "holds memory and runs no kernel"},
    {"unused-gpus", unused_gpus, "--device=0 --util=95 --memory-pct=90",
     "holds memory on every GPU and works on one"},
    {"stalls", stalls, "--device=0 --util=50 --memory-pct=40 --on-s=1 --off-s=1",
     "works and rests by turns"},
    {"low-utilization", steady, "--device=0 --util=15 --memory-pct=40",
     "works steadily, for a small share of the time"},
    {"slow-start", steady, "--device=0 --util=95 --memory-pct=40 --start-s=60%",
     "holds the GPU for long before it works"},
    {"idle-tail", steady, "--device=0 --util=95 --memory-pct=40 --tail-s=60%",
     "holds the GPU for long after it has worked"},
    {"leak", leak, "--device=0 --util=95 --memory-pct=5 --rate-mib=0",
     "allocates every turn, runs out of memory at the end and exits 1"},
    {"contexts", contexts, "--work-on=0 --context-on= --util=95 --memory-pct=40",
     "works on some devices and keeps bare contexts on others"},
    {"probe", probe, "", "lists CUDA's devices, and exits 1 if there are none"},
    {0},
};

/* How many steps fill --seconds on a healthy node. It is worked out, not timed, so that a job and
 * its twin agree on it. */
#include "train.h"

#include <limits.h>
#include <math.h>

#define PINNED_MIB_PER_MS 45.0 /* Gen5 x16; a slower link makes the run longer, never shorter */
#define PAGEABLE_MIB_PER_MS 6.8
#define DRIVER_LAUNCH_US 1.0

static double main_thread_ms(const struct options *options)
{
    double copy_ms =
        options->copy_mib / (options->pinned ? PINNED_MIB_PER_MS : PAGEABLE_MIB_PER_MS);
    double launch_ms = options->kernel_count * (options->launch_us + DRIVER_LAUNCH_US) / 1000;
    double host_ms = options->host_ms + options->slow_ms;
    if (options->reads_back)
        return host_ms + options->idle_ms + copy_ms + launch_ms + options->gpu_ms;
    if (options->ranks > 1)
        return host_ms + options->idle_ms + copy_ms + fmax(launch_ms, options->gpu_ms);
    return options->idle_ms + copy_ms + fmax(host_ms + launch_ms, options->gpu_ms);
}

static double loaders_ms(const struct options *options)
{
    if (options->loaders == 0)
        return 0;
    double cores = options->loaders;
    if (options->cores > 0)
        cores = fmin(cores, options->cores);
    if (options->quota_percent > 0)
        cores = fmin(cores, options->quota_percent / 100);
    return fmax(options->load_ms / cores, options->read_ms);
}

static int steps_in(double seconds, double step_s)
{
    return seconds > 0 ? (int)fmin(fmax(1, round(seconds / step_s)), INT_MAX) : 0;
}

struct plan make_plan(const struct options *options)
{
    double step_s = fmax(main_thread_ms(options), loaders_ms(options)) / 1000;
    struct plan plan = {.steps = options->steps,
                        .steps_per_save = steps_in(options->save_every_s, step_s),
                        .steps_per_validation = steps_in(options->validate_every_s, step_s),
                        .steps_per_burst = steps_in(options->burst_s, step_s)};
    if (plan.steps_per_burst)
        step_s += options->lull_s / plan.steps_per_burst;
    double left_s = options->seconds - options->start_s;
    while (options->steps == 0 && left_s > 0 && plan.steps < INT_MAX) {
        if (plan.steps > 0 && plan.steps_per_save && plan.steps % plan.steps_per_save == 0)
            left_s -= options->saves_async ? 0 : options->save_s;
        if (plan.steps > 0 && plan.steps_per_validation &&
            plan.steps % plan.steps_per_validation == 0)
            left_s -= options->validate_s;
        left_s -= step_s;
        plan.steps++;
    }
    return plan;
}

/* Jobs with one planted cause each. Functions here end the program when they fail. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "kernels.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum {
    MAX_DEVICES = 64,
    MAX_CHILDREN = 64,
    EXIT_USAGE = 2,
};

struct ordinals {
    int count;
    int list[MAX_DEVICES];
};

struct wait {
    const char *name;
    void (*block)(double seconds);
};

struct options {
    double seconds, util_percent, memory_percent, start_s, tail_s, on_s, off_s, rate_mib;
    int device;
    struct ordinals work_on, context_on;
    const struct wait *wait;

    /* Of a training job. options.c describes each. */
    int steps, seed, kernel_count, loaders, cores, iops, ranks, slow_rank;
    bool fixed, spins, reads_back, pinned, loader_threads, saves_async;
    enum kernel kernel;
    double noise_percent, gpu_ms, sm_percent, host_ms, launch_us, idle_ms, copy_mib;
    double load_ms, read_ms, quota_percent, slow_ms, hang_at_s;
    double save_every_s, save_s, disk_mib_per_s, validate_every_s, validate_s, burst_s, lull_s;
};

struct workload {
    const char *name;
    void (*run)(const struct options *options);
    /* The options that it takes besides --seconds, each with its default. A time that ends in %
     * is a share of --seconds. */
    const char *defaults;
    const char *summary;
};

/* A training job. It takes every option in `training_defaults`, which its own defaults replace. */
struct training {
    const char *name;
    void (*fix)(struct options *options); /* what --fixed changes; NULL for nothing */
    const char *defaults, *summary;
};

extern const char training_defaults[];

/* Each ends with a row that has no name. */
extern const struct workload workloads[];
extern const struct training trainings[];
extern const struct wait waits[];

_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns `result`, unless it is negative: then errno says why `what` failed. */
int must(int result, const char *what);

/* The workload takes the options in its two lists of defaults. The second list wins. */
void parse_options(const char *name, const char *common, const char *own, int count,
                   char **arguments, struct options *options);
void print_options(FILE *stream);

double now_s(void);
void sleep_until(double time_s);
void sleep_for(double seconds);
void compute_on_cpu(double seconds, double util_percent);
/* Uses this much of the thread's CPU time, however long that takes. */
void burn_cpu(double seconds);
/* From 0 up to 1. Any `state` is a seed. */
double random_share(uint64_t *state);
/* `value`, give or take up to `percent`. */
double vary(uint64_t *state, double value, double percent);

#endif

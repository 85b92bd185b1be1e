/* Jobs with one planted cause each. Functions here end the program when they fail. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    MAX_DEVICES = 64,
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
};

struct workload {
    const char *name;
    void (*run)(const struct options *options);
    /* The options that it takes besides --seconds, each with its default. A time that ends in %
     * is a share of --seconds. */
    const char *defaults;
    const char *summary;
};

/* Both end with a row that has no name. */
extern const struct workload workloads[];
extern const struct wait waits[];

_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

void parse_options(const struct workload *workload, int count, char **arguments,
                   struct options *options);
void print_options(FILE *stream);

double now_s(void);
void sleep_until(double time_s);
void sleep_for(double seconds);
void compute_on_cpu(double seconds, double util_percent);

#endif

/* The CUDA driver API, opened at run time. A call that fails ends the program with status 1. */
#ifndef WORKLOAD_GPU_H
#define WORKLOAD_GPU_H

#include "workload.h"

struct gpu {
    int ordinal, sms;
    void *context, *kernel;
};

/* Loads libcuda and calls cuInit. Returns NULL, or what went wrong. */
const char *gpu_try_init(void);
int gpu_count(void);
void gpu_name(int ordinal, char *name, int size);

/* Makes a bare context, which lasts until the program ends. */
struct gpu gpu_open(int ordinal);
size_t gpu_free_bytes(const struct gpu *gpu);
size_t gpu_total_bytes(const struct gpu *gpu);
void gpu_allocate(const struct gpu *gpu, size_t size_bytes);
/* Queues a kernel that runs for `seconds`, and returns at once. */
void gpu_launch(struct gpu *gpu, double seconds);
void gpu_wait(const struct gpu *gpu);

/* A stretch of steady work: one kernel a turn on each GPU. */
struct stretch {
    double seconds, util_percent;
    double bytes_per_s; /* allocated as it goes, and never freed */
};

void work(struct gpu *gpus, int count, struct stretch stretch);

#endif

/* The CUDA driver API, opened at run time. A call that fails ends the program with status 1. */
#ifndef WORKLOAD_GPU_H
#define WORKLOAD_GPU_H

#include "workload.h"

struct gpu {
    int ordinal, sms, cc_major;
    void *context, *kernels[KERNEL_COUNT];
    unsigned long long data; /* the largest allocation, which kernels and copies use */
    size_t data_bytes;
};

/* Loads libcuda and calls cuInit. Returns NULL, or what went wrong. */
const char *gpu_try_init(void);
int gpu_count(void);
void gpu_name(int ordinal, char *name, int size);

/* Makes a bare context, which lasts until the program ends. Its waits spin on a core, which is
 * CUDA's default, or sleep. */
struct gpu gpu_open(int ordinal, bool spins);
size_t gpu_free_bytes(const struct gpu *gpu);
size_t gpu_total_bytes(const struct gpu *gpu);
void gpu_allocate(struct gpu *gpu, size_t size_bytes);
/* Fills `percent` of the device with this process's memory, or what is free of that. */
void gpu_hold(struct gpu *gpu, double percent);
void *gpu_allocate_pinned(const struct gpu *gpu, size_t size_bytes);

/* Queues a kernel that runs for `seconds` on that share of the SMs, at least one, and returns. */
void gpu_launch(struct gpu *gpu, enum kernel kind, double sm_percent, double seconds);
/* Queues a copy. CUDA blocks the caller unless `host` is pinned. */
void gpu_upload(const struct gpu *gpu, const void *host, size_t size_bytes);
/* A copy and a wait for the stream, which is how PyTorch reads a tensor. */
void gpu_read_back(const struct gpu *gpu, void *host, size_t size_bytes);
void gpu_wait(const struct gpu *gpu);

/* A stretch of steady work: one kernel a turn on each GPU. */
struct stretch {
    double seconds, util_percent;
    double bytes_per_s; /* allocated as it goes, and never freed */
};

void work(struct gpu *gpus, int count, struct stretch stretch);

#endif

/* Kernels that load a GPU in different ways for a given time. Each takes (duration_ns, data,
 * mask), and reads from `data` to `data + mask`, or nothing where the mask is 0. */
#ifndef WORKLOAD_KERNELS_H
#define WORKLOAD_KERNELS_H

enum kernel {
    TRAINING,      /* tensor cores and memory; needs compute capability 8 */
    TENSOR_GEMM,   /* tensor cores alone, which meets the power cap; the same */
    FP32_TRAINING, /* FP32 units and memory */
    ELEMENTWISE,   /* memory alone */
    COLLECTIVE,    /* polls, as a collective that waits for a peer does */
    KERNEL_COUNT,
};

struct kernel_source {
    const char *name, *ptx;
};

extern const struct kernel_source kernels[KERNEL_COUNT];

#endif

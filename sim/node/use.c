#include "node/use.h"

#define KERNEL(sm, tensor, fp32, dram, memory_busy, power)                                         \
    {                                                                                              \
        {                                                                                          \
            [SIM_BUSY] = 1, [SIM_KERNELS] = 1, [SIM_SM] = (sm), [SIM_OCCUPANCY] = 0.125,           \
            [SIM_TENSOR] = (tensor), [SIM_FP32] = (fp32), [SIM_DRAM] = (dram),                     \
            [SIM_MEMORY_BUSY] = (memory_busy), [SIM_POWER] = (power)                               \
        }                                                                                          \
    }

/* Measured on an H200: a timer loop, and PyTorch's mul_ and matrix products in FP32 and BF16. */
const struct sim_use sim_spin = KERNEL(1, 0, 0, 0, 0, 0.095);
const struct sim_use sim_elementwise = KERNEL(0.975, 0, 0.016, 0.86, 1, 0.78);
const struct sim_use sim_fp32_gemm = KERNEL(0.97, 0, 0.765, 0.046, 0.06, 0.96);
const struct sim_use sim_tensor_gemm = KERNEL(0.96, 0.93, 0, 0.16, 0.23, 1.35);

/* Not measured: a training step, as a mixture of matrix products and elementwise kernels. */
const struct sim_use sim_fp32_training = KERNEL(0.97, 0, 0.6, 0.22, 0.27, 0.85);
const struct sim_use sim_training = KERNEL(0.97, 0.5, 0.04, 0.27, 0.34, 0.85);

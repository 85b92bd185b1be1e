/* What a piece of work does to a GPU while it runs. */
#ifndef SIM_USE_H
#define SIM_USE_H

/* Shares from 0 to 1, but for the last three. */
enum sim_quantity {
    SIM_BUSY,    /* NVML's utilisation, which counts copies too */
    SIM_KERNELS, /* GPM's, which does not */
    SIM_SM,
    SIM_OCCUPANCY,
    SIM_TENSOR,
    SIM_FP32,
    SIM_DRAM,        /* of the bandwidth */
    SIM_MEMORY_BUSY, /* NVML's memory utilisation */
    SIM_POWER,       /* what it wants of the range from idle to the limit; above 1 it is capped */
    SIM_BYTES_IN,    /* over PCIe, in a nanosecond */
    SIM_BYTES_OUT,
    SIM_USE_COUNT,
};

struct sim_use {
    double of[SIM_USE_COUNT];
};

/* Kernels that fill every SM. */
extern const struct sim_use sim_spin, sim_elementwise, sim_fp32_gemm, sim_tensor_gemm,
    sim_fp32_training, sim_training;

static inline void sim_add_use(struct sim_use *sum, const struct sim_use *use, double weight)
{
    for (unsigned i = 0; i < SIM_USE_COUNT; i++)
        sum->of[i] += use->of[i] * weight;
}

static inline double sim_share(double share)
{
    return share < 1 ? share : 1;
}

static inline unsigned sim_percent(double share)
{
    return (unsigned)(sim_share(share) * 100 + 0.5);
}

#endif

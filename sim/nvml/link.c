/* The PCIe link. */
#include "nvml/library.h"

static bool is_idle(sim_nvml_device device)
{
    struct sim_state *state = sim_attach();
    const struct sim_gpu *gpu = gpu_of(device);
    double busy = 0;
    sim_lock(state);
    for (unsigned part = gpu->device; part <= gpu->device + gpu->instance_count; part++) {
        const struct sim_load *load = sim_advance(state, part);
        busy += load->last.of[SIM_BUSY] + load->open_ns.of[SIM_BUSY];
    }
    sim_unlock(state);
    return busy == 0;
}

int nvmlDeviceGetCurrPcieLinkGeneration(sim_nvml_device device, unsigned *generation)
{
    int status =
        enter_device(CALL_nvmlDeviceGetCurrPcieLinkGeneration, device, WHOLE_GPU, generation);
    if (!status)
        *generation = is_idle(device) ? 1 : gpu_of(device)->link.generation;
    return status;
}

int nvmlDeviceGetCurrPcieLinkWidth(sim_nvml_device device, unsigned *width)
{
    int status = enter_device(CALL_nvmlDeviceGetCurrPcieLinkWidth, device, WHOLE_GPU, width);
    if (!status)
        *width = gpu_of(device)->link.width;
    return status;
}

static int max_generation(enum sim_call call, sim_nvml_device device, unsigned *generation)
{
    int status = enter_device(call, device, WHOLE_GPU, generation);
    if (!status)
        *generation = gpu_of(device)->best_link.generation;
    return status;
}

int nvmlDeviceGetMaxPcieLinkGeneration(sim_nvml_device device, unsigned *generation)
{
    return max_generation(CALL_nvmlDeviceGetMaxPcieLinkGeneration, device, generation);
}

int nvmlDeviceGetGpuMaxPcieLinkGeneration(sim_nvml_device device, unsigned *generation)
{
    return max_generation(CALL_nvmlDeviceGetGpuMaxPcieLinkGeneration, device, generation);
}

int nvmlDeviceGetMaxPcieLinkWidth(sim_nvml_device device, unsigned *width)
{
    int status = enter_device(CALL_nvmlDeviceGetMaxPcieLinkWidth, device, WHOLE_GPU, width);
    if (!status)
        *width = gpu_of(device)->best_link.width;
    return status;
}

int nvmlDeviceGetPcieReplayCounter(sim_nvml_device device, unsigned *count)
{
    int status = enter_device(CALL_nvmlDeviceGetPcieReplayCounter, device, WHOLE_GPU, count);
    if (!status)
        *count = gpu_of(device)->pcie_replays;
    return status;
}

/* The real one measures for 20 ms. */
int nvmlDeviceGetPcieThroughput(sim_nvml_device device, unsigned counter, unsigned *kb_per_s)
{
    int status = enter_device(CALL_nvmlDeviceGetPcieThroughput, device, GPU_WITHOUT_MIG,
                              kb_per_s && counter <= SIM_NVML_PCIE_UTIL_RX_BYTES);
    if (status)
        return status;
    sim_lock(sim_attach());
    struct sim_use use = sim_advance(sim_attach(), number_of(device))->last;
    sim_unlock(sim_attach());
    bool inward = counter == SIM_NVML_PCIE_UTIL_RX_BYTES;
    *kb_per_s = (unsigned)(use.of[inward ? SIM_BYTES_IN : SIM_BYTES_OUT] * SIM_NS_PER_S / 1000);
    return SIM_NVML_SUCCESS;
}

/* The video engines, whose load is steady. */
#include "nvml/library.h"

static int engine_use(enum sim_call call, sim_nvml_device device, unsigned *percent,
                      unsigned *period_us)
{
    int status = enter_device(call, device, GPU_WITHOUT_MIG, percent && period_us);
    if (status)
        return status;
    const struct sim_gpu *gpu = gpu_of(device);
    *percent =
        call == CALL_nvmlDeviceGetEncoderUtilization ? gpu->encoder_percent : gpu->decoder_percent;
    *period_us = sim_attach()->node.window_ms * 1000;
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceGetEncoderUtilization(sim_nvml_device device, unsigned *percent, unsigned *period_us)
{
    return engine_use(CALL_nvmlDeviceGetEncoderUtilization, device, percent, period_us);
}

int nvmlDeviceGetDecoderUtilization(sim_nvml_device device, unsigned *percent, unsigned *period_us)
{
    return engine_use(CALL_nvmlDeviceGetDecoderUtilization, device, percent, period_us);
}

/* The driver's buffer of utilisation samples: one for each window. */
#include "nvml/library.h"

#include <string.h>

#define KEPT_SAMPLES 71 /* as an H200 gave */

int nvmlDeviceGetSamples(sim_nvml_device device, unsigned type, unsigned long long since_us,
                         unsigned *value_type, unsigned *count, sim_nvml_sample *samples)
{
    int status = enter_device(CALL_nvmlDeviceGetSamples, device, GPU_WITHOUT_MIG,
                              value_type && count && (!samples || *count > 0));
    if (status)
        return status;
    if (type == SIM_NVML_PROCESSOR_CLK_SAMPLES || type == SIM_NVML_MEMORY_CLK_SAMPLES)
        return SIM_NVML_ERROR_NOT_FOUND; /* as on an H200 */
    bool of_memory = type == SIM_NVML_MEMORY_UTILIZATION_SAMPLES;
    if (!of_memory && type != SIM_NVML_GPU_UTILIZATION_SAMPLES)
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    *value_type = SIM_NVML_VALUE_TYPE_UNSIGNED_INT;
    if (!samples) {
        *count = KEPT_SAMPLES;
        return SIM_NVML_SUCCESS;
    }
    struct sim_state *state = sim_attach();
    uint64_t window_us = sim_window_ns(&state->node) / 1000, start_us = state->start_epoch_us;
    unsigned capacity = *count;
    *count = 0;
    sim_lock(state);
    const struct sim_load *load = sim_advance(state, number_of(device));
    uint64_t end = load->accounted_ns / sim_window_ns(&state->node);
    for (uint64_t window = end > KEPT_SAMPLES ? end - KEPT_SAMPLES : 0; window < end; window++) {
        const struct sim_window *past = &load->history[window % SIM_HISTORY_WINDOWS];
        sim_nvml_sample sample = {start_us + (window + 1) * window_us,
                                  of_memory ? past->memory_percent : past->util_percent};
        if (sample.time_us > since_us && *count < capacity)
            memcpy(&samples[(*count)++], &sample, sizeof sample);
    }
    sim_unlock(state);
    return *count > 0 ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_NOT_FOUND;
}

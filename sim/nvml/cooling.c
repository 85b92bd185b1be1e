/* Every board is cooled by its chassis. */
#include "nvml/library.h"

enum {
    SLOWDOWN_C = 89,
    SHUTDOWN_C = 92,
};

int nvmlDeviceGetFanSpeed(sim_nvml_device device, unsigned *percent)
{
    int status = enter_device(CALL_nvmlDeviceGetFanSpeed, device, WHOLE_GPU, percent);
    return status ? status : SIM_NVML_ERROR_NOT_SUPPORTED;
}

int nvmlDeviceGetTemperatureThreshold(sim_nvml_device device, unsigned kind, unsigned *degrees)
{
    int status = enter_device(CALL_nvmlDeviceGetTemperatureThreshold, device, WHOLE_GPU, degrees);
    if (status || kind > SIM_NVML_TEMPERATURE_THRESHOLD_SLOWDOWN)
        return status ? status : SIM_NVML_ERROR_NOT_SUPPORTED;
    *degrees = kind == SIM_NVML_TEMPERATURE_THRESHOLD_SHUTDOWN ? SHUTDOWN_C : SLOWDOWN_C;
    return SIM_NVML_SUCCESS;
}

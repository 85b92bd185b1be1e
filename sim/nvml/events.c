/* Xid events. A set hears only of those that come after its GPU was registered. */
#include "nvml/library.h"

#include <limits.h>
#include <stdlib.h>

#define SUPPORTED_EVENTS 0xff9fULL /* an H200's; only Xids ever happen here */
#define LONGEST_NAP_S 0.02

struct sim_event_set {
    pthread_mutex_t lock;
    sim_nvml_device devices[SIM_MAX_GPUS]; /* by GPU; NULL where not registered */
    unsigned next_xid[SIM_MAX_GPUS];
};

static double age_s(void)
{
    return (double)sim_age_ns(sim_attach()) / SIM_NS_PER_S;
}

int nvmlEventSetCreate(sim_nvml_event_set *set)
{
    int status = enter_system(CALL_nvmlEventSetCreate, set);
    if (status)
        return status;
    *set = calloc(1, sizeof(struct sim_event_set));
    if (!*set)
        return SIM_NVML_ERROR_UNKNOWN;
    pthread_mutex_init(&(*set)->lock, NULL);
    return SIM_NVML_SUCCESS;
}

int nvmlEventSetFree(sim_nvml_event_set set)
{
    int status = enter_system(CALL_nvmlEventSetFree, set);
    if (!status)
        free(set);
    return status;
}

int nvmlDeviceGetSupportedEventTypes(sim_nvml_device device, unsigned long long *types)
{
    int status = enter_device(CALL_nvmlDeviceGetSupportedEventTypes, device, WHOLE_GPU, types);
    if (!status)
        *types = SUPPORTED_EVENTS;
    return status;
}

int nvmlDeviceRegisterEvents(sim_nvml_device device, unsigned long long types,
                             sim_nvml_event_set set)
{
    int status = enter_device(CALL_nvmlDeviceRegisterEvents, device, WHOLE_GPU, set);
    if (status)
        return status;
    if (types & ~SUPPORTED_EVENTS)
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    const struct sim_gpu *gpu = gpu_of(device);
    pthread_mutex_lock(&set->lock);
    if (types & SIM_NVML_EVENT_XID && !set->devices[device->gpu]) {
        unsigned *next = &set->next_xid[device->gpu];
        while (*next < gpu->xid_count && gpu->xids[*next].after_s < age_s())
            ++*next;
        set->devices[device->gpu] = device;
    }
    pthread_mutex_unlock(&set->lock);
    return SIM_NVML_SUCCESS;
}

static bool take_event(sim_nvml_event_set set, sim_nvml_event *event)
{
    bool found = false;
    pthread_mutex_lock(&set->lock);
    for (unsigned i = 0; i < SIM_MAX_GPUS && !found; i++) {
        const struct sim_gpu *gpu = set->devices[i] ? gpu_of(set->devices[i]) : NULL;
        unsigned *next = &set->next_xid[i];
        found = gpu && *next < gpu->xid_count && gpu->xids[*next].after_s <= age_s();
        if (found)
            *event = (sim_nvml_event){set->devices[i], SIM_NVML_EVENT_XID,
                                      gpu->xids[(*next)++].code, UINT_MAX, UINT_MAX};
    }
    pthread_mutex_unlock(&set->lock);
    return found;
}

int nvmlEventSetWait_v2(sim_nvml_event_set set, sim_nvml_event *event, unsigned timeout_ms)
{
    int status = enter_system(CALL_nvmlEventSetWait_v2, set && event);
    if (status)
        return status;
    double end_s = age_s() + timeout_ms / 1000.0;
    while (!take_event(set, event)) {
        double left_s = end_s - age_s();
        if (left_s <= 0)
            return SIM_NVML_ERROR_TIMEOUT;
        sim_sleep(left_s < LONGEST_NAP_S ? left_s : LONGEST_NAP_S);
    }
    return SIM_NVML_SUCCESS;
}

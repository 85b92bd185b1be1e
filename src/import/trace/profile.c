#include "import/trace/profile.h"

#include <stdlib.h>

/* So that any two times can be subtracted. */
static const int64_t LATEST_NS = INT64_MAX / 2;

uint16_t gw_profile_process_of(gw_profile *profile, int pid, uint8_t device, gw_ordinal ordinal)
{
    for (size_t i = 0; i < profile->process_count; i++)
        if (profile->processes[i].traced.pid == pid && profile->processes[i].device == device)
            return (uint16_t)i;
    if (profile->process_count == GW_PROFILE_PROCESSES - 1)
        return GW_PROFILE_PROCESSES - 1;
    profile->processes[profile->process_count] =
        (gw_profile_process){.traced = {.pid = pid, .ordinal = ordinal}, .device = device};
    return (uint16_t)profile->process_count++;
}

static void extend(gw_extent *extent, const gw_trace_event *event)
{
    extent->from_ns = extent->known ? GW_MIN(extent->from_ns, event->start_ns) : event->start_ns;
    extent->to_ns = extent->known ? GW_MAX(extent->to_ns, event->end_ns) : event->end_ns;
    extent->known = true;
}

void gw_profile_add(gw_profile *profile, gw_trace_event event, const char *name)
{
    if (event.device >= GW_PROFILE_GPUS || event.end_ns < event.start_ns ||
        event.start_ns < -LATEST_NS || event.end_ns > LATEST_NS) {
        profile->unusable++;
        return;
    }
    gw_profile_gpu *gpu = &profile->gpus[event.device];
    if (event.kind < GW_EVENT_WAIT) {
        gpu->listed = gpu->has_work = true;
        profile->work_count++;
        extend(&profile->work, &event);
    } else if (event.kind == GW_EVENT_READING) {
        gpu->listed = gpu->has_readings = true;
        extend(&profile->readings, &event);
    } else if (event.kind == GW_EVENT_STEP) {
        extend(&profile->steps, &event);
    } else if (event.kind != GW_EVENT_LOADER) {
        profile->has_waits |= event.kind == GW_EVENT_WAIT;
        event.size = (uint64_t)(event.end_ns - event.start_ns);
        event.start_ns = event.end_ns;
    }
    if (name)
        event.name = gw_kernel_number(&gpu->sweep.kernels, name);
    gw_sorter_add(&profile->sorter, &event);
}

void gw_profile_free(gw_profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < GW_PROFILE_GPUS; i++)
        gw_kernels_free(&profile->gpus[i].sweep.kernels);
    gw_sorter_free(&profile->sorter);
    free(profile);
}

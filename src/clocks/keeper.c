#include "clocks/keeper.h"

#include "base/crew.h"
#include "base/message.h"
#include "base/text.h"
#include "nvml/clock_list.h"
#include "smi/fields.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double ORDER_WAIT_S = 10;
/* A call can take 45 s on a sick GPU and then go through. */
static const double KEEP_TRYING_S = 120;

typedef struct {
    gw_errand errand;
    const gw_nvml *nvml;
    unsigned index, mhz;
    const char *uuid;
    gw_nvml_device handle;
    bool locked;
    gw_error problem; /* of the last step; empty if it went well */
} kept_gpu;

static bool fail_with(kept_gpu *gpu, const char *verb, int status)
{
    if (status == GW_NVML_ERROR_NO_PERMISSION)
        return gw_fail(&gpu->problem, "no permission to %s the clocks of GPU %u: that needs root",
                       verb, gpu->index);
    return gw_fail(&gpu->problem, "cannot %s the clocks of GPU %u: %s", verb, gpu->index,
                   gw_nvml_reason(status) == GW_UNSUPPORTED
                       ? "the GPU or its driver does not support that"
                       : gw_smi_status_text(status));
}

static bool find(kept_gpu *gpu)
{
    char uuid[GW_NVML_DEVICE_UUID_V2_BUFFER_SIZE + 1] = "";
    int status = GW_NVML_CALL(gpu->nvml, nvmlDeviceGetHandleByIndex_v2, gpu->index, &gpu->handle);
    if (status)
        return fail_with(gpu, "reach", status);
    GW_NVML_CALL(gpu->nvml, nvmlDeviceGetUUID, gpu->handle, uuid, sizeof uuid - 1);
    return strcmp(uuid, gpu->uuid) == 0 ||
           gw_fail(&gpu->problem, "GPU %u is no longer %s", gpu->index, gpu->uuid);
}

/* The driver would take any value and round it in silence. */
static void check(gw_errand *errand)
{
    kept_gpu *gpu = (kept_gpu *)errand;
    if (!find(gpu))
        return;
    gw_clock_list memory, graphics;
    unsigned below = 0, above = UINT_MAX, max = 0;
    gw_memory_clocks(gpu->nvml, gpu->handle, &memory);
    for (unsigned i = 0; i < memory.count; i++) {
        gw_graphics_clocks(gpu->nvml, gpu->handle, memory.mhz[i], &graphics);
        for (const unsigned *mhz = graphics.mhz; mhz < graphics.mhz + graphics.count; mhz++) {
            below = *mhz <= gpu->mhz ? GW_MAX(below, *mhz) : below;
            above = *mhz >= gpu->mhz ? GW_MIN(above, *mhz) : above;
        }
    }
    if (!below && above == UINT_MAX &&
        !GW_NVML_CALL(gpu->nvml, nvmlDeviceGetMaxClockInfo, gpu->handle, GW_NVML_CLOCK_GRAPHICS,
                      &max))
        below = GW_MIN(max, gpu->mhz);
    if (below == gpu->mhz || (!below && above == UINT_MAX))
        return;
    gw_phrase choice = !below              ? gw_phrasef("its lowest is %u", above)
                       : above == UINT_MAX ? gw_phrasef("its highest is %u", below)
                                           : gw_phrasef("the nearest are %u and %u", below, above);
    gw_fail(&gpu->problem,
            "GPU %u does not support %u MHz; %s. `gpuwhy smi -q -d SUPPORTED_CLOCKS` lists them",
            gpu->index, gpu->mhz, choice.text);
}

static void lock(gw_errand *errand)
{
    kept_gpu *gpu = (kept_gpu *)errand;
    int status =
        GW_NVML_CALL(gpu->nvml, nvmlDeviceSetGpuLockedClocks, gpu->handle, gpu->mhz, gpu->mhz);
    gpu->locked = !status;
    if (status)
        fail_with(gpu, "lock", status);
}

/* A GPU that we did not lock keeps whatever lock it has. */
static void reset(gw_errand *errand)
{
    kept_gpu *gpu = (kept_gpu *)errand;
    gpu->problem.text[0] = '\0';
    if (!gpu->locked || (!gpu->handle && !find(gpu)))
        return;
    int status = GW_NVML_CALL(gpu->nvml, nvmlDeviceResetGpuLockedClocks, gpu->handle);
    gpu->locked = status;
    if (status)
        fail_with(gpu, "reset", status);
}

static bool on_all(kept_gpu *gpus, size_t count, void (*work)(gw_errand *), gw_error *error)
{
    gw_errand *errands[GW_MAX_GPUS] = {0};
    for (size_t i = 0; i < count; i++)
        errands[i] = &gpus[i].errand;
    gw_crew_run(errands, count, work);
    for (size_t i = 0; i < count; i++) {
        if (gpus[i].errand.late)
            return gw_fail(error, "GPU %u does not answer", gpus[i].index);
        if (gpus[i].problem.text[0])
            return gw_fail(error, "%s", gpus[i].problem.text);
    }
    return true;
}

static bool any_late(const kept_gpu *gpus, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (gpus[i].errand.late)
            return true;
    return false;
}

int gw_clock_keeper_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    static gw_clock_order order;
    static kept_gpu gpus[GW_MAX_GPUS];
    static gw_nvml nvml;
    if (gw_message_await(GW_HELPER_FD, &order, sizeof order, gw_now_s() + ORDER_WAIT_S) ||
        order.count > GW_MAX_GPUS)
        return EXIT_FAILURE;
    gw_allow_crashes();
    gw_driver driver;
    gw_nvml_open(&nvml, &driver);
    for (size_t i = 0; i < order.count; i++)
        gpus[i] = (kept_gpu){.nvml = &nvml,
                             .index = (unsigned)order.gpus[i].index,
                             .mhz = order.mhz,
                             .uuid = order.gpus[i].uuid,
                             .locked = !order.mhz};

    gw_clock_outcome outcome = {0};
    if (driver.state != GW_DRIVER_OK)
        gw_fail(&outcome.error, "%s", driver.problem);
    else
        outcome.done = !order.mhz || (on_all(gpus, order.count, check, &outcome.error) &&
                                      on_all(gpus, order.count, lock, &outcome.error));
    char ignored;
    if (gw_message_send(GW_HELPER_FD, &outcome, sizeof outcome) && outcome.done)
        while (read(GW_HELPER_FD, &ignored, 1) > 0)
            ;
    outcome.done = on_all(gpus, order.count, reset, &outcome.error);
    gw_message_send(GW_HELPER_FD, &outcome, sizeof outcome);
    for (double end_s = gw_now_s() + KEEP_TRYING_S;
         any_late(gpus, order.count) && gw_now_s() < end_s; sleep(1))
        on_all(gpus, order.count, reset, &outcome.error);
    _exit(EXIT_SUCCESS); /* the driver's destructors can block too */
}

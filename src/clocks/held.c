/* Did a locked clock hold? The driver takes a lock as a wish: heat and the power limit outrank it.
 */
#include "clocks/lock.h"

#include "report/report.h"

#include <math.h>
#include <string.h>

/* Half of the 15 MHz between neighbouring clocks. */
static const double TOLERANCE_MHZ = 7.5;

typedef struct {
    bool known, held, loaded;
    double mean_mhz; /* under load if there was any, since an idle GPU may leave its lock */
} verdict;

/* Utilisation lags, so the sample after a context's end shows load at an idle clock. */
static bool fell_only_when_idle(const gw_gpu *gpu, unsigned mhz)
{
    const double idle_bit = 0x1, idle_and_lock_bits = 0x3; /* of NVML's clock event reasons */
    const gw_stat *reasons = &gpu->stats[GW_CLOCK_REASONS];
    return reasons->count && reasons->max >= idle_bit && reasons->max <= idle_and_lock_bits &&
           fabs(gpu->stats[GW_SM_CLOCK_MHZ].max - mhz) <= TOLERANCE_MHZ;
}

static verdict judge(const gw_timeline *timeline, const char *uuid, unsigned mhz)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu *gpu = timeline->gpus[i];
        const gw_stat *all = &gpu->stats[GW_SM_CLOCK_MHZ];
        if (strcmp(gpu->names.uuid, uuid) != 0 || !all->count)
            continue;
        const gw_weighted *slowed = &gpu->effort.slowdown.clock_mhz,
                          *free = &gpu->effort.slowdown.free_clock_mhz;
        double loaded_s = slowed->length_s + free->length_s;
        double mean_mhz =
            loaded_s > 0 ? (slowed->integral + free->integral) / loaded_s : gw_stat_mean(all);
        bool held = fabs(mean_mhz - mhz) <= TOLERANCE_MHZ || fell_only_when_idle(gpu, mhz);
        return (verdict){loaded_s > 0 || held || mean_mhz > mhz, held, loaded_s > 0, mean_mhz};
    }
    return (verdict){0};
}

static void remark_on_reset(const gw_clock_lock *lock, gw_timeline *timeline)
{
    char indices[200] = "";
    for (size_t i = 0; i < lock->order.count; i++)
        GW_APPENDF(indices, "%s%d", i ? "," : "", lock->order.gpus[i].index);
    gw_timeline_remark(timeline,
                       "The clocks may still be locked (%.150s). Run `sudo gpuwhy smi "
                       "--reset-gpu-clocks --id=%s`.",
                       lock->reset.error.text, indices);
}

/* A script can choose other GPUs than those that we took to be the job's. */
static bool escaped(const gw_clock_lock *lock, const gw_gpu *gpu)
{
    for (size_t i = 0; i < lock->order.count; i++)
        if (strcmp(lock->order.gpus[i].uuid, gpu->names.uuid) == 0)
            return false;
    return gpu->job_held;
}

static void remark_on_others(const gw_clock_lock *lock, gw_timeline *timeline)
{
    char others[200] = "";
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (escaped(lock, timeline->gpus[i]))
            GW_APPENDF(others, "%sGPU %d", others[0] ? ", " : "",
                       timeline->gpus[i]->names.index.value);
    if (others[0])
        gw_timeline_remark(timeline,
                           "The clock was not locked on %s, which the job used. Set "
                           "CUDA_VISIBLE_DEVICES for gpuwhy, not inside the job.",
                           others);
}

void gw_clock_lock_remark(const gw_clock_lock *lock, gw_timeline *timeline)
{
    unsigned mhz = lock->order.mhz;
    char held[200] = "", missed[300] = "", unknown[200] = "";
    for (size_t i = 0; i < lock->order.count; i++) {
        verdict own = judge(timeline, lock->order.gpus[i].uuid, mhz);
        int index = lock->order.gpus[i].index;
        if (!own.known)
            GW_APPENDF(unknown, "%sGPU %d", unknown[0] ? ", " : "", index);
        else if (own.held)
            GW_APPENDF(held, "%sGPU %d", held[0] ? ", " : "", index);
        else
            GW_APPENDF(missed, "%sGPU %d averaged %.0f MHz%s", missed[0] ? ", " : "", index,
                       own.mean_mhz, own.loaded ? " under load" : "");
    }
    if (!lock->reset.done)
        remark_on_reset(lock, timeline);
    remark_on_others(lock, timeline);
    if (missed[0])
        gw_timeline_remark(timeline,
                           "The clock did not hold at %u MHz: %s. Heat and the power limit outrank "
                           "a lock; a lower one may hold.",
                           mhz, missed);
    if (held[0])
        gw_timeline_remark(timeline, "The clock held at %u MHz on %s.", mhz, held);
    if (unknown[0])
        gw_timeline_remark(timeline,
                           "The clock was locked at %u MHz on %s, but never read under load.", mhz,
                           unknown);
}

json_t *gw_clock_lock_json(const gw_clock_lock *lock, const gw_timeline *timeline)
{
    json_t *gpus = json_array();
    for (size_t i = 0; i < lock->order.count; i++) {
        verdict own = judge(timeline, lock->order.gpus[i].uuid, lock->order.mhz);
        json_array_append_new(
            gpus, json_pack("{so si so so}", "uuid", gw_json_text(lock->order.gpus[i].uuid),
                            "index", lock->order.gpus[i].index, "held",
                            own.known ? json_boolean(own.held) : json_null(), "loaded_mean_mhz",
                            gw_json_number(own.loaded, own.mean_mhz)));
    }
    json_t *unlocked = json_array();
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (escaped(lock, timeline->gpus[i]))
            json_array_append_new(unlocked, gw_json_text(timeline->gpus[i]->names.uuid));
    return json_pack("{si sb so so}", "mhz", (int)lock->order.mhz, "reset", lock->reset.done,
                     "gpus", gpus, "used_unlocked", unlocked);
}

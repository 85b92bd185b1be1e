/* The keys that make a GPU slow or sick. */
#include "launcher/launcher.h"

#include <stdlib.h>

enum {
    ALL_REASONS = 0x1ff,
    MAX_GENERATION = 6,
    MAX_WIDTH = 16,
    MAX_XID = 999,
};

static void take_throttle(struct object *object, struct sim_gpu *gpu)
{
    json_t *json = json_object_get(object->json, "throttle");
    if (!json)
        return;
    struct object entry = open_object(json, "%s: throttle", object->place);
    gpu->throttle = (struct sim_throttle){SIM_NVML_REASON_SW_THERMAL, (gpu->sm_clock_mhz + 1) / 2,
                                          .for_s = FOREVER_S};
    take_unsigned(&entry, "reasons", 1, ALL_REASONS, &gpu->throttle.reasons);
    take_unsigned(&entry, "sm_clock_mhz", 1, gpu->sm_clock_mhz, &gpu->throttle.sm_clock_mhz);
    take_number(&entry, "after_s", FOREVER_S, &gpu->throttle.after_s);
    take_number(&entry, "for_s", FOREVER_S, &gpu->throttle.for_s);
    close_object(&entry);
    json_object_del(object->json, "throttle");
}

static void take_link(struct object *object, struct sim_gpu *gpu)
{
    struct sim_link *best = &gpu->best_link;
    *best = (struct sim_link){gpu->cc_major >= 9 ? 5 : gpu->cc_major == 8 ? 4 : 3, MAX_WIDTH};
    take_unsigned(object, "pcie_max_gen", 1, MAX_GENERATION, &best->generation);
    take_unsigned(object, "pcie_max_width", 1, MAX_WIDTH, &best->width);
    gpu->link = *best;
    take_unsigned(object, "pcie_gen", 1, best->generation, &gpu->link.generation);
    take_unsigned(object, "pcie_width", 1, best->width, &gpu->link.width);
    take_unsigned(object, "pcie_replays", 0, 1 << 30, &gpu->pcie_replays);
}

static int compare_times(const void *left, const void *right)
{
    const struct sim_xid *a = left, *b = right;
    return (a->after_s > b->after_s) - (a->after_s < b->after_s);
}

static void take_xids(struct object *object, struct sim_gpu *gpu)
{
    json_t *list = take_array(object, "xids", SIM_MAX_XIDS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct object entry =
            open_object(json_array_get(list, i), "%s: xids[%zu]", object->place, i);
        struct sim_xid *xid = &gpu->xids[gpu->xid_count++];
        take_unsigned(&entry, "xid", 1, MAX_XID, &xid->code);
        take_number(&entry, "after_s", FOREVER_S, &xid->after_s);
        if (!xid->code)
            refuse(&entry, "xid", "given");
        close_object(&entry);
    }
    json_decref(list);
    qsort(gpu->xids, gpu->xid_count, sizeof *gpu->xids, compare_times);
}

void take_health(struct object *object, struct sim_gpu *gpu)
{
    take_throttle(object, gpu);
    take_link(object, gpu);
    take_xids(object, gpu);
}

#include "import/mentions.h"

#include "base/text.h"

#include <string.h>

enum {
    NONE = -1,
    SEVERAL = -2
};

static int gpu_at(const gw_timeline *timeline, const char *bus_id)
{
    int found = NONE;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (gw_has_pci(&timeline->gpus[i]->names, bus_id))
            found = found == NONE ? (int)i : SEVERAL;
    return found;
}

static void add_mentioned_gpus(gw_timeline *timeline)
{
    const gw_messages *messages = &timeline->messages;
    for (size_t i = 0; i < messages->placement_count; i++) {
        const gw_placement *placement = &messages->placements[i];
        gw_gpu *gpu = gpu_at(timeline, placement->pci_bus_id) == NONE
                          ? gw_timeline_gpu(timeline, timeline->gpu_count)
                          : NULL;
        if (!gpu)
            continue;
        GW_COPY(gpu->names.name, placement->name);
        GW_COPY(gpu->names.pci_bus_id, placement->pci_bus_id);
    }
}

/* Processes with lists of their own may give one GPU different numbers, and then it has none. */
static void state_numbers(gw_timeline *timeline, const gw_placement *placement, size_t position)
{
    const gw_messages *messages = &timeline->messages;
    gw_stated *stated = &timeline->stated[position];
    stated->cuda = (gw_ordinal){true, placement->cuda};
    stated->tensorflow = (gw_ordinal){true, placement->tensorflow};
    for (size_t i = 0; i < messages->placement_count; i++) {
        const gw_placement *other = &messages->placements[i];
        if (strcmp(other->pci_bus_id, placement->pci_bus_id) != 0)
            continue;
        stated->cuda.known &= other->cuda == placement->cuda;
        stated->tensorflow.known &= other->tensorflow == placement->tensorflow;
    }
}

static void place_devices(gw_timeline *timeline)
{
    const gw_messages *messages = &timeline->messages;
    char list[300] = "";
    size_t listed = 0;
    bool unjoined = false;
    for (size_t i = 0; i < messages->placement_count; i++) {
        const gw_placement *placement = &messages->placements[i];
        int position = gpu_at(timeline, placement->pci_bus_id);
        if (position >= 0)
            state_numbers(timeline, placement, (size_t)position);
        unjoined |= position < 0;
        gw_smi_index index =
            position >= 0 ? timeline->gpus[position]->names.index : (gw_smi_index){0};
        if (strlen(list) > sizeof list - 100)
            continue;
        GW_APPENDF(list, "%s/gpu:%d is %s%s", listed++ ? ", " : "", placement->tensorflow,
                   placement->pci_bus_id,
                   index.known ? gw_phrasef(" (nvidia-smi %d)", index.value).text : "");
    }
    gw_timeline_remark(timeline, "By TensorFlow's output, %s%s.%s", list,
                       listed < messages->placement_count ? ", and so on" : "",
                       unjoined ? " Not each of these bus ids names one GPU of the log; add "
                                  "pci.bus_id to its fields."
                                : "");
}

void gw_apply_mentions(gw_timeline *timeline)
{
    const gw_messages *messages = &timeline->messages;
    if (messages->placement_count) {
        if (!timeline->gpu_count && timeline->source == GW_SOURCE_GPU_LOG)
            add_mentioned_gpus(timeline);
        timeline->job_traits |= GW_TRAIT_TENSORFLOW;
        place_devices(timeline);
    }
    if (messages->first[GW_SAYS_NO_PEER_ACCESS].count)
        gw_timeline_remark(
            timeline, "TensorFlow's \"cannot enable peer access\" line is harmless: those GPUs "
                      "have no direct path to each other, as on different CPU sockets, so "
                      "copies between them go through the host's memory.");
    if (messages->first[GW_SAYS_SPARED_MEMORY].count &&
        !messages->first[GW_SAYS_OUT_OF_MEMORY].count)
        gw_timeline_remark(timeline, "The allocator's \"ran out of memory\" warning is no failure: "
                                     "it went on without that optional workspace.");
}

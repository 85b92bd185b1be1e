#include "identity/visible.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Before this driver branch a process sees one MIG instance and nothing else. */
static const long MANY_MIG_INSTANCES_FROM = 570;

enum {
    NONE = -1
};

typedef struct {
    int at[GW_MAX_GPUS];
    int count;
} positions;

static const gw_gpu_names *names_at(const gw_timeline *timeline, int position)
{
    return &timeline->gpus[position]->names;
}

static bool is_instance(const gw_gpu_names *names)
{
    return names->parent_uuid[0];
}

/* The most SMs fits every public report of the fastest-first rule. NVML gives only cores. */
static int sm_count(const gw_gpu_names *names)
{
    int capability = names->capability;
    bool narrow = capability == 60 || (capability >= 70 && capability <= 80);
    return names->cores / (capability < 50 ? 192 : narrow ? 64 : 128);
}

/* The whole GPUs in the order that integers index. Only the fastest moves. */
static positions device_order(const gw_timeline *timeline, const json_t *env, bool *guessed)
{
    positions order = {0};
    for (int i = 0; i < (int)timeline->gpu_count; i++) {
        const gw_gpu_names *names = names_at(timeline, i);
        if (!is_instance(names) && names->unreachable != GW_NO_PERMISSION)
            order.at[order.count++] = i;
    }
    const char *rule = gw_env(env, "CUDA_DEVICE_ORDER");
    if (rule && strcmp(rule, "PCI_BUS_ID") == 0)
        return order;
    int fastest = 0;
    for (int i = 1; i < order.count; i++) {
        const gw_gpu_names *names = names_at(timeline, order.at[i]);
        *guessed |= strcmp(names->name, names_at(timeline, order.at[0])->name) != 0;
        if (sm_count(names) > sm_count(names_at(timeline, order.at[fastest])))
            fastest = i;
    }
    int position = order.at[fastest];
    memmove(order.at + 1, order.at, (size_t)fastest * sizeof order.at[0]);
    order.at[0] = position;
    return order;
}

static bool matches(const gw_gpu_names *names, const char *entry)
{
    const char *slash = strchr(entry, '/');
    if (!gw_starts_with(entry, "MIG-GPU-") || !slash)
        return gw_starts_with(names->uuid, entry);
    const char *parent = entry + strlen("MIG-");
    return strncmp(names->parent_uuid, parent, (size_t)(slash - parent)) == 0 &&
           strcmp(slash, gw_phrasef("/%d/%d", names->gpu_instance, names->compute_instance).text) ==
               0;
}

static int by_uuid(const gw_timeline *timeline, const char *entry)
{
    int found = NONE;
    for (int i = 0; i < (int)timeline->gpu_count; i++) {
        if (!matches(names_at(timeline, i), entry))
            continue;
        if (found != NONE)
            return NONE;
        found = i;
    }
    return found;
}

static int by_number(const positions *order, const char *entry)
{
    char *end;
    long number = strtol(entry, &end, 10);
    return end != entry && number >= 0 && number < order->count ? order->at[number] : NONE;
}

static bool is_uuid(const char *entry)
{
    return gw_starts_with(entry, "GPU-") || gw_starts_with(entry, "MIG-");
}

/* An invalid entry ends the list; a GPU named twice voids it. */
static positions read_list(const gw_timeline *timeline, const positions *order, const char *list)
{
    positions chosen = {0};
    bool uuids = is_uuid(list);
    for (const char *at = list;; at += strcspn(at, ",") + 1) {
        size_t length = strcspn(at, ",");
        gw_phrase entry = gw_phrasef("%.*s", (int)length, at);
        int position = !uuids                ? by_number(order, entry.text)
                       : is_uuid(entry.text) ? by_uuid(timeline, entry.text)
                                             : NONE;
        if (position == NONE)
            return chosen;
        for (int i = 0; i < chosen.count; i++)
            if (chosen.at[i] == position)
                return (positions){0};
        chosen.at[chosen.count++] = position;
        if (!at[length])
            return chosen;
    }
}

static void number(gw_cuda_view *view, int position)
{
    if (!view->ordinals[position].known)
        view->ordinals[position] = (gw_ordinal){true, view->count++};
}

/* A GPU in MIG mode stands for its first instance. */
static int usable(const gw_timeline *timeline, int position)
{
    const gw_gpu_names *names = names_at(timeline, position);
    if (!names->mig_enabled)
        return position;
    for (int i = 0; i < (int)timeline->gpu_count; i++)
        if (is_instance(names_at(timeline, i)) &&
            strcmp(names_at(timeline, i)->parent_uuid, names->uuid) == 0)
            return i;
    return NONE;
}

void gw_cuda_view_of(const gw_timeline *timeline, const json_t *env, gw_cuda_view *view)
{
    *view = (gw_cuda_view){0};
    if (timeline->source != GW_SOURCE_RUN)
        return;
    positions chosen = device_order(timeline, env, &view->guessed);
    const char *list = gw_env(env, "CUDA_VISIBLE_DEVICES");
    if (list) {
        chosen = read_list(timeline, &chosen, list);
        view->guessed &= !is_uuid(list) && chosen.count > 0;
    }
    long branch = strtol(timeline->driver.version, NULL, 10);
    for (int i = 0; i < chosen.count; i++) {
        int position = usable(timeline, chosen.at[i]);
        if (position == NONE)
            continue;
        if (is_instance(names_at(timeline, position)) && branch < MANY_MIG_INSTANCES_FROM) {
            *view = (gw_cuda_view){0};
            number(view, position);
            return;
        }
        number(view, position);
    }
}

static bool holds_gpu(const gw_process *process)
{
    return process->use_count > 0;
}

static bool loaded_cuda(const gw_process *process)
{
    return process->traits & GW_TRAIT_LIBCUDA;
}

static bool is_any(const gw_process *process)
{
    (void)process;
    return true;
}

const json_t *gw_job_env(const gw_timeline *timeline)
{
    static bool (*const nearest_first[])(const gw_process *) = {holds_gpu, loaded_cuda, is_any};
    const json_t *shared = NULL;
    for (size_t tier = 0; !shared && tier < GW_COUNT(nearest_first); tier++) {
        for (size_t i = 0; i < timeline->process_count; i++) {
            const gw_process *process = &timeline->processes[i];
            if (process->owner != GW_OWNER_JOB || !process->env || !nearest_first[tier](process))
                continue;
            if (shared && !json_equal(shared, process->env))
                return timeline->env;
            shared = process->env;
        }
    }
    return shared ? shared : timeline->env;
}

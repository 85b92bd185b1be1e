#include "identity/allocation.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Takes the next word of a list that commas or spaces separate. */
static bool next_word(const char **list, gw_phrase *word)
{
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ", ");
    *word = gw_phrasef("%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

static int word_count(const char *list)
{
    int count = 0;
    for (gw_phrase word; next_word(&list, &word);)
        count++;
    return count;
}

static bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

/* What a scheduler hands out: whole GPUs, and MIG instances in place of their parents. */
static bool is_unit(const gw_gpu *gpu)
{
    return gw_may_open(gpu) && !gpu->names.mig_enabled;
}

static int unit_count(const gw_timeline *timeline)
{
    int count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        count += is_unit(timeline->gpus[i]);
    return count;
}

/* Are nvidia-smi's indices here the node's own? Hidden GPUs usually leave holes in the minors. */
static bool shows_whole_node(const gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        if (names->mig_enabled ||
            (names->minor.known && names->minor.value >= (int)timeline->gpu_count))
            return false;
    }
    return true;
}

static void give_count(gw_allocation *allocation, const char *name, const char *value, int count)
{
    allocation->counted = true;
    allocation->count = count;
    GW_APPENDF(allocation->source, "%s=%s", name, value);
}

static void give_all_units(const gw_timeline *timeline, gw_allocation *allocation)
{
    allocation->placed = true;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        allocation->allotted[i] = is_unit(timeline->gpus[i]);
}

static const char *slurm_list(const json_t *env, const char **name)
{
    *name = gw_env(env, "SLURM_STEP_GPUS") ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS";
    return gw_env(env, *name);
}

/* Slurm's numbers are positions in gres.conf, which can follow PCI order or minor numbers. The
 * first is the rule, and the second is taken where only it fits what the job sees. */
static bool place_slurm_gpus(const gw_timeline *timeline, const char *list, bool *allotted)
{
    bool by_minor[GW_MAX_GPUS] = {0}, index_fits = true, minor_fits = true;
    for (gw_phrase word; next_word(&list, &word);) {
        long number = strtol(word.text, NULL, 10);
        if (!is_number(word.text) || number >= (long)timeline->gpu_count)
            return false;
        for (size_t i = 0; i < timeline->gpu_count; i++) {
            const gw_gpu_names *names = &timeline->gpus[i]->names;
            allotted[i] |= names->index.value == number;
            by_minor[i] |= names->minor.known && names->minor.value == number;
        }
    }
    gw_cuda_view view;
    gw_job_view(timeline, &view);
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        index_fits &= !view.ordinals[i].known || allotted[i];
        minor_fits &= !view.ordinals[i].known || by_minor[i];
    }
    if (minor_fits && !index_fits)
        memcpy(allotted, by_minor, sizeof by_minor);
    return true;
}

static void from_slurm(const gw_timeline *timeline, gw_allocation *allocation)
{
    const json_t *env = timeline->env;
    const char *name, *list = slurm_list(env, &name), *on_node = gw_env(env, "SLURM_GPUS_ON_NODE");
    allocation->shares =
        gw_env(env, "SLURM_SHARDS_ON_NODE") || gw_env(env, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    if (list)
        give_count(allocation, name, list, word_count(list));
    else if (on_node && is_number(on_node))
        give_count(allocation, "SLURM_GPUS_ON_NODE", on_node, (int)strtol(on_node, NULL, 10));
    else
        return;
    if (unit_count(timeline) <= allocation->count) {
        give_all_units(timeline, allocation);
        return;
    }
    allocation->placed = list && shows_whole_node(timeline) &&
                         place_slurm_gpus(timeline, list, allocation->allotted);
}

static bool is_described(const gw_gpu_names *names, const char *id, const json_t *details)
{
    const char *uuid = gw_env(details, "uuid"), *address = gw_env(details, "pci_bus_id");
    if (gw_starts_with(id, "GPU-") || gw_starts_with(id, "MIG-"))
        return gw_has_uuid(names, id);
    /* The ad leaves out "GPU-". */
    if (uuid && strlen(names->uuid) > 4)
        return strcasecmp(names->uuid + 4, uuid) == 0 || strcasecmp(names->uuid, uuid) == 0;
    return address && gw_has_pci(names, address);
}

/* Without an ad, CUDA<n> is an ordinal on the whole node. False if that cannot be known here. */
static bool name_by_ordinal(const gw_timeline *timeline, gw_allocation *allocation, const char *id,
                            const char *list)
{
    gw_positions order = gw_device_order(timeline, timeline->env);
    bool only_ours = order.count == allocation->count;
    long number = strtol(id + strlen("CUDA"), NULL, 10), rank = 0;
    for (gw_phrase other; next_word(&list, &other);)
        rank += gw_starts_with(other.text, "CUDA") &&
                strtol(other.text + strlen("CUDA"), NULL, 10) < number;
    long at = only_ours ? rank : number;
    /* A glide-in numbers only what the outer scheduler gave it. */
    bool whole_node = shows_whole_node(timeline) && !gw_env(timeline->env, "SLURM_JOB_ID");
    if (at < 0 || at >= order.count || (!only_ours && !whole_node))
        return false;
    GW_COPY(allocation->names[order.at[at]], id);
    allocation->allotted[order.at[at]] = true;
    return true;
}

static bool place_condor_gpu(const gw_timeline *timeline, gw_allocation *allocation, const char *id,
                             const char *list)
{
    const json_t *details = json_object_get(json_object_get(timeline->site, "devices"), id);
    if (gw_starts_with(id, "CUDA") && !gw_env(details, "uuid") && !gw_env(details, "pci_bus_id"))
        return name_by_ordinal(timeline, allocation, id, list);
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (is_described(&timeline->gpus[i]->names, id, details)) {
            GW_COPY(allocation->names[i], id);
            allocation->allotted[i] = true;
        }
    }
    return details || gw_starts_with(id, "GPU-") || gw_starts_with(id, "MIG-");
}

static void name_from_ad(const gw_timeline *timeline, gw_allocation *allocation)
{
    const char *id;
    json_t *details;
    json_object_foreach (json_object_get(timeline->site, "devices"), id, details)
        for (size_t i = 0; i < timeline->gpu_count; i++)
            if (is_described(&timeline->gpus[i]->names, id, details))
                GW_COPY(allocation->names[i], id);
}

static void from_condor(const gw_timeline *timeline, gw_allocation *allocation)
{
    static const char *const UNASSIGNED = "10000";
    const char *list = gw_env(timeline->env, "_CONDOR_AssignedGPUs");
    const char *name = list ? "_CONDOR_AssignedGPUs" : "AssignedGPUs";
    list = list ? list : gw_env(timeline->site, "assigned");
    if (!list)
        return;
    bool none = strcmp(list, UNASSIGNED) == 0;
    give_count(allocation, name, list, none ? 0 : word_count(list));
    allocation->placed = true;
    gw_phrase word;
    for (const char *rest = list; !none && next_word(&rest, &word);)
        allocation->placed &= place_condor_gpu(timeline, allocation, word.text, list);
}

/* The runtime reads NVIDIA_VISIBLE_DEVICES when it makes a container. Indices in it are the
 * host's, and "void" and "all" say nothing. */
static void from_container(const gw_timeline *timeline, gw_allocation *allocation)
{
    const char *list = gw_env(timeline->env, "NVIDIA_VISIBLE_DEVICES");
    if (!list)
        return;
    bool uuids = gw_starts_with(list, "GPU-") || gw_starts_with(list, "MIG-");
    bool fits = isdigit((unsigned char)*list) && word_count(list) == unit_count(timeline);
    bool in_pod = strcmp(allocation->scheduler, "Kubernetes") == 0;
    if (!uuids && !fits && !(in_pod && isdigit((unsigned char)*list)))
        return;
    give_count(allocation, "NVIDIA_VISIBLE_DEVICES", list, word_count(list));
    if (fits)
        give_all_units(timeline, allocation);
    allocation->placed |= uuids;
    for (gw_phrase word; uuids && next_word(&list, &word);)
        for (size_t i = 0; i < timeline->gpu_count; i++)
            allocation->allotted[i] |= gw_has_uuid(&timeline->gpus[i]->names, word.text);
}

/* Whoever has a GPU in MIG mode may use its instances. */
static void extend_to_instances(const gw_timeline *timeline, gw_allocation *allocation)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        allocation->allotted[i] &= allocation->placed;
        allocation->permitted[i] = allocation->allotted[i];
        for (size_t parent = 0; parent < i && gw_is_instance(&timeline->gpus[i]->names); parent++)
            if (strcmp(timeline->gpus[i]->names.parent_uuid, timeline->gpus[parent]->names.uuid) ==
                0)
                allocation->permitted[i] |= allocation->allotted[parent];
    }
}

static void from_tasks(const gw_timeline *timeline, gw_allocation *allocation)
{
    allocation->counted = allocation->placed = timeline->team.placed;
    allocation->shares = timeline->team.shares;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        allocation->allotted[i] = timeline->stated[i].allotted;
        allocation->count += allocation->allotted[i];
        GW_COPY(allocation->names[i], timeline->stated[i].scheduler_name);
    }
}

void gw_allocation_of(const gw_timeline *timeline, gw_allocation *allocation)
{
    static const struct {
        const char *scheduler;
        void (*read)(const gw_timeline *, gw_allocation *);
    } readers[] = {
        {"Slurm", from_slurm},
        {"HTCondor", from_condor},
        {"Kubernetes", from_container},
        {"container", from_container},
    };
    memset(allocation, 0,
           offsetof(gw_allocation, names) + gw_entries_for(timeline) * sizeof allocation->names[0]);
    allocation->scheduler = gw_env(timeline->site, "scheduler");
    allocation->job = gw_env(timeline->site, "job");
    if (timeline->team.count)
        from_tasks(timeline, allocation);
    /* A scheduler's numbers fit only the whole node. */
    if (timeline->narrowed || timeline->team.count)
        return;
    name_from_ad(timeline, allocation);
    for (size_t i = 0; allocation->scheduler && i < GW_COUNT(readers); i++)
        if (strcmp(readers[i].scheduler, allocation->scheduler) == 0)
            readers[i].read(timeline, allocation);
    extend_to_instances(timeline, allocation);
}

gw_phrase gw_job_label(const gw_allocation *allocation)
{
    const char *scheduler = allocation->scheduler ? allocation->scheduler : "";
    const char *kind = strcmp(scheduler, "Kubernetes") == 0  ? " pod"
                       : strcmp(scheduler, "container") == 0 ? ""
                                                             : " job";
    if (allocation->job)
        return gw_phrasef("%s%s %s", scheduler, kind, allocation->job);
    return gw_phrasef("this%s%s%s", *scheduler ? " " : "", scheduler, kind);
}

void gw_infer_denied_gpus(gw_timeline *timeline)
{
    const char *name, *list = slurm_list(timeline->env, &name);
    const char *visible = gw_env(timeline->env, "CUDA_VISIBLE_DEVICES");
    /* With ConstrainDevices, Slurm numbers the job's GPUs from 0, or the job has unset them. */
    if (!list || (visible && visible[0] != '0'))
        return;
    gw_allocation allocation;
    gw_allocation_of(timeline, &allocation);
    int held = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        held += timeline->gpus[i]->job_held;
    if (held > allocation.count || (!allocation.placed && held != allocation.count))
        return;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_gpu *gpu = timeline->gpus[i];
        gpu->denied |= !gpu->job_held && (held == allocation.count || !allocation.allotted[i]);
    }
}

#include "identity/visible.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Before this driver branch a process sees one MIG instance and nothing else. */
static const long MANY_MIG_INSTANCES_FROM = 570;

static const gw_gpu_names *names_at(const gw_timeline *timeline, int position)
{
    return &timeline->gpus[position]->names;
}

static bool is_uuid(const char *entry)
{
    return gw_starts_with(entry, "GPU-") || gw_starts_with(entry, "MIG-");
}

int gw_sm_count(const gw_gpu_names *names)
{
    int capability = names->capability;
    bool narrow = capability == 60 || (capability >= 70 && capability <= 80);
    return names->cores / (capability && capability < 50 ? 192 : narrow ? 64 : 128);
}

static bool is_pci_order(const json_t *env)
{
    const char *rule = gw_env(env, "CUDA_DEVICE_ORDER");
    return rule && strcmp(rule, "PCI_BUS_ID") == 0;
}

bool gw_order_matters(const json_t *env)
{
    const char *list = gw_env(env, "CUDA_VISIBLE_DEVICES");
    return !is_pci_order(env) && !(list && (!*list || is_uuid(list)));
}

static bool are_mixed(const gw_timeline *timeline, const gw_positions *order)
{
    for (int i = 1; i < order->count; i++)
        if (gw_models_differ(names_at(timeline, order->at[i]), names_at(timeline, order->at[0])))
            return true;
    return false;
}

/* False unless libcuda's answer has every one of the GPUs. */
static bool follow_libcuda(const gw_timeline *timeline, gw_positions *order)
{
    gw_positions asked = {0};
    for (size_t rank = 0; rank < json_array_size(timeline->cuda_order); rank++) {
        const char *uuid = json_string_value(json_array_get(timeline->cuda_order, rank));
        for (int i = 0; uuid && i < order->count && asked.count < order->count; i++)
            if (strcasecmp(names_at(timeline, order->at[i])->uuid,
                           gw_phrasef("GPU-%s", uuid).text) == 0)
                asked.at[asked.count++] = order->at[i];
    }
    if (asked.count == order->count)
        *order = asked;
    return asked.count == order->count;
}

/* Every public report fits this: the GPU with most SMs moves to the front, and no other moves. */
static void guess_fastest(const gw_timeline *timeline, gw_positions *order)
{
    int fastest = 0;
    for (int i = 1; i < order->count; i++)
        if (gw_sm_count(names_at(timeline, order->at[i])) >
            gw_sm_count(names_at(timeline, order->at[fastest])))
            fastest = i;
    int position = order->at[fastest];
    memmove(order->at + 1, order->at, (size_t)fastest * sizeof order->at[0]);
    order->at[0] = position;
}

static gw_positions device_order(const gw_timeline *timeline, const json_t *env, gw_cuda_view *view)
{
    gw_positions order = {0};
    for (int i = 0; i < (int)timeline->gpu_count; i++)
        if (!gw_is_instance(names_at(timeline, i)) && gw_may_open(timeline->gpus[i]))
            order.at[order.count++] = i;
    if (is_pci_order(env) || !are_mixed(timeline, &order))
        return order;
    view->asked = follow_libcuda(timeline, &order);
    view->guessed = !view->asked;
    if (view->guessed)
        guess_fastest(timeline, &order);
    return order;
}

gw_positions gw_device_order(const gw_timeline *timeline, const json_t *env)
{
    gw_cuda_view unused;
    return device_order(timeline, env, &unused);
}

/* As libcuda 580 matches: either letter case, hyphens anywhere or nowhere, either prefix for any
 * device, and anything at all after the last digit. */
static bool matches_entry(const gw_gpu_names *names, const char *entry)
{
    const size_t prefix = strlen("GPU-");
    if (gw_starts_with(entry, "MIG-GPU-") || !is_uuid(names->uuid))
        return gw_has_uuid(names, entry);
    if (gw_is_instance(names) && !gw_starts_with(entry, "MIG-"))
        return false;
    const char *own = names->uuid + prefix, *given = entry + prefix;
    for (size_t digits = 0;; digits++, own++, given++) {
        own += strspn(own, "-");
        given += strspn(given, "-");
        if (!*own || !*given)
            return digits > 0;
        if (tolower((unsigned char)*own) != tolower((unsigned char)*given))
            return false;
    }
}

static gw_list_fault by_uuid(const gw_timeline *timeline, const char *entry, int *position)
{
    int matches = 0;
    for (int i = 0; i < (int)timeline->gpu_count; i++) {
        if (gw_may_open(timeline->gpus[i]) && matches_entry(names_at(timeline, i), entry)) {
            *position = i;
            matches++;
        }
    }
    return matches == 1 ? GW_LIST_FINE : matches ? GW_LIST_AMBIGUOUS_UUID : GW_LIST_UNKNOWN_UUID;
}

static gw_list_fault read_entry(const gw_timeline *timeline, const gw_positions *order, bool uuids,
                                const char *entry, int *position)
{
    char *end;
    uint32_t number = (uint32_t)strtoul(entry, &end, 10); /* libcuda keeps 32 bits */
    if (is_uuid(entry))
        return uuids ? by_uuid(timeline, entry, position) : GW_LIST_MIXED_KINDS;
    if (end == entry)
        return GW_LIST_NOT_A_NAME;
    if (uuids)
        return GW_LIST_MIXED_KINDS;
    if (number >= (uint32_t)order->count)
        return GW_LIST_OUT_OF_RANGE;
    *position = order->at[number];
    return end[strspn(end, " ")] ? GW_LIST_TRAILING_TEXT : GW_LIST_FINE;
}

static gw_positions read_list(const gw_timeline *timeline, const gw_positions *order,
                              const char *list, gw_cuda_view *view)
{
    gw_positions chosen = {0};
    for (const char *at = list; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        gw_phrase entry = gw_phrasef("%.*s", (int)length, at);
        at += length;
        int position = GW_NO_GPU;
        gw_list_fault fault = read_entry(timeline, order, is_uuid(list), entry.text, &position);
        for (int i = 0; fault <= GW_LIST_TRAILING_TEXT && i < chosen.count; i++)
            if (chosen.at[i] == position)
                fault = GW_LIST_REPEATED;
        if (fault > view->fault) {
            view->fault = fault;
            view->entry = entry;
            view->entry_number = chosen.count + 1;
        }
        if (fault > GW_LIST_TRAILING_TEXT)
            return fault == GW_LIST_REPEATED ? (gw_positions){0} : chosen;
        chosen.at[chosen.count++] = position;
    }
    return chosen;
}

static void number(gw_cuda_view *view, int position)
{
    if (!view->ordinals[position].known)
        view->ordinals[position] = (gw_ordinal){true, view->count++};
}

static void number_nothing(gw_cuda_view *view)
{
    memset(view->ordinals, 0, sizeof view->ordinals);
    view->count = 0;
}

/* One compute instance of each GPU instance. A GPU in MIG mode stands for its instances. */
static void number_instances(const gw_timeline *timeline, int chosen, gw_cuda_view *view)
{
    for (int i = 0; i < (int)timeline->gpu_count; i++) {
        const gw_gpu_names *names = names_at(timeline, i);
        bool wanted =
            gw_is_instance(names) &&
            (i == chosen || strcmp(names->parent_uuid, names_at(timeline, chosen)->uuid) == 0);
        for (int other = 0; wanted && other < (int)timeline->gpu_count; other++)
            wanted = !view->ordinals[other].known ||
                     names_at(timeline, other)->gpu_instance != names->gpu_instance ||
                     strcmp(names_at(timeline, other)->parent_uuid, names->parent_uuid) != 0;
        if (wanted)
            number(view, i);
    }
}

static void keep_first_instance(const gw_timeline *timeline, gw_cuda_view *view, int listed)
{
    int first = GW_NO_GPU;
    for (int i = 0; i < (int)timeline->gpu_count; i++)
        if (view->ordinals[i].known && gw_is_instance(names_at(timeline, i)) &&
            (first == GW_NO_GPU || view->ordinals[i].value < view->ordinals[first].value))
            first = i;
    if (first == GW_NO_GPU)
        return;
    number_nothing(view);
    number(view, first);
    if (listed > 1 && !view->fault)
        view->fault = GW_LIST_EXTRA_MIG;
}

void gw_clear_view(const gw_timeline *timeline, gw_cuda_view *view)
{
    memset(view, 0,
           offsetof(gw_cuda_view, ordinals) + gw_entries_for(timeline) * sizeof(gw_ordinal));
}

void gw_cuda_view_of(const gw_timeline *timeline, const json_t *env, gw_cuda_view *view)
{
    gw_clear_view(timeline, view);
    if (gw_states_ordinals(timeline)) {
        view->guessed = timeline->team.order_guessed;
        for (size_t i = 0; i < timeline->gpu_count; i++) {
            gw_ordinal traced = gw_ordinal_in_trace(timeline, i);
            view->ordinals[i] = traced.known ? traced : timeline->stated[i].cuda;
            view->count += view->ordinals[i].known;
        }
        return;
    }
    gw_positions chosen = device_order(timeline, env, view);
    const char *list = gw_env(env, "CUDA_VISIBLE_DEVICES");
    if (list)
        chosen = read_list(timeline, &chosen, list, view);
    if (!chosen.count || !gw_order_matters(env))
        view->guessed = view->asked = false;
    for (int i = 0; i < chosen.count; i++) {
        const gw_gpu_names *names = names_at(timeline, chosen.at[i]);
        if (names->mig_enabled || gw_is_instance(names))
            number_instances(timeline, chosen.at[i], view);
        else
            number(view, chosen.at[i]);
    }
    if (strtol(timeline->driver.version, NULL, 10) < MANY_MIG_INSTANCES_FROM)
        keep_first_instance(timeline, view, list ? chosen.count : 0);
}

static void overrule(const gw_timeline *timeline, const bool *held, gw_cuda_view *view)
{
    bool contradicted = false;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        contradicted |= held[i] && !view->ordinals[i].known;
    if (!contradicted || gw_states_ordinals(timeline))
        return;
    gw_clear_view(timeline, view);
    view->overruled = view->guessed = true;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (held[i])
            number(view, (int)i);
}

static void take_stated_ordinals(const gw_timeline *timeline, const gw_process *process,
                                 gw_cuda_view *view)
{
    const gw_team_task *task = gw_task_of_process(timeline, process);
    for (size_t u = 0; u < process->use_count; u++) {
        size_t gpu = process->uses[u].gpu;
        for (size_t i = 0; i < task->ordinal_count; i++)
            if (task->ordinals[i].pid == process->pid &&
                task->ordinals[i].gpu == timeline->stated[gpu].sampled_as)
                view->ordinals[gpu] = task->ordinals[i].ordinal;
    }
}

void gw_process_view(const gw_timeline *timeline, const gw_process *process, gw_cuda_view *view)
{
    gw_clear_view(timeline, view);
    if (timeline->team.count) {
        take_stated_ordinals(timeline, process, view);
        return;
    }
    for (size_t i = 0; timeline->source == GW_SOURCE_TRACE && i < timeline->gpu_count; i++)
        view->ordinals[i] = gw_traced_ordinal(
            gw_traces_find(&timeline->traces, &timeline->gpus[i]->names, i), process->pid);
    if (!process->env || timeline->narrowed)
        return;
    bool held[GW_MAX_GPUS] = {0};
    for (size_t i = 0; i < process->use_count; i++)
        held[process->uses[i].gpu] = true;
    gw_cuda_view_of(timeline, process->env, view);
    overrule(timeline, held, view);
}

/* Ranks with lists of their own each have their own cuda:0. */
static void take_holders_ordinals(const gw_timeline *timeline, gw_cuda_view *view)
{
    view->guessed = false;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        if (process->owner != GW_OWNER_JOB || !process->use_count)
            continue;
        gw_cuda_view own;
        gw_process_view(timeline, process, &own);
        view->guessed |= own.guessed || !process->env;
        for (size_t u = 0; process->env && u < process->use_count; u++)
            view->ordinals[process->uses[u].gpu] = own.ordinals[process->uses[u].gpu];
    }
}

void gw_job_view(const gw_timeline *timeline, gw_cuda_view *view)
{
    if (timeline->team.count) {
        gw_cuda_view_of(timeline, NULL, view);
        return;
    }
    /* A launcher's children have views of their own. */
    const gw_process *subject = gw_timeline_find_process(timeline, timeline->subject_pid);
    if (subject && subject->env) {
        gw_process_view(timeline, subject, view);
        return;
    }
    bool held[GW_MAX_GPUS] = {0};
    for (size_t i = 0; i < timeline->gpu_count; i++)
        held[i] = timeline->gpus[i]->job_held;
    gw_cuda_view_of(timeline, gw_job_env(timeline), view);
    overrule(timeline, held, view);
    if (view->overruled)
        take_holders_ordinals(timeline, view);
}

bool gw_may_have_narrowed(const gw_timeline *timeline, const gw_cuda_view *view)
{
    bool any = false;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (timeline->gpus[i]->job_held && view->ordinals[i].known && view->ordinals[i].value == 0)
            return false;
        any |= timeline->gpus[i]->job_held;
    }
    return any;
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
    const json_t *shared = timeline->snapshot ? timeline->env : NULL;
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

#include "store/notes.h"

#include "base/text.h"
#include "store/note_fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool gw_note_is(const json_t *note, const char *type)
{
    return strcmp(gw_note_text(note, "type"), type) == 0;
}

static bool has(const json_t *note, const char *key)
{
    return json_is_integer(json_object_get(note, key));
}

static int choice_of(const json_t *note, const char *key, const char *const names[], int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], gw_note_text(note, key)) == 0)
            return i;
    return 0;
}

static json_t *optional(bool known, int value)
{
    return known ? json_integer(value) : json_null();
}

json_t *gw_note_cuda_order(json_t *uuids)
{
    return json_pack("{ss sO}", "type", "cuda-order", "uuids", uuids);
}

static bool apply_cuda_order(const json_t *note, gw_timeline *timeline)
{
    json_decref(timeline->cuda_order);
    timeline->cuda_order = json_incref(json_object_get(note, "uuids"));
    return true;
}

json_t *gw_note_driver(const gw_driver *driver)
{
    return json_pack("{ss ss si so so}", "type", "driver", "state",
                     gw_driver_state_names[driver->state], "gpu_count", driver->gpu_count,
                     "version", gw_json_text(driver->version), "problem",
                     gw_json_text(driver->problem));
}

static bool apply_driver(const json_t *note, gw_timeline *timeline)
{
    gw_driver *driver = &timeline->driver;
    driver->state = choice_of(note, "state", gw_driver_state_names, GW_DRIVER_STATE_COUNT);
    driver->gpu_count = gw_note_integer(note, "gpu_count");
    GW_COPY(driver->version, gw_note_text(note, "version"));
    GW_COPY(driver->problem, gw_note_text(note, "problem"));
    return true;
}

json_t *gw_note_gpu(size_t position, const gw_gpu_names *names)
{
    return json_pack(
        "{ss si so so so so so si si sb so si si si}", "type", "gpu", "position", (int)position,
        "uuid", gw_json_text(names->uuid), "name", gw_json_text(names->name), "pci_bus_id",
        gw_json_text(names->pci_bus_id), "index", optional(names->index.known, names->index.value),
        "minor", optional(names->minor.known, names->minor.value), "cores", names->cores,
        "capability", names->capability, "mig_enabled", names->mig_enabled, "parent_uuid",
        gw_json_text(names->parent_uuid), "gpu_instance", names->gpu_instance, "compute_instance",
        names->compute_instance, "unreachable", (int)names->unreachable);
}

gw_gpu_match gw_note_match_gpu(const json_t *note, const gw_timeline *timeline)
{
    size_t position = (size_t)gw_note_integer(note, "position");
    if (!gw_note_is(note, "gpu") || position >= timeline->gpu_count)
        return GW_GPU_FITS;
    const char *known = timeline->gpus[position]->names.uuid, *uuid = gw_note_text(note, "uuid");
    if (!known[0] || strcmp(known, uuid) == 0)
        return GW_GPU_FITS;
    return uuid[0] ? GW_GPU_IS_ANOTHER : GW_GPU_IS_NAMELESS;
}

static bool apply_gpu(const json_t *note, gw_timeline *timeline)
{
    gw_gpu *gpu = gw_timeline_gpu(timeline, (size_t)gw_note_integer(note, "position"));
    if (!gpu)
        return false;
    gw_gpu_names *names = &gpu->names;
    GW_COPY(names->uuid, gw_note_text(note, "uuid"));
    GW_COPY(names->name, gw_note_text(note, "name"));
    GW_COPY(names->pci_bus_id, gw_note_text(note, "pci_bus_id"));
    GW_COPY(names->parent_uuid, gw_note_text(note, "parent_uuid"));
    names->index = (gw_smi_index){has(note, "index"), gw_note_integer(note, "index")};
    names->minor = (gw_minor){has(note, "minor"), gw_note_integer(note, "minor")};
    names->cores = gw_note_integer(note, "cores");
    names->capability = gw_note_integer(note, "capability");
    names->mig_enabled = json_is_true(json_object_get(note, "mig_enabled"));
    names->gpu_instance = gw_note_integer(note, "gpu_instance");
    names->compute_instance = gw_note_integer(note, "compute_instance");
    unsigned unreachable = (unsigned)gw_note_integer(note, "unreachable");
    names->unreachable = unreachable < GW_REASON_COUNT ? (gw_reason)unreachable : GW_FAILED;
    return true;
}

json_t *gw_note_process(const gw_process *process)
{
    return json_pack("{ss si si sI si si so so so sO?}", "type", "process", "pid", process->pid,
                     "parent_pid", process->parent_pid, "start_ticks",
                     (json_int_t)process->start_ticks, "owner", (int)process->owner, "traits",
                     (int)process->traits, "name", gw_json_text(process->name), "job",
                     gw_json_text(process->job), "command", gw_json_text(process->command), "env",
                     process->env);
}

static bool apply_process(const json_t *note, gw_timeline *timeline)
{
    gw_process *process =
        gw_timeline_process(timeline, gw_note_integer(note, "pid"),
                            json_integer_value(json_object_get(note, "start_ticks")));
    if (!process)
        return false;
    unsigned owner = (unsigned)gw_note_integer(note, "owner");
    process->owner = owner < GW_OWNER_COUNT ? (gw_owner)owner : GW_OWNER_UNKNOWN;
    process->parent_pid = gw_note_integer(note, "parent_pid");
    process->traits = (unsigned)gw_note_integer(note, "traits");
    if (process->owner == GW_OWNER_JOB)
        timeline->job_traits |= process->traits;
    GW_COPY(process->name, gw_note_text(note, "name"));
    GW_COPY(process->job, gw_note_text(note, "job"));
    free(process->command);
    process->command = strndup(gw_note_text(note, "command"), sizeof timeline->command);
    json_t *env = json_object_get(note, "env");
    json_decref(process->env);
    process->env = json_is_object(env) ? json_incref(env) : NULL;
    return true;
}

json_t *gw_note_wait(const gw_wait *wait)
{
    return json_pack("{ss si ss so sf sf}", "type", "wait", "pid", wait->pid, "kind",
                     gw_wait_names[wait->kind], "text", gw_json_text(wait->text), "from_s",
                     gw_to_ms(wait->from_s), "to_s", gw_to_ms(wait->to_s));
}

static bool apply_wait(const json_t *note, gw_timeline *timeline)
{
    gw_wait wait = {
        .pid = gw_note_integer(note, "pid"),
        .kind = choice_of(note, "kind", gw_wait_names, GW_WAIT_KIND_COUNT),
        .from_s = gw_note_seconds(note, "from_s"),
        .to_s = gw_note_seconds(note, "to_s"),
    };
    wait.length_s = wait.to_s - wait.from_s;
    GW_COPY(wait.text, gw_note_text(note, "text"));
    if (wait.length_s > 0)
        gw_timeline_add_wait(timeline, &wait);
    return true;
}

json_t *gw_note_storage(const gw_storage *file, bool written)
{
    return json_pack("{ss so so sb}", "type", "storage", "path", gw_json_text(file->path),
                     "file_system", gw_json_text(file->file_system), "written", written);
}

static bool apply_storage(const json_t *note, gw_timeline *timeline)
{
    gw_storage file = {0};
    GW_COPY(file.path, gw_note_text(note, "path"));
    GW_COPY(file.file_system, gw_note_text(note, "file_system"));
    gw_host *host = &timeline->host_side;
    gw_host_add_storage(
        json_is_true(json_object_get(note, "written")) ? &host->written : &host->read, &file);
    return true;
}

json_t *gw_note_stack(const gw_place *place, double at_s, double util_pct)
{
    return json_pack("{ss sf so si so si}", "type", "stack", "at_s", gw_to_ms(at_s), "file",
                     gw_json_text(place->file), "line", place->line, "function",
                     gw_json_text(place->function), "util_pct", (int)util_pct);
}

static bool apply_stack(const json_t *note, gw_timeline *timeline)
{
    double busy = fmin(fmax(gw_note_integer(note, "util_pct") / 100.0, 0), 1),
           at_s = gw_note_seconds(note, "at_s");
    gw_place place = {.line = gw_note_integer(note, "line"), .idle = 1 - busy, .busy = busy};
    GW_COPY(place.file, gw_note_text(note, "file"));
    GW_COPY(place.function, gw_note_text(note, "function"));
    if (gw_timeline_admits(timeline, &at_s))
        gw_stacks_add(&timeline->stacks, &place);
    return true;
}

json_t *gw_note_stacks_problem(const char *problem)
{
    return json_pack("{ss so}", "type", "stacks", "problem", gw_json_text(problem));
}

static bool apply_stacks_problem(const json_t *note, gw_timeline *timeline)
{
    GW_COPY(timeline->stacks.problem, gw_note_text(note, "problem"));
    return true;
}

bool gw_note_apply(const json_t *note, gw_timeline *timeline)
{
    static const gw_note_type types[] = {
        {"wait", apply_wait},
        {"process", apply_process},
        {"gpu", apply_gpu},
        {"driver", apply_driver},
        {"cuda-order", apply_cuda_order},
        {"trace", gw_note_apply_trace},
        {"storage", apply_storage},
        {"stack", apply_stack},
        {"stacks", apply_stacks_problem},
    };
    for (size_t i = 0; i < GW_COUNT(types); i++)
        if (gw_note_is(note, types[i].type))
            return types[i].apply(note, timeline);
    return gw_note_apply_to_watch(note, timeline);
}

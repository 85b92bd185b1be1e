#include "store/notes.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *text_of(const json_t *note, const char *key)
{
    const char *text = json_string_value(json_object_get(note, key));
    return text ? text : "";
}

bool gw_note_is(const json_t *note, const char *type)
{
    return strcmp(text_of(note, "type"), type) == 0;
}

static int integer_of(const json_t *note, const char *key)
{
    return (int)json_integer_value(json_object_get(note, key));
}

static double seconds_of(const json_t *note, const char *key)
{
    return fmin(fmax(json_number_value(json_object_get(note, key)), 0), 4e9);
}

static bool has(const json_t *note, const char *key)
{
    return json_is_integer(json_object_get(note, key));
}

static int choice_of(const json_t *note, const char *key, const char *const names[], int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], text_of(note, key)) == 0)
            return i;
    return 0;
}

static json_t *optional(bool known, int value)
{
    return known ? json_integer(value) : json_null();
}

static double to_ms(double seconds)
{
    return round(seconds * 1000) / 1000;
}

json_t *gw_note_run(const char *host, const char *command, json_t *env, double interval_s)
{
    return json_pack("{ss ss so so sO sf sf}", "type", "run", "version", GPUWHY_VERSION, "host",
                     gw_json_text(host), "command", gw_json_text(command), "env", env, "interval_s",
                     interval_s, "started_unix_s", to_ms(gw_wall_clock_s()));
}

static bool apply_run(const json_t *note, gw_timeline *timeline)
{
    GW_COPY(timeline->host, text_of(note, "host"));
    GW_COPY(timeline->command, text_of(note, "command"));
    json_decref(timeline->env);
    timeline->env = json_incref(json_object_get(note, "env"));
    timeline->interval_s = seconds_of(note, "interval_s");
    double started_s = seconds_of(note, "started_unix_s");
    timeline->epoch_s = started_s > 0 ? started_s + timeline->window.from_s : 0;
    return true;
}

json_t *gw_note_placement(json_t *site, const char *expected)
{
    return json_pack("{ss sO? so}", "type", "placement", "site", site, "expected",
                     gw_json_text(expected));
}

static bool apply_placement(const json_t *note, gw_timeline *timeline)
{
    json_decref(timeline->site);
    timeline->site = json_incref(json_object_get(note, "site"));
    GW_COPY(timeline->expected, text_of(note, "expected"));
    return true;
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
    driver->gpu_count = integer_of(note, "gpu_count");
    GW_COPY(driver->version, text_of(note, "version"));
    GW_COPY(driver->problem, text_of(note, "problem"));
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

bool gw_note_replaces_gpu(const json_t *note, const gw_timeline *timeline)
{
    size_t position = (size_t)integer_of(note, "position");
    if (!gw_note_is(note, "gpu") || position >= timeline->gpu_count)
        return false;
    const char *uuid = timeline->gpus[position]->names.uuid;
    return uuid[0] && strcmp(uuid, text_of(note, "uuid")) != 0;
}

static bool apply_gpu(const json_t *note, gw_timeline *timeline)
{
    gw_gpu *gpu = gw_timeline_gpu(timeline, (size_t)integer_of(note, "position"));
    if (!gpu)
        return false;
    gw_gpu_names *names = &gpu->names;
    GW_COPY(names->uuid, text_of(note, "uuid"));
    GW_COPY(names->name, text_of(note, "name"));
    GW_COPY(names->pci_bus_id, text_of(note, "pci_bus_id"));
    GW_COPY(names->parent_uuid, text_of(note, "parent_uuid"));
    names->index = (gw_smi_index){has(note, "index"), integer_of(note, "index")};
    names->minor = (gw_minor){has(note, "minor"), integer_of(note, "minor")};
    names->cores = integer_of(note, "cores");
    names->capability = integer_of(note, "capability");
    names->mig_enabled = json_is_true(json_object_get(note, "mig_enabled"));
    names->gpu_instance = integer_of(note, "gpu_instance");
    names->compute_instance = integer_of(note, "compute_instance");
    unsigned unreachable = (unsigned)integer_of(note, "unreachable");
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
        gw_timeline_process(timeline, integer_of(note, "pid"),
                            json_integer_value(json_object_get(note, "start_ticks")));
    if (!process)
        return false;
    unsigned owner = (unsigned)integer_of(note, "owner");
    process->owner = owner < GW_OWNER_COUNT ? (gw_owner)owner : GW_OWNER_UNKNOWN;
    process->parent_pid = integer_of(note, "parent_pid");
    process->traits = (unsigned)integer_of(note, "traits");
    if (process->owner == GW_OWNER_JOB)
        timeline->job_traits |= process->traits;
    GW_COPY(process->name, text_of(note, "name"));
    GW_COPY(process->job, text_of(note, "job"));
    free(process->command);
    process->command = strndup(text_of(note, "command"), sizeof timeline->command);
    json_t *env = json_object_get(note, "env");
    json_decref(process->env);
    process->env = json_is_object(env) ? json_incref(env) : NULL;
    return true;
}

json_t *gw_note_wait(const gw_wait *wait)
{
    return json_pack("{ss si ss so sf sf}", "type", "wait", "pid", wait->pid, "kind",
                     gw_wait_names[wait->kind], "text", gw_json_text(wait->text), "from_s",
                     to_ms(wait->from_s), "to_s", to_ms(wait->to_s));
}

static bool apply_wait(const json_t *note, gw_timeline *timeline)
{
    gw_wait wait = {
        .pid = integer_of(note, "pid"),
        .kind = choice_of(note, "kind", gw_wait_names, GW_WAIT_KIND_COUNT),
        .from_s = seconds_of(note, "from_s"),
        .to_s = seconds_of(note, "to_s"),
    };
    wait.length_s = wait.to_s - wait.from_s;
    GW_COPY(wait.text, text_of(note, "text"));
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
    GW_COPY(file.path, text_of(note, "path"));
    GW_COPY(file.file_system, text_of(note, "file_system"));
    gw_host *host = &timeline->host_side;
    gw_host_add_storage(
        json_is_true(json_object_get(note, "written")) ? &host->written : &host->read, &file);
    return true;
}

json_t *gw_note_stack(const gw_place *place, double at_s, double util_pct)
{
    return json_pack("{ss sf so si so si}", "type", "stack", "at_s", to_ms(at_s), "file",
                     gw_json_text(place->file), "line", place->line, "function",
                     gw_json_text(place->function), "util_pct", (int)util_pct);
}

static bool apply_stack(const json_t *note, gw_timeline *timeline)
{
    double busy = fmin(fmax(integer_of(note, "util_pct") / 100.0, 0), 1),
           at_s = seconds_of(note, "at_s");
    gw_place place = {.line = integer_of(note, "line"), .idle = 1 - busy, .busy = busy};
    GW_COPY(place.file, text_of(note, "file"));
    GW_COPY(place.function, text_of(note, "function"));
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
    GW_COPY(timeline->stacks.problem, text_of(note, "problem"));
    return true;
}

json_t *gw_note_remark(const char *text)
{
    return json_pack("{ss so}", "type", "remark", "text", gw_json_text(text));
}

static bool apply_remark(const json_t *note, gw_timeline *timeline)
{
    gw_timeline_remark(timeline, "%s", text_of(note, "text"));
    return true;
}

json_t *gw_note_attached(void)
{
    return json_pack("{ss}", "type", "attached");
}

static bool apply_attached(const json_t *note, gw_timeline *timeline)
{
    (void)note;
    timeline->attached = timeline->unfinished = true;
    return true;
}

json_t *gw_note_detached(double at_s, bool unfinished)
{
    return json_pack("{ss sf sb}", "type", "detached", "at_s", to_ms(at_s), "unfinished",
                     unfinished);
}

static bool apply_detached(const json_t *note, gw_timeline *timeline)
{
    double at_s = seconds_of(note, "at_s");
    timeline->unfinished = json_is_true(json_object_get(note, "unfinished"));

    if (gw_timeline_admits(timeline, &at_s))
        timeline->duration_s = GW_MAX(timeline->duration_s, at_s);
    return true;
}

json_t *gw_note_sampler_problem(const char *problem, bool crashed)
{
    return json_pack("{ss so sb}", "type", "sampler", "problem", gw_json_text(problem), "crashed",
                     crashed);
}

static bool apply_sampler_problem(const json_t *note, gw_timeline *timeline)
{
    GW_COPY(timeline->sampler_problem, text_of(note, "problem"));
    timeline->sampler_crashed = json_is_true(json_object_get(note, "crashed"));
    return true;
}

json_t *gw_note_resumed(void)
{
    return json_pack("{ss}", "type", "resumed");
}

json_t *gw_note_clock(double at_s, double offset_s)
{
    return json_pack("{ss sf sf}", "type", "clock", "at_s", to_ms(at_s), "offset_s",
                     to_ms(offset_s));
}

static bool apply_clock(const json_t *note, gw_timeline *timeline)
{
    (void)note;
    gw_timeline_remark(timeline, "The node's wall clock stepped during the run. No figure here "
                                 "depends on it.");
    return true;
}

json_t *gw_note_ads_unread(void)
{
    return json_pack("{ss}", "type", "ads-unread");
}

static bool apply_ads_unread(const json_t *note, gw_timeline *timeline)
{
    (void)note;
    gw_timeline_remark(timeline,
                       "HTCondor's ads had not been read by the end, so only the job's "
                       "variables tell its allocation. Their file system may be hanging.");
    return true;
}

json_t *gw_note_end(double at_s, gw_ending ending)
{
    return json_pack("{ss sf si si}", "type", "end", "at_s", to_ms(at_s), "status", ending.status,
                     "signal", ending.signal);
}

static bool apply_end(const json_t *note, gw_timeline *timeline)
{
    timeline->ending = (gw_ending){true, integer_of(note, "status"), integer_of(note, "signal")};
    timeline->duration_s = seconds_of(note, "at_s");
    return true;
}

bool gw_note_apply(const json_t *note, gw_timeline *timeline)
{
    static const struct {
        const char *type;
        bool (*apply)(const json_t *, gw_timeline *);
    } types[] = {
        {"wait", apply_wait},
        {"process", apply_process},
        {"gpu", apply_gpu},
        {"run", apply_run},
        {"driver", apply_driver},
        {"sampler", apply_sampler_problem},
        {"end", apply_end},
        {"placement", apply_placement},
        {"cuda-order", apply_cuda_order},
        {"trace", gw_note_apply_trace},
        {"storage", apply_storage},
        {"stack", apply_stack},
        {"stacks", apply_stacks_problem},
        {"remark", apply_remark},
        {"attached", apply_attached},
        {"detached", apply_detached},
        {"clock", apply_clock},
        {"ads-unread", apply_ads_unread},
    };
    for (size_t i = 0; i < GW_COUNT(types); i++)
        if (gw_note_is(note, types[i].type))
            return types[i].apply(note, timeline);
    return true;
}

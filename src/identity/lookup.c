#include "identity/lookup.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* TensorFlow passes over a GPU with fewer SMs, if there is a larger one. */
static const int TENSORFLOW_FEWEST_SMS = 8;

typedef enum {
    NAME_INVALID,
    NAME_ORDINAL,
    NAME_TENSORFLOW,
    NAME_INDEX,
    NAME_MINOR,
    NAME_CONDOR,
    NAME_NUMBER,
    NAME_UUID,
    NAME_PCI,
} name_kind;

typedef struct {
    name_kind kind;
    int number;
    gw_phrase text;
} parsed_name;

static const struct {
    const char *prefix;
    name_kind kind;
} NUMBERED[] = {
    {"cuda:", NAME_ORDINAL},
    {"/gpu:", NAME_TENSORFLOW},
    {"gpu:", NAME_TENSORFLOW},
    {"/device:gpu:", NAME_TENSORFLOW},
    {"/physical_device:gpu:", NAME_TENSORFLOW},
    {"/job:localhost/replica:0/task:0/device:gpu:", NAME_TENSORFLOW},
    {"smi:", NAME_INDEX},
    {"nvidia-smi:", NAME_INDEX},
    {"nvidia-smi ", NAME_INDEX},
    {"/dev/nvidia", NAME_MINOR},
    {"nvidia", NAME_MINOR},
    {"gpu ", NAME_INDEX},
    {"gpu", NAME_INDEX},
    {"cuda", NAME_CONDOR},
    {"", NAME_NUMBER},
};

static parsed_name parse(const char *name)
{
    name += strspn(name, " ");
    parsed_name parsed = {.text = gw_phrasef("%s", name)};
    char *text = parsed.text.text;
    for (size_t size = strlen(text); size && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    for (size_t i = 0; i < GW_COUNT(NUMBERED); i++) {
        size_t size = strlen(NUMBERED[i].prefix);
        if (strncasecmp(text, NUMBERED[i].prefix, size) != 0)
            continue;
        size_t digits = strspn(text + size, "0123456789");
        if (digits && digits < 6 && !text[size + digits])
            return (parsed_name){NUMBERED[i].kind, (int)strtol(text + size, NULL, 10), parsed.text};
    }
    gw_pci_address address;
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (gw_parse_pci(text, &address)) {
        parsed.kind = NAME_PCI;
    } else if (strspn(text, "0123456789abcdef") >= 8) {
        parsed = (parsed_name){NAME_UUID, 0, gw_phrasef("GPU-%s", text)};
    } else if ((gw_starts_with(text, "gpu-") || gw_starts_with(text, "mig-")) && text[4]) {
        size_t label = gw_starts_with(text, "mig-gpu-") ? 8 : 4;
        for (size_t i = 0; i < label; i++)
            text[i] = (char)toupper((unsigned char)text[i]);
        parsed.kind = NAME_UUID;
    }
    return parsed;
}

bool gw_check_name(const char *name, gw_error *error)
{
    return parse(name).kind != NAME_INVALID ||
           gw_fail(error,
                   "\"%s\" is no name of a GPU. Names look like cuda:0, /gpu:0, smi:1, "
                   "/dev/nvidia2, 5e:00.0, GPU-9736 or HTCondor's CUDA1",
                   name);
}

static bool is_too_small(const gw_timeline *timeline, const gw_cuda_view *view, size_t position)
{
    int sms = gw_sm_count(&timeline->gpus[position]->names);
    for (size_t i = 0; sms && sms < TENSORFLOW_FEWEST_SMS && i < timeline->gpu_count; i++)
        if (view->ordinals[i].known && gw_sm_count(&timeline->gpus[i]->names) > sms)
            return true;
    return false;
}

gw_ordinal gw_tensorflow_number(const gw_timeline *timeline, const gw_cuda_view *view,
                                size_t position)
{
    if (gw_states_ordinals(timeline))
        return timeline->stated[position].tensorflow;
    gw_ordinal own = view->ordinals[position], number = own;
    if (!own.known || is_too_small(timeline, view, position))
        return (gw_ordinal){0};
    for (size_t i = 0; i < timeline->gpu_count; i++)
        number.value -= view->ordinals[i].known && view->ordinals[i].value < own.value &&
                        is_too_small(timeline, view, i);
    return number;
}

/* HTCondor numbers the whole node, so its names can be worked out only where none of it is hidden.
 */
static bool may_hide_gpus(const gw_naming *naming)
{
    const gw_timeline *timeline = naming->timeline;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->names.minor.value >= (int)timeline->gpu_count)
            return true;
    return naming->allocation->counted &&
           gw_device_order(timeline, NULL).count <= naming->allocation->count;
}

static bool is_condor_name(const gw_naming *naming, const parsed_name *name, size_t position)
{
    const gw_timeline *timeline = naming->timeline;
    const gw_allocation *allocation = naming->allocation;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (strcasecmp(allocation->names[i], name->text.text) == 0)
            return i == position;
    const json_t *details = json_object_get(json_object_get(timeline->site, "devices"),
                                            gw_phrasef("CUDA%d", name->number).text);
    if (timeline->team.count || gw_env(details, "uuid") || gw_env(details, "pci_bus_id") ||
        may_hide_gpus(naming) || gw_starts_with(allocation->names[position], "CUDA"))
        return false;
    gw_positions order = gw_device_order(timeline, timeline->env);
    return name->number < order.count && order.at[name->number] == (int)position;
}

static bool fits(const gw_naming *naming, const parsed_name *name, size_t position)
{
    const gw_gpu_names *names = &naming->timeline->gpus[position]->names;
    gw_ordinal ordinal = name->kind == NAME_TENSORFLOW
                             ? gw_tensorflow_number(naming->timeline, naming->view, position)
                             : naming->view->ordinals[position];
    bool is_ordinal = ordinal.known && ordinal.value == name->number;
    bool is_index =
        !gw_is_instance(names) && names->index.known && names->index.value == name->number;
    switch (name->kind) {
    case NAME_ORDINAL:
    case NAME_TENSORFLOW:
        return is_ordinal;
    case NAME_INDEX:
        return is_index;
    case NAME_NUMBER:
        return is_ordinal || (is_index && !naming->numbers_are_ordinals);
    case NAME_MINOR:
        return !gw_is_instance(names) && names->minor.known && names->minor.value == name->number;
    case NAME_CONDOR:
        return is_condor_name(naming, name, position);
    case NAME_UUID:
        return gw_has_uuid(names, name->text.text);
    case NAME_PCI:
        return gw_has_pci(names, name->text.text);
    default:
        return false;
    }
}

static void say_why_none(const gw_naming *naming, const char *name, name_kind kind, gw_error *error)
{
    int count = naming->view->count;
    gw_fail(error, "no GPU here is %s", name);
    if (kind == NAME_ORDINAL || kind == NAME_TENSORFLOW)
        GW_APPENDF(error->text, ": CUDA sees %d GPU%s%s", count, gw_plural(count),
                   count ? ", counted from 0" : "");
    else if (kind == NAME_CONDOR && !json_object_get(naming->timeline->site, "devices"))
        GW_APPENDF(error->text, ", as far as can be told without the machine's ad (--ad FILE)");
    else if (naming->allocation->counted)
        GW_APPENDF(error->text, ". It may be one that is hidden from %s",
                   gw_job_label(naming->allocation).text);
}

int gw_lookup(const gw_naming *naming, const char *name, gw_error *error)
{
    if (!gw_check_name(name, error))
        return GW_NO_GPU;
    parsed_name parsed = parse(name);
    int found = GW_NO_GPU, count = 0;
    for (size_t i = 0; i < naming->timeline->gpu_count; i++) {
        if (fits(naming, &parsed, i)) {
            found = (int)i;
            count++;
        }
    }
    if (!count)
        say_why_none(naming, name, parsed.kind, error);
    else if (count > 1 && parsed.kind == NAME_NUMBER)
        gw_fail(error,
                "%s is ambiguous: cuda:%d and smi:%d are different GPUs here. Give one of those",
                name, parsed.number, parsed.number);
    else if (count > 1)
        gw_fail(error, "%s is ambiguous: it fits %d GPUs. Give more of it", name, count);
    return count == 1 ? found : count || parsed.kind == NAME_CONDOR ? GW_UNSURE_GPU : GW_NO_GPU;
}

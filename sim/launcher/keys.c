/* Typed, checked access to the keys of a node file. */
#include "launcher/launcher.h"

#include <stdarg.h>
#include <string.h>

struct object open_object(json_t *json, const char *format, ...)
{
    struct object object = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(object.place, sizeof object.place, format, arguments);
    va_end(arguments);
    if (!json_is_object(json))
        die("%s: expected an object", object.place);
    object.json = json_copy(json);
    return object;
}

void close_object(struct object *object)
{
    void *left = json_object_iter(object->json);
    if (left)
        die("%s: unknown key \"%s\" (docs/simulator.md lists the keys)", object->place,
            json_object_iter_key(left));
    json_decref(object->json);
}

void refuse(const struct object *object, const char *key, const char *expected)
{
    die("%s: \"%s\" must be %s", object->place, key, expected);
}

void take_unsigned(struct object *object, const char *key, unsigned min, unsigned max,
                   unsigned *value)
{
    const json_t *json = json_object_get(object->json, key);
    if (!json)
        return;
    if (!json_is_integer(json) || json_integer_value(json) < min || json_integer_value(json) > max)
        die("%s: \"%s\" must be a whole number from %u to %u", object->place, key, min, max);
    *value = (unsigned)json_integer_value(json);
    json_object_del(object->json, key);
}

void take_number(struct object *object, const char *key, double max, double *value)
{
    const json_t *json = json_object_get(object->json, key);
    if (!json)
        return;
    if (!json_is_number(json) || json_number_value(json) < 0 || json_number_value(json) > max)
        die("%s: \"%s\" must be a number from 0 to %.0f", object->place, key, max);
    *value = json_number_value(json);
    json_object_del(object->json, key);
}

void take_bool(struct object *object, const char *key, bool *value)
{
    const json_t *json = json_object_get(object->json, key);
    if (!json)
        return;
    if (!json_is_boolean(json))
        refuse(object, key, "true or false");
    *value = json_is_true(json);
    json_object_del(object->json, key);
}

void take_text(struct object *object, const char *key, char *value, size_t size)
{
    const json_t *json = json_object_get(object->json, key);
    if (!json)
        return;
    if (!json_is_string(json) || json_string_length(json) >= size)
        die("%s: \"%s\" must be a string of at most %zu bytes", object->place, key, size - 1);
    snprintf(value, size, "%s", json_string_value(json));
    json_object_del(object->json, key);
}

void take_choice(struct object *object, const char *key, const char *choices, unsigned *value)
{
    const json_t *json = json_object_get(object->json, key);
    if (!json)
        return;
    const char *text = json_string_value(json);
    *value = 0;
    for (const char *choice = choices; text && *choice; ++*value) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(text, choice, length) == 0) {
            json_object_del(object->json, key);
            return;
        }
        choice += length + (choice[length] == '|');
    }
    die("%s: \"%s\" must be one of %s", object->place, key, choices);
}

static void mark_calls(const struct object *object, const char *key, const char *pattern,
                       bool calls[CALL_COUNT])
{
#define NAME(name, since, parameters) #name,
    static const char *const names[CALL_COUNT] = {SIM_NVML_FUNCTIONS(NAME)};
    if (!pattern)
        refuse(object, key, "an NVML function name or a list of them");
    size_t length = strlen(pattern);
    size_t compared = length > 0 && pattern[length - 1] == '*' ? length - 1 : length + 1;
    bool matched = false;
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (strncmp(names[call], pattern, compared) == 0)
            calls[call] = matched = true;
    if (!matched)
        die("%s: \"%s\" names %s, which the simulated NVML lacks", object->place, key, pattern);
}

void take_calls(struct object *object, const char *key, bool calls[CALL_COUNT])
{
    const json_t *json = json_object_get(object->json, key);
    if (json && !json_is_array(json))
        mark_calls(object, key, json_string_value(json), calls);
    for (size_t i = 0; i < json_array_size(json); i++)
        mark_calls(object, key, json_string_value(json_array_get(json, i)), calls);
    json_object_del(object->json, key);
}

json_t *take_array(struct object *object, const char *key, size_t max_size)
{
    json_t *json = json_object_get(object->json, key);
    if (json && (!json_is_array(json) || json_array_size(json) > max_size))
        die("%s: \"%s\" must be a list of at most %zu entries", object->place, key, max_size);
    json_incref(json);
    json_object_del(object->json, key);
    return json;
}

void take_faults(struct object *object, struct sim_faults *faults)
{
    json_t *list = take_array(object, "faults", SIM_MAX_FAULTS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct object entry =
            open_object(json_array_get(list, i), "%s: faults[%zu]", object->place, i);
        struct sim_fault *fault = &faults->list[faults->count++];
        *fault = (struct sim_fault){.code = SIM_NVML_ERROR_UNKNOWN, .for_s = FOREVER_S};
        if (!json_object_get(entry.json, "call"))
            refuse(&entry, "call", "given");
        take_calls(&entry, "call", fault->calls);
        take_choice(&entry, "action", "block|crash|fail|garbage", &fault->action);
        take_unsigned(&entry, "code", 1, SIM_NVML_ERROR_UNKNOWN, &fault->code);
        take_number(&entry, "after_s", FOREVER_S, &fault->after_s);
        take_number(&entry, "for_s", FOREVER_S, &fault->for_s);
        close_object(&entry);
    }
    json_decref(list);
}

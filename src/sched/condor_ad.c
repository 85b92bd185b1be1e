/* HTCondor's ads: lines of `Name = value`, with blank lines between ads. Names have no case. */
#include "sched/site.h"

#include "model/timeline.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* Ample for every slot of a large node. A pool's whole listing may be larger. */
static const size_t MOST_BYTES = 64 << 20;

static char *unwrapped(char *text)
{
    text += strspn(text, " \t\"\xEF\xBB\xBF");
    size_t size = strlen(text);
    while (size && strchr(" \t\r\n\";", text[size - 1]))
        text[--size] = '\0';
    return text;
}

/* Keeps only what bears on GPUs and jobs, under lower-case names. */
static void add_attribute(json_t *ad, char *assignment)
{
    static const char *const wanted[] = {
        "name",         "machine",      "clusterid",  "procid",     "id",
        "assignedgpus", "detectedgpus", "devicename", "deviceuuid", "devicepcibusid"};
    char *equals = strchr(assignment, '=');
    if (!equals)
        return;
    *equals = '\0';
    char *name = unwrapped(assignment), *value = unwrapped(equals + 1);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (value[0] == '[' && strcasestr(value, "Device")) {
        json_t *nested = json_object();
        value[strcspn(value, "]")] = '\0';
        for (char *rest = value + 1, *part; (part = strsep(&rest, ";"));)
            if (!strchr(part, '['))
                add_attribute(nested, part);
        json_object_set_new(ad, name, nested);
        return;
    }
    for (size_t i = 0; i < GW_COUNT(wanted); i++)
        if (strcmp(name, wanted[i]) == 0 ||
            (gw_starts_with(wanted[i], "device") && strstr(name, wanted[i])))
            json_object_set_new(ad, name, *value ? gw_json_text(value) : json_string(""));
}

/* A blank line ends an ad only if another `Name` follows, since pasted text gains blank lines. */
static json_t *read_ads(const char *path, gw_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        gw_fail(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    json_t *ads = json_array(), *part = json_object();
    char line[8192];
    size_t room = MOST_BYTES;
    for (bool more = true; more && room > sizeof line;) {
        more = fgets(line, sizeof line, file) != NULL;
        room -= more && line[0] ? strlen(line) : sizeof line;
        if (more && line[strspn(line, " \t\r\n")]) {
            add_attribute(part, line);
            continue;
        }
        json_t *last = json_array_get(ads, json_array_size(ads) - 1);
        bool repeats = json_object_get(last, "name") && json_object_get(part, "name");
        if (last && !repeats)
            json_object_update(last, part);
        else
            json_array_append(ads, part);
        json_decref(part);
        part = json_object();
    }
    json_decref(part);
    fclose(file);
    if (room > sizeof line)
        return ads;
    json_decref(ads);
    gw_fail(error, "%s is over %zu MiB, which is no machine's ad", path, MOST_BYTES >> 20);
    return NULL;
}

static void set_detail(json_t *devices, const char *id, const char *attribute, const char *value)
{
    static const char *const keys[][2] = {
        {"devicepcibusid", "pci_bus_id"}, {"deviceuuid", "uuid"}, {"devicename", "name"}};
    for (size_t i = 0; value && i < GW_COUNT(keys); i++) {
        if (strcmp(attribute, keys[i][0]) != 0 || json_object_size(devices) >= GW_MAX_GPUS)
            continue;
        if (!json_object_get(devices, id))
            json_object_set_new(devices, id, json_object());
        json_object_set_new(json_object_get(devices, id), keys[i][1], gw_json_text(value));
    }
}

/* "cuda1" is CUDA1, and "gpu_1a2b3c4d" or "gpus_gpu_1a2b3c4d" is GPU-1a2b3c4d. */
static gw_phrase device_id(const char *name, size_t size)
{
    gw_phrase id = gw_phrasef("%.*s", (int)size, name);
    const char *at = id.text + (gw_starts_with(id.text, "gpus_") ? strlen("gpus_") : 0);
    if (gw_starts_with(at, "cuda") && isdigit((unsigned char)at[4]))
        return gw_phrasef("CUDA%s", at + 4);
    if (!gw_starts_with(at, "gpu_") && !gw_starts_with(at, "mig_"))
        return (gw_phrase){0};
    id = gw_phrasef("%s-%s", at[0] == 'g' ? "GPU" : "MIG", at + 4);
    for (char *underscore; (underscore = strchr(id.text, '_'));)
        *underscore = '-';
    return id;
}

/* What all of an ad's GPUs have in common stands once, without an id. So with one GPU, all does. */
static void add_listed(json_t *devices, const json_t *ad)
{
    static const char *const prefixes[] = {"gpus_", "cuda"};
    static const char *const attributes[] = {"devicepcibusid", "deviceuuid", "devicename"};
    const char *list =
        gw_env(ad, "assignedgpus") ? gw_env(ad, "assignedgpus") : gw_env(ad, "detectedgpus");
    bool one = list && !strchr(list, ',');
    for (const char *at = list; at && *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
        gw_phrase name = gw_phrasef("%.*s", (int)strcspn(at, ", "), at);
        for (char *letter = name.text; *letter; letter++)
            *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
        gw_phrase id = device_id(name.text, strlen(name.text));
        if (id.text[0] && !json_object_get(devices, id.text) &&
            json_object_size(devices) < GW_MAX_GPUS)
            json_object_set_new(devices, id.text, json_object());
        for (size_t a = 0; id.text[0] && one && a < GW_COUNT(attributes); a++) {
            set_detail(devices, id.text, attributes[a],
                       gw_env(json_object_get(ad, "common"), attributes[a]));
            for (size_t i = 0; i < GW_COUNT(prefixes); i++)
                set_detail(devices, id.text, attributes[a],
                           gw_env(ad, gw_phrasef("%s%s", prefixes[i], attributes[a]).text));
        }
    }
}

static void add_devices(json_t *devices, json_t *ad)
{
    const char *name, *inner_name;
    json_t *value, *inner;
    json_object_foreach (ad, name, value) {
        const char *attribute = strstr(name, "device");
        gw_phrase id = device_id(name, attribute ? (size_t)(attribute - name) : strlen(name));
        if (gw_env(value, "id"))
            id = gw_phrasef("%s", gw_env(value, "id"));
        if (!id.text[0])
            continue;
        if (attribute)
            set_detail(devices, id.text, attribute, json_string_value(value));
        json_object_foreach (value, inner_name, inner)
            set_detail(devices, id.text, inner_name, json_string_value(inner));
    }
}

static bool is_named(const json_t *ad, const char *key, const char *name, char end)
{
    const char *value = gw_env(ad, key);
    size_t size = name ? strlen(name) : 0;
    return value && size && strncasecmp(value, name, size) == 0 &&
           (!value[size] || value[size] == end);
}

/* A pool's listing has many machines, whose GPUs have the same names and addresses. */
static bool choose_machine(const json_t *ads, const char **machine)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    bool several = false;
    for (size_t i = 0; i < json_array_size(ads); i++) {
        const char *name = gw_env(json_array_get(ads, i), "machine");
        if (is_named(json_array_get(ads, i), "machine", host, '.')) {
            *machine = name;
            return true;
        }
        several |= name && *machine && strcasecmp(name, *machine) != 0;
        *machine = *machine ? *machine : name;
    }
    return !several;
}

bool gw_site_add_machine_ad(json_t *site, const char *path, const char *slot, gw_error *error)
{
    json_t *ads = read_ads(path, error), *ad;
    if (!ads)
        return false;
    const char *machine = NULL;
    bool chosen = choose_machine(ads, &machine), assigns = false;
    json_t *devices = json_object();
    size_t i;
    json_array_foreach (ads, i, ad) {
        if (!chosen || (gw_env(ad, "machine") && !is_named(ad, "machine", machine, '\0')))
            continue;
        add_listed(devices, ad);
        add_devices(devices, ad);
        json_t *assigned = json_object_get(ad, "assignedgpus");
        assigns |= assigned != NULL;
        if (assigned && (json_array_size(ads) == 1 || is_named(ad, "name", slot, '@')))
            json_object_set(site, "assigned", assigned);
    }
    bool useful = assigns || json_object_size(devices);
    if (json_object_size(devices))
        json_object_set(site, "devices", devices);
    json_decref(devices);
    json_decref(ads);
    if (!chosen)
        return gw_fail(error,
                       "%s describes several machines, and not this one. Give the output of "
                       "`condor_status -long MACHINE`",
                       path);
    return useful || gw_fail(error,
                             "%s names no GPU. Expected a machine ad from `condor_status -long`, "
                             "with lines such as CUDA0DevicePciBusId = \"0000:3B:00.0\"",
                             path);
}

void gw_site_add_job_ad(json_t *site, const char *path)
{
    gw_error ignored;
    json_t *ads = read_ads(path, &ignored);
    const char *cluster = gw_env(json_array_get(ads, 0), "clusterid");
    const char *process = gw_env(json_array_get(ads, 0), "procid");
    if (cluster && process)
        json_object_set_new(site, "job", gw_json_text(gw_phrasef("%s.%s", cluster, process).text));
    json_decref(ads);
}

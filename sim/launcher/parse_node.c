/* The top level of a node file, and what follows from its driver version. */
#include "launcher/launcher.h"

#include <stdlib.h>
#include <string.h>

static unsigned cuda_version_of(unsigned branch)
{
    static const unsigned releases[][2] = {
        {580, 13000}, {575, 12090}, {570, 12080}, {560, 12060}, {550, 12040}, {535, 12020},
        {525, 12000}, {510, 11060}, {470, 11040}, {450, 11000}, {440, 10020}, {418, 10010},
    };
    for (size_t i = 0; i < sizeof releases / sizeof *releases; i++)
        if (branch >= releases[i][0])
            return releases[i][1];
    return 9000;
}

/* Early 535 releases widened the _v3 process entries, and then withdrew _v3 for a while. */
static void apply_535_slip(struct sim_node *node, unsigned release)
{
    if (node->driver_branch != 535 || release >= 104)
        return;
    node->missing[CALL_nvmlDeviceGetRunningProcessDetailList] = true;
    node->wide_v3_entries = release >= 43 && release <= 86;
    if (release >= 98) {
        node->missing[CALL_nvmlDeviceGetComputeRunningProcesses_v3] = true;
        node->missing[CALL_nvmlDeviceGetGraphicsRunningProcesses_v3] = true;
        node->missing[CALL_nvmlDeviceGetMPSComputeRunningProcesses_v3] = true;
    }
}

static void take_driver(struct object *object, struct sim_node *node)
{
#define SINCE(name, since, parameters) since,
    static const unsigned first_branches[CALL_COUNT] = {SIM_NVML_FUNCTIONS(SINCE)};
    unsigned release;
    take_text(object, "driver", node->driver, sizeof node->driver);
    if (sscanf(node->driver, "%4u.%4u", &node->driver_branch, &release) != 2)
        refuse(object, "driver", "like \"550.54.15\"");
    node->cuda_version = cuda_version_of(node->driver_branch);
    for (unsigned call = 0; call < CALL_COUNT; call++)
        node->missing[call] = node->driver_branch < first_branches[call];
    apply_535_slip(node, release);
    take_calls(object, "missing", node->missing);
}

static void take_costs(struct object *object, struct sim_node *node)
{
    json_t *list = take_array(object, "costs", CALL_COUNT);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct object entry =
            open_object(json_array_get(list, i), "%s: costs[%zu]", object->place, i);
        bool calls[CALL_COUNT] = {0};
        unsigned cost_us = 0;
        take_calls(&entry, "call", calls);
        take_unsigned(&entry, "us", 0, 10000000, &cost_us);
        close_object(&entry);
        for (unsigned call = 0; call < CALL_COUNT; call++)
            node->cost_us[call] = calls[call] ? cost_us : node->cost_us[call];
        node->has_costs = true;
    }
    json_decref(list);
}

static void take_gpus(struct object *object, struct sim_node *node)
{
    json_t *list = take_array(object, "gpus", SIM_MAX_GPUS);
    if (!list)
        refuse(object, "gpus", "given, as in {\"gpus\": [{}]}");
    json_t *defaults = json_object_get(object->json, "defaults");
    if (defaults && !json_is_object(defaults))
        refuse(object, "defaults", "an object");
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct object entry =
            open_object(json_array_get(list, i), "%s: gpus[%zu]", object->place, i);
        if (defaults)
            json_object_update_missing(entry.json, defaults);
        parse_gpu(&entry, node);
        close_object(&entry);
    }
    json_object_del(object->json, "defaults");
    json_decref(list);
}

static uint64_t pci_address(const struct sim_gpu *gpu)
{
    return (uint64_t)gpu->pci_domain << 16 | gpu->pci_bus << 8 | gpu->pci_device;
}

static int compare_pci(const void *left, const void *right)
{
    return (pci_address(left) > pci_address(right)) - (pci_address(left) < pci_address(right));
}

static void sort_by_pci(struct sim_node *node)
{
    qsort(node->gpus, node->gpu_count, sizeof *node->gpus, compare_pci);
    for (unsigned i = 0; i < node->gpu_count; i++)
        for (unsigned part = 0; part <= node->gpus[i].instance_count; part++)
            node->devices[node->gpus[i].device + part].gpu = i;
}

static void refuse_duplicates(const char *path, const struct sim_node *node)
{
    for (unsigned i = 0; i < node->device_count; i++)
        for (unsigned other = 0; other < i; other++)
            if (strcmp(node->devices[i].uuid, node->devices[other].uuid) == 0)
                die("%s: two devices have the UUID %s", path, node->devices[i].uuid);
}

void parse_node(const char *path, struct sim_node *node)
{
    json_error_t error;
    json_t *json = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    if (!json && error.line > 0)
        die("%s:%d: not valid JSON: %s", path, error.line, error.text);
    if (!json)
        die("%s", error.text);
    struct object object = open_object(json, "%s", path);
    json_decref(json);

    snprintf(node->driver, sizeof node->driver, "550.54.15");
    node->window_ms = 200;
    node->pid_offset = 3000000;
    node->mps_server_pid = 3000000;
    take_driver(&object, node);
    take_unsigned(&object, "window_ms", 1, 60000, &node->window_ms);
    take_unsigned(&object, "init_error", 0, SIM_NVML_ERROR_UNKNOWN, &node->init_error);
    take_number(&object, "init_s", FOREVER_S, &node->init_s);
    node->reload_after_s = FOREVER_S;
    node->reload_for_s = 2;
    take_number(&object, "reload_after_s", FOREVER_S, &node->reload_after_s);
    take_number(&object, "reload_for_s", FOREVER_S, &node->reload_for_s);
    take_costs(&object, node);
    take_choice(&object, "pids", "own|host|omitted|mps|mps-server", &node->pids);
    take_unsigned(&object, "pid_offset", 0, 1 << 30, &node->pid_offset);
    take_unsigned(&object, "mps_server_pid", 1, 1 << 30, &node->mps_server_pid);
    take_faults(&object, &node->faults);
    take_gpus(&object, node);
    close_object(&object);
    sort_by_pci(node);
    refuse_duplicates(path, node);
}

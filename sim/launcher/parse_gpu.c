/* One entry of a node file's `gpus`. The defaults describe an A100. */
#include "launcher/launcher.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum {
    MAX_MEMORY_MIB = 1 << 22,
    MAX_POWER_W = 100000,
    MAX_CLOCK_MHZ = 100000,
    MAX_MINOR = 247,
    RESERVED_ONE_IN = 64,
};

static void take_uuid(struct object *object, const char *prefix, struct sim_device *device)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    take_text(object, "uuid", device->uuid, sizeof device->uuid);
    const char *digits = device->uuid + strlen(prefix);
    bool valid = strncmp(device->uuid, prefix, strlen(prefix)) == 0;
    for (size_t i = 0; valid && shape[i]; i++)
        valid = shape[i] == '-' ? digits[i] == '-' : isxdigit((unsigned char)digits[i]);
    if (!valid)
        die("%s: \"uuid\" must be like %s%s, in hexadecimal", object->place, prefix, shape);
}

static void take_processes(struct object *object, struct sim_node *node, unsigned device)
{
    json_t *list = take_array(object, "processes", SIM_MAX_RESIDENTS - node->resident_count);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct object entry =
            open_object(json_array_get(list, i), "%s: processes[%zu]", object->place, i);
        struct sim_resident *resident = &node->residents[node->resident_count++];
        *resident = (struct sim_resident){.device = device, .memory_mib = 300};
        take_unsigned(&entry, "pid", 1, INT_MAX, &resident->pid);
        take_unsigned(&entry, "memory_mib", 0, MAX_MEMORY_MIB, &resident->memory_mib);
        take_unsigned(&entry, "util", 0, 100, &resident->util_percent);
        take_choice(&entry, "kind", "compute|graphics|mps", &resident->kind);
        if (!resident->pid)
            refuse(&entry, "pid", "given");
        close_object(&entry);
    }
    json_decref(list);
}

static void parse_instance(struct object *object, struct sim_node *node, struct sim_gpu *gpu)
{
    const struct sim_device parent = node->devices[gpu->device];
    unsigned number = node->device_count++, position = gpu->instance_count++, memory_gb;
    struct sim_device *device = &node->devices[number];
    *device = (struct sim_device){.gpu = parent.gpu, .is_instance = true, .gi = position + 1};

    char profile[24] = "1g.5gb";
    take_text(object, "profile", profile, sizeof profile);
    if (sscanf(profile, "%1ug.%3ugb", &device->slices, &memory_gb) != 2 || !device->slices ||
        device->slices > SIM_MAX_INSTANCES || !memory_gb)
        refuse(object, "profile", "like \"3g.20gb\"");
    snprintf(device->name, sizeof device->name, "%.64s MIG %s", parent.name, profile);
    device->memory_mib = memory_gb * 1024;
    device->sms = device->slices * ((parent.sms + SIM_MAX_INSTANCES) / (SIM_MAX_INSTANCES + 1));
    if (device->sms > parent.sms)
        device->sms = parent.sms;
    snprintf(device->uuid, sizeof device->uuid, "MIG-%08x-1111-2222-3333-%012x",
             (0xb0U + position) * 0x01010100U + parent.gpu, number);
    take_uuid(object, "MIG-", device);
    take_unsigned(object, "gi", 0, 255, &device->gi);
    take_unsigned(object, "ci", 0, 255, &device->ci);
    take_unsigned(object, "memory_mib", 1, MAX_MEMORY_MIB, &device->memory_mib);
    take_processes(object, node, number);
}

static void take_instances(struct object *object, struct sim_node *node, struct sim_gpu *gpu)
{
    json_t *list = take_array(object, "mig", SIM_MAX_INSTANCES);
    gpu->mig_enabled = list != NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct object entry =
            open_object(json_array_get(list, i), "%s: mig[%zu]", object->place, i);
        parse_instance(&entry, node, gpu);
        close_object(&entry);
    }
    json_decref(list);
}

static void take_address(struct object *object, struct sim_gpu *gpu)
{
    char pci[32] = "";
    int end = 0;
    take_text(object, "pci", pci, sizeof pci);
    if (pci[0])
        sscanf(pci, "%8x:%2x:%2x.0%n", &gpu->pci_domain, &gpu->pci_bus, &gpu->pci_device, &end);
    if (pci[end])
        refuse(object, "pci", "like \"0000:5E:00.0\"");
    take_unsigned(object, "minor", 0, MAX_MINOR, &gpu->minor);
}

static void take_hardware(struct object *object, struct sim_gpu *gpu, struct sim_device *device)
{
    char cc[8] = "8.0", extra;
    take_text(object, "cc", cc, sizeof cc);
    if (sscanf(cc, "%2u.%1u%c", &gpu->cc_major, &gpu->cc_minor, &extra) != 2)
        refuse(object, "cc", "like \"8.0\"");
    take_text(object, "name", device->name, sizeof device->name);
    take_unsigned(object, "sms", 1, 4096, &device->sms);
    take_unsigned(object, "memory_mib", 1, MAX_MEMORY_MIB, &device->memory_mib);
    device->reserved_mib = device->memory_mib / RESERVED_ONE_IN;
    take_unsigned(object, "reserved_mib", 0, device->memory_mib, &device->reserved_mib);
    take_unsigned(object, "context_mib", 0, MAX_MEMORY_MIB, &gpu->context_mib);
    take_unsigned(object, "sm_clock_mhz", 1, MAX_CLOCK_MHZ, &gpu->sm_clock_mhz);
    take_unsigned(object, "memory_clock_mhz", 1, MAX_CLOCK_MHZ, &gpu->memory_clock_mhz);
    take_number(object, "power_idle_w", MAX_POWER_W, &gpu->power_idle_w);
    take_number(object, "power_limit_w", MAX_POWER_W, &gpu->power_limit_w);
    if (gpu->power_idle_w > gpu->power_limit_w)
        refuse(object, "power_idle_w", "at most power_limit_w");
    gpu->power_context_w = gpu->power_idle_w;
    take_number(object, "power_context_w", MAX_POWER_W, &gpu->power_context_w);
    if (gpu->power_context_w < gpu->power_idle_w || gpu->power_context_w > gpu->power_limit_w)
        refuse(object, "power_context_w", "from power_idle_w to power_limit_w");
}

static void take_quirks(struct object *object, struct sim_gpu *gpu)
{
    take_bool(object, "accessible", &gpu->accessible);
    take_bool(object, "persistence", &gpu->persistent);
    take_text(object, "device_file", gpu->device_file, sizeof gpu->device_file);
    take_bool(object, "process_memory", &gpu->process_memory);
    take_bool(object, "memory_sensor", &gpu->memory_sensor);
    take_unsigned(object, "encoder_util", 0, 100, &gpu->encoder_percent);
    take_unsigned(object, "decoder_util", 0, 100, &gpu->decoder_percent);
    take_bool(object, "garbage_samples", &gpu->garbage_samples);
    take_number(object, "lost_after_s", FOREVER_S, &gpu->lost_after_s);
    take_number(object, "lost_for_s", FOREVER_S, &gpu->lost_for_s);
    take_unsigned(object, "lost_code", 1, SIM_NVML_ERROR_UNKNOWN, &gpu->lost_code);
    take_calls(object, "unsupported", gpu->unsupported);
    take_faults(object, &gpu->faults);
}

void parse_gpu(struct object *object, struct sim_node *node)
{
    unsigned position = node->gpu_count++;
    struct sim_gpu *gpu = &node->gpus[position];
    *gpu = (struct sim_gpu){
        .pci_bus = (0x1a + 0x10 * position) % 0xf0,
        .pci_domain = (0x1a + 0x10 * position) / 0xf0,
        .minor = position,
        .sm_clock_mhz = 1410,
        .memory_clock_mhz = 1215,
        .context_mib = 300,
        .power_idle_w = 55,
        .power_limit_w = 400,
        .accessible = true,
        .persistent = true,
        .process_memory = true,
        .memory_sensor = true,
        .lost_after_s = FOREVER_S,
        .lost_for_s = FOREVER_S,
        .lost_code = SIM_NVML_ERROR_GPU_IS_LOST,
        .device = node->device_count++,
    };
    struct sim_device *device = &node->devices[gpu->device];
    *device = (struct sim_device){
        .gpu = position, .name = "NVIDIA A100-SXM4-40GB", .memory_mib = 40960, .sms = 108};
    snprintf(device->uuid, sizeof device->uuid, "GPU-%08x-1111-2222-3333-%012x",
             (0xa0U + position) * 0x01010101U, position);

    take_uuid(object, "GPU-", device);
    take_address(object, gpu);
    take_hardware(object, gpu, device);
    take_quirks(object, gpu);
    take_health(object, gpu);
    take_processes(object, node, gpu->device);
    take_instances(object, node, gpu);
}

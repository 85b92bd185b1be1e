/* CUDA's reading of CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER. */
#include "cuda/library.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_BRANCH_WITH_MANY_INSTANCES = 570,
    PREFIX_LENGTH = 4, /* of "GPU-" and "MIG-" */
};

/* The accessible GPUs, in the order that integers refer to. */
struct candidates {
    const struct sim_node *node;
    unsigned count;
    const struct sim_gpu *gpus[SIM_MAX_GPUS];
};

static const struct sim_device *whole(const struct candidates *all, unsigned position)
{
    return &all->node->devices[all->gpus[position]->device];
}

/* Only the fastest moves. The rest, and ties, keep PCI order. */
static void move_fastest_first(struct candidates *all)
{
    unsigned fastest = 0;
    for (unsigned i = 1; i < all->count; i++)
        if (whole(all, i)->sms > whole(all, fastest)->sms)
            fastest = i;
    for (; fastest > 0; fastest--) {
        const struct sim_gpu *gpu = all->gpus[fastest];
        all->gpus[fastest] = all->gpus[fastest - 1];
        all->gpus[fastest - 1] = gpu;
    }
}

/* Case and hyphens do not matter, nor does anything after a whole UUID. MIG- also names a whole
 * GPU. */
static bool is_named(const struct sim_device *device, const char *prefix, size_t length)
{
    if (device->is_instance && strncmp(prefix, device->uuid, PREFIX_LENGTH) != 0)
        return false;
    const char *first = device->uuid + PREFIX_LENGTH, *digit = first;
    for (size_t i = PREFIX_LENGTH; i < length && *digit; i++) {
        if (prefix[i] == '-')
            continue;
        digit += *digit == '-';
        if (tolower((unsigned char)prefix[i]) != tolower((unsigned char)*digit++))
            return false;
    }
    return digit != first;
}

static const struct sim_device *by_prefix(const struct candidates *all, const char *prefix,
                                          size_t length)
{
    const struct sim_device *found = NULL;
    unsigned matches = 0;
    for (unsigned i = 0; i < all->count; i++) {
        for (unsigned part = 0; part <= all->gpus[i]->instance_count; part++) {
            if (is_named(whole(all, i) + part, prefix, length)) {
                found = whole(all, i) + part;
                matches++;
            }
        }
    }
    return matches == 1 ? found : NULL;
}

/* `path` is GPU-uuid/gi/ci. */
static const struct sim_device *by_instance_path(const struct candidates *all, const char *path)
{
    size_t length = strcspn(path, "/,");
    const struct sim_device *parent = by_prefix(all, path, length);
    unsigned gi, ci;
    if (!parent || sscanf(path + length, "/%9u/%9u", &gi, &ci) != 2)
        return NULL;
    for (unsigned part = 1; part <= all->node->gpus[parent->gpu].instance_count; part++)
        if (parent[part].gi == gi && parent[part].ci == ci)
            return parent + part;
    return NULL;
}

static bool is_uuid(const char *entry)
{
    return strncmp(entry, "GPU-", PREFIX_LENGTH) == 0 || strncmp(entry, "MIG-", PREFIX_LENGTH) == 0;
}

static const struct sim_device *by_entry(const struct candidates *all, const char *entry)
{
    if (strncmp(entry, "MIG-GPU-", strlen("MIG-GPU-")) == 0)
        return by_instance_path(all, entry + PREFIX_LENGTH);
    if (is_uuid(entry))
        return by_prefix(all, entry, strcspn(entry, ","));
    char *end;
    uint32_t position = (uint32_t)strtoull(entry, &end, 10); /* 4294967296 is 0 */
    return end != entry && position < all->count ? whole(all, position) : NULL;
}

/* An entry that names nothing ends the list; one that repeats a device voids it. */
static void read_list(const struct candidates *all, const char *list, struct visible *named)
{
    for (const char *entry = list; is_uuid(entry) == is_uuid(list);) {
        const struct sim_device *device = by_entry(all, entry);
        if (!device)
            return;
        for (unsigned i = 0; i < named->count; i++) {
            if (named->devices[i] == device) {
                named->count = 0;
                return;
            }
        }
        named->devices[named->count++] = device;
        entry = strchr(entry, ',');
        if (!entry)
            return;
        entry++;
    }
}

static void show_instance(struct visible *visible, const struct sim_device *instance)
{
    for (unsigned i = 0; i < visible->count; i++)
        if (visible->devices[i]->gpu == instance->gpu && visible->devices[i]->gi == instance->gi)
            return;
    visible->devices[visible->count++] = instance;
}

/* A GPU in MIG mode stands for its instances, one to each GPU instance. */
static void expand(const struct sim_node *node, const struct visible *named,
                   struct visible *visible)
{
    for (unsigned i = 0; i < named->count; i++) {
        const struct sim_device *device = named->devices[i];
        const struct sim_gpu *gpu = &node->gpus[device->gpu];
        if (!gpu->mig_enabled)
            visible->devices[visible->count++] = device;
        else if (device->is_instance)
            show_instance(visible, device);
        else
            for (unsigned part = 1; part <= gpu->instance_count; part++)
                show_instance(visible, device + part);
    }
}

void find_visible(const struct sim_node *node, const char *list, const char *order,
                  struct visible *visible)
{
    struct candidates all = {.node = node};
    all.count = sim_accessible(node, all.gpus);
    if (!order || strcmp(order, "PCI_BUS_ID") != 0)
        move_fastest_first(&all);

    struct visible named = {0};
    if (list)
        read_list(&all, list, &named);
    else
        for (; named.count < all.count; named.count++)
            named.devices[named.count] = whole(&all, named.count);

    visible->count = 0;
    expand(node, &named, visible);
    if (node->driver_branch >= FIRST_BRANCH_WITH_MANY_INSTANCES)
        return;
    for (unsigned i = 0; i < visible->count; i++) {
        if (visible->devices[i]->is_instance) {
            visible->devices[0] = visible->devices[i];
            visible->count = 1;
        }
    }
}

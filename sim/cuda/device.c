/* Device names and attributes. A CUdevice is its ordinal. */
#include "cuda/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct sim_gpu *gpu_of(const struct sim_device *device)
{
    return &sim_attach()->node.gpus[device->gpu];
}

int cuDeviceGet(int *device, int ordinal)
{
    const struct sim_device *found;
    int status = enter_device(ordinal, device, &found);
    if (!status)
        *device = ordinal;
    return status;
}

int cuDeviceGetName(char *name, int size, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, name && size > 0, &device);
    if (!status)
        snprintf(name, (size_t)size, "%s", device->name);
    return status;
}

static void uuid_bytes(const struct sim_device *device, unsigned char uuid[16])
{
    const char *text = device->uuid + strlen("GPU");
    for (unsigned i = 0; i < 16; i++, text += 2) {
        text += *text == '-';
        const char pair[] = {text[0], text[1], '\0'};
        uuid[i] = (unsigned char)strtoul(pair, NULL, 16);
    }
}

/* For a MIG instance this version gives the parent's UUID. */
int cuDeviceGetUuid(unsigned char uuid[16], int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, uuid, &device);
    if (!status)
        uuid_bytes(&sim_attach()->node.devices[gpu_of(device)->device], uuid);
    return status;
}

int cuDeviceGetUuid_v2(unsigned char uuid[16], int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, uuid, &device);
    if (!status)
        uuid_bytes(device, uuid);
    return status;
}

int cuDeviceGetPCIBusId(char *id, int size, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, id && size > 0, &device);
    if (status)
        return status;
    const struct sim_gpu *gpu = gpu_of(device);
    snprintf(id, (size_t)size, "%04X:%02X:%02X.0", gpu->pci_domain, gpu->pci_bus, gpu->pci_device);
    return CUDA_SUCCESS;
}

int cuDeviceComputeCapability(int *major, int *minor, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, major && minor, &device);
    if (status)
        return status;
    *major = (int)gpu_of(device)->cc_major;
    *minor = (int)gpu_of(device)->cc_minor;
    return CUDA_SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *total_bytes, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, total_bytes, &device);
    if (!status)
        *total_bytes = (device->memory_mib - device->reserved_mib) * SIM_MIB;
    return status;
}

int cuDeviceGetAttribute(int *value, int attribute, int ordinal)
{
    const struct sim_device *device;
    int status = enter_device(ordinal, value && attribute > 0, &device);
    if (status)
        return status;
    const struct sim_gpu *gpu = gpu_of(device);
    const unsigned values[] = {
        [1] = 1024,                          /* MAX_THREADS_PER_BLOCK */
        [10] = 32,                           /* WARP_SIZE */
        [13] = gpu->sm_clock_mhz * 1000,     /* CLOCK_RATE */
        [16] = device->sms,                  /* MULTIPROCESSOR_COUNT */
        [32] = 1,                            /* ECC_ENABLED */
        [33] = gpu->pci_bus,                 /* PCI_BUS_ID */
        [34] = gpu->pci_device,              /* PCI_DEVICE_ID */
        [36] = gpu->memory_clock_mhz * 1000, /* MEMORY_CLOCK_RATE */
        [50] = gpu->pci_domain,              /* PCI_DOMAIN_ID */
        [75] = gpu->cc_major,                /* COMPUTE_CAPABILITY_MAJOR */
        [76] = gpu->cc_minor,                /* COMPUTE_CAPABILITY_MINOR */
    };
    *value = (size_t)attribute < sizeof values / sizeof *values ? (int)values[attribute] : 0;
    return CUDA_SUCCESS;
}

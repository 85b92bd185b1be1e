/* Handles, names and MIG. */
#include "nvml/library.h"

#include <stdio.h>
#include <string.h>

enum {
    NVIDIA_VENDOR_ID = 0x10de,
    FIRST_MIG_CC_MAJOR = 8,
};

static sim_nvml_device handle_of(const struct sim_gpu *gpu)
{
    return &sim_attach()->node.devices[gpu->device];
}

static int give_handle(enum sim_call call, sim_nvml_device device, sim_nvml_device *handle)
{
    int status = enter_device(call, device, ANY_DEVICE, true);
    if (!status)
        *handle = device;
    return status;
}

static int count_gpus(enum sim_call call, unsigned *count)
{
    int status = enter_system(call, count);
    if (!status)
        *count = current_view().count;
    return status;
}

int nvmlDeviceGetCount(unsigned *count)
{
    return count_gpus(CALL_nvmlDeviceGetCount, count);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    return count_gpus(CALL_nvmlDeviceGetCount_v2, count);
}

static int handle_by_index(enum sim_call call, unsigned index, sim_nvml_device *handle)
{
    struct view view = current_view();
    if (!handle || index >= view.count)
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    return give_handle(call, handle_of(view.gpus[index]), handle);
}

int nvmlDeviceGetHandleByIndex(unsigned index, sim_nvml_device *handle)
{
    return handle_by_index(CALL_nvmlDeviceGetHandleByIndex, index, handle);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, sim_nvml_device *handle)
{
    return handle_by_index(CALL_nvmlDeviceGetHandleByIndex_v2, index, handle);
}

static int not_found(enum sim_call call)
{
    int status = enter_system(call, true);
    return status ? status : SIM_NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, sim_nvml_device *handle)
{
    const enum sim_call call = CALL_nvmlDeviceGetHandleByUUID;
    if (!uuid || !handle)
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    struct view view = current_view();
    for (unsigned i = 0; i < view.count; i++)
        for (unsigned part = 0; part <= view.gpus[i]->instance_count; part++)
            if (strcmp(handle_of(view.gpus[i])[part].uuid, uuid) == 0)
                return give_handle(call, handle_of(view.gpus[i]) + part, handle);
    return not_found(call);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, sim_nvml_device *handle)
{
    const enum sim_call call = CALL_nvmlDeviceGetHandleByPciBusId_v2;
    unsigned domain, bus, slot;
    if (!id || !handle || sscanf(id, "%8x:%2x:%2x", &domain, &bus, &slot) != 3)
        return SIM_NVML_ERROR_INVALID_ARGUMENT;
    struct view view = current_view();
    for (unsigned i = 0; i < view.count; i++) {
        const struct sim_gpu *gpu = view.gpus[i];
        if (gpu->pci_domain == domain && gpu->pci_bus == bus && gpu->pci_device == slot)
            return give_handle(call, handle_of(gpu), handle);
    }
    return not_found(call);
}

int nvmlDeviceGetIndex(sim_nvml_device device, unsigned *index)
{
    int status = enter_device(CALL_nvmlDeviceGetIndex, device, ANY_DEVICE, index);
    if (status)
        return status;
    if (device->is_instance) {
        *index = number_of(device) - gpu_of(device)->device - 1;
        return SIM_NVML_SUCCESS;
    }
    struct view view = current_view();
    for (*index = 0; *index < view.count; ++*index)
        if (view.gpus[*index] == gpu_of(device))
            return SIM_NVML_SUCCESS;
    return SIM_NVML_ERROR_INVALID_ARGUMENT;
}

int nvmlDeviceGetName(sim_nvml_device device, char *name, unsigned size)
{
    int status = enter_device(CALL_nvmlDeviceGetName, device, ANY_DEVICE, name);
    return status ? status : copy_text(name, size, device->name);
}

int nvmlDeviceGetUUID(sim_nvml_device device, char *uuid, unsigned size)
{
    int status = enter_device(CALL_nvmlDeviceGetUUID, device, ANY_DEVICE, uuid);
    return status ? status : copy_text(uuid, size, device->uuid);
}

int nvmlDeviceGetMinorNumber(sim_nvml_device device, unsigned *minor)
{
    int status = enter_device(CALL_nvmlDeviceGetMinorNumber, device, WHOLE_GPU, minor);
    if (!status)
        *minor = gpu_of(device)->minor;
    return status;
}

static int pci_info(enum sim_call call, sim_nvml_device device, sim_nvml_pci *pci)
{
    int status = enter_device(call, device, WHOLE_GPU, pci);
    if (status)
        return status;
    const struct sim_gpu *gpu = gpu_of(device);
    pci->domain = gpu->pci_domain;
    pci->bus = gpu->pci_bus;
    pci->device = gpu->pci_device;
    pci->chip_id = pci->board_id = NVIDIA_VENDOR_ID;
    snprintf(pci->short_id, sizeof pci->short_id, "%04X:%02X:%02X.0", pci->domain, pci->bus,
             pci->device);
    /* The struct of _v2's day ended before the long id. */
    if (call == CALL_nvmlDeviceGetPciInfo_v3)
        snprintf(pci->id, sizeof pci->id, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v2(sim_nvml_device device, sim_nvml_pci *pci)
{
    return pci_info(CALL_nvmlDeviceGetPciInfo_v2, device, pci);
}

int nvmlDeviceGetPciInfo_v3(sim_nvml_device device, sim_nvml_pci *pci)
{
    return pci_info(CALL_nvmlDeviceGetPciInfo_v3, device, pci);
}

static unsigned cores_per_sm(const struct sim_gpu *gpu)
{
    if (gpu->cc_major == 3)
        return 192;
    if (gpu->cc_major == 7 || (gpu->cc_minor == 0 && (gpu->cc_major == 6 || gpu->cc_major == 8)))
        return 64;
    return 128;
}

int nvmlDeviceGetNumGpuCores(sim_nvml_device device, unsigned *cores)
{
    int status = enter_device(CALL_nvmlDeviceGetNumGpuCores, device, WHOLE_GPU, cores);
    if (!status)
        *cores = device->sms * cores_per_sm(gpu_of(device));
    return status;
}

int nvmlDeviceGetCudaComputeCapability(sim_nvml_device device, int *major, int *minor)
{
    int status =
        enter_device(CALL_nvmlDeviceGetCudaComputeCapability, device, WHOLE_GPU, major && minor);
    if (status)
        return status;
    *major = (int)gpu_of(device)->cc_major;
    *minor = (int)gpu_of(device)->cc_minor;
    return SIM_NVML_SUCCESS;
}

/* The data-centre chips from Ampere on: 8.0, 9.0 and 10.x. */
static bool can_do_mig(const struct sim_gpu *gpu)
{
    return gpu->mig_enabled || gpu->cc_major == 10 ||
           (gpu->cc_major >= FIRST_MIG_CC_MAJOR && gpu->cc_major < 10 && gpu->cc_minor == 0);
}

int nvmlDeviceGetMigMode(sim_nvml_device device, unsigned *current, unsigned *pending)
{
    int status = enter_device(CALL_nvmlDeviceGetMigMode, device, WHOLE_GPU, current && pending);
    if (status)
        return status;
    if (!can_do_mig(gpu_of(device)))
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = gpu_of(device)->mig_enabled;
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(sim_nvml_device device, unsigned *count)
{
    int status = enter_device(CALL_nvmlDeviceGetMaxMigDeviceCount, device, WHOLE_GPU, count);
    if (!status)
        *count = can_do_mig(gpu_of(device)) ? SIM_MAX_INSTANCES : 0;
    return status;
}

int nvmlDeviceGetMigDeviceHandleByIndex(sim_nvml_device device, unsigned index,
                                        sim_nvml_device *instance)
{
    int status = enter_device(CALL_nvmlDeviceGetMigDeviceHandleByIndex, device, WHOLE_GPU,
                              instance && index < SIM_MAX_INSTANCES);
    if (status)
        return status;
    if (index >= gpu_of(device)->instance_count)
        return SIM_NVML_ERROR_NOT_FOUND;
    *instance = device + 1 + index;
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceIsMigDeviceHandle(sim_nvml_device device, unsigned *is_instance)
{
    int status = enter_device(CALL_nvmlDeviceIsMigDeviceHandle, device, ANY_DEVICE, is_instance);
    if (!status)
        *is_instance = device->is_instance;
    return status;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(sim_nvml_device device, sim_nvml_device *parent)
{
    int status = enter_device(CALL_nvmlDeviceGetDeviceHandleFromMigDeviceHandle, device,
                              MIG_INSTANCE, parent);
    if (!status)
        *parent = handle_of(gpu_of(device));
    return status;
}

int nvmlDeviceGetGpuInstanceId(sim_nvml_device device, unsigned *id)
{
    int status = enter_device(CALL_nvmlDeviceGetGpuInstanceId, device, MIG_INSTANCE, id);
    if (!status)
        *id = device->gi;
    return status;
}

int nvmlDeviceGetComputeInstanceId(sim_nvml_device device, unsigned *id)
{
    int status = enter_device(CALL_nvmlDeviceGetComputeInstanceId, device, MIG_INSTANCE, id);
    if (!status)
        *id = device->ci;
    return status;
}

int nvmlDeviceGetAttributes_v2(sim_nvml_device device, sim_nvml_attributes *attributes)
{
    int status = enter_device(CALL_nvmlDeviceGetAttributes_v2, device, MIG_INSTANCE, attributes);
    if (!status)
        *attributes = (sim_nvml_attributes){.sms = device->sms,
                                            .copy_engines = device->slices,
                                            .gpu_slices = device->slices,
                                            .compute_slices = device->slices,
                                            .memory_mib = device->memory_mib};
    return status;
}

int nvmlDeviceGetSerial(sim_nvml_device device, char *serial, unsigned size)
{
    int status = enter_device(CALL_nvmlDeviceGetSerial, device, WHOLE_GPU, serial);
    if (status)
        return status;
    char text[32];
    snprintf(text, sizeof text, "1650000000%03u", device->gpu);
    return copy_text(serial, size, text);
}

int nvmlDeviceGetVbiosVersion(sim_nvml_device device, char *version, unsigned size)
{
    int status = enter_device(CALL_nvmlDeviceGetVbiosVersion, device, WHOLE_GPU, version);
    return status ? status : copy_text(version, size, "92.00.00.00.01");
}

static int no_display(enum sim_call call, sim_nvml_device device, unsigned *state)
{
    int status = enter_device(call, device, WHOLE_GPU, state);
    if (!status)
        *state = 0;
    return status;
}

int nvmlDeviceGetDisplayMode(sim_nvml_device device, unsigned *state)
{
    return no_display(CALL_nvmlDeviceGetDisplayMode, device, state);
}

int nvmlDeviceGetDisplayActive(sim_nvml_device device, unsigned *state)
{
    return no_display(CALL_nvmlDeviceGetDisplayActive, device, state);
}

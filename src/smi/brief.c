/* The short outputs: -L, --version, and the locking and resetting of clocks. */
#include "smi/layouts.h"

#include <string.h>
#include <time.h>

gw_phrase gw_smi_cuda_version(const gw_smi_node *node)
{
    int version = 0;
    if (GW_NVML_CALL(&node->nvml, nvmlSystemGetCudaDriverVersion, &version) != GW_NVML_SUCCESS)
        return gw_phrasef("N/A");
    return gw_phrasef("%d.%d", version / 1000, version % 1000 / 10);
}

gw_phrase gw_smi_date(void)
{
    gw_phrase date;
    struct tm local;
    strftime(date.text, sizeof date.text, "%a %b %e %H:%M:%S %Y",
             localtime_r(&(time_t){time(NULL)}, &local));
    return date;
}

static void list_gpu(gw_smi_gpu *gpu)
{
    FILE *out = gpu->boxes[GW_SMI_MAIN_BOX].out;
    gw_smi_value name = gw_smi_get(gpu, "name"), uuid = gw_smi_get(gpu, "uuid");
    fprintf(out, "GPU %u: %s (UUID: %s)\n", gpu->index, name.text, uuid.text);
    if (gw_smi_get(gpu, "mig.mode.current").number == GW_NVML_DEVICE_MIG_ENABLE)
        gw_smi_discover(gpu);
    for (size_t i = 1; i < gpu->family_count; i++) {
        gw_smi_gpu instance = gw_smi_instance(gpu, i);
        name = gw_smi_get(&instance, "name");
        uuid = gw_smi_get(&instance, "uuid");
        const char *profile = strrchr(name.text, ' ');
        fprintf(out, "  MIG %-11s Device %2zu: (UUID: %s)\n", profile ? profile + 1 : name.text,
                i - 1, uuid.text);
    }
}

const gw_smi_layout gw_smi_list_layout = {list_gpu, NULL};

static void write_versions(const gw_smi_node *node, const gw_smi_parts *parts, FILE *out)
{
    (void)parts;
    const char *version = node->driver.version, *dot = strchrnul(version, '.');
    int two_parts = (int)(strchrnul(*dot ? dot + 1 : dot, '.') - version);
    fprintf(out,
            "NVIDIA-SMI version  : %s\nNVML version        : %.*s\nDRIVER version      : %s\n"
            "CUDA Version        : %s\n",
            version, two_parts, version, version, gw_smi_cuda_version(node).text);
}

const gw_smi_layout gw_smi_version_layout = {NULL, write_versions};

static void set_clocks(gw_smi_gpu *gpu)
{
    const gw_smi_request *request = &gpu->node->request;
    FILE *out = gpu->boxes[GW_SMI_MAIN_BOX].out;
    bool lock = request->action == GW_SMI_LOCK;
    gw_smi_value address = gw_smi_get(gpu, "pci.bus_id");
    int status =
        lock ? GW_SMI_CALL(gpu, nvmlDeviceSetGpuLockedClocks, request->min_mhz, request->max_mhz)
             : GW_NVML_CALL(&gpu->node->nvml, nvmlDeviceResetGpuLockedClocks, gpu->handle);
    if (status && gw_nvml_reason(status) == GW_UNSUPPORTED) {
        fprintf(out,
                "%s locked GPU clocks is not supported for GPU %s.\n"
                "Treating as warning and moving on.\n",
                lock ? "Setting" : "Resetting", address.text);
        return;
    }
    gpu->status = status;
    if (status == GW_NVML_ERROR_NO_PERMISSION)
        fprintf(out, "The current user does not have permission to change clocks for GPU %s.\n",
                address.text);
    else if (status)
        fprintf(out, "Unable to %s GPU locked clocks for GPU %s: %s\n", lock ? "set" : "reset",
                address.text, gw_smi_status_text(status));
    else if (lock)
        fprintf(out, "GPU clocks set to \"(gpuClkMin %u, gpuClkMax %u)\" for GPU %s\n",
                request->min_mhz, request->max_mhz, address.text);
}

static void conclude(const gw_smi_node *node, const gw_smi_parts *parts, FILE *out)
{
    (void)node;
    fputs(parts->boxes[GW_SMI_MAIN_BOX], out);
    fputs(parts->status ? "Terminating early due to previous errors.\n" : "All done.\n", out);
}

const gw_smi_layout gw_smi_setting_layout = {set_clocks, conclude};

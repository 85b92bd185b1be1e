/* What the smi helper keeps of the node and of each GPU. */
#ifndef GW_SMI_GPU_H
#define GW_SMI_GPU_H

#include "base/crew.h"
#include "nvml/nvml.h"
#include "smi/request.h"

/* Read-only while GPUs are being read. */
typedef struct {
    gw_smi_request request;
    gw_nvml nvml;
    gw_driver driver;
    long branch;                      /* 580 of 580.178.04: the wording follows it */
    gw_ordinal ordinals[GW_MAX_GPUS]; /* by index; only if cuda.index was asked for */
} gw_smi_node;

typedef struct {
    int pid;
    bool in_list[GW_LIST_COUNT];
    bool has_memory;
    unsigned long long used_bytes;
    const gw_gpu_names *instance; /* NULL without MIG */
} gw_smi_process;

/* The table has three boxes, to each of which a GPU adds. Everything else uses the first. */
enum {
    GW_SMI_MAIN_BOX,
    GW_SMI_MIG_BOX,
    GW_SMI_PROCESS_BOX,
    GW_SMI_BOX_COUNT
};

struct gw_smi_gpu {
    gw_errand errand;
    const gw_smi_node *node;
    unsigned index;
    gw_nvml_device handle;
    int handle_status, status; /* the second is what the GPU asks the command to exit with */
    struct {
        FILE *out;
        char *text;
        size_t size;
    } boxes[GW_SMI_BOX_COUNT];

    /* One call answers several fields, which then agree with each other. */
    struct {
        bool has_memory, has_rates, has_pci, has_reasons, has_sm_active;
        int memory_status, rates_status, pci_status, reasons_status, sm_active_status;
        gw_nvml_memory_v2 memory; /* `version` is 0 if it came from v1 */
        gw_nvml_utilization rates;
        gw_nvml_pci pci;
        unsigned long long reasons;
        double sm_active_pct;
    } round;
    gw_nvml_gpm_request *gpm; /* with the sample of the round before */
    double gpm_s;

    gw_nvml_gpu *family; /* the GPU and its MIG instances, once gw_smi_discover() has run */
    size_t family_count;
    gw_smi_process *processes;
    size_t process_count, process_capacity;

    /* What the row that is being written is about. */
    const gw_smi_process *process;
    unsigned memory_mhz, graphics_mhz;
};

#define GW_SMI_CALL(gpu, symbol, ...)                                                              \
    GW_NVML_CALL(&(gpu)->node->nvml, symbol, (gpu)->handle, __VA_ARGS__)

void gw_smi_discover(gw_smi_gpu *gpu);

/* A stand-in for the MIG instance at that place in `family`, to read fields from. */
gw_smi_gpu gw_smi_instance(const gw_smi_gpu *gpu, size_t place);

/* Refreshes `processes`. Returns NVML's status. */
int gw_smi_list_processes(gw_smi_gpu *gpu, bool with_graphics);

/* "C", "G", "C+G", "M+C". */
const char *gw_smi_process_type(const gw_smi_process *process);

#endif

/* The checks that every NVML call goes through. */
#ifndef SIM_NVML_LIBRARY_H
#define SIM_NVML_LIBRARY_H

#include "node/load.h"

#include <stddef.h>

/* The GPUs that this process could open when it initialised NVML, by NVML index. */
struct view {
    unsigned count;
    const struct sim_gpu *gpus[SIM_MAX_GPUS];
};

/* Which handles a function works on. Others get NOT_SUPPORTED. */
enum scope {
    ANY_DEVICE,
    WHOLE_GPU,
    GPU_WITHOUT_MIG,
    MIG_INSTANCE,
};

/* Each returns the status to give up with, or 0. Either may block or crash as the node says. */
int check_system(enum sim_call call);
int check_system_at_cost(enum sim_call call, bool costs);
int check_device(enum sim_call call, sim_nvml_device device, enum scope scope);

/* The same after a check of the arguments, which is inline so that static analysis sees it. */
static inline int enter_system(enum sim_call call, bool arguments_valid)
{
    return arguments_valid ? check_system(call) : SIM_NVML_ERROR_INVALID_ARGUMENT;
}

static inline int enter_device(enum sim_call call, sim_nvml_device device, enum scope scope,
                               bool arguments_valid)
{
    return arguments_valid ? check_device(call, device, scope) : SIM_NVML_ERROR_INVALID_ARGUMENT;
}

/* These are valid once a call has been entered. */
struct view current_view(void);
const struct sim_gpu *gpu_of(sim_nvml_device device);
unsigned number_of(sim_nvml_device device);

/* Ends a call that succeeds. Under a `garbage` fault it overwrites the value first. */
int answer(void *value, size_t size);

int copy_text(char *buffer, unsigned size, const char *text);

#endif

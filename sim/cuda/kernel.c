/* Modules and kernels. No code is executed: a kernel takes time, and its PTX says what kind of
 * load that is. */
#include "cuda/library.h"

#include <stdlib.h>
#include <string.h>

/* A kernel whose first parameter has this name runs for as long as that parameter says. */
#define DURATION_PARAMETER ".param .u64 duration_ns"
#define OTHER_KERNEL_NS 5000
#define THREADS_PER_SM 2048
#define LAUNCH_BYTES 1600 /* over PCIe: 230 MiB/s on an H200 that ran only tiny kernels */

/* Never freed, because an observer may keep the name. */
struct function {
    struct function *next;
    bool is_timed;
    const struct sim_use *use;
    char name[];
};

static struct function *functions; /* guarded by the state's lock */

int cuModuleLoadData(struct module **module, const void *image)
{
    if (image && !strstr(image, ".version"))
        return CUDA_ERROR_INVALID_IMAGE;
    struct context *context;
    int status = lock_context(module && image, &context);
    if (status)
        return status;
    size_t ptx_bytes = strlen(image) + 1;
    struct module *loaded = malloc(sizeof *loaded + ptx_bytes);
    if (loaded) {
        memcpy(loaded->ptx, image, ptx_bytes);
        loaded->next = context->modules;
        *module = context->modules = loaded;
    }
    sim_unlock(sim_attach());
    return loaded ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

int cuModuleUnload(struct module *module)
{
    struct context *context;
    int status = lock_context(module, &context);
    if (status)
        return status;
    struct module **link = &context->modules;
    while (*link && *link != module)
        link = &(*link)->next;
    if (*link) {
        *link = module->next;
        free(module);
    } else {
        status = CUDA_ERROR_INVALID_HANDLE;
    }
    sim_unlock(sim_attach());
    return status;
}

static bool mentions(const char *entry, const char *text)
{
    const char *found = strstr(entry, text), *next_entry = strstr(entry, ".entry");
    return found && (!next_entry || found < next_entry);
}

static const struct sim_use *use_of(const char *entry)
{
    bool loads = mentions(entry, "ld.global");
    if (mentions(entry, "mma."))
        return loads ? &sim_training : &sim_tensor_gemm;
    if (mentions(entry, "fma.rn.f32"))
        return loads ? &sim_fp32_training : &sim_fp32_gemm;
    return loads ? &sim_elementwise : &sim_spin;
}

/* `entry` is the PTX from the first parameter on. */
static struct function *function_for(const char *name, const char *entry)
{
    bool is_timed = strncmp(entry, DURATION_PARAMETER, strlen(DURATION_PARAMETER)) == 0;
    const struct sim_use *use = use_of(entry);
    for (struct function *known = functions; known; known = known->next)
        if (known->is_timed == is_timed && known->use == use && strcmp(known->name, name) == 0)
            return known;
    size_t name_bytes = strlen(name) + 1;
    struct function *function = malloc(sizeof *function + name_bytes);
    if (function) {
        *function = (struct function){functions, is_timed, use};
        memcpy(function->name, name, name_bytes);
        functions = function;
    }
    return function;
}

int cuModuleGetFunction(struct function **function, struct module *module, const char *name)
{
    int status = enter(function && module && name);
    if (status)
        return status;
    for (const char *at = module->ptx; (at = strstr(at, ".entry"));) {
        at += strlen(".entry");
        at += strspn(at, " \t\n");
        size_t length = strcspn(at, " \t\n({");
        if (length != strlen(name) || strncmp(at, name, length) != 0)
            continue;
        sim_lock(sim_attach());
        *function = function_for(name, at + length + strspn(at + length, " \t\n("));
        sim_unlock(sim_attach());
        return *function ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    return CUDA_ERROR_NOT_FOUND;
}

/* Blocks spread over the SMs before they share one. */
static struct sim_use use_of_launch(const struct function *function,
                                    const struct sim_activity *launch, unsigned sms)
{
    double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
    double threads = blocks * launch->block[0] * launch->block[1] * launch->block[2];
    struct sim_use use = {0};
    sim_add_use(&use, function->use, sim_share(blocks / sms));
    use.of[SIM_BUSY] = use.of[SIM_KERNELS] = 1;
    use.of[SIM_OCCUPANCY] = sim_share(threads / sms / THREADS_PER_SM);
    return use;
}

int cuLaunchKernel(struct function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    (void)shared_bytes, (void)stream, (void)extra;
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (function->is_timed && !(parameters && parameters[0]))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t duration_ns = OTHER_KERNEL_NS;
    if (function->is_timed)
        memcpy(&duration_ns, parameters[0], sizeof duration_ns);

    struct context *context;
    if (sim_attach() && sim_attach()->node.has_costs)
        sim_hold_driver(sim_attach(), 0);
    int status =
        lock_context(grid_x && grid_y && grid_z && block_x && block_y && block_z, &context);
    if (status)
        return status;
    struct sim_activity launch = {.kind = SIM_KERNEL,
                                  .name = function->name,
                                  .grid = {grid_x, grid_y, grid_z},
                                  .block = {block_x, block_y, block_z}};
    struct sim_use use = use_of_launch(function, &launch, device_of(context)->sms);
    double length_ns = duration_ns > 0 ? (double)duration_ns : 1;
    const struct sim_gpu *gpu = board_of(context);
    if (sim_is_throttled(sim_attach(), gpu)) {
        double speed = (double)gpu->throttle.sm_clock_mhz / gpu->sm_clock_mhz;
        length_ns /= speed;
        use.of[SIM_POWER] *= speed;
        use.of[SIM_DRAM] *= speed;
        use.of[SIM_MEMORY_BUSY] *= speed;
    }
    use.of[SIM_BYTES_IN] = LAUNCH_BYTES / length_ns;
    queue_and_unlock(context, length_ns, &use, &launch);
    return CUDA_SUCCESS;
}

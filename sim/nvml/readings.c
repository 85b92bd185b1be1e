/* Utilisation, memory, power, clocks and temperature. */
#include "nvml/library.h"

enum {
    IDLE_SM_CLOCK_MHZ = 210,
    CLOCK_STEP_MHZ = 15,
    FIRST_LOCKING_CC_MAJOR = 7,
    IDLE_TEMPERATURE_C = 32,
    THROTTLING_TEMPERATURE_C = 88,
    MEMORY_WARMER_C = 6,
    POWER_MEAN_MS = 1000,
    POWER_FIELDS_FROM = 535,
};

/* A whole board, its MIG instances included. */
struct board {
    struct sim_use use; /* of the whole GPU, in the last window */
    bool is_awake;      /* a context keeps the clocks up, even an idle one */
    double power_w, energy_j, temperature_c;
};

/* From Ampere on, but for the A100, power is a mean. */
static unsigned power_span_ms(const struct sim_gpu *gpu)
{
    return gpu->cc_major * 10 + gpu->cc_minor > 80 ? POWER_MEAN_MS : 0;
}

static struct board read_board(sim_nvml_device device)
{
    struct sim_state *state = sim_attach();
    const struct sim_gpu *gpu = gpu_of(device);
    struct board board = {.power_w = gpu->power_idle_w, .temperature_c = IDLE_TEMPERATURE_C};
    sim_lock(state);
    for (unsigned part = gpu->device; part <= gpu->device + gpu->instance_count; part++) {
        const struct sim_load *load = sim_advance(state, part);
        board.is_awake |= load->has_context;
        board.power_w += sim_load_power_w(state, part, power_span_ms(gpu));
        board.energy_j += load->energy_j;
        board.temperature_c += load->warming_c * state->node.devices[part].sms / device->sms;
    }
    board.use = state->loads[gpu->device].last;
    board.energy_j += gpu->power_idle_w * (double)sim_age_ns(state) / SIM_NS_PER_S;
    sim_unlock(state);
    if (sim_is_throttled(state, gpu) &&
        gpu->throttle.reasons & (SIM_NVML_REASON_SW_THERMAL | SIM_NVML_REASON_HW_THERMAL))
        board.temperature_c = THROTTLING_TEMPERATURE_C;
    return board;
}

struct clock {
    unsigned sm_mhz;
    unsigned long long reasons;
};

/* Work that wants more power than the limit gets a lower clock. That is routine, and the lengths
 * of kernels already allow for it. */
static struct clock read_free_clock(sim_nvml_device device)
{
    const struct sim_gpu *gpu = gpu_of(device);
    struct board board = read_board(device);
    double demand = board.use.of[SIM_POWER];
    if (!board.is_awake)
        return (struct clock){IDLE_SM_CLOCK_MHZ, SIM_NVML_REASON_IDLE};
    if (sim_is_throttled(sim_attach(), gpu))
        return (struct clock){gpu->throttle.sm_clock_mhz, gpu->throttle.reasons};
    if (demand > 1)
        return (struct clock){(unsigned)(gpu->sm_clock_mhz / demand), SIM_NVML_REASON_POWER_CAP};
    return (struct clock){gpu->sm_clock_mhz, 0};
}

/* A lock is a ceiling: idleness, heat and the power limit can still lower the clock. */
static struct clock read_clock(sim_nvml_device device)
{
    struct clock clock = read_free_clock(device);
    unsigned locked_mhz = sim_attach()->locked_mhz[device->gpu];
    return locked_mhz && locked_mhz < clock.sm_mhz ? (struct clock){locked_mhz, 0} : clock;
}

int nvmlDeviceGetUtilizationRates(sim_nvml_device device, sim_nvml_utilization *rates)
{
    int status = enter_device(CALL_nvmlDeviceGetUtilizationRates, device, GPU_WITHOUT_MIG, rates);
    if (status)
        return status;
    struct sim_use use = read_board(device).use;
    rates->gpu_percent = sim_percent(use.of[SIM_BUSY]);
    rates->memory_percent = sim_percent(use.of[SIM_MEMORY_BUSY]);
    return answer(rates, sizeof *rates);
}

static sim_nvml_memory_v2 read_memory(sim_nvml_device device)
{
    struct sim_state *state = sim_attach();
    sim_nvml_memory_v2 memory = {.version = SIM_NVML_MEMORY_V2,
                                 .total = device->memory_mib * SIM_MIB,
                                 .reserved = device->reserved_mib * SIM_MIB};
    sim_lock(state);
    memory.free = sim_free_bytes(state, number_of(device));
    sim_unlock(state);
    memory.used = memory.total - memory.reserved - memory.free;
    return memory;
}

int nvmlDeviceGetMemoryInfo(sim_nvml_device device, sim_nvml_memory_v1 *memory)
{
    int status = enter_device(CALL_nvmlDeviceGetMemoryInfo, device, ANY_DEVICE, memory);
    if (status)
        return status;
    sim_nvml_memory_v2 full = read_memory(device);
    *memory = (sim_nvml_memory_v1){full.total, full.free, full.used + full.reserved};
    return answer(memory, sizeof *memory);
}

int nvmlDeviceGetMemoryInfo_v2(sim_nvml_device device, sim_nvml_memory_v2 *memory)
{
    int status = enter_device(CALL_nvmlDeviceGetMemoryInfo_v2, device, ANY_DEVICE, memory);
    if (status)
        return status;
    if (memory->version != SIM_NVML_MEMORY_V2)
        return SIM_NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *memory = read_memory(device);
    return answer(memory, sizeof *memory);
}

int nvmlDeviceGetConfComputeMemSizeInfo(sim_nvml_device device, sim_nvml_protected_memory *sizes)
{
    int status = enter_device(CALL_nvmlDeviceGetConfComputeMemSizeInfo, device, WHOLE_GPU, sizes);
    if (!status)
        *sizes = (sim_nvml_protected_memory){.unprotected_kib = device->memory_mib * 1024ULL};
    return status;
}

int nvmlDeviceGetPowerUsage(sim_nvml_device device, unsigned *power_mw)
{
    int status = enter_device(CALL_nvmlDeviceGetPowerUsage, device, WHOLE_GPU, power_mw);
    if (!status)
        *power_mw = (unsigned)(read_board(device).power_w * 1000);
    return status ? status : answer(power_mw, sizeof *power_mw);
}

/* 0 for a field that this GPU or driver lacks. */
static unsigned read_field(sim_nvml_device device, unsigned id)
{
    if (id == SIM_NVML_FI_DEV_MEMORY_TEMP && gpu_of(device)->memory_sensor)
        return (unsigned)read_board(device).temperature_c + MEMORY_WARMER_C;
    if ((id == SIM_NVML_FI_DEV_POWER_AVERAGE || id == SIM_NVML_FI_DEV_POWER_INSTANT) &&
        sim_attach()->node.driver_branch >= POWER_FIELDS_FROM)
        return (unsigned)(read_board(device).power_w * 1000);
    return 0;
}

int nvmlDeviceGetFieldValues(sim_nvml_device device, int count, sim_nvml_field *fields)
{
    int status = enter_device(CALL_nvmlDeviceGetFieldValues, device, WHOLE_GPU, fields);
    for (int i = 0; !status && i < count; i++) {
        fields[i].type = SIM_NVML_VALUE_TYPE_UNSIGNED_INT;
        fields[i].value = read_field(device, fields[i].id);
        fields[i].status = fields[i].value ? SIM_NVML_SUCCESS : SIM_NVML_ERROR_NOT_SUPPORTED;
    }
    return status;
}

static int power_limit(enum sim_call call, sim_nvml_device device, unsigned *limit_mw)
{
    int status = enter_device(call, device, WHOLE_GPU, limit_mw);
    if (!status)
        *limit_mw = (unsigned)(gpu_of(device)->power_limit_w * 1000);
    return status ? status : answer(limit_mw, sizeof *limit_mw);
}

int nvmlDeviceGetEnforcedPowerLimit(sim_nvml_device device, unsigned *limit_mw)
{
    return power_limit(CALL_nvmlDeviceGetEnforcedPowerLimit, device, limit_mw);
}

int nvmlDeviceGetPowerManagementLimit(sim_nvml_device device, unsigned *limit_mw)
{
    return power_limit(CALL_nvmlDeviceGetPowerManagementLimit, device, limit_mw);
}

int nvmlDeviceGetTotalEnergyConsumption(sim_nvml_device device, unsigned long long *energy_mj)
{
    int status =
        enter_device(CALL_nvmlDeviceGetTotalEnergyConsumption, device, WHOLE_GPU, energy_mj);
    if (!status)
        *energy_mj = (unsigned long long)(read_board(device).energy_j * 1000);
    return status ? status : answer(energy_mj, sizeof *energy_mj);
}

static int max_clock(enum sim_call call, sim_nvml_device device, unsigned clock, unsigned *mhz)
{
    int status = enter_device(call, device, WHOLE_GPU, mhz && clock < SIM_NVML_CLOCK_COUNT);
    if (status)
        return status;
    const struct sim_gpu *gpu = gpu_of(device);
    *mhz = clock == SIM_NVML_CLOCK_MEM ? gpu->memory_clock_mhz : gpu->sm_clock_mhz;
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceGetMaxClockInfo(sim_nvml_device device, unsigned clock, unsigned *mhz)
{
    return max_clock(CALL_nvmlDeviceGetMaxClockInfo, device, clock, mhz);
}

int nvmlDeviceGetApplicationsClock(sim_nvml_device device, unsigned clock, unsigned *mhz)
{
    return max_clock(CALL_nvmlDeviceGetApplicationsClock, device, clock, mhz);
}

int nvmlDeviceGetDefaultApplicationsClock(sim_nvml_device device, unsigned clock, unsigned *mhz)
{
    return max_clock(CALL_nvmlDeviceGetDefaultApplicationsClock, device, clock, mhz);
}

int nvmlDeviceGetMaxCustomerBoostClock(sim_nvml_device device, unsigned clock, unsigned *mhz)
{
    return max_clock(CALL_nvmlDeviceGetMaxCustomerBoostClock, device, clock, mhz);
}

static int list_clocks(unsigned top_mhz, unsigned needed, unsigned *count, unsigned *mhz)
{
    unsigned room = *count;
    *count = needed;
    if (room < needed || !mhz)
        return SIM_NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < needed; i++)
        mhz[i] = top_mhz - i * CLOCK_STEP_MHZ;
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceGetSupportedMemoryClocks(sim_nvml_device device, unsigned *count, unsigned *mhz)
{
    int status = enter_device(CALL_nvmlDeviceGetSupportedMemoryClocks, device, WHOLE_GPU, count);
    return status ? status : list_clocks(gpu_of(device)->memory_clock_mhz, 1, count, mhz);
}

int nvmlDeviceGetSupportedGraphicsClocks(sim_nvml_device device, unsigned memory_mhz,
                                         unsigned *count, unsigned *mhz)
{
    int status = enter_device(CALL_nvmlDeviceGetSupportedGraphicsClocks, device, WHOLE_GPU, count);
    if (status)
        return status;
    if (memory_mhz != gpu_of(device)->memory_clock_mhz)
        return SIM_NVML_ERROR_NOT_FOUND;
    unsigned top_mhz = gpu_of(device)->sm_clock_mhz;
    unsigned steps =
        top_mhz > IDLE_SM_CLOCK_MHZ ? (top_mhz - IDLE_SM_CLOCK_MHZ) / CLOCK_STEP_MHZ : 0;
    return list_clocks(top_mhz, steps + 1, count, mhz);
}

static int lock_clock(enum sim_call call, sim_nvml_device device, bool valid, unsigned mhz)
{
    int status = enter_device(call, device, WHOLE_GPU, valid);
    if (status)
        return status;
    if (gpu_of(device)->cc_major < FIRST_LOCKING_CC_MAJOR)
        return SIM_NVML_ERROR_NOT_SUPPORTED;
    sim_attach()->locked_mhz[device->gpu] = mhz;
    return SIM_NVML_SUCCESS;
}

int nvmlDeviceSetGpuLockedClocks(sim_nvml_device device, unsigned min_mhz, unsigned max_mhz)
{
    return lock_clock(CALL_nvmlDeviceSetGpuLockedClocks, device, min_mhz <= max_mhz,
                      max_mhz > IDLE_SM_CLOCK_MHZ ? max_mhz : IDLE_SM_CLOCK_MHZ);
}

int nvmlDeviceResetGpuLockedClocks(sim_nvml_device device)
{
    return lock_clock(CALL_nvmlDeviceResetGpuLockedClocks, device, true, 0);
}

int nvmlDeviceGetClockInfo(sim_nvml_device device, unsigned clock, unsigned *mhz)
{
    int status = max_clock(CALL_nvmlDeviceGetClockInfo, device, clock, mhz);
    if (!status && clock != SIM_NVML_CLOCK_MEM)
        *mhz = read_clock(device).sm_mhz;
    return status ? status : answer(mhz, sizeof *mhz);
}

static int clock_reasons(enum sim_call call, sim_nvml_device device, unsigned long long *reasons)
{
    int status = enter_device(call, device, WHOLE_GPU, reasons);
    if (!status)
        *reasons = read_clock(device).reasons;
    return status ? status : answer(reasons, sizeof *reasons);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(sim_nvml_device device, unsigned long long *reasons)
{
    return clock_reasons(CALL_nvmlDeviceGetCurrentClocksThrottleReasons, device, reasons);
}

int nvmlDeviceGetCurrentClocksEventReasons(sim_nvml_device device, unsigned long long *reasons)
{
    return clock_reasons(CALL_nvmlDeviceGetCurrentClocksEventReasons, device, reasons);
}

int nvmlDeviceGetTemperature(sim_nvml_device device, unsigned sensor, unsigned *temperature_c)
{
    int status = enter_device(CALL_nvmlDeviceGetTemperature, device, WHOLE_GPU,
                              temperature_c && sensor == SIM_NVML_TEMPERATURE_GPU);
    if (!status)
        *temperature_c = (unsigned)read_board(device).temperature_c;
    return status ? status : answer(temperature_c, sizeof *temperature_c);
}

int nvmlDeviceGetPerformanceState(sim_nvml_device device, unsigned *level)
{
    int status = enter_device(CALL_nvmlDeviceGetPerformanceState, device, WHOLE_GPU, level);
    if (!status)
        *level = read_board(device).is_awake ? SIM_NVML_PSTATE_0 : SIM_NVML_PSTATE_8;
    return status;
}

int nvmlDeviceGetPersistenceMode(sim_nvml_device device, unsigned *mode)
{
    int status = enter_device(CALL_nvmlDeviceGetPersistenceMode, device, WHOLE_GPU, mode);
    if (!status)
        *mode = gpu_of(device)->persistent;
    return status;
}

int nvmlDeviceGetComputeMode(sim_nvml_device device, unsigned *mode)
{
    int status = enter_device(CALL_nvmlDeviceGetComputeMode, device, WHOLE_GPU, mode);
    if (!status)
        *mode = SIM_NVML_COMPUTEMODE_DEFAULT;
    return status;
}

int nvmlDeviceGetEccMode(sim_nvml_device device, unsigned *current, unsigned *pending)
{
    int status = enter_device(CALL_nvmlDeviceGetEccMode, device, WHOLE_GPU, current && pending);
    if (!status)
        *current = *pending = SIM_NVML_FEATURE_ENABLED;
    return status;
}

int nvmlDeviceGetTotalEccErrors(sim_nvml_device device, unsigned type, unsigned span,
                                unsigned long long *count)
{
    int status = enter_device(CALL_nvmlDeviceGetTotalEccErrors, device, WHOLE_GPU,
                              count && type < 2 && span < 2);
    if (!status)
        *count = 0;
    return status;
}

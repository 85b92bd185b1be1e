#include "node/load.h"

/* Plausible for a data-centre board; no particular one was measured. */
#define FULL_LOAD_SHARE_OF_LIMIT 0.85
#define FULL_LOAD_WARMING_C 35.0
#define WARMING_TIME_S 8.0

struct tenants {
    unsigned count;
    struct sim_context *list[SIM_MAX_CONTEXTS];
};

static unsigned percent_of(uint64_t part, uint64_t whole)
{
    return (unsigned)((part * 100 + whole / 2) / whole);
}

/* Contexts with queued kernels share the time equally. Returns how long the device was busy. */
static uint64_t run_kernels(const struct tenants *tenants, uint64_t span_ns)
{
    uint64_t left_ns = span_ns;
    while (left_ns > 0) {
        uint64_t running = 0, slice_ns = UINT64_MAX;
        for (unsigned i = 0; i < tenants->count; i++) {
            uint64_t queued_ns = tenants->list[i]->queued_ns;
            running += queued_ns > 0;
            if (queued_ns > 0 && queued_ns < slice_ns)
                slice_ns = queued_ns;
        }
        if (running == 0)
            break;
        if (left_ns < running)
            return span_ns;
        if (slice_ns > left_ns / running)
            slice_ns = left_ns / running;
        for (unsigned i = 0; i < tenants->count; i++) {
            struct sim_context *context = tenants->list[i];
            if (context->queued_ns > 0) {
                context->queued_ns -= slice_ns;
                context->window_busy_ns += slice_ns;
            }
        }
        left_ns -= slice_ns * running;
    }
    return span_ns - left_ns;
}

static void close_window(struct sim_state *state, unsigned device, const struct tenants *tenants)
{
    const struct sim_node *node = &state->node;
    struct sim_load *load = &state->loads[device];
    uint64_t window_ns = sim_window_ns(node);
    uint64_t slot = (load->accounted_ns / window_ns - 1) % SIM_HISTORY_WINDOWS;
    for (unsigned i = 0; i < tenants->count; i++) {
        struct sim_context *context = tenants->list[i];
        context->history_percent[slot] = (uint8_t)percent_of(context->window_busy_ns, window_ns);
        context->window_busy_ns = 0;
    }
    load->util_percent = percent_of(load->window_busy_ns, window_ns);
    load->window_busy_ns = 0;

    double window_s = (double)window_ns / SIM_NS_PER_S;
    load->energy_j += sim_load_power_w(state, device) * window_s;
    double goal_c = FULL_LOAD_WARMING_C * sim_util_percent(state, device) / 100;
    load->warming_c += (goal_c - load->warming_c) * window_s / (window_s + WARMING_TIME_S);
}

const struct sim_load *sim_advance(struct sim_state *state, unsigned device)
{
    static struct tenants tenants; /* too large for a small thread's stack; the lock guards it */
    tenants.count = 0;
    for (unsigned i = 0; i < state->context_end; i++)
        if (state->contexts[i].in_use && state->contexts[i].device == device)
            tenants.list[tenants.count++] = &state->contexts[i];

    struct sim_load *load = &state->loads[device];
    uint64_t now_ns = sim_age_ns(state), window_ns = sim_window_ns(&state->node);
    while (load->accounted_ns < now_ns) {
        uint64_t edge_ns = (load->accounted_ns / window_ns + 1) * window_ns;
        uint64_t until_ns = edge_ns < now_ns ? edge_ns : now_ns;
        load->window_busy_ns += run_kernels(&tenants, until_ns - load->accounted_ns);
        load->accounted_ns = until_ns;
        if (until_ns == edge_ns)
            close_window(state, device, &tenants);
    }
    return load;
}

unsigned sim_util_percent(const struct sim_state *state, unsigned device)
{
    unsigned percent = state->loads[device].util_percent;
    for (unsigned i = 0; i < state->node.resident_count; i++)
        if (state->node.residents[i].device == device)
            percent += state->node.residents[i].util_percent;
    return percent < 100 ? percent : 100;
}

bool sim_is_within(const struct sim_node *node, unsigned device, unsigned scope)
{
    return device == scope || node->gpus[node->devices[device].gpu].device == scope;
}

uint64_t sim_used_bytes(const struct sim_state *state, unsigned device)
{
    const struct sim_node *node = &state->node;
    uint64_t used_bytes = 0;
    for (unsigned i = 0; i < state->context_end; i++)
        if (state->contexts[i].in_use && sim_is_within(node, state->contexts[i].device, device))
            used_bytes += state->contexts[i].used_bytes;
    for (unsigned i = 0; i < node->resident_count; i++)
        if (sim_is_within(node, node->residents[i].device, device))
            used_bytes += node->residents[i].memory_mib * SIM_MIB;
    return used_bytes;
}

uint64_t sim_free_bytes(const struct sim_state *state, unsigned device)
{
    const struct sim_device *described = &state->node.devices[device];
    uint64_t usable_bytes = (described->memory_mib - described->reserved_mib) * SIM_MIB;
    uint64_t used_bytes = sim_used_bytes(state, device);
    return used_bytes < usable_bytes ? usable_bytes - used_bytes : 0;
}

double sim_load_power_w(const struct sim_state *state, unsigned device)
{
    const struct sim_node *node = &state->node;
    const struct sim_gpu *gpu = &node->gpus[node->devices[device].gpu];
    double board_share = (double)node->devices[device].sms / node->devices[gpu->device].sms;
    double range_w = (gpu->power_limit_w - gpu->power_idle_w) * FULL_LOAD_SHARE_OF_LIMIT;
    return range_w * board_share * sim_util_percent(state, device) / 100;
}

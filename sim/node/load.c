#include "node/load.h"

/* Plausible for a data-centre board; no particular one was measured. */
#define FULL_LOAD_WARMING_C 35.0
#define WARMING_TIME_S 8.0
#define LONGEST_QUEUE_NS (UINT64_MAX / 4)

struct tenants {
    unsigned count;
    struct sim_context *list[SIM_MAX_CONTEXTS];
};

static unsigned percent_of(uint64_t part, uint64_t whole)
{
    return (unsigned)((part * 100 + whole / 2) / whole);
}

static void book(struct sim_load *load, const struct sim_use *use, double length_ns)
{
    sim_add_use(&load->total_ns, use, length_ns);
    sim_add_use(&load->open_ns, use, length_ns);
}

/* Contexts with queued work share the time equally. */
static void run_queues(struct sim_load *load, const struct tenants *tenants, uint64_t span_ns)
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
        if (running == 0 || left_ns < running)
            return;
        if (slice_ns > left_ns / running)
            slice_ns = left_ns / running;
        for (unsigned i = 0; i < tenants->count; i++) {
            struct sim_context *context = tenants->list[i];
            if (context->queued_ns > 0) {
                context->queued_ns -= slice_ns;
                context->window_busy_ns +=
                    (uint64_t)((double)slice_ns * context->queued.of[SIM_BUSY]);
                book(load, &context->queued, (double)slice_ns);
            }
        }
        left_ns -= slice_ns * running;
    }
}

/* The node file's own processes train steadily. */
static struct sim_use use_of_residents(const struct sim_node *node, unsigned device)
{
    struct sim_use use = {0};
    for (unsigned i = 0; i < node->resident_count; i++)
        if (node->residents[i].device == device)
            sim_add_use(&use, &sim_training, node->residents[i].util_percent / 100.0);
    return use;
}

static double added_power_w(const struct sim_state *state, unsigned device)
{
    const struct sim_node *node = &state->node;
    const struct sim_gpu *gpu = &node->gpus[node->devices[device].gpu];
    const struct sim_load *load = &state->loads[device];
    double board_share = (double)node->devices[device].sms / node->devices[gpu->device].sms;
    double floor_w = load->has_context ? gpu->power_context_w : gpu->power_idle_w;
    double power_w = floor_w + (gpu->power_limit_w - floor_w) * sim_share(load->last.of[SIM_POWER]);
    return (power_w - gpu->power_idle_w) * board_share;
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
    load->last = (struct sim_use){0};
    sim_add_use(&load->last, &load->open_ns, 1 / (double)window_ns);
    load->open_ns = (struct sim_use){0};
    double power_w = added_power_w(state, device), window_s = (double)window_ns / SIM_NS_PER_S;
    load->history[slot] =
        (struct sim_window){(uint8_t)sim_percent(load->last.of[SIM_BUSY]),
                            (uint8_t)sim_percent(load->last.of[SIM_MEMORY_BUSY]), (float)power_w};
    load->energy_j += power_w * window_s;
    double goal_c = FULL_LOAD_WARMING_C * sim_share(load->last.of[SIM_POWER]);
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
    const struct sim_use residents = use_of_residents(&state->node, device);
    load->has_context = tenants.count > 0 || residents.of[SIM_BUSY] > 0;
    uint64_t now_ns = sim_age_ns(state), window_ns = sim_window_ns(&state->node);
    while (load->accounted_ns < now_ns) {
        uint64_t edge_ns = (load->accounted_ns / window_ns + 1) * window_ns;
        uint64_t until_ns = edge_ns < now_ns ? edge_ns : now_ns;
        run_queues(load, &tenants, until_ns - load->accounted_ns);
        book(load, &residents, (double)(until_ns - load->accounted_ns));
        load->accounted_ns = until_ns;
        if (until_ns == edge_ns)
            close_window(state, device, &tenants);
    }
    if (now_ns < window_ns)
        load->last = residents;
    return load;
}

uint64_t sim_enqueue(struct sim_state *state, struct sim_context *context, uint64_t length_ns,
                     const struct sim_use *use)
{
    uint64_t start_ns = sim_advance(state, context->device)->accounted_ns + context->queued_ns;
    if (length_ns > LONGEST_QUEUE_NS - context->queued_ns)
        length_ns = LONGEST_QUEUE_NS - context->queued_ns;
    if (length_ns > 0) {
        double new_share = (double)length_ns / (double)(context->queued_ns + length_ns);
        for (unsigned i = 0; i < SIM_USE_COUNT; i++)
            context->queued.of[i] += (use->of[i] - context->queued.of[i]) * new_share;
        context->queued_ns += length_ns;
    }
    return state->start_ns + start_ns;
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

double sim_load_power_w(const struct sim_state *state, unsigned device, unsigned span_ms)
{
    const struct sim_load *load = &state->loads[device];
    uint64_t end = load->accounted_ns / sim_window_ns(&state->node);
    uint64_t count = span_ms / state->node.window_ms;
    if (count > SIM_HISTORY_WINDOWS)
        count = SIM_HISTORY_WINDOWS;
    if (count > end)
        count = end;
    if (count == 0)
        return added_power_w(state, device);
    double sum_w = 0;
    for (uint64_t window = end - count; window < end; window++)
        sum_w += load->history[window % SIM_HISTORY_WINDOWS].power_w;
    return sum_w / (double)count;
}

bool sim_is_throttled(const struct sim_state *state, const struct sim_gpu *gpu)
{
    double since_s = (double)sim_age_ns(state) / SIM_NS_PER_S - gpu->throttle.after_s;
    return gpu->throttle.reasons && since_s >= 0 && since_s < gpu->throttle.for_s;
}

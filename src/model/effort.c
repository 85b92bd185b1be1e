#include "model/effort.h"

#include "model/activity.h"

static const double LOADED_PCT = 80, LINK_LOADED_PCT = 50;
/* Hung collectives in public reports read 99 or 100%, at 18 to 32% of the power limit. NCCL takes
 * up to 32 of an H100's 132 SMs. */
static const double FLAT_PCT = 97, SPIN_POWER_SHARE = 0.45, SPIN_SM_PCT = 35, SPIN_MEMORY_PCT = 5;
static const double SPIN_ARITHMETIC_PCT = 2;
/* What a job prints just before it stops can show after its GPU does. */
static const double LAST_WORDS_S = 1.5;
/* An H200 that runs nothing, or one long kernel, moves under 15 MiB/s. */
static const double TRAFFIC_MIB_S = 100;
/* An H200 at its cap keeps 73% of its highest clock. Far less means a lowered limit. */
static const double CAPPED_CLOCK_SHARE = 0.5;
/* A reading can dip once in a hang. */
static const double BREAKS_SPIN_S = 0.5;

static void weigh(gw_weighted *sum, const gw_readings *readings, gw_metric metric, double step_s)
{
    if (!gw_has(readings, metric))
        return;
    sum->length_s += step_s;
    sum->integral += step_s * readings->value[metric];
    sum->busy_s += step_s * readings->value[GW_UTIL_PCT] / 100;
}

static double pcie_mib_s(const gw_readings *readings)
{
    return GW_MAX(gw_value_or(readings, GW_PCIE_RX_MIB_S, 0),
                  gw_value_or(readings, GW_PCIE_TX_MIB_S, 0));
}

static bool is_spinning(const gw_readings *readings)
{
    if (readings->value[GW_UTIL_PCT] < FLAT_PCT)
        return false;
    bool has_power = gw_has(readings, GW_POWER_W) && gw_has(readings, GW_POWER_LIMIT_W);
    return (has_power || gw_has(readings, GW_SM_ACTIVE_PCT)) &&
           (!has_power ||
            readings->value[GW_POWER_W] <= SPIN_POWER_SHARE * readings->value[GW_POWER_LIMIT_W]) &&
           gw_value_or(readings, GW_SM_ACTIVE_PCT, 0) <= SPIN_SM_PCT &&
           gw_value_or(readings, GW_MEMORY_UTIL_PCT, 0) <= SPIN_MEMORY_PCT &&
           gw_value_or(readings, GW_FP32_PCT, 0) + gw_value_or(readings, GW_TENSOR_PCT, 0) <
               SPIN_ARITHMETIC_PCT &&
           pcie_mib_s(readings) + gw_value_or(readings, GW_NVLINK_RX_MIB_S, 0) < TRAFFIC_MIB_S;
}

static void track_spin(gw_effort *effort, const gw_sample *sample, double step_s)
{
    const gw_readings *readings = sample->readings;
    gw_spin *spin = &effort->spin;
    double util_pct = readings->value[GW_UTIL_PCT];
    if (!is_spinning(readings)) {
        effort->work_s += util_pct > GW_PAUSE_PCT ? step_s : 0;
        effort->work_after_spin_s += util_pct > GW_PAUSE_PCT ? step_s : 0;
        return;
    }
    double from_s = GW_MAX(sample->at_s - step_s, 0);
    if (spin->length_s <= 0 || from_s - spin->to_s > BREAKS_SPIN_S)
        *spin = (gw_spin){
            .from_s = from_s, .earlier_work_s = effort->work_s, .earlier_spin_s = effort->spin_s};
    effort->spin_s += step_s;
    effort->work_after_spin_s = 0;
    spin->to_s = sample->at_s;
    spin->length_s += step_s;
    if (sample->host && spin->length_s > LAST_WORDS_S + step_s &&
        gw_value_or(sample->host, GW_PRINTED_KIB_S, 0) +
                gw_value_or(sample->host, GW_READ_MIB_S, 0) >
            0)
        spin->printing_s += step_s;
    weigh(&spin->power_w, readings, GW_POWER_W, step_s);
    weigh(&spin->sm_pct, readings, GW_SM_ACTIVE_PCT, step_s);
    weigh(&spin->memory_pct, readings, GW_MEMORY_UTIL_PCT, step_s);
}

static void track_slowdown(gw_slowdown *slowdown, const gw_sample *sample, double step_s)
{
    const gw_readings *readings = sample->readings;
    if (readings->value[GW_UTIL_PCT] <= GW_PAUSE_PCT)
        return;
    unsigned given = (unsigned)gw_value_or(readings, GW_CLOCK_REASONS, 0);
    unsigned reasons =
        given & (GW_HARDWARE_SLOWDOWN | GW_SOFTWARE_THERMAL | GW_HARDWARE_THERMAL | GW_POWER_BRAKE);
    if (gw_has(readings, GW_SM_CLOCK_MHZ) &&
        readings->value[GW_SM_CLOCK_MHZ] <
            CAPPED_CLOCK_SHARE * gw_value_or(readings, GW_MAX_SM_CLOCK_MHZ, 0))
        reasons |= given & GW_POWER_CAP;
    weigh(reasons ? &slowdown->clock_mhz : &slowdown->free_clock_mhz, readings, GW_SM_CLOCK_MHZ,
          step_s);
    if (!reasons)
        return;
    if (!slowdown->reasons)
        slowdown->from_s = GW_MAX(sample->at_s - step_s, 0);
    slowdown->to_s = sample->at_s;
    slowdown->reasons |= reasons;
    slowdown->busy_s += step_s * readings->value[GW_UTIL_PCT] / 100;
}

/* A GPU that rests, or only draws a desktop at low clocks, slows its link to save power. */
static void track_link(gw_link *link, const gw_sample *sample, double step_s)
{
    const gw_readings *readings = sample->readings;
    int generation = (int)gw_value_or(readings, GW_LINK_GEN, 0),
        width = (int)gw_value_or(readings, GW_LINK_WIDTH, 0);
    double max_generation = gw_value_or(readings, GW_MAX_LINK_GEN, 0),
           max_width = gw_value_or(readings, GW_MAX_LINK_WIDTH, 0);
    if ((generation * max_generation <= 0 && width * max_width <= 0) ||
        (readings->value[GW_UTIL_PCT] < LINK_LOADED_PCT && pcie_mib_s(readings) < TRAFFIC_MIB_S) ||
        gw_value_or(readings, GW_SM_CLOCK_MHZ, 1e5) <
            0.4 * gw_value_or(readings, GW_MAX_SM_CLOCK_MHZ, 0))
        return;
    link->loaded_s += step_s;
    if ((!generation || generation >= max_generation) && (!width || width >= max_width))
        return;
    if (link->degraded_s <= 0)
        link->from_s = GW_MAX(sample->at_s - step_s, 0);
    link->to_s = sample->at_s;
    link->degraded_s += step_s;
    link->generation = GW_MAX(link->generation, generation);
    link->width = GW_MAX(link->width, width);
}

static void add_xid(gw_effort *effort, int code, double at_s)
{
    size_t at = 0;
    while (at < effort->xid_count && effort->xids[at].code != code)
        at++;
    if (at == GW_KEPT_XIDS)
        return;
    if (at == effort->xid_count)
        effort->xids[effort->xid_count++] = (gw_xid){.code = code, .first_s = at_s};
    effort->xids[at].count++;
}

void gw_effort_add_events(gw_effort *effort, const gw_sample *sample)
{
    const gw_readings *readings = sample->readings;
    if (gw_has(readings, GW_XID))
        add_xid(effort, (int)readings->value[GW_XID], sample->at_s);
    if (!gw_has(readings, GW_ENERGY_J))
        return;
    /* The counter starts anew when the driver is reloaded. */
    double energy_j = readings->value[GW_ENERGY_J];
    if (effort->has_energy && energy_j >= effort->last_energy_j) {
        effort->energy_j += energy_j - effort->last_energy_j;
        effort->energy_s += sample->at_s - effort->energy_at_s;
    }
    effort->has_energy = true;
    effort->last_energy_j = energy_j;
    effort->energy_at_s = sample->at_s;
}

void gw_effort_add(gw_effort *effort, const gw_sample *sample, double step_s)
{
    const gw_readings *readings = sample->readings;
    gw_effort_add_events(effort, sample);
    if (!gw_has(readings, GW_UTIL_PCT) || step_s <= 0)
        return;
    weigh(&effort->power_w, readings, GW_POWER_W, step_s);
    weigh(&effort->memory_pct, readings, GW_MEMORY_UTIL_PCT, step_s);
    if (readings->value[GW_UTIL_PCT] >= LOADED_PCT) {
        weigh(&effort->loaded_power_w, readings, GW_POWER_W, step_s);
        weigh(&effort->loaded_memory_pct, readings, GW_MEMORY_UTIL_PCT, step_s);
    }
    track_spin(effort, sample, step_s);
    track_slowdown(&effort->slowdown, sample, step_s);
    /* Most logs have none of the rest. */
    if (readings->known >> GW_SM_ACTIVE_PCT == 0)
        return;
    weigh(&effort->sm_pct, readings, GW_SM_ACTIVE_PCT, step_s);
    weigh(&effort->tensor_pct, readings, GW_TENSOR_PCT, step_s);
    weigh(&effort->fp32_pct, readings, GW_FP32_PCT, step_s);
    weigh(&effort->dram_pct, readings, GW_DRAM_PCT, step_s);
    bool receives =
        gw_value_or(readings, GW_PCIE_RX_MIB_S, 0) >= gw_value_or(readings, GW_PCIE_TX_MIB_S, 0);
    weigh(&effort->pcie_mib_s, readings, receives ? GW_PCIE_RX_MIB_S : GW_PCIE_TX_MIB_S, step_s);
    track_link(&effort->link, sample, step_s);
}

double gw_energy_wh(const gw_effort *effort, double duration_s)
{
    if (effort->energy_j > 0 && effort->energy_s >= duration_s / 2)
        return effort->energy_j / effort->energy_s * duration_s / 3600;
    if (effort->power_w.length_s >= duration_s / 2 && duration_s > 0)
        return gw_weighted_mean(&effort->power_w) * duration_s / 3600;
    return -1;
}

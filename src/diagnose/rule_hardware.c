/* A GPU that works, but slower than it should: its clocks, and its link to the host. */
#include "diagnose/rule.h"

#include <math.h>

/* A hardware slowdown also shows for a moment whenever the clocks change. */
static const double LEAST_THROTTLED_SHARE = 0.1, SHORTEST_THROTTLED_S = 1.5,
                    LEAST_CLOCK_LOSS = 0.05;
static const double SHORTEST_REFERENCE_S = 1;

static const double SHORTEST_LOAD_S = 3, LEAST_DEGRADED_SHARE = 0.5;
/* Many boards share 16 lanes between two slots, which costs little unless the job fills them. */
static const double WARN_LINK_SHARE = 0.3, FILLS_LINK = 0.3;
/* What copies reach on a lane of PCIe 3.0. Each generation about doubles it. */
static const double GEN3_LANE_MIB_S = 780;

static const struct {
    unsigned bits;
    const char *why, *fix;
} REASONS[] = {
    {GW_SOFTWARE_THERMAL | GW_HARDWARE_THERMAL, "it is too hot",
     "Improve its cooling (dust, fans, space between cards), or tell the node's administrator."},
    {GW_POWER_BRAKE, "the power supply has pulled its brake",
     "Check the power supply and the GPU's cables, or tell the node's administrator."},
    {GW_HARDWARE_SLOWDOWN, "the hardware protects itself from heat or a power fault",
     "Check its cooling and power supply, or tell the node's administrator."},
    {GW_POWER_CAP, "its power limit is set low",
     "Compare the limit with the default in `nvidia-smi -q -d POWER`; root can raise it with "
     "`nvidia-smi -pl`."},
};

/* The clock that it kept under load when nothing slowed it, else its highest. */
static double free_clock_mhz(const gw_gpu *gpu)
{
    const gw_weighted *free = &gpu->effort.slowdown.free_clock_mhz;
    if (free->length_s >= SHORTEST_REFERENCE_S)
        return gw_weighted_mean(free);
    return fmax(gpu->stats[GW_MAX_SM_CLOCK_MHZ].max, gpu->stats[GW_SM_CLOCK_MHZ].max);
}

static void add_throttled(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_gpu *gpu = diagnosis->timeline->gpus[position];
    const gw_slowdown *slowdown = &gpu->effort.slowdown;
    double clock_mhz = gw_weighted_mean(&slowdown->clock_mhz), free_mhz = free_clock_mhz(gpu);
    bool has_reference =
        gpu->stats[GW_MAX_SM_CLOCK_MHZ].count || slowdown->free_clock_mhz.length_s > 0;
    double loss = clock_mhz > 0 && free_mhz > 0 ? fmax(1 - clock_mhz / free_mhz, 0) : 0;
    gw_involve(diagnosis, finding, position,
               loss < LEAST_CLOCK_LOSS && has_reference && clock_mhz > 0 ? GW_INFO : GW_WARNING, 0);
    gw_book(diagnosis, finding, position, GW_WHILE_BUSY, slowdown->busy_s * loss);
    gw_add_span(finding, slowdown->from_s, slowdown->to_s);

    char figures[128] = "";
    if (loss > 0)
        GW_APPENDF(figures, " It ran at %.0f MHz then, not %.0f.", clock_mhz, free_mhz);
    if (gpu->stats[GW_TEMPERATURE_C].count)
        GW_APPENDF(figures, " It reached %.0f C.", gpu->stats[GW_TEMPERATURE_C].max);
    gw_evidence(
        finding, "The driver slowed %s for %.0f%% of its busy time (clock event reasons 0x%x).%s",
        gw_gpu_label(diagnosis->timeline, position).text,
        fmin(100 * slowdown->busy_s / gpu->device.whole.busy_s, 100), slowdown->reasons, figures);
}

const char *gw_rule_throttled(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *reason = gw_why_unmeasured(diagnosis);
    unsigned bits = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_slowdown *slowdown = &use->gpu->effort.slowdown;
        if (use->works && !use->gpu->stats[GW_CLOCK_REASONS].count && !reason)
            reason = "there are no readings of the clock event reasons";
        if (!use->works || slowdown->busy_s < SHORTEST_THROTTLED_S ||
            slowdown->busy_s < LEAST_THROTTLED_SHARE * use->gpu->device.whole.busy_s)
            continue;
        add_throttled(diagnosis, finding, i);
        bits |= slowdown->reasons;
    }
    for (size_t i = 0; i < GW_COUNT(REASONS); i++) {
        if (!(bits & REASONS[i].bits))
            continue;
        gw_summarise(finding, "%s slowed down because %s", gw_subject(diagnosis, finding).text,
                     REASONS[i].why);
        GW_COPY(finding->fix, REASONS[i].fix);
        break;
    }
    return reason;
}

static gw_phrase link_text(int generation, int width)
{
    gw_phrase text = {""};
    if (generation)
        GW_APPENDF(text.text, "Gen%d%s", generation, width ? " " : "");
    if (width)
        GW_APPENDF(text.text, "x%d", width);
    return text;
}

static void add_slow_link(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    const gw_effort *effort = &use->gpu->effort;
    const gw_link *link = &effort->link;
    int max_generation = link->generation ? (int)use->gpu->stats[GW_MAX_LINK_GEN].max : 0;
    int max_width = link->width ? (int)use->gpu->stats[GW_MAX_LINK_WIDTH].max : 0;
    double speed = ldexp(max_width ? (double)link->width / max_width : 1,
                         max_generation ? link->generation - max_generation : 0);
    double traffic_mib_s = effort->pcie_mib_s.integral / gw_paced_s(use);
    double room_mib_s =
        link->generation ? ldexp(GEN3_LANE_MIB_S * link->width, link->generation - 3) : 0;
    double copying = room_mib_s > 0 ? fmin(traffic_mib_s / room_mib_s, 1) : 0;
    gw_involve(diagnosis, finding, position,
               speed <= WARN_LINK_SHARE || copying >= FILLS_LINK ? GW_WARNING : GW_INFO, 0);
    double lost_s = copying * (1 - speed) * gw_paced_s(use);
    for (gw_part part = 0; part < GW_PART_COUNT; part++)
        lost_s -= gw_book(diagnosis, finding, position, part, lost_s);
    gw_add_span(finding, link->from_s, link->to_s);
    gw_evidence(finding,
                "Under load, the link of %s ran at %s, where it and the board allow %s: %.0f%% of "
                "the bandwidth.%s",
                gw_gpu_label(diagnosis->timeline, position).text,
                link_text(link->generation, link->width).text,
                link_text(max_generation, max_width).text, 100 * speed,
                effort->pcie_mib_s.length_s > 0
                    ? gw_phrasef(" It carried %s/s.", gw_mib(traffic_mib_s).text).text
                    : " What that costs depends on how much the job copies.");
}

const char *gw_rule_slow_link(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const char *reason = gw_why_unmeasured(diagnosis);
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        const gw_link *link = &use->gpu->effort.link;
        if (use->works && link->loaded_s < SHORTEST_LOAD_S && !reason)
            reason = "there are no readings of the link under load";
        if (use->works && link->degraded_s >= SHORTEST_LOAD_S &&
            link->degraded_s >= LEAST_DEGRADED_SHARE * link->loaded_s)
            add_slow_link(diagnosis, finding, i);
    }
    if (!finding->evidence_count)
        return reason;
    gw_summarise(finding, "the PCIe link of %s is slower than it can be",
                 gw_subject(diagnosis, finding).text);
    GW_COPY(finding->fix, "Compare LnkCap and LnkSta in `sudo lspci -vv`. Reseat the card, move it "
                          "off a riser or a shared slot, and check the "
                          "firmware's PCIe speed; on a cluster, tell the administrator.");
    return NULL;
}

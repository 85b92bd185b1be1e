#include "nvml/pace.h"

/* Of the time, for each kind of call on all GPUs together. There are four kinds. */
static const double DRIVER_SHARE = 1e-4;
/* Ticks jitter, and a call that is nearly due should not wait for the next. */
static const double SLACK_S = 0.05;

bool gw_pace_is_due(const gw_pace *pace, gw_pace_rule rule, unsigned gpu_count, double now_s)
{
    if (pace->last_s <= 0)
        return true;
    double age_s = pace->last_s - pace->origin_s;
    double usual_s = GW_MIN(GW_MAX(age_s / 4, rule.first_s), rule.later_s);
    double affordable_s = pace->cost_s * gpu_count / DRIVER_SHARE;
    double stretched_s = GW_MIN(affordable_s, GW_MIN(age_s / 2, rule.longest_s));
    return now_s + SLACK_S >= pace->last_s + GW_MAX(usual_s, stretched_s);
}

void gw_pace_done(gw_pace *pace, double began_s)
{
    /* One slow answer may only mean that we lost our core meanwhile. */
    double cost_s = gw_now_s() - began_s;
    pace->cost_s = GW_MIN(cost_s, pace->last_cost_s);
    pace->last_cost_s = cost_s;
    pace->last_s = began_s;
    if (pace->origin_s <= 0)
        pace->origin_s = began_s;
}

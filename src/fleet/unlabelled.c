/* Without a job label, a GPU is in use while it works or holds more than a desktop would. */
#include "fleet/slice.h"

#include "model/activity.h"

/* An empty GPU that drives a screen reads 1% now and then. */
static const double NOISE_PCT = 1;

static bool borders_on_rest(const gw_sheet *gauges, const gw_slice *slice)
{
    return gw_cell_at(gauges, slice->line, slice->step - 1, GW_GAUGE_UTIL_PCT) <= NOISE_PCT ||
           gw_cell_at(gauges, slice->line, slice->step + 1, GW_GAUGE_UTIL_PCT) <= NOISE_PCT;
}

double gw_slice_samples(const gw_sheet *gauges, const gw_slice *slice)
{
    double samples = gw_cell_at(gauges, slice->line, slice->step, GW_COLUMN_SAMPLES);
    if (slice->job >= 0)
        return samples;
    double interval_s = gw_cell_at(gauges, slice->line, slice->step, GW_COLUMN_INTERVAL_S);
    return fmin(samples, round(slice->gpu_s / gw_share_of(slice->line->labels) / interval_s));
}

double gw_used_share(const gw_sheet *gauges, const gw_slice *slice, bool near_job)
{
    double util_pct = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_UTIL_PCT);
    double most_pct = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_MOST_PCT);
    double mean_mib = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_MEMORY_MIB);
    double least_mib = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_LEAST_MIB);
    double most_mib = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_MOST_MIB);
    if (least_mib < GW_DESKTOP_MIB && most_mib >= GW_DESKTOP_MIB)
        return fmax((mean_mib - least_mib) / (most_mib - least_mib), util_pct / 100);
    if (mean_mib >= GW_DESKTOP_MIB || util_pct <= NOISE_PCT)
        return mean_mib >= GW_DESKTOP_MIB;
    /* Its use may have begun or ended anywhere in this step. */
    if (near_job || borders_on_rest(gauges, slice))
        return util_pct / (most_pct > 0 ? most_pct : 100);
    return 1;
}

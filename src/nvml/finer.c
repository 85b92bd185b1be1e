/* Utilisation is the mean of only the last 200 ms, so a longer step is divided by looks in between.
 * The driver's sample buffer has the same figures, but takes 2.5 ms to read on an H100. */
#include "nvml/nvml.h"

#include <math.h>

static const double WINDOW_S = 0.2;
/* Each look wakes us, so a GPU whose load is even is only tried now and then. */
static const double EVEN_RANGE_PCT = 15;
static const gw_pace_rule TRIAL = {4.5, 30, 30};
/* One change of level, as at the start, is soon forgotten; a rhythm is not. */
static const double SHORTEST_UNEVEN_S = 3, LONGEST_UNEVEN_S = 30;

void gw_nvml_peek(const gw_nvml *nvml, gw_nvml_gpu *gpu)
{
    gw_nvml_finer *finer = &gpu->finer;
    gw_nvml_utilization rates = {0};
    bool good = GW_NVML_CALL(nvml, nvmlDeviceGetUtilizationRates, gpu->handle, &rates) == 0 &&
                rates.gpu <= 100 && gw_now_s() < finer->peek_s + finer->part_s;
    if (good)
        finer->pct[finer->peeked++] = rates.gpu;
    finer->peek_s = good && finer->peeked + 1 < finer->parts ? finer->peek_s + finer->part_s : 0;
}

static void note_level(gw_nvml_finer *finer, double util_pct, double now_s)
{
    if (fabs(util_pct - finer->util_pct) <= EVEN_RANGE_PCT)
        return;
    if (now_s > finer->uneven_until_s + 2 * LONGEST_UNEVEN_S)
        finer->uneven_since_s = now_s;
    finer->uneven_until_s =
        now_s + fmin(SHORTEST_UNEVEN_S + 2 * (now_s - finer->uneven_since_s), LONGEST_UNEVEN_S);
}

/* The reading itself is the last part. */
static void close_step(gw_nvml_gpu *gpu, double util_pct, double now_s)
{
    gw_nvml_finer *finer = &gpu->finer;
    note_level(finer, util_pct, now_s);
    finer->util_pct = util_pct;
    if (!finer->parts || finer->peeked + 1 != finer->parts)
        return;
    finer->pct[finer->peeked] = util_pct;
    double sum_pct = 0;
    for (size_t i = 0; i < finer->parts; i++) {
        sum_pct += finer->pct[i];
        note_level(finer, finer->pct[i], now_s);
    }
    gw_set(&gpu->readings, GW_UTIL_PCT, sum_pct / (double)finer->parts);
    finer->count = now_s > finer->uneven_until_s ? 0 : finer->parts;
}

void gw_nvml_divide_step(gw_nvml_gpu *gpu, const gw_nvml_plan *plan)
{
    gw_nvml_finer *finer = &gpu->finer;
    double util_pct = gw_value_or(&gpu->readings, GW_UTIL_PCT, -1);
    finer->count = 0;
    if (util_pct >= 0)
        close_step(gpu, util_pct, plan->at_s);
    finer->parts = finer->peeked = 0;
    finer->peek_s = 0;

    double parts = round(plan->step_s / WINDOW_S);
    bool unused = util_pct == 0 && gw_value_or(&gpu->readings, GW_HOLDER_COUNT, 1) == 0;
    if (plan->depth < GW_READ_ACTIVITY || plan->last || util_pct < 0 || unused || parts < 2 ||
        parts > GW_NVML_MAX_FINER ||
        (plan->at_s > finer->uneven_until_s &&
         !gw_pace_is_due(&finer->trial, TRIAL, 0, plan->at_s)))
        return;
    gw_pace_done(&finer->trial, plan->at_s);
    finer->parts = (size_t)parts;
    finer->part_s = plan->step_s / parts;
    finer->peek_s = plan->at_s + finer->part_s;
}

#include "model/host.h"

#include <string.h>

void gw_host_sums_add(gw_host_sums *sums, const gw_readings *host, double step_s)
{
    sums->length_s += step_s;
    for (int i = 0; i < GW_HOST_METRIC_COUNT; i++) {
        if (!gw_has(host, GW_FIRST_HOST_METRIC + i))
            continue;
        sums->metrics[i].known_s += step_s;
        sums->metrics[i].integral += step_s * host->value[GW_FIRST_HOST_METRIC + i];
    }
}

void gw_host_sums_merge(gw_host_sums *into, const gw_host_sums *from)
{
    into->length_s += from->length_s;
    for (int i = 0; i < GW_HOST_METRIC_COUNT; i++) {
        into->metrics[i].known_s += from->metrics[i].known_s;
        into->metrics[i].integral += from->metrics[i].integral;
    }
}

bool gw_host_knows(const gw_host_sums *sums, gw_metric metric)
{
    return sums->metrics[metric - GW_FIRST_HOST_METRIC].known_s > 0;
}

double gw_host_total(const gw_host_sums *sums, gw_metric metric)
{
    return sums->metrics[metric - GW_FIRST_HOST_METRIC].integral;
}

double gw_host_mean(const gw_host_sums *sums, gw_metric metric)
{
    if (!gw_host_knows(sums, metric))
        return 0;
    return gw_host_total(sums, metric) / sums->metrics[metric - GW_FIRST_HOST_METRIC].known_s;
}

void gw_host_add(gw_host *host, double at_s, const gw_readings *readings)
{
    gw_host_sums_add(&host->sums, readings, GW_MAX(at_s - host->last_s, 0));
    host->last_s = GW_MAX(at_s, host->last_s);
    for (int i = 0; i < GW_HOST_METRIC_COUNT; i++)
        if (gw_has(readings, GW_FIRST_HOST_METRIC + i))
            gw_stat_add(&host->stats[i], readings->value[GW_FIRST_HOST_METRIC + i]);
    if (gw_has(readings, GW_WRITTEN_MIB_S))
        gw_series_add(&host->written_mib_s, at_s, readings->value[GW_WRITTEN_MIB_S]);
    if (host->plot)
        gw_plot_add_host(host->plot, at_s, readings);
}

/* Boyer and Moore's majority vote, which needs no list. */
void gw_host_add_storage(gw_storage *known, const gw_storage *seen)
{
    if (known->votes && strcmp(known->file_system, seen->file_system) != 0) {
        known->votes--;
        return;
    }
    unsigned votes = known->votes + 1;
    *known = *seen;
    known->votes = votes;
}

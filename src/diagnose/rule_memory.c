/* Memory that grows without end, and running out of it. */
#include "diagnose/growth.h"
#include "diagnose/knobs.h"
#include "diagnose/rule.h"

#include <math.h>
#include <signal.h>

/* Fragmentation makes allocations fail well before the last byte. */
static const double NEAR_FULL_SHARE = 0.9;
/* A job dies within moments of a failed allocation, though unwinding and saving take some. */
static const double DYING_S = 5;

static gw_phrase rate_text(const gw_timeline *timeline, double mib_per_s)
{
    if (timeline->untimed)
        return gw_phrasef("%.1f MiB per sample", mib_per_s);
    if (mib_per_s >= 10)
        return gw_phrasef("%s/s", gw_mib(mib_per_s).text);
    if (mib_per_s * 60 >= 10)
        return gw_phrasef("%s/min", gw_mib(mib_per_s * 60).text);
    return gw_phrasef("%s/h", gw_mib(mib_per_s * 3600).text);
}

static const char *why_no_memory(const gw_diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if (gw_is_ours(&diagnosis->uses[i]) && diagnosis->uses[i].activity->memory.max <= 0 &&
            !diagnosis->uses[i].gpu->stats[GW_MEMORY_USED_MIB].count)
            return "there are no readings of memory in use";
    return gw_why_unattributed(diagnosis);
}

const char *gw_rule_memory_growth(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_growth fastest = {0}, found;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!gw_is_ours(&diagnosis->uses[i]) || !gw_find_growth(&diagnosis->uses[i], &found))
            continue;
        gw_involve(diagnosis, finding, i, GW_WARNING, 0);
        gw_evidence(finding, "On %s it rose from %s to %s in %s, and had not levelled off.",
                    gw_gpu_label(timeline, i).text, gw_mib(found.from_mib).text,
                    gw_mib(found.to_mib).text, gw_time(timeline, found.to_s - found.from_s).text);
        if (found.rate_mib_per_s > fastest.rate_mib_per_s)
            fastest = found;
    }
    if (fastest.rate_mib_per_s <= 0)
        return why_no_memory(diagnosis);

    finding->rate_mib_per_s = fastest.rate_mib_per_s;
    gw_summarise(finding, "memory in use grew by %s",
                 rate_text(timeline, fastest.rate_mib_per_s).text);
    if (fastest.full_in_s >= 0) {
        finding->full_in_s = GW_MAX(fastest.full_in_s, 0.001);
        GW_APPENDF(finding->summary, ", which fills the GPU in another %s",
                   gw_time(timeline, fastest.full_in_s).text);
    }
    gw_add_span(finding, fastest.from_s, fastest.to_s);
    GW_COPY(finding->fix,
            "Look for what each turn of the loop keeps: tensors summed or stored with "
            "their graph (use .item() or .detach()), or a model built anew without "
            "freeing the last (del, tf.keras.backend.clear_session()).");
    return NULL;
}

/* A job that is told to stop, or that the kernel kills, did not fail on a GPU allocation. */
static bool failed_by_itself(gw_ending ending)
{
    enum {
        TIMEOUT_STATUS = 124,
        SIGNAL_STATUS = 128
    };
    int signal = ending.signal;
    if (ending.status > SIGNAL_STATUS && ending.status < SIGNAL_STATUS + 32)
        signal = ending.status - SIGNAL_STATUS;
    if (signal)
        return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS;
    return ending.status != 0 && ending.status != TIMEOUT_STATUS;
}

/* The most that was in use as the job ended, if that was near the limit; else 0. */
static double final_peak_mib(const gw_diagnosis *diagnosis, const gw_use *use)
{
    const gw_series *series = &use->gpu->device.memory_mib;
    double end_s = diagnosis->timeline->duration_s;
    double from_s = end_s - DYING_S - use->gpu->step_s - series->bucket_s;
    gw_stat device = gw_series_between(series, from_s, end_s + 1);
    gw_stat own = gw_series_between(&use->activity->memory_mib, from_s, end_s + 1);
    if (!device.count || (own.count && own.max <= 0))
        return 0;
    gw_growth found;
    bool grows = gw_find_growth(use, &found);
    /* The allocation that failed was never sampled. */
    double unseen_mib = grows ? GW_MAX(2 * found.rate_mib_per_s * use->gpu->step_s,
                                       (found.to_mib - found.from_mib) / found.rises)
                              : 0;
    bool was_still = device.max - device.min < GW_LEAST_GROWTH_MIB;
    if (device.max + unseen_mib < NEAR_FULL_SHARE * gw_capacity_mib(use) ||
        (use->idle && was_still && !grows))
        return 0;
    return device.max;
}

/* The cgroup may hold other processes too, so the job must have failed, or have been what filled
 * it. */
static bool ran_out_on_host(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_host *host = &timeline->host_side;
    double limit_mib = gw_host_stat(host, GW_HOST_MEMORY_LIMIT_MIB)->max,
           peak_mib = gw_host_stat(host, GW_HOST_MEMORY_MIB)->max;
    bool failed = timeline->ending.status || timeline->ending.signal;
    if (!host->oom_kills || (!failed && (limit_mib <= 0 || peak_mib < limit_mib / 2)))
        return false;
    finding->severity = failed ? GW_ERROR : GW_WARNING;
    finding->headline = "The host ran out of memory.";
    gw_summarise(finding, "the kernel killed %d process%s for lack of host memory, not GPU memory",
                 host->oom_kills, host->oom_kills == 1 ? "" : "es");
    gw_evidence(finding, "The count of OOM kills in the job's cgroup rose while it ran.");
    if (peak_mib > 0)
        gw_evidence(finding, "Its processes were seen to hold up to %s%s.", gw_mib(peak_mib).text,
                    limit_mib > 0 ? gw_phrasef(", under a limit of %s", gw_mib(limit_mib).text).text
                                  : "");
    gw_phrase knob = gw_scheduler_knob(diagnosis, GW_ASK_MEMORY,
                                       (int)ceil(fmax(limit_mib, peak_mib) * 2 / 1024));
    GW_APPENDF(finding->fix,
               "Give it more host memory%s%s%s, or use fewer loaders and less prefetching: each "
               "loader can come to hold its own copy of the data.",
               knob.text[0] ? " (" : "", knob.text, knob.text[0] ? ")" : "");
    return true;
}

const char *gw_rule_out_of_memory(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_ending ending = timeline->ending;
    if (ran_out_on_host(diagnosis, finding) || timeline->unfinished ||
        (ending.known && !failed_by_itself(ending)))
        return NULL;
    const char *reason = ending.known ? why_no_memory(diagnosis) : NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        double capacity_mib = gw_capacity_mib(use);
        double peak_mib = gw_is_ours(use) && capacity_mib > 0 ? final_peak_mib(diagnosis, use) : 0;
        gw_growth found;
        if (peak_mib <= 0)
            continue;
        if (!ending.known)
            return "memory was nearly full at the end, but how the job ended is not known";
        if (gw_reservation_of(diagnosis, use) && !gw_find_growth(use, &found)) {
            reason = "the job failed, but its framework reserves memory up front, so a full GPU "
                     "proves nothing";
            continue;
        }
        gw_involve(diagnosis, finding, i, GW_ERROR, 0);
        gw_evidence(finding, "%s had %s of %s in use (%.0f%%) just before the end.",
                    gw_gpu_label(timeline, i).text, gw_mib(peak_mib).text,
                    gw_mib(capacity_mib).text, 100 * peak_mib / capacity_mib);
        if (use->gpu->others_held_s > 0 && use->activity->memory.count)
            gw_evidence(finding, "Others were on that GPU too; the job's own part was at most %s.",
                        gw_mib(use->activity->memory.max).text);
    }
    if (!finding->evidence_count)
        return reason;
    gw_summarise(finding, "the job likely ran out of GPU memory");
    gw_evidence(finding,
                "It then ended with %s %d. Its own output, which gpuwhy does not read, "
                "should confirm this.",
                ending.signal ? "signal" : "status", ending.signal ? ending.signal : ending.status);
    gw_add_span(finding, GW_MAX(timeline->duration_s - DYING_S, 0), timeline->duration_s);
    GW_COPY(finding->fix,
            "If memory grew turn by turn, free what each turn keeps. Otherwise use a "
            "smaller batch, mixed precision or gradient checkpointing, or a larger GPU.");
    return NULL;
}

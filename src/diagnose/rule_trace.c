/* The causes that only a trace can tell apart: copies, waits and launches. */
#include "diagnose/trace_rules.h"

#include <math.h>

/* Of the time in which the GPU is being fed: removing this much is worth a fifth more speed. */
static const double COPY_SHARE = 0.15;
/* A program that uploads, computes once and downloads is bound by copies only if they dominate. */
static const double ONE_WAY_COPY_SHARE = 0.5;
/* Even well-fed eager PyTorch spends a tenth between its kernels. */
static const double SHORT_GAP_SHARE = 0.25, SECOND_CAUSE_SHARE = 0.2;
/* Fewer than these are events, not a pattern. */
static const uint64_t FEWEST_STOPS = 10, FEWEST_LAUNCHES = 50, FEWEST_BOUTS = 3;
/* With a wait this often, no queue can build up, so the gaps between launches are its doing too. */
static const double KERNELS_PER_FREQUENT_STOP = 10;
/* A mean gap after a wait that is more than waking up and launching. */
static const double SLOW_HOST_S = 0.5e-3;
static const double WARNING_SHARE = 0.15, INFO_SHARE = 0.05;

/* One of the three causes, on one GPU. */
typedef struct {
    double (*lost_s)(const gw_diagnosis *, const gw_trace_view *);
    void (*describe)(const gw_diagnosis *, const gw_trace_view *, gw_finding *);
} cause;

static double span_s(const gw_trace_view *view)
{
    return fmax(view->trace->to_s - view->trace->from_s, view->busy_s);
}

/* Long gaps, such as start-up and saving, have other causes and would hide these. */
static double fed_s(const gw_trace_view *view)
{
    const gw_trace_sums *sums = &view->sums;
    return fmax(span_s(view) - gw_ns_to_s(sums->gaps[GW_LENGTH_CLASSES - 1].ns),
                gw_ns_to_s(sums->layer_ns[GW_ANYTHING_RAN]));
}

static double between_s(const gw_trace_sums *sums, gw_layer inner, gw_layer outer)
{
    return fmax(gw_ns_to_s(sums->layer_ns[outer]) - gw_ns_to_s(sums->layer_ns[inner]), 0);
}

static double idle_outside_work_s(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_use *use = &diagnosis->uses[position];
    if (gw_is_explained(diagnosis, position))
        return 0;
    if (use->unmeasured || use->work.length_s <= 0)
        return INFINITY;
    bool is_file = diagnosis->timeline->source == GW_SOURCE_TRACE;
    return is_file ? gw_idle_s(&use->lead) + gw_idle_s(&use->tail) : 0;
}

bool gw_charge_idle(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position,
                    double lost_s, double span_s)
{
    gw_trace_view view;
    if (!gw_view_trace(diagnosis->timeline, position, &view) || lost_s < INFO_SHARE * span_s)
        return false;
    /* The little work of a GPU that is held idle is no cause of that. */
    if (diagnosis->uses[position].idle && diagnosis->uses[position].work.length_s > 0)
        return false;
    /* The driver's utilisation takes in copies and short gaps, in which no kernel ran. */
    double seeming_s = fmin(fmax(diagnosis->uses[position].work.busy_s - view.busy_s, 0),
                            gw_unbooked_s(diagnosis, position, GW_WHILE_BUSY));
    /* A file may open with the very wait in question, and sampling may have seen no work at all. */
    double outside_s = idle_outside_work_s(diagnosis, position);
    double free_s = gw_unbooked_s(diagnosis, position, GW_BETWEEN_KERNELS) + seeming_s + outside_s;
    if (diagnosis->timeline->source == GW_SOURCE_TRACE || !diagnosis->uses[position].stalls)
        free_s += gw_unbooked_s(diagnosis, position, GW_IN_GAPS);
    if (free_s < lost_s / 2)
        return false;
    double left_s = lost_s - gw_book(diagnosis, finding, position, GW_BETWEEN_KERNELS, lost_s);
    left_s -= gw_book(diagnosis, finding, position, GW_WHILE_BUSY, fmin(left_s, seeming_s));
    left_s -= gw_book(diagnosis, finding, position, GW_IN_GAPS, left_s);
    outside_s = fmin(left_s, outside_s);
    finding->explains[position] = outside_s > 1e-9;
    gw_involve(diagnosis, finding, position,
               lost_s >= WARNING_SHARE * span_s ? GW_WARNING : GW_INFO, outside_s);
    return true;
}

static const char *why_untraced(const gw_timeline *timeline)
{
    if (timeline->source == GW_SOURCE_TRACE)
        return "the file has no kernels or copies";
    if (timeline->traces.problem[0])
        return "--trace stepped aside";
    return timeline->traces.asked ? "no GPU work was traced" : "needs --trace";
}

static const char *decide(const gw_diagnosis *diagnosis, gw_finding *finding, cause which)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_trace_view view, worst = {0};
    double worst_s = 0;
    bool traced = false;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!gw_view_trace(timeline, i, &view))
            continue;
        traced = true;
        double lost_s = which.lost_s(diagnosis, &view);
        /* A short burst says little of a long job. */
        double whole_s =
            timeline->source == GW_SOURCE_TRACE ? span_s(&view) : diagnosis->uses[i].span_s;
        if (lost_s > 0 && !diagnosis->uses[i].crowded &&
            gw_charge_idle(diagnosis, finding, i, lost_s, fmax(span_s(&view), whole_s / 2)) &&
            lost_s > worst_s) {
            worst = view;
            worst_s = lost_s;
        }
    }
    if (!traced)
        return why_untraced(timeline);
    if (worst.trace) {
        finding->share = worst_s / span_s(&worst);
        gw_add_span(finding, worst.trace->from_s, worst.trace->to_s);
        which.describe(diagnosis, &worst, finding);
    }
    return !worst.trace && timeline->traces.problem[0] ? why_untraced(timeline) : NULL;
}

/* Loading a model and saving it are single bouts, each longer than those of the steps. */
static double repeated_bouts_s(const gw_trace_sums *sums)
{
    uint64_t as_long = 0, ns = 0;
    for (size_t i = GW_LENGTH_CLASSES; i-- > 0;) {
        as_long += sums->copy_bouts[i].count;
        ns += as_long >= FEWEST_BOUTS ? sums->copy_bouts[i].ns : 0;
    }
    return gw_ns_to_s(ns);
}

static double lost_to_copies_s(const gw_diagnosis *diagnosis, const gw_trace_view *view)
{
    const gw_trace_sums *sums = &view->sums;
    double lost_s =
        between_s(sums, GW_DEVICE_WORKED, GW_DATA_MOVED) + gw_ns_to_s(sums->copy_gaps.ns);
    /* Loading a model is start-up. A GPU that runs no kernel is not waiting for its copies. */
    double recurring_s = lost_s - gw_ns_to_s(sums->opening_copy_ns);
    if (view->busy_s <= 0)
        return 0;
    if (diagnosis->timeline->source == GW_SOURCE_TRACE &&
        lost_s >= ONE_WAY_COPY_SHARE * span_s(view))
        return lost_s;
    /* Where kernels are too little to end a bout, copying is what the job does. */
    if (recurring_s < GW_BOUT_RATIO * view->busy_s)
        recurring_s = fmin(recurring_s, repeated_bouts_s(sums));
    if (recurring_s < COPY_SHARE * fed_s(view))
        return 0;
    return diagnosis->timeline->source == GW_SOURCE_TRACE ? lost_s : recurring_s;
}

static void describe_copies(const gw_diagnosis *diagnosis, const gw_trace_view *view,
                            gw_finding *finding)
{
    static const char *const ways[GW_DIRECTION_COUNT] = {
        [GW_TO_DEVICE] = "To the GPU", [GW_TO_HOST] = "To the host", [GW_TO_PEER] = "Between GPUs"};
    const gw_trace_sums *sums = &view->sums;
    gw_summarise(finding, "%s waited for copies %.0f%% of the time, and ran kernels %.0f%%",
                 gw_subject(diagnosis, finding).text, 100 * finding->share,
                 100 * view->busy_s / span_s(view));
    uint64_t pageable_ns = 0, all_ns = 0;
    for (gw_direction direction = 0; direction < GW_DIRECTION_COUNT; direction++) {
        gw_copies all = gw_trace_copies(sums, direction);
        if (!ways[direction] || gw_ns_to_s(all.ns) < 0.01 * span_s(view))
            continue;
        all_ns += all.ns;
        pageable_ns += sums->copies[direction][GW_PAGEABLE].ns;
        gw_evidence(finding, "%s: %s in %llu cop%s, at %.1f GB/s.", ways[direction],
                    gw_byte_size(all.bytes).text, (unsigned long long)all.count,
                    all.count == 1 ? "y" : "ies", (double)all.bytes / (double)all.ns);
    }

    if (pageable_ns > all_ns / 2) {
        gw_evidence(finding, "Most of that is pageable memory, which the driver copies twice and "
                             "cannot overlap with kernels.");
        GW_COPY(finding->fix, "Use pinned memory (pin_memory=True with non_blocking=True, or "
                              "cudaMallocHost), and copy on a second stream while kernels run. ");
    } else {
        GW_COPY(finding->fix, "Copy the next batch on a second stream while kernels run. ");
    }
    GW_APPENDF(finding->fix,
               "Keep data on the GPU between steps, and send it in its smallest type.");
}

const char *gw_rule_transfer_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    return decide(diagnosis, finding, (cause){lost_to_copies_s, describe_copies});
}

/* The short gaps, divided between their two causes. */
typedef struct {
    double sync_s, launch_s;
} short_gaps;

/* Work, and the gaps under a millisecond that are no wait's. Longer ones are the host's own. */
static double stepping_s(const gw_trace_sums *sums)
{
    double short_s = gw_ns_to_s(sums->gaps[0].ns + sums->gaps[1].ns + sums->gaps[2].ns);
    return gw_ns_to_s(sums->layer_ns[GW_ANYTHING_RAN]) +
           fmax(short_s - gw_ns_to_s(sums->sync_gaps.ns), gw_ns_to_s(sums->launch_gaps.ns));
}

static short_gaps divide_gaps(const gw_trace_view *view)
{
    const gw_trace_sums *sums = &view->sums;
    uint64_t stops = sums->sync_gaps.count;
    short_gaps lost = {0};
    if (stops >= FEWEST_STOPS)
        lost.sync_s = gw_ns_to_s(sums->sync_gaps.ns) +
                      (sums->read_backs ? between_s(sums, GW_DATA_MOVED, GW_ANYTHING_RAN) : 0);
    if (sums->launch_gaps.count >= FEWEST_LAUNCHES)
        lost.launch_s = gw_ns_to_s(sums->launch_gaps.ns);
    if (stops >= FEWEST_STOPS && (double)sums->kernels <= KERNELS_PER_FREQUENT_STOP * (double)stops)
        lost = (short_gaps){.sync_s = lost.sync_s + lost.launch_s};
    /* Where the host takes far longer than the GPU, letting it run ahead gains little. */
    double idle_s = fed_s(view) - gw_ns_to_s(sums->layer_ns[GW_DATA_MOVED]) -
                    gw_ns_to_s(view->trace->loader_idle_ns);
    if (gw_ns_to_s(sums->sync_gaps.ns) >= SLOW_HOST_S * (double)stops && lost.sync_s < idle_s / 2)
        lost.sync_s = 0;
    double brisk_s = fmin(fed_s(view), stepping_s(sums) + lost.sync_s);
    if (lost.sync_s + lost.launch_s < SHORT_GAP_SHARE * brisk_s)
        return (short_gaps){0};
    double *lesser_s = lost.sync_s < lost.launch_s ? &lost.sync_s : &lost.launch_s;
    if (*lesser_s < SECOND_CAUSE_SHARE * brisk_s)
        *lesser_s = 0;
    return lost;
}

static double lost_to_waits_s(const gw_diagnosis *diagnosis, const gw_trace_view *view)
{
    (void)diagnosis;
    return divide_gaps(view).sync_s;
}

static void describe_waits(const gw_diagnosis *diagnosis, const gw_trace_view *view,
                           gw_finding *finding)
{
    const gw_trace_sums *sums = &view->sums;
    double stops = (double)sums->sync_gaps.count, kernels = (double)sums->kernels / stops;
    finding->period_s = fed_s(view) / stops;
    gw_summarise(finding, "the host waits for %s every %s, and each wait empties its queue",
                 gw_subject(diagnosis, finding).text, gw_short_time(finding->period_s).text);
    gw_evidence(finding,
                "The GPU ran dry after %.0f waits, one for every %.*f kernels. That took %.0f%% of "
                "the time; a kernel takes %s.",
                stops, kernels < 10, kernels, 100 * finding->share,
                gw_short_time(view->mean_kernel_s).text);
    if ((double)sums->read_backs >= stops / 2) {
        gw_evidence(finding, "It read a small result back to the host %llu times.",
                    (unsigned long long)sums->read_backs);
        GW_COPY(finding->fix,
                "Keep results on the GPU and read them back every so many steps. Look for .item(), "
                ".cpu(), print or `if` on a tensor (torch.cuda.set_sync_debug_mode(\"warn\") finds "
                "them), or a cudaMemcpy in the loop.");
    } else {
        GW_COPY(finding->fix,
                "Take the synchronisation out of the loop (torch.cuda.synchronize, "
                "cudaDeviceSynchronize, CUDA_LAUNCH_BLOCKING=1), so that the host can queue the "
                "next work while the GPU runs.");
    }
}

const char *gw_rule_sync_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    return decide(diagnosis, finding, (cause){lost_to_waits_s, describe_waits});
}

static double lost_to_launches_s(const gw_diagnosis *diagnosis, const gw_trace_view *view)
{
    (void)diagnosis;
    return divide_gaps(view).launch_s;
}

static void describe_launches(const gw_diagnosis *diagnosis, const gw_trace_view *view,
                              gw_finding *finding)
{
    const gw_trace_sums *sums = &view->sums;
    const gw_tally *gaps = &sums->launch_gaps;
    gw_summarise(finding, "kernels on %s take %s each, and it waits %s for the next launch",
                 gw_subject(diagnosis, finding).text, gw_short_time(view->mean_kernel_s).text,
                 gw_short_time(gw_ns_to_s(gaps->ns) / (double)gaps->count).text);
    gw_evidence(finding,
                "%llu such gaps between %llu kernels took %.0f%% of the time. The host was not "
                "waiting for the GPU in them.",
                (unsigned long long)gaps->count, (unsigned long long)sums->kernels,
                100 * finding->share);
    if (diagnosis->timeline->source == GW_SOURCE_TRACE)
        gw_evidence(finding, "A profiler slows each launch, so the share is lower without it.");
    GW_COPY(finding->fix, "Launch fewer, larger kernels: use a larger batch, fuse them "
                          "(torch.compile, a fused optimizer), or replay them as a CUDA graph "
                          "(torch.compile(mode=\"reduce-overhead\")).");
}

const char *gw_rule_launch_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    return decide(diagnosis, finding, (cause){lost_to_launches_s, describe_launches});
}

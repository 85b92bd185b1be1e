/* Findings that have a rule of their own, and that a trace decides better. */
#include "diagnose/trace_rules.h"

#include <math.h>
#include <string.h>

/* PyTorch's TensorBoard plugin advises at 5% of a step in the loader, hidden by GPU work or not. */
static const double LOADER_SHARE = 0.1;
/* Busy for most of the time, on at most this share of the SMs. */
static const double BUSY_SHARE = 0.5, SMALL_FILL = 0.3;
/* Worth a change of precision, and hardly any use of tensor cores so far. */
static const double FP32_SHARE = 0.25, TENSOR_SHARE = 0.05;
static const int FIRST_TENSOR_CAPABILITY = 70;
/* Creating a tensor runs a kernel or two, and a scalar goes to any GPU. */
static const double STRAY_KERNEL_SHARE = 0.01, STRAY_TIME_SHARE = 0.1, STRAY_DATA_SHARE = 0.1;

static bool is_file(const gw_diagnosis *diagnosis)
{
    return diagnosis->timeline->source == GW_SOURCE_TRACE;
}

static void describe_loader(const gw_diagnosis *diagnosis, const gw_trace_view *view,
                            gw_finding *finding)
{
    const gw_traces *traces = &diagnosis->timeline->traces;
    double call_s = gw_ns_to_s(traces->loader.ns) / (double)traces->loader.count;
    finding->share = gw_ns_to_s(view->trace->loader_idle_ns) / view->window_s;
    gw_summarise(finding, "%s stood idle for %.0f%% of the time while the DataLoader made a batch",
                 gw_subject(diagnosis, finding).text, 100 * finding->share);
    if (traces->steps.count)
        gw_evidence(finding, "A batch takes %s, and a step %s.", gw_short_time(call_s).text,
                    gw_short_time(gw_ns_to_s(traces->steps.ns) / (double)traces->steps.count).text);
    else
        gw_evidence(finding, "A batch takes %s.", gw_short_time(call_s).text);
    if (traces->loader_has_workers) {
        gw_evidence(finding, "Its workers do not keep up. A trace does not show whether they lack "
                             "CPU or wait for storage; `gpuwhy run` does.");
        GW_COPY(finding->fix, "Raise num_workers, with a CPU core for each, or make loading "
                              "cheaper: decode and resize ahead of time, or augment on the GPU.");
    } else {
        gw_evidence(finding, "It has no workers, so it runs in the thread that feeds the GPU.");
        GW_COPY(finding->fix, "Give the DataLoader workers: num_workers=4 or more, with a CPU core "
                              "for each, and pin_memory=True.");
    }
}

static bool decide_input(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    const gw_traces *traces = &diagnosis->timeline->traces;
    if (!is_file(diagnosis))
        return false;
    if (!traces->loader.count) {
        *reason = "the trace has no DataLoader spans";
        return true;
    }
    gw_trace_view view, worst = {0};
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        if (!gw_view_trace(diagnosis->timeline, i, &view) || view.busy_s <= 0)
            continue;
        double idle_s = gw_ns_to_s(view.trace->loader_idle_ns);
        /* The first batch also waits for the workers to start. */
        double first_s = traces->loader_has_workers && traces->loader.count > 1
                             ? gw_ns_to_s(view.trace->first_loader_idle_ns)
                             : 0;
        if (idle_s - first_s >= LOADER_SHARE * (view.window_s - first_s) &&
            gw_charge_idle(diagnosis, finding, i, idle_s, view.window_s) &&
            (!worst.trace || view.trace->loader_idle_ns > worst.trace->loader_idle_ns))
            worst = view;
    }
    if (worst.trace)
        describe_loader(diagnosis, &worst, finding);
    return true;
}

static void describe_grids(const gw_diagnosis *diagnosis, const gw_trace_view *view,
                           gw_finding *finding)
{
    gw_summarise(finding, "%s is busy, but its kernels' grids can fill only %.0f%% of the SMs",
                 gw_subject(diagnosis, finding).text, fmax(100 * finding->share, 1));
    gw_evidence(finding,
                "Kernels ran for %.0f%% of the time, and a block runs on one of the %d SMs. This "
                "is an estimate from above: a block need not keep its SM busy.",
                100 * view->busy_s / view->window_s, view->trace->sm_count);
    const gw_kernel *top;
    if (gw_kernels_top(&view->trace->kernels, &top, 1) && top->totals.sized_ns)
        gw_evidence(finding, "Most time goes to %s, with blocks for %.0f of them.", top->name,
                    view->trace->sm_count * (double)top->totals.filled_ns /
                        (double)top->totals.sized_ns);
    GW_COPY(finding->fix,
            "Give each launch more blocks: use a larger batch or problem, or run "
            "independent work on several streams. Otherwise share the GPU (MPS, MIG).");
}

static bool decide_grids(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    (void)reason;
    gw_trace_view view, worst = {0};
    bool settled = true;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        double fill;
        if (!gw_view_trace(diagnosis->timeline, i, &view) || !gw_trace_fill(view.trace, &fill)) {
            settled &= !gw_is_ours(use) || !use->works;
            continue;
        }
        /* Large grids prove less than a measurement, and a measurement can overrule small ones. */
        const gw_stat *active = &use->gpu->stats[GW_SM_ACTIVE_PCT];
        settled &= !active->count;
        double busy_s =
            fmin(view.busy_s, view.kernel_s) - gw_ns_to_s(view.trace->classes[GW_COLLECTIVE].ns);
        double active_s = active->count ? gw_stat_mean(active) / 100 * use->gpu->observed_s : 0;
        double span_s = fmax(view.trace->to_s - view.trace->from_s, use->span_s / 2);
        if (fill > SMALL_FILL || busy_s < BUSY_SHARE * span_s || active_s > 0.5 * view.busy_s ||
            (!use->unmeasured && gw_unbooked_s(diagnosis, i, GW_WHILE_BUSY) < busy_s / 2))
            continue;
        gw_involve(diagnosis, finding, i, GW_WARNING, 0);
        gw_book(diagnosis, finding, i, GW_WHILE_BUSY, busy_s * (1 - fill));
        if (!worst.trace || fill < finding->share) {
            worst = view;
            finding->share = fill;
        }
    }
    if (worst.trace)
        describe_grids(diagnosis, &worst, finding);
    return worst.trace || settled;
}

static bool has_tensor_cores(const gw_gpu_names *names)
{
    /* The smallest Turing chips have the capability, but not the cores. */
    static const char *const without[] = {"GTX 16", " MX",    " T400",  " T500", " T550",
                                          " T600",  " T1000", " T1200", " T2000"};
    for (size_t i = 0; i < GW_COUNT(without); i++)
        if (strstr(names->name, without[i]))
            return false;
    return names->capability >= FIRST_TENSOR_CAPABILITY;
}

static void describe_precision(const gw_diagnosis *diagnosis, size_t position, gw_finding *finding)
{
    gw_summarise(finding,
                 "%s spends %.0f%% of its kernel time on FP32 products, without tensor cores",
                 gw_subject(diagnosis, finding).text, 100 * finding->share);
    gw_evidence(finding, "That goes by the names of cuBLAS's and cuDNN's kernels.");
    GW_COPY(finding->fix, "Where the precision will do, use mixed precision (torch.autocast)");
    GW_APPENDF(finding->fix, diagnosis->timeline->gpus[position]->names.capability >= 80
                                 ? ", or allow TF32: torch.set_float32_matmul_precision(\"high\")."
                                 : ".");
}

static bool decide_precision(const gw_diagnosis *diagnosis, gw_finding *finding,
                             const char **reason)
{
    gw_trace_view view;
    size_t worst = 0;
    bool settled = true;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!gw_view_trace(diagnosis->timeline, i, &view) || view.kernel_s <= 0) {
            settled &= !gw_is_ours(use) || !use->works;
            continue;
        }
        const gw_stat *measured = &use->gpu->stats[GW_TENSOR_PCT];
        double fp32 = gw_ns_to_s(view.trace->classes[GW_FP32_MATMUL].ns) / view.kernel_s;
        double tensor = gw_ns_to_s(view.trace->classes[GW_TENSOR_KERNEL].ns) / view.kernel_s;
        settled &= !measured->count;
        if (fp32 < FP32_SHARE || tensor >= TENSOR_SHARE ||
            (measured->count && gw_stat_mean(measured) >= 100 * TENSOR_SHARE) ||
            fp32 * view.busy_s < TENSOR_SHARE * view.window_s)
            continue;
        if (!use->gpu->names.capability)
            *reason = "it is not known whether the GPU has tensor cores";
        if (!has_tensor_cores(&use->gpu->names))
            continue;
        gw_involve(diagnosis, finding, i, GW_INFO, 0);
        worst = fp32 > finding->share ? i : worst;
        finding->share = fmax(finding->share, fp32);
    }
    if (finding->share > 0)
        describe_precision(diagnosis, worst, finding);
    return finding->share > 0 || settled;
}

/* A process's part of one GPU's trace. */
typedef struct {
    size_t position;
    const gw_gpu_trace *trace;
    const gw_traced_process *process;
} presence;

static presence busiest_gpu_of(const gw_timeline *timeline, int pid)
{
    presence best = {0};
    gw_trace_view view;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        for (size_t p = 0; gw_view_trace(timeline, i, &view) && p < view.trace->process_count;
             p++) {
            const gw_traced_process *process = &view.trace->processes[p];
            if (process->pid == pid && (!best.process || process->kernels > best.process->kernels))
                best = (presence){i, view.trace, process};
        }
    }
    return best;
}

static gw_phrase place_of(const gw_timeline *timeline, const presence *on)
{
    const gw_gpu_names *names = &timeline->gpus[on->position]->names;
    gw_phrase label = gw_gpu_label(timeline, on->position);
    if (!on->process->ordinal.known)
        return label;
    gw_phrase ordinal = gw_phrasef("cuda:%d", on->process->ordinal.value);
    bool named = names->index.known || !timeline->traces.ordinals[on->position].known;
    return named ? gw_phrasef("%s (%s)", label.text, ordinal.text) : ordinal;
}

static bool is_split(const gw_diagnosis *diagnosis, gw_finding *finding, const presence *data)
{
    const gw_timeline *timeline = diagnosis->timeline;
    presence work = busiest_gpu_of(timeline, data->process->pid);
    const gw_trace_sums *there = &data->trace->sums;
    double bytes = (double)data->process->bytes_to_device;
    if (!work.process || !work.process->kernels || bytes < GW_SMALL_COPY_BYTES ||
        (double)(there->kernels + there->graphs) >
            STRAY_KERNEL_SHARE * (double)work.process->kernels ||
        (double)there->layer_ns[GW_KERNELS_RAN] >
            STRAY_TIME_SHARE * (double)work.trace->sums.layer_ns[GW_KERNELS_RAN] ||
        (double)work.process->bytes_to_device > STRAY_DATA_SHARE * bytes)
        return false;
    gw_involve(diagnosis, finding, work.position, GW_WARNING, 0);
    gw_involve_idle(diagnosis, finding, data->position);
    gw_summarise(finding, "its data goes to %s, but its kernels run on %s",
                 place_of(timeline, data).text, place_of(timeline, &work).text);
    gw_evidence(finding,
                "%s copied %s to the first and ran %llu kernels there; to the second it copied %s, "
                "and ran %llu.",
                data->process->pid ? gw_phrasef("PID %d", data->process->pid).text : "It",
                gw_byte_size(data->process->bytes_to_device).text,
                (unsigned long long)data->process->kernels,
                gw_byte_size(work.process->bytes_to_device).text,
                (unsigned long long)work.process->kernels);
    GW_COPY(finding->fix, "Choose the GPU once, before any other CUDA call and in every thread "
                          "(torch.cuda.set_device, cudaSetDevice), or show the job only that GPU.");
    return true;
}

static bool decide_placement(const gw_diagnosis *diagnosis, gw_finding *finding,
                             const char **reason)
{
    (void)reason;
    const gw_timeline *timeline = diagnosis->timeline;
    gw_trace_view view;
    /* What the user expects is a firmer check still, and a part of a trace may be only set-up. */
    if (timeline->expected[0] || timeline->traces.problem[0])
        return false;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        for (size_t p = 0; gw_view_trace(timeline, i, &view) && p < view.trace->process_count; p++)
            if (is_split(diagnosis, finding, &(presence){i, view.trace, &view.trace->processes[p]}))
                return true;
    return false;
}

/* A file's kernels are use, however few. */
static bool rule_out_for_file(const gw_diagnosis *diagnosis, gw_finding *finding,
                              const char **reason)
{
    (void)finding, (void)reason;
    return is_file(diagnosis);
}

/* Kernels can be so short that the driver reads 0%, and the time between them has its cause. */
static bool yield_idle_gpus(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    (void)finding, (void)reason;
    bool any = false;
    for (size_t gpu = 0; gpu < diagnosis->timeline->gpu_count; gpu++) {
        const gw_use *use = &diagnosis->uses[gpu];
        bool explained = false;
        for (size_t i = 0; i < diagnosis->finding_count; i++)
            explained |=
                !diagnosis->findings[i].of_identity && diagnosis->findings[i].explains[gpu];
        if (use->long_pause || (use->idle && !explained))
            return false;
        any |= use->idle;
    }
    return any || is_file(diagnosis);
}

/* A file shows the host too little to say more of the idle time than its causes have. */
static bool yield_to_cause(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    (void)reason;
    bool is_low_use = strcmp(finding->id, "low-utilization") == 0;
    for (size_t i = 0; is_file(diagnosis) && i < diagnosis->finding_count; i++) {
        const gw_finding *cause = &diagnosis->findings[i];
        for (size_t gpu = 0; !cause->of_identity && gpu < diagnosis->timeline->gpu_count; gpu++)
            if (cause->explains[gpu] || (is_low_use && cause->severity > GW_INFO &&
                                         cause->booked_s[gpu][GW_BETWEEN_KERNELS] > 0))
                return true;
    }
    return false;
}

/* A GPU that got only the data is already named. */
static bool yield_to_placement(const gw_diagnosis *diagnosis, gw_finding *finding,
                               const char **reason)
{
    (void)finding, (void)reason;
    for (size_t i = 0; is_file(diagnosis) && i < diagnosis->finding_count; i++)
        if (strcmp(diagnosis->findings[i].id, "wrong-gpu") == 0)
            return true;
    return false;
}

bool gw_decide_from_trace(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    static const struct {
        const char *id;
        gw_witness *decide;
    } witnesses[] = {
        {"input-cpu", decide_input},           {"small-kernels", decide_grids},
        {"no-tensor-cores", decide_precision}, {"wrong-gpu", decide_placement},
        {"never-used", rule_out_for_file},     {"idle-holding-memory", yield_idle_gpus},
        {"low-utilization", yield_to_cause},   {"slow-start", yield_to_cause},
        {"idle-tail", yield_to_cause},         {"unused-gpus", yield_to_placement},
    };
    if (!diagnosis->timeline->traces.gpu_count || diagnosis->too_short)
        return false;
    for (size_t i = 0; i < GW_COUNT(witnesses); i++)
        if (strcmp(witnesses[i].id, finding->id) == 0)
            return witnesses[i].decide(diagnosis, finding, reason);
    return false;
}

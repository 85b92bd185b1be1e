/* The GPU waits for the host: for its loaders, cores, files, or the thread that feeds it. */
#include "diagnose/knobs.h"
#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

/* Shares of the time from first work to last. Recurring gaps warn as early as `stalls` does. A
 * steady loss must be larger, since good training jobs idle a tenth of the time between kernels. */
static const double INFO_SHARE = 0.12, WARN_SHARE = 0.25, GAPS_WARN_SHARE = 0.15;
static const double FEEDING_INFO_SHARE = 0.2, FEEDING_WARN_SHARE = 0.3;
static const double CHECKPOINT_INFO_SHARE = 0.08, LONE_GAP_WARN_SHARE = 1.0 / 3;
static const double NOTABLE_PRESSURE_PCT = 10, NOTABLE_FAULTS_S = 50;
static const double SMALL_MEMORY_SHARE = 0.5;

/* The GPU that lost most to one state of the host. */
typedef struct {
    const gw_use *use;
    const gw_idleness_entry *entry;
    const gw_host_sums *host;
    double share;
} worst_hit;

/* A GPU that only flickers counts as idle; but if that recurs, it may be starved. */
static bool can_wait_for(const gw_use *use, gw_host_state state)
{
    bool starved = use->idle && use->stalls && use->stall_count >= 3 && state != GW_HOST_FEEDING;
    return (use->works || starved) && !use->crowded && !use->glimpsed;
}

static bool severity_of(gw_host_state state, const gw_idleness_entry *entry, double share,
                        double gap_share, gw_severity *severity)
{
    bool feeding = state == GW_HOST_FEEDING;
    double warn = entry->gap_count == 1 && gap_share > share / 2 ? LONE_GAP_WARN_SHARE
                  : feeding                                      ? FEEDING_WARN_SHARE
                                                                 : WARN_SHARE;
    bool recurs = entry->gap_count >= 3 && gap_share >= GAPS_WARN_SHARE;
    *severity = recurs || share >= warn ? GW_WARNING : GW_INFO;
    return recurs || share >= (feeding                    ? FEEDING_INFO_SHARE
                               : state == GW_HOST_WRITING ? CHECKPOINT_INFO_SHARE
                                                          : INFO_SHARE);
}

static void add_spans(gw_finding *finding, const worst_hit *hit, gw_host_state state)
{
    const gw_rhythm *rhythm = hit->use->rhythm;
    for (size_t i = 0; hit->entry->gap_idle_s > hit->entry->work_idle_s && i < rhythm->kept_count;
         i++)
        if (rhythm->kept[i].host_state == state)
            gw_add_span(finding, rhythm->kept[i].from_s, rhythm->kept[i].to_s);
    if (!finding->span_count)
        gw_add_span(finding, hit->entry->from_s, hit->entry->to_s);
}

static worst_hit take(const gw_diagnosis *diagnosis, gw_finding *finding, gw_host_state state)
{
    worst_hit worst = {0};
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (!can_wait_for(use, state))
            continue;
        const gw_idleness_entry *entry = &use->idleness.entries[state];
        /* One long pause is another phase of the job, unless files explain it. */
        bool other_phase = use->long_pause && state != GW_HOST_WRITING && state != GW_HOST_READING;
        double gaps_s =
            other_phase ? 0 : fmin(entry->gap_idle_s, gw_unbooked_s(diagnosis, i, GW_IN_GAPS));
        double work_s = fmin(entry->work_idle_s, gw_unbooked_s(diagnosis, i, GW_BETWEEN_KERNELS));
        double share = (gaps_s + work_s) / gw_paced_s(use);
        gw_severity severity;
        if (!severity_of(state, entry, share, gaps_s / gw_paced_s(use), &severity) ||
            (use->idle && share < 0.5))
            continue;
        gw_involve(diagnosis, finding, i, severity, 0);
        gw_book(diagnosis, finding, i, GW_IN_GAPS, gaps_s);
        gw_book(diagnosis, finding, i, GW_BETWEEN_KERNELS, work_s);
        finding->explains[i] = use->idle;
        if (share > worst.share)
            worst = (worst_hit){use, entry, &entry->host, share};
    }
    if (!worst.use)
        return worst;
    finding->share = worst.share;
    if (worst.entry->gap_count > 1)
        finding->period_s = (worst.entry->last_gap_s - worst.entry->first_gap_s) /
                            (double)(worst.entry->gap_count - 1);
    add_spans(finding, &worst, state);
    return worst;
}

const char *gw_why_no_host(const gw_diagnosis *diagnosis, gw_metric needed)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_host_sums *host = &timeline->host_side.sums;
    if (timeline->source != GW_SOURCE_RUN)
        return "the data does not show the host's side";
    if (!gw_host_knows(host, GW_FEEDER_CORES))
        return "the host's side was not recorded";
    const char *reason = gw_why_no_pace(diagnosis);
    if (reason || gw_host_knows(host, needed) || !gw_any_works(diagnosis))
        return reason;
    if (needed == GW_QUEUED_CORES)
        return "this kernel keeps no run-queue figures";
    return needed == GW_THREAD_CORES ? "it is not known which process feeds the GPU"
                                     : "the job's /proc/PID/io cannot be read";
}

static const gw_host *host_side_of(const gw_diagnosis *diagnosis, const worst_hit *hit)
{
    return gw_host_side_of(diagnosis->timeline, (size_t)(hit->use - diagnosis->uses));
}

static gw_phrase cores_text(double cores)
{
    return gw_phrasef("%.*f CPU core%s", fabs(cores - round(cores)) < 0.05 ? 0 : 1, cores,
                      fabs(cores - 1) < 0.05 ? "" : "s");
}

static double loaders_of(const gw_host_sums *host)
{
    return round(gw_host_mean(host, GW_LOADER_COUNT));
}

static void state_loss(const gw_diagnosis *diagnosis, gw_finding *finding, const worst_hit *hit)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_phrase gpu = gw_gpu_label(timeline, (size_t)(hit->use - diagnosis->uses));
    const gw_idleness_entry *entry = hit->entry;
    if (entry->gap_count > 1 && entry->gap_idle_s > entry->work_idle_s)
        gw_evidence(finding,
                    "That cost %s %.0f%% of the time from its first work to its last, in %zu gaps "
                    "of about %s.",
                    gpu.text, 100 * hit->share, entry->gap_count,
                    gw_seconds(entry->gap_length_s / (double)entry->gap_count).text);
    else
        gw_evidence(finding, "That cost %s %.0f%% of the time from its first work to its last.",
                    gpu.text, 100 * hit->share);
}

static void add_pressure(gw_finding *finding, const gw_host_sums *host, gw_metric metric,
                         const char *what)
{
    if (gw_host_mean(host, metric) >= NOTABLE_PRESSURE_PCT)
        gw_evidence(finding, "The kernel's %s pressure was %.0f%%.", what,
                    gw_host_mean(host, metric));
}

static void add_file(gw_finding *finding, const gw_storage *file, const char *verb)
{
    if (file->path[0])
        gw_evidence(finding, "One file that it %s was %s%s%s.", verb, file->path,
                    file->file_system[0] ? ", on " : "", file->file_system);
}

static bool is_remote(const gw_storage *file)
{
    static const char *const kinds[] = {"nfs", "lustre", "gpfs",  "beegfs", "ceph",     "cifs",
                                        "smb", "wekafs", "panfs", "9p",     "virtiofs", "fuse."};
    for (size_t i = 0; i < GW_COUNT(kinds); i++)
        if (gw_starts_with(file->file_system, kinds[i]))
            return true;
    return false;
}

static void ask_for_cores(const gw_diagnosis *diagnosis, gw_finding *finding, double cores)
{
    gw_phrase knob = gw_scheduler_knob(diagnosis, GW_ASK_CORES, (int)ceil(cores));
    if (knob.text[0])
        GW_APPENDF(finding->fix, "Ask for more cores (%s).", knob.text);
    else
        GW_APPENDF(
            finding->fix,
            "Give it about %.0f cores (widen taskset, --cpuset-cpus or mpirun's --bind-to, or use "
            "a larger machine).",
            ceil(cores));
}

/* What the loaders would need to keep the GPU fed, and a core for the feeder. */
static double cores_needed(const worst_hit *hit)
{
    double running =
        gw_host_mean(hit->host, GW_LOADER_CORES) + gw_host_mean(hit->host, GW_FEEDER_CORES);
    return fmax(running / fmax(1 - hit->share, 0.1), gw_usable_cores(hit->host)) + 1;
}

const char *gw_rule_checkpoint(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    worst_hit hit = take(diagnosis, finding, GW_HOST_WRITING);
    if (!hit.use)
        return gw_why_no_host(diagnosis, GW_WRITTEN_MIB_S);
    const gw_storage *file = &host_side_of(diagnosis, &hit)->written;
    gw_summarise(finding, "%s waited while the job wrote files",
                 gw_subject(diagnosis, finding).text);
    if (finding->period_s > 0)
        GW_APPENDF(finding->summary, ", about every %s", gw_seconds(finding->period_s).text);
    gw_evidence(finding, "While the GPU waited, the job wrote %s at %s/s.",
                gw_mib(gw_host_total(hit.host, GW_WRITTEN_MIB_S)).text,
                gw_mib(gw_host_mean(hit.host, GW_WRITTEN_MIB_S)).text);
    add_file(finding, file, "wrote");
    state_loss(diagnosis, finding, &hit);
    if (gw_mostly_waits_on(hit.use, GW_HOST_WRITING) &&
        gw_book_waiting_ranks(diagnosis, finding, (size_t)(hit.use - diagnosis->uses)) > 0)
        gw_evidence(finding, "The other ranks waited for it, which reads as busy.");
    GW_APPENDF(finding->fix, "Save less often, or in the background (%s).",
               gw_framework_knob(diagnosis, GW_KNOB_ASYNC_SAVE));
    if (is_remote(file))
        GW_APPENDF(finding->fix, " Or write to %s first.", gw_local_disk(diagnosis));
    return NULL;
}

const char *gw_rule_too_few_cores(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    worst_hit hit = take(diagnosis, finding, GW_HOST_SHORT_OF_CORES);
    if (!hit.use)
        return gw_why_no_host(diagnosis, GW_QUEUED_CORES);
    double running =
        gw_host_mean(hit.host, GW_LOADER_CORES) + gw_host_mean(hit.host, GW_FEEDER_CORES);
    double queued = gw_host_mean(hit.host, GW_QUEUED_CORES), usable = gw_usable_cores(hit.host);
    double throttled_pct = gw_host_mean(hit.host, GW_THROTTLED_PCT), loaders = loaders_of(hit.host);
    bool by_quota = throttled_pct >= NOTABLE_PRESSURE_PCT,
         by_others = !by_quota && running < 0.6 * usable;
    if (by_others)
        gw_summarise(finding, "other processes crowd the job off its %s", cores_text(usable).text);
    else if (by_quota)
        gw_summarise(finding, "the job is held to a quota of %s",
                     cores_text(gw_host_mean(hit.host, GW_QUOTA_CORES)).text);
    else if (loaders > 1)
        gw_summarise(finding, "%.0f loaders share %s", loaders, cores_text(usable).text);
    else
        gw_summarise(finding, "the job's processes and threads share %s", cores_text(usable).text);
    if (queued > 0)
        gw_evidence(finding,
                    "While the GPU waited, the job ran on %s, and queued for one %.0f%% of the "
                    "time that it wanted to run.",
                    cores_text(running).text, 100 * queued / (running + queued));
    if (by_quota)
        gw_evidence(finding, "Its cgroup was stopped in %.0f%% of the quota's periods.",
                    throttled_pct);
    state_loss(diagnosis, finding, &hit);
    if (by_others)
        GW_COPY(finding->fix, "Find what else runs on those cores (top), and move it, or the job, "
                              "to cores of its own.");
    else
        ask_for_cores(diagnosis, finding,
                      fmin(cores_needed(&hit), fmax(running + queued, usable) + 1));
    GW_APPENDF(finding->fix, " Or make loading cheaper, by preprocessing once.");
    return NULL;
}

const char *gw_rule_input_io(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    worst_hit hit = take(diagnosis, finding, GW_HOST_READING);
    if (!hit.use)
        return gw_why_no_host(diagnosis, GW_BLOCKED_TASKS);
    const gw_storage *file = &host_side_of(diagnosis, &hit)->read;
    double blocked = gw_host_mean(hit.host, GW_BLOCKED_TASKS),
           read_mib_s = gw_host_mean(hit.host, GW_READ_MIB_S);
    gw_summarise(finding, "%s waited for data from storage%s", gw_subject(diagnosis, finding).text,
                 file->file_system[0] ? gw_phrasef(" (%s)", file->file_system).text : "");
    if (blocked > 0)
        gw_evidence(finding,
                    "While the GPU waited, on average %.1f of the job's processes or threads were "
                    "blocked on a file system.",
                    blocked);
    if (read_mib_s > 0)
        gw_evidence(finding, "It read %.1f MiB/s from storage then.", read_mib_s);
    add_file(finding, file, "read");
    if (gw_host_mean(hit.host, GW_MAJOR_FAULTS_S) >= NOTABLE_FAULTS_S)
        gw_evidence(finding, "It had %.0f major page faults a second: mapped files, or swap.",
                    gw_host_mean(hit.host, GW_MAJOR_FAULTS_S));
    add_pressure(finding, hit.host, GW_IO_PRESSURE_PCT, "I/O");
    add_pressure(finding, hit.host, GW_MEMORY_PRESSURE_PCT, "memory");
    state_loss(diagnosis, finding, &hit);
    GW_APPENDF(
        finding->fix,
        "Copy the data to %s, pack small files into large shards, and read further ahead (%s).",
        is_remote(file) || !file->path[0] ? gw_local_disk(diagnosis) : "a faster disk or /dev/shm",
        gw_framework_knob(diagnosis, GW_KNOB_PREFETCH));
    if (gw_host_mean(hit.host, GW_MEMORY_PRESSURE_PCT) >= NOTABLE_PRESSURE_PCT)
        GW_APPENDF(finding->fix, " More host memory would keep it cached.");
    return NULL;
}

const char *gw_rule_input_cpu(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    worst_hit hit = take(diagnosis, finding, GW_HOST_LOADING);
    if (!hit.use)
        return gw_why_no_host(diagnosis, GW_LOADER_LOAD);
    double loaders = fmax(loaders_of(hit.host), 1), usable = gw_usable_cores(hit.host);
    double needed = ceil(loaders / fmax(1 - hit.share, 0.1));
    gw_summarise(finding, "%.0f loader%s cannot keep up with %s", loaders, gw_plural(loaders),
                 gw_subject(diagnosis, finding).text);
    gw_evidence(finding,
                "While the GPU waited, the loader%s computed %.0f%% of the time, on %s in all.",
                gw_plural(loaders), 100 * gw_host_mean(hit.host, GW_LOADER_LOAD),
                cores_text(gw_host_mean(hit.host, GW_LOADER_CORES)).text);
    state_loss(diagnosis, finding, &hit);
    gw_explain_wait(diagnosis, finding, hit.entry->from_s, hit.entry->to_s);
    if (finding->wait && finding->wait->kind == GW_WAIT_PIPE &&
        gw_starts_with(finding->wait->text, "waits to write")) {
        finding->headline = "It waited for the process that takes its output.";
        gw_summarise(finding, "the process that takes the results cannot keep up with %s",
                     gw_subject(diagnosis, finding).text);
        GW_COPY(finding->fix, "Make that process faster, or run several of it.");
        return NULL;
    }
    if (finding->wait && finding->wait->kind == GW_WAIT_SLEEP)
        GW_COPY(finding->fix, "If the feeder does not poll for those processes' results, its own "
                              "sleep is the cause. ");
    GW_APPENDF(finding->fix,
               "Run about %.0f loaders (%s), or make loading cheaper: preprocess once, or decode "
               "on the GPU. ",
               needed, gw_framework_knob(diagnosis, GW_KNOB_WORKERS));
    if (needed + 1 > usable && usable <= loaders + 1)
        ask_for_cores(diagnosis, finding, needed + 1);
    else
        finding->fix[strlen(finding->fix) - 1] = '\0';
    return NULL;
}

const char *gw_rule_host_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    worst_hit hit = take(diagnosis, finding, GW_HOST_FEEDING);
    if (!hit.use)
        return gw_why_no_host(diagnosis, GW_THREAD_CORES);
    double capacity_mib = gw_capacity_mib(hit.use);
    const gw_stat *memory = &hit.use->activity->memory;
    gw_summarise(finding, "the thread that feeds %s is too busy to keep it fed",
                 gw_subject(diagnosis, finding).text);
    gw_evidence(
        finding,
        "That thread was running or ready to run %.0f%% of the time while the GPU was busy for "
        "%.0f%%, "
        "which is more "
        "than waiting by spinning explains.",
        100 * gw_host_mean(hit.host, GW_THREAD_CORES),
        100 * fmax(1 - (hit.entry->gap_idle_s + hit.entry->work_idle_s) / hit.host->length_s, 0));
    state_loss(diagnosis, finding, &hit);
    if (loaders_of(hit.host) == 0)
        GW_APPENDF(finding->fix, "If that thread also loads the data, move that out of it (%s). ",
                   gw_framework_knob(diagnosis, GW_KNOB_WORKERS));
    GW_APPENDF(finding->fix, "Give it less to do for each step: %s%s.",
               memory->count && memory->max < SMALL_MEMORY_SHARE * capacity_mib ? "a larger batch, "
                                                                                : "",
               gw_framework_knob(diagnosis, GW_KNOB_GRAPHS));
    if (diagnosis->timeline->job_traits & GW_TRAIT_PYTHON && !diagnosis->timeline->stacks.count)
        GW_APPENDF(finding->fix, " `--stacks` shows the line.");
    if (!diagnosis->timeline->traces.gpu_count)
        GW_APPENDF(finding->fix, " `--trace` shows its launches and copies.");
    return NULL;
}

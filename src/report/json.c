/* The report for programs. Keys are only ever added. */
#include "report/report.h"

#include "diagnose/roles.h"

#include <math.h>

json_t *gw_json_number(bool known, double value)
{
    if (!known || !isfinite(value))
        return json_null();
    double rounded = round(value * 1000) / 1000;
    return rounded == floor(rounded) && fabs(rounded) < 1e15 ? json_integer((json_int_t)rounded)
                                                             : json_real(rounded);
}

static json_t *mean(const gw_stat *stat)
{
    return stat->count ? gw_json_number(true, gw_stat_mean(stat)) : json_null();
}

static json_t *maximum(const gw_stat *stat)
{
    return gw_json_number(stat->count, stat->max);
}

static json_t *seconds(const gw_timeline *timeline, bool known, double value_s)
{
    return gw_json_number(known && !timeline->untimed && !timeline->snapshot, value_s);
}

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

static json_t *rank_json(int rank)
{
    return gw_json_number(rank != GW_NO_RANK, rank);
}

static json_t *job_share(const gw_use *use)
{
    static const char *const claims[] = {
        [GW_NOT_THE_JOBS] = "no",
        [GW_MAYBE_THE_JOBS] = "maybe",
        [GW_PROBABLY_THE_JOBS] = "probably",
        [GW_THE_JOBS] = "yes",
    };
    const gw_stretch *whole = &use->activity->whole;
    bool ours = gw_is_ours(use), timed = ours && !use->inseparable && whole->length_s > 0;
    return json_pack("{ss so so}", "used", claims[use->claim], "busy_pct",
                     gw_json_number(timed, timed ? 100 * whole->busy_s / whole->length_s : 0),
                     "memory_max_mib", ours ? maximum(&use->activity->memory) : json_null());
}

static const struct {
    const char *key;
    gw_metric metric;
} ACTIVITY[] = {
    {"sm_active_mean", GW_SM_ACTIVE_PCT},
    {"sm_occupancy_mean", GW_SM_OCCUPANCY_PCT},
    {"tensor_active_mean", GW_TENSOR_PCT},
    {"fp32_active_mean", GW_FP32_PCT},
    {"dram_active_mean", GW_DRAM_PCT},
    {"memory_util_mean", GW_MEMORY_UTIL_PCT},
    {"pcie_tx_mean_mib_s", GW_PCIE_TX_MIB_S},
    {"pcie_rx_mean_mib_s", GW_PCIE_RX_MIB_S},
    {"nvlink_tx_mean_mib_s", GW_NVLINK_TX_MIB_S},
    {"nvlink_rx_mean_mib_s", GW_NVLINK_RX_MIB_S},
};

static json_t *gpu_entry(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_gpu *gpu = timeline->gpus[position];
    const gw_gpu_names *names = &gpu->names;
    static const gw_stat no_figures[GW_METRIC_COUNT];
    const gw_stat *stats = timeline->snapshot ? no_figures : gpu->stats;
    const gw_allocation *allocation = &diagnosis->allocation;
    gw_ordinal ordinal = diagnosis->view.ordinals[position];
    bool apps = timeline->source == GW_SOURCE_APPS_LOG;
    json_t *entry = json_object();
    set(entry, "uuid", gw_json_text(names->uuid));
    set(entry, "name", gw_json_text(names->name));
    set(entry, "index", gw_json_number(names->index.known, names->index.value));
    set(entry, "minor", gw_json_number(names->minor.known, names->minor.value));
    set(entry, "pci_bus_id", gw_json_text(names->pci_bus_id));
    set(entry, "parent_uuid", gw_json_text(names->parent_uuid));
    set(entry, "cuda", gw_json_number(ordinal.known, ordinal.value));
    set(entry, "host", gw_json_text(names->host[0] ? names->host : timeline->host));
    set(entry, "rank", rank_json(gw_rank_of_gpu(diagnosis, position)));
    set(entry, "scheduler_name", gw_json_text(allocation->names[position]));
    set(entry, "allotted",
        allocation->placed ? json_boolean(allocation->allotted[position]) : json_null());
    set(entry, "samples",
        gw_json_number(!timeline->snapshot, (double)(apps ? gpu->process_rows : gpu->samples)));
    gw_stat util = timeline->snapshot ? (gw_stat){0} : gw_timeline_stated_util(timeline, position);
    set(entry, "util_mean", mean(&util));
    for (size_t i = 0; i < GW_COUNT(ACTIVITY); i++)
        set(entry, ACTIVITY[i].key, mean(&stats[ACTIVITY[i].metric]));
    double energy_wh = gw_energy_wh(&gpu->effort, gpu->observed_s);
    set(entry, "energy_wh", seconds(timeline, energy_wh >= 0, energy_wh));
    set(entry, "memory_used_max_mib",
        maximum(apps ? &gpu->process_memory_mib : &stats[GW_MEMORY_USED_MIB]));
    set(entry, "memory_total_mib", maximum(&gpu->stats[GW_MEMORY_TOTAL_MIB]));
    set(entry, "power_mean_w", mean(&stats[GW_POWER_W]));
    set(entry, "power_limit_w", maximum(&stats[GW_POWER_LIMIT_W]));
    set(entry, "sm_clock_mean_mhz", mean(&stats[GW_SM_CLOCK_MHZ]));
    set(entry, "memory_clock_mean_mhz", mean(&stats[GW_MEMORY_CLOCK_MHZ]));
    set(entry, "temperature_max_c", maximum(&stats[GW_TEMPERATURE_C]));
    gw_report_trace_json(diagnosis, position, entry);
    set(entry, "job", job_share(&diagnosis->uses[position]));
    return entry;
}

/* Where a GPU stands in the report's list; GW_NO_GPU if it is left out. */
static int listed_at(const gw_positions *only, size_t position)
{
    for (int i = 0; only && i < only->count; i++)
        if (only->at[i] == (int)position)
            return i;
    return only ? GW_NO_GPU : (int)position;
}

static void add_host_use(json_t *entry, const gw_timeline *timeline, const gw_process *process)
{
    const struct {
        const char *key;
        double value;
    } totals[] = {{"cpu_s", process->cpu_s},
                  {"busiest_thread_cpu_s", process->thread_cpu_s},
                  {"queued_s", process->queued_s},
                  {"read_mib", process->read_mib},
                  {"written_mib", process->written_mib}};
    set(entry, "role", json_string(gw_role_of(timeline, process)));
    for (size_t i = 0; i < GW_COUNT(totals); i++)
        set(entry, totals[i].key,
            gw_json_number(process->metered && totals[i].value >= 0, totals[i].value));
}

static json_t *process_entry(const gw_diagnosis *diagnosis, const gw_positions *only,
                             const gw_process *process)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_cuda_view view;
    if (process->use_count)
        gw_process_view(timeline, process, &view);
    json_t *gpus = json_array();
    for (size_t i = 0; i < process->use_count; i++) {
        const gw_process_use *use = &process->uses[i];
        const gw_gpu_names *names = &timeline->gpus[use->gpu]->names;
        gw_ordinal ordinal = view.ordinals[use->gpu];
        int listed = listed_at(only, use->gpu);
        json_array_append_new(
            gpus,
            json_pack("{so so so so so so}", "gpu", gw_json_number(listed != GW_NO_GPU, listed),
                      "uuid", gw_json_text(names->uuid), "index",
                      gw_json_number(names->index.known, names->index.value), "cuda",
                      gw_json_number(ordinal.known, ordinal.value), "memory_used_max_mib",
                      maximum(&use->memory_mib), "sm_mean", mean(&use->sm_pct)));
    }
    const char *job = process->job[0] || process->owner != GW_OWNER_JOB ? process->job
                                                                        : diagnosis->allocation.job;
    bool has_command = process->command && process->command[0];
    const gw_team_task *task = gw_task_of_process(timeline, process);
    json_t *entry = json_pack("{si so so so so so}", "pid", process->pid, "parent_pid",
                              gw_json_number(process->parent_pid, process->parent_pid), "host",
                              gw_json_text(task ? task->host : timeline->host), "command",
                              gw_json_text(has_command ? process->command : process->name), "job",
                              gw_json_text(job), "gpus", gpus);
    set(entry, "rank", rank_json(gw_rank_of_process(timeline, process)));
    if (process->owner == GW_OWNER_JOB && timeline->source == GW_SOURCE_RUN && !timeline->snapshot)
        add_host_use(entry, timeline, process);
    return entry;
}

static json_t *finding_entry(const gw_diagnosis *diagnosis, const gw_positions *only,
                             const gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    json_t *gpus = json_array(), *pids = json_array(), *evidence = json_array();
    json_t *spans = json_array();
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (finding->gpus[i] && listed_at(only, i) != GW_NO_GPU)
            json_array_append_new(gpus, json_integer(listed_at(only, i)));
    for (size_t i = 0; i < finding->pid_count; i++)
        json_array_append_new(pids, json_integer(finding->pids[i]));
    for (size_t i = 0; i < finding->evidence_count; i++)
        json_array_append_new(evidence, gw_json_text(finding->evidence[i]));
    for (size_t i = 0; i < finding->span_count && !timeline->untimed; i++)
        json_array_append_new(spans,
                              json_pack("[oo]", gw_json_number(true, finding->spans[i].from_s),
                                        gw_json_number(true, finding->spans[i].to_s)));
    json_t *entry = json_pack("{ss ss so so so so so so so}", "id", finding->id, "severity",
                              gw_severity_names[finding->severity], "gpus", gpus, "pids", pids,
                              "summary", gw_json_text(finding->summary), "evidence", evidence,
                              "fix", gw_json_text(finding->fix), "lost_gpu_s",
                              seconds(timeline, true, finding->lost_gpu_s), "spans", spans);
    gw_report_places_json(diagnosis, finding, entry);
    set(entry, "speedup_max", gw_json_number(finding->speedup_max > 0, finding->speedup_max));
    set(entry, "waits_for",
        gw_json_text(finding->wait ? gw_wait_names[finding->wait->kind] : NULL));
    set(entry, "period_s", seconds(timeline, finding->period_s > 0, finding->period_s));
    set(entry, "share", gw_json_number(finding->share > 0, finding->share));
    set(entry, "rate_mib_per_s",
        seconds(timeline, finding->rate_mib_per_s > 0, finding->rate_mib_per_s));
    set(entry, "full_in_s", seconds(timeline, finding->full_in_s > 0, finding->full_in_s));
    return entry;
}

static json_t *new_list(json_t *report, const char *key)
{
    json_t *list = json_array();
    return json_object_set_new(report, key, list) == 0 ? list : NULL;
}

static void add_note(void *list, const char *note)
{
    json_array_append_new(list, gw_json_text(note));
}

static void add_lists(json_t *report, const gw_diagnosis *diagnosis, const gw_positions *only)
{
    const gw_timeline *timeline = diagnosis->timeline;
    json_t *list = new_list(report, "gpus");
    for (size_t i = 0; i < (only ? (size_t)only->count : timeline->gpu_count); i++)
        json_array_append_new(list, gpu_entry(diagnosis, only ? (size_t)only->at[i] : i));
    list = new_list(report, "processes");
    json_t *others = new_list(report, "other_processes");
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        json_array_append_new(process->owner == GW_OWNER_JOB ? list : others,
                              process_entry(diagnosis, only, process));
    }
    list = new_list(report, "account");
    for (size_t i = 0; i < diagnosis->account_count; i++) {
        const gw_booking *booking = &diagnosis->account[i];
        json_array_append_new(
            list, json_pack("{ss so so}", "cause", booking->cause, "gpu_s",
                            seconds(timeline, true, booking->gpu_s), "share",
                            gw_json_number(true, booking->gpu_s / diagnosis->allotted_gpu_s)));
    }
    list = new_list(report, "findings");
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        json_array_append_new(list, finding_entry(diagnosis, only, &diagnosis->findings[i]));
    list = new_list(report, "unchecked");
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        json_array_append_new(list, json_pack("{ss ss}", "id", diagnosis->unchecked[i].id, "reason",
                                              diagnosis->unchecked[i].reason));
    gw_report_notes(diagnosis, add_note, new_list(report, "notes"));
}

json_t *gw_report_json(const gw_diagnosis *diagnosis, const gw_positions *only)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_ending ending = timeline->ending;
    json_t *report = json_object();
    set(report, "schema", json_integer(1));
    set(report, "verdict", gw_json_text(diagnosis->verdict));
    set(report, "command", gw_json_text(timeline->command));
    set(report, "duration_s", seconds(timeline, true, timeline->duration_s));
    set(report, "exit_status", gw_json_number(ending.known && !ending.signal, ending.status));
    set(report, "exit_signal", gw_json_number(ending.known && ending.signal, ending.signal));
    set(report, "scheduler", gw_json_text(diagnosis->allocation.scheduler));
    set(report, "job", gw_json_text(diagnosis->allocation.job));
    set(report, "driver_version", gw_json_text(timeline->driver.version));
    set(report, "cuda_order_guessed", json_boolean(diagnosis->view.guessed));
    set(report, "skipped_lines", json_integer((json_int_t)timeline->skipped_lines));
    set(report, "processes_complete", json_boolean(!timeline->processes_dropped));
    set(report, "host_side", gw_report_host_json(&timeline->host_side));
    set(report, "stacks", gw_report_stacks_json(&timeline->stacks));
    add_lists(report, diagnosis, only);
    gw_report_team_json(diagnosis, report);
    return report;
}

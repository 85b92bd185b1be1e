/* A job's timeline, cut from the node's ticks. */
#include "node/jobs.h"

#include "sched/site.h"
#include "store/tick.h"

#include <stdlib.h>

static const double THREADS_EVERY_S = 5, PROBE_EVERY_S = 2, SCAN_EVERY_S = 3;
/* Above this, what the host waits for does not matter. */
static const double KEPT_BUSY_PCT = 90;
/* /proc shows the present, so it says nothing of a tick that waited while we were stopped. */
static const double STALE_S = 2;

/* These count within the GPUs that the job sees, which for a confined one are not ours. */
static const char *const NUMBERING_VARIABLES[] = {
    "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS",      "SLURM_GPUS_ON_NODE",     "_CONDOR_AssignedGPUs",
};

static void forget_numbering(json_t *env)
{
    for (size_t i = 0; i < GW_COUNT(NUMBERING_VARIABLES); i++)
        json_object_del(env, NUMBERING_VARIABLES[i]);
}

static bool has_instances(const gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->names.mig_enabled)
            return true;
    return false;
}

static void begin_timeline(const gw_jobs *jobs, gw_job *job, const gw_node *node)
{
    const gw_timeline *whole = node->timeline;
    /* Dozens of instances in each of dozens of timelines would cost too much memory. */
    job->confined =
        job->root.confined || !job->root.env || has_instances(whole) ||
        (jobs->for_exporter && jobs->timeline_gpus + whole->gpu_count > GW_MAX_WIDE_GPUS);
    size_t most = jobs->for_exporter ? GW_MAX_EXPORTED_GPUS : GW_MAX_TIMELINE_GPUS;
    if (job->root.presence != GW_PID_VISIBLE ||
        jobs->timeline_gpus + (job->confined ? 1 : whole->gpu_count) > most)
        return;
    gw_timeline *timeline = job->timeline = gw_timeline_new();
    if (!timeline)
        return;
    job->start_s = node->at_s;
    timeline->attached = timeline->unfinished = true;
    timeline->interval_s = whole->interval_s;
    timeline->driver = whole->driver;
    GW_COPY(timeline->host, whole->host);
    GW_COPY(timeline->command, job->root.command);
    timeline->env = job->root.env ? json_deep_copy(job->root.env) : json_object();
    timeline->site = gw_site_read(job->root.pid, timeline->env);
    if (job->confined) {
        forget_numbering(timeline->env);
        json_object_del(timeline->site, "assigned");
    }
}

static void apply_notes(gw_bytes *notes, gw_job *job)
{
    gw_stream unused = {0};
    gw_record record;
    for (size_t at = 0;
         job->timeline && at < notes->size &&
         gw_record_next(notes->data + at, notes->size - at, &record) == GW_RECORD_WHOLE;
         at += record.size)
        gw_stream_read(&unused, &record, job->timeline);
    for (size_t i = 0;
         job->timeline && job->confined && notes->size && i < job->timeline->process_count; i++)
        forget_numbering(job->timeline->processes[i].env);
    notes->size = 0;
}

bool gw_job_is_on(const gw_job *job, const gw_node_gpu *gpu)
{
    for (size_t i = 0; i < gpu->holder_count; i++)
        if (gw_pids_have(&job->holders, gpu->holders[i].pid))
            return true;
    return false;
}

static void place_gpus(gw_jobs *jobs, gw_job *job, const gw_node *node)
{
    gw_timeline *timeline = job->timeline;
    for (size_t i = 0; i < node->timeline->gpu_count; i++) {
        if (!job->places[i] && (!job->confined || gw_job_is_on(job, gw_node_gpu_at(node, i))) &&
            gw_timeline_gpu(timeline, timeline->gpu_count)) {
            job->places[i] = (short)timeline->gpu_count;
            timeline->gpus[timeline->gpu_count - 1]->last_s = node->at_s - job->start_s;
            jobs->timeline_gpus++;
        }
        if (job->places[i])
            timeline->gpus[job->places[i] - 1]->names = node->timeline->gpus[i]->names;
    }
    if (!timeline->cuda_order && !job->confined)
        timeline->cuda_order = json_incref(node->timeline->cuda_order);
}

/* Copies the rows of the job's GPUs, with the job's own holders marked. Returns whether one of
 * those that it is on is short of work. */
static bool copy_rows(gw_job *job, const gw_node *node, gw_rows *rows, gw_pids *idle)
{
    const gw_stream *stream = &node->feed.stream;
    double at_s = node->at_s - job->start_s, util_pct = 100;
    bool waits = false, on_it = false;
    int place = 0;
    for (const gw_row *row = stream->decoded; row < stream->decoded + stream->decoded_count;
         row++) {
        if (row->kind == GW_ROW_GPU || row->kind == GW_ROW_FINER) {
            place = row->subject < GW_MAX_GPUS ? job->places[row->subject] : 0;
            util_pct = gw_value_or(&row->readings, GW_UTIL_PCT, 100);
            on_it = gw_job_is_on(job, gw_node_gpu_at(node, (size_t)row->subject));
            if (place)
                *gw_rows_add(rows, row->kind, place - 1) = row->readings;
        } else if (row->kind == GW_ROW_HOLDER && place) {
            int pid = row->subject;
            bool ours = on_it && gw_tree_owner(&job->tree, &pid, false, at_s) == GW_OWNER_JOB;
            gw_readings *holder = gw_rows_add(rows, GW_ROW_HOLDER, pid);
            *holder = row->readings;
            if (!ours)
                continue;
            gw_set(holder, GW_OWNER, GW_OWNER_JOB);
            waits |= util_pct < KEPT_BUSY_PCT;
            if (util_pct <= GW_PAUSE_PCT)
                gw_pids_add(idle, pid);
        }
    }
    return waits;
}

static void probe_wait(gw_job *job, const gw_pids *idle, double at_s)
{
    gw_wait wait;
    if (!idle->count || at_s < job->next_probe_s ||
        !gw_proc_wait(idle->items[0], &job->tree.members, &wait))
        return;
    job->next_probe_s = at_s + PROBE_EVERY_S - job->timeline->interval_s / 2;
    wait.from_s = at_s;
    wait.length_s = GW_MAX(PROBE_EVERY_S, job->timeline->interval_s);
    wait.to_s = at_s + wait.length_s;
    gw_timeline_add_wait(job->timeline, &wait);
}

/* The node's line has those. As a finding of the job's, one would hide its own verdict. */
static void forget_faults_elsewhere(gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (timeline->gpus[i]->job_held)
            continue;
        timeline->gpus[i]->worst_fault = (gw_fault){0};
        timeline->gpus[i]->effort.xid_count = 0;
    }
}

/* An exporter's findings are current ones, and a job may run for weeks after a GPU is back. */
static void forget_past_faults(gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (timeline->gpus[i]->fault.reason == GW_NOT_READ)
            timeline->gpus[i]->worst_fault = (gw_fault){0};
}

/* Nobody looks at an exporter's processes, so it can notice a new one a little late. */
static bool needs_scan(const gw_jobs *jobs, gw_job *job, const gw_node *node)
{
    bool needed = !jobs->for_exporter || job->meter.stale || node->at_s >= job->next_scan_s;
    for (size_t i = 0; !needed && i < job->holders.count; i++)
        needed = !gw_pids_have(&job->tree.members, job->holders.items[i]);
    if (needed)
        job->next_scan_s = node->at_s + SCAN_EVERY_S;
    return needed;
}

void gw_job_record(gw_jobs *jobs, gw_job *job, const gw_node *node)
{
    if (!job->timeline)
        begin_timeline(jobs, job, node);
    double at_s = node->at_s - job->start_s;
    bool fresh = gw_now_s() - node->feed.start_s < node->at_s + STALE_S;
    gw_pids idle = {0};
    gw_rows *rows = &jobs->rows;
    rows->count = 0;
    if (job->timeline)
        place_gpus(jobs, job, node);
    bool waits = copy_rows(job, node, rows, &idle);
    if (fresh && job->root.presence == GW_PID_VISIBLE && needs_scan(jobs, job, node))
        gw_tree_scan(&job->tree, at_s);
    apply_notes(&jobs->notes, job);
    if (job->timeline && fresh) {
        gw_meter_moment moment = {
            .at_s = at_s, .thorough = at_s >= job->next_threads_s, .gpu_waits = waits};
        if (moment.thorough)
            job->next_threads_s = at_s + THREADS_EVERY_S;
        gw_meter_read(&job->meter, &job->tree, moment, rows);
        probe_wait(job, &idle, at_s);
    }
    job->host = (gw_readings){0};
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i].kind == GW_ROW_JOB)
            job->host = rows->items[i].readings;
    gw_holder *scratch = job->timeline ? malloc((rows->count + 1) * sizeof *scratch) : NULL;
    if (scratch) {
        gw_apply_tick(rows->items, rows->count, (gw_sample){.at_s = at_s}, scratch, job->timeline);
        forget_faults_elsewhere(job->timeline);
        if (jobs->for_exporter)
            forget_past_faults(job->timeline);
    }
    free(scratch);
    gw_pids_free(&idle);
}

/* Which processes make a job, and when a job comes and goes. */
#include "node/jobs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A job whose workers come and go keeps its timeline through such a pause. */
static const double LINGER_S = 10;
static const double VERDICT_EVERY_S = 2;

static bool serves(const gw_node *node, int pid)
{
    for (size_t i = 0; i < node->timeline->gpu_count; i++) {
        const gw_node_gpu *gpu = gw_node_gpu_at(node, i);
        for (size_t h = 0; h < gpu->holder_count; h++)
            if (gpu->holders[h].pid == pid && !gw_is_service(&gpu->holders[h]))
                return false;
    }
    return true;
}

static bool is_in_job(const gw_job *job, const gw_tenant *tenant, int root_pid)
{
    if (gw_pids_have(&job->tree.roots, root_pid))
        return true;
    return gw_is_batch_system(tenant->scheduler) && tenant->job[0] &&
           strcmp(tenant->job, job->root.job) == 0 && tenant->uid == job->root.uid;
}

static void add_job(gw_jobs *jobs, const gw_node *node, int root_pid)
{
    gw_job *job = calloc(1, sizeof *job);
    if (!job || !gw_reserve(&jobs->items, &jobs->capacity, jobs->count + 1, sizeof(gw_job *))) {
        free(job);
        return;
    }
    jobs->items[jobs->count++] = job;
    job->serial = ++jobs->last_serial;
    job->start_s = node->at_s;
    job->state = "watching";
    job->why_unjudged = "out of memory.";
    job->tree.out = &jobs->notes;
    gw_pids_add(&job->tree.strangers, getpid());
    gw_pids_add(&job->tree.roots, root_pid);
    gw_tenant_read(&job->root, root_pid);
    if (jobs->for_exporter)
        gw_allotment_add(&job->allotment, node, &job->root);
}

/* Its place among the jobs, which is their count if there is no memory for a new one. */
static size_t job_of(gw_jobs *jobs, const gw_node *node, const gw_tenant *tenant)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (gw_pids_have(&jobs->items[i]->tree.members, tenant->pid) ||
            gw_pids_have(&jobs->items[i]->tree.roots, tenant->pid))
            return i;
    bool alone = tenant->presence != GW_PID_VISIBLE || serves(node, tenant->pid);
    int root_pid = alone ? tenant->pid : gw_job_root(tenant);
    for (size_t i = 0; i < jobs->count; i++) {
        gw_job *job = jobs->items[i];
        if (!is_in_job(job, tenant, root_pid))
            continue;
        if (!gw_pids_have(&job->tree.roots, root_pid))
            gw_pids_add(&job->tree.roots, root_pid);
        if (jobs->for_exporter)
            gw_allotment_add(&job->allotment, node, tenant);
        return i;
    }
    size_t at = jobs->count;
    add_job(jobs, node, root_pid);
    return at;
}

/* A root that has ended must go before its PID is used again. */
static void drop_ended_roots(gw_job *job)
{
    gw_pids *roots = &job->tree.roots;
    size_t kept = 0;
    for (size_t i = 0; i < roots->count; i++) {
        gw_proc_stat stat;
        int pid = roots->items[i];
        if (gw_presence_of(pid, &stat) != GW_PID_ABSENT ||
            (pid == job->root.pid && job->root.presence == GW_PID_ABSENT))
            roots->items[kept++] = pid;
    }
    roots->count = kept;
}

static void free_job(gw_jobs *jobs, gw_job *job)
{
    /* A meter lets go of the processes that have left its tree. */
    job->tree.members.count = jobs->rows.count = 0;
    gw_meter_read(&job->meter, &job->tree, (gw_meter_moment){.at_s = job->meter.at_s}, &jobs->rows);
    free(job->meter.processes);
    free(job->meter.loaders.items);
    gw_tree_free(&job->tree);
    gw_pids_free(&job->holders);
    gw_job_free_members(job);
    gw_tenant_free(&job->root);
    jobs->timeline_gpus -= job->timeline ? job->timeline->gpu_count : 0;
    gw_timeline_free(job->timeline);
    free(job);
}

static void take_verdict(gw_job *job, const gw_diagnosis *diagnosis)
{
    const gw_finding *first = diagnosis->finding_count ? diagnosis->findings : NULL;
    job->finding_id = first ? first->id : NULL;
    job->severity = first ? first->severity : GW_INFO;
    job->fine = !first && strstr(diagnosis->verdict, "No problem found");
    gw_causes_take(&job->causes, diagnosis);
    job->state = diagnosis->too_short ? "watching" : job->fine ? "ok" : "cannot tell";
}

static void judge(gw_job *job, const gw_node *node)
{
    if (!job->timeline) {
        job->state = "no verdict";
        job->why_unjudged = job->root.presence == GW_PID_VISIBLE
                                ? "too many jobs are being watched. Try `gpuwhy attach PID`."
                                : "the process cannot be seen from here.";
        return;
    }
    if (node->at_s < job->next_verdict_s)
        return;
    job->next_verdict_s = node->at_s + VERDICT_EVERY_S;
    gw_diagnosis *diagnosis = gw_diagnose(job->timeline);
    if (diagnosis)
        take_verdict(job, diagnosis);
    free(diagnosis);
}

/* A display server is listed alone: its descendants are a whole desktop. */
static void follow(gw_jobs *jobs, gw_job *job, const gw_node *node)
{
    job->is_service =
        !job->timeline && job->holders.count == 1 && serves(node, job->holders.items[0]);
    if (job->is_service) {
        job->tree.members.count = 0;
        gw_pids_add(&job->tree.members, job->holders.items[0]);
        job->state = "service";
        job->why_unjudged = "it has only a graphics context, or it is an MPS server.";
    } else if (job->timeline || job->holders.count) {
        gw_job_record(jobs, job, node);
        judge(job, node);
    }
    if (!jobs->for_exporter)
        gw_job_read_members(job);
}

/* A job that never opens its GPUs is in none of the driver's lists. */
static void add_waiting_jobs(gw_jobs *jobs, const gw_node *node)
{
    gw_pids started = {0};
    gw_newcomers_find(&jobs->newcomers, node->at_s, &started);
    for (size_t i = 0; i < started.count; i++) {
        gw_tenant tenant;
        gw_allotment allotment = {0};
        gw_tenant_read(&tenant, started.items[i]);
        gw_allotment_add(&allotment, node, &tenant);
        if (allotment.count)
            job_of(jobs, node, &tenant);
        gw_tenant_free(&tenant);
    }
    gw_pids_free(&started);
}

static bool goes_on(const gw_job *job, const gw_node *node)
{
    bool pauses = job->timeline && node->at_s < job->held_s + LINGER_S;
    return job->holders.count || (job->tree.roots.count && (pauses || job->allotment.count));
}

void gw_jobs_update(gw_jobs *jobs, const gw_node *node)
{
    for (size_t i = 0; i < jobs->count; i++) {
        jobs->items[i]->holders.count = 0;
        drop_ended_roots(jobs->items[i]);
    }
    if (jobs->for_exporter)
        add_waiting_jobs(jobs, node);
    for (size_t i = 0; i < node->resident_count; i++) {
        size_t at = job_of(jobs, node, &node->residents[i].tenant);
        if (at == jobs->count)
            continue;
        gw_job *job = jobs->items[at];
        gw_pids_add(&job->holders, node->residents[i].tenant.pid);
        job->held_s = node->at_s;
    }
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        gw_job *job = jobs->items[i];
        if (goes_on(job, node)) {
            follow(jobs, job, node);
            jobs->items[kept++] = job;
        } else {
            free_job(jobs, job);
        }
    }
    jobs->count = kept;
}

void gw_jobs_free(gw_jobs *jobs)
{
    for (size_t i = 0; i < jobs->count; i++)
        free_job(jobs, jobs->items[i]);
    free(jobs->items);
    free(jobs->rows.items);
    gw_bytes_free(&jobs->notes);
    gw_pids_free(&jobs->newcomers.seen);
}

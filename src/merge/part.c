/* Reduces one task's timeline to what the job's report needs. */
#include "merge/merger.h"

#include "model/plots.h"

#include <stdlib.h>
#include <string.h>

static int rank_in(const json_t *site)
{
    const json_t *rank = json_object_get(site, "rank");
    return json_is_integer(rank) && json_integer_value(rank) >= 0 &&
                   json_integer_value(rank) < INT32_MAX
               ? (int)json_integer_value(rank)
               : GW_NO_RANK;
}

static bool is_copy(const gw_part_of_job *a, const gw_part_of_job *b)
{
    return a->started_s == b->started_s && a->first_pid == b->first_pid &&
           (a->first_pid || a->task.duration_s == b->task.duration_s) &&
           a->task.rank == b->task.rank && strcmp(a->task.host, b->task.host) == 0;
}

/* Totals add up, and means become those of a task. */
static void add_host_side(gw_host *job, const gw_host *own)
{
    gw_host_sums_merge(&job->sums, &own->sums);
    for (size_t i = 0; i < GW_HOST_METRIC_COUNT; i++)
        gw_stat_merge(&job->stats[i], &own->stats[i]);
    job->last_s = GW_MAX(job->last_s, own->last_s);
    job->oom_kills = GW_MAX(job->oom_kills, own->oom_kills);
    if (own->read.votes)
        gw_host_add_storage(&job->read, &own->read);
    if (own->written.votes)
        gw_host_add_storage(&job->written, &own->written);
}

static void add_profiles(gw_timeline *job, const gw_timeline *own)
{
    double blurred_busy = job->stacks.blurred_busy + own->stacks.blurred_busy;
    for (size_t i = 0; i < own->stacks.count; i++)
        gw_stacks_add(&job->stacks, &own->stacks.places[i]);
    job->stacks.blurred_busy = blurred_busy;
    if (!job->stacks.problem[0])
        GW_COPY(job->stacks.problem, own->stacks.problem);
    job->traces.asked |= own->traces.asked;
    job->traces.started += own->traces.started;
    job->traces.ended += own->traces.ended;
    job->traces.dropped_records += own->traces.dropped_records;
    if (!job->traces.problem[0])
        GW_COPY(job->traces.problem, own->traces.problem);
    if (!job->traces.library[0])
        GW_COPY(job->traces.library, own->traces.library);
}

static void add_to_job(gw_timeline *job, const gw_timeline *own, const gw_diagnosis *alone)
{
    if (job->driver.state != GW_DRIVER_OK && own->driver.state != GW_DRIVER_SILENT)
        job->driver = own->driver;
    job->interval_s = GW_MAX(job->interval_s, own->interval_s);
    job->unwatched_s = GW_MAX(job->unwatched_s, own->unwatched_s);
    job->attached |= own->attached;
    job->unfinished |= own->unfinished;
    job->job_traits |= own->job_traits;
    job->job_cpu_s += own->job_cpu_s;
    job->job_cpu_at_s = GW_MAX(job->job_cpu_at_s, own->job_cpu_at_s);
    job->left_running += own->left_running;
    job->processes_dropped |= own->processes_dropped;
    job->team.placed |= alone->allocation.placed;
    job->team.shares |= alone->allocation.shares;
    job->team.order_guessed |= alone->view.guessed;
    add_host_side(&job->host_side, &own->host_side);
    add_profiles(job, own);
}

static void describe_task(gw_part_of_job *part, const gw_timeline *own)
{
    gw_team_task *task = &part->task;
    task->rank = rank_in(own->site);
    GW_COPY(task->host, own->host);
    GW_COPY(task->file, part->path);
    task->duration_s = own->duration_s;
    task->ending = own->ending;
    task->traits = own->job_traits;
    task->host_side = own->host_side;
    task->cut = own->sampler_problem[0];
    for (size_t i = 0; i < own->gpu_count; i++) {
        task->names_processes |= own->gpus[i]->job_held;
        GW_COPY(own->gpus[i]->names.host, own->host);
    }
    part->started_s = own->epoch_s;
    for (size_t i = 0; i < own->process_count && !part->first_pid; i++)
        part->first_pid = own->processes[i].owner == GW_OWNER_JOB ? own->processes[i].pid : 0;
    part->has_end = own->ending.known || (own->attached && !own->unfinished);
}

static bool was_said(const gw_timeline *job, const char *remark)
{
    for (size_t i = 0; i < job->remark_count; i++)
        if (strstr(job->remarks[i], remark))
            return true;
    return false;
}

/* The reader's words for a recording that merely stops are in the job's own remark on those. */
static void pass_on_remarks(gw_timeline *job, const gw_part_of_job *part, const gw_timeline *own)
{
    enum {
        ROOM_FOR_TASKS = 3
    };
    gw_phrase label = gw_task_label(&part->task);
    for (size_t i = 0; i < own->remark_count && part->has_end; i++)
        if (job->remark_count < ROOM_FOR_TASKS && !own->window.chosen &&
            !was_said(job, own->remarks[i]))
            gw_timeline_remark(job, "For %s: %s", label.text, own->remarks[i]);
    if (own->sampler_problem[0] && !own->sampler_crashed && job->remark_count < ROOM_FOR_TASKS)
        gw_timeline_remark(job, "Watching %s ended early: %s.", label.text, own->sampler_problem);
}

bool gw_add_part(gw_merger *self, const char *path, gw_timeline *own, gw_error *error)
{
    gw_part_of_job *part = &self->parts[self->part_count];
    *part = (gw_part_of_job){.path = path, .number = self->part_count};
    describe_task(part, own);
    for (size_t i = 0; i < self->part_count; i++) {
        if (is_copy(&self->parts[i], part)) {
            gw_pass_over(self, &self->copies, path);
            return true;
        }
    }
    self->part_count++;
    part->site = json_incref(own->site);
    part->env = json_incref(own->env);
    part->command = strdup(own->command);
    gw_plots_carry(self->timeline, own, 0, self->path_count);
    pass_on_remarks(self->timeline, part, own);

    gw_diagnosis *alone = gw_diagnose(own);
    gw_fail(error, "out of memory");
    bool added = alone && (part->task.answers = gw_answers_of(alone));
    if (added)
        add_to_job(self->timeline, own, alone);
    added = added && gw_take_seats(self, part, own, alone, error);
    free(alone);
    return added;
}

void gw_part_free(gw_part_of_job *part)
{
    for (size_t i = 0; part->processes && i < part->task.process_count; i++)
        gw_process_free(&part->processes[i]);
    free(part->processes);
    free(part->waits);
    free(part->seats);
    free(part->command);
    free(part->task.ordinals);
    free(part->task.answers);
    json_decref(part->site);
    json_decref(part->env);
}

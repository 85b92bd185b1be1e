#include "merge/merger.h"

#include <stdlib.h>
#include <string.h>

/* A recording that is killed lacks at most its last 5 s, and tasks start within about a second. */
static const double KILLED_TOGETHER_S = 7;

static bool take_part(gw_merger *self, gw_pending *one, gw_error *error)
{
    bool going = one->own || gw_fail(error, "out of memory");
    if (one->was_read) {
        going = gw_add_part(self, one->path, one->own, error);
    } else if (going) {
        if (!self->unread.count)
            self->first_problem = one->problem;
        gw_pass_over(self, &self->unread, one->path);
    }
    gw_timeline_free(one->own);
    return going;
}

/* The job failed if any task did. That it ended well is known only from all of them. */
static void judge_endings(gw_merger *self)
{
    gw_timeline *timeline = self->timeline;
    bool any_ended = false, all_ended = timeline->team.expected == self->part_count;
    const gw_team_task *failed = NULL;
    for (size_t i = 0; i < self->part_count; i++) {
        const gw_team_task *task = &self->parts[i].task;
        timeline->duration_s = GW_MAX(timeline->duration_s, task->duration_s);
        any_ended |= task->ending.known;
        all_ended &= task->ending.known;
        if ((task->ending.status || task->ending.signal) &&
            (!failed || task->duration_s < failed->duration_s))
            failed = task;
    }
    timeline->ending = failed ? failed->ending : (gw_ending){.known = all_ended};
    for (size_t i = 0; i < self->part_count; i++) {
        gw_team_task *task = &self->parts[i].task;
        double slack_s = any_ended && !timeline->unfinished ? 0 : KILLED_TOGETHER_S;
        task->cut |= !self->parts[i].has_end && task->duration_s + slack_s < timeline->duration_s;
    }
}

static bool place_tasks(gw_merger *self)
{
    gw_timeline *timeline = self->timeline;
    gw_team *team = &timeline->team;
    team->tasks = calloc(self->part_count, sizeof *team->tasks);
    if (!team->tasks)
        return false;
    for (; team->count < self->part_count; team->count++) {
        gw_part_of_job *part = &self->parts[team->count];
        int positions[GW_MAX_GPUS];
        for (size_t i = 0; i < part->gpu_count; i++)
            positions[i] =
                part->seats[i] < 0 ? GW_NO_GPU : (int)self->seats[part->seats[i]].position;
        gw_answers_place(part->task.answers, positions, part->gpu_count);
        for (size_t i = 0; i < part->task.ordinal_count; i++)
            part->task.ordinals[i].gpu = self->seats[part->task.ordinals[i].gpu].position;
        team->tasks[team->count] = part->task;
        part->task.answers = NULL;
        part->task.ordinals = NULL;
    }
    return true;
}

/* The first task speaks for the job where they may differ. */
static void describe_job(gw_merger *self)
{
    gw_timeline *timeline = self->timeline;
    const gw_part_of_job *first = self->parts;
    timeline->source = GW_SOURCE_RUN;
    timeline->epoch_s = first->started_s;
    timeline->env = json_incref(first->env);
    for (size_t i = 0; i < self->part_count && !gw_env(timeline->site, "scheduler"); i++) {
        json_decref(timeline->site);
        timeline->site = json_copy(self->parts[i].site);
    }
    json_object_del(timeline->site, "rank");
    GW_COPY(timeline->command, first->command);
    GW_COPY(timeline->host, first->task.host);
    for (size_t i = 0; i < self->part_count; i++)
        if (strcmp(self->parts[i].task.host, first->task.host) != 0)
            timeline->host[0] = '\0';
}

static bool join_parts(gw_merger *self, gw_error *error)
{
    if (!self->part_count)
        return gw_fail(error, "none of the %zu recordings can be used: %s", self->path_count,
                       self->first_problem.text);
    if (self->copies.count + 1 == self->path_count && self->copies.count)
        return gw_fail(error,
                       "%s and %s are copies of one recording. Explain just one, or give two runs "
                       "to `gpuwhy compare`",
                       self->parts->path, self->copies.names);
    if (!gw_check_kinship(self, error))
        return false;
    judge_endings(self);
    describe_job(self);
    if (!gw_place_seats(self))
        return gw_fail(error, "out of memory");
    for (size_t i = 0; i < self->part_count; i++)
        if (!gw_read_again(self, &self->parts[i], error))
            return false;
    if (!gw_place_processes(self) || !place_tasks(self))
        return gw_fail(error, "out of memory");
    gw_remark_on_job(self);
    return true;
}

bool gw_merge(const char *const *paths, size_t count, gw_task_reader *read, void *context,
              gw_timeline *timeline, gw_error *error)
{
    gw_merger self = {.timeline = timeline,
                      .read = read,
                      .context = context,
                      .path_count = count,
                      .parts = calloc(count, sizeof *self.parts),
                      .task_of = calloc(count, sizeof *self.task_of)};
    bool merged = (self.parts && self.task_of) || gw_fail(error, "out of memory");
    gw_ahead ahead = {.merger = &self, .paths = paths};
    for (size_t i = 0; merged && i < count; i++)
        merged = take_part(&self, gw_ahead_next(&ahead), error);
    gw_ahead_stop(&ahead);
    merged = merged && join_parts(&self, error);
    for (size_t i = 0; i < self.part_count; i++)
        gw_part_free(&self.parts[i]);
    for (size_t i = 0; i < self.seat_count; i++) {
        gw_gpu_free(self.seats[i].gpu);
        gw_gpu_trace_free(&self.seats[i].trace);
    }
    free(self.parts);
    free(self.seats);
    free(self.task_of);
    return merged;
}

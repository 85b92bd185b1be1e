/* Are these the tasks of one run of one job? Clocks are compared only within a node. */
#include "merge/merger.h"

#include <stdlib.h>
#include <string.h>

/* The released format keeps a start to the second. */
static const double START_ROUNDING_S = 1;

static const char ADVICE[] = "Explain one at a time, or use `gpuwhy compare`";

static bool differ_in(const gw_part_of_job *a, const gw_part_of_job *b, const char *key)
{
    const char *first = gw_env(a->site, key), *second = gw_env(b->site, key);
    return first && second && strcmp(first, second) != 0;
}

/* A container's or a pod's id is each task's own, and HTCondor's ends in its number in the cluster.
 */
static bool are_of_two_jobs(const gw_part_of_job *a, const gw_part_of_job *b)
{
    const char *scheduler = gw_env(a->site, "scheduler");
    if (!scheduler || !differ_in(a, b, "job") || strcmp(scheduler, "container") == 0 ||
        strcmp(scheduler, "Kubernetes") == 0)
        return false;
    const char *first = gw_env(a->site, "job"), *second = gw_env(b->site, "job");
    return strcmp(scheduler, "HTCondor") != 0 || a->task.rank == b->task.rank ||
           strncmp(first, second, strcspn(first, ".") + 1) != 0;
}

static size_t task_count(const gw_part_of_job *part)
{
    json_int_t count = json_integer_value(json_object_get(part->site, "tasks"));
    return count > 0 && count < INT32_MAX ? (size_t)count : 0;
}

static bool follow_each_other(const gw_part_of_job *a, const gw_part_of_job *b)
{
    const gw_part_of_job *early = a->started_s < b->started_s ? a : b, *late = early == a ? b : a;
    return strcmp(a->task.host, b->task.host) == 0 && early->started_s > 0 &&
           early->task.ending.known &&
           late->started_s + START_ROUNDING_S >
               early->started_s + GW_MAX(early->task.duration_s, 2 * START_ROUNDING_S);
}

static bool check_pair(const gw_part_of_job *a, const gw_part_of_job *b, gw_error *error)
{
    if (are_of_two_jobs(a, b))
        return gw_fail(error, "%s and %s are of different jobs, %s and %s. %s", a->path, b->path,
                       gw_env(a->site, "job"), gw_env(b->site, "job"), ADVICE);
    if (differ_in(a, b, "step") && (task_count(a) > 1 || task_count(b) > 1))
        return gw_fail(error, "%s and %s are of different steps of the job, %s and %s. %s", a->path,
                       b->path, gw_env(a->site, "step"), gw_env(b->site, "step"), ADVICE);
    bool ranked = a->task.rank != GW_NO_RANK && b->task.rank != GW_NO_RANK;
    if (ranked && a->task.rank == b->task.rank && task_count(a) > 1 && task_count(b) > 1)
        return gw_fail(error, "%s and %s are both rank %d, so each is of a run of its own. %s",
                       a->path, b->path, a->task.rank, ADVICE);
    if ((!ranked || a->task.rank == b->task.rank) && follow_each_other(a, b))
        return gw_fail(error,
                       "%s and %s each describe a run of their own: one began after the other had "
                       "ended. %s",
                       a->path, b->path, ADVICE);
    return true;
}

static int by_rank(const void *a, const void *b)
{
    const gw_part_of_job *first = a, *second = b;
    if (first->task.rank != second->task.rank)
        return first->task.rank < second->task.rank ? -1 : 1;
    int order = strverscmp(first->task.host, second->task.host);
    return order ? order : strverscmp(first->path, second->path);
}

/* Ranks that repeat, as of steps with one task each, tell no task from another. */
static bool have_ranks(const gw_merger *self)
{
    for (size_t i = 0; i < self->part_count; i++)
        if (self->parts[i].task.rank == GW_NO_RANK ||
            (i && self->parts[i].task.rank == self->parts[i - 1].task.rank))
            return false;
    return true;
}

static size_t count_expected(const gw_merger *self, bool ranked)
{
    size_t count = ranked ? (size_t)self->parts[self->part_count - 1].task.rank + 1 : 0;
    for (size_t i = 0; i < self->part_count; i++)
        count = GW_MAX(count, task_count(&self->parts[i]));
    bool is_stated = ranked && task_count(self->parts);
    return GW_MAX(count, self->part_count + (is_stated ? 0 : self->unread.count));
}

bool gw_check_kinship(gw_merger *self, gw_error *error)
{
    qsort(self->parts, self->part_count, sizeof *self->parts, by_rank);
    for (size_t i = 1; i < self->part_count; i++) {
        const gw_part_of_job *part = &self->parts[i];
        if (!check_pair(self->parts, part, error) || !check_pair(part - 1, part, error))
            return false;
    }
    bool ranked = have_ranks(self);
    self->timeline->team.expected = count_expected(self, ranked);
    for (size_t i = 0; i < self->part_count; i++) {
        self->task_of[self->parts[i].number] = i;
        self->parts[i].task.rank = ranked ? self->parts[i].task.rank : GW_NO_RANK;
    }
    return true;
}

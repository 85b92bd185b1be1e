/* What a reader should know about the recordings that were merged. Each kind is one remark. */
#include "merge/merger.h"

#include <math.h>
#include <string.h>

enum {
    NAMED_FILES = 3,
    LISTED_RANKS = 1024,
};

/* Launching hundreds of tasks takes a few seconds. */
static const double NOTABLE_SKEW_S = 5;
static const double EARLY_END_SHARE = 0.75, EARLY_END_S = 5;
/* Ranks leave their last step together, and the released format keeps a start to the second. */
static const double SAME_END_S = 2;

static void list_file(gw_file_list *list, const char *path)
{
    if (list->count++ < NAMED_FILES)
        GW_APPENDF(list->names, "%s%s", list->count > 1 ? ", " : "", basename(path));
}

void gw_pass_over(gw_merger *self, gw_file_list *why, const char *path)
{
    json_t **unused = &self->timeline->team.unused_files;
    *unused = *unused ? *unused : json_array();
    json_array_append_new(*unused, gw_json_text(path));
    list_file(why, path);
}

static gw_phrase rest_of(const gw_file_list *list)
{
    return list->count > NAMED_FILES ? gw_phrasef(" and %zu more", list->count - NAMED_FILES)
                                     : (gw_phrase){""};
}

static void remark_on_missing(const gw_merger *self)
{
    gw_timeline *timeline = self->timeline;
    const gw_team *team = &timeline->team;
    if (self->unread.count == 1)
        gw_timeline_remark(timeline, "Not used: %s.", self->first_problem.text);
    else if (self->unread.count)
        gw_timeline_remark(timeline, "Not used: %s%s. Of these, %s.", self->unread.names,
                           rest_of(&self->unread).text, self->first_problem.text);
    if (self->copies.count)
        gw_timeline_remark(timeline, "Counted once: %s%s, which repeat%s another recording.",
                           self->copies.names, rest_of(&self->copies).text,
                           self->copies.count == 1 ? "s" : "");
    int ranks[LISTED_RANKS];
    size_t count = gw_missing_ranks(team, ranks, LISTED_RANKS);
    if (count)
        gw_timeline_remark(
            timeline, "The recording%s of %s %s missing, so this covers %zu of %zu tasks.",
            gw_plural((double)count), gw_rank_list(ranks, GW_MIN(count, LISTED_RANKS), count).text,
            count == 1 ? "is" : "are", team->count, team->expected);
    else if (team->expected > team->count)
        gw_timeline_remark(timeline, "A recording is missing, so this covers %zu of %zu tasks.",
                           team->count, team->expected);
}

/* The tasks that something is true of. */
typedef struct {
    const gw_team_task *shortest;
    gw_file_list files;
    int ranks[LISTED_RANKS];
} group;

static void add_task(group *tasks, const gw_team_task *task)
{
    if (!tasks->shortest || task->duration_s < tasks->shortest->duration_s)
        tasks->shortest = task;
    if (tasks->files.count < LISTED_RANKS)
        tasks->ranks[tasks->files.count] = task->rank;
    list_file(&tasks->files, task->file);
}

static gw_phrase who(const group *tasks)
{
    size_t count = tasks->files.count;
    if (tasks->shortest->rank == GW_NO_RANK)
        return count == 1 ? gw_phrasef("a task on %s", tasks->shortest->host)
                          : gw_phrasef("%zu tasks", count);
    return count == 1 ? gw_task_label(tasks->shortest)
                      : gw_rank_list(tasks->ranks, GW_MIN(count, LISTED_RANKS), count);
}

static double end_of(const gw_part_of_job *part)
{
    return part->started_s + part->task.duration_s;
}

/* A later start is no skew where one clock shows it, or where the clocks agree on the end. */
static void find_late_starts(gw_merger *self)
{
    gw_part_of_job *end = self->parts + self->part_count;
    const gw_part_of_job *longest = self->parts;
    for (const gw_part_of_job *part = self->parts; part < end; part++)
        longest = part->task.duration_s > longest->task.duration_s ? part : longest;
    for (gw_part_of_job *part = self->parts; part < end; part++) {
        bool ends_with_it = part->task.ending.known && longest->task.ending.known &&
                            fabs(end_of(part) - end_of(longest)) <= SAME_END_S;
        for (const gw_part_of_job *other = self->parts; other < end; other++)
            if (other->started_s > 0 && part->started_s - other->started_s > part->late_s &&
                ((other == longest && ends_with_it) ||
                 strcmp(other->task.host, part->task.host) == 0))
                part->late_s = part->started_s - other->started_s;
    }
}

static void remark_on_late_starts(const gw_merger *self)
{
    group late = {0};
    double latest_s = 0;
    for (size_t i = 0; i < self->part_count; i++) {
        latest_s = fmax(latest_s, self->parts[i].late_s);
        if (self->parts[i].late_s > NOTABLE_SKEW_S)
            add_task(&late, &self->timeline->team.tasks[i]);
    }
    if (late.shortest)
        gw_timeline_remark(self->timeline,
                           "The job began without %s, which came %s%s later. Times count from each "
                           "task's own start.",
                           who(&late).text, late.files.count == 1 ? "" : "up to ",
                           gw_seconds(latest_s).text);
}

static void remark_on_endings(const gw_merger *self)
{
    gw_timeline *timeline = self->timeline;
    const gw_team *team = &timeline->team;
    group cut = {0}, early = {0};
    size_t ended = 0;
    for (const gw_team_task *task = team->tasks; task < team->tasks + team->count; task++)
        ended += task->ending.known;
    for (const gw_team_task *task = team->tasks; task < team->tasks + team->count; task++) {
        double end_s = self->parts[task - team->tasks].late_s + task->duration_s;
        if (!task->ending.known && (task->cut || (ended && !timeline->unfinished)))
            add_task(&cut, task);
        else if (task->ending.known && end_s < EARLY_END_SHARE * timeline->duration_s &&
                 end_s < timeline->duration_s - EARLY_END_S)
            add_task(&early, task);
    }
    if (cut.shortest)
        gw_timeline_remark(timeline,
                           "The recording of %s is cut off or damaged (%s%s). %s at %s of %s; "
                           "nothing is known of the rest.",
                           who(&cut).text, cut.files.names, rest_of(&cut.files).text,
                           cut.files.count == 1 ? "It stops" : "The shortest stops",
                           gw_seconds(cut.shortest->duration_s).text,
                           gw_seconds(timeline->duration_s).text);
    if (!ended && !timeline->attached && !timeline->window.chosen)
        gw_timeline_remark(timeline, "No recording has an end: the job still runs, or gpuwhy was "
                                     "killed with it.");
    const gw_team_task *first = early.shortest;
    if (first)
        gw_timeline_remark(timeline, "The job went on without %s.%s ended at %s of %s, with %s %d.",
                           who(&early).text, early.files.count == 1 ? " It" : " The first",
                           gw_seconds(first->duration_s).text,
                           gw_seconds(timeline->duration_s).text,
                           first->ending.signal ? "signal" : "status",
                           first->ending.signal ? first->ending.signal : first->ending.status);
}

static void remark_on_kinship(const gw_merger *self)
{
    gw_timeline *timeline = self->timeline;
    double first_s = INFINITY, last_s = 0;
    bool proved = true, commands_differ = false;
    for (const gw_part_of_job *part = self->parts; part < self->parts + self->part_count; part++) {
        double due_s = part->started_s - part->late_s;
        first_s = due_s > 0 ? fmin(first_s, due_s) : first_s;
        last_s = fmax(last_s, due_s);
        proved &= gw_env(part->site, "job") || part->task.rank != GW_NO_RANK;
        commands_differ |= !part->command || strcmp(part->command, timeline->command) != 0;
    }
    if (last_s - first_s > NOTABLE_SKEW_S)
        gw_timeline_remark(timeline,
                           "By their nodes' clocks the tasks began up to %s apart. That is taken "
                           "for clock skew: times count from each task's own start.",
                           gw_seconds(last_s - first_s).text);
    if (!proved && commands_differ)
        gw_timeline_remark(timeline,
                           "The recordings have different commands, and no job id or rank shows "
                           "that they are of one job. If they are different jobs, explain one at a "
                           "time, or use `gpuwhy compare`.");
}

void gw_remark_on_job(gw_merger *self)
{
    find_late_starts(self);
    remark_on_missing(self);
    remark_on_endings(self);
    remark_on_late_starts(self);
    remark_on_kinship(self);
    if (self->timeline->window.from_s > 0)
        gw_timeline_remark(self->timeline,
                           "Times count from the start of the chosen stretch, %s in.",
                           gw_seconds(self->timeline->window.from_s).text);
}

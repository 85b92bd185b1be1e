#include "model/timeline.h"

#include <stdlib.h>
#include <string.h>

void gw_team_free(gw_team *team)
{
    for (size_t i = 0; i < team->count; i++) {
        free(team->tasks[i].ordinals);
        free(team->tasks[i].answers);
    }
    free(team->tasks);
    json_decref(team->unused_files);
}

gw_phrase gw_task_label(const gw_team_task *task)
{
    const char *on = task->host[0] ? " on " : "";
    if (task->rank != GW_NO_RANK)
        return gw_phrasef("rank %d%s%s", task->rank, on, task->host);
    return gw_phrasef("%.40s%s%s", basename(task->file), on, task->host);
}

size_t gw_missing_ranks(const gw_team *team, int *ranks, size_t room)
{
    if (!team->count || team->tasks[0].rank == GW_NO_RANK)
        return 0;
    size_t listed = 0, at = 0, count = team->expected - team->count;
    for (int rank = 0; listed < GW_MIN(room, count); rank++) {
        if (at < team->count && team->tasks[at].rank == rank)
            at++;
        else
            ranks[listed++] = rank;
    }
    return count;
}

gw_phrase gw_rank_list(const int *ranks, size_t listed, size_t count)
{
    enum {
        LONGEST_LIST = 45
    };
    gw_phrase text = gw_phrasef("rank%s", gw_plural((double)count));
    size_t at = 0;
    while (at < listed && strlen(text.text) < LONGEST_LIST) {
        size_t last = at;
        while (last + 1 < listed && ranks[last + 1] == ranks[last] + 1)
            last++;
        last = last - at < 2 ? at : last;
        GW_APPENDF(text.text, "%s%d", !at ? " " : last + 1 == count ? " and " : ", ", ranks[at]);
        if (last > at)
            GW_APPENDF(text.text, "-%d", ranks[last]);
        at = last + 1;
    }
    if (at < count)
        GW_APPENDF(text.text, " and %zu more", count - at);
    return text;
}

const gw_team_task *gw_task_of_gpu(const gw_timeline *timeline, size_t position)
{
    return timeline->team.count ? &timeline->team.tasks[timeline->stated[position].task] : NULL;
}

const gw_team_task *gw_task_of_process(const gw_timeline *timeline, const gw_process *process)
{
    const gw_team *team = &timeline->team;
    size_t at = (size_t)(process - timeline->processes), low = 0, high = team->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(team->tasks[middle].first_process <= at ? &low : &high) = middle;
    }
    return team->count ? &team->tasks[low] : NULL;
}

gw_process *gw_task_process(const gw_timeline *timeline, const gw_team_task *task, int pid)
{
    if (!task)
        return gw_timeline_find_process(timeline, pid);
    for (size_t i = task->first_process + task->process_count; i-- > task->first_process;)
        if (timeline->processes[i].pid == pid)
            return &timeline->processes[i];
    return NULL;
}

gw_process *gw_parent_of(const gw_timeline *timeline, const gw_process *process)
{
    return gw_task_process(timeline, gw_task_of_process(timeline, process), process->parent_pid);
}

const gw_host *gw_host_side_of(const gw_timeline *timeline, size_t position)
{
    const gw_team_task *task = gw_task_of_gpu(timeline, position);
    return task ? &task->host_side : &timeline->host_side;
}

size_t gw_node_count(const gw_timeline *timeline, const bool *gpus)
{
    const char *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const char *host = timeline->gpus[i]->names.host;
        if (gpus[i] && (!last || strcmp(last, host) != 0)) {
            last = host;
            count++;
        }
    }
    return count;
}

bool gw_has_holes(const gw_timeline *timeline)
{
    const gw_team *team = &timeline->team;
    for (size_t i = 0; i < team->count; i++)
        if (team->tasks[i].cut)
            return true;
    return team->expected > team->count;
}

/* How a sentence names GPUs and ranks. */
#include "diagnose/rule.h"

#include <stdlib.h>
#include <string.h>

static gw_phrase number_of(const gw_timeline *timeline, size_t position)
{
    const gw_gpu_names *names = &timeline->gpus[position]->names;
    const char *on = names->host[0] ? " on " : "";
    if (names->parent_uuid[0])
        return gw_phrasef("%.12s%s%s", names->uuid, on, names->host);
    if (timeline->stated[position].index_repeats && names->minor.known)
        return gw_phrasef("/dev/nvidia%d%s%s", names->minor.value, on, names->host);
    if (names->index.known && !timeline->stated[position].index_repeats)
        return gw_phrasef("%d%s%s", names->index.value, on, names->host);
    if (gw_ordinal_in_trace(timeline, position).known)
        return gw_phrasef("cuda:%d", timeline->traces.ordinals[position].value);
    if (names->pci_bus_id[0])
        return gw_phrasef("%s%s%s", names->pci_bus_id, on, names->host);
    if (names->uuid[0])
        return gw_phrasef("%.12s", names->uuid);
    return gw_phrasef("#%zu", position + 1);
}

gw_phrase gw_gpu_label(const gw_timeline *timeline, size_t position)
{
    return gw_phrasef("GPU %s", number_of(timeline, position).text);
}

/* Host names are long, so more than a few GPUs are counted, and a shared node is named once. */
static gw_phrase team_subject(const gw_timeline *timeline, const gw_finding *finding, size_t count)
{
    size_t nodes = gw_node_count(timeline, finding->gpus), listed = 0;
    const char *host = "";
    char list[400] = "";
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!finding->gpus[i])
            continue;
        host = timeline->gpus[i]->names.host;
        gw_phrase number = number_of(timeline, i);
        if (++listed < count && nodes == 1)
            number.text[strcspn(number.text, " ")] = '\0';
        GW_APPENDF(list, "%s%s", listed == 1 ? " " : listed == count ? " and " : ", ", number.text);
    }
    if (count == 1 || (count <= (nodes == 1 ? 4 : 2) && strlen(list) < 80))
        return gw_phrasef("GPU%s%.90s", gw_plural((double)count), list);
    return nodes == 1 ? gw_phrasef("%zu GPUs on %s", count, host)
                      : gw_phrasef("%zu GPUs on %zu nodes", count, nodes);
}

gw_phrase gw_subject(const gw_diagnosis *diagnosis, const gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t count = 0, listed = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        count += finding->gpus[i];
    if (timeline->gpu_count == 1)
        return gw_phrasef("the GPU");
    if (count == timeline->gpu_count)
        return count == 2 ? gw_phrasef("both GPUs") : gw_phrasef("all %zu GPUs", count);
    if (timeline->team.count)
        return team_subject(timeline, finding, count);
    if (count > 4)
        return gw_phrasef("%zu GPUs", count);
    gw_phrase subject = gw_phrasef("GPU%s", gw_plural((double)count));
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!finding->gpus[i])
            continue;
        listed++;
        GW_APPENDF(subject.text, "%s%s",
                   listed == 1       ? " "
                   : listed == count ? " and "
                                     : ", ",
                   number_of(timeline, i).text);
    }
    return subject;
}

static bool is_about(const gw_diagnosis *diagnosis, const gw_finding *finding,
                     const gw_team_task *task)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (finding->of_tasks)
        return gw_task_answers(task, finding);
    for (size_t i = 0; i < task->process_count; i++) {
        const gw_process *process = &timeline->processes[task->first_process + i];
        const gw_process_use *home =
            process->owner == GW_OWNER_JOB ? gw_home_of(diagnosis, process) : NULL;
        if (home && finding->gpus[home->gpu])
            return true;
    }
    for (size_t i = 0; !task->names_processes && i < timeline->gpu_count; i++)
        if (finding->gpus[i] && gw_is_ours(&diagnosis->uses[i]) &&
            gw_task_of_gpu(timeline, i) == task)
            return true;
    return false;
}

size_t gw_finding_ranks(const gw_diagnosis *diagnosis, const gw_finding *finding, int *ranks)
{
    const gw_team *team = &diagnosis->timeline->team;
    size_t count = 0;
    for (size_t i = 0; i < team->count; i++)
        if (team->tasks[i].rank != GW_NO_RANK && is_about(diagnosis, finding, &team->tasks[i]))
            ranks[count++] = team->tasks[i].rank;
    return count;
}

gw_phrase gw_rank_subject(const gw_diagnosis *diagnosis, const gw_finding *finding)
{
    int *ranks = calloc(diagnosis->timeline->team.count + 1, sizeof *ranks);
    size_t count = ranks ? gw_finding_ranks(diagnosis, finding, ranks) : 0;
    gw_phrase subject = count ? gw_rank_list(ranks, count, count) : (gw_phrase){""};
    free(ranks);
    return subject;
}

/* The tasks' processes, each once, and what they waited for. */
#include "merge/merger.h"

#include <stdlib.h>
#include <string.h>

/* Of each task, beside the processes on a GPU. */
enum {
    KEPT_PROCESSES = 64,
    KEPT_WAITS = 64,
};

static int by_length(const void *a, const void *b)
{
    const gw_wait *first = a, *second = b;
    return (first->length_s < second->length_s) - (first->length_s > second->length_s);
}

static void take_waits(gw_part_of_job *part, gw_timeline *own)
{
    if (own->wait_count > KEPT_WAITS)
        qsort(own->waits, own->wait_count, sizeof *own->waits, by_length);
    size_t count = GW_MIN(own->wait_count, KEPT_WAITS);
    if (count && (part->waits = calloc(count, sizeof *part->waits))) {
        memcpy(part->waits, own->waits, count * sizeof *part->waits);
        part->task.wait_count = count;
    }
}

/* Turns the process's GPUs into seats, and notes what it called each. */
static bool seat_uses(gw_part_of_job *part, const gw_timeline *own, gw_process *process,
                      size_t *capacity)
{
    gw_team_task *task = &part->task;
    gw_cuda_view view;
    if (process->use_count)
        gw_process_view(own, process, &view);
    if (!gw_reserve(&task->ordinals, capacity, task->ordinal_count + process->use_count,
                    sizeof *task->ordinals))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < process->use_count; i++) {
        gw_process_use use = process->uses[i];
        gw_ordinal ordinal = view.ordinals[use.gpu];
        if (part->seats[use.gpu] < 0)
            continue;
        use.gpu = (size_t)part->seats[use.gpu];
        process->uses[kept++] = use;
        task->ordinals[task->ordinal_count++] = (gw_own_ordinal){process->pid, use.gpu, ordinal};
    }
    process->use_count = kept;
    return true;
}

bool gw_take_processes(gw_merger *self, gw_part_of_job *part, gw_timeline *own)
{
    size_t count = 0, idle = 0, capacity = 0;
    for (size_t i = 0; i < own->process_count; i++)
        count += own->processes[i].use_count || idle++ < KEPT_PROCESSES;
    self->timeline->processes_dropped |= count < own->process_count;
    if (!(part->processes = calloc(count + 1, sizeof *part->processes)))
        return false;
    idle = 0;
    for (gw_process *process = own->processes; part->task.process_count < count; process++) {
        if (!process->use_count && idle++ >= KEPT_PROCESSES)
            continue;
        if (!seat_uses(part, own, process, &capacity))
            return false;
        /* Variables matter to the job's report only for how a process takes GPU memory. */
        if (!process->use_count || process->owner != GW_OWNER_JOB) {
            json_decref(process->env);
            process->env = NULL;
        }
        part->processes[part->task.process_count++] = *process;
        *process = (gw_process){0};
    }
    take_waits(part, own);
    return true;
}

static bool is_same(const gw_process *a, const gw_process *b)
{
    return a->pid == b->pid &&
           (!a->start_ticks || !b->start_ticks || a->start_ticks == b->start_ticks);
}

bool gw_is_sibling(const gw_merger *self, const gw_part_of_job *part, const gw_process *process)
{
    if (process->owner == GW_OWNER_JOB)
        return false;
    for (const gw_part_of_job *other = self->parts; other < self->parts + self->part_count;
         other++) {
        if (other == part || strcmp(other->task.host, part->task.host) != 0)
            continue;
        for (size_t i = 0; i < other->task.process_count; i++)
            if (other->processes[i].owner == GW_OWNER_JOB && is_same(&other->processes[i], process))
                return true;
    }
    return false;
}

/* A stranger is taken from the recording that each of its GPUs is. */
static void place_uses(const gw_merger *self, const gw_part_of_job *part, gw_process *process)
{
    bool is_sibling = gw_is_sibling(self, part, process);
    size_t kept = 0;
    for (size_t i = 0; i < process->use_count && !is_sibling; i++) {
        const gw_seat *seat = &self->seats[process->uses[i].gpu];
        process->uses[kept] = process->uses[i];
        if (process->owner == GW_OWNER_JOB || seat->owner == part->number)
            process->uses[kept++].gpu = seat->position;
    }
    process->use_count = kept;
}

/* False if it is not yet listed for that node. */
static bool add_to_stranger(gw_merger *self, const gw_part_of_job *part, const gw_process *process)
{
    for (const gw_part_of_job *other = self->parts; other < part; other++) {
        if (strcmp(other->task.host, part->task.host) != 0)
            continue;
        gw_process *known = gw_task_process(self->timeline, &other->task, process->pid);
        if (!known || known->owner == GW_OWNER_JOB || !is_same(known, process) ||
            !gw_reserve(&known->uses, &known->use_capacity, known->use_count + process->use_count,
                        sizeof *known->uses))
            continue;
        memcpy(known->uses + known->use_count, process->uses,
               process->use_count * sizeof *known->uses);
        known->use_count += process->use_count;
        return true;
    }
    return false;
}

static bool place_part(gw_merger *self, gw_part_of_job *part)
{
    gw_timeline *timeline = self->timeline;
    gw_team_task *task = &part->task;
    if (!gw_reserve(&timeline->processes, &timeline->process_capacity,
                    timeline->process_count + task->process_count, sizeof(gw_process)) ||
        !gw_reserve(&timeline->waits, &timeline->wait_capacity,
                    timeline->wait_count + task->wait_count, sizeof(gw_wait)))
        return false;
    task->first_process = timeline->process_count;
    for (size_t i = 0; i < task->process_count; i++) {
        gw_process *process = &part->processes[i];
        if (process->owner == GW_OWNER_JOB ||
            (process->use_count && !add_to_stranger(self, part, process)))
            timeline->processes[timeline->process_count++] = *process;
        else
            gw_process_free(process);
    }
    task->process_count = timeline->process_count - task->first_process;
    free(part->processes);
    part->processes = NULL;
    task->first_wait = timeline->wait_count;
    for (size_t i = 0; i < task->wait_count; i++)
        timeline->waits[timeline->wait_count++] = part->waits[i];
    return true;
}

bool gw_place_processes(gw_merger *self)
{
    for (gw_part_of_job *part = self->parts; part < self->parts + self->part_count; part++)
        for (size_t i = 0; i < part->task.process_count; i++)
            place_uses(self, part, &part->processes[i]);
    for (size_t i = 0; i < self->part_count; i++)
        if (!place_part(self, &self->parts[i]))
            return false;
    return true;
}

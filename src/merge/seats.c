/* One entry for each physical GPU, however many tasks saw it. */
#include "merge/merger.h"

#include "identity/lookup.h"

#include <stdlib.h>
#include <string.h>

/* A GPU that could not be asked for its UUID still has its address, or at least its index. */
static bool is_same(const gw_gpu_names *a, const gw_gpu_names *b)
{
    if (a->uuid[0] && b->uuid[0])
        return strcmp(a->uuid, b->uuid) == 0 && strcmp(a->host, b->host) == 0;
    if (strcmp(a->host, b->host) != 0 || gw_is_instance(a) || gw_is_instance(b))
        return false;
    if (a->pci_bus_id[0] && b->pci_bus_id[0])
        return strcmp(a->pci_bus_id, b->pci_bus_id) == 0;
    return a->index.known == b->index.known && a->index.value == b->index.value;
}

static int find_seat(gw_merger *self, const gw_part_of_job *part, const gw_gpu_names *names)
{
    for (size_t i = self->seat_count; i-- > 0;) {
        bool fits = self->seats[i].gpu && is_same(&self->seats[i].gpu->names, names);
        for (size_t own = 0; fits && own < part->gpu_count; own++)
            fits = part->seats[own] != (int)i;
        if (fits)
            return (int)i;
    }
    if (self->seat_count == GW_MAX_TEAM_GPUS ||
        !gw_reserve(&self->seats, &self->seat_capacity, self->seat_count + 1, sizeof *self->seats))
        return GW_NO_GPU;
    return (int)self->seat_count++;
}

/* Its own task has the host's side that goes with a GPU. Of the rest, the longest look is best. */
static bool says_more(const gw_gpu *a, bool a_sees, const gw_gpu *b, bool b_sees, bool if_equal)
{
    const double scores[][2] = {
        {a->job_held, b->job_held},
        {a->job.whole.busy_s, b->job.whole.busy_s},
        {a->job.memory.max, b->job.memory.max},
        {a_sees && a->unclaimed.samples, b_sees && b->unclaimed.samples},
        {a->device.whole.length_s, b->device.whole.length_s},
        {(double)a->samples, (double)b->samples},
    };
    for (size_t i = 0; i < GW_COUNT(scores); i++)
        if (scores[i][0] != scores[i][1])
            return scores[i][0] > scores[i][1];
    return if_equal;
}

static void take_trace(gw_seat *seat, gw_timeline *own, size_t position)
{
    const gw_gpu_trace *found = gw_traces_find(&own->traces, &seat->gpu->names, position);
    gw_gpu_trace_free(&seat->trace);
    seat->trace = found ? *found : (gw_gpu_trace){0};
    seat->traced = found;
    if (found)
        own->traces.gpus[found - own->traces.gpus] = (gw_gpu_trace){.position = SIZE_MAX};
}

static void offer(gw_seat *seat, const gw_part_of_job *part, gw_timeline *own,
                  const gw_diagnosis *alone, size_t position, gw_ordinal tensorflow)
{
    gw_stated *stated = &seat->stated;
    gw_ordinal cuda = alone->view.ordinals[position];
    bool wins = !seat->gpu || says_more(own->gpus[position], cuda.known, seat->gpu,
                                        stated->cuda.known, strverscmp(part->path, seat->path) < 0);
    stated->allotted |= alone->allocation.allotted[position];
    if (!stated->scheduler_name[0])
        GW_COPY(stated->scheduler_name, alone->allocation.names[position]);
    if (cuda.known && (wins || !stated->cuda.known)) {
        stated->cuda = cuda;
        stated->tensorflow = tensorflow;
    }
    if (!wins)
        return;
    gw_gpu_free(seat->gpu);
    seat->gpu = own->gpus[position];
    own->gpus[position] = NULL;
    seat->owner = part->number;
    seat->path = part->path;
    seat->own_position = position;
    take_trace(seat, own, position);
}

bool gw_take_seats(gw_merger *self, gw_part_of_job *part, gw_timeline *own,
                   const gw_diagnosis *alone, gw_error *error)
{
    gw_ordinal tensorflow[GW_MAX_GPUS];
    if (!(part->seats = calloc(own->gpu_count + 1, sizeof *part->seats)))
        return false;
    for (size_t i = 0; i < own->gpu_count; i++) {
        const gw_gpu_names *names = &own->gpus[i]->names;
        bool is_hidden = !names->uuid[0] && names->unreachable == GW_NO_PERMISSION;
        part->seats[i] = is_hidden ? GW_NO_GPU : find_seat(self, part, names);
        part->gpu_count++;
        if (!is_hidden && part->seats[i] < 0)
            return gw_fail(error,
                           "the recordings show more than the %d GPUs that one report can hold. "
                           "Explain a part of the nodes at a time",
                           GW_MAX_TEAM_GPUS);
        tensorflow[i] = gw_tensorflow_number(own, &alone->view, i);
    }
    /* Processes' ordinals are worked out from the GPUs, so those go last. */
    if (!gw_take_processes(self, part, own))
        return false;
    for (size_t i = 0; i < part->gpu_count; i++)
        if (part->seats[i] >= 0)
            offer(&self->seats[part->seats[i]], part, own, alone, i, tensorflow[i]);
    return true;
}

/* By node, then as nvidia-smi has them: by address, with instances after their parent. */
static int by_place(const void *a, const void *b)
{
    const gw_gpu_names *first = &(*(gw_seat *const *)a)->gpu->names,
                       *second = &(*(gw_seat *const *)b)->gpu->names;
    const int orders[] = {strverscmp(first->host, second->host),
                          strcmp(first->pci_bus_id, second->pci_bus_id),
                          gw_is_instance(first) - gw_is_instance(second),
                          first->index.value - second->index.value,
                          first->gpu_instance - second->gpu_instance,
                          first->compute_instance - second->compute_instance};
    for (size_t i = 0; i < GW_COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return strcmp(first->uuid, second->uuid);
}

/* Under device cgroups each task counts its own GPUs from 0. */
static void mark_repeated_indices(gw_timeline *timeline)
{
    for (size_t from = 0, to; from < timeline->gpu_count; from = to) {
        bool repeats = false;
        const char *host = timeline->gpus[from]->names.host;
        for (to = from; to < timeline->gpu_count; to++) {
            const gw_gpu_names *names = &timeline->gpus[to]->names;
            if (strcmp(names->host, host) != 0)
                break;
            for (size_t i = from; i < to && !gw_is_instance(names); i++)
                repeats |= timeline->gpus[i]->names.index.value == names->index.value;
        }
        for (size_t i = from; i < to; i++)
            timeline->stated[i].index_repeats = repeats;
    }
}

static bool place(gw_merger *self, gw_seat *seat)
{
    gw_timeline *timeline = self->timeline;
    seat->position = seat->stated.sampled_as = timeline->gpu_count;
    seat->stated.task = self->task_of[seat->owner];
    if (!gw_timeline_adopt(timeline, seat->gpu))
        return false;
    seat->gpu = NULL;
    timeline->stated[seat->position] = seat->stated;
    gw_traces *traces = &timeline->traces;
    if (!seat->traced)
        return true;
    if (!gw_reserve(&traces->gpus, &traces->gpu_capacity, traces->gpu_count + 1,
                    sizeof seat->trace))
        return false;
    seat->trace.uuid[0] = '\0';
    seat->trace.position = seat->position;
    traces->gpus[traces->gpu_count++] = seat->trace;
    seat->trace = (gw_gpu_trace){0};
    return true;
}

bool gw_place_seats(gw_merger *self)
{
    gw_seat *order[GW_MAX_TEAM_GPUS];
    for (size_t i = 0; i < self->seat_count; i++)
        order[i] = &self->seats[i];
    qsort(order, self->seat_count, sizeof(gw_seat *), by_place);
    for (size_t i = 0; i < self->seat_count; i++)
        if (!place(self, order[i]))
            return false;
    self->timeline->driver.gpu_count = (int)self->seat_count;
    mark_repeated_indices(self->timeline);
    return true;
}

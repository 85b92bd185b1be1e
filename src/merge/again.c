/* To a task, a sibling on its GPU is a stranger whose share is not the job's. Only all recordings
 * together tell who the siblings are, so such a GPU is added up again from its samples. */
#include "merge/merger.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    gw_merger *merger;
    const gw_part_of_job *part;
    gw_gpu *fresh[GW_MAX_GPUS]; /* by the recording's positions; NULL where the first will do */
    int *siblings;
    size_t sibling_count;
    gw_holder *holders;
    size_t holder_capacity;
} reading;

static const gw_seat *own_seat(const reading *self, size_t own_position)
{
    int at = own_position < self->part->gpu_count ? self->part->seats[own_position] : GW_NO_GPU;
    const gw_seat *seat = at < 0 ? NULL : &self->merger->seats[at];
    return seat && seat->owner == self->part->number ? seat : NULL;
}

static void add_as_one_job(reading *self, const gw_sample *sample)
{
    if (!gw_reserve(&self->holders, &self->holder_capacity, sample->holder_count,
                    sizeof *self->holders))
        return;
    gw_sample joined = *sample;
    joined.holders = self->holders;
    for (size_t i = 0; i < sample->holder_count; i++) {
        self->holders[i] = sample->holders[i];
        for (size_t s = 0; s < self->sibling_count; s++)
            if (self->siblings[s] == sample->holders[i].pid)
                gw_set(&self->holders[i].readings, GW_OWNER, GW_OWNER_JOB);
    }
    gw_gpu_add(self->fresh[sample->gpu], &joined, true);
}

static void take(void *context, const gw_sample *sample)
{
    reading *self = context;
    const gw_seat *seat = own_seat(self, sample->gpu);
    const gw_tap *tap = &self->merger->timeline->tap;
    if (seat && self->fresh[sample->gpu])
        add_as_one_job(self, sample);
    if (seat && tap->take) {
        gw_sample placed = *sample;
        placed.gpu = seat->position;
        tap->take(tap->context, &placed);
    }
}

static bool start_afresh(reading *self, const gw_seat *seat)
{
    const gw_timeline *timeline = self->merger->timeline;
    const gw_gpu *first = timeline->gpus[seat->position];
    if (self->fresh[seat->own_position])
        return true;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): gw_read_again() frees all of `fresh` */
    gw_gpu *gpu = self->fresh[seat->own_position] = calloc(1, sizeof *gpu);
    if (!gpu || (first->plot && !(gpu->plot = calloc(1, sizeof *gpu->plot))))
        return false;
    gpu->names = first->names;
    gpu->step_s = timeline->interval_s;
    return true;
}

/* A task whose recording is missing is known only by what its siblings saw of it. */
static bool is_the_jobs(const reading *self, const gw_seat *seat, const gw_process *process)
{
    const char *job = gw_env(self->part->site, "job");
    bool seems_so = process->traits & GW_TRAIT_SIBLING || (job && strcmp(process->job, job) == 0);
    return (seems_so && self->merger->timeline->gpus[seat->position]->job_held) ||
           gw_is_sibling(self->merger, self->part, process);
}

static bool find_siblings(reading *self)
{
    const gw_part_of_job *part = self->part;
    if (!(self->siblings = calloc(part->task.process_count + 1, sizeof *self->siblings)))
        return false;
    for (size_t i = 0; i < part->task.process_count; i++) {
        const gw_process *process = &part->processes[i];
        for (size_t u = 0; process->owner != GW_OWNER_JOB && u < process->use_count; u++) {
            const gw_seat *seat = &self->merger->seats[process->uses[u].gpu];
            if (seat->owner != part->number || !is_the_jobs(self, seat, process))
                continue;
            if (!self->sibling_count || self->siblings[self->sibling_count - 1] != process->pid)
                self->siblings[self->sibling_count++] = process->pid;
            if (!start_afresh(self, seat))
                return false;
        }
    }
    return true;
}

static void replace(reading *self, size_t own_position)
{
    gw_gpu **placed = &self->merger->timeline->gpus[own_seat(self, own_position)->position];
    gw_gpu *first = *placed, *fresh = self->fresh[own_position];
    /* A tap does not see what came after the job's end, and neither depends on who is who. */
    fresh->effort = first->effort;
    gw_plot *plot = first->plot;
    if (plot) {
        gw_plot_line *kept = &plot->lines[GW_PLOT_LINE_JOB_UTIL],
                     *whole = &fresh->plot->lines[GW_PLOT_LINE_JOB_UTIL], own_share = *kept;
        *kept = *whole;
        *whole = own_share;
    }
    first->plot = fresh->plot;
    fresh->plot = plot;
    *placed = fresh;
    self->fresh[own_position] = first;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the loop frees all of `fresh` */
bool gw_read_again(gw_merger *merger, const gw_part_of_job *part, gw_error *error)
{
    reading self = {.merger = merger, .part = part};
    gw_timeline *own = NULL;
    gw_fail(error, "out of memory");
    bool read = find_siblings(&self);
    if (read && (self.sibling_count || merger->timeline->tap.take)) {
        if ((own = gw_timeline_new())) {
            own->window = merger->timeline->window;
            own->tap = (gw_tap){take, &self};
        }
        read = own && merger->read(merger->context, part->path, own, error);
    }
    for (size_t i = 0; i < part->gpu_count; i++) {
        if (read && self.fresh[i])
            replace(&self, i);
        gw_gpu_free(self.fresh[i]);
    }
    gw_timeline_free(own);
    free(self.siblings);
    free(self.holders);
    return read;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

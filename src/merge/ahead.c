/* Reads the next few recordings on other cores, and hands them over in the order given. */
#include "merge/merger.h"

#include "model/plots.h"

#include <sched.h>

static void *read_one(void *argument)
{
    gw_pending *one = argument;
    one->was_read = one->merger->read(one->merger->context, one->path, one->own, &one->problem);
    return NULL;
}

static size_t count_readers(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0
               ? (size_t)GW_MIN(CPU_COUNT(&cores), GW_MOST_READERS)
               : GW_MOST_READERS;
}

static void begin(gw_ahead *self, gw_pending *one, const char *path)
{
    const gw_timeline *job = self->merger->timeline;
    *one = (gw_pending){.merger = self->merger, .path = path, .own = gw_timeline_new()};
    if (!one->own || (job->host_side.plot && !gw_timeline_plot(one->own))) {
        gw_timeline_free(one->own);
        one->own = NULL;
        return;
    }
    one->own->window = job->window;
    one->aside = self->readers > 1 && pthread_create(&one->thread, NULL, read_one, one) == 0;
}

gw_pending *gw_ahead_next(gw_ahead *self)
{
    if (!self->readers)
        self->readers = count_readers();
    for (; self->begun < GW_MIN(self->taken + self->readers, self->merger->path_count);
         self->begun++)
        begin(self, &self->pending[self->begun % self->readers], self->paths[self->begun]);
    gw_pending *one = &self->pending[self->taken++ % self->readers];
    if (one->aside)
        pthread_join(one->thread, NULL);
    else if (one->own)
        read_one(one);
    return one;
}

void gw_ahead_stop(gw_ahead *self)
{
    for (; self->taken < self->begun; self->taken++) {
        gw_pending *one = &self->pending[self->taken % self->readers];
        if (one->aside)
            pthread_join(one->thread, NULL);
        gw_timeline_free(one->own);
    }
}

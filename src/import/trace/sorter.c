#include "import/trace/sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RUN_EVENTS = 1 << 20, /* 32 MiB, and qsort takes as much again */
    READ_AHEAD = 512,
};

typedef struct gw_sorted_run {
    off_t offset;
    size_t unread, count, next;
    gw_trace_event events[READ_AHEAD];
} run;

const char *gw_scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] ? folder : "/tmp";
}

static FILE *open_scratch(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpuwhy-XXXXXX", gw_scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path);
    FILE *file = fdopen(fd, "w+");
    if (!file)
        close(fd);
    return file;
}

static void sort_in_memory(gw_sorter *sorter)
{
    if (sorter->count)
        qsort(sorter->events, sorter->count, sizeof *sorter->events, gw_trace_event_order);
}

static bool spill(gw_sorter *sorter)
{
    if ((!sorter->file && !(sorter->file = open_scratch())) ||
        !gw_reserve(&sorter->runs, &sorter->run_capacity, sorter->run_count + 1, sizeof(run)))
        return false;
    run *added = &sorter->runs[sorter->run_count++];
    added->offset = ftello(sorter->file);
    added->unread = sorter->count;
    sort_in_memory(sorter);
    sorter->count = 0;
    return fwrite(sorter->events, sizeof *sorter->events, added->unread, sorter->file) ==
               added->unread &&
           fflush(sorter->file) == 0;
}

void gw_sorter_add(gw_sorter *sorter, const gw_trace_event *event)
{
    if (sorter->failure)
        return;
    if ((sorter->count == RUN_EVENTS && !spill(sorter)) ||
        !gw_reserve(&sorter->events, &sorter->capacity, sorter->count + 1, sizeof *event))
        sorter->failure = errno ? errno : EIO;
    else
        sorter->events[sorter->count++] = *event;
}

void gw_sorter_sort(gw_sorter *sorter)
{
    sort_in_memory(sorter);
}

static const gw_trace_event *head_of(gw_sorter *sorter, run *from)
{
    if (from->next == from->count && from->unread) {
        from->next = 0;
        from->count = GW_MIN(from->unread, READ_AHEAD);
        size_t size = from->count * sizeof *from->events;
        if (pread(fileno(sorter->file), from->events, size, from->offset) != (ssize_t)size)
            sorter->failure = EIO;
        from->unread -= from->count;
        from->offset += (off_t)size;
    }
    return from->next < from->count ? &from->events[from->next] : NULL;
}

bool gw_sorter_next(gw_sorter *sorter, gw_trace_event *event)
{
    const gw_trace_event *first =
        sorter->next < sorter->count ? &sorter->events[sorter->next] : NULL;
    size_t *taken = &sorter->next;
    for (size_t i = 0; i < sorter->run_count; i++) {
        const gw_trace_event *head = head_of(sorter, &sorter->runs[i]);
        if (head && (!first || gw_trace_event_order(head, first) < 0)) {
            first = head;
            taken = &sorter->runs[i].next;
        }
    }
    if (!first || sorter->failure)
        return false;
    *event = *first;
    ++*taken;
    return true;
}

void gw_sorter_free(gw_sorter *sorter)
{
    if (sorter->file)
        fclose(sorter->file);
    free(sorter->events);
    free(sorter->runs);
}

#include "cli/progress.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const long QUIET_MS = 1000, REDRAW_MS = 250;

enum {
    NAME_COLUMNS = 14, /* the line fits 40 columns */
    WIDTH = 39,
};

static bool ends_within(gw_progress_line *line, long wait_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + wait_ms * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    return sem_timedwait(&line->done, &until) == 0;
}

static void draw(gw_progress *progress, double elapsed_s)
{
    const char *path = progress->name;
    long long done = progress->done, size = progress->size;
    char name[NAME_COLUMNS + 1];
    path = path ? path : "";
    GW_COPY(name, path + strlen(path) - GW_MIN(strlen(path), NAME_COLUMNS));
    for (char *at = name; *at; at++)
        *at = (char)(*at < ' ' || *at > '~' ? '?' : *at);
    gw_phrase far =
        size > 0 ? gw_phrasef("%lld%%", GW_MIN(100 * done / size, 100)) : gw_seconds(elapsed_s);
    dprintf(STDERR_FILENO, "\r%-*s", WIDTH,
            gw_phrasef("gpuwhy: reading %s  %s", name, far.text).text);
}

static void *show(void *argument)
{
    gw_progress_line *line = argument;
    double start_s = gw_now_s();
    if (ends_within(line, QUIET_MS))
        return NULL;
    do
        draw(&line->progress, gw_now_s() - start_s);
    while (!ends_within(line, REDRAW_MS));
    dprintf(STDERR_FILENO, "\r%*s\r", WIDTH, "");
    return NULL;
}

gw_progress *gw_progress_start(gw_progress_line *line)
{
    line->running = isatty(STDERR_FILENO) && sem_init(&line->done, 0, 0) == 0 &&
                    pthread_create(&line->thread, NULL, show, line) == 0;
    return line->running ? &line->progress : NULL;
}

void gw_progress_stop(gw_progress_line *line)
{
    if (!line->running)
        return;
    sem_post(&line->done);
    pthread_join(line->thread, NULL);
    sem_destroy(&line->done);
}

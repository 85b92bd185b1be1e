/* A line on the terminal while reading takes over a second. It has a thread of its own, since a
 * reader may be inside SQLite or waiting for a pipe. */
#ifndef GW_PROGRESS_H
#define GW_PROGRESS_H

#include "import/lines.h"

#include <pthread.h>
#include <semaphore.h>

typedef struct {
    gw_progress progress;
    bool running;
    pthread_t thread;
    sem_t done;
} gw_progress_line;

/* `line` starts as zeros. Returns what readers should fill, or NULL if stderr is no terminal. */
gw_progress *gw_progress_start(gw_progress_line *line);

/* Wipes the line. */
void gw_progress_stop(gw_progress_line *line);

#endif

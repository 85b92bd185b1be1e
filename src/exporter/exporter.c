#include "exporter/exporter.h"

#include "base/text.h"
#include "exporter/collector.h"
#include "exporter/http.h"
#include "exporter/textfile.h"

#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <time.h>

/* Long enough for a sound driver, so that the first scrape is not an empty one. */
static const double FIRST_SAMPLE_WAIT_S = 0.5;
static const int THREAD_END_WAIT_S = 2;

static bool start_thread(pthread_t *thread, void *(*run)(void *), gw_board *board, gw_error *error)
{
    int status = pthread_create(thread, NULL, run, board);
    return status == 0 || gw_fail(error, "cannot start a thread: %s", strerror(status));
}

static bool join(pthread_t thread)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += THREAD_END_WAIT_S;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

bool gw_exporter_run(const gw_exporter_options *options, int stop_fd, gw_error *error)
{
    static gw_board board = {.lock = PTHREAD_MUTEX_INITIALIZER};
    board.options = options;
    board.stop_fd = stop_fd;
    /* Timelines and diagnoses are mostly untouched: as mappings they cost little, and go back. */
    mallopt(M_MMAP_THRESHOLD, 32 << 10);
    mallopt(M_ARENA_MAX, 1);
    if (options->textfile && !gw_textfile_check(options->textfile, error))
        return false;
    gw_http *http = options->listen ? gw_http_open(&board, error) : NULL;
    pthread_t collector, writer;
    if ((options->listen && !http) || !start_thread(&collector, gw_collect, &board, error))
        return false;
    double deadline_s = gw_now_s() + FIRST_SAMPLE_WAIT_S;
    while (!gw_board_has_sample(&board) && gw_now_s() < deadline_s)
        poll(NULL, 0, 5);
    if (options->textfile && !start_thread(&writer, gw_textfile_keep, &board, error))
        return false;
    if (http)
        gw_http_serve(http);
    while (gw_board_rest(&board, -1, gw_now_s() + 3600))
        ;
    gw_http_close(http);
    bool ended = join(collector);
    if ((!options->textfile || join(writer)) && ended)
        gw_board_post(&board, NULL);
    return true;
}

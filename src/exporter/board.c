#include "exporter/board.h"

#include "base/text.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>

static const gw_family UP = {"gpuwhy_up", "1 if every GPU is being read.", false};
static const gw_family BUILD = {"gpuwhy_build_info", "The exporter's version.", false};
static const gw_family AGE = {"gpuwhy_sample_age_seconds",
                              "Time since the GPU last gave a reading.", false};
static const gw_family RESTARTS = {"gpuwhy_sampler_restarts_total",
                                   "How often the driver was opened again.", true};
static const gw_family UPDATE = {"gpuwhy_update_timestamp_seconds", "When these figures were made.",
                                 false};

gw_sheet *gw_sheet_new(size_t gpu_capacity)
{
    gw_sheet *sheet = calloc(1, sizeof *sheet + gpu_capacity * sizeof sheet->gpus[0]);
    if (sheet)
        sheet->holders = 1;
    return sheet;
}

void gw_sheet_release(gw_sheet *sheet)
{
    if (!sheet || --sheet->holders)
        return;
    for (size_t i = 0; i < sheet->gpu_count; i++)
        free(sheet->gpus[i].labels);
    gw_bytes_free(&sheet->body);
    free(sheet);
}

void gw_board_post(gw_board *board, gw_sheet *sheet)
{
    pthread_mutex_lock(&board->lock);
    gw_sheet *old = board->sheet;
    board->sheet = sheet;
    pthread_mutex_unlock(&board->lock);
    gw_sheet_release(old);
}

gw_scrapes gw_board_scrapes(gw_board *board)
{
    pthread_mutex_lock(&board->lock);
    gw_scrapes scrapes = board->scrapes;
    pthread_mutex_unlock(&board->lock);
    return scrapes;
}

static gw_sheet *hold(gw_board *board, bool for_prometheus)
{
    pthread_mutex_lock(&board->lock);
    gw_sheet *sheet = board->sheet;
    if (sheet)
        sheet->holders++;
    if (sheet && for_prometheus)
        board->scrapes = (gw_scrapes){{sheet->number, board->scrapes.sheets[0]}, gw_now_s()};
    pthread_mutex_unlock(&board->lock);
    return sheet;
}

bool gw_board_has_sample(gw_board *board)
{
    gw_sheet *sheet = hold(board, false);
    bool sampled = sheet && sheet->sampled;
    gw_sheet_release(sheet);
    return sampled;
}

double gw_stale_s(const gw_exporter_options *options)
{
    return 3 + 2 * options->interval_ms / 1000.0;
}

static bool is_fresh(const gw_board *board, const gw_sheet *sheet)
{
    return sheet && gw_now_s() - sheet->made_s < gw_stale_s(board->options);
}

gw_sheet *gw_board_read(gw_board *board, bool for_prometheus, gw_exposition *out)
{
    gw_sheet *sheet = hold(board, for_prometheus);
    bool fresh = is_fresh(board, sheet);
    double now_s = gw_now_s();
    gw_labels host = {0};
    gw_label(&host, "Hostname", board->options->hostname);
    gw_expose(out, &UP, host.text, fresh && !sheet->problem[0]);
    for (size_t i = 0; sheet && i < sheet->gpu_count; i++)
        gw_expose(out, &AGE, sheet->gpus[i].labels, fmax(now_s - sheet->gpus[i].read_s, 0));
    gw_expose(out, &RESTARTS, host.text, sheet ? sheet->restarts : 0);
    gw_expose(out, &UPDATE, host.text, sheet ? sheet->made_unix_s : NAN);
    gw_label(&host, "version", GPUWHY_VERSION);
    gw_expose(out, &BUILD, host.text, 1);
    if (fresh)
        return sheet;
    gw_sheet_release(sheet);
    return NULL;
}

bool gw_board_is_healthy(gw_board *board, gw_error *problem)
{
    gw_sheet *sheet = hold(board, false);
    if (is_fresh(board, sheet))
        GW_COPY(problem->text, sheet->problem);
    else if (sheet)
        gw_fail(problem, "reading the node's processes has been stuck for %s",
                gw_seconds(gw_now_s() - sheet->made_s).text);
    else
        gw_fail(problem, "there is no sample yet");
    gw_sheet_release(sheet);
    return !problem->text[0];
}

bool gw_board_rest(const gw_board *board, int fd, double deadline_s)
{
    struct pollfd watched[] = {{board->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    poll(watched, GW_COUNT(watched), gw_timeout_ms(deadline_s));
    return !watched[0].revents;
}

/* What the exporter's threads share: the latest page of metrics, and who has seen which. */
#ifndef GW_BOARD_H
#define GW_BOARD_H

#include "exporter/exporter.h"
#include "exporter/exposition.h"

#include <pthread.h>
#include <stdatomic.h>

/* It does not change once it is posted. */
typedef struct {
    atomic_int holders;
    uint64_t number;
    double made_s, made_unix_s;
    unsigned restarts;
    bool sampled;      /* the driver has answered, for better or worse */
    char problem[640]; /* "" if every GPU is being read */
    gw_bytes body;
    size_t gpu_count;
    struct gw_sheet_gpu {
        char *labels;
        double read_s;
    } gpus[];
} gw_sheet;

/* The caller holds it. NULL without memory. */
gw_sheet *gw_sheet_new(size_t gpu_capacity);
void gw_sheet_release(gw_sheet *sheet);

/* Prometheus's last two scrapes, the latest first. */
typedef struct {
    uint64_t sheets[2];
    double at_s; /* 0 if there was none */
} gw_scrapes;

typedef struct {
    const gw_exporter_options *options;
    int stop_fd;
    pthread_mutex_t lock;
    gw_sheet *sheet;
    gw_scrapes scrapes;
} gw_board;

/* Takes over the caller's hold on `sheet`. */
void gw_board_post(gw_board *board, gw_sheet *sheet);
gw_scrapes gw_board_scrapes(gw_board *board);
bool gw_board_has_sample(gw_board *board);

/* A reading that is older than this is not exported. */
double gw_stale_s(const gw_exporter_options *options);

/* Writes the metrics that depend on the time of asking. Returns the sheet whose body follows them,
 * which the caller releases; or NULL if there is no fresh one. */
gw_sheet *gw_board_read(gw_board *board, bool for_prometheus, gw_exposition *out);

bool gw_board_is_healthy(gw_board *board, gw_error *problem);

/* Waits for the deadline, or until `fd` is readable unless that is -1. False once it is time to
 * end. */
bool gw_board_rest(const gw_board *board, int fd, double deadline_s);

#endif

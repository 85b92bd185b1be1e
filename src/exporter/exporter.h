/* The Prometheus exporter. One thread follows the node and posts a page of metrics to a board, and
 * others hand out the latest page. So neither the driver, /proc, a file system nor a client can
 * hold up the rest. */
#ifndef GW_EXPORTER_H
#define GW_EXPORTER_H

#include "base/base.h"

typedef struct {
    const char *helper_program;
    const char *listen;   /* ADDRESS:PORT, or NULL */
    const char *textfile; /* a file or a folder, or NULL */
    const char *hostname;
    int interval_ms;
    double linger_s; /* the least time for which an ended job's counters stay */
    bool jobstats;
    void (*tell)(const char *sentence); /* for the log; any thread may call it */
} gw_exporter_options;

/* Runs until `stop_fd` is readable. False if it could not start. A thread that is stuck by then is
 * left behind, so `options` must last until the process ends. */
bool gw_exporter_run(const gw_exporter_options *options, int stop_fd, gw_error *error);

#endif

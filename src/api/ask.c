/* The calls that get a report. Each has an agent do the work. */
#include "api/link.h"
#include "sampler/helpers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The agent gives up on the driver by itself, so these only guard against a stopped agent. A file
 * takes as long as it is large. */
static const double WATCH_PATIENCE_S = 30;
static const double LOOK_PATIENCE_S = GW_ONCE_DRIVER_WAIT_S + GW_ONCE_CUDA_WAIT_S + 30;

struct gpuwhy_watch {
    gw_api_link link;
};

static bool start_on(gw_api_link *link, const char *task, pid_t pid, const char *const *options,
                     gpuwhy_error *error)
{
    char text[16];
    snprintf(text, sizeof text, "%d", pid);
    return gw_link_start(link, task, options, (const char *[]){text, NULL}, error);
}

static gpuwhy_report *take_last_report(gw_api_link *link, double patience_s, gpuwhy_error *error)
{
    gpuwhy_report *report = gw_link_await(link, GW_SAYS_REPORT, patience_s, error);
    gw_link_close(link);
    return report;
}

gpuwhy_report *gpuwhy_look(pid_t pid, gpuwhy_error *error)
{
    gw_api_link link;
    return start_on(&link, "look", pid, NULL, error)
               ? take_last_report(&link, LOOK_PATIENCE_S, error)
               : NULL;
}

gpuwhy_report *gpuwhy_explain(const char *const *paths, const char *const *options,
                              gpuwhy_error *error)
{
    gw_api_link link;
    return gw_link_start(&link, "explain", options, paths, error)
               ? take_last_report(&link, INFINITY, error)
               : NULL;
}

gpuwhy_watch *gpuwhy_watch_start(pid_t pid, const char *const *options, gpuwhy_error *error)
{
    gpuwhy_watch *watch = malloc(sizeof *watch);
    if (!watch) {
        gw_api_fail(error, GPUWHY_SYSTEM, "out of memory");
        return NULL;
    }
    void *started = start_on(&watch->link, "watch", pid, options, error)
                        ? gw_link_await(&watch->link, GW_SAYS_STARTED, WATCH_PATIENCE_S, error)
                        : NULL;
    if (started) {
        free(started);
        return watch;
    }
    gw_link_close(&watch->link);
    free(watch);
    return NULL;
}

static bool exists(const gpuwhy_watch *watch, gpuwhy_error *error)
{
    return watch || gw_api_fail(error, GPUWHY_BAD_INPUT, "there is no watch");
}

int gpuwhy_watch_wait(gpuwhy_watch *watch, double seconds)
{
    if (!watch)
        return 1;
    gw_link_await_end(&watch->link, seconds);
    return watch->link.ended;
}

gpuwhy_report *gpuwhy_watch_report(gpuwhy_watch *watch, gpuwhy_error *error)
{
    return exists(watch, error) && gw_link_ask(&watch->link, GW_ASKS_REPORT, error)
               ? gw_link_await(&watch->link, GW_SAYS_REPORT, WATCH_PATIENCE_S, error)
               : NULL;
}

gpuwhy_report *gpuwhy_watch_stop(gpuwhy_watch *watch, gpuwhy_error *error)
{
    if (!exists(watch, error))
        return NULL;
    gpuwhy_report *report = NULL;
    if (gw_link_ask(&watch->link, GW_ASKS_STOP, error))
        report = gw_link_await(&watch->link, GW_SAYS_REPORT, WATCH_PATIENCE_S, error);
    gw_link_close(&watch->link);
    free(watch);
    return report;
}

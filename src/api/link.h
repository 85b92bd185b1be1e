/* The library's end of an agent: starting it, hearing it and reaping it, inside a host that may do
 * anything with its signals and children. */
#ifndef GW_API_LINK_H
#define GW_API_LINK_H

#include "api/wire.h"
#include "base/spawn.h"

typedef struct {
    gw_helper agent;
    pid_t host;
    bool ended; /* the agent has no more to watch, or is gone */
} gw_api_link;

/* Always returns false. `error` may be NULL. */
bool gw_api_fail(gpuwhy_error *error, gpuwhy_status status, const char *format, ...)
    GW_PRINTF(3, 4);

/* Both lists end in NULL, and `options` may be NULL. */
bool gw_link_start(gw_api_link *link, const char *task, const char *const *options,
                   const char *const *subjects, gpuwhy_error *error);

bool gw_link_ask(gw_api_link *link, gw_saying saying, gpuwhy_error *error);

/* Waits for that saying, and returns its bytes to free. On NULL the link may have been closed. */
void *gw_link_await(gw_api_link *link, gw_saying wanted, double patience_s, gpuwhy_error *error);

/* Sets `ended` if the agent says so in that time. */
void gw_link_await_end(gw_api_link *link, double seconds);

/* Ends and reaps the agent. In a forked child it only lets go of it. */
void gw_link_close(gw_api_link *link);

#endif

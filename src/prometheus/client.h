/* GET requests to one server, through libcurl, which is opened here and nowhere else. */
#ifndef GW_CLIENT_H
#define GW_CLIENT_H

#include "base/base.h"

typedef struct {
    const char *url;
    const char *token_file, *ca_file; /* or NULL */
    double timeout_s;                 /* for one request */
} gw_server;

enum {
    GW_CLIENT_AT_ONCE = 4 /* requests. Prometheus gives each query one core. */
};

typedef struct gw_client gw_client;

typedef struct {
    long status; /* 0 if the answer did not come in time, or was too large */
    gw_bytes body;
} gw_response;

gw_client *gw_client_open(const gw_server *server, gw_error *error);
void gw_client_close(gw_client *client);

/* The server's address without credentials, for messages. */
const char *gw_client_name(const gw_client *client);

/* Sends a request; at most GW_CLIENT_AT_ONCE may be unanswered. `path` follows the server's URL.
 * `parameters` are names and values by turns, up to a NULL. */
bool gw_client_send(gw_client *client, const char *path, const char *const *parameters,
                    gw_error *error);

/* Waits for the answer to the oldest, which lasts until the next is sent. NULL if the server cannot
 * be reached. */
const gw_response *gw_client_receive(gw_client *client, gw_error *error);

/* Gives up all that are unanswered. */
void gw_client_cancel(gw_client *client);

/* Copies what the server said, or a stand-in for it if it repeats a secret. */
void gw_client_quote(const gw_client *client, const char *said, char *to, size_t size);

#endif

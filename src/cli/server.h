/* The options that name a Prometheus server, which `fleet` and `explain` share. */
#ifndef GW_CLI_SERVER_H
#define GW_CLI_SERVER_H

#include "cli/cli.h"
#include "prometheus/query.h"

enum {
    GW_OPTION_PROMETHEUS = GW_OPTION_FIRST_FREE + 100,
    GW_OPTION_SINCE,
    GW_OPTION_TOKEN_FILE,
    GW_OPTION_CA_FILE,
    GW_OPTION_TIMEOUT,
};

typedef struct {
    gw_server server;
    double since_s; /* 0 if not given */
    bool any_given;
} gw_server_choice;

extern const gw_option gw_server_options[];

/* False, after a message, for a bad value. */
bool gw_server_option(gw_server_choice *choice, int id, const char *value);

/* Sets `prometheus->client`, which the caller closes. False, after a message. */
bool gw_server_open(const gw_server_choice *choice, const gw_output *output,
                    gw_prometheus *prometheus);

/* The sentence for one of the server's warnings. Its own words may name hosts. */
gw_error gw_warning_note(const gw_prometheus *prometheus, size_t position, bool redact);

/* The end of this second, so that the newest scrape is included. */
double gw_server_now_s(void);

#endif

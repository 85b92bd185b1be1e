#include "cli/server.h"

#include <time.h>

/* A little over Prometheus's own limit, whose refusal says more. */
static const double TIMEOUT_S = 130;

const gw_option gw_server_options[] = {
    {"prometheus", GW_OPTION_PROMETHEUS, "URL",
     "the Prometheus, Thanos or Mimir server to ask, with any path prefix", NULL},
    {"since", GW_OPTION_SINCE, "TIME", "how far back to look there: 90m, 12h, 7d", NULL},
    {"token-file", GW_OPTION_TOKEN_FILE, "FILE", "send the bearer token that this file holds",
     NULL},
    {"ca-file", GW_OPTION_CA_FILE, "FILE", "trust this certificate authority for HTTPS", NULL},
    {"timeout", GW_OPTION_TIMEOUT, "TIME", "the longest wait for one answer (130s)", NULL},
    {0},
};

bool gw_server_option(gw_server_choice *choice, int id, const char *value)
{
    gw_server *server = &choice->server;
    choice->any_given = true;
    if (id == GW_OPTION_SINCE)
        return gw_parse_duration("--since", value, &choice->since_s);
    if (id == GW_OPTION_TIMEOUT)
        return gw_parse_duration("--timeout", value, &server->timeout_s);
    *(id == GW_OPTION_PROMETHEUS ? &server->url
      : id == GW_OPTION_CA_FILE  ? &server->ca_file
                                 : &server->token_file) = value;
    return true;
}

bool gw_server_open(const gw_server_choice *choice, const gw_output *output,
                    gw_prometheus *prometheus)
{
    gw_server server = choice->server;
    if (server.timeout_s <= 0)
        server.timeout_s = TIMEOUT_S;
    if ((server.token_file && !gw_output_spares(output, server.token_file)) ||
        (server.ca_file && !gw_output_spares(output, server.ca_file)))
        return false;
    if (!(prometheus->client = gw_client_open(&server, prometheus->error)))
        gw_complain("%s.", prometheus->error->text);
    return prometheus->client;
}

double gw_server_now_s(void)
{
    return (double)time(NULL) + 1;
}

gw_error gw_warning_note(const gw_prometheus *prometheus, size_t position, bool redact)
{
    gw_error note = {"The server warns that its answer may be partial, so time may be missing"};
    GW_APPENDF(note.text, "%s%s", redact ? "." : ": ",
               redact ? "" : prometheus->warnings[position]);
    return note;
}

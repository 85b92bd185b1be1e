/* gpuwhy fleet */
#include "cli/server.h"

#include "fleet/forms.h"
#include "fleet/rank.h"

#include <stdlib.h>
#include <string.h>

static const double DEFAULT_SINCE_S = 7 * 86400;
static const size_t DEFAULT_ROWS = 20, DEFAULT_PAGE_ROWS = 100;

typedef struct {
    gw_server_choice server;
    gw_output output;
    gw_ranking ranking;
    double from_s, to_s; /* 0 if not given */
    int top;
    json_t *report;
} request;

static bool write_form(const void *subject, gw_form form, FILE *out)
{
    const request *asked = subject;
    size_t rows = asked->top             ? (size_t)asked->top
                  : form == GW_FORM_HTML ? DEFAULT_PAGE_ROWS
                                         : DEFAULT_ROWS;
    gw_page page = gw_page_for(out, fileno(out));
    if (form == GW_FORM_JSON)
        return gw_write_json(asked->report, out);
    if (form == GW_FORM_TEXT)
        gw_fleet_text(asked->report, rows, &page);
    else
        (form == GW_FORM_HTML ? gw_fleet_html : gw_fleet_markdown)(asked->report, rows, out);
    return true;
}

static int report(request *asked, gw_fleet *fleet, const gw_prometheus *prometheus)
{
    bool redact = asked->ranking.redact = asked->output.redact;
    for (size_t i = 0; i < prometheus->warning_count && !(redact && i); i++)
        gw_fleet_note(fleet, "%s", gw_warning_note(prometheus, i, redact).text);
    if (!(asked->report = gw_fleet_report(fleet, &asked->ranking)))
        return gw_complain("out of memory.");
    int status = gw_output_write(&asked->output, write_form, asked, stdout);
    if (status == GW_EXIT_DONE && asked->output.fail &&
        gw_fleet_has_finding(asked->report, asked->output.fail_on))
        status = GW_EXIT_FINDING;
    json_decref(asked->report);
    return status;
}

enum {
    BY = GW_OPTION_FIRST_FREE,
    FROM,
    TO,
    PRICE,
    ENERGY_PRICE,
    TOP
};

static const gw_option OPTIONS[] = {
    {"by", BY, "WHAT", "rank by job (the default), user, cause or node", "job user cause node"},
    {"price", PRICE, "AMOUNT", "what a GPU-hour costs: 2.50, '$2.50' or 2.50EUR", NULL},
    {"energy-price", ENERGY_PRICE, "AMOUNT", "what a kWh costs, if that comes on top", NULL},
    {"top", TOP, "N", "show this many rows (20, and 100 on a page); JSON has all", NULL},
    {"from", FROM, "TIME", "begin here, in place of --since: 2026-01-31, or 2026-01-31T14:05Z",
     NULL},
    {"to", TO, "TIME", "end here, and not now", NULL},
    {0},
};

/* A currency may stand before or after the number. */
static bool read_price(const char *option, const char *text, double *price, gw_ranking *ranking)
{
    size_t before = strcspn(text, "0123456789.-");
    const char *number = text + before, *after = number + strspn(number, "0123456789.");
    char *end;
    *price = strtod(gw_phrasef("%.*s", (int)(after - number), number).text, NULL);
    strtod(number, &end);
    gw_phrase currency =
        gw_phrasef("%.*s%s", (int)strcspn(gw_phrasef("%.*s", (int)before, text).text, " "), text,
                   after + strspn(after, " "));
    if (after == number || end != after || (before && *after) || *price > 1e9 ||
        strpbrk(after, "0123456789,") || strlen(currency.text) >= sizeof ranking->currency) {
        gw_complain("%s takes an amount such as 2.50, '$2.50' or 2.50EUR, not \"%s\".", option,
                    text);
        return false;
    }
    if (currency.text[0] && ranking->currency[0] && strcmp(currency.text, ranking->currency) != 0) {
        gw_complain("--price and --energy-price must be in one currency.");
        return false;
    }
    if (currency.text[0])
        GW_COPY(ranking->currency, currency.text);
    return true;
}

static bool read_time(const char *option, const char *text, double *epoch_s)
{
    if (gw_read_timestamp(text, epoch_s))
        return true;
    gw_complain(
        "%s takes a date (2026-01-31), a time (2026-01-31T14:05, with Z or +01:00 unless it "
        "is local) or seconds from 1970, not \"%s\".",
        option, text);
    return false;
}

static bool take_option(void *context, int option, const char *value)
{
    request *asked = context;
    gw_ranking *ranking = &asked->ranking;
    switch (option) {
    case BY:
        for (ranking->by = 0; ranking->by < GW_BY_COUNT; ranking->by++)
            if (strcmp(value, gw_grouping_names[ranking->by]) == 0)
                return true;
        gw_complain("--by takes job, user, cause or node, not \"%s\".", value);
        return false;
    case FROM:
        return read_time("--from", value, &asked->from_s);
    case TO:
        return read_time("--to", value, &asked->to_s);
    case PRICE:
        return read_price("--price", value, &ranking->per_gpu_h, ranking);
    case ENERGY_PRICE:
        return read_price("--energy-price", value, &ranking->per_kwh, ranking);
    case TOP:
        return gw_parse_integer("--top", value, 1, 10000000, &asked->top);
    default:
        return option >= GW_OPTION_PROMETHEUS ? gw_server_option(&asked->server, option, value)
                                              : gw_output_option(&asked->output, option, value);
    }
}

static int fleet_main(int argc, char **argv)
{
    request asked = {.ranking = {.per_gpu_h = NAN, .per_kwh = NAN}};
    int status = gw_parse_options(&gw_fleet_command, argc, argv, take_option, &asked);
    if (status != GW_GO_ON)
        return status;
    if (!asked.server.server.url || optind < argc)
        return gw_complain("fleet takes no arguments, and needs --prometheus URL, such as "
                           "--prometheus http://localhost:9090.");
    double since_s = asked.server.since_s;
    if (asked.from_s > 0 && since_s > 0)
        return gw_complain("give --since or --from, not both.");
    double to_s = asked.to_s > 0 ? asked.to_s : gw_server_now_s();
    double from_s =
        asked.from_s > 0 ? asked.from_s : to_s - (since_s > 0 ? since_s : DEFAULT_SINCE_S);
    if (from_s >= to_s)
        return gw_complain("--from must come before %s.", asked.to_s > 0 ? "--to" : "now");

    gw_error error = {"out of memory"};
    gw_prometheus prometheus = {.error = &error};
    if (!gw_server_open(&asked.server, &asked.output, &prometheus))
        return GW_EXIT_USAGE;
    gw_fleet fleet = {0};
    status = gw_fleet_read(&fleet, &prometheus, from_s, to_s) ? report(&asked, &fleet, &prometheus)
                                                              : gw_complain("%s.", error.text);
    gw_fleet_free(&fleet);
    gw_client_close(prometheus.client);
    return status;
}

const gw_command gw_fleet_command = {
    .name = "fleet",
    .usage = "--prometheus URL [OPTION...]",
    .purpose = "Rank a cluster's jobs by GPU time lost.",
    .about =
        "It reads what Prometheus has from `gpuwhy serve`, from dcgm-exporter or from both, for\n"
        "the last 7 days unless told otherwise. Each row has its main cause and the fix.\n"
        "`gpuwhy explain --prometheus URL --job ID` gives one job's report.\n",
    .options = {gw_server_options, OPTIONS, gw_output_options},
    .examples =
        "gpuwhy fleet --prometheus http://localhost:9090\n"
        "gpuwhy fleet --prometheus http://localhost:9090 --since 30d --by user --price 2.50\n"
        "gpuwhy fleet --prometheus https://mon.example/prom --token-file token --html=week.html\n",
    .main = fleet_main,
};

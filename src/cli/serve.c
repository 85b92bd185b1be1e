/* gpuwhy serve */
#include "cli/command.h"

#include "exporter/exporter.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

static const char DEFAULT_ADDRESS[] = "127.0.0.1:9400";
static const int DEFAULT_INTERVAL_MS = 1000;
/* Nothing tells when a file was read, so there the wait is Prometheus's default interval. */
static const double LINGER_S = 5, TEXTFILE_LINGER_S = 60;

enum {
    LISTEN = GW_OPTION_FIRST_FREE,
    TEXTFILE,
    JOBSTATS,
    HOSTNAME,
    INTERVAL,
    LINGER
};

static const gw_option OPTIONS[] = {
    {"listen", LISTEN, "ADDR:PORT",
     "where to listen (127.0.0.1:9400); [::]:9400 is every address, and port 0 a free one", NULL},
    {"textfile", TEXTFILE, "FILE",
     "keep this file for node_exporter, and listen only with --listen", NULL},
    {"jobstats", JOBSTATS, NULL, "also export jobstats' names", NULL},
    {"hostname", HOSTNAME, "NAME", "the Hostname label ($NODE_NAME, or else the host's name)",
     NULL},
    {"interval", INTERVAL, "MS", "time between readings, from 200 to 60000 (1000)", NULL},
    {"linger", LINGER, "TIME",
     "the least time for which an ended job's counters stay (5s; 60s with --textfile)", NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    gw_exporter_options *options = context;
    if (id == INTERVAL)
        return gw_parse_integer("--interval", value, 200, 60000, &options->interval_ms);
    if (id == LINGER)
        return gw_parse_duration("--linger", value, &options->linger_s);
    if (id == JOBSTATS)
        return options->jobstats = true;
    *(id == LISTEN     ? &options->listen
      : id == TEXTFILE ? &options->textfile
                       : &options->hostname) = value;
    if (!*value)
        gw_complain("--%s needs a value.", OPTIONS[id - LISTEN].name);
    return *value;
}

static void fill_defaults(gw_exporter_options *options)
{
    static char host[256];
    const char *node_name = getenv("NODE_NAME");
    gethostname(host, sizeof host - 1);
    if (!options->hostname)
        options->hostname = node_name && *node_name ? node_name : host;
    if (!options->listen && !options->textfile)
        options->listen = DEFAULT_ADDRESS;
    if (options->linger_s == 0)
        options->linger_s = options->textfile ? TEXTFILE_LINGER_S : LINGER_S;
}

/* Past stdio, whose lock a thread that is stuck here would keep from the others. */
static void tell(const char *sentence)
{
    dprintf(STDERR_FILENO, "gpuwhy: %s\n", sentence);
}

static int serve_main(int argc, char **argv)
{
    static gw_exporter_options options = {.helper_program = "/proc/self/exe", .tell = tell};
    options.interval_ms = DEFAULT_INTERVAL_MS;
    int status = gw_parse_options(&gw_serve_command, argc, argv, take_option, &options);
    if (status != GW_GO_ON)
        return status;
    if (optind < argc)
        return gw_complain("unexpected \"%s\". See `gpuwhy serve --help`.", argv[optind]);
    fill_defaults(&options);

    /* The signal is never read, so every thread sees it. */
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int stop_fd = signalfd(-1, &ending, SFD_CLOEXEC);
    if (stop_fd < 0)
        return gw_complain("cannot watch for signals: %s.", strerror(errno));
    gw_error error;
    return gw_exporter_run(&options, stop_fd, &error) ? GW_EXIT_DONE
                                                      : gw_complain("%s.", error.text);
}

const gw_command gw_serve_command = {
    .name = "serve",
    .usage = "[OPTION...]",
    .purpose = "Export this node to Prometheus.",
    .about =
        "/metrics has dcgm-exporter's names, and each job's GPU time by cause and its findings.\n"
        "/health says whether every GPU is being read. It needs no root, but as root it also sees\n"
        "what other users' jobs were allotted.\n",
    .options = {OPTIONS},
    .examples = "gpuwhy serve --listen :9400\n"
                "gpuwhy serve --textfile /var/lib/prometheus/node-exporter/gpuwhy.prom\n",
    .main = serve_main,
};

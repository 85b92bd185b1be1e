/* Plain gpuwhy */
#include "cli/cli.h"

#include "node/report.h"

#include <signal.h>
#include <stdlib.h>

static int parse(int argc, char **argv, gw_output *output, bool *now)
{
    enum {
        NOW = GW_OPTION_FIRST_FREE
    };
    static const struct option options[] = {
        GW_OUTPUT_OPTIONS,
        {"now", no_argument, NULL, NOW},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (option == 'h') {
            printf("Usage: gpuwhy %s\n\n%s\n\n%s", gw_node_command.usage, gw_node_command.purpose,
                   gw_node_command.help);
            return GW_EXIT_DONE;
        }
        if (option == '?' || option == ':')
            return gw_complain(option == ':' ? "%s needs a value. See `gpuwhy --help`."
                                             : "unknown option %s. See `gpuwhy --help`.",
                               optopt > 0 && optopt < GW_OPTION_JSON
                                   ? gw_phrasef("-%c", optopt).text
                                   : argv[optind - 1]);
        if (option == NOW)
            *now = true;
        else if (!gw_output_option(output, option, optarg))
            return GW_EXIT_USAGE;
    }
    if (optind < argc)
        return gw_complain("unexpected \"%s\": a command comes before its options, and a report's "
                           "file is written --json=FILE. See `gpuwhy --help`.",
                           argv[optind]);
    return GW_GO_ON;
}

static void explain_delay(void)
{
    gw_complain("waiting for the NVIDIA driver, which can take half a minute to start without "
                "persistence mode.");
}

static int node_main(int argc, char **argv)
{
    gw_node node;
    gw_output output = {
        .write_text = gw_node_write_text, .add_json = gw_node_add_json, .context = &node};
    bool now = false;
    int status = parse(argc, argv, &output, &now);
    if (status != GW_GO_ON)
        return status;
    /* Inherited as ignored, it would hide how the sampler ended. */
    signal(SIGCHLD, SIG_DFL);
    gw_diagnosis *diagnosis =
        gw_node_look(&node, "/proc/self/exe", now, explain_delay) ? gw_node_diagnose(&node) : NULL;
    status =
        diagnosis ? gw_output_report(&output, diagnosis, stdout) : gw_complain("out of memory.");
    if (status != GW_EXIT_USAGE && node.timeline->driver.state != GW_DRIVER_OK)
        status = GW_EXIT_NO_DRIVER;
    free(diagnosis);
    gw_node_free(&node);
    return status;
}

const gw_command gw_node_command = {
    "node",
    "[--now] [--json[=FILE]] [--fail-on SEVERITY]",
    "Without a command, it looks at this node for a second: each GPU, who is on it,\n"
    "and what is wrong.",
    "  --now                take one reading, at once; it has no SM activity\n"
    "  --json[=FILE]        report as JSON: on stdout in place of the text, or to FILE\n"
    "  --fail-on SEVERITY   exit 1 on a finding of at least this severity:\n"
    "                       info, warning or error\n",
    node_main,
};

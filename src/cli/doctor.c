/* gpuwhy doctor */
#include "cli/cli.h"

#include "doctor/doctor.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A driver that is only slow, for want of persistence mode, mostly starts within this. */
static const double DEFAULT_WAIT_S = 20;

static int parse(int argc, char **argv, gw_doctor_options *chosen, gw_output *output)
{
    enum {
        ROOT = GW_OPTION_FIRST_FREE,
        TIMEOUT
    };
    static const struct option options[] = {
        GW_OUTPUT_OPTIONS,
        {"root", required_argument, NULL, ROOT},
        {"timeout", required_argument, NULL, TIMEOUT},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            gw_print_help(&gw_doctor_command);
            return GW_EXIT_DONE;
        }
        if (option == '?' || option == ':')
            return gw_bad_option(&gw_doctor_command, option, argv);
        if (option == ROOT)
            chosen->root = optarg;
        else if (option == TIMEOUT ? !gw_parse_duration("--timeout", optarg, &chosen->wait_s)
                                   : !gw_output_option(output, option, optarg))
            return GW_EXIT_USAGE;
    }
    if (optind < argc)
        return gw_complain("doctor takes no argument, but got \"%s\".", argv[optind]);
    struct stat status;
    if (*chosen->root && (stat(chosen->root, &status) != 0 || !S_ISDIR(status.st_mode)))
        return gw_complain("--root takes a folder, and %s is none.", chosen->root);
    return GW_GO_ON;
}

static void explain_delay(void)
{
    gw_complain("waiting for the NVIDIA driver to start; --timeout sets for how long.");
}

static int doctor_main(int argc, char **argv)
{
    static gw_node_facts facts;
    gw_doctor_options chosen = {"/proc/self/exe", "", DEFAULT_WAIT_S, explain_delay};
    gw_output output = {.fail = true,
                        .fail_on = GW_ERROR,
                        .write_text = gw_doctor_write_text,
                        .add_json = gw_doctor_add_json,
                        .context = &facts};
    int status = parse(argc, argv, &chosen, &output);
    if (status != GW_GO_ON)
        return status;
    gw_error error = {"out of memory"};
    gw_timeline *timeline = gw_timeline_new();
    gw_diagnosis *diagnosis = timeline && gw_doctor_examine(&chosen, &facts, timeline, &error)
                                  ? gw_doctor_diagnose(&facts, timeline)
                                  : NULL;
    status =
        diagnosis ? gw_output_report(&output, diagnosis, stdout) : gw_complain("%s.", error.text);
    free(diagnosis);
    gw_timeline_free(timeline);
    return status;
}

const gw_command gw_doctor_command = {
    "doctor",
    "[OPTION...]",
    "Say whether the driver is healthy and will stay so. It changes nothing.",
    "  --root DIR           read /proc, /sys, /dev, /etc, /lib/modules and the package\n"
    "                       database under DIR; the driver that is called is still ours\n"
    "  --timeout DURATION   how long the driver may take to start (default: 20s)\n"
    "  --json[=FILE]        report as JSON: on stdout in place of the text, or to FILE\n"
    "  --fail-on SEVERITY   exit 1 on a finding of at least this severity:\n"
    "                       info, warning or error (the default)\n"
    "\n"
    "Run it in the environment of the job, since it checks that environment's CUDA.\n"
    "\n"
    "Examples:\n"
    "  gpuwhy doctor\n"
    "  srun --gres=gpu:1 gpuwhy doctor --fail-on warning\n",
    doctor_main,
};

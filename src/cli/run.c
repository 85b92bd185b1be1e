/* gpuwhy run */
#include "cli/cli.h"

#include "cli/job.h"
#include "identity/lookup.h"
#include "store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const long SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 3600000;

typedef struct {
    gw_output output;
    gw_watch_options watch;
    bool force;
} settings;

static bool check_expected(const char *list)
{
    gw_error error = {"the list of names is too long"};
    char names[sizeof((gw_timeline *)0)->expected], *rest = names;
    bool valid = strlen(list) < sizeof names;
    GW_COPY(names, list);
    for (const char *name; valid && (name = strsep(&rest, ","));)
        valid = gw_check_name(name, &error);
    if (!valid)
        gw_complain("--expect: %s.", error.text);
    return valid;
}

static int parse(int argc, char **argv, settings *chosen)
{
    enum {
        INTERVAL = GW_OPTION_FIRST_FREE,
        EXPECT,
        TRACE
    };
    static const struct option options[] = {
        GW_OUTPUT_OPTIONS,
        {"output", required_argument, NULL, 'o'},
        {"force", no_argument, NULL, 'f'},
        {"interval", required_argument, NULL, INTERVAL},
        {"expect", required_argument, NULL, EXPECT},
        {"trace", no_argument, NULL, TRACE},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "+:o:fh", options, NULL)) != -1;) {
        if (option == 'h') {
            gw_print_help(&gw_run_command);
            return GW_EXIT_DONE;
        }
        if (option == '?' || option == ':')
            return gw_bad_option(&gw_run_command, option, argv);
        if (option == 'o')
            chosen->watch.recording_path = optarg;
        else if (option == EXPECT)
            chosen->watch.expected = optarg;
        else if (option == TRACE)
            chosen->watch.trace = true;
        else if (option == 'f')
            chosen->force = true;
        else if (option == INTERVAL
                     ? !gw_parse_integer("--interval", optarg, SHORTEST_INTERVAL_MS,
                                         LONGEST_INTERVAL_MS, &chosen->watch.interval_ms)
                     : !gw_output_option(&chosen->output, option, optarg))
            return GW_EXIT_USAGE;
    }
    if (chosen->watch.expected && !check_expected(chosen->watch.expected))
        return GW_EXIT_USAGE;
    if (optind == argc)
        return gw_complain("run needs a command, as in `gpuwhy run -- python train.py`.");
    return GW_GO_ON;
}

/* A clash of names is bad usage, found before anything has run. Any other failure is ours, and
 * must not cost the job its turn. */
static int claim_recording(settings *chosen)
{
    const char *path = chosen->watch.recording_path;
    gw_error error;
    if (!path)
        return GW_GO_ON;
    if (!gw_output_spares(&chosen->output, path))
        return GW_EXIT_USAGE;
    if (gw_recording_claim(path, chosen->force, &error))
        return gw_output_spares(&chosen->output, path) ? GW_GO_ON : GW_EXIT_USAGE;
    if (errno == EEXIST)
        return gw_complain("%s.", error.text);
    gw_complain("%s. The job runs without a recording.", error.text);
    chosen->watch.recording_path = NULL;
    return GW_GO_ON;
}

/* Otherwise one of our sockets would become "stderr". The job still finds them closed. */
static void fill_closed_stdio(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
}

static int run_main(int argc, char **argv)
{
    fill_closed_stdio();
    settings chosen = {.watch.helper_program = "/proc/self/exe"};
    int status = parse(argc, argv, &chosen);
    if (status == GW_GO_ON)
        status = claim_recording(&chosen);
    if (status != GW_GO_ON)
        return status;
    gw_timeline *timeline = gw_timeline_new();
    if (!timeline)
        return gw_complain("out of memory.");
    char command[sizeof timeline->command] = "";
    for (int i = optind; i < argc; i++)
        gw_append_argument(command, sizeof command, argv[i]);
    chosen.watch.command = command;

    gw_error error;
    bool ran = gw_job_run(argv + optind, &chosen.watch, timeline, &error), failed = false;
    gw_ending ending = timeline->ending;
    gw_job_allow_interruption(ending);
    gw_diagnosis *diagnosis = ran ? gw_diagnose(timeline) : NULL;
    if (diagnosis) {
        gw_output_report(&chosen.output, diagnosis, stderr);
        failed = gw_output_fails(&chosen.output, diagnosis);
    } else if (ran) {
        gw_complain("out of memory.");
    } else {
        gw_complain("%s", error.text);
        if (chosen.watch.recording_path)
            unlink(chosen.watch.recording_path);
    }
    free(diagnosis);
    gw_timeline_free(timeline);
    if (failed && !ending.status && !ending.signal)
        ending.status = GW_EXIT_FINDING;
    gw_job_end_alike(ending);
}

const gw_command gw_run_command = {
    "run",
    "[OPTION...] -- COMMAND [ARGUMENT...]",
    "Run a job, watch its GPUs, and report on stderr when it ends.",
    "  -o, --output FILE    record to FILE, for `gpuwhy explain`\n"
    "  -f, --force          replace FILE if it exists\n"
    "  --interval MS        sample every MS milliseconds\n"
    "                       (default: 200 for the first minute, then 1000)\n"
    "  --expect GPUS        report wrong-gpu if the job works on any other; names as for\n"
    "                       `gpuwhy which`, with commas between\n"
    "  --json[=FILE]        report as JSON: on stderr in place of the text, or to FILE\n"
    "  --fail-on SEVERITY   exit 1 if the job succeeded with a finding of at least\n"
    "                       this severity: info, warning or error\n"
    "\n"
    "It ends as the job ended. A verdict needs ten seconds of job.\n"
    "\n"
    "Examples:\n"
    "  gpuwhy run -- python train.py\n"
    "  gpuwhy run -o job.gpuwhy -- torchrun --nproc-per-node=4 train.py\n"
    "  srun gpuwhy run --json=report.json --fail-on warning -- ./solver input.dat\n",
    run_main,
};

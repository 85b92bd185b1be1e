/* gpuwhy run */
#include "cli/job.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int parse(int argc, char **argv, gw_watching *chosen)
{
    enum {
        TRACE = GW_OPTION_FIRST_AFTER_WATCHING
    };
    static const struct option options[] = {
        GW_WATCHING_OPTIONS,
        {"trace", no_argument, NULL, TRACE},
        {0},
    };
    int status = GW_GO_ON;
    for (int option;
         status == GW_GO_ON && (option = getopt_long(argc, argv, "+:o:fh", options, NULL)) != -1;) {
        if (option == TRACE)
            chosen->watch.trace = true;
        else
            status = gw_watching_option(chosen, &gw_run_command, option, argv);
    }
    if (status == GW_GO_ON && optind == argc)
        return gw_complain("run needs a command, as in `gpuwhy run -- python train.py`.");
    return status;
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
    gw_watching chosen = {.watch.helper_program = "/proc/self/exe"};
    int status = parse(argc, argv, &chosen);
    if (status == GW_GO_ON)
        status = gw_watching_claim(&chosen, true);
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
    bool ran = gw_job_run(argv + optind, &chosen, timeline, &error), failed = false;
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
    GW_WATCHING_HELP
    "  --trace              record kernels, copies and waits through CUPTI\n"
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

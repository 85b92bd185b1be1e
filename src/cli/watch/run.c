/* gpuwhy run */
#include "cli/watch/job.h"

#include "cli/watch/delivery.h"
#include "cli/watch/ending.h"
#include "clocks/lock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const long MAX_CLOCK_MHZ = 100000;

typedef struct {
    gw_watching *watching;
    int *lock_mhz;
} settings;

enum {
    TRACE = GW_OPTION_FIRST_AFTER_WATCHING,
    LOCK_CLOCKS
};

static const gw_option OPTIONS[] = {
    {"trace", TRACE, NULL, "record kernels, copies and waits through CUPTI", NULL},
    {"lock-clocks", LOCK_CLOCKS, "MHZ",
     "lock the clock of the job's GPUs while it runs; needs root", NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    const settings *chosen = context;
    if (id == TRACE)
        return chosen->watching->watch.trace = true;
    if (id == LOCK_CLOCKS)
        return gw_parse_integer("--lock-clocks", value, 1, MAX_CLOCK_MHZ, chosen->lock_mhz);
    return gw_watching_option(chosen->watching, id, value);
}

static int parse(int argc, char **argv, settings chosen)
{
    int status = gw_parse_options(&gw_run_command, argc, argv, take_option, &chosen);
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

static void add_lock(const gw_diagnosis *diagnosis, json_t *report, const void *lock)
{
    json_object_set_new(report, "clock_lock", gw_clock_lock_json(lock, diagnosis->timeline));
}

/* A benchmark at the wrong clock is worse than none, so this is one failure that stops the job. */
static int lock_clocks(gw_clock_lock *lock, int mhz, gw_watching *chosen, char **command)
{
    gw_error error;
    gw_clock_options options = {chosen->watch.helper_program, (unsigned)mhz, chosen->watch.expected,
                                command};
    if (!gw_clock_lock_take(lock, &options, &error)) {
        gw_complain("--lock-clocks: %s. The job was not started.", error.text);
        return lock->no_driver ? GW_EXIT_NO_DRIVER : GW_EXIT_USAGE;
    }
    chosen->output.add_json = add_lock;
    chosen->output.context = lock;
    return GW_GO_ON;
}

/* Returns how `run` is to end. */
static gw_ending report(const gw_watching *watching, gw_timeline *timeline)
{
    const gw_output *output = &watching->output;
    gw_ending ending = timeline->ending;
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    if (!diagnosis) {
        gw_mention("out of memory, so there is no report.");
        return ending;
    }
    if (!ending.status && !ending.signal && gw_output_fails(output, diagnosis))
        ending.status = GW_EXIT_FINDING;
    gw_ending_settle(ending);
    gw_delivery delivery = gw_delivery_start(output, diagnosis, watching->recorder_late);
    gw_ending_limit_printing();
    gw_delivery_finish(&delivery, output, diagnosis, stderr);
    free(diagnosis);
    return ending;
}

static int run_main(int argc, char **argv)
{
    fill_closed_stdio();
    gw_watching chosen = {.watch.helper_program = "/proc/self/exe"};
    static gw_clock_lock lock = {.keeper.fd = -1};
    int lock_mhz = 0, status = parse(argc, argv, (settings){&chosen, &lock_mhz});
    if (status == GW_GO_ON && lock_mhz)
        status = lock_clocks(&lock, lock_mhz, &chosen, argv + optind);
    if (status == GW_GO_ON)
        status = gw_watching_claim(&chosen, true);
    if (status != GW_GO_ON) {
        gw_clock_lock_release(&lock);
        gw_watching_free(&chosen);
        return status;
    }
    gw_timeline *timeline = gw_output_timeline(&chosen.output);
    if (!timeline) {
        gw_watching_free(&chosen);
        gw_job_become(argv + optind, "out of memory");
    }
    char command[sizeof timeline->command] = "";
    for (int i = optind; i < argc; i++)
        gw_append_argument(command, sizeof command, argv[i]);
    chosen.watch.command = command;

    gw_error error;
    bool ran = gw_job_run(argv + optind, &chosen, timeline, &error);
    gw_ending ending = timeline->ending;
    gw_ending_allow_interruption();
    if (lock_mhz) {
        gw_clock_lock_release(&lock);
        gw_clock_lock_remark(&lock, timeline);
    }
    if (!ran) {
        gw_mention("%s", gw_fit_to_print(&chosen.output, error).text);
        gw_watching_discard(&chosen);
    } else {
        ending = report(&chosen, timeline);
    }
    gw_timeline_free(timeline);
    gw_end_alike(ending);
}

const gw_command gw_run_command = {
    .name = "run",
    .usage = "[OPTION...] -- COMMAND [ARGUMENT...]",
    .purpose = "Run a job, watch its GPUs, and report on stderr when it ends.",
    .options = {gw_watching_options, OPTIONS, gw_output_options},
    .notes = "It ends as the job ended, and --fail-on applies only if the job succeeded. "
             "A\nverdict needs ten seconds of job.\n",
    .examples = "gpuwhy run -- python train.py\n"
                "gpuwhy run -o job.gpuwhy -- torchrun --nproc-per-node=4 train.py\n"
                "srun gpuwhy run -o job-%h-%r.gpuwhy -- python train.py\n"
                "srun gpuwhy run --json=report-%r.json --fail-on warning -- ./solver input.dat\n",
    .arguments = GW_TAKES_COMMAND,
    .main = run_main,
};

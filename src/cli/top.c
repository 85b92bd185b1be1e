/* gpuwhy top */
#include "cli/cli.h"

#include "node/report.h"
#include "top/top.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int DEFAULT_INTERVAL_MS = 1000;

static bool parse_order(const char *name, gw_order *order)
{
    for (*order = 0; *order < GW_ORDER_COUNT; ++*order)
        if (strcmp(name, gw_order_names[*order]) == 0)
            return true;
    gw_complain("--sort takes gpu, util, memory, cpu, user, age or verdict, not \"%s\".", name);
    return false;
}

typedef struct {
    gw_choices *choices;
    int interval_ms;
} settings;

enum {
    INTERVAL = GW_OPTION_FIRST_FREE,
    SORT,
    TREE,
    FILTER
};

static const gw_option OPTIONS[] = {
    {"user", FILTER + GW_FILTER_USER, "USER", "only this user's jobs", NULL},
    {"job", FILTER + GW_FILTER_JOB, "ID",
     "only this job: a scheduler's or container's id, a PID, or a part of the command", NULL},
    {"gpu", FILTER + GW_FILTER_GPU, "LIST",
     "only these GPUs: nvidia-smi's indices, 3:1 for a MIG instance, or starts of UUIDs", NULL},
    {"sort", SORT, "KEY", "gpu, util, memory, cpu, user, age or verdict",
     "gpu util memory cpu user age verdict"},
    {"tree", TREE, NULL, "unfold every job's processes, even where they do not fit", NULL},
    {"interval", INTERVAL, "MS", "time between readings, from 200 to 10000 (1000)", NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    settings *chosen = context;
    if (id == INTERVAL)
        return gw_parse_integer("--interval", value, 200, 10000, &chosen->interval_ms);
    if (id == SORT)
        return parse_order(value, &chosen->choices->order);
    if (id == TREE)
        chosen->choices->trees = GW_TREES_ALL;
    else
        GW_COPY(chosen->choices->filters[id - FILTER], value);
    return true;
}

static int parse(int argc, char **argv, settings *chosen)
{
    int status = gw_parse_options(&gw_top_command, argc, argv, take_option, chosen);
    if (status == GW_GO_ON && optind < argc)
        return gw_complain("unexpected \"%s\". See `gpuwhy top --help`.", argv[optind]);
    return status;
}

/* Not safe in a handler, but the process is lost anyway and the user's terminal need not be. */
static void on_crash(int number)
{
    gw_screen_close(); // NOLINT(bugprone-signal-handler)
    raise(number);
}

/* Blocks every signal that would end us, and returns a descriptor that says when one is pending. */
static int hold_signals(sigset_t *before)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    sigset_t ending;
    sigfillset(&ending);
    for (size_t i = 0; i < GW_COUNT(harmless); i++)
        sigdelset(&ending, harmless[i]);
    for (size_t i = 0; i < GW_COUNT(crashes); i++) {
        sigdelset(&ending, crashes[i]);
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND},
                  NULL);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &ending, before);
    return signalfd(-1, &ending, SFD_CLOEXEC);
}

/* Says why it could not go on, once the screen is the shell's again. */
static int report_failure(gw_node *node)
{
    gw_output output = {.write_text = gw_node_write_text, .context = node};
    bool had_driver = node->timeline->driver.state == GW_DRIVER_OK;
    if (had_driver || node->timeline->sampler_problem[0]) {
        gw_complain("the GPUs can no longer be read: %s.", node->timeline->sampler_problem[0]
                                                               ? node->timeline->sampler_problem
                                                               : "the sampler ended");
        return GW_EXIT_NO_DRIVER;
    }
    gw_diagnosis *diagnosis = gw_node_diagnose(node);
    if (diagnosis)
        gw_output_report(&output, diagnosis, stderr);
    free(diagnosis);
    return GW_EXIT_NO_DRIVER;
}

static int top_main(int argc, char **argv)
{
    static gw_top top;
    settings chosen = {&top.choices, DEFAULT_INTERVAL_MS};
    int status = parse(argc, argv, &chosen);
    if (status != GW_GO_ON)
        return status;
    sigset_t before;
    gw_error error;
    int signals = hold_signals(&before);
    if (!gw_screen_open(&top.screen, &error))
        return gw_complain("%s.", error.text);
    bool started = gw_node_start(&top.node, "/proc/self/exe", chosen.interval_ms);
    bool fine = started && gw_top_run(&top, signals);
    gw_screen_close();
    status = fine      ? GW_EXIT_DONE
             : started ? report_failure(&top.node)
                       : gw_complain("out of memory.");
    gw_top_free(&top);
    close(signals);
    /* A pending signal now ends us as it would have. ncurses has taken over two of them. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

const gw_command gw_top_command = {
    .name = "top",
    .usage = "[OPTION...]",
    .purpose = "Show the node's GPUs and jobs live, with a verdict for each job.",
    .about = "In it, ? lists the keys, Enter shows a verdict's evidence, and q quits.\n",
    .options = {OPTIONS},
    .examples = "gpuwhy top --user \"$USER\"\n"
                "srun --overlap --jobid 4242 --pty gpuwhy top\n",
    .main = top_main,
};

/* gpuwhy which */
#include "cli/cli.h"

#include "identity/lookup.h"
#include "sampler/snapshot.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    gw_output output;
    gw_snapshot_options snapshot;
    bool export;
} settings;

static int parse(int argc, char **argv, settings *chosen)
{
    enum {
        PID = GW_OPTION_FIRST_FREE,
        AD,
        EXPORT
    };
    static const struct option options[] = {
        GW_OUTPUT_OPTIONS,
        {"pid", required_argument, NULL, PID},
        {"ad", required_argument, NULL, AD},
        {"export", no_argument, NULL, EXPORT},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            gw_print_help(&gw_which_command);
            return GW_EXIT_DONE;
        }
        if (option == '?' || option == ':')
            return gw_bad_option(&gw_which_command, option, argv);
        if (option == AD)
            chosen->snapshot.ad_path = optarg;
        else if (option == EXPORT)
            chosen->export = true;
        else if (option == PID
                     ? !gw_parse_integer("--pid", optarg, 1, INT_MAX, &chosen->snapshot.pid)
                     : !gw_output_option(&chosen->output, option, optarg))
            return GW_EXIT_USAGE;
    }
    if (chosen->export && (chosen->output.json || chosen->output.json_path))
        return gw_complain("--export prints one line for a shell, so it does not go with --json.");
    if (chosen->snapshot.ad_path && !gw_output_spares(&chosen->output, chosen->snapshot.ad_path))
        return GW_EXIT_USAGE;

    return GW_GO_ON;
}

static void add_once(gw_positions *found, int position)
{
    for (int i = 0; i < found->count; i++)
        if (found->at[i] == position)
            return;
    found->at[found->count++] = position;
}

static bool look_up(const gw_diagnosis *diagnosis, char **names, gw_positions *found)
{
    gw_naming naming = {diagnosis->timeline, &diagnosis->view, &diagnosis->allocation, false};
    for (; *names; names++) {
        char *rest = *names;
        for (const char *name; (name = strsep(&rest, ","));) {
            gw_error error;
            int position = gw_lookup(&naming, name, &error);
            if (position < 0) {
                gw_complain("%s.", error.text);
                return false;
            }
            add_once(found, position);
        }
    }
    return true;
}

/* The line is made to be evaluated, so nothing but a UUID may get into it. */
static int export(const gw_diagnosis *diagnosis, gw_positions chosen, const gw_output *output)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (!chosen.count) {
        chosen.count = diagnosis->view.count;
        for (size_t i = 0; i < timeline->gpu_count; i++)
            if (diagnosis->view.ordinals[i].known)
                chosen.at[diagnosis->view.ordinals[i].value] = (int)i;
    }
    char line[GW_MAX_GPUS * sizeof timeline->gpus[0]->names.uuid] = "";
    for (int i = 0; i < chosen.count; i++) {
        const char *uuid = timeline->gpus[chosen.at[i]]->names.uuid;
        if (!*uuid || uuid[strspn(uuid, "GPUMI-/0123456789abcdefABCDEF")])
            return gw_complain("the UUID of %s is not known.",
                               gw_gpu_label(timeline, (size_t)chosen.at[i]).text);
        GW_APPENDF(line, "%s%s", i ? "," : "", uuid);
    }
    printf("CUDA_VISIBLE_DEVICES=%s\n", line);
    if (diagnosis->view.guessed)
        gw_complain("which GPU has which CUDA number is a guess here; see `gpuwhy which`.");
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (diagnosis->findings[i].severity > GW_INFO)
            gw_complain("%s: %s.", diagnosis->findings[i].id, diagnosis->findings[i].summary);
    return gw_output_fails(output, diagnosis) ? GW_EXIT_FINDING : GW_EXIT_DONE;
}

static int answer(const gw_diagnosis *diagnosis, const settings *chosen, char **names)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool no_driver = timeline->driver.state != GW_DRIVER_OK && !timeline->gpu_count;
    gw_positions found = {0};
    if (no_driver && chosen->export) {
        gw_complain("there is no usable driver; `gpuwhy which` says why.");
        return GW_EXIT_NO_DRIVER;
    }
    if (!no_driver && !look_up(diagnosis, names, &found))
        return GW_EXIT_USAGE;
    if (chosen->export)
        return export(diagnosis, found, &chosen->output);
    gw_output output = chosen->output;
    output.only = found.count ? &found : NULL;
    int status = gw_output_report(&output, diagnosis, stdout);
    return no_driver ? GW_EXIT_NO_DRIVER : status;
}

static int which_main(int argc, char **argv)
{
    settings chosen = {.snapshot.helper_program = "/proc/self/exe"};
    int status = parse(argc, argv, &chosen);
    if (status != GW_GO_ON)
        return status;
    gw_error error = {"out of memory"};
    gw_timeline *timeline = gw_timeline_new();
    gw_diagnosis *diagnosis =
        timeline && gw_snapshot(&chosen.snapshot, timeline, &error) ? gw_diagnose(timeline) : NULL;
    status = diagnosis ? answer(diagnosis, &chosen, argv + optind) : gw_complain("%s.", error.text);
    free(diagnosis);
    gw_timeline_free(timeline);
    return status;
}

const gw_command gw_which_command = {
    "which",
    "[OPTION...] [NAME...]",
    "Show every name of every GPU, and which of them CUDA sees.",
    "A NAME picks one GPU: cuda:0, /gpu:0 (TensorFlow), smi:1 (nvidia-smi's index),\n"
    "/dev/nvidia2, 5e:00.0, GPU-9736, MIG-7eda or CUDA1 (HTCondor).\n"
    "\n"
    "  --pid PID            as that process sees them, with the GPUs that it holds\n"
    "  --ad FILE            take HTCondor's names from `condor_status -long` text\n"
    "  --export             print a CUDA_VISIBLE_DEVICES= line of UUIDs, for the GPUs\n"
    "                       named or else for those that CUDA sees\n"
    "  --json[=FILE]        report as JSON: on stdout in place of the text, or to FILE\n"
    "  --fail-on SEVERITY   exit 1 on a finding of at least this severity:\n"
    "                       info, warning or error\n"
    "\n"
    "Examples:\n"
    "  gpuwhy which\n"
    "  gpuwhy which --pid 4242 /gpu:0\n"
    "  export \"$(gpuwhy which --export smi:1)\"\n",
    which_main,
};

/* gpuwhy which */
#include "cli/cli.h"

#include "cli/haste.h"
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

enum {
    PID = GW_OPTION_FIRST_FREE,
    AD,
    EXPORT
};

static const gw_option OPTIONS[] = {
    {"pid", PID, "PID", "as that process sees them, with the GPUs that it holds", NULL},
    {"ad", AD, "FILE", "take HTCondor's names from `condor_status -long` text", NULL},
    {"export", EXPORT, NULL,
     "print a CUDA_VISIBLE_DEVICES= line of UUIDs, for the GPUs named or else for those that CUDA "
     "sees",
     NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    settings *chosen = context;
    switch (id) {
    case PID:
        return gw_parse_integer("--pid", value, 1, INT_MAX, &chosen->snapshot.pid);
    case AD:
        chosen->snapshot.ad_path = value;
        return true;
    case EXPORT:
        return chosen->export = true;
    default:
        return gw_output_option(&chosen->output, id, value);
    }
}

static int parse(int argc, char **argv, settings *chosen)
{
    int status = gw_parse_options(&gw_which_command, argc, argv, take_option, chosen);
    if (status != GW_GO_ON)
        return status;
    if (chosen->export && gw_output_has_forms(&chosen->output))
        return gw_complain("--export prints one line for a shell, so it does not go with --json, "
                           "--markdown or --html.");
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
    settings chosen = {.snapshot = {.helper_program = "/proc/self/exe", .names_only = true}};
    int status = parse(argc, argv, &chosen);
    if (status != GW_GO_ON)
        return status;
    gw_hasten_look();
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
    .name = "which",
    .usage = "[OPTION...] [NAME...]",
    .purpose = "Show every name of every GPU, and which of them CUDA sees.",
    .about = "A NAME picks one GPU: cuda:0, /gpu:0 (TensorFlow), smi:1 (nvidia-smi's index),\n"
             "/dev/nvidia2, 5e:00.0, GPU-9736, MIG-7eda or CUDA1 (HTCondor).\n",
    .options = {OPTIONS, gw_output_options},
    .examples = "gpuwhy which\n"
                "gpuwhy which --pid 4242 /gpu:0\n"
                "export \"$(gpuwhy which --export smi:1)\"\n",
    .arguments = GW_TAKES_WORDS,
    .main = which_main,
};

/* gpuwhy doctor */
#include "cli/cli.h"

#include "doctor/doctor.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A driver that is only slow, for want of persistence mode, mostly starts within this. */
static const double DEFAULT_WAIT_S = 20;

typedef struct {
    gw_doctor_options doctor;
    gw_output output;
} settings;

enum {
    ROOT = GW_OPTION_FIRST_FREE,
    TIMEOUT
};

static const gw_option OPTIONS[] = {
    {"root", ROOT, "DIR",
     "read /proc, /sys, /dev, /etc, /lib/modules and the package database under DIR; the driver "
     "that is called is still ours",
     NULL},
    {"timeout", TIMEOUT, "DURATION", "how long the driver may take to start (default: 20s)", NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    settings *chosen = context;
    if (id == TIMEOUT)
        return gw_parse_duration("--timeout", value, &chosen->doctor.wait_s);
    if (id != ROOT)
        return gw_output_option(&chosen->output, id, value);
    chosen->doctor.root = value;
    return true;
}

static int parse(int argc, char **argv, settings *chosen)
{
    int status = gw_parse_options(&gw_doctor_command, argc, argv, take_option, chosen);
    if (status != GW_GO_ON)
        return status;
    if (optind < argc)
        return gw_complain("doctor takes no argument, but got \"%s\".", argv[optind]);
    const char *root = chosen->doctor.root;
    struct stat folder;
    if (*root && (stat(root, &folder) != 0 || !S_ISDIR(folder.st_mode)))
        return gw_complain("--root takes a folder, and %s is none.", root);
    return GW_GO_ON;
}

static void explain_delay(void)
{
    gw_complain("waiting for the NVIDIA driver to start; --timeout sets for how long.");
}

static void redact_facts(gw_redaction *redaction, void *context)
{
    gw_node_facts *facts = context;
    gw_redact_path(redaction, facts->nvml.path, sizeof facts->nvml.path);
    gw_redact_path(redaction, facts->cuda.path, sizeof facts->cuda.path);
    gw_redact_path(redaction, facts->kernel.disk_path, sizeof facts->kernel.disk_path);
    gw_redact_path(redaction, facts->unfound_library, sizeof facts->unfound_library);
    gw_redact_path(redaction, facts->stubs_on_path, sizeof facts->stubs_on_path);
    for (size_t i = 0; i < facts->need_count; i++)
        gw_redact_path(redaction, facts->needs[i].path, sizeof facts->needs[i].path);
}

static int doctor_main(int argc, char **argv)
{
    static gw_node_facts facts;
    settings chosen = {{"/proc/self/exe", "", DEFAULT_WAIT_S, explain_delay},
                       {.fail = true,
                        .fail_on = GW_ERROR,
                        .write_text = gw_doctor_write_text,
                        .add_json = gw_doctor_add_json,
                        .redact_context = redact_facts,
                        .context = &facts}};
    int status = parse(argc, argv, &chosen);
    if (status != GW_GO_ON)
        return status;
    gw_error error = {"out of memory"};
    gw_timeline *timeline = gw_timeline_new();
    gw_diagnosis *diagnosis =
        timeline && gw_doctor_examine(&chosen.doctor, &facts, timeline, &error)
            ? gw_doctor_diagnose(&facts, timeline)
            : NULL;
    status = diagnosis ? gw_output_report(&chosen.output, diagnosis, stdout)
                       : gw_complain("%s.", error.text);
    free(diagnosis);
    gw_timeline_free(timeline);
    return status;
}

const gw_command gw_doctor_command = {
    .name = "doctor",
    .usage = "[OPTION...]",
    .purpose = "Say whether the driver is healthy and will stay so. It changes nothing.",
    .options = {OPTIONS, gw_output_options},
    .notes = "Run it in the environment of the job, since it checks that environment's CUDA.\n"
             "Without --fail-on, it exits 1 on an error.\n",
    .examples = "gpuwhy doctor\n"
                "srun --gres=gpu:1 gpuwhy doctor --fail-on warning\n",
    .main = doctor_main,
};

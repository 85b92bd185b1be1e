/* Plain gpuwhy */
#include "cli/cli.h"

#include "cli/haste.h"
#include "node/report.h"

#include <signal.h>
#include <stdlib.h>

typedef struct {
    gw_output output;
    bool now;
} settings;

enum {
    NOW = GW_OPTION_FIRST_FREE
};

static const gw_option OPTIONS[] = {
    {"now", NOW, NULL, "take one reading, at once; it has no SM activity", NULL},
    {0},
};

static bool take_option(void *context, int id, const char *value)
{
    settings *chosen = context;
    return id == NOW ? (chosen->now = true) : gw_output_option(&chosen->output, id, value);
}

static int parse(int argc, char **argv, settings *chosen)
{
    int status = gw_parse_options(&gw_node_command, argc, argv, take_option, chosen);
    if (status == GW_GO_ON && optind < argc)
        return gw_complain("unexpected \"%s\": a command comes before its options, and a report's "
                           "file is written --json=FILE. See `gpuwhy --help`.",
                           argv[optind]);
    return status;
}

static void explain_delay(void)
{
    gw_complain("waiting for the NVIDIA driver, which can take half a minute to start without "
                "persistence mode.");
}

static void redact_tenants(gw_redaction *redaction, void *context)
{
    gw_node *node = context;
    for (size_t i = 0; i < node->resident_count; i++) {
        gw_tenant *tenant = &node->residents[i].tenant;
        gw_redaction_add(redaction, GW_SECRET_USER, tenant->user);
        gw_redaction_add(redaction, GW_SECRET_COMMAND, tenant->command);
        gw_redaction_add_job(redaction, tenant->job);
    }
    for (size_t i = 0; i < node->resident_count; i++) {
        gw_tenant *tenant = &node->residents[i].tenant;
        tenant->uid = -1;
        GW_REDACT(redaction, tenant->user);
        GW_REDACT(redaction, tenant->name);
        GW_REDACT(redaction, tenant->command);
        GW_REDACT(redaction, tenant->job);
    }
}

static int node_main(int argc, char **argv)
{
    gw_node node;
    settings chosen = {.output = {.write_text = gw_node_write_text,
                                  .add_json = gw_node_add_json,
                                  .redact_context = redact_tenants,
                                  .context = &node}};
    int status = parse(argc, argv, &chosen);
    if (status != GW_GO_ON)
        return status;
    /* Inherited as ignored, it would hide how the sampler ended. */
    signal(SIGCHLD, SIG_DFL);
    gw_hasten_look();
    gw_diagnosis *diagnosis = gw_node_look(&node, "/proc/self/exe", chosen.now, explain_delay)
                                  ? gw_node_diagnose(&node)
                                  : NULL;
    status = diagnosis ? gw_output_report(&chosen.output, diagnosis, stdout)
                       : gw_complain("out of memory.");
    if (status != GW_EXIT_USAGE && node.timeline->driver.state != GW_DRIVER_OK)
        status = GW_EXIT_NO_DRIVER;
    free(diagnosis);
    gw_node_free(&node);
    return status;
}

const gw_command gw_node_command = {
    .usage = "[OPTION...]",
    .purpose = "Which GPU is my job on, is it really being used, and if not, why?",
    .about = "Without a command, it looks at this node for a second: each GPU, who is on it,\n"
             "and what is wrong.\n",
    .options = {OPTIONS, gw_output_options},
    .notes =
        "`gpuwhy COMMAND --help` has a command's options, and `gpuwhy --version` the\nversion.\n",
    .examples = "gpuwhy\n"
                "gpuwhy top\n"
                "gpuwhy which\n"
                "gpuwhy run -- python train.py\n"
                "gpuwhy run -o job.gpuwhy --html=job.html -- python train.py\n"
                "gpuwhy attach 12345 --duration 30\n"
                "gpuwhy explain job.gpuwhy\n"
                "gpuwhy explain nvidia-smi.csv\n",
    .main = node_main,
};

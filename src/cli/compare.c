/* gpuwhy compare */
#include "cli/cli.h"

#include "import/import.h"

#include <stdlib.h>
#include <string.h>

static int compare(char **paths, gw_output *output)
{
    gw_timeline *timelines[2] = {0};
    gw_diagnosis *runs[2] = {0};
    int status = GW_GO_ON;
    for (int side = 0; side < 2 && status == GW_GO_ON; side++) {
        gw_error error = {"out of memory"};
        if (!gw_output_spares(output, paths[side]))
            status = GW_EXIT_USAGE;
        else if (!(timelines[side] = gw_timeline_new()) ||
                 !gw_import(paths[side], &(gw_import_options){0}, timelines[side], &error) ||
                 !(runs[side] = gw_diagnose(timelines[side])))
            status = gw_complain("%s.", error.text);
    }
    if (status == GW_GO_ON) {
        gw_comparison comparison;
        gw_compare(runs[0], runs[1], &comparison);
        gw_output with_both = *output;
        with_both.comparison = &comparison;
        status = gw_output_report(&with_both, runs[1], stdout);
    }
    for (int side = 0; side < 2; side++) {
        free(runs[side]);
        gw_timeline_free(timelines[side]);
    }
    return status;
}

static int compare_main(int argc, char **argv)
{
    static const struct option options[] = {
        GW_OUTPUT_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    gw_output output = {0};
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            gw_print_help(&gw_compare_command);
            return GW_EXIT_DONE;
        }
        if (option == '?' || option == ':')
            return gw_bad_option(&gw_compare_command, option, argv);
        if (!gw_output_option(&output, option, optarg))
            return GW_EXIT_USAGE;
    }
    if (argc - optind != 2)
        return gw_complain(
            "compare needs two files, as in `gpuwhy compare before.gpuwhy after.gpuwhy`.");
    return compare(argv + optind, &output);
}

const gw_command gw_compare_command = {
    "compare",
    "[OPTION...] BEFORE AFTER",
    "Show what changed between two runs, and whether the predicted gain came.",
    "BEFORE and AFTER are recordings, or any other file that `gpuwhy explain` reads.\n"
    "\n"
    "  --json[=FILE]        report as JSON: on stdout in place of the text, or to FILE\n"
    "  --fail-on SEVERITY   exit 1 if AFTER has a finding of at least this severity:\n"
    "                       info, warning or error\n"
    "\n"
    "Example:\n"
    "  gpuwhy run -o before.gpuwhy -- python train.py --workers 1\n"
    "  gpuwhy run -o after.gpuwhy -- python train.py --workers 8\n"
    "  gpuwhy compare before.gpuwhy after.gpuwhy\n",
    compare_main,
};

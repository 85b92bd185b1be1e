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
        else if (!(timelines[side] = gw_output_timeline(output)) ||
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
    gw_output output = {0};
    int status = gw_parse_options(&gw_compare_command, argc, argv, gw_output_option, &output);
    if (status != GW_GO_ON)
        return status;
    if (argc - optind != 2)
        return gw_complain(
            "compare needs two files, as in `gpuwhy compare before.gpuwhy after.gpuwhy`.");
    return compare(argv + optind, &output);
}

const gw_command gw_compare_command = {
    .name = "compare",
    .usage = "[OPTION...] BEFORE AFTER",
    .purpose = "Show what changed between two runs, and whether the predicted gain came.",
    .about = "BEFORE and AFTER are recordings, or any other file that `gpuwhy explain` reads.\n"
             "--fail-on judges AFTER.\n",
    .options = {gw_output_options},
    .examples = "gpuwhy run -o before.gpuwhy -- python train.py --workers 1\n"
                "gpuwhy run -o after.gpuwhy -- python train.py --workers 8\n"
                "gpuwhy compare before.gpuwhy after.gpuwhy\n",
    .arguments = GW_TAKES_FILES,
    .main = compare_main,
};

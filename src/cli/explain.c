/* gpuwhy explain */
#include "cli/cli.h"

#include "import/import.h"

#include <stdlib.h>
#include <string.h>

static int explain(const char *path, const gw_import_options *options, const gw_output *output)
{
    if (!gw_output_spares(output, strcmp(path, "-") == 0 ? "/dev/stdin" : path))
        return GW_EXIT_USAGE;
    gw_error error = {"out of memory"};
    gw_timeline *timeline = gw_timeline_new();
    gw_diagnosis *diagnosis =
        timeline && gw_import(path, options, timeline, &error) ? gw_diagnose(timeline) : NULL;
    int status =
        diagnosis ? gw_output_report(output, diagnosis, stdout) : gw_complain("%s.", error.text);
    free(diagnosis);
    gw_timeline_free(timeline);
    return status;
}

static int explain_main(int argc, char **argv)
{
    enum {
        FIELDS = GW_OPTION_FIRST_FREE,
        INTERVAL,
        GPU_COUNT,
        FINDING
    };
    static const struct option options[] = {
        GW_OUTPUT_OPTIONS,
        {"fields", required_argument, NULL, FIELDS},
        {"interval", required_argument, NULL, INTERVAL},
        {"gpu-count", required_argument, NULL, GPU_COUNT},
        {"finding", required_argument, NULL, FINDING},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    gw_output output = {0};
    gw_import_options import = {0};
    bool valid = true;
    for (int option; valid && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            gw_print_help(&gw_explain_command);
            return GW_EXIT_DONE;
        }
        if (option == '?' || option == ':')
            return gw_bad_option(&gw_explain_command, option, argv);
        if (option == FINDING)
            return gw_print_finding(optarg);
        if (option == FIELDS)
            import.fields = optarg;
        else if (option == INTERVAL)
            valid = gw_parse_integer("--interval", optarg, 1, 86400000, &import.interval_ms);
        else if (option == GPU_COUNT)
            valid = gw_parse_integer("--gpu-count", optarg, 1, GW_MAX_TURNS, &import.gpu_count);
        else
            valid = gw_output_option(&output, option, optarg);
    }
    if (!valid)
        return GW_EXIT_USAGE;
    if (optind == argc)
        return gw_complain("explain needs a recording or an nvidia-smi CSV log, or - for stdin.");
    if (optind + 1 < argc)
        return gw_complain("explain reads one file at a time, and was given %d.%s", argc - optind,
                           output.json ? " A file for the JSON is written --json=FILE." : "");
    return explain(argv[optind], &import, &output);
}

const gw_command gw_explain_command = {
    "explain",
    "[OPTION...] FILE",
    "Give the same report from a recording or an nvidia-smi CSV log. Needs no GPU.",
    "FILE is from `gpuwhy run -o`, `nvidia-smi --query-gpu=... --format=csv` or\n"
    "`nvidia-smi --query-compute-apps=... --format=csv`. A log may be gzipped, and\n"
    "- reads it from stdin. Nsight Systems exports (.sqlite, .nsys-rep) and PyTorch\n"
    "traces are read too.\n"
    "\n"
    "  --fields LIST        the columns of a log without a header, as given to nvidia-smi\n"
    "  --interval MS        the time between samples of a log without timestamps\n"
    "  --gpu-count N        how many GPUs take turns in a log that does not name them\n"
    "  --finding ID         what a finding means and how it is decided; takes no FILE\n"
    "  --json[=FILE]        report as JSON: on stdout in place of the text, or to FILE\n"
    "  --fail-on SEVERITY   exit 1 on a finding of at least this severity:\n"
    "                       info, warning or error\n"
    "\n"
    "Examples:\n"
    "  gpuwhy explain job.gpuwhy\n"
    "  gpuwhy explain gpu.csv.gz --json | jq -r '.findings[0].id'\n"
    "  gpuwhy explain gpu.log --fields timestamp,utilization.gpu,memory.used\n",
    explain_main,
};

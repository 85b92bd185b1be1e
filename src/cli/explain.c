/* gpuwhy explain */
#include "cli/cli.h"

#include "cli/explain_job.h"
#include "cli/progress.h"
#include "import/import.h"
#include "report/csv.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *const *paths;
    size_t count;
    gw_import_options import;
    gw_job_request stored;
    gw_output output;
    bool csv;
    const char *csv_path; /* NULL for stdout */
    const char *finding;
    char gpus[1024];
} request;

static bool csv_spares(const request *asked, const char *path)
{
    struct stat table, other;
    if (!asked->csv_path)
        return true;
    if (strcmp(asked->csv_path, path) != 0 &&
        (stat(asked->csv_path, &table) != 0 || stat(path, &other) != 0 || !S_ISREG(table.st_mode) ||
         table.st_dev != other.st_dev || table.st_ino != other.st_ino))
        return true;
    gw_complain("--csv=%s would replace %s. Choose another name.", asked->csv_path, path);
    return false;
}

static bool read_files(request *asked, gw_timeline *timeline, gw_error *error)
{
    bool pasting = false;
    for (size_t i = 0; i < asked->count; i++)
        pasting |= strcmp(asked->paths[i], "-") == 0 && isatty(STDIN_FILENO);
    gw_progress_line line = {0};
    if (pasting)
        gw_complain("paste the log, then press Enter and Ctrl-D.");
    else
        asked->import.progress = gw_progress_start(&line);
    bool read = gw_import_all(asked->paths, asked->count, &asked->import, timeline, error);
    gw_progress_stop(&line);
    asked->import.progress = NULL;
    return read;
}

static bool write_table(const request *asked, gw_csv *csv, const gw_timeline *timeline)
{
    FILE *out = asked->csv_path ? fopen(asked->csv_path, "we") : stdout;
    bool written = out && gw_csv_write(csv, timeline, out);
    if (out && out != stdout && fclose(out) != 0)
        written = false;
    if (!written)
        gw_complain("cannot write %s: %s.", asked->csv_path ? asked->csv_path : "the table",
                    strerror(errno));
    return written;
}

static int report(const request *asked, gw_csv *csv, const gw_diagnosis *diagnosis)
{
    if (asked->csv && !(gw_output_redact(&asked->output, diagnosis) &&
                        write_table(asked, csv, diagnosis->timeline)))
        return GW_EXIT_USAGE;
    if (!asked->csv || asked->csv_path)
        return gw_output_report(&asked->output, diagnosis, stdout);
    /* The table has taken the text's place, but report files and --fail-on still apply. */
    FILE *nowhere = fopen("/dev/null", "we");
    if (!nowhere)
        return gw_complain("cannot open /dev/null: %s.", strerror(errno));
    int status = gw_output_report(&asked->output, diagnosis, nowhere);
    fclose(nowhere);
    return status;
}

static int explain(request *asked)
{
    if (asked->csv && !asked->csv_path && asked->output.printed)
        return gw_complain("--csv and the report cannot both go to stdout. Write --csv=FILE, "
                           "--json=FILE or --markdown=FILE.");
    for (size_t i = 0; i < asked->count; i++) {
        const char *path = strcmp(asked->paths[i], "-") == 0 ? "/dev/stdin" : asked->paths[i];
        if (!gw_output_spares(&asked->output, path) || !csv_spares(asked, path))
            return GW_EXIT_USAGE;
        /* A job's report does without a task's recording. */
        if (asked->count > 1 && access(path, F_OK) != 0 && fnmatch("*.gpuwhy", path, 0) != 0 &&
            (asked->output.printed || asked->csv))
            return gw_complain("cannot read %s: %s. A file to write is given as --%s=FILE.", path,
                               strerror(errno),
                               asked->output.printed == GW_FORM_MARKDOWN ? "markdown"
                               : asked->output.printed                   ? "json"
                                                                         : "csv");
    }
    if (asked->csv_path && !gw_output_spares(&asked->output, asked->csv_path))
        return GW_EXIT_USAGE;
    gw_error error = {"out of memory"};
    gw_csv csv = {0};
    gw_timeline *timeline = gw_output_timeline(&asked->output);
    bool ready = timeline && (!asked->csv || gw_csv_open(&csv, timeline, &error));
    gw_diagnosis *diagnosis = NULL;
    if (ready && asked->stored.id)
        diagnosis = gw_explain_job(&asked->stored, &asked->import, &asked->output, timeline);
    else if (!ready || !read_files(asked, timeline, &error) || !(diagnosis = gw_diagnose(timeline)))
        gw_complain("%s.", error.text);
    int status = diagnosis ? report(asked, &csv, diagnosis) : GW_EXIT_USAGE;
    gw_csv_close(&csv);
    free(diagnosis);
    gw_stored_job_free(&asked->stored.job);
    gw_timeline_free(timeline);
    return status;
}

enum {
    FIELDS = GW_OPTION_FIRST_FREE,
    INTERVAL,
    GPU_COUNT,
    FROM,
    TO,
    GPU,
    CSV,
    FINDING,
    JOB
};

static const gw_option OPTIONS[] = {
    {"from", FROM, "TIME",
     "leave out what came before: a length from the start (90s, 1h30m), a time of day (14:05) or a "
     "timestamp",
     NULL},
    {"to", TO, "TIME", "leave out what came from then on", NULL},
    {"gpu", GPU, "LIST", "only these GPUs: nvidia-smi's numbers, UUIDs or bus ids", NULL},
    {"fields", FIELDS, "LIST", "the columns of a CSV log without a header, as given to nvidia-smi",
     NULL},
    {"interval", INTERVAL, "MS", "the time between samples of a log without timestamps", NULL},
    {"gpu-count", GPU_COUNT, "N", "how many GPUs take turns in a log that does not name them",
     NULL},
    {"csv", CSV, "[FILE]", "every sample as a table: in place of the text, or to FILE", NULL},
    {"finding", FINDING, "ID", "what a finding means and how it is decided; takes no FILE", NULL},
    {"job", JOB, "ID", "with --prometheus, in place of a FILE: a job's id, or [NAMESPACE/]POD",
     NULL},
    {0},
};

static bool take_option(void *context, int option, const char *value)
{
    request *asked = context;
    gw_import_options *import = &asked->import;
    switch (option) {
    case INTERVAL:
        return gw_parse_integer("--interval", value, 1, 86400000, &import->interval_ms);
    case GPU_COUNT:
        return gw_parse_integer("--gpu-count", value, 1, GW_MAX_TURNS, &import->gpu_count);
    case FIELDS:
        import->fields = value;
        return true;
    case FINDING:
        asked->finding = value;
        return true;
    case JOB:
        asked->stored.id = value;
        return true;
    case FROM:
        import->from = value;
        return true;
    case TO:
        import->to = value;
        return true;
    case GPU:
        GW_APPENDF(asked->gpus, "%s%s", import->gpus ? "," : "", value);
        import->gpus = asked->gpus;
        return true;
    case CSV:
        asked->csv = true;
        asked->csv_path = value && strcmp(value, "-") != 0 ? value : NULL;
        if (value && !*value)
            gw_complain("--csv= needs a file name; plain --csv prints the table.");
        return !value || *value;
    default:
        return option >= GW_OPTION_PROMETHEUS
                   ? gw_server_option(&asked->stored.server, option, value)
                   : gw_output_option(&asked->output, option, value);
    }
}

static int explain_main(int argc, char **argv)
{
    request asked = {0};
    int status = gw_parse_options(&gw_explain_command, argc, argv, take_option, &asked);
    if (status != GW_GO_ON)
        return status;
    if (asked.finding)
        return gw_print_finding(asked.finding);
    const gw_job_request *stored = &asked.stored;
    if (stored->id || stored->server.any_given)
        return stored->id && stored->server.server.url && optind == argc
                   ? explain(&asked)
                   : gw_complain("a job in Prometheus needs --prometheus URL and --job ID, and no "
                                 "FILE. `gpuwhy attach --job ID` watches one that runs here.");
    if (optind == argc)
        return gw_complain("explain needs a recording, a log or a trace, or - for stdin.");
    asked.paths = (const char *const *)argv + optind;
    asked.count = (size_t)(argc - optind);
    return explain(&asked);
}

const gw_command gw_explain_command = {
    .name = "explain",
    .usage = "[OPTION...] FILE...",
    .purpose = "Give the same report from a recording or another tool's log. Needs no GPU.",
    .about =
        "The format is found by itself. A FILE may be gzipped, - is stdin, and several\n"
        "describe one job. It reads:\n"
        "  recordings from `gpuwhy run -o`\n"
        "  nvidia-smi: the table, --format=csv, dmon, pmon, -q and -q -x\n"
        "  `dcgmi dmon` and `gpustat --json`\n"
        "  a job's output, for any of these and for out-of-memory and driver errors\n"
        "  Nsight Systems reports and exports (.nsys-rep, .sqlite), and PyTorch traces\n"
        "  with --prometheus and --job, what `gpuwhy serve` or dcgm-exporter gave Prometheus\n",
    .options = {OPTIONS, gw_server_options, gw_output_options},
    .examples = "gpuwhy explain job.gpuwhy\n"
                "nvidia-smi | gpuwhy explain -\n"
                "gpuwhy explain gpu.csv apps.csv slurm-4242.out --from 14:05 --gpu 0,1\n"
                "gpuwhy explain gpu.csv.gz --json | jq -r '.findings[0].id'\n"
                "gpuwhy explain gpu.log --fields timestamp,utilization.gpu,memory.used\n"
                "gpuwhy explain --prometheus http://localhost:9090 --job 4242\n",
    .arguments = GW_TAKES_FILES,
    .main = explain_main,
};

/* libFuzzer's entry. FUZZ_TARGET names the one reader to give each line to, or "stretch" for the
 * values of --from, --to and --gpu. Any other name takes a file all the way to its reports. */
#include "diagnose/diagnose.h"
#include "import/log/reader.h"
#include "import/stretch.h"
#include "report/csv.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    const char *name;
    const gw_reader *reader;
} READERS[] = {
    {"csv", &gw_csv_reader},         {"table", &gw_smi_table_reader}, {"dmon", &gw_dmon_reader},
    {"dcgmi", &gw_dcgmi_reader},     {"query", &gw_query_reader},     {"xml", &gw_xml_reader},
    {"gpustat", &gw_gpustat_reader}, {"listing", &gw_listing_reader},
};

/* Each line gets a block of its own, so that reading past its end shows. */
static void fuzz_reader(const gw_reader *reader, char *text, gw_timeline *timeline)
{
    gw_lines lines = {.name = "input"};
    gw_sink sink = {.lines = &lines, .options = &(gw_import_options){0}, .timeline = timeline};
    void *state = reader ? calloc(1, reader->state_size) : NULL;
    for (char *at; !sink.failed && (at = strsep(&text, "\n"));) {
        char *line = strdup(at);
        lines.number++;
        lines.unterminated = !text;
        if (reader)
            reader->take(state, &sink, line);
        else
            gw_scan_message(&sink, line);
        free(line);
    }
    if (reader && reader->finish)
        reader->finish(state, &sink);
    if (reader && reader->release)
        reader->release(state);
    free(state);
}

static void fuzz_stretch(char *text, gw_timeline *timeline)
{
    gw_error error;
    gw_import_options options = {.from = strsep(&text, "\n")};
    options.to = strsep(&text, "\n");
    timeline->source = GW_SOURCE_GPU_LOG;
    gw_timeline_gpu(timeline, 1)->names.index = (gw_smi_index){true, 1};
    gw_choose_stretch(&options, GW_TIME_DATED, 1.7e9, timeline, &error);
    if (text)
        gw_choose_gpus(text, timeline, &error);
}

static void report(const gw_timeline *timeline, gw_csv *csv)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    gw_report_text(diagnosis, &(gw_page){.out = nowhere, .width = 80});
    json_decref(gw_report_json(diagnosis, NULL));
    gw_csv_write(csv, timeline, nowhere);
    free(diagnosis);
}

/* A form feed parts two files, unless the input is binary. The size picks the options. */
static void fuzz_import(const uint8_t *data, size_t size, gw_timeline *timeline)
{
    const uint8_t *end = data + size,
                  *feed = memchr(data, 0, size) ? NULL : memchr(data, '\f', size);
    const uint8_t *bounds[] = {data, feed ? feed : end, end};
    size_t count = feed ? 2 : 1;
    int fds[2];
    gw_phrase paths[2];
    for (size_t i = 0; i < count; i++) {
        fds[i] = memfd_create("input", MFD_CLOEXEC);
        if (write(fds[i], bounds[i], (size_t)(bounds[i + 1] - bounds[i])) < 0)
            abort();
        paths[i] = gw_phrasef("/proc/self/fd/%d", fds[i]);
    }
    gw_import_options options = {.from = size % 5 == 1 ? "1" : NULL,
                                 .gpus = size % 7 == 1 ? "#1" : NULL};
    gw_error error;
    gw_csv csv;
    if (gw_csv_open(&csv, timeline, &error) &&
        gw_import_all((const char *[]){paths[0].text, paths[1].text}, count, &options, timeline,
                      &error))
        report(timeline, &csv);
    gw_csv_close(&csv);
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *target = getenv("FUZZ_TARGET");
    const gw_reader *reader = NULL;
    for (size_t i = 0; target && i < GW_COUNT(READERS); i++)
        if (strcmp(READERS[i].name, target) == 0)
            reader = READERS[i].reader;
    gw_timeline *timeline = gw_timeline_new();
    char *text = strndup((const char *)data, size);
    if (reader || (target && strcmp(target, "messages") == 0))
        fuzz_reader(reader, text, timeline);
    else if (target && strcmp(target, "stretch") == 0)
        fuzz_stretch(text, timeline);
    else
        fuzz_import(data, size, timeline);
    free(text);
    gw_timeline_free(timeline);
    return 0;
}

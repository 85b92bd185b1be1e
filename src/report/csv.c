#include "report/csv.h"

#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Scripts can count on these, even where they are empty. */
static const uint64_t ALWAYS = 1 << GW_UTIL_PCT | 1 << GW_MEMORY_USED_MIB | 1 << GW_POWER_W;

/* In the spool, only the values that are known follow `known`. */
typedef struct {
    uint64_t gpu, known;
    double at_s, values[GW_METRIC_COUNT];
} record;

static void keep(void *context, const gw_sample *sample)
{
    gw_csv *csv = context;
    record kept = {.gpu = sample->gpu, .at_s = sample->at_s};
    size_t count = 0;
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++) {
        const gw_readings *from =
            (int)metric < GW_FIRST_HOST_METRIC ? sample->readings : sample->host;
        if (!gw_metric_keys[metric] || !from || !gw_has(from, metric))
            continue;
        kept.known |= UINT64_C(1) << metric;
        kept.values[count++] = from->value[metric];
    }
    csv->metrics |= kept.known;
    fwrite(&kept, offsetof(record, values) + count * sizeof(double), 1, csv->spool);
}

bool gw_csv_open(gw_csv *csv, gw_timeline *timeline, gw_error *error)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpuwhy-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkstemp(path);
    *csv = (gw_csv){fd < 0 ? NULL : fdopen(fd, "w+"), ALWAYS};
    if (!csv->spool)
        return gw_fail(error,
                       "cannot make %s: %s. Set TMPDIR to a folder with room for the samples", path,
                       strerror(errno));
    unlink(path);
    timeline->tap = (gw_tap){keep, csv};
    return true;
}

void gw_csv_close(gw_csv *csv)
{
    if (csv->spool)
        fclose(csv->spool);
}

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
static void put_text(const char *text, FILE *out)
{
    fputc(',', out);
    if (!*text)
        return;
    char first = text[strspn(text, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    while (*text) {
        const char *start = text;
        uint32_t character = gw_next_character(&text);
        if (character < ' ' || (character >= 0x7F && character < 0xA0) || character == 0xFFFD)
            fputc('?', out);
        else if (character == '"')
            fputs("\"\"", out);
        else
            fwrite(start, 1, (size_t)(text - start), out);
    }
    fputc('"', out);
}

/* The log's clock has no zone, so it goes through as UTC does. */
static void put_timestamp(double time_s, FILE *out)
{
    long long time_ms = llround(fmin(fmax(time_s, 0), 1e12) * 1000);
    struct tm parts;
    char text[40];
    strftime(text, sizeof text, "%F %T", gmtime_r(&(time_t){time_ms / 1000}, &parts));
    fprintf(out, "%s.%03lld,", text, time_ms % 1000);
}

static void put_row(const gw_csv *csv, const gw_timeline *timeline, size_t position,
                    const record *row, FILE *out)
{
    const gw_gpu_names *names = &timeline->gpus[position]->names;
    if (timeline->dated)
        put_timestamp(timeline->epoch_s + row->at_s, out);
    fprintf(out, timeline->untimed ? "%.0f,%zu," : "%.3f,%zu,", row->at_s, position);
    if (names->index.known)
        fprintf(out, "%d", names->index.value);
    put_text(names->uuid, out);
    put_text(names->pci_bus_id, out);
    put_text(names->name, out);
    put_text(names->host[0] ? names->host : timeline->host, out);
    const double *value = row->values;
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++) {
        if (row->known >> metric & 1)
            fprintf(out, ",%.12g", round(*value++ * 1e4) / 1e4);
        else if (csv->metrics >> metric & 1)
            fputc(',', out);
    }
    fputc('\n', out);
}

bool gw_csv_write(gw_csv *csv, const gw_timeline *timeline, FILE *out)
{
    if (fflush(csv->spool) != 0 || ferror(csv->spool) || fseek(csv->spool, 0, SEEK_SET) != 0)
        return false;
    size_t position_of[GW_MAX_TEAM_GPUS];
    memset(position_of, -1, sizeof position_of);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        position_of[timeline->stated[i].sampled_as] = i;
    fprintf(out, "%s%s,gpu,index,uuid,pci_bus_id,name,host", timeline->dated ? "timestamp," : "",
            timeline->untimed ? "sample" : "time_s");
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
        if (csv->metrics >> metric & 1)
            fprintf(out, ",%s", gw_metric_keys[metric]);
    fputc('\n', out);
    record row = {0};
    while (!ferror(out) && fread(&row, offsetof(record, values), 1, csv->spool) == 1) {
        size_t count = (size_t)__builtin_popcountll(row.known);
        if (fread(row.values, sizeof(double), count, csv->spool) != count)
            return false;
        if (position_of[row.gpu] < timeline->gpu_count)
            put_row(csv, timeline, position_of[row.gpu], &row, out);
    }
    return fflush(out) == 0 && !ferror(out) && !ferror(csv->spool);
}

#include "report/markdown.h"

#include "base/text.h"

#include <string.h>

/* GitHub takes 65,536 characters in a comment. */
static const size_t MAX_ROWS = 32;

typedef enum {
    WORDS,
    CODE,
    WHOLE,
    PERCENT,
    SHARE,
    MIB,
    WATTS,
    SECONDS
} cell_kind;

typedef struct {
    const char *title; /* NULL ends a list */
    const char *key;   /* "a.b" looks inside an object */
    cell_kind kind;
} column;

static const column GPUS[] = {
    {"GPU", "name", WORDS},
    {"Host", "host", CODE},
    {"nvidia-smi", "index", WHOLE},
    {"CUDA", "cuda", WHOLE},
    {"Minor", "minor", WHOLE},
    {"Bus id", "pci_bus_id", CODE},
    {"UUID", "uuid", CODE},
    {"Scheduler's name", "scheduler_name", CODE},
    {"Job worked", "job.busy_pct", PERCENT},
    {"Util", "util_mean", PERCENT},
    {"SM activity", "sm_active_mean", PERCENT},
    {"Memory", "memory_used_max_mib", MIB},
    {"Capacity", "memory_total_mib", MIB},
    {"Power", "power_mean_w", WATTS},
    {0},
};
static const column ACCOUNT[] = {
    {"Time", "cause", WORDS}, {"Share", "share", SHARE}, {"GPU time", "gpu_s", SECONDS}, {0}};
static const column CHANGES[] = {{"Time", "cause", WORDS},
                                 {"Before", "before.gpu_s", SECONDS},
                                 {"Share", "before.share", SHARE},
                                 {"Finding", "before.severity", WORDS},
                                 {"After", "after.gpu_s", SECONDS},
                                 {"Share", "after.share", SHARE},
                                 {"Finding", "after.severity", WORDS},
                                 {0}};
static const column TENANTS[] = {{"PID", "pid", WHOLE},
                                 {"User", "user", CODE},
                                 {"Job", "job", CODE},
                                 {"Command", "command", CODE},
                                 {0}};
static const column PLACES[] = {{"File", "file", CODE},
                                {"Line", "line", WHOLE},
                                {"Function", "function", CODE},
                                {"Of the GPU's idle time", "idle_share", SHARE},
                                {"Of its working time", "working_share", SHARE},
                                {0}};
static const column KERNELS[] = {
    {"Kernel", "name", CODE}, {"Launches", "count", WHOLE}, {"Time", "s", SECONDS}, {0}};
static const column DRIVER[] = {{"Kernel", "kernel", CODE},
                                {"Module loaded", "module_loaded", CODE},
                                {"Module on disk", "module_on_disk", CODE},
                                {"NVML", "nvml.version", CODE},
                                {"libcuda", "libcuda.version", CODE},
                                {"CUDA", "cuda", CODE},
                                {0}};

/* NULL for a key that is absent or null. */
static const json_t *at(const json_t *value, const char *key)
{
    const char *dot = strchr(key, '.');
    if (dot)
        value = json_object_get(value, gw_phrasef("%.*s", (int)(dot - key), key).text);
    value = json_object_get(value, dot ? dot + 1 : key);
    return json_is_null(value) ? NULL : value;
}

static const char *text_at(const json_t *value, const char *key)
{
    return json_string_value(at(value, key));
}

static void put_cell(FILE *out, const json_t *value, cell_kind kind)
{
    double number = json_number_value(value);
    if (!value)
        fputs("-", out);
    else if (kind == WORDS || kind == CODE)
        (kind == CODE ? gw_markdown_code : gw_markdown_words)(out, json_string_value(value), true);
    else if (kind == MIB || kind == SECONDS)
        fputs((kind == MIB ? gw_mib : gw_seconds)(number).text, out);
    else
        fprintf(out, "%.0f%s", kind == SHARE ? 100 * number : number,
                kind == WHOLE   ? ""
                : kind == WATTS ? " W"
                                : "%");
}

/* A column that no row has is left out. */
static void put_table(FILE *out, const json_t *rows, const column *columns)
{
    const column *shown[GW_COUNT(GPUS)];
    size_t width = 0, count = json_array_size(rows);
    for (; columns->title; columns++) {
        size_t row = 0;
        while (row < count && !at(json_array_get(rows, row), columns->key))
            row++;
        if (row < count)
            shown[width++] = columns;
    }
    if (!width)
        return;
    for (size_t i = 0; i < width; i++)
        fprintf(out, "%s %s |", i ? "" : "\n|", shown[i]->title);
    for (size_t i = 0; i < width; i++)
        fprintf(out, "%s%s|", i ? "" : "\n|", shown[i]->kind <= CODE ? "---" : "--:");
    for (size_t row = 0; row < GW_MIN(count, MAX_ROWS); row++) {
        for (size_t i = 0; i < width; i++) {
            fputs(i ? " " : "\n| ", out);
            put_cell(out, at(json_array_get(rows, row), shown[i]->key), shown[i]->kind);
            fputs(" |", out);
        }
    }
    fputc('\n', out);
    if (count > MAX_ROWS)
        fprintf(out, "\nAnd %zu more, which the JSON report has.\n", count - MAX_ROWS);
}

static void put_paragraph(FILE *out, const char *label, const char *text)
{
    fputs(label, out);
    gw_markdown_words(out, text, false);
    fputc('\n', out);
}

static void put_job(FILE *out, const json_t *report)
{
    static const column facts[] = {{"Command", "command", CODE},
                                   {"Scheduler", "scheduler", WORDS},
                                   {"Job", "job", CODE},
                                   {"Duration", "duration_s", SECONDS},
                                   {"Exit status", "exit_status", WHOLE},
                                   {"Signal", "exit_signal", WHOLE},
                                   {"Driver", "driver_version", WORDS},
                                   {0}};
    json_t *rows = json_pack("[O]", report);
    put_table(out, rows, facts);
    json_decref(rows);
    if ((rows = at(report, "doctor") ? json_pack("[O]", at(report, "doctor")) : NULL))
        put_table(out, rows, DRIVER);
    json_decref(rows);
}

static void put_finding(FILE *out, const json_t *finding, size_t rank)
{
    fprintf(out, "\n### %zu. %s: ", rank + 1, text_at(finding, "id"));
    put_paragraph(out, "", text_at(finding, "summary"));
    fprintf(out, "\n*%s", text_at(finding, "severity"));
    double lost_s = json_number_value(at(finding, "lost_gpu_s"));
    if (lost_s > 0)
        fprintf(out, ", cost %s of GPU time", gw_seconds(lost_s).text);
    fputs("*\n\n", out);
    const json_t *evidence = at(finding, "evidence");
    for (size_t i = 0; i < json_array_size(evidence); i++)
        put_paragraph(out, "- ", json_string_value(json_array_get(evidence, i)));
    /* A line of its own in a fix is a command. */
    const char *fix = text_at(finding, "fix"), *command = fix ? strchr(fix, '\n') : NULL;
    json_t *words = command ? json_stringn(fix, (size_t)(command - fix)) : NULL;
    if (fix)
        put_paragraph(out, "\n**Fix:** ", words ? json_string_value(words) : fix);
    if (words) {
        fputc('\n', out);
        gw_markdown_code(out, command + 1, false);
        fputc('\n', out);
    }
    json_decref(words);
}

/* Those that a finding names come first where not all fit. */
static void put_gpus(FILE *out, const json_t *report)
{
    const json_t *gpus = at(report, "gpus"), *findings = at(report, "findings");
    const json_t *named = at(json_array_get(findings, 0), "gpus");
    json_t *rows = json_array();
    for (int wanted = 1; wanted >= 0; wanted--) {
        for (size_t i = 0, next = 0; i < json_array_size(gpus); i++) {
            bool is_named = next < json_array_size(named) &&
                            json_integer_value(json_array_get(named, next)) == (json_int_t)i;
            next += is_named;
            if ((is_named && json_array_size(gpus) > MAX_ROWS) == wanted)
                json_array_append(rows, json_array_get(gpus, i));
        }
    }
    put_table(out, rows, GPUS);
    json_decref(rows);
}

static void put_small_print(FILE *out, const json_t *report)
{
    const json_t *notes = at(report, "notes"), *unchecked = at(report, "unchecked");
    for (size_t i = 0; i < json_array_size(notes); i++)
        put_paragraph(out, "\n**Note:** ", json_string_value(json_array_get(notes, i)));
    if (!json_array_size(unchecked))
        return;
    fputs("\n<details><summary>Not checked</summary>\n\n", out);
    for (size_t i = 0; i < json_array_size(unchecked); i++) {
        const json_t *entry = json_array_get(unchecked, i);
        put_paragraph(out, gw_phrasef("- %s: ", text_at(entry, "id")).text,
                      text_at(entry, "reason"));
    }
    fputs("\n</details>\n", out);
}

void gw_report_markdown(const json_t *report, FILE *out)
{
    const json_t *comparison = at(report, "comparison"), *findings = at(report, "findings");
    const json_t *gpus = at(report, "gpus"), *processes = at(report, "processes");
    put_paragraph(out, "## gpuwhy: ", text_at(comparison ? comparison : report, "verdict"));
    put_job(out, report);
    if (comparison)
        put_table(out, at(comparison, "causes"), CHANGES);
    else if (json_array_size(at(report, "account")) > 1)
        put_table(out, at(report, "account"), ACCOUNT);
    put_gpus(out, report);
    if (at(json_array_get(processes, 0), "visible"))
        put_table(out, processes, TENANTS);
    for (size_t i = 0; i < json_array_size(findings); i++)
        put_finding(out, json_array_get(findings, i), i);
    put_table(out, at(report, "stacks.places"), PLACES);
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *kernels = at(json_array_get(gpus, i), "trace.top_kernels");
        if (json_array_size(kernels)) {
            put_paragraph(out, "\nTop kernels on ",
                          text_at(json_array_get(gpus, i), "name")
                              ? text_at(json_array_get(gpus, i), "name")
                              : "the GPU");
            put_table(out, kernels, KERNELS);
            break;
        }
    }
    put_small_print(out, report);
}

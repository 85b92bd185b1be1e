/* Every GPU by every name, and the setting that it was found in. */
#include "html/parts.h"

#include "html/rows.h"
#include "html/scale.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_IN_SIGHT = 16,
    MOST_FOLDED = 512,
};

static const struct {
    const char *title, *key, *unit;
    bool by_time;
    gw_metric metric;
} FIGURES[] = {
    {"Utilisation", "util_mean", "%", true, GW_UTIL_PCT},
    {"SM activity", "sm_active_mean", "%", true, GW_SM_ACTIVE_PCT},
    {"Peak memory", "memory_used_max_mib", .unit = "MiB"},
    {"Power", "power_mean_w", .unit = "W"},
    {"Energy", "energy_wh", .unit = "Wh"},
};

/* The report may list only some of the GPUs, as `which NAME` does. */
static const json_t *entry_of(const gw_html_run *run, size_t position)
{
    const gw_timeline *timeline = run->diagnosis->timeline;
    const json_t *gpus = json_object_get(run->report, "gpus");
    if (json_array_size(gpus) == timeline->gpu_count && !timeline->snapshot)
        return json_array_get(gpus, position);
    const gw_gpu_names *names = &timeline->gpus[position]->names;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *entry = json_array_get(gpus, i), *index = json_object_get(entry, "index");
        const char *uuid = gw_text_at(entry, "uuid");
        if (uuid ? strcmp(uuid, names->uuid) == 0
                 : !names->uuid[0] && json_integer_value(index) == names->index.value)
            return entry;
    }
    return NULL;
}

/* The text report's line of names, which ends with the model and the host, after three spaces. */
static void put_names(const gw_html_run *run, size_t position)
{
    char line[1024] = "";
    FILE *text = fmemopen(line, sizeof line - 1, "w");
    if (!text)
        return;
    gw_report_names(run->diagnosis, position, true, &(gw_page){.out = text, .utf8 = true});
    fclose(text);
    char *rest = strstr(line, "   "), *name = line + strspn(line, " ");
    if (rest)
        *rest = '\0';
    fputs("<small class=\"names\">", run->out);
    for (char *next; (next = strstr(name, " = ")); name = next + 3) {
        *next = '\0';
        gw_html(run->out, "<code>%s</code> = ", name);
    }
    gw_html(run->out, "<code>%s</code></small>", name);
}

static void put_standing(const gw_html_run *run, size_t position, const json_t *entry)
{
    const gw_diagnosis *diagnosis = run->diagnosis;
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_gpu *gpu = timeline->gpus[position];
    const json_t *allotted = json_object_get(entry, "allotted");
    const char *used = gw_text_at(json_object_get(entry, "job"), "used");
    char text[400] = "";
    if (gpu->names.mig_enabled)
        GW_APPENDF(text, "; in MIG mode");
    else if (timeline->source == GW_SOURCE_RUN && used && !gw_is_ours(&diagnosis->uses[position]) &&
             !timeline->snapshot)
        GW_APPENDF(text, strcmp(used, "no") == 0 ? "; not used by the job" : "; maybe the job's");
    if (timeline->snapshot && timeline->driver.state == GW_DRIVER_OK && !gpu->names.mig_enabled &&
        !json_object_get(run->report, "doctor"))
        GW_APPENDF(text, diagnosis->view.ordinals[position].known ? "; CUDA sees it"
                                                                  : "; hidden from CUDA");
    if (json_is_boolean(allotted) && !gpu->names.mig_enabled)
        GW_APPENDF(text, json_is_true(allotted) ? "; allotted" : "; not allotted");
    if (gw_text_at(entry, "problem"))
        GW_APPENDF(text, "; cannot be read: %s", gw_text_at(entry, "problem"));
    if (text[0])
        gw_html(run->out, " <span class=\"hint\">(%s)</span>", text + 2);
}

static void put_gpu(const gw_html_run *run, gw_html_table *table, size_t position)
{
    const gw_timeline *timeline = run->diagnosis->timeline;
    const gw_gpu_names *names = &timeline->gpus[position]->names;
    const json_t *entry = entry_of(run, position),
                 *total = json_object_get(entry, "memory_total_mib");
    gw_phrase label = gw_gpu_label(timeline, position);
    gw_html_cell_open(table);
    gw_html(run->out, "<b>%s</b> %s", label.text, names->name);
    if (json_is_number(total))
        gw_html(run->out, "%s%s", names->name[0] ? ", " : "",
                gw_mib(json_number_value(total)).text);
    if (names->host[0] && !strstr(label.text, names->host))
        gw_html(run->out, " on %s", names->host);
    if (json_is_integer(json_object_get(entry, "rank")))
        fprintf(run->out, ", rank %lld",
                (long long)json_integer_value(json_object_get(entry, "rank")));
    put_standing(run, position, entry);
    put_names(run, position);
    for (size_t i = 0; i < GW_COUNT(FIGURES); i++) {
        const json_t *value = json_object_get(entry, FIGURES[i].key);
        double figure = json_number_value(value);
        if (json_is_number(value) && FIGURES[i].by_time && timeline->source == GW_SOURCE_RUN &&
            gw_html_has_timelines(run->diagnosis))
            figure = gw_html_mean(timeline, timeline->gpus[position], FIGURES[i].metric);
        gw_phrase text = gw_amount(figure, FIGURES[i].unit);
        gw_html_cell(table, json_is_number(value) ? text.text : NULL);
    }
}

/* A short look adds up to no energy. */
static bool says_something(const json_t *value, const char *unit)
{
    return json_is_number(value) && (strcmp(unit, "Wh") != 0 || json_number_value(value) >= 0.05);
}

/* Returns how many of the chosen found no room. */
static size_t put_table(const gw_html_run *run, const bool *chosen)
{
    const gw_timeline *timeline = run->diagnosis->timeline;
    gw_html_column columns[1 + GW_COUNT(FIGURES)] = {{"Names", "main"}};
    for (size_t at = 0; at < timeline->gpu_count; at++)
        for (size_t i = 0; chosen[at] && i < GW_COUNT(FIGURES); i++)
            if (says_something(json_object_get(entry_of(run, at), FIGURES[i].key), FIGURES[i].unit))
                columns[1 + i] = (gw_html_column){FIGURES[i].title, "n"};
    gw_html_table table = gw_html_table_open(run->out, columns, GW_COUNT(columns));
    size_t count = 0;
    for (size_t at = 0; at < timeline->gpu_count; at++)
        if (chosen[at] && count++ < MOST_FOLDED)
            put_gpu(run, &table, at);
    gw_html_table_close(&table);
    return count - GW_MIN(count, MOST_FOLDED);
}

void gw_html_gpus(const gw_html_run *run)
{
    size_t size = run->diagnosis->timeline->gpu_count, count = 0, folded = 0;
    bool shown[GW_MAX_TEAM_GPUS] = {0}, rest[GW_MAX_TEAM_GPUS] = {0};
    for (size_t i = 0; i < size; i++)
        count += shown[i] = rest[i] = entry_of(run, i) != NULL;
    if (!count)
        return;
    if (count > MOST_IN_SIGHT && !run->diagnosis->timeline->snapshot) {
        gw_html_job_gpus(run->diagnosis, shown);
        gw_html_narrow(run->diagnosis, shown, MOST_IN_SIGHT);
    }
    for (size_t i = 0; i < size; i++)
        folded += rest[i] &= !shown[i];
    gw_html_section(
        run->out, gw_html_id(run, "gpus").text,
        gw_phrasef(*run->side ? "GPU%s (%s)" : "GPU%s", gw_plural((double)count), run->side).text);
    put_table(run, shown);
    if (folded) {
        fprintf(run->out, "<details><summary>%zu more GPUs</summary>\n", folded);
        size_t left = *run->side ? folded : put_table(run, rest);
        if (left)
            fprintf(run->out, "<p class=\"hint\">%zu of them are only in the JSON report.</p>",
                    left);
        fputs("</details>\n", run->out);
    }
    fputs("</section>\n", run->out);
}

static void put_library(FILE *out, const char *name, const json_t *library)
{
    const char *path = gw_text_at(library, "path"), *version = gw_text_at(library, "version");
    char text[1024] = "";
    GW_APPENDF(text, "%s%s%s", version ? version : "", version && path ? ", " : "",
               path ? path : "");
    gw_html_fact(out, name, json_is_object(library) ? text : "not found");
}

static void put_doctor(FILE *out, const json_t *doctor)
{
    const json_t *needs = json_object_get(doctor, "cuda_needs");
    const json_t *packages = json_object_get(doctor, "packages");
    const json_t *status = json_object_get(doctor, "cuinit_status");
    const char *loaded = gw_text_at(doctor, "module_loaded");
    const char *on_disk = gw_text_at(doctor, "module_on_disk");
    gw_html_section(out, "driver", "Driver");
    fputs("<dl class=\"facts listed\">", out);
    gw_html_fact(out, "Kernel", gw_text_at(doctor, "kernel"));
    gw_html_fact(out, "Loaded module", loaded ? loaded : "none seen");
    gw_html_fact(out, "Module on disk", on_disk ? on_disk : "none seen");
    put_library(out, "NVML", json_object_get(doctor, "nvml"));
    put_library(out, "libcuda", json_object_get(doctor, "libcuda"));
    if (json_is_number(status))
        gw_html_fact(out, "cuInit returns", gw_phrasef("%.0f", json_number_value(status)).text);
    gw_html_fact(out, "The driver runs", gw_text_at(doctor, "cuda"));
    for (size_t i = 0; i < json_array_size(needs); i++)
        gw_html_fact(out,
                     gw_phrasef("%s is for", gw_text_at(json_array_get(needs, i), "what")).text,
                     gw_text_at(json_array_get(needs, i), "cuda"));
    if (json_is_object(packages))
        gw_html_fact(out, "Packages",
                     gw_phrasef("%zu held, %zu not held (%s)",
                                json_array_size(json_object_get(packages, "held")),
                                json_array_size(json_object_get(packages, "unheld")),
                                gw_text_at(packages, "manager"))
                         .text);
    fputs("</dl>\n</section>\n", out);
}

/* The variables that choose and number GPUs. */
static void put_variables(FILE *out, const json_t *env)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
                                        "NVIDIA_VISIBLE_DEVICES"};
    bool any = false;
    for (size_t i = 0; i < GW_COUNT(names); i++) {
        if (!gw_env(env, names[i]))
            continue;
        if (!any)
            gw_html_section(out, "environment", "Environment");
        any = true;
        gw_html(out, "<p><code>%s=%s</code></p>\n", names[i], gw_env(env, names[i]));
    }
    if (any)
        fputs("</section>\n", out);
}

void gw_html_setting(const gw_html_run *run)
{
    const json_t *doctor = json_object_get(run->report, "doctor");
    if (doctor)
        put_doctor(run->out, doctor);
    else if (!json_object_get(run->report, "host"))
        put_variables(run->out, gw_job_env(run->diagnosis->timeline));
}

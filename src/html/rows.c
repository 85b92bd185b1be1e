#include "html/rows.h"

#include "html/curve.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROWS_AMONG_MANY = 7,
};

_Static_assert(GW_MAX_FINDINGS <= 64, "a row has one bit for each finding");

void gw_html_job_gpus(const gw_diagnosis *diagnosis, bool ours[GW_MAX_TEAM_GPUS])
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_claim best = GW_NOT_THE_JOBS;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        best = GW_MAX(best, diagnosis->uses[i].claim);
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        ours[i] = best != GW_NOT_THE_JOBS
                      ? diagnosis->uses[i].claim >= GW_MIN(best, GW_PROBABLY_THE_JOBS)
                      : !diagnosis->view.count || diagnosis->view.ordinals[i].known;
        ours[i] |= diagnosis->allocation.allotted[i];
        for (size_t at = 0; at < diagnosis->finding_count; at++)
            ours[i] |=
                diagnosis->findings[at].gpus[i] && diagnosis->findings[at].severity > GW_INFO;
    }
}

double gw_html_mean(const gw_timeline *timeline, const gw_gpu *gpu, gw_metric metric)
{
    const gw_stretch *whole = &gpu->device.whole;
    if (timeline->source == GW_SOURCE_RUN && metric == GW_UTIL_PCT && whole->length_s > 0)
        return 100 * whole->busy_s / whole->length_s;
    if (timeline->source == GW_SOURCE_RUN && metric == GW_SM_ACTIVE_PCT &&
        gpu->effort.sm_pct.length_s > 0)
        return gw_weighted_mean(&gpu->effort.sm_pct);
    return gw_stat_mean(&gpu->stats[metric]);
}

static size_t count_of(const bool *chosen, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += chosen[i];
    return count;
}

static void take(const bool *offered, const bool *named, size_t size, size_t room, bool *taken)
{
    room -= count_of(taken, size);
    for (size_t i = 0; i < size && room; i++) {
        if (offered[i] && named[i] && !taken[i]) {
            taken[i] = true;
            room--;
        }
    }
}

void gw_html_narrow(const gw_diagnosis *diagnosis, bool chosen[GW_MAX_TEAM_GPUS], size_t most)
{
    size_t size = diagnosis->timeline->gpu_count;
    bool taken[GW_MAX_TEAM_GPUS] = {0}, picked[GW_MAX_TEAM_GPUS] = {0};
    const gw_finding *end = diagnosis->findings + diagnosis->finding_count;
    for (const gw_finding *finding = diagnosis->findings; finding < end; finding++)
        if (count_of(finding->gpus, size) < most)
            take(chosen, finding->gpus, size, most - 1, taken);
    if (gw_report_is_large(diagnosis)) {
        gw_positions picks;
        gw_report_pick_gpus(diagnosis, &picks);
        for (int i = 0; i < picks.count; i++)
            picked[picks.at[i]] = true;
        take(chosen, picked, size, most, taken);
    } else {
        for (const gw_finding *finding = diagnosis->findings; finding < end; finding++)
            take(chosen, finding->gpus, size, GW_MAX(most / 2, count_of(taken, size)), taken);
        take(chosen, chosen, size, GW_MAX(most / 2, count_of(taken, size)), taken);
    }
    memcpy(chosen, taken, size * sizeof *taken);
}

static uint64_t findings_on(const gw_diagnosis *diagnosis, size_t position)
{
    uint64_t findings = 0;
    for (size_t i = 0; i < GW_MIN(diagnosis->finding_count, GW_MAX_FINDINGS); i++)
        findings |= (uint64_t)diagnosis->findings[i].gpus[position] << i;
    return findings;
}

static bool add_summary(gw_chart_rows *rows, const gw_plot *const *plots, size_t count,
                        double axis_s, gw_chart_row row)
{
    if (!count)
        return true;
    row.plot = rows->summary = calloc(1, sizeof(gw_plot));
    if (!row.plot)
        return false;
    rows->items[rows->count++] = row;
    for (int line = 0; line < GW_PLOT_LINE_COUNT; line++)
        if (!gw_lines_summarise(plots, count, line, axis_s, &rows->summary->lines[line]))
            return false;
    return true;
}

/* A MIG instance has no power or clock of its own. */
static void add_parents(const gw_timeline *timeline, bool *chosen)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        for (size_t at = 0; chosen[i] && gw_is_instance(names) && at < timeline->gpu_count; at++)
            chosen[at] |= strcmp(timeline->gpus[at]->names.uuid, names->parent_uuid) == 0;
    }
}

static gw_phrase task_label(const gw_team_task *task)
{
    int length = (int)strcspn(task->host, ".");
    return task->rank == GW_NO_RANK ? gw_phrasef("%.*s", length, task->host)
                                    : gw_phrasef("%.*s, rank %d", length, task->host, task->rank);
}

static bool is_only_one_of_its_task(const gw_timeline *timeline, const bool *ours, size_t position)
{
    const gw_team_task *task = gw_task_of_gpu(timeline, position);
    for (size_t i = 0; task && i < timeline->gpu_count; i++)
        if (i != position && ours[i] && gw_task_of_gpu(timeline, i) == task)
            return false;
    return task && task->rank != GW_NO_RANK;
}

/* A row has no room for "GPU /dev/nvidia5 on node37", or for the zeros before a bus id. */
static gw_phrase short_label(const gw_timeline *timeline, const bool *ours, size_t position)
{
    static const char ZEROS[] = "GPU 00000000:";
    if (is_only_one_of_its_task(timeline, ours, position))
        return task_label(gw_task_of_gpu(timeline, position));
    gw_phrase label = gw_gpu_label(timeline, position);
    return gw_starts_with(label.text, ZEROS) ? gw_phrasef("GPU %s", label.text + strlen(ZEROS))
                                             : label;
}

static bool add_gpus(const gw_diagnosis *diagnosis, gw_chart_rows *rows)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool ours[GW_MAX_TEAM_GPUS] = {0}, shown[GW_MAX_TEAM_GPUS];
    gw_html_job_gpus(diagnosis, ours);
    add_parents(timeline, ours);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        ours[i] &= timeline->gpus[i]->plot != NULL;
    memcpy(shown, ours, sizeof shown);
    if (count_of(ours, timeline->gpu_count) > GW_MOST_ROWS)
        gw_html_narrow(diagnosis, shown, ROWS_AMONG_MANY);
    const gw_plot *rest[GW_MAX_TEAM_GPUS];
    size_t rest_count = 0;
    uint64_t rest_findings = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu *gpu = timeline->gpus[i];
        if (shown[i] && gpu->plot) {
            rows->items[rows->count++] = (gw_chart_row){short_label(timeline, ours, i),
                                                        gpu->plot,
                                                        gpu,
                                                        gpu->plot->host,
                                                        findings_on(diagnosis, i),
                                                        gpu->others_busy_s > 0};
        } else if (ours[i]) {
            rest[rest_count++] = gpu->plot;
            rest_findings |= findings_on(diagnosis, i);
        }
    }
    return add_summary(rows, rest, rest_count, timeline->duration_s,
                       (gw_chart_row){.label = gw_phrasef("%zu other GPUs", rest_count),
                                      .findings = rest_findings});
}

static bool has_points(const gw_plot *plot)
{
    for (size_t line = 0; line < GW_PLOT_LINE_COUNT; line++)
        if (plot->lines[line].count)
            return true;
    return false;
}

static gw_phrase host_label(const gw_timeline *timeline, const gw_plot *plot)
{
    for (size_t i = 0; i < timeline->team.count; i++)
        if (timeline->team.tasks[i].host_side.plot == plot)
            return task_label(&timeline->team.tasks[i]);
    return gw_phrasef("Job");
}

/* The first GPU with a row that a task fed, or NULL. */
static const gw_chart_row *fed_by(const gw_chart_rows *gpus, const gw_plot *task)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (gpus->items[i].host == task)
            return &gpus->items[i];
    return NULL;
}

static bool add_hosts(const gw_timeline *timeline, const gw_chart_rows *gpus, gw_chart_rows *rows)
{
    const gw_plot *rest[GW_MAX_TEAM_GPUS];
    size_t count = 0, rest_count = 0;
    for (const gw_plot *task = timeline->host_side.plot; task; task = task->next)
        count += has_points(task);
    for (const gw_plot *task = timeline->host_side.plot; task; task = task->next) {
        const gw_chart_row *gpu = fed_by(gpus, task);
        if (!has_points(task))
            continue;
        if (count == 1)
            rows->items[rows->count++] = (gw_chart_row){
                .label = host_label(timeline, task), .plot = task, .findings = UINT64_MAX};
        else if (gpu && rows->count < GW_MOST_ROWS - 1)
            rows->items[rows->count++] = (gw_chart_row){
                .label = host_label(timeline, task), .plot = task, .findings = gpu->findings};
        else if (rest_count < GW_COUNT(rest))
            rest[rest_count++] = task;
    }
    return add_summary(rows, rest, rest_count, timeline->duration_s,
                       (gw_chart_row){.label = gw_phrasef("%zu other task%s", rest_count,
                                                          gw_plural((double)rest_count))});
}

bool gw_chart_rows_of(const gw_diagnosis *diagnosis, gw_chart_rows *gpus, gw_chart_rows *hosts)
{
    return add_gpus(diagnosis, gpus) && add_hosts(diagnosis->timeline, gpus, hosts);
}

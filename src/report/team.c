/* A job of many tasks: its summary in text, and its tasks in JSON. */
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LISTED = 8, /* GPUs, at two lines each */
    PICKED = 3,
    MOST_MISSING_RANKS = 65536,
};

static bool is_jobs(const gw_diagnosis *diagnosis, size_t position)
{
    return diagnosis->uses[position].claim != GW_NOT_THE_JOBS ||
           diagnosis->allocation.allotted[position];
}

static size_t count_gpus(const gw_diagnosis *diagnosis)
{
    size_t count = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        count += is_jobs(diagnosis, i);
    return count;
}

bool gw_report_is_large(const gw_diagnosis *diagnosis)
{
    return diagnosis->timeline->team.count && count_gpus(diagnosis) > MOST_LISTED;
}

/* Negative if unknown. */
static double busy_pct(const gw_use *use)
{
    const gw_stretch *whole = &use->activity->whole;
    return gw_is_ours(use) && !use->inseparable && whole->length_s > 0
               ? 100 * whole->busy_s / whole->length_s
               : -1;
}

static int by_use(const void *a, const void *b, void *uses)
{
    size_t first = *(const size_t *)a, second = *(const size_t *)b;
    double difference = busy_pct((gw_use *)uses + first) - busy_pct((gw_use *)uses + second);
    return difference < 0 || (difference == 0 && first < second) ? -1 : 1;
}

/* The positions of the GPUs that were measured, from the least busy to the most. */
static size_t sort_by_use(const gw_diagnosis *diagnosis, size_t *order)
{
    size_t count = 0;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if (busy_pct(&diagnosis->uses[i]) >= 0)
            order[count++] = i;
    qsort_r(order, count, sizeof *order, by_use, (void *)diagnosis->uses);
    return count;
}

static void pick(gw_positions *shown, size_t position, int most)
{
    for (int i = 0; i < shown->count; i++)
        if (shown->at[i] == (int)position)
            return;
    if (shown->count < most)
        shown->at[shown->count++] = (int)position;
}

void gw_report_pick_gpus(const gw_diagnosis *diagnosis, gw_positions *shown)
{
    size_t gpus = diagnosis->timeline->gpu_count, order[GW_MAX_TEAM_GPUS];
    shown->count = 0;
    if (!gw_report_is_large(diagnosis)) {
        for (size_t i = 0; i < gpus; i++)
            if (is_jobs(diagnosis, i))
                pick(shown, i, MOST_LISTED);
        return;
    }
    /* Those that the first finding is about, and a typical one to hold them against. */
    size_t count = sort_by_use(diagnosis, order);
    const bool *named = diagnosis->finding_count ? diagnosis->findings[0].gpus : NULL;
    for (size_t i = 0; named && i < count; i++)
        if (named[order[i]])
            pick(shown, order[i], PICKED - 1);
    for (size_t i = 0; named && i < gpus; i++)
        if (named[i])
            pick(shown, i, PICKED - 1);
    if (count)
        pick(shown, order[count / 2], PICKED);
}

static size_t count_hosts(const gw_team *team)
{
    size_t count = 0;
    for (size_t i = 0; i < team->count; i++) {
        size_t earlier = i;
        while (earlier > 0 && strcmp(team->tasks[earlier - 1].host, team->tasks[i].host) != 0)
            earlier--;
        count += earlier == 0;
    }
    return count;
}

static void put_spread(const gw_diagnosis *diagnosis, gw_page *page)
{
    size_t order[GW_MAX_TEAM_GPUS], count = sort_by_use(diagnosis, order);
    if (!count)
        return;
    const gw_use *uses = diagnosis->uses;
    gw_page_line(page, 2, 9);
    gw_page_words(page, GW_PLAIN, 0, "util");
    gw_page_item(page, GW_PLAIN, 3, gw_phrasef("lowest %.0f%%,", busy_pct(&uses[order[0]])).text);
    gw_page_item(page, GW_PLAIN, 1, gw_gpu_label(diagnosis->timeline, order[0]).text);
    gw_page_item(page, GW_PLAIN, 3,
                 gw_phrasef("median %.0f%%", busy_pct(&uses[order[count / 2]])).text);
    gw_page_item(page, GW_PLAIN, 3,
                 gw_phrasef("highest %.0f%%", busy_pct(&uses[order[count - 1]])).text);
    gw_page_end(page);
}

void gw_report_team(const gw_diagnosis *diagnosis, gw_page *page)
{
    const gw_team *team = &diagnosis->timeline->team;
    size_t hosts = count_hosts(team), gpus = count_gpus(diagnosis);
    gw_page_line(page, 2, 9);
    gw_page_words(page, GW_PLAIN, 0, "job");
    gw_page_item(page, GW_PLAIN, 4,
                 team->expected > team->count
                     ? gw_phrasef("%zu of %zu tasks", team->count, team->expected).text
                     : gw_phrasef("%zu task%s", team->count, gw_plural((double)team->count)).text);
    gw_page_item(page, GW_PLAIN, 3, gw_phrasef("%zu node%s", hosts, gw_plural((double)hosts)).text);
    gw_page_item(page, GW_PLAIN, 3, gw_phrasef("%zu GPU%s", gpus, gw_plural((double)gpus)).text);
    if (diagnosis->allocation.job)
        gw_page_item(page, GW_PLAIN, 3, gw_job_label(&diagnosis->allocation).text);
    gw_page_end(page);
    if (gw_report_is_large(diagnosis))
        put_spread(diagnosis, page);
}

static int rank_of(const gw_timeline *timeline, const gw_team_task *task)
{
    const json_t *rank = json_object_get(timeline->site, "rank");
    return task ? task->rank : json_is_integer(rank) ? (int)json_integer_value(rank) : GW_NO_RANK;
}

int gw_rank_of_gpu(const gw_diagnosis *diagnosis, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    return gw_is_ours(&diagnosis->uses[position])
               ? rank_of(timeline, gw_task_of_gpu(timeline, position))
               : GW_NO_RANK;
}

int gw_rank_of_process(const gw_timeline *timeline, const gw_process *process)
{
    return process->owner == GW_OWNER_JOB ? rank_of(timeline, gw_task_of_process(timeline, process))
                                          : GW_NO_RANK;
}

static json_t *list_of(const int *ranks, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(ranks[i]));
    return list;
}

void gw_report_places_json(const gw_diagnosis *diagnosis, const gw_finding *finding, json_t *entry)
{
    const gw_timeline *timeline = diagnosis->timeline;
    int *ranks = timeline->team.count ? calloc(timeline->team.count, sizeof *ranks) : NULL;
    if (!ranks)
        return;
    json_object_set_new(entry, "ranks",
                        list_of(ranks, gw_finding_ranks(diagnosis, finding, ranks)));
    free(ranks);
    json_t *hosts = json_array();
    const char *last = NULL;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const char *host = timeline->gpus[i]->names.host;
        if (finding->gpus[i] && (!last || strcmp(last, host) != 0))
            json_array_append_new(hosts, gw_json_text(last = host));
    }
    json_object_set_new(entry, "hosts", hosts);
}

static json_t *task_entry(const gw_team_task *task)
{
    gw_ending ending = task->ending;
    return json_pack("{so so so so so so sb so}", "rank",
                     gw_json_number(task->rank != GW_NO_RANK, task->rank), "host",
                     gw_json_text(task->host), "file", gw_json_text(task->file), "duration_s",
                     gw_json_number(true, task->duration_s), "exit_status",
                     gw_json_number(ending.known && !ending.signal, ending.status), "exit_signal",
                     gw_json_number(ending.known && ending.signal, ending.signal), "cut", task->cut,
                     "host_side", gw_report_host_json(&task->host_side));
}

void gw_report_team_json(const gw_diagnosis *diagnosis, json_t *report)
{
    const gw_team *team = &diagnosis->timeline->team;
    size_t room = GW_MIN(team->expected - team->count, MOST_MISSING_RANKS);
    int *missing = team->count ? calloc(room + 1, sizeof *missing) : NULL;
    if (!missing)
        return;
    json_t *tasks = json_array();
    for (size_t i = 0; i < team->count; i++)
        json_array_append_new(tasks, task_entry(&team->tasks[i]));
    json_object_set_new(report, "tasks", tasks);
    size_t count = gw_missing_ranks(team, missing, room);
    json_object_set_new(report, "missing_ranks", list_of(missing, GW_MIN(count, room)));
    free(missing);
}

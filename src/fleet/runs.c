/* Gathers slices into runs of jobs, and books their time. */
#include "fleet/slice.h"

#include <stdlib.h>
#include <string.h>

/* After this long away, a job that does not simply go on is another with the same id. After a day
 * of silence on all of its GPUs, it is taken for another in any case. */
static const double AWAY_S = 600, LONG_AWAY_S = 86400;

bool gw_book_slice(gw_fleet *fleet, const gw_slice *slice, const char *cause, double gpu_s)
{
    if (gpu_s <= 0)
        return true;
    if (gw_is_unmeasured(cause)) {
        fleet->unmeasured_gpu_s += gpu_s;
        return true;
    }
    bool room = gw_name_count(&fleet->causes) < GW_MAX_FLEET_CAUSES - 1;
    int number = gw_name_find(&fleet->causes, cause), run = (int)fleet->run_count - 1;
    if (number < 0 &&
        (number = gw_name_number(&fleet->causes, room && *cause ? cause : "unexplained")) < 0)
        return false;
    size_t at = fleet->booking_count;
    const gw_fleet_booking *known = fleet->bookings;
    /* A host's slices come together, so its bookings are the last. */
    while (at && known[at - 1].run == run && known[at - 1].host == slice->host &&
           known[at - 1].cause != number)
        at--;
    if (!at || known[at - 1].run != run || known[at - 1].host != slice->host) {
        at = fleet->booking_count + 1;
        if (!gw_reserve(&fleet->bookings, &fleet->booking_capacity, at, sizeof *known))
            return false;
        fleet->bookings[fleet->booking_count++] =
            (gw_fleet_booking){.run = run, .host = slice->host, .cause = number};
    }
    gw_fleet_booking *booking = &fleet->bookings[at - 1];
    booking->gpu_s += gpu_s;
    if (isfinite(slice->watts)) {
        booking->joules += gpu_s * slice->watts;
        booking->metered_s += gpu_s;
    }
    return true;
}

/* Use without a job label is kept apart by GPU. */
static int compare_owners(const gw_slice *a, const gw_slice *b)
{
    if (a->job != b->job || a->user != b->user)
        return a->job != b->job ? a->job - b->job : a->user - b->user;
    if (a->cluster != b->cluster)
        return a->cluster - b->cluster;
    bool a_gauged = a->job < 0 && a->kind == GW_SLICE_GAUGED;
    bool b_gauged = b->job < 0 && b->kind == GW_SLICE_GAUGED;
    return (a_gauged ? a->gpu : -1) - (b_gauged ? b->gpu : -1);
}

static int by_owner_and_step(const void *first, const void *second)
{
    const gw_slice *a = first, *b = second;
    int order = compare_owners(a, b);
    return order ? order : a->step != b->step ? a->step - b->step : b->resumes - a->resumes;
}

static int by_place_and_step(const void *first, const void *second)
{
    const gw_slice *a = first, *b = second;
    return a->kind != b->kind   ? (int)a->kind - (int)b->kind
           : a->host != b->host ? a->host - b->host
           : a->gpu != b->gpu   ? a->gpu - b->gpu
                                : a->step - b->step;
}

static int *cluster_of(gw_slice *slice)
{
    return &slice->cluster;
}

static int *user_of(gw_slice *slice)
{
    return &slice->user;
}

/* dcgm-exporter has no users, but serve may know the same job's; and only one of them may be
 * scraped with a cluster's name. */
static bool lend(const gw_fleet *fleet, gw_slices *slices, int *(*field)(gw_slice *))
{
    int *known = calloc(gw_name_count(&fleet->jobs) + 1, sizeof *known);
    if (!known)
        return false;
    gw_slice *end = slices->items + slices->count;
    for (gw_slice *slice = slices->items; slice < end; slice++)
        if (slice->job >= 0 && *field(slice) >= 0) {
            int *one = &known[slice->job];
            *one = !*one || *one == *field(slice) + 1 ? *field(slice) + 1 : -1;
        }
    for (gw_slice *slice = slices->items; slice < end; slice++)
        if (slice->job >= 0 && *field(slice) < 0 && known[slice->job] > 0)
            *field(slice) = known[slice->job] - 1;
    free(known);
    return true;
}

static bool goes_on(const gw_grid *grid, const gw_slice *before, const gw_slice *slice)
{
    double away_s = (slice->step - before->step - 1) * grid->step_s;
    return compare_owners(before, slice) == 0 &&
           (slice->job < 0 || away_s < AWAY_S || (slice->resumes && away_s < LONG_AWAY_S));
}

/* Each is marked with the number of the last run that had it. */
typedef struct {
    size_t *gpus, *hosts;
} marks;

static gw_fleet_run describe(const gw_fleet *fleet, const gw_slice *slices, size_t count,
                             marks seen)
{
    const char *index = gw_index_of(slices->line->labels);
    gw_fleet_run run = {
        .job = slices->job,
        .user = slices->user,
        .host = slices->host,
        .cluster = slices->cluster,
        .has_id = *gw_text_at(slices->line->labels, "hpc_job"),
        .gpu_index = slices->job < 0 && slices->kind == GW_SLICE_GAUGED && *index
                         ? (int)strtol(index, NULL, 10)
                         : -1,
        .from_s = gw_step_end_s(&fleet->grid, slices->step - 1),
        .to_s = gw_step_end_s(&fleet->grid, slices[count - 1].step),
    };
    size_t mark = fleet->run_count + 1;
    for (const gw_slice *slice = slices; slice < slices + count; slice++) {
        run.served |= slice->kind == GW_SLICE_COUNTED;
        run.gpus += slice->gpu >= 0 && seen.gpus[slice->gpu + 1] != mark;
        run.hosts += slice->host >= 0 && seen.hosts[slice->host + 1] != mark;
        seen.gpus[slice->gpu + 1] = seen.hosts[slice->host + 1] = mark;
    }
    return run;
}

static bool is_glimpsed(const gw_sheet *gauges, const gw_slice *slices, size_t count)
{
    double samples = 0;
    for (const gw_slice *slice = slices; slice < slices + count; slice++) {
        if (slice > slices && slice[-1].gpu != slice->gpu)
            samples = 0;
        samples += gw_slice_samples(gauges, slice);
        if (samples >= GW_FEWEST_TO_WARN)
            return false;
    }
    return true;
}

static bool find_owner(gw_fleet *fleet, gw_fleet_run *run, const json_t *labels)
{
    const char *job = gw_name_text(&fleet->jobs, run->job), *slash = strchr(job, '/');
    run->owner = run->user;
    if (run->user >= 0 || run->has_id || !slash || *gw_text_at(labels, "command"))
        return true;
    gw_name space = {""};
    GW_APPENDF(space.text, "%.*s", (int)(slash - job), job);
    return (run->owner = gw_name_number(&fleet->users, space.text)) >= 0;
}

static bool book_run(gw_fleet *fleet, const gw_sheet *gauges, gw_slice *slices, size_t count,
                     marks seen)
{
    if (!gw_reserve(&fleet->runs, &fleet->run_capacity, fleet->run_count + 1, sizeof *fleet->runs))
        return false;
    gw_fleet_run *run = &fleet->runs[fleet->run_count];
    *run = describe(fleet, slices, count, seen);
    fleet->run_count++;
    if (!find_owner(fleet, run, slices->line->labels))
        return false;
    qsort(slices, count, sizeof *slices, by_place_and_step);
    size_t gauged = 0;
    while (gauged < count && slices[gauged].kind == GW_SLICE_GAUGED)
        gauged++;
    run->glimpsed = !run->served && is_glimpsed(gauges, slices, gauged);
    for (const gw_slice *slice = slices + gauged; slice < slices + count; slice++)
        if (!gw_book_slice(fleet, slice, gw_text_at(slice->line->labels, "cause"), slice->gpu_s))
            return false;
    return gw_book_gauged(fleet, gauges, slices, gauged);
}

bool gw_judge_slices(gw_fleet *fleet, const gw_series_of_fleet *series, gw_slices *slices)
{
    if (!slices->count)
        return true;
    marks seen = {calloc(series->gauges.count + series->served.count + 1, sizeof(size_t)),
                  calloc(gw_name_count(&fleet->hosts) + 1, sizeof(size_t))};
    bool done =
        seen.gpus && seen.hosts && lend(fleet, slices, user_of) && lend(fleet, slices, cluster_of);
    gw_slice *items = slices->items;
    qsort(items, slices->count, sizeof *items, by_owner_and_step);
    for (size_t from = 0, to; done && from < slices->count; from = to) {
        for (to = from + 1;
             to < slices->count && goes_on(&fleet->grid, &items[to - 1], &items[to]);)
            to++;
        done = book_run(fleet, &series->gauges, items + from, to - from, seen);
    }
    free(seen.gpus);
    free(seen.hosts);
    return done;
}

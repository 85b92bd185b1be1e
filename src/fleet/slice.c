/* Gives each second of a GPU to one owner, however many exporters, replicas and jobs claim it. */
#include "fleet/slice.h"

#include <stdlib.h>

/* Two sources see a job begin and end up to a scrape apart. Less than this is no time of its own.
 */
static const double SLIVER_SAMPLES = 2.5;
/* No GPU draws this much. DCGM marks a failed reading with a huge number. */
static const double MOST_WATTS = 10000;

typedef struct {
    gw_slice slice; /* its time is the GPU's or instance's own, until it is added */
    int target;
    double interval_s, share;
} claim;

typedef struct {
    gw_fleet *fleet;
    const gw_series_of_fleet *series;
    gw_slices *slices;
    gw_names gpus, targets;
    claim *claims;
    size_t count, capacity;
    int *hosts; /* of each GPU, plus one: two exporters may spell it differently */
    int last_shared;
    bool uuids_repeat;
} cutting;

static bool name(gw_names *names, const char *text, int *number)
{
    *number = *text ? gw_name_number(names, text) : -1;
    return !*text || *number >= 0;
}

static bool identify(gw_fleet *fleet, const gw_line *line, gw_slice *slice)
{
    slice->line = line;
    return name(&fleet->jobs, gw_job_name_of(line->labels).text, &slice->job) &&
           name(&fleet->users, gw_text_at(line->labels, "user"), &slice->user) &&
           name(&fleet->clusters, gw_text_at(line->labels, "cluster"), &slice->cluster) &&
           name(&fleet->hosts, gw_host_of(line->labels).text, &slice->host);
}

static bool add_slice(gw_slices *slices, gw_slice slice)
{
    if (!gw_reserve(&slices->items, &slices->capacity, slices->count + 1, sizeof slice))
        return false;
    slices->items[slices->count++] = slice;
    return true;
}

/* A counter goes on through a hole in the scrapes, so it covers the GPU then too. Without the
 * series that name its GPUs, it covers those that carry its job's labels. */
static void apply_counters(const gw_sheet *tenures, const gw_line *tenure, claim *one)
{
    gw_slice *slice = &one->slice;
    int step = slice->step;
    if (slice->kind == GW_SLICE_GAUGED &&
        !(gw_cell_at(tenures, tenure, step, GW_TENURE_GPUS) >= 0) &&
        (gw_cell_at(tenures, tenure, step, GW_TENURE_COUNTED) > 0 ||
         gw_cell_at(tenures, tenure, step, GW_TENURE_UNBROKEN) > 0))
        slice->kind = GW_SLICE_COVERED;
    else if (slice->kind == GW_SLICE_COVERED && step > slice->line->first &&
             step < slice->line->last &&
             gw_cell_at(tenures, tenure, step, GW_TENURE_UNBROKEN) > 0 &&
             gw_cell_at(tenures, tenure, step + 1, GW_TENURE_UNBROKEN) > 0)
        slice->gpu_s = fmax(slice->gpu_s, tenures->grid.step_s + one->interval_s);
}

static bool add_claims(cutting *cut, const gw_sheet *sheet, const gw_line *line, bool served)
{
    const gw_sheet *tenures = &cut->series->counters.tenures;
    const gw_line *tenure = gw_sheet_find(tenures, line->labels);
    claim one = {.share = gw_share_of(line->labels)};
    if (!identify(cut->fleet, line, &one.slice) ||
        !name(&cut->gpus, gw_gpu_of(line->labels, cut->uuids_repeat).text, &one.slice.gpu) ||
        !name(&cut->targets, gw_target_of(line->labels).text, &one.target))
        return false;
    int *host = &cut->hosts[one.slice.gpu];
    *host = *host ? *host : one.slice.host + 1;
    one.slice.host = *host - 1;
    for (int step = GW_MAX(line->first, 0); step <= line->last; step++) {
        one.slice.step = step;
        one.slice.kind = served ? GW_SLICE_COVERED : GW_SLICE_GAUGED;
        one.slice.gpu_s = gw_sampled_s(sheet, line, step);
        one.interval_s = gw_cell_at(sheet, line, step, GW_COLUMN_INTERVAL_S);
        apply_counters(tenures, tenure, &one);
        double util_pct = served ? 0 : gw_cell_at(sheet, line, step, GW_GAUGE_UTIL_PCT);
        if (isnan(util_pct) && cut->series->util_put_off)
            util_pct = 0;
        if (one.slice.gpu_s <= 0 || !(one.interval_s > 0))
            continue;
        if (!(util_pct >= 0 && util_pct <= 100.5)) {
            cut->fleet->unmeasured_gpu_s +=
                one.slice.kind == GW_SLICE_GAUGED ? one.slice.gpu_s * one.share : 0;
            continue;
        }
        one.slice.busy = fmin(util_pct / 100, 1);
        one.slice.watts = served ? NAN : gw_cell_at(sheet, line, step, GW_GAUGE_POWER_W);
        if (!served && isnan(one.slice.watts))
            one.slice.watts = gw_cell_at(sheet, line, step, GW_GAUGE_JOULES) / one.slice.gpu_s;
        if (one.slice.watts < 0 || one.slice.watts > MOST_WATTS)
            one.slice.watts = NAN;
        if (!gw_reserve(&cut->claims, &cut->capacity, cut->count + 1, sizeof one))
            return false;
        cut->claims[cut->count++] = one;
    }
    return true;
}

static int by_gpu_step_job(const void *first, const void *second)
{
    const gw_slice *a = &((const claim *)first)->slice, *b = &((const claim *)second)->slice;
    int order = a->gpu != b->gpu     ? a->gpu - b->gpu
                : a->step != b->step ? a->step - b->step
                : a->job != b->job   ? a->job - b->job
                                     : (int)b->kind - (int)a->kind;
    return order ? order : (a->gpu_s < b->gpu_s) - (a->gpu_s > b->gpu_s);
}

/* A series that takes over from another, as when an exporter comes back under a new address. One
 * that also ends in this step is more likely a replica's, whose first scrape came a step later. */
static bool follow_each_other(const gw_slice *a, const gw_slice *b)
{
    const gw_line *early = a->line->first < b->line->first ? a->line : b->line;
    const gw_line *late = early == a->line ? b->line : a->line;
    return early->first < a->step && early->last == a->step && late->first == a->step &&
           late->last > a->step;
}

/* Leaves each job one gauged claim, less what counters have of it. Returns the time they cover. */
static double merge_copies(claim *claims, size_t count)
{
    double covered_s = 0, job_covered_s = 0, claimed_s = 0;
    gw_slice *kept = NULL;
    for (size_t i = 0; i < count; i++) {
        gw_slice *slice = &claims[i].slice;
        if (!i || slice->job != claims[i - 1].slice.job)
            job_covered_s = 0;
        if (slice->job < 0 && slice->kind == GW_SLICE_GAUGED)
            continue;
        if (kept && kept->job == slice->job && kept->kind == slice->kind) {
            double more_s = follow_each_other(kept, slice) ? slice->gpu_s : 0;
            /* Two replicas differ by a scrape now and then. Always taking the longer would add up.
             */
            if (more_s <= 0 && (uintptr_t)slice->line < (uintptr_t)kept->line &&
                claimed_s - slice->gpu_s < 1.01 * claims[i].interval_s) {
                more_s = slice->gpu_s - claimed_s;
                claimed_s = slice->gpu_s;
                kept->line = slice->line;
            }
            covered_s += slice->kind == GW_SLICE_COVERED ? more_s : 0;
            kept->gpu_s = fmax(kept->gpu_s + more_s, 0);
            slice->gpu_s = 0;
            continue;
        }
        kept = slice;
        claimed_s = slice->gpu_s;
        if (slice->kind == GW_SLICE_COVERED)
            covered_s += job_covered_s = slice->gpu_s;
        else
            slice->gpu_s = fmax(slice->gpu_s - job_covered_s, 0);
    }
    return covered_s;
}

static bool is_gauged_job(const claim *one)
{
    return one->slice.kind == GW_SLICE_GAUGED && one->slice.job >= 0;
}

static double sum_up_to(const claim *claims, size_t count, double most_s)
{
    double sum_s = 0;
    for (size_t i = 0; i < count; i++)
        sum_s += is_gauged_job(&claims[i]) ? fmin(claims[i].slice.gpu_s, most_s) : 0;
    return sum_s;
}

/* A step of 10.5 intervals holds 10 scrapes or 11. A job that had the GPU throughout shows which.
 */
static double scraped_s(const claim *claims, size_t count, double step_s)
{
    double most_s = NAN;
    for (const claim *one = claims; one < claims + count; one++)
        if (is_gauged_job(one) && one->slice.gpu_s > step_s - 0.99 * one->interval_s)
            most_s = fmax(most_s, one->slice.gpu_s);
    return most_s;
}

/* Jobs that claim more than there is ran together for a while. Finds how long, and divides that. */
static void divide(claim *claims, size_t count, double room_s)
{
    double excess_s = sum_up_to(claims, count, INFINITY) - room_s, low_s = 0, together_s = room_s;
    for (int round = 0; round < 40; round++) {
        double middle_s = (low_s + together_s) / 2;
        *(sum_up_to(claims, count, middle_s) - middle_s < excess_s ? &low_s : &together_s) =
            middle_s;
    }
    double claimed_s = sum_up_to(claims, count, together_s);
    for (size_t i = 0; i < count; i++) {
        if (!is_gauged_job(&claims[i]))
            continue;
        double own_s = fmin(claims[i].slice.gpu_s, room_s), part_s = fmin(own_s, together_s);
        claims[i].slice.gpu_s =
            claimed_s > 0 ? own_s - part_s + together_s * part_s / claimed_s : 0;
    }
}

/* A scrape has a GPU with a job or without, so a source that labels jobs proves this time no job's.
 * Returns its claim, or else the longest claim without a job, or NULL. */
static claim *unlabelled_claim(claim *claims, size_t count, bool *proved)
{
    claim *longest = NULL;
    for (size_t i = 0; i < count && claims[i].slice.job < 0; i++) {
        if (claims[i].slice.kind != GW_SLICE_GAUGED)
            continue;
        for (size_t other = i + 1; other < count; other++)
            if ((*proved =
                     is_gauged_job(&claims[other]) && claims[other].target == claims[i].target))
                return &claims[i];
        if (!longest)
            longest = &claims[i];
        else if (follow_each_other(&longest->slice, &claims[i].slice))
            longest->slice.gpu_s += claims[i].slice.gpu_s;
    }
    return longest;
}

/* A job's readings can outlast its label by a scrape or two. */
static bool add_unlabelled(cutting *cut, const claim *one, double length_s, bool beside_jobs,
                           bool near_job)
{
    gw_slice slice = one->slice;
    double used = beside_jobs ? 0 : gw_used_share(&cut->series->gauges, &slice, near_job);
    if (near_job && used * length_s <= SLIVER_SAMPLES * one->interval_s)
        used = 0;
    cut->fleet->free_gpu_s += length_s * one->share * (1 - used);
    slice.gpu_s = length_s * one->share * used;
    slice.busy = used > 0 ? fmin(slice.busy / used, 1) : 0;
    return slice.gpu_s <= 0 || add_slice(cut->slices, slice);
}

/* The claims on one GPU in one step. `before` are those of its last step with any. */
static bool settle(cutting *cut, claim *claims, size_t count, const claim *before)
{
    double step_s = cut->fleet->grid.step_s, whole_s = 0, interval_s = 0;
    for (size_t i = 0; i < count; i++) {
        interval_s = fmax(interval_s, claims[i].interval_s);
        whole_s = fmax(whole_s, claims[i].interval_s * ceil(step_s / claims[i].interval_s - 1e-6));
    }
    bool proved = false;
    claim *none = unlabelled_claim(claims, count, &proved);
    double none_s = none ? fmin(none->slice.gpu_s, whole_s) : 0;
    double labelled_s = sum_up_to(claims, count, INFINITY);
    double covered_s = merge_copies(claims, count), sliver_s = SLIVER_SAMPLES * interval_s;
    double room_s = fmax(whole_s - covered_s - (proved ? none_s : 0), 0);
    double excess_s = sum_up_to(claims, count, INFINITY) - room_s;
    if (excess_s > sliver_s)
        room_s = fmin(room_s, scraped_s(claims, count, step_s));
    if (excess_s > 0)
        divide(claims, count, room_s);
    if (excess_s > fmin(sliver_s, step_s / 2) && covered_s <= 0 &&
        cut->last_shared != claims->slice.gpu) {
        cut->last_shared = claims->slice.gpu;
        cut->slices->shared_count++;
    }
    double taken_s = covered_s + sum_up_to(claims, count, INFINITY);
    for (size_t i = 0; i < count; i++) {
        gw_slice slice = claims[i].slice;
        bool gauged = slice.kind == GW_SLICE_GAUGED;
        if (slice.gpu_s <= (gauged && covered_s > 0 ? sliver_s : 0) || (gauged && slice.job < 0))
            continue;
        for (const claim *other = before; other && other < claims; other++)
            slice.resumes |= gauged && other->slice.job == slice.job;
        slice.gpu_s = gauged ? slice.gpu_s * claims[i].share : 0;
        if (!add_slice(cut->slices, slice))
            return false;
    }
    /* serve takes the job's label off a GPU that it comes to share. */
    none_s -= proved ? fmax(covered_s - labelled_s, 0) : taken_s;
    proved &= covered_s <= 0;
    if (!none || (!proved && none_s <= (taken_s > 0 ? sliver_s : 0)))
        return true;
    bool near_job = taken_s > 0;
    for (const claim *other = before; other && other < claims; other++)
        near_job |= other->slice.job >= 0 && other->slice.step == claims->slice.step - 1;
    return add_unlabelled(cut, none, none_s,
                          !proved && (taken_s > 0 || none_s <= fmin(sliver_s, step_s / 4)),
                          near_job);
}

static bool add_counted(gw_fleet *fleet, const gw_counters *counters, const gw_line *line,
                        gw_slices *slices)
{
    const gw_line *tenure = gw_sheet_find(&counters->tenures, line->labels);
    gw_slice slice = {.kind = GW_SLICE_COUNTED, .gpu = -1};
    if (!identify(fleet, line, &slice))
        return false;
    for (slice.step = GW_MAX(line->first, 0); slice.step <= line->last; slice.step++) {
        slice.gpu_s = gw_cell_at(&counters->seconds, line, slice.step, GW_COUNTER_GAIN);
        slice.resumes = gw_cell_at(&counters->seconds, line, slice.step, GW_COUNTER_RESUMES) > 0;
        slice.watts = gw_cell_at(&counters->tenures, tenure, slice.step, GW_TENURE_JOULES) /
                      gw_cell_at(&counters->tenures, tenure, slice.step, GW_TENURE_GAIN_S);
        if (slice.gpu_s >= 0 && !add_slice(slices, slice))
            return false;
    }
    return true;
}

static bool cut_all(cutting *cut)
{
    const gw_series_of_fleet *series = cut->series;
    for (size_t i = 0; series->counters.seconds.count && i < series->served.count; i++)
        if (!add_claims(cut, &series->served, &series->served.lines[i], true))
            return false;
    for (size_t i = 0; i < series->gauges.count; i++)
        if (!add_claims(cut, &series->gauges, &series->gauges.lines[i], false))
            return false;
    if (cut->count)
        qsort(cut->claims, cut->count, sizeof(claim), by_gpu_step_job);
    const claim *before = NULL;
    for (size_t from = 0, to = 0; from < cut->count; from = to) {
        const gw_slice *first = &cut->claims[from].slice;
        while (to < cut->count && cut->claims[to].slice.gpu == first->gpu &&
               cut->claims[to].slice.step == first->step)
            to++;
        bool same_gpu = before && before->slice.gpu == first->gpu;
        cut->fleet->gpu_count += !same_gpu;
        if (!settle(cut, &cut->claims[from], to - from, same_gpu ? before : NULL))
            return false;
        before = &cut->claims[from];
    }
    for (size_t i = 0; i < series->counters.seconds.count; i++)
        if (!add_counted(cut->fleet, &series->counters, &series->counters.seconds.lines[i],
                         cut->slices))
            return false;
    return true;
}

bool gw_cut_slices(gw_fleet *fleet, const gw_series_of_fleet *series, gw_slices *slices)
{
    slices->count = slices->shared_count = fleet->gpu_count = 0;
    fleet->free_gpu_s = fleet->unmeasured_gpu_s = 0;
    cutting cut = {.fleet = fleet, .series = series, .slices = slices, .last_shared = -1};
    cut.uuids_repeat = gw_uuids_repeat(&series->gauges);
    cut.hosts = calloc(series->gauges.count + series->served.count + 1, sizeof(int));
    bool done = cut.hosts && cut_all(&cut);
    free(cut.hosts);
    gw_names_free(&cut.gpus);
    gw_names_free(&cut.targets);
    free(cut.claims);
    return done;
}

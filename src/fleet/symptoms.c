/* Names a job's idle time from its GPUs' means in each step. Those show symptoms, not causes. */
#include "fleet/slice.h"

#include "model/activity.h"

/* The thresholds are those of the findings with the same ids. */
static const double IDLE = 0.01, IDLE_THROUGHOUT = 0.025, LOW = 0.5;
static const double LOOKS_BUSY = 0.6, EMPTY_SMS = 0.33;
/* A scrape sees one moment, so a few idle ones in a row can be chance. */
static const double FEWEST_SAMPLES = 4, FEWEST_OF_A_GAP = 8;
static const double SHORTEST_END_S = 300, END_SHARE = 0.15;
static const int FEWEST_STALLS = 3;

typedef struct {
    double gpu_s, busy_s, length_s, samples;
    double sm_s, sm_busy_s; /* of the steps that have SM activity */
    double held_s, empty_s; /* of those that have memory */
    double peak;
} sums;

static sums add_up(const gw_sheet *gauges, const gw_slice *from, const gw_slice *to)
{
    sums sum = {0};
    for (const gw_slice *slice = from; slice < to; slice++) {
        double sm = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_SM);
        double memory_mib = gw_cell_at(gauges, slice->line, slice->step, GW_GAUGE_MEMORY_MIB);
        sum.gpu_s += slice->gpu_s;
        sum.busy_s += slice->gpu_s * slice->busy;
        sum.length_s += gw_sampled_s(gauges, slice->line, slice->step);
        sum.samples += gw_slice_samples(gauges, slice);
        /* Any kernel takes an SM, so beside work a zero is no reading. */
        sum.sm_s += sm > 0 ? slice->gpu_s * sm : 0;
        sum.sm_busy_s += sm > 0 ? slice->gpu_s * slice->busy : 0;
        sum.held_s += memory_mib >= GW_CONTEXT_MIB ? slice->gpu_s : 0;
        sum.empty_s += memory_mib < GW_CONTEXT_MIB ? slice->gpu_s : 0;
        sum.peak = fmax(sum.peak, slice->busy);
    }
    return sum;
}

static bool works(const sums *sum)
{
    return sum->busy_s > IDLE_THROUGHOUT * sum->gpu_s || sum->peak > LOW;
}

static bool worked_earlier(const gw_sheet *gauges, const gw_slice *first)
{
    return gw_cell_at(gauges, first->line, first->step, GW_GAUGE_EARLIER_PCT) > 100 * IDLE;
}

static const gw_slice *end_of_gpu(const gw_slice *from, const gw_slice *end)
{
    const gw_slice *to = from;
    while (to < end && to->gpu == from->gpu)
        to++;
    return to;
}

/* The end of the steps that are all idle, or all not. */
static const gw_slice *end_of_spell(const gw_slice *from, const gw_slice *end)
{
    const gw_slice *to = from;
    while (to < end && (to->busy <= IDLE) == (from->busy <= IDLE))
        to++;
    return to;
}

typedef struct {
    const gw_sheet *gauges;
    const gw_slice *from, *to;
    sums whole;
    const char *gap_cause, *work_cause;
    double level; /* utilisation while it works */
    double fill;  /* the share of busy time that was work */
} working_gpu;

/* The cause of a spell of idle steps; NULL if it is no gap, or too short to be told from chance. */
static const char *spell_cause(const working_gpu *gpu, const gw_slice *from, const gw_slice *to)
{
    if (from == to || from->busy > IDLE)
        return NULL;
    sums spell = add_up(gpu->gauges, from, to);
    bool starts = from == gpu->from && !worked_earlier(gpu->gauges, from);
    bool at_an_end = from->job >= 0 && (starts || to == gpu->to);
    if (spell.samples < (at_an_end ? FEWEST_SAMPLES : FEWEST_OF_A_GAP))
        return NULL;
    if (!at_an_end)
        return gpu->gap_cause;
    bool is_long = spell.length_s >= SHORTEST_END_S || spell.gpu_s >= END_SHARE * gpu->whole.gpu_s;
    if (starts)
        return is_long ? "slow-start" : "start-up";
    return is_long ? "idle-tail" : "shut-down";
}

/* A step beside a gap is partly in it, so the level is taken from the others where there are any.
 */
static void assess(working_gpu *gpu)
{
    int gaps = 0;
    sums all = {0}, inner = {0};
    gpu->gap_cause = "idle-holding-memory";
    for (const gw_slice *from = gpu->from, *to; from < gpu->to; from = to) {
        to = end_of_spell(from, gpu->to);
        const char *cause = spell_cause(gpu, from, to);
        gaps += cause == gpu->gap_cause;
        for (const gw_slice *slice = from; !cause && slice < to; slice++) {
            bool edge = slice->busy > IDLE &&
                        ((slice == from && from > gpu->from) || (slice + 1 == to && to < gpu->to));
            all.gpu_s += slice->gpu_s;
            all.busy_s += slice->gpu_s * slice->busy;
            inner.gpu_s += edge ? 0 : slice->gpu_s;
            inner.busy_s += edge ? 0 : slice->gpu_s * slice->busy;
        }
    }
    const sums *work = inner.gpu_s > all.gpu_s / 2 ? &inner : &all;
    gpu->level = work->gpu_s > 0 ? work->busy_s / work->gpu_s : 0;
    gpu->gap_cause = gaps >= FEWEST_STALLS && gpu->from->job >= 0 ? "stalls" : gpu->gap_cause;
    gpu->work_cause = gpu->level <= LOW + 0.005 ? "low-utilization" : "unexplained";
    double fill = gpu->whole.sm_busy_s > 0 ? gpu->whole.sm_s / gpu->whole.sm_busy_s : 1;
    gpu->fill = gpu->level >= LOOKS_BUSY && fill <= EMPTY_SMS ? fill : 1;
}

static bool book_work(gw_fleet *fleet, const working_gpu *gpu, const gw_slice *slice,
                      const char *beside)
{
    double busy_s = slice->gpu_s * slice->busy;
    double gap_s = beside && gpu->level > 0 ? fmax(slice->gpu_s - busy_s / gpu->level, 0) : 0;
    return gw_book_slice(fleet, slice, "working", busy_s * gpu->fill) &&
           gw_book_slice(fleet, slice, "small-kernels", busy_s * (1 - gpu->fill)) &&
           gw_book_slice(fleet, slice, beside, gap_s) &&
           gw_book_slice(fleet, slice, gpu->work_cause, slice->gpu_s - busy_s - gap_s);
}

static bool book_idle(gw_fleet *fleet, const gw_slice *from, const gw_slice *to, const char *cause)
{
    for (const gw_slice *slice = from; slice < to; slice++)
        if (!gw_book_slice(fleet, slice, "working", slice->gpu_s * slice->busy) ||
            !gw_book_slice(fleet, slice, cause, slice->gpu_s * (1 - slice->busy)))
            return false;
    return true;
}

static bool book_working(gw_fleet *fleet, working_gpu *gpu)
{
    assess(gpu);
    const char *before = NULL;
    for (const gw_slice *from = gpu->from, *to; from < gpu->to; from = to) {
        to = end_of_spell(from, gpu->to);
        const char *cause = spell_cause(gpu, from, to);
        const char *after = spell_cause(gpu, to, end_of_spell(to, gpu->to));
        if (cause && !book_idle(fleet, from, to, cause))
            return false;
        for (const gw_slice *slice = from; !cause && slice < to; slice++)
            if (!book_work(fleet, gpu, slice,
                           slice == from && before ? before
                           : slice + 1 == to       ? after
                                                   : NULL))
                return false;
        before = cause;
    }
    return true;
}

bool gw_book_gauged(gw_fleet *fleet, const gw_sheet *gauges, const gw_slice *slices, size_t count)
{
    const gw_slice *end = slices + count;
    bool any_works = false, any_worked = false, booked = true;
    for (const gw_slice *from = slices; from < end; from = end_of_gpu(from, end)) {
        sums sum = add_up(gauges, from, end_of_gpu(from, end));
        any_works |= works(&sum);
        any_worked |= worked_earlier(gauges, from);
    }
    for (const gw_slice *from = slices, *to; booked && from < end; from = to) {
        to = end_of_gpu(from, end);
        working_gpu gpu = {gauges, from, to, .whole = add_up(gauges, from, to)};
        bool holds = gpu.whole.held_s > gpu.whole.empty_s / 3;
        if (gpu.whole.samples < FEWEST_SAMPLES)
            booked = book_idle(fleet, from, to, "unexplained");
        else if (works(&gpu.whole))
            booked = book_working(fleet, &gpu);
        else
            booked = book_idle(fleet, from, to,
                               any_works    ? "unused-gpus"
                               : holds      ? "idle-holding-memory"
                               : any_worked ? "idle-tail"
                                            : "never-used");
    }
    return booked;
}

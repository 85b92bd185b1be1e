#include "model/trace_sweep.h"

#include <string.h>

enum {
    US = 1000,
    MS = 1000 * US,
};

/* An interpreter takes 5 to 50 µs from one launch to the next, and now and then a few times that.
 */
static const uint64_t LONGEST_LAUNCH_GAP_NS = 250 * US;
/* A kernel longer than this hides the next launch. */
static const uint64_t LONGEST_SHORT_KERNEL_NS = 100 * US;
/* After a wait the host needs up to this to wake, look at a result and launch again. */
static const uint64_t REFILL_NS = 1 * MS;
/* Past this the host is away on other work, such as loading data, and the wait is a bystander. */
static const uint64_t LONGEST_SYNC_GAP_NS = 50 * MS;
/* The host's and the GPU's timestamps are matched by interpolation. */
static const int64_t CLOCK_SLACK_NS = 20 * US;
/* Asking whether an event has passed leaves the same record as waiting for it, but is this quick.
 */
static const uint64_t LONGEST_QUERY_NS = 10 * US;

void gw_trace_sums_add(gw_trace_sums *sums, const gw_trace_sums *more)
{
    uint64_t total[sizeof *sums / sizeof(uint64_t)], added[GW_COUNT(total)];
    memcpy(total, sums, sizeof total);
    memcpy(added, more, sizeof added);
    for (size_t i = 0; i < GW_COUNT(total); i++)
        total[i] += added[i];
    memcpy(sums, total, sizeof total);
}

static void tally(gw_tally *sum, uint64_t ns)
{
    sum->count++;
    sum->ns += ns;
}

static size_t length_class(uint64_t ns)
{
    size_t class = 0;
    for (uint64_t limit = 10 * US; ns >= limit && class < GW_LENGTH_CLASSES - 1; limit *= 10)
        class ++;
    return class;
}

static uint64_t length_of(const gw_trace_event *event)
{
    return (uint64_t)(event->end_ns - event->start_ns);
}

static gw_layer layer_of(const gw_trace_event *event)
{
    if (event->kind <= GW_EVENT_GRAPH)
        return GW_KERNELS_RAN;
    if (event->kind == GW_EVENT_MEMSET || event->direction == GW_ON_DEVICE)
        return GW_DEVICE_WORKED;
    /* Old PyTorch traces may give no size. */
    bool small = event->size ? event->size < GW_SMALL_COPY_BYTES : length_of(event) < 10 * US;
    return small ? GW_ANYTHING_RAN : GW_DATA_MOVED;
}

static bool is_read_back(const gw_trace_event *event)
{
    return layer_of(event) == GW_ANYTHING_RAN && event->direction == GW_TO_HOST;
}

static void note_wait(gw_sweep *sweep, int64_t at_ns, uint64_t ns)
{
    bool same_stop = sweep->waited_at_ns >= sweep->spell_from_ns;
    sweep->held_back_ns = same_stop ? GW_MAX(sweep->held_back_ns, ns) : ns;
    sweep->waited_at_ns = GW_MAX(sweep->waited_at_ns, at_ns);
}

static void explain_gap(gw_sweep *sweep, const gw_trace_event *next, uint64_t ns)
{
    gw_trace_sums *sums = &sweep->sums;
    const gw_trace_event *last = &sweep->last;
    bool waited = sweep->waited_at_ns >= GW_MAX(last->end_ns - CLOCK_SLACK_NS, last->start_ns);
    tally(&sums->gaps[length_class(ns)], ns);
    ns -= GW_MIN(sweep->excused_ns, ns);
    if (layer_of(last) == GW_DATA_MOVED || layer_of(next) == GW_DATA_MOVED) {
        /* The driver stages pageable memory while the GPU stands idle. */
        if (ns <= REFILL_NS) {
            tally(&sums->copy_gaps, ns);
            sweep->bout_ns += ns;
        }
    } else if (waited) {
        if (ns <= LONGEST_SYNC_GAP_NS)
            tally(&sums->sync_gaps, GW_MIN(ns, GW_MAX(sweep->held_back_ns, REFILL_NS)));
    } else if (ns > LONGEST_LAUNCH_GAP_NS) {
        return;
    } else if (is_read_back(next)) {
        sums->sync_gaps.ns += ns;
    } else if (length_of(last) <= LONGEST_SHORT_KERNEL_NS && next->kind != GW_EVENT_GRAPH_KERNEL) {
        tally(&sums->launch_gaps, ns);
    }
}

static void count_kernel(gw_sweep *sweep, const gw_trace_event *event)
{
    gw_kernel_totals *totals = gw_kernel_totals_of(&sweep->kernels, event->name);
    sweep->sums.kernels++;
    totals->count++;
    if (!event->end_ns) {
        sweep->sums.untimed++;
        return;
    }
    uint64_t ns = length_of(event), sms = (uint64_t)sweep->sm_count;
    tally(&sweep->sums.lengths[length_class(ns)], ns);
    totals->ns += ns;
    if (event->size && sms) {
        totals->sized_ns += ns;
        totals->filled_ns += event->size >= sms ? ns : ns * event->size / sms;
    }
}

static void count_copy(gw_sweep *sweep, const gw_trace_event *event)
{
    gw_copies *copies = &sweep->sums.copies[event->direction][event->memory];
    copies->count++;
    copies->ns += length_of(event);
    copies->bytes += event->size;
    if (!is_read_back(event))
        return;
    sweep->sums.read_backs++;
    /* A copy to pageable memory blocks the host, and leaves no record of a wait. */
    if (event->memory != GW_PINNED)
        note_wait(sweep, event->end_ns, (uint64_t)GW_MAX(event->end_ns - sweep->spell_from_ns, 0));
}

static uint64_t uncovered_ns(const gw_sweep *sweep, const gw_trace_event *event)
{
    int64_t from_ns = GW_MAX(event->start_ns, sweep->until_ns[layer_of(event)]);
    return (uint64_t)GW_MAX(event->end_ns - from_ns, 0);
}

static void follow_bout(gw_sweep *sweep, const gw_trace_event *event)
{
    if (layer_of(event) == GW_DATA_MOVED) {
        sweep->bout_ns += uncovered_ns(sweep, event);
        if (!sweep->until_ns[GW_KERNELS_RAN])
            sweep->sums.opening_copy_ns += uncovered_ns(sweep, event);
    } else if (layer_of(event) == GW_KERNELS_RAN && sweep->bout_ns) {
        uint64_t ns = uncovered_ns(sweep, event);
        int64_t past_ns = event->end_ns - sweep->until_ns[GW_DATA_MOVED];
        uint64_t hidden_ns = ns - GW_MIN((uint64_t)GW_MAX(past_ns, 0), ns);
        sweep->bout_ns -= GW_MIN(hidden_ns, sweep->bout_ns);
        sweep->bout_kernel_ns += ns;
        if (sweep->bout_ns &&
            (past_ns < 0 || sweep->bout_kernel_ns < sweep->bout_ns / GW_BOUT_RATIO))
            return;
        tally(&sweep->sums.copy_bouts[length_class(sweep->bout_ns)], sweep->bout_ns);
        sweep->bout_ns = sweep->bout_kernel_ns = 0;
    }
}

static void cover(gw_sweep *sweep, const gw_trace_event *event)
{
    int64_t idle_ns = event->start_ns - sweep->until_ns[GW_ANYTHING_RAN];
    if (sweep->last.end_ns && idle_ns > 0)
        explain_gap(sweep, event, (uint64_t)idle_ns);
    sweep->excused_ns = 0;
    follow_bout(sweep, event);
    if (!sweep->last.end_ns || idle_ns > CLOCK_SLACK_NS)
        sweep->spell_from_ns = event->start_ns;
    if (event->end_ns >= sweep->until_ns[GW_ANYTHING_RAN])
        sweep->last = *event;
    for (gw_layer layer = layer_of(event); layer < GW_LAYER_COUNT; layer++) {
        int64_t *until_ns = &sweep->until_ns[layer];
        if (event->end_ns <= *until_ns)
            break;
        sweep->sums.layer_ns[layer] +=
            (uint64_t)(event->end_ns - GW_MAX(event->start_ns, *until_ns));
        *until_ns = event->end_ns;
    }
}

uint64_t gw_sweep_add(gw_sweep *sweep, const gw_trace_event *event)
{
    if (event->kind <= GW_EVENT_GRAPH_KERNEL)
        count_kernel(sweep, event);
    if (!event->end_ns)
        return 0;
    if (event->kind == GW_EVENT_WAIT) {
        tally(&sweep->sums.waits, event->size);
        note_wait(sweep, event->end_ns, event->size);
        return 0;
    }
    uint64_t before_ns = sweep->sums.layer_ns[GW_KERNELS_RAN];
    cover(sweep, event);
    sweep->sums.graphs += event->kind == GW_EVENT_GRAPH;
    if (event->kind == GW_EVENT_COPY)
        count_copy(sweep, event);
    return sweep->sums.layer_ns[GW_KERNELS_RAN] - before_ns;
}

int gw_trace_event_order(const void *a, const void *b)
{
    const gw_trace_event *first = a, *second = b;
    if (first->start_ns != second->start_ns)
        return first->start_ns < second->start_ns ? -1 : 1;
    return (first->end_ns > second->end_ns) - (first->end_ns < second->end_ns);
}

bool gw_direction_of(unsigned copy_kind, uint8_t *direction)
{
    /* CUpti_ActivityMemcpyKind, in which arrays are on the device; then Nsight Systems' three
     * kinds for unified memory. */
    static const uint8_t directions[] = {
        GW_DIRECTION_COUNT, GW_TO_DEVICE, GW_TO_HOST,   GW_TO_DEVICE, GW_TO_HOST,
        GW_ON_DEVICE,       GW_ON_DEVICE, GW_ON_DEVICE, GW_ON_DEVICE, GW_DIRECTION_COUNT,
        GW_TO_PEER,         GW_TO_DEVICE, GW_TO_HOST,   GW_TO_PEER,
    };
    *direction = copy_kind < GW_COUNT(directions) ? directions[copy_kind] : GW_DIRECTION_COUNT;
    return *direction != GW_DIRECTION_COUNT;
}

bool gw_is_host_wait(unsigned type, uint64_t ns)
{
    /* CUpti_ActivitySynchronizationType. In type 2 a stream waits, and the host goes on. */
    enum {
        FOR_EVENT = 1,
        FOR_STREAM = 3,
        FOR_CONTEXT = 4
    };
    return type == FOR_STREAM || type == FOR_CONTEXT ||
           (type == FOR_EVENT && ns > LONGEST_QUERY_NS);
}

#include "collector.h"

#include "post.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PENDING = 1 << 16,
    RADIX_BITS = 11,
    CACHED_NAMES = 1024,
};

typedef struct {
    gw_sweep sweep;
    struct {
        const char *name;
        uint16_t number;
    } cache[CACHED_NAMES];
    bool has_news;
    int64_t from_ns, to_ns; /* the first is 0 until the news has an event with a time */
    gw_spell spells[GW_WIRE_SPELLS];
    size_t spell_count;
} lane;

static struct {
    /* Streams' records come out of order, so each event waits one round for earlier ones. */
    gw_trace_event *pending, *spare;
    size_t pending_count;
    bool unsorted;
    int64_t horizon_ns;

    struct {
        bool named;
        uint8_t uuid[16];
        int sm_count;
        lane *lane;
    } devices[MAX_DEVICES];
    uint64_t dropped_records;
    gw_wire_message message;
} self;

bool collector_init(void)
{
    self.pending = malloc(MAX_PENDING * sizeof *self.pending);
    self.spare = malloc(MAX_PENDING * sizeof *self.spare);
    return self.pending && self.spare;
}

void collector_name_device(int ordinal, const uint8_t uuid[16], int sm_count)
{
    self.devices[ordinal].named = true;
    self.devices[ordinal].sm_count = sm_count;
    memcpy(self.devices[ordinal].uuid, uuid, sizeof self.devices[ordinal].uuid);
}

static void add_spell(lane *to, int64_t end_ns, int64_t busy_ns)
{
    gw_spell *last = to->spell_count ? &to->spells[to->spell_count - 1] : NULL;
    if (last && (to->spell_count == GW_WIRE_SPELLS || end_ns - last->from_ns <= GW_WIRE_GRAIN_NS)) {
        last->to_ns = end_ns;
        last->busy_ns += busy_ns;
    } else {
        to->spells[to->spell_count++] = (gw_spell){end_ns - busy_ns, end_ns, busy_ns};
    }
}

static void sum(const gw_trace_event *event)
{
    lane *to = self.devices[event->device].lane;
    to->sweep.sm_count = self.devices[event->device].sm_count;
    uint64_t busy_ns = gw_sweep_add(&to->sweep, event);
    if (busy_ns)
        add_spell(to, event->end_ns, (int64_t)busy_ns);
    if (event->end_ns) {
        to->from_ns = to->from_ns ? GW_MIN(to->from_ns, event->start_ns) : event->start_ns;
        to->to_ns = GW_MAX(to->to_ns, event->end_ns);
    }
    to->has_news = true;
}

static size_t digit_of(const gw_trace_event *event, int64_t first_ns, int shift)
{
    return (uint64_t)(event->start_ns - first_ns) >> shift & ((1 << RADIX_BITS) - 1);
}

/* By radix, since qsort alone would cost more for each record than all the rest. */
static void sort_pending(void)
{
    int64_t first_ns = INT64_MAX, last_ns = 0;
    for (size_t i = 0; i < self.pending_count; i++) {
        first_ns = GW_MIN(first_ns, self.pending[i].start_ns);
        last_ns = GW_MAX(last_ns, self.pending[i].start_ns);
    }
    for (int shift = 0; shift < 63 && (last_ns - first_ns) >> shift; shift += RADIX_BITS) {
        gw_trace_event *from = self.pending, *to = self.spare;
        uint32_t place[(1 << RADIX_BITS) + 1] = {0};
        for (size_t i = 0; i < self.pending_count; i++)
            place[digit_of(&from[i], first_ns, shift) + 1]++;
        for (size_t digit = 1; digit < GW_COUNT(place); digit++)
            place[digit] += place[digit - 1];
        for (size_t i = 0; i < self.pending_count; i++)
            to[place[digit_of(&from[i], first_ns, shift)]++] = from[i];
        self.pending = to;
        self.spare = from;
    }
}

/* Sums the pending events that start by `until_ns`, and at least `least` of them. */
static void release(int64_t until_ns, size_t least)
{
    if (self.unsorted)
        sort_pending();
    self.unsorted = false;
    size_t count = 0;
    while (count < self.pending_count &&
           (count < least || self.pending[count].start_ns <= until_ns))
        sum(&self.pending[count++]);
    self.pending_count -= count;
    memmove(self.pending, self.pending + count, self.pending_count * sizeof *self.pending);
}

static uint16_t number_of(lane *in, const char *name)
{
    size_t slot = (size_t)((uintptr_t)name * UINT64_C(0x9E3779B97F4A7C15) >> 32) % CACHED_NAMES;
    if (in->cache[slot].name != name) {
        in->cache[slot].name = name;
        in->cache[slot].number = gw_kernel_number(&in->sweep.kernels, name);
    }
    return in->cache[slot].number;
}

void collector_add(gw_trace_event event, const char *name)
{
    lane **to = &self.devices[event.device].lane;
    if (!*to && !(*to = calloc(1, sizeof **to))) {
        self.dropped_records++;
        return;
    }
    event.name = name ? number_of(*to, name) : GW_UNNAMED_KERNEL;
    if (!event.end_ns) {
        sum(&event);
        return;
    }
    if (self.pending_count == MAX_PENDING)
        release(0, MAX_PENDING * 3 / 4);
    size_t at = self.pending_count++;
    self.unsorted |= at && self.pending[at - 1].start_ns > event.start_ns;
    self.pending[at] = event;
}

void collector_add_dropped(uint64_t records)
{
    self.dropped_records += records;
}

static bool send_sums(lane *from, int64_t clock_ns, double deadline_s)
{
    gw_wire_sums *work = &self.message.work;
    self.message.kind = GW_WIRE_SUMS;
    work->to_ns = from->to_ns ? from->to_ns + clock_ns : (int64_t)(gw_now_s() * 1e9);
    work->from_ns = from->from_ns ? from->from_ns + clock_ns : work->to_ns;
    work->dropped_records = self.dropped_records;
    work->sums = from->sweep.sums;
    for (size_t i = 0; i < from->spell_count; i++)
        work->spells[i] = (gw_spell){from->spells[i].from_ns + clock_ns,
                                     from->spells[i].to_ns + clock_ns, from->spells[i].busy_ns};
    size_t size = offsetof(gw_wire_sums, spells) + from->spell_count * sizeof(gw_spell);
    if (!post_message(&self.message, size, deadline_s))
        return false;
    from->sweep.sums = (gw_trace_sums){0};
    from->spell_count = self.dropped_records = 0;
    from->from_ns = 0;
    from->has_news = false;
    /* A name's address may go to another, once its module is unloaded. */
    memset(from->cache, 0, sizeof from->cache);
    return true;
}

/* Sends as many kernels from number `first` on as fit one message. Returns the number to go on
 * from, which is past the end if sending failed. The unnamed ones come last. */
static size_t send_kernels(gw_kernels *kernels, size_t first, double deadline_s)
{
    size_t size = 0, next = first;
    for (; next <= kernels->count; next++) {
        const gw_kernel_totals *totals = gw_kernel_totals_of(kernels, (uint16_t)next);
        const char *name = next < kernels->count ? kernels->items[next].name : "";
        if (!totals->count)
            continue;
        size_t name_size = strlen(name) + 1;
        if (size + sizeof *totals + name_size > sizeof self.message.text)
            break;
        memcpy(self.message.text + size, totals, sizeof *totals);
        memcpy(self.message.text + size + sizeof *totals, name, name_size);
        size += sizeof *totals + name_size;
    }
    self.message.kind = GW_WIRE_KERNELS;
    if (size && !post_message(&self.message, size, deadline_s))
        return SIZE_MAX;
    for (size_t i = first; i < next; i++)
        *gw_kernel_totals_of(kernels, (uint16_t)i) = (gw_kernel_totals){0};
    return next;
}

void collector_send(bool all, int64_t clock_ns, double deadline_s)
{
    release(all ? INT64_MAX : self.horizon_ns, 0);
    if (self.pending_count)
        self.horizon_ns = self.pending[self.pending_count - 1].start_ns;
    for (int ordinal = 0; ordinal < MAX_DEVICES; ordinal++) {
        lane *from = self.devices[ordinal].lane;
        if (!from || !self.devices[ordinal].named)
            continue;
        self.message.ordinal = ordinal;
        self.message.sm_count = self.devices[ordinal].sm_count;
        memcpy(self.message.uuid, self.devices[ordinal].uuid, sizeof self.message.uuid);
        if (from->has_news && !send_sums(from, clock_ns, deadline_s))
            continue;
        for (size_t next = 0; next <= from->sweep.kernels.count;)
            next = send_kernels(&from->sweep.kernels, next, deadline_s);
    }
}

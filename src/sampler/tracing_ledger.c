#include "sampler/tracing_ledger.h"

#include "model/trace_note.h"
#include "store/stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* About 650 rounds of notes in a week. */
static const double SHORTEST_PERIOD_S = 1, LONGEST_PERIOD_S = 1800, PERIODS_PER_RUN = 50;

enum {
    MAX_LANES = 256,
    GRAINS = 1 << 15, /* half a minute: processes report within seconds of each other */
};

/* One process on one GPU, since the last notes. */
typedef struct gw_ledger_lane {
    int pid, ordinal;
    uint64_t dropped_records;
    gw_gpu_trace trace;
    gw_kernels kernels; /* by their names as sent */
} lane;

/* How much of each recent grain of time all processes together have kept a GPU busy. */
typedef struct gw_ledger_gpu {
    uint8_t uuid[16];
    struct grain {
        uint32_t number, busy_ns;
    } * grains;
} shared_gpu;

static gw_phrase uuid_text(const uint8_t uuid[16])
{
    gw_phrase text = {""};
    for (int i = 0; i < 16; i++)
        GW_APPENDF(text.text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return text;
}

static void write_notes(gw_ledger *ledger, gw_bytes *notes)
{
    if (ledger->unnoted_starts)
        gw_stream_write_note(
            notes, gw_note_trace_event("started", ledger->unnoted_starts, ledger->library));
    ledger->unnoted_starts = 0;
    for (size_t i = 0; i < ledger->lane_count; i++) {
        lane *one = &ledger->lanes[i];
        gw_trace_add_kernels(&one->trace, &one->kernels);
        gw_stream_write_note(
            notes, gw_note_trace_work(&one->trace, one->pid, one->ordinal, one->dropped_records));
        gw_gpu_trace_free(&one->trace);
        gw_kernels_free(&one->kernels);
    }
    ledger->lane_count = 0;
}

static lane *lane_for(gw_ledger *ledger, int pid, const gw_wire_message *message, gw_bytes *notes)
{
    gw_phrase uuid = uuid_text(message->uuid);
    for (size_t i = 0; i < ledger->lane_count; i++)
        if (ledger->lanes[i].pid == pid && strcmp(ledger->lanes[i].trace.uuid, uuid.text) == 0)
            return &ledger->lanes[i];
    if (ledger->lane_count == MAX_LANES)
        write_notes(ledger, notes);
    if (!gw_reserve(&ledger->lanes, &ledger->lane_capacity, ledger->lane_count + 1, sizeof(lane)))
        return NULL;
    lane *added = &ledger->lanes[ledger->lane_count++];
    *added = (lane){.pid = pid, .ordinal = message->ordinal, .trace.sm_count = message->sm_count};
    GW_COPY(added->trace.uuid, uuid.text);
    return added;
}

static struct grain *grains_for(gw_ledger *ledger, const uint8_t uuid[16])
{
    for (size_t i = 0; i < ledger->gpu_count; i++)
        if (memcmp(ledger->gpus[i].uuid, uuid, sizeof ledger->gpus[i].uuid) == 0)
            return ledger->gpus[i].grains;
    if (ledger->gpu_count == GW_MAX_TRACED_GPUS ||
        !gw_reserve(&ledger->gpus, &ledger->gpu_capacity, ledger->gpu_count + 1,
                    sizeof(shared_gpu)))
        return NULL;
    shared_gpu *gpu = &ledger->gpus[ledger->gpu_count++];
    memcpy(gpu->uuid, uuid, sizeof gpu->uuid);
    return gpu->grains = calloc(GRAINS, sizeof *gpu->grains);
}

/* Marks a spell as busy, and returns how much of it other processes had already filled. */
static uint64_t overlay(struct grain *grains, const gw_spell *spell)
{
    if (spell->from_ns < 0 || spell->to_ns <= spell->from_ns || spell->busy_ns <= 0 ||
        spell->to_ns > INT64_MAX / 2)
        return 0;
    double density = fmin((double)spell->busy_ns / (double)(spell->to_ns - spell->from_ns), 1);
    uint64_t overlap_ns = 0;
    int64_t at_ns = GW_MAX(spell->from_ns, spell->to_ns - (int64_t)GRAINS * GW_WIRE_GRAIN_NS);
    while (at_ns < spell->to_ns) {
        int64_t number = at_ns / GW_WIRE_GRAIN_NS;
        int64_t end_ns = GW_MIN((number + 1) * GW_WIRE_GRAIN_NS, spell->to_ns);
        struct grain *grain = &grains[number % GRAINS];
        if (grain->number != (uint32_t)number)
            *grain = (struct grain){(uint32_t)number, 0};
        grain->busy_ns += (uint32_t)(density * (double)(end_ns - at_ns));
        if (grain->busy_ns > GW_WIRE_GRAIN_NS) {
            overlap_ns += grain->busy_ns - GW_WIRE_GRAIN_NS;
            grain->busy_ns = GW_WIRE_GRAIN_NS;
        }
        at_ns = end_ns;
    }
    return overlap_ns;
}

static void add_sums(gw_ledger *ledger, lane *to, const gw_wire_message *message, size_t size)
{
    if (size < offsetof(gw_wire_sums, spells) || size > sizeof(gw_wire_sums))
        return;
    const gw_wire_sums *work = &message->work;
    size_t spell_count = (size - offsetof(gw_wire_sums, spells)) / sizeof(gw_spell);
    struct grain *grains = grains_for(ledger, message->uuid);
    uint64_t overlap_ns = 0;
    for (size_t i = 0; grains && i < spell_count; i++)
        overlap_ns += overlay(grains, &work->spells[i]);
    gw_trace_sums sums = work->sums;
    for (gw_layer layer = 0; layer < GW_LAYER_COUNT; layer++)
        sums.layer_ns[layer] -= GW_MIN(overlap_ns, sums.layer_ns[layer]);

    gw_gpu_trace *trace = &to->trace;
    double from_s = fmax((double)work->from_ns / 1e9 - ledger->start_s, 0);
    trace->from_s = trace->to_s > 0 ? fmin(trace->from_s, from_s) : from_s;
    trace->to_s = fmax(trace->to_s, (double)work->to_ns / 1e9 - ledger->start_s);
    gw_trace_sums_add(&trace->sums, &sums);
    to->dropped_records += work->dropped_records;
}

static void add_kernels(lane *to, const char *text, size_t size)
{
    gw_kernel_totals totals;
    for (size_t at = 0; at + sizeof totals < size;) {
        memcpy(&totals, text + at, sizeof totals);
        const char *name = text + at + sizeof totals;
        const char *end = memchr(name, '\0', size - at - sizeof totals);
        if (!end)
            return;
        gw_kernels_add(&to->kernels, name, &totals);
        at = (size_t)(end + 1 - text);
    }
}

void gw_ledger_add(gw_ledger *ledger, int pid, const gw_wire_message *message, size_t size,
                   gw_bytes *notes)
{
    if (size < offsetof(gw_wire_message, text) || message->version != GW_WIRE_VERSION)
        return;
    size -= offsetof(gw_wire_message, text);
    const char *text = size && !message->text[size - 1] ? message->text : "";
    lane *to;
    if (message->kind == GW_WIRE_STARTED) {
        ledger->unnoted_starts++;
        GW_COPY(ledger->library, text);
    } else if (message->kind == GW_WIRE_ENDED) {
        ledger->ended++;
    } else if (message->kind == GW_WIRE_ASIDE && !ledger->stepped_aside) {
        ledger->stepped_aside = true;
        char reason[sizeof((gw_traces *)0)->problem] = "";
        GW_APPENDF(reason, "in PID %d, %s", pid, text);
        gw_stream_write_note(notes, gw_note_trace_event("aside", 1, reason));
    } else if (message->kind == GW_WIRE_SUMS && (to = lane_for(ledger, pid, message, notes))) {
        add_sums(ledger, to, message, size);
    } else if (message->kind == GW_WIRE_KERNELS && (to = lane_for(ledger, pid, message, notes))) {
        add_kernels(to, message->text, size);
    }
}

void gw_ledger_write_due(gw_ledger *ledger, double now_s, gw_bytes *notes)
{
    if (now_s < ledger->next_notes_s)
        return;
    double period_s = (now_s - ledger->start_s) / PERIODS_PER_RUN;
    ledger->next_notes_s = now_s + fmin(fmax(period_s, SHORTEST_PERIOD_S), LONGEST_PERIOD_S);
    write_notes(ledger, notes);
}

void gw_ledger_close(gw_ledger *ledger, gw_bytes *notes)
{
    write_notes(ledger, notes);
    gw_stream_write_note(notes, gw_note_trace_event("ended", ledger->ended, NULL));
    for (size_t i = 0; i < ledger->gpu_count; i++)
        free(ledger->gpus[i].grains);
    free(ledger->gpus);
    free(ledger->lanes);
}

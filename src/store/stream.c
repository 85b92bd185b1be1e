#include "store/stream.h"

#include "store/notes.h"
#include "store/tick.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TICK_AFTER_END = 1,
    ROW_KIND_BITS = 3,
    MAX_ROWS = 1 << 15,
};

/* A century. Keeps a damaged time from overflowing anything downstream. */
static const int64_t MAX_AT_MS = INT64_C(3200000000000);

/* A code is a value in the metric's steps, plus one; or a reason, negated. */
struct gw_stream_row {
    uint64_t key;
    int64_t codes[GW_METRIC_COUNT];
};

typedef struct {
    const uint8_t *at, *end;
    bool failed;
} cursor;

static void put_number(gw_bytes *out, uint64_t number)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    gw_bytes_append(out, bytes, size);
}

static void put_change(gw_bytes *out, int64_t change)
{
    put_number(out, change < 0 ? ~((uint64_t)change << 1) : (uint64_t)change << 1);
}

static uint64_t get_number(cursor *in)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}

static int64_t get_changed(cursor *in, int64_t before)
{
    uint64_t number = get_number(in);
    return (int64_t)((uint64_t)before + (number & 1 ? ~(number >> 1) : number >> 1));
}

static void put_record(gw_bytes *out, unsigned type, const void *body, size_t size)
{
    put_number(out, type);
    put_number(out, size);
    gw_bytes_append(out, body, size);
}

gw_record_status gw_record_next(const uint8_t *data, size_t size, gw_record *record)
{
    if (!size)
        return GW_RECORD_PARTIAL;
    cursor in = {data, data + size, false};
    uint64_t type = get_number(&in);
    uint64_t body_size = get_number(&in);
    if (in.failed)
        return in.at == in.end ? GW_RECORD_PARTIAL : GW_RECORD_DAMAGED;
    if (type > UINT16_MAX || body_size > GW_RECORD_MAX_BYTES)
        return GW_RECORD_DAMAGED;
    if (body_size > (uint64_t)(in.end - in.at))
        return GW_RECORD_PARTIAL;
    *record = (gw_record){(unsigned)type, in.at, body_size, (size_t)(in.at - data) + body_size};
    return GW_RECORD_WHOLE;
}

static void restart(gw_stream *stream)
{
    if (stream->rows)
        memset(stream->rows, 0, stream->row_capacity * sizeof *stream->rows);
    if (stream->decoded)
        memset(stream->decoded, 0, stream->decoded_capacity * sizeof *stream->decoded);
    stream->at_ms = 0;
}

void gw_stream_free(gw_stream *stream)
{
    free(stream->rows);
    free(stream->decoded);
    free(stream->holders);
    free(stream->seam.processes);
    gw_bytes_free(&stream->body);
    *stream = (gw_stream){0};
}

static int64_t encode(const gw_readings *readings, gw_metric metric)
{
    if (!gw_has(readings, metric))
        return -(int64_t)readings->reason[metric];
    return llround(readings->value[metric] * gw_metrics[metric].per_unit) + 1;
}

static void decode(int64_t code, gw_readings *readings, gw_metric metric)
{
    if (code > 0)
        gw_set(readings, metric, (double)(code - 1) / gw_metrics[metric].per_unit);
    else
        gw_unset(readings, metric, code > -GW_REASON_COUNT ? (gw_reason)-code : GW_FAILED);
}

static void put_row(gw_bytes *out, struct gw_stream_row *before, const gw_row *row)
{
    uint64_t key = (uint64_t)row->subject << ROW_KIND_BITS | row->kind;
    int64_t codes[GW_METRIC_COUNT];
    uint64_t changed = key != before->key;
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++) {
        codes[metric] = encode(&row->readings, metric);
        changed |= (uint64_t)(codes[metric] != before->codes[metric]) << (metric + 1);
    }
    put_number(out, changed);
    if (changed & 1)
        put_number(out, key);
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
        if (changed >> (metric + 1) & 1)
            put_change(out, codes[metric] - before->codes[metric]);
    before->key = key;
    memcpy(before->codes, codes, sizeof codes);
}

static void get_row(cursor *in, struct gw_stream_row *row, gw_row *decoded)
{
    uint64_t changed = get_number(in);
    if (changed & 1)
        row->key = get_number(in);
    decoded->kind = (gw_row_kind)(row->key & ((1U << ROW_KIND_BITS) - 1));
    decoded->subject = (int)(row->key >> ROW_KIND_BITS & INT32_MAX);
    for (changed >>= 1; changed; changed &= changed - 1) {
        gw_metric metric = (gw_metric)__builtin_ctzll(changed);
        if (metric >= GW_METRIC_COUNT) {
            get_number(in);
            continue;
        }
        row->codes[metric] = get_changed(in, row->codes[metric]);
        decode(row->codes[metric], &decoded->readings, metric);
    }
}

gw_readings *gw_rows_add(gw_rows *rows, gw_row_kind kind, int subject)
{
    gw_row *row = gw_reserve(&rows->items, &rows->capacity, rows->count + 1, sizeof *row)
                      ? &rows->items[rows->count++]
                      : &rows->spare;
    *row = (gw_row){.kind = kind, .subject = subject};
    return &row->readings;
}

void gw_stream_write_tick(gw_stream *stream, gw_bytes *out, double at_s, bool after_end,
                          const gw_row *rows, size_t count)
{
    count = GW_MIN(count, MAX_ROWS);
    if (!gw_reserve(&stream->rows, &stream->row_capacity, count, sizeof *stream->rows)) {
        out->failed = true;
        return;
    }
    int64_t at_ms = llround(at_s * 1000);
    gw_bytes *body = &stream->body;
    body->size = 0;
    put_number(body, after_end ? TICK_AFTER_END : 0);
    put_change(body, at_ms - stream->at_ms);
    put_number(body, count);
    for (size_t i = 0; i < count; i++)
        put_row(body, &stream->rows[i], &rows[i]);
    stream->at_ms = at_ms;
    out->failed |= body->failed;
    put_record(out, GW_RECORD_TICK, body->data, body->size);
}

void gw_stream_write_restart(gw_stream *stream, gw_bytes *out)
{
    restart(stream);
    put_record(out, GW_RECORD_RESTART, NULL, 0);
}

void gw_stream_write_note(gw_bytes *out, json_t *note)
{
    char *text = json_dumps(note, JSON_COMPACT | JSON_REAL_PRECISION(13));
    if (text)
        put_record(out, GW_RECORD_NOTE, text, strlen(text));
    free(text);
    json_decref(note);
}

static bool read_tick(gw_stream *stream, const gw_record *record, gw_timeline *timeline)
{
    cursor in = {record->body, record->body + record->body_size, false};
    uint64_t flags = get_number(&in);
    stream->at_ms = get_changed(&in, stream->at_ms);
    uint64_t count = get_number(&in);
    if (count > MAX_ROWS || stream->at_ms < 0 || stream->at_ms > MAX_AT_MS ||
        !gw_reserve(&stream->rows, &stream->row_capacity, count, sizeof *stream->rows) ||
        !gw_reserve(&stream->decoded, &stream->decoded_capacity, count, sizeof *stream->decoded) ||
        !gw_reserve(&stream->holders, &stream->holder_capacity, count, sizeof *stream->holders))
        return false;
    for (size_t i = 0; i < count; i++)
        get_row(&in, &stream->rows[i], &stream->decoded[i]);
    stream->decoded_count = count;
    gw_sample moment = {.at_s = (double)stream->at_ms / 1000, .after_end = flags & TICK_AFTER_END};
    return !in.failed && gw_apply_decoded(stream, moment, timeline);
}

bool gw_stream_read(gw_stream *stream, const gw_record *record, gw_timeline *timeline)
{
    if (record->type == GW_RECORD_TICK)
        return read_tick(stream, record, timeline);
    if (record->type == GW_RECORD_RESTART)
        restart(stream);
    if (record->type != GW_RECORD_NOTE)
        return true;
    json_t *note = json_loadb((const char *)record->body, record->body_size, 0, NULL);
    bool applied = note && gw_note_apply(note, timeline);
    if (gw_note_is(note, "resumed"))
        gw_resume(&stream->seam, timeline);
    json_decref(note);
    return applied;
}

/* The record stream: what the sampler sends, and what a recording holds. A live report and one
 * from a recording read the same bytes. docs/recordings.md specifies the format. */
#ifndef GW_STREAM_H
#define GW_STREAM_H

#include "store/resume.h"

enum {
    GW_RECORD_NOTE = 1,    /* a JSON object: see notes.h */
    GW_RECORD_TICK = 2,    /* the readings of one moment, as changes from the tick before */
    GW_RECORD_RESTART = 3, /* the next tick depends on no earlier one */
    GW_RECORD_MAX_BYTES = 16 << 20,
};

typedef struct {
    unsigned type;
    const uint8_t *body;
    size_t body_size, size;
} gw_record;

typedef enum {
    GW_RECORD_WHOLE,
    GW_RECORD_PARTIAL,
    GW_RECORD_DAMAGED,
} gw_record_status;

/* Finds the record at the front of `data`. */
gw_record_status gw_record_next(const uint8_t *data, size_t size, gw_record *record);

/* Stored in recordings. */
typedef enum {
    GW_ROW_GPU,    /* subject: the GPU's position */
    GW_ROW_HOLDER, /* subject: a PID on the GPU of the last GPU row */
    GW_ROW_JOB,
    GW_ROW_PROCESS, /* subject: a PID of the job, with its totals */
    GW_ROW_FINER,   /* subject: a GPU's position; its rows divide its utilisation in equal parts */
} gw_row_kind;

typedef struct {
    gw_row_kind kind;
    int subject;
    gw_readings readings;
} gw_row;

typedef struct {
    gw_row *items;
    size_t count, capacity;
    gw_row spare; /* takes what there is no memory for */
} gw_rows;

/* The new row's empty readings, valid until the next is added. */
gw_readings *gw_rows_add(gw_rows *rows, gw_row_kind kind, int subject);

/* What the writer and the reader both remember of the last tick. All zeros at the start. */
typedef struct {
    struct gw_stream_row *rows;
    size_t row_capacity;
    int64_t at_ms;
    gw_bytes body;   /* the writer's scratch space */
    gw_row *decoded; /* the reader's: the rows of the last tick */
    size_t decoded_count, decoded_capacity;
    gw_holder *holders;
    size_t holder_capacity;
    gw_seam seam;
} gw_stream;

void gw_stream_free(gw_stream *stream);

void gw_stream_write_tick(gw_stream *stream, gw_bytes *out, double at_s, bool after_end,
                          const gw_row *rows, size_t count);
void gw_stream_write_restart(gw_stream *stream, gw_bytes *out);
/* Takes the caller's reference to `note`. */
void gw_stream_write_note(gw_bytes *out, json_t *note);

/* Applies a record to the timeline. Unknown records, rows and metrics are passed over. */
bool gw_stream_read(gw_stream *stream, const gw_record *record, gw_timeline *timeline);

#endif

/* Reads recordings, including those that a SIGKILL left in the middle of a commit. */
#include "store/recording.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zlib.h>

typedef struct {
    gw_timeline *timeline;
    gw_stream stream;
    int64_t spoiled_segment;
    size_t good_blocks, bad_blocks;
} replay;

typedef struct {
    int64_t segment, raw_size;
    const void *packed; /* SQLite's, until its next step */
    size_t packed_size;
    gw_bytes raw; /* empty if the block is damaged */
} block;

/* Below this, a thread costs more than it saves. */
static const int64_t LARGE_BLOCK_BYTES = 64 << 10;

static int64_t pragma(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    int64_t value = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    sqlite3_finalize(query);
    return value;
}

static void *unpack(void *argument)
{
    block *one = argument;
    uLongf size = (uLongf)one->raw_size;
    bool whole = one->packed && one->raw_size > 0 && one->raw_size <= GW_BLOCK_MAX_BYTES &&
                 gw_reserve(&one->raw.data, &one->raw.capacity, size, 1) &&
                 uncompress(one->raw.data, &size, one->packed, one->packed_size) == Z_OK;
    one->raw.size = whole ? size : 0;
    return NULL;
}

static bool read_records(replay *state, const gw_bytes *raw)
{
    gw_record record;
    for (size_t at = 0; at < raw->size; at += record.size)
        if (gw_record_next(raw->data + at, raw->size - at, &record) != GW_RECORD_WHOLE ||
            !gw_stream_read(&state->stream, &record, state->timeline))
            return false;
    return raw->size;
}

/* Ticks are changes, so damage spoils the rest of its segment. */
static void read_block(replay *state, const block *one)
{
    if (one->segment != state->spoiled_segment && read_records(state, &one->raw)) {
        state->good_blocks++;
    } else {
        state->bad_blocks++;
        state->spoiled_segment = one->segment;
    }
}

/* Each block is unpacked while the one before it is read. */
static bool read_blocks(sqlite3 *db, replay *state)
{
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(db, "SELECT segment, raw_size, data FROM block ORDER BY id", -1, &row, NULL);
    block blocks[2] = {0}, *ready = NULL;
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        block *next = &blocks[ready == blocks];
        next->segment = sqlite3_column_int64(row, 0);
        next->raw_size = sqlite3_column_int64(row, 1);
        next->packed = sqlite3_column_blob(row, 2);
        next->packed_size = (size_t)sqlite3_column_bytes(row, 2);
        pthread_t thread;
        bool aside = ready && next->raw_size >= LARGE_BLOCK_BYTES &&
                     pthread_create(&thread, NULL, unpack, next) == 0;
        if (ready)
            read_block(state, ready);
        if (aside)
            pthread_join(thread, NULL);
        else
            unpack(next);
        ready = next;
    }
    if (ready)
        read_block(state, ready);
    sqlite3_finalize(row);
    gw_bytes_free(&blocks[0].raw);
    gw_bytes_free(&blocks[1].raw);
    return status == SQLITE_DONE;
}

static bool read_database(sqlite3 *db, const char *path, gw_timeline *timeline, gw_error *error)
{
    /* This lets SQLite read a file that is shorter than its header says. Nothing is written. */
    sqlite3_exec(db, "PRAGMA writable_schema=ON; PRAGMA trusted_schema=OFF", NULL, NULL, NULL);
    int64_t application = pragma(db, "PRAGMA application_id");
    int64_t version = pragma(db, "PRAGMA user_version");
    if (application == -1)
        return gw_fail(error, "%s is a damaged SQLite file: %s", path, sqlite3_errmsg(db));
    if (application != GW_RECORDING_APPLICATION_ID)
        return gw_fail(error, "%s is an SQLite database, but not a recording from `gpuwhy run -o`",
                       path);
    if (version > GW_RECORDING_VERSION)
        return gw_fail(error,
                       "%s has recording format %lld, and this gpuwhy reads up to %d. Use a newer "
                       "gpuwhy",
                       path, (long long)version, GW_RECORDING_VERSION);

    replay state = {.timeline = timeline, .spoiled_segment = -1};
    bool complete = read_blocks(db, &state);
    gw_stream_free(&state.stream);
    if (!state.good_blocks)
        return gw_fail(error, "%s is a recording, but %s", path,
                       complete && !state.bad_blocks ? "nothing had been written to it"
                                                     : "it is too damaged to read");
    if (state.bad_blocks || !complete)
        gw_timeline_remark(timeline, "The recording is damaged; this is from the part that reads.");
    else if (!timeline->ending.known && !timeline->attached)
        gw_timeline_remark(timeline, "The recording has no end: the job still runs, or gpuwhy was "
                                     "killed with it.");
    return true;
}

static bool read_file(const char *file, const char *query, const char *path, gw_timeline *timeline,
                      gw_error *error)
{
    sqlite3 *db = NULL;
    char *uri = gw_sqlite_uri(file, query);
    bool read = uri && sqlite3_open_v2(uri, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, NULL) == 0
                    ? read_database(db, path, timeline, error)
                    : gw_fail(error, "cannot open %s: %s", path, sqlite3_errmsg(db));
    sqlite3_close(db);
    sqlite3_free(uri);
    return read;
}

static bool copy_file(const char *from_path, const char *to_path)
{
    int from = open(from_path, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = -1;
    while (to >= 0 && (sent = sendfile(to, from, NULL, 1 << 30)) > 0)
        ;
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    return sent == 0;
}

/* A journal means an unfinished commit. Rolling it back writes, and the file may be read-only or
 * still in use, so that happens on a private copy. */
bool gw_recording_read(const char *path, gw_timeline *timeline, gw_error *error)
{
    char real[PATH_MAX], journal[PATH_MAX + 16];
    snprintf(journal, sizeof journal, "%s-journal", realpath(path, real) ? real : path);
    char folder[PATH_MAX], copy[PATH_MAX + 16], copied_journal[PATH_MAX + 32];
    const char *scratch = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/gpuwhy-XXXXXX", scratch && *scratch ? scratch : "/tmp");
    if (access(journal, R_OK) != 0 || !mkdtemp(folder))
        return read_file(path, "mode=ro&immutable=1", path, timeline, error);

    snprintf(copy, sizeof copy, "%s/copy", folder);
    snprintf(copied_journal, sizeof copied_journal, "%s-journal", copy);
    bool read = copy_file(journal, copied_journal) && copy_file(path, copy)
                    ? read_file(copy, "nolock=1", path, timeline, error)
                    : read_file(path, "mode=ro&immutable=1", path, timeline, error);
    unlink(copied_journal);
    unlink(copy);
    rmdir(folder);
    return read;
}

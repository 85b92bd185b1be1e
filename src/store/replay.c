/* Reads recordings, including those that a SIGKILL left in the middle of a commit. */
#include "store/recording.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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
    gw_bytes raw;
    size_t good_blocks, bad_blocks;
} replay;

static int64_t pragma(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(db, sql, -1, &query, NULL);
    int64_t value = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    sqlite3_finalize(query);
    return value;
}

static bool read_block(replay *state, sqlite3_stmt *row)
{
    int64_t raw_size = sqlite3_column_int64(row, 1);
    const void *packed = sqlite3_column_blob(row, 2);
    uLongf size = (uLongf)raw_size;
    if (!packed || raw_size <= 0 || raw_size > GW_BLOCK_MAX_BYTES ||
        !gw_reserve(&state->raw.data, &state->raw.capacity, size, 1) ||
        uncompress(state->raw.data, &size, packed, (uLong)sqlite3_column_bytes(row, 2)) != Z_OK)
        return false;
    gw_record record;
    for (size_t at = 0; at < size; at += record.size)
        if (gw_record_next(state->raw.data + at, size - at, &record) != GW_RECORD_WHOLE ||
            !gw_stream_read(&state->stream, &record, state->timeline))
            return false;
    return true;
}

static bool read_blocks(sqlite3 *db, replay *state)
{
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(db, "SELECT segment, raw_size, data FROM block ORDER BY id", -1, &row, NULL);
    int64_t spoiled_segment = -1;
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        /* Ticks are changes, so damage spoils the rest of its segment. */
        int64_t segment = sqlite3_column_int64(row, 0);
        if (segment != spoiled_segment && read_block(state, row)) {
            state->good_blocks++;
        } else {
            state->bad_blocks++;
            spoiled_segment = segment;
        }
    }
    sqlite3_finalize(row);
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

    replay state = {.timeline = timeline};
    bool complete = read_blocks(db, &state);
    gw_stream_free(&state.stream);
    gw_bytes_free(&state.raw);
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

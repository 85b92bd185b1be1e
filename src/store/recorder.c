/* Writes recordings. Small blocks bound what a SIGKILL loses, but compress badly; so when the
 * stream restarts, one transaction replaces the segment's small blocks with a single one. */
#include "store/recording.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct gw_recorder {
    sqlite3 *db;
    sqlite3_stmt *insertion;
    gw_bytes segment;     /* the records since the last restart */
    size_t flushed_bytes; /* how much of it is in the file */
    int64_t segment_number;
    int64_t first_id, next_id;
};

char *gw_sqlite_uri(const char *path, const char *query)
{
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, path[0] == '/' ? "file:" : "file:./");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        sqlite3_str_appendf(uri, isalnum(*at) ? "%c" : "%%%02X", *at);
    sqlite3_str_appendf(uri, "?%s", query);
    return sqlite3_str_finish(uri);
}

/* An empty file, as mktemp leaves one, holds nothing to lose; but another task's file is also empty
 * at first. The lock tells them apart, where the file system has locks. Returns an errno. */
static int take(int fd, bool overwrite)
{
    struct stat status;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return overwrite ? EBUSY : EEXIST;
    if (fstat(fd, &status) != 0)
        return errno;
    if (status.st_size && !overwrite)
        return EEXIST;
    return status.st_size && ftruncate(fd, 0) != 0 ? errno : 0;
}

int gw_recording_claim(const char *path, bool overwrite, gw_error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        gw_fail(error, "cannot record to %s: it is not a regular file", path);
        errno = EINVAL;
        return -1;
    }
    int fd = -1, cause = EEXIST;
    if (overwrite || !exists || !status.st_size) {
        int flags = O_WRONLY | O_CLOEXEC | (exists ? 0 : O_CREAT | (overwrite ? 0 : O_EXCL));
        fd = open(path, flags, 0666);
        cause = fd < 0 ? errno : take(fd, overwrite);
    }
    if (!cause)
        return fd;
    if (fd >= 0)
        close(fd);
    if (cause == EEXIST)
        gw_fail(error,
                "%s exists. Choose another name (%%r in it is the task's rank), or add --force to "
                "replace it",
                path);
    else
        gw_fail(error, "cannot record to %s: %s", path,
                cause == EBUSY ? "another gpuwhy is writing it" : strerror(cause));
    errno = cause;
    return -1;
}

/* SQLite loses the errno of a failure on its journal, so a file beside the recording is made to
 * grow in the same way. Returns an errno, or 0. */
static int probe_room(const char *path)
{
    static const char page[4096];
    char name[PATH_MAX];
    struct stat status;
    snprintf(name, sizeof name, "%s-XXXXXX", path);
    int fd = stat(path, &status) == 0 ? mkostemp(name, O_CLOEXEC) : -1;
    if (fd < 0)
        return errno;
    unlink(name);
    int cause = pwrite(fd, page, sizeof page, status.st_size + (off_t)sizeof page) < 0 ? errno : 0;
    return close(fd) != 0 && !cause ? errno : cause;
}

static bool failed(const gw_recorder *recorder, gw_error *error)
{
    const char *path = recorder->db ? sqlite3_db_filename(recorder->db, "main") : NULL;
    int cause = path && *path ? probe_room(path) : sqlite3_system_errno(recorder->db);
    return gw_fail(error, "%s", cause ? strerror(cause) : sqlite3_errmsg(recorder->db));
}

static bool execute(const gw_recorder *recorder, const char *sql, gw_error *error)
{
    return sqlite3_exec(recorder->db, sql, NULL, NULL, NULL) == SQLITE_OK ||
           failed(recorder, error);
}

static bool prepare_insertion(gw_recorder *recorder, gw_error *error)
{
    return sqlite3_prepare_v2(recorder->db, "INSERT INTO block VALUES (?, ?, ?, ?)", -1,
                              &recorder->insertion, NULL) == SQLITE_OK ||
           failed(recorder, error);
}

gw_recorder *gw_recorder_open(const char *path, gw_error *error)
{
    gw_recorder *recorder = calloc(1, sizeof *recorder);
    char *uri = gw_sqlite_uri(path, "nolock=1");
    char *schema = sqlite3_mprintf(
        "PRAGMA journal_mode=DELETE; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-256; BEGIN;"
        "PRAGMA application_id=%d; PRAGMA user_version=%d;"
        "CREATE TABLE block(id INTEGER PRIMARY KEY, segment INTEGER NOT NULL,"
        " raw_size INTEGER NOT NULL, data BLOB NOT NULL); COMMIT",
        GW_RECORDING_APPLICATION_ID, GW_RECORDING_VERSION);
    bool opened = recorder && uri && schema;
    if (!opened)
        gw_fail(error, "out of memory");
    else if (sqlite3_open_v2(uri, &recorder->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, NULL))
        opened = failed(recorder, error);
    else
        opened = execute(recorder, schema, error) && prepare_insertion(recorder, error);
    sqlite3_free(uri);
    sqlite3_free(schema);
    if (opened)
        return recorder;
    gw_recorder_close(recorder);
    return NULL;
}

/* Returns NULL without memory. To set up zlib's usual 256 KiB takes longer than to pack a small
 * block, so that gets tables of its own size. */
static Bytef *pack(Bytef *raw, size_t raw_size, uLong *size)
{
    enum {
        SMALL_BITS = 12,
        SMALL_MEMORY_LEVEL = 5,
        USUAL_MEMORY_LEVEL = 8
    };
    bool small = raw_size <= 1 << SMALL_BITS;
    z_stream stream = {.next_in = raw, .avail_in = (uInt)raw_size};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, small ? SMALL_BITS : MAX_WBITS,
                     small ? SMALL_MEMORY_LEVEL : USUAL_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = (uInt)deflateBound(&stream, raw_size);
    Bytef *packed = stream.next_out = malloc(stream.avail_out);
    if (packed && deflate(&stream, Z_FINISH) != Z_STREAM_END) {
        free(packed);
        packed = NULL;
    }
    *size = stream.total_out;
    deflateEnd(&stream);
    return packed;
}

/* Stores the segment from `offset` on as the next block. */
static bool insert(gw_recorder *recorder, size_t offset, gw_error *error)
{
    size_t raw_size = recorder->segment.size - offset;
    uLong size;
    Bytef *packed = pack(recorder->segment.data + offset, raw_size, &size);
    if (!packed)
        return gw_fail(error, "out of memory");
    sqlite3_stmt *row = recorder->insertion;
    sqlite3_bind_int64(row, 1, recorder->next_id++);
    sqlite3_bind_int64(row, 2, recorder->segment_number);
    sqlite3_bind_int64(row, 3, (int64_t)raw_size);
    sqlite3_bind_blob64(row, 4, packed, size, SQLITE_STATIC);
    bool stored = sqlite3_step(row) == SQLITE_DONE || failed(recorder, error);
    sqlite3_reset(row);
    sqlite3_clear_bindings(row);
    free(packed);
    recorder->flushed_bytes = recorder->segment.size;
    return stored;
}

static bool pack_segment(gw_recorder *recorder, gw_error *error)
{
    if (!recorder->segment.size)
        return true;
    gw_phrase clear =
        gw_phrasef("BEGIN; DELETE FROM block WHERE id >= %lld", (long long)recorder->first_id);
    recorder->next_id = recorder->first_id;
    if (!execute(recorder, clear.text, error) || !insert(recorder, 0, error) ||
        !execute(recorder, "COMMIT", error))
        return false;
    recorder->first_id = recorder->next_id;
    recorder->segment_number++;
    recorder->segment.size = recorder->flushed_bytes = 0;
    return true;
}

bool gw_recorder_add(gw_recorder *recorder, const uint8_t *data, const gw_record *record,
                     gw_error *error)
{
    if (record->type == GW_RECORD_RESTART && !pack_segment(recorder, error))
        return false;
    gw_bytes_append(&recorder->segment, data, record->size);
    return !recorder->segment.failed || gw_fail(error, "out of memory");
}

bool gw_recorder_flush(gw_recorder *recorder, bool last, gw_error *error)
{
    if (last)
        return pack_segment(recorder, error);
    return recorder->flushed_bytes == recorder->segment.size ||
           insert(recorder, recorder->flushed_bytes, error);
}

void gw_recorder_close(gw_recorder *recorder)
{
    if (!recorder)
        return;
    sqlite3_finalize(recorder->insertion);
    sqlite3_close(recorder->db);
    gw_bytes_free(&recorder->segment);
    free(recorder);
}

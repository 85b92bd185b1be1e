/* Recordings: the record stream in compressed blocks, appended to an SQLite file. */
#ifndef GW_RECORDING_H
#define GW_RECORDING_H

#include "store/stream.h"

enum {
    GW_RECORDING_APPLICATION_ID = 0x47574859, /* "GWHY" */
    GW_RECORDING_VERSION = 1,
    GW_BLOCK_MAX_BYTES = 24 << 20,
};

typedef struct gw_recorder gw_recorder;

/* Creates the empty file that a recorder will open. Returns a descriptor to hold meanwhile, so that
 * two runs cannot both have it; or -1, with errno EEXIST if `overwrite` would have helped. */
int gw_recording_claim(const char *path, bool overwrite, gw_error *error);

gw_recorder *gw_recorder_open(const char *path, gw_error *error);
bool gw_recorder_add(gw_recorder *recorder, const uint8_t *data, const gw_record *record,
                     gw_error *error);
/* Commits what was added. With `last`, packs it as tightly as it will go. */
bool gw_recorder_flush(gw_recorder *recorder, bool last, gw_error *error);
void gw_recorder_close(gw_recorder *recorder);

/* Never writes to the file or beside it. Damaged blocks are passed over with a remark. */
bool gw_recording_read(const char *path, gw_timeline *timeline, gw_error *error);

/* Percent-encodes `path` into an SQLite URI. Free with sqlite3_free(). */
char *gw_sqlite_uri(const char *path, const char *query);

#endif

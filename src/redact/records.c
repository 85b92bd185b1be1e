/* Redacts the record stream on its way to a recording. */
#include "redact/redact.h"

#include "store/notes.h"
#include "store/stream.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* A job's recordings must agree on which node is which, and the name must not be guessable. */
static gw_phrase host_stand_in(const char *host)
{
    char seed[512] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        seed[fread(seed, 1, 64, file)] = '\0';
        fclose(file);
    }
    GW_APPENDF(seed, "%s", host);
    return gw_phrasef("host-%08lx", crc32(0, (const Bytef *)seed, (uInt)strlen(seed)));
}

/* What one note adds is forgotten after it, so that a storm of processes costs no memory. */
static bool redact_note(const gw_redaction *own, json_t *note)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    gw_redaction redaction = gw_redaction_copy(own);
    /* The job comes first, so that its server has one number on every node and in every note. */
    gw_redaction_add_job(&redaction, gw_env(note, "job"));
    gw_redaction_add_job(&redaction, gw_env(json_object_get(note, "site"), "job"));
    gw_redaction_add_env(&redaction, json_object_get(note, "env"));
    gw_redaction_add(&redaction, GW_SECRET_HOST, host);
    gw_redaction_add(&redaction, GW_SECRET_COMMAND, gw_env(note, "command"));
    gw_redaction_add(&redaction, GW_SECRET_PATH, gw_env(note, "path"));
    gw_redaction_add(&redaction, GW_SECRET_PATH, gw_env(note, "file"));
    if (gw_note_is(note, "wait"))
        gw_redaction_add_paths_in(&redaction, gw_env(note, "text"));
    static const char *const texts[] = {"command", "name",    "job", "path", "file",
                                        "text",    "problem", "env", "site"};
    for (size_t i = 0; i < GW_COUNT(texts) && !gw_note_is(note, "gpu"); i++)
        gw_redact_json(&redaction, json_object_get(note, texts[i]));
    if (json_object_get(note, "host"))
        json_object_set_new(note, "host", json_string(host_stand_in(host).text));
    bool done = !redaction.failed;
    gw_redaction_free(&redaction);
    return done;
}

void gw_redact_records(const gw_redaction *own, const uint8_t *data, size_t size, gw_bytes *out)
{
    gw_record record;
    for (size_t at = 0; gw_record_next(data + at, size - at, &record) == GW_RECORD_WHOLE;
         at += record.size) {
        if (record.type != GW_RECORD_NOTE) {
            gw_bytes_append(out, data + at, record.size);
            continue;
        }
        json_t *note = json_loadb((const char *)record.body, record.body_size, 0, NULL);
        if (note && redact_note(own, note))
            gw_stream_write_note(out, json_incref(note));
        else
            out->failed = true;
        json_decref(note);
    }
}

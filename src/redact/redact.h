/* --redact: takes users, hosts, paths and arguments out of what a report is written from. */
#ifndef GW_REDACT_H
#define GW_REDACT_H

#include "diagnose/diagnose.h"

typedef enum {
    GW_SECRET_USER, /* becomes user-1, user-2... */
    GW_SECRET_HOST, /* likewise */
    GW_SECRET_PATH,
    GW_SECRET_COMMAND, /* keeps its program's name */
    GW_SECRET_QUOTE,   /* a line that the job printed */
    GW_SECRET_KIND_COUNT
} gw_secret_kind;

/* What is known to be private. All zeros is empty. */
typedef struct {
    struct gw_secret *secrets;
    size_t count, capacity;
    int numbered[GW_SECRET_KIND_COUNT];
    bool failed; /* out of memory: nothing may be written */
} gw_redaction;

void gw_redaction_add(gw_redaction *redaction, gw_secret_kind kind, const char *text);
/* PBS names a job 1234.server. */
void gw_redaction_add_job(gw_redaction *redaction, const char *job);
/* The hosts and paths among the variables that a recording keeps. */
void gw_redaction_add_env(gw_redaction *redaction, const json_t *env);
/* A path may have spaces, so each runs to the end of its clause, at "; ". */
void gw_redaction_add_paths_in(gw_redaction *redaction, const char *clauses);
gw_redaction gw_redaction_copy(const gw_redaction *from);
void gw_redaction_free(gw_redaction *redaction);

/* Replaces the secrets in a text, also where they were cut short, and any other private path or
 * network address. */
void gw_redact_text(gw_redaction *redaction, char *text, size_t size);
#define GW_REDACT(redaction, array) gw_redact_text(redaction, array, sizeof(array))

/* The same for a sentence of ours, once the users' texts that it may quote have been redacted.
 * A user or host called "data" or "work" that was in none of them is taken for the word. */
void gw_redact_sentence(gw_redaction *redaction, char *text, size_t size);
#define GW_REDACT_SENTENCE(redaction, array) gw_redact_sentence(redaction, array, sizeof(array))

/* Adds a path and replaces it, unless it is one that every node has. */
void gw_redact_path(gw_redaction *redaction, char *path, size_t size);

/* Redacts every string in an object or array. */
void gw_redact_json(gw_redaction *redaction, json_t *value);

/* Adds the timeline's secrets, and changes it and the diagnosis in place. The findings stay what
 * they were. */
void gw_redact_diagnosis(gw_redaction *redaction, gw_diagnosis *diagnosis);

/* Appends whole records of this node's stream to `out`, without their secrets or those of `own`. */
void gw_redact_records(const gw_redaction *own, const uint8_t *data, size_t size, gw_bytes *out);

#endif

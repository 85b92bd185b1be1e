/* Finds what is private in a text. */
#include "redact/redact.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define PATH "<path>"

typedef struct gw_secret {
    gw_secret_kind kind;
    char *text;
    size_t least; /* how much of it must be there */
    gw_phrase stand_in;
    bool is_word; /* a name of letters only */
    bool met[2];  /* in users' text: by itself, and as a part, as in pt_data_worker */
} secret;

/* A sentence may hold only the start of a long secret. */
static const size_t TELLING_START = 12;

/* These name nobody, and the findings need the words. */
static const char *const COMMON_NAMES[] = {"root", "user",   "host", "node",   "gpu",
                                           "job",  "nvidia", "cuda", "python", "torch"};

/* Every node has these, and the fixes name them. */
static const char *const SYSTEM_PATHS[] = {
    "/dev/nvidia", "/dev/dxg",     "/dev/null",       "/dev/pts/", "/dev/tty",
    "/proc/",      "/sys/module/", "/etc/",           "/lib/",     "/lib64/",
    "/usr/lib/",   "/usr/lib64/",  "/usr/local/cuda", "/gpu:",     "/device:"};

/* "/opt/env/bin/python train.py" and "'/my dir/python' train.py" give "python <arguments>". */
static size_t describe_command(const char *command, gw_phrase *stand_in)
{
    /* A log from Windows does not quote, so a folder's name could pass for the program's. */
    if (memchr(command, '\\', strcspn(command, " ")) || gw_starts_with(command, "...")) {
        *stand_in = gw_phrasef(PATH);
        return TELLING_START;
    }
    bool quoted = *command == '\'';
    size_t length = quoted ? strcspn(command + 1, "'") + 1 : strcspn(command, " ");
    const char *slash = memrchr(command, '/', length);
    const char *name = slash ? slash + 1 : command + quoted;
    size_t name_length = GW_MIN(strcspn(name, " '"), (size_t)(command + length - name));
    *stand_in = gw_phrasef("%.*s%s", (int)GW_MIN(name_length, 40), name,
                           strchr(command + length, ' ') ? " <arguments>" : "");
    return slash ? TELLING_START : length + 2;
}

static bool is_common(const char *name, size_t length)
{
    for (size_t i = 0; i < GW_COUNT(COMMON_NAMES); i++)
        if (strlen(COMMON_NAMES[i]) == length && gw_starts_with(name, COMMON_NAMES[i]))
            return true;
    return false;
}

static secret *add(gw_redaction *redaction, gw_secret_kind kind, const char *text, size_t length)
{
    for (size_t i = 0; i < redaction->count; i++)
        if (strncmp(redaction->secrets[i].text, text, length) == 0 &&
            !redaction->secrets[i].text[length])
            return NULL;
    char *copy = strndup(text, length);
    if (!copy || !gw_reserve(&redaction->secrets, &redaction->capacity, redaction->count + 1,
                             sizeof(secret))) {
        free(copy);
        redaction->failed = true;
        return NULL;
    }
    secret *added = &redaction->secrets[redaction->count++];
    *added = (secret){kind, copy, length, {PATH}, kind <= GW_SECRET_HOST, {0}};
    for (; added->is_word && *copy; copy++)
        added->is_word = isalpha((unsigned char)*copy);
    return added;
}

void gw_redaction_add(gw_redaction *redaction, gw_secret_kind kind, const char *text)
{
    if (!text || !*text || (kind <= GW_SECRET_HOST && is_common(text, strlen(text))))
        return;
    /* A file called "input" is just a word, and one called "1" a number. */
    if (kind == GW_SECRET_PATH &&
        (!strpbrk(text, "./_0123456789") || !text[strspn(text, ".-0123456789")]))
        return;
    gw_phrase program = {""};
    size_t telling = kind == GW_SECRET_COMMAND ? describe_command(text, &program) : 0;
    GW_REDACT(redaction, program.text);
    secret *added = add(redaction, kind, text, strlen(text));
    if (!added)
        return;
    if (kind == GW_SECRET_COMMAND) {
        added->least = GW_MIN(added->least, telling);
        added->stand_in = program;
    } else if (kind == GW_SECRET_QUOTE || kind == GW_SECRET_PATH) {
        added->least = GW_MIN(added->least, 2 * TELLING_START);
        added->stand_in = gw_phrasef(kind == GW_SECRET_PATH ? PATH : "<the job's words>");
    } else {
        gw_phrase stand_in = added->stand_in = gw_phrasef(
            "%s-%d", kind == GW_SECRET_USER ? "user" : "host", ++redaction->numbered[kind]);
        size_t label = strcspn(text, ".");
        if (kind == GW_SECRET_HOST && label && isalpha((unsigned char)*text) &&
            !is_common(text, label) && (added = add(redaction, kind, text, label)))
            added->stand_in = stand_in;
    }
}

void gw_redaction_add_job(gw_redaction *redaction, const char *job)
{
    const char *dot = job ? strchr(job, '.') : NULL;
    if (dot && isalpha((unsigned char)dot[1]))
        gw_redaction_add(redaction, GW_SECRET_HOST, dot + 1);
}

void gw_redaction_add_env(gw_redaction *redaction, const json_t *env)
{
    gw_redaction_add_job(redaction, gw_env(env, "PBS_JOBID"));
    gw_redaction_add(redaction, GW_SECRET_HOST, gw_env(env, "SGE_O_HOST"));
    gw_redaction_add(redaction, GW_SECRET_HOST, gw_env(env, "KUBERNETES_SERVICE_HOST"));
    const char *slot = gw_env(env, "_CONDOR_SLOT"), *machine = slot ? strrchr(slot, '@') : NULL;
    gw_redaction_add(redaction, GW_SECRET_HOST, machine ? machine + 1 : NULL);
    static const char *const paths[] = {"SGE_ROOT", "_CONDOR_JOB_AD", "_CONDOR_MACHINE_AD"};
    for (size_t i = 0; i < GW_COUNT(paths); i++)
        gw_redaction_add(redaction, GW_SECRET_PATH, gw_env(env, paths[i]));
}

void gw_redaction_add_paths_in(gw_redaction *redaction, const char *clauses)
{
    for (const char *path = clauses, *end; path && (path = strstr(path, " /")); path = end) {
        end = strstr(++path, "; ");
        char *copy = strndup(path, end ? (size_t)(end - path) : strlen(path));
        redaction->failed |= !copy;
        gw_redaction_add(redaction, GW_SECRET_PATH, copy);
        free(copy);
    }
}

gw_redaction gw_redaction_copy(const gw_redaction *from)
{
    gw_redaction copy = {.failed = from->failed};
    for (size_t i = 0; i < from->count; i++)
        gw_redaction_add(&copy, from->secrets[i].kind, from->secrets[i].text);
    return copy;
}

void gw_redaction_free(gw_redaction *redaction)
{
    for (size_t i = 0; i < redaction->count; i++)
        free(redaction->secrets[i].text);
    free(redaction->secrets);
    *redaction = (gw_redaction){0};
}

static bool joins(char a, char b)
{
    return isalnum((unsigned char)a) && isalnum((unsigned char)b);
}

/* A place in a text. */
typedef struct {
    const char *start, *at;
    bool is_ours; /* the text is a sentence of gpuwhy's */
} cursor;

static bool is_part(cursor here, size_t length)
{
    return (here.at > here.start && strchr("_-.@", here.at[-1])) ||
           (here.at[length] && strchr("_-@", here.at[length]));
}

/* Our sentences name a host first or after "on", and otherwise only by quoting users' text. */
static bool is_our_word(cursor here, const secret *known, size_t length)
{
    return here.is_ours && known->is_word && !known->met[is_part(here, length)] &&
           here.at > here.start &&
           !(here.at - here.start >= 4 && gw_starts_with(here.at - 4, " on "));
}

/* The secret of which most stands here. Of equals, one that is there whole. */
static size_t match_secret(gw_redaction *redaction, cursor here, secret **found)
{
    const char *text = here.at;
    size_t best = 0;
    for (secret *known = redaction->secrets; known < redaction->secrets + redaction->count;
         known++) {
        size_t same = 0;
        while (text[same] && text[same] == known->text[same])
            same++;
        bool whole = !known->text[same];
        if (same >= known->least && (same > best || (same == best && whole)) &&
            !joins(text[same - 1], text[same]) && !is_our_word(here, known, same)) {
            best = same;
            *found = known;
        }
    }
    return best;
}

/* Without the punctuation of the sentence around it. */
static size_t word_length(const char *text)
{
    size_t length = strcspn(text, " \n`\"");
    while (length && strchr(".,;:)'", text[length - 1]))
        length--;
    return length;
}

static bool is_private_path(const char *text, size_t length)
{
    const char *slash = memrchr(text, '/', length);
    if (!slash || length < 2 || (length == strlen("/dev/shm") && gw_starts_with(text, "/dev/shm")))
        return false;
    for (size_t i = 0; i < GW_COUNT(SYSTEM_PATHS); i++)
        if (gw_starts_with(text, SYSTEM_PATHS[i]) && !memmem(text, length, ":/", 2))
            return false;
    size_t plain = strcspn(text, "=/");
    if (text[plain] == '=')
        return false;
    /* Not MiB/s, I/O or MIG-GPU-5a/1/0. */
    return strchr("/~.", *text) || text[plain - 1] == ':' ||
           memchr(slash, '.', (size_t)(text + length - slash)) ||
           (text + plain != slash && !gw_starts_with(text, "MIG-"));
}

static size_t match_address(const char *text)
{
    bool bracketed = *text == '[';
    size_t length = strspn(text + bracketed, bracketed ? "0123456789abcdef:." : "0123456789.");
    length -= length && !bracketed && text[length - 1] == '.';
    struct in6_addr address;
    gw_phrase word = gw_phrasef("%.*s", (int)length, text + bracketed);
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, word.text, &address) != 1)
        return 0;
    return length + bracketed + (bracketed && text[length + 1] == ']');
}

/* How much here is private. */
static size_t match(gw_redaction *redaction, cursor here, const char **stand_in)
{
    const char *text = here.at;
    bool begins = text == here.start || strchr(" \n=(`\"'", text[-1]);
    secret *found = NULL;
    size_t length = match_secret(redaction, here, &found), word = word_length(text);
    if (begins && word > length && !strchr("('", *text) && is_private_path(text, word)) {
        *stand_in = PATH;
        return word;
    }
    if (found) {
        *stand_in = found->stand_in.text;
        found->met[is_part(here, length)] |= !here.is_ours;
    } else if (begins && (length = match_address(text))) {
        *stand_in = "<address>";
    }
    return length;
}

static void redact(gw_redaction *redaction, char *text, size_t size, bool is_ours)
{
    char *before = strdup(text);
    redaction->failed |= !before;
    *text = '\0';
    for (const char *at = before; at && *at;) {
        const char *stand_in = NULL;
        size_t length = at > before && joins(at[-1], *at)
                            ? 0
                            : match(redaction, (cursor){before, at, is_ours}, &stand_in);
        if (length)
            gw_appendf(text, size, "%s", stand_in);
        else
            gw_appendf(text, size, "%c", *at);
        at += GW_MAX(length, 1);
    }
    free(before);
}

void gw_redact_text(gw_redaction *redaction, char *text, size_t size)
{
    redact(redaction, text, size, false);
}

void gw_redact_sentence(gw_redaction *redaction, char *text, size_t size)
{
    redact(redaction, text, size, true);
}

void gw_redact_path(gw_redaction *redaction, char *path, size_t size)
{
    if (is_private_path(path, strlen(path)))
        gw_redaction_add(redaction, GW_SECRET_PATH, path);
    gw_redact_text(redaction, path, size);
}

void gw_redact_json(gw_redaction *redaction, json_t *value)
{
    const char *key;
    json_t *inner;
    json_object_foreach (value, key, inner)
        gw_redact_json(redaction, inner);
    for (size_t i = 0; i < json_array_size(value); i++)
        gw_redact_json(redaction, json_array_get(value, i));
    if (!json_is_string(value))
        return;
    size_t size = 2 * json_string_length(value) + sizeof(gw_phrase);
    char *text = malloc(size);
    if (text) {
        gw_copy(text, size, json_string_value(value));
        gw_redact_text(redaction, text, size);
    }
    redaction->failed |= !text || (strcmp(text, json_string_value(value)) != 0 &&
                                   json_string_set_nocheck(value, text) != 0);
    free(text);
}

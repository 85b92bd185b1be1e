/* `gpustat --json`, once or again and again, indented or a document to a line. */
#include "import/log/draft.h"

#include "base/text.h"
#include "import/fields.h"

#include <string.h>

typedef struct {
    gw_draft draft;
    gw_bytes document; /* so far */
    int depth;
    bool is_gpustat, any_read;
    json_error_t fault; /* of the last document */
} reader;

static void put(gw_draft *draft, gw_open_row *into, gw_column column, const json_t *value)
{
    gw_phrase number = gw_phrasef("%.9g", json_number_value(value));
    const char *text = json_is_number(value) ? number.text : json_string_value(value);
    if (column.kind != GW_COLUMN_OTHER)
        gw_draft_put(draft, into, column, gw_cell_of(text ? text : ""));
}

/* Its keys are nvidia-smi's field names. */
static void put_all(gw_draft *draft, gw_open_row *into, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        put(draft, into, gw_column_named(gw_cell_of(key), &(bool){0}), value);
}

static void read_gpu(gw_draft *draft, gw_sink *sink, json_t *gpu)
{
    static const struct {
        const char *key;
        gw_column column;
    } keys[] = {
        {"pid", GW_PLAIN_COLUMN(GW_COLUMN_PID)},
        {"command", GW_TEXT_COLUMN(GW_TEXT_PROCESS)},
        {"gpu_memory_usage", GW_METRIC_COLUMN(GW_MEMORY_USED_MIB)},
    };
    size_t at;
    json_t *process;
    gw_draft_gpu(draft, sink);
    put_all(draft, &draft->gpu, gpu);
    json_array_foreach (json_object_get(gpu, "processes"), at, process) {
        gw_draft_process(draft, sink);
        for (size_t i = 0; i < GW_COUNT(keys); i++)
            put(draft, &draft->process, keys[i].column, json_object_get(process, keys[i].key));
    }
}

static bool read_document(reader *self, gw_sink *sink)
{
    json_t *root = json_loadb((const char *)self->document.data, self->document.size,
                              JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &self->fault);
    size_t at, count = 0;
    json_t *gpu;
    gw_draft_look(&self->draft, sink);
    put_all(&self->draft, &self->draft.heading, root);
    json_array_foreach (json_object_get(root, "gpus"), at, gpu) {
        if (!json_object_get(gpu, "memory.used") && !json_object_get(gpu, "utilization.gpu"))
            continue;
        read_gpu(&self->draft, sink, gpu);
        count++;
    }
    gw_draft_close(&self->draft, sink);
    json_decref(root);
    self->any_read |= count > 0;
    return count > 0;
}

/* Where the document ends, or else the line. No JSON string spans lines. */
static const char *follow_braces(reader *self, const char *at)
{
    for (bool quoted = false; *at; at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            at += at[0] == '\\' && at[1];
        else if (*at == '{')
            self->depth++;
        else if (*at == '}' && --self->depth == 0)
            return at + 1;
    }
    return at;
}

static void drop(reader *self, gw_sink *sink)
{
    sink->skipped_lines += self->is_gpustat && self->depth;
    self->document.size = 0;
    self->depth = 0;
    self->is_gpustat = false;
}

/* gpustat starts each document with the host's name, and an inner object follows "[" or ",". */
static void restart_after_cut(reader *self, gw_sink *sink, const char *at)
{
    if (!self->depth)
        return;
    if (self->is_gpustat && self->depth > 1 && gw_starts_with(at, "\"hostname\"")) {
        drop(self, sink);
        gw_bytes_append(&self->document, "{", 1);
        self->depth = 1;
    } else if (*at == '{' && !strchr("[,", self->document.data[self->document.size - 1])) {
        drop(self, sink);
    }
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    const char *at = line + strspn(line, self->depth ? " \t" : " \t[,");
    restart_after_cut(self, sink, at);
    bool taken = false;
    while (self->depth ? *at && strchr("\"{}[]", *at) : *at == '{') {
        const char *end = follow_braces(self, at);
        gw_cell text = gw_trimmed(at, end);
        gw_bytes_append(&self->document, text.at, text.size);
        self->is_gpustat |= gw_cell_find(text, "\"gpus\"") || gw_cell_find(text, "\"query_time\"");
        taken |= self->is_gpustat || gw_cell_is(text, "{") || gw_starts_with(at, "\"hostname\"") ||
                 gw_starts_with(at, "\"driver_version\"");
        if (self->is_gpustat && !self->depth)
            taken = read_document(self, sink);
        bool too_large = self->document.size > GW_LONGEST_LINE_MIB << 20 || self->document.failed;
        if (too_large && self->is_gpustat)
            gw_refuse(
                sink,
                gw_phrasef("it has a JSON document of over %d MiB", GW_LONGEST_LINE_MIB).text);
        if (too_large || !self->depth)
            drop(self, sink);
        at = end + strspn(end, " \t,");
    }
    return taken;
}

static void finish(void *state, gw_sink *sink)
{
    drop(state, sink);
}

static bool object(const void *state, const gw_sink *sink, gw_error *objection)
{
    const reader *self = state;
    return !self->any_read && !sink->rows && self->fault.text[0] &&
           !gw_fail(objection, "%s looks like gpustat's JSON, but does not parse: %s",
                    sink->lines->name, self->fault.text);
}

static void release(void *state)
{
    gw_bytes_free(&((reader *)state)->document);
}

const gw_reader gw_gpustat_reader = {.state_size = sizeof(reader),
                                     .take = take,
                                     .finish = finish,
                                     .release = release,
                                     .object = object,
                                     .dense = true};

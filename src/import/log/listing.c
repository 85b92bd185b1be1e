/* Lists of GPUs without readings: `nvidia-smi -L`, and /proc/driver/nvidia/gpus/N/information. */
#include "import/log/draft.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    gw_draft draft;
    char model[96], uuid[96]; /* these come before the line that proves the format */
} reader;

static void put_text(gw_draft *draft, gw_text_column which, gw_cell text)
{
    gw_draft_put(draft, &draft->gpu, (gw_column)GW_TEXT_COLUMN(which), text);
}

/* GPU 0: Tesla T4 (UUID: GPU-5c1f...) */
static bool take_short(gw_draft *draft, gw_sink *sink, gw_cell key, gw_cell value)
{
    const char *uuid = gw_cell_find(value, " (UUID: GPU-"), *end = value.at + value.size - 1;
    if (!uuid || *end != ')' || !gw_starts_with(key.at, "GPU "))
        return false;
    gw_draft_gpu(draft, sink);
    gw_draft_put(draft, &draft->gpu, (gw_column)GW_PLAIN_COLUMN(GW_COLUMN_INDEX),
                 gw_trimmed(key.at + strlen("GPU"), key.at + key.size));
    put_text(draft, GW_TEXT_NAME, gw_trimmed(value.at, uuid));
    put_text(draft, GW_TEXT_UUID, gw_trimmed(uuid + strlen(" (UUID:"), end));
    return true;
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    gw_draft *draft = &self->draft;
    const char *colon = strchr(line, ':');
    if (!colon)
        return false;
    gw_cell key = {line, (size_t)(colon - line)},
            value = gw_trimmed(colon + 1, line + strlen(line));
    if (gw_cell_is(key, "Model")) {
        gw_copy_cell(self->model, sizeof self->model, value);
        self->uuid[0] = '\0';
    } else if (gw_cell_is(key, "GPU UUID")) {
        /* An unprivileged reader sees question marks. */
        gw_copy_cell(self->uuid, gw_cell_find(value, "?") ? 1 : sizeof self->uuid, value);
    } else if (gw_cell_is(key, "Bus Location") && self->model[0]) {
        gw_draft_gpu(draft, sink);
        put_text(draft, GW_TEXT_NAME, gw_cell_of(self->model));
        put_text(draft, GW_TEXT_UUID, gw_cell_of(self->uuid));
        put_text(draft, GW_TEXT_BUS_ID, value);
    } else if (gw_cell_is(key, "Device Minor")) {
        gw_draft_put(draft, &draft->gpu, (gw_column)GW_PLAIN_COLUMN(GW_COLUMN_MINOR), value);
    } else {
        return take_short(draft, sink, key, value) ||
               (self->model[0] && gw_cell_find(gw_cell_of(line), "\t"));
    }
    return true;
}

static void finish(void *state, gw_sink *sink)
{
    gw_draft_close(&((reader *)state)->draft, sink);
}

const gw_reader gw_listing_reader = {.state_size = sizeof(reader), .take = take, .finish = finish};

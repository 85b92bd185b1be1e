/* The text of `nvidia-smi -q`. A value is known by the last heading above it, since a paste may
 * have lost the indentation. */
#include "import/log/draft.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_HEADING = 48
};

typedef struct {
    gw_draft draft;
    char section[LONGEST_HEADING + 1];
    size_t top_indent; /* of the GPU's own sections; 0 until one is seen */
} reader;

static bool opens_gpu(gw_cell text, gw_cell *bus_id)
{
    gw_cell words[3];
    char copy[32];
    if (!gw_starts_with(text.at, "GPU") || gw_cell_words(text, "\t", words, 3) != 2)
        return false;
    *bus_id = words[1];
    gw_copy_cell(copy, sizeof copy, *bus_id);
    return strchr(copy, '.') && gw_parse_pci(copy, &(gw_pci_address){0});
}

static bool take_heading(reader *self, gw_cell text, size_t indent)
{
    if (!self->draft.gpu.open || text.size > LONGEST_HEADING || !isupper((unsigned char)*text.at))
        return false;
    gw_copy_cell(self->section, sizeof self->section, text);
    if (!gw_cell_is(text, "FB Memory Usage"))
        return true;
    /* Those of MIG devices lie deeper, and come before the GPU's own. */
    gw_readings *readings = &self->draft.gpu.row.readings;
    if (self->top_indent && indent > self->top_indent) {
        self->section[0] = '\0';
    } else {
        gw_unset(readings, GW_MEMORY_USED_MIB, GW_NOT_READ);
        gw_unset(readings, GW_MEMORY_TOTAL_MIB, GW_NOT_READ);
    }
    return true;
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    gw_draft *draft = &self->draft;
    gw_cell text = gw_trimmed(line, line + strlen(line)), bus_id;
    size_t indent = (size_t)(text.at - line);
    if (strstr(line, "=NVSMI LOG=")) {
        gw_draft_look(draft, sink);
        return true;
    }
    if (opens_gpu(text, &bus_id)) {
        gw_draft_gpu(draft, sink);
        gw_draft_put(draft, &draft->gpu, (gw_column)GW_TEXT_COLUMN(GW_TEXT_BUS_ID), bus_id);
        self->top_indent = 0;
        return true;
    }
    if (draft->gpu.open && !self->top_indent)
        self->top_indent = indent;
    const char *colon = gw_cell_find(text, ":");
    if (!colon)
        return take_heading(self, text, indent);
    gw_cell key = gw_trimmed(text.at, colon);
    if (key.at + key.size == colon)
        return false;
    if (gw_cell_is(key, "Timestamp") && (draft->gpu.open || !draft->heading.open))
        gw_draft_look(draft, sink);
    if (!sink->lines->unterminated || !gw_cell_is(key, "GPU UUID"))
        gw_draft_property(draft, sink, false, self->section, key,
                          gw_trimmed(colon + 1, text.at + text.size));
    return draft->heading.open || draft->gpu.open;
}

static void finish(void *state, gw_sink *sink)
{
    gw_draft_close(&((reader *)state)->draft, sink);
}

const gw_reader gw_query_reader = {.state_size = sizeof(reader), .take = take, .finish = finish};

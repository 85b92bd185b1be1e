/* `nvidia-smi -q -x`. Expat is given each document from its root element on and never sees a
 * DOCTYPE, so there is no entity for it to fetch or expand. */
#include "import/log/draft.h"

#include "base/text.h"

#include <expat.h>
#include <string.h>

static const char ROOT[] = "<nvidia_smi_log", GPU[] = "<gpu id=";

enum {
    DEEPEST = 32, /* nvidia-smi goes 7 deep */
    /* Expat keeps each distinct name until the document ends, and an open tag until it closes. */
    LARGEST_DOCUMENT_MIB = 16,
    LONGEST_TAG = 64 << 10,
    /* Below the root and a GPU. The same names recur deeper, in MIG devices. */
    GPU_DEPTH = 2,
};

typedef struct {
    gw_draft draft;
    gw_sink *sink;
    XML_Parser parser; /* NULL outside a document */
    char path[DEEPEST + 1][48], value[256];
    size_t depth, value_size, document_size, quiet_size;
    bool declares_entities;
} reader;

static void XMLCALL on_start(void *state, const char *name, const char **attributes)
{
    reader *self = state;
    if (self->depth == DEEPEST) {
        gw_refuse(self->sink, gw_phrasef("its XML nests more than %d deep", DEEPEST).text);
        XML_StopParser(self->parser, XML_FALSE);
        return;
    }
    self->depth++;
    gw_copy_cell(self->path[self->depth], sizeof self->path[0], gw_cell_of(name));
    self->value_size = self->quiet_size = 0;
    if (self->depth != GPU_DEPTH || strcmp(name, "gpu") != 0)
        return;
    gw_draft_gpu(&self->draft, self->sink);
    if (attributes[0] && strcmp(attributes[0], "id") == 0)
        gw_draft_put(&self->draft, &self->draft.gpu, (gw_column)GW_TEXT_COLUMN(GW_TEXT_BUS_ID),
                     gw_cell_of(attributes[1]));
}

static void XMLCALL on_text(void *state, const char *text, int size)
{
    reader *self = state;
    for (int i = 0; i < size && self->value_size < sizeof self->value - 1; i++)
        self->value[self->value_size++] = (char)(text[i] == '\n' ? ' ' : text[i]);
}

static void XMLCALL on_end(void *state, const char *name)
{
    reader *self = state;
    const char *section = self->depth > GPU_DEPTH ? self->path[GPU_DEPTH + 1] : "";
    gw_cell value = gw_trimmed(self->value, self->value + self->value_size);
    self->value[self->value_size] = '\0';
    if (value.size && strcmp(section, "mig_devices") != 0 &&
        strcmp(section, "supported_clocks") != 0)
        gw_draft_property(&self->draft, self->sink, true, self->path[self->depth - 1],
                          gw_cell_of(name), value);
    self->value_size = self->quiet_size = 0;
    if (--self->depth == 0)
        XML_StopParser(self->parser, XML_FALSE);
}

static void release(void *state)
{
    reader *self = state;
    if (self->parser)
        XML_ParserFree(self->parser);
    self->parser = NULL;
}

static void finish(void *state, gw_sink *sink)
{
    reader *self = state;
    if (self->parser)
        XML_Parse(self->parser, "", 0, XML_TRUE);
    release(self);
    gw_draft_close(&self->draft, sink);
}

/* A document that does not parse is given up. nvidia-smi does not escape a process's name. */
static void feed(reader *self, const char *text, size_t size)
{
    self->document_size += size;
    if (self->document_size > (size_t)LARGEST_DOCUMENT_MIB << 20)
        gw_refuse(self->sink,
                  gw_phrasef("it has an XML document of over %d MiB", LARGEST_DOCUMENT_MIB).text);
    bool stuck = self->quiet_size > LONGEST_TAG;
    self->quiet_size += size;
    if (self->parser &&
        (stuck || XML_Parse(self->parser, text, (int)size, XML_FALSE) != XML_STATUS_OK)) {
        self->sink->skipped_lines += self->depth > 0;
        release(self);
    }
}

/* After damage, the next GPU's element is a new start under a root of our own. */
static void start(reader *self, bool at_root)
{
    finish(self, self->sink);
    if (self->declares_entities)
        gw_refuse(self->sink, "its XML declares entities, which nvidia-smi's never does");
    self->parser = XML_ParserCreate("UTF-8");
    if (!self->parser) {
        gw_refuse(self->sink, "out of memory");
        return;
    }
    XML_SetUserData(self->parser, self);
    XML_SetElementHandler(self->parser, on_start, on_end);
    XML_SetCharacterDataHandler(self->parser, on_text);
    self->depth = self->document_size = self->quiet_size = 0;
    if (at_root)
        gw_draft_look(&self->draft, self->sink);
    else
        feed(self, "<nvidia_smi_log>", strlen("<nvidia_smi_log>"));
}

static bool take(void *state, gw_sink *sink, const char *line)
{
    reader *self = state;
    const char *at = line + strspn(line, " \t");
    self->sink = sink;
    if (!self->parser && !strchr(line, '<'))
        return false;
    self->declares_entities |= !self->parser && strstr(line, "<!ENTITY");
    /* A job's output between the tags is none of the document's. */
    bool is_markup = *at == '<' || strstr(at, "</") || strstr(at, ROOT);
    bool taken = gw_starts_with(at, "<?xml") || gw_starts_with(at, "<!DOCTYPE");
    if (!is_markup && !gw_cell_is(gw_trimmed(at, at + strlen(at)), "None"))
        return false;
    for (const char *root = strstr(at, ROOT); *at && !sink->failed;) {
        const char *gpu = self->parser ? NULL : strstr(at, GPU);
        if (root && root == at) {
            start(self, true);
            root = strstr(at + 1, ROOT);
        } else if (gpu && (!root || gpu < root)) {
            start(self, false);
            at = gpu;
        }
        const char *end = root ? root : at + strlen(at);
        taken |= self->parser != NULL;
        if (self->parser)
            feed(self, at, (size_t)(end - at));
        at = end;
    }
    if (self->parser)
        feed(self, "\n", 1);
    return taken;
}

const gw_reader gw_xml_reader = {.state_size = sizeof(reader),
                                 .take = take,
                                 .finish = finish,
                                 .release = release,
                                 .dense = true};

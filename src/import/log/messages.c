/* Lines of a job's output that bear on its GPUs. */
#include "import/log/reader.h"

#include "base/text.h"
#include "import/fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SAYS_NOTHING GW_MESSAGE_KIND_COUNT

/* The first row that fits counts. A line must have `phrase` and any `with`, and not `without`. The
 * last two may be in any letter case. */
static const struct {
    const char *phrase, *with, *without;
    gw_message_kind kind;
} SAYINGS[] = {
    {"ran out of memory trying to allocate", "not a failure", NULL, GW_SAYS_SPARED_MEMORY},
    {"CUDA out of memory", "retrying", NULL, GW_SAYS_ALLOCATION_FAILED},
    {"CUDA out of memory", NULL, NULL, GW_SAYS_OUT_OF_MEMORY},
    {"CUDA error: out of memory", NULL, NULL, GW_SAYS_OUT_OF_MEMORY},
    {"OutOfMemoryError: Allocation on device", NULL, NULL, GW_SAYS_OUT_OF_MEMORY},
    {"CUDA_ERROR_OUT_OF_MEMORY", "on host", NULL, SAYS_NOTHING},
    {"CUDA_ERROR_OUT_OF_MEMORY", "HostAlloc", NULL, SAYS_NOTHING},
    {"CUDA_ERROR_OUT_OF_MEMORY", "host memory", NULL, SAYS_NOTHING},
    {"CUDA_ERROR_OUT_OF_MEMORY", "failed to alloc", NULL, GW_SAYS_ALLOCATION_FAILED},
    {"CUDA_ERROR_OUT_OF_MEMORY", NULL, NULL, GW_SAYS_OUT_OF_MEMORY},
    {"cudaErrorMemoryAllocation", "out of memory", "MallocHost", GW_SAYS_OUT_OF_MEMORY},
    {"code=2(cudaErrorMemoryAllocation)", NULL, "Host", GW_SAYS_OUT_OF_MEMORY},
    {"OOM when allocating tensor", NULL, "device:CPU", GW_SAYS_OUT_OF_MEMORY},
    {"failed to allocate memory [Op:", "device:GPU", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"ran out of memory trying to allocate", "GPU_", "_host_", GW_SAYS_ALLOCATION_FAILED},
    {"Out of memory while trying to allocate", NULL, NULL, GW_SAYS_OUT_OF_MEMORY},
    {"Failed to allocate request for", "on device ordinal", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"Out of memory allocating", "allocated so far", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cuda runtime error", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cuda driver error", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cuda failure", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cuda failed with", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cuda error", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cudaMalloc failed", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cuMemAlloc failed", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "cudaSuccess (2 vs. 0)", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"out of memory", "GPUassert:", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"Status: out of memory", "on GPU:", NULL, GW_SAYS_OUT_OF_MEMORY},
    {"Driver/library version mismatch", NULL, NULL, GW_SAYS_DRIVER_MISMATCH},
    {"driver/library version mismatch", NULL, NULL, GW_SAYS_DRIVER_MISMATCH},
    {"RM has detected an NVML/RM version mismatch", NULL, NULL, GW_SAYS_DRIVER_MISMATCH},
    {"NVRM: API mismatch", NULL, NULL, GW_SAYS_DRIVER_MISMATCH},
    {"does not match DSO version", NULL, NULL, GW_SAYS_DRIVER_MISMATCH},
    {"unsupported display driver / cuda driver", NULL, NULL, GW_SAYS_DRIVER_MISMATCH},
    {"NVIDIA-SMI has failed because it couldn", NULL, NULL, GW_SAYS_DRIVER_MISSING},
    {"Unable to determine the device handle for", "for GPU", NULL, GW_SAYS_GPU_LOST},
    {"has fallen off the bus", "GPU", NULL, GW_SAYS_GPU_LOST},
    {"cannot enable peer access", NULL, NULL, GW_SAYS_NO_PEER_ACCESS},
    {"Peer access not supported between device ordinals", NULL, NULL, GW_SAYS_NO_PEER_ACCESS},
};

/* A traceback shows the program's own test for the error: if "CUDA out of memory" in str(e). */
static bool is_source_code(const char *line, const char *phrase)
{
    static const char *const openings[] = {"if ", "elif ", "except ", "# ", "print(", "raise "};
    const char *start = line + strspn(line, " \t");
    for (size_t i = 0; i < GW_COUNT(openings); i++)
        if (gw_starts_with(start, openings[i]))
            return true;
    bool is_literal =
        phrase == start + 1 && (*start == '"' || *start == '\'') && !strstr(phrase, "to allocate");
    return is_literal || strstr(phrase, "\" in ") || strstr(phrase, "' in str(");
}

/* Programs warn of an error that has not happened: "if you see CUDA out of memory, ...". */
static bool is_advice(const char *line, const char *phrase)
{
    const char *clause = phrase;
    while (clause > line && !strchr(":.;!]", clause[-1]))
        clause--;
    gw_cell words[24];
    size_t count =
        gw_cell_words((gw_cell){clause, (size_t)(phrase - clause)}, "\t,(", words, GW_COUNT(words));
    for (size_t i = 0; i < count; i++)
        if (gw_is_named(words[i], "if case avoid avoids prevent prevents may might risk"))
            return true;
    return false;
}

static const char *after(const char *line, const char *phrase)
{
    const char *at = strstr(line, phrase);
    return at ? at + strlen(phrase) : NULL;
}

/* "2.00 GiB", "176.00MiB", "7,406,166,528 bytes"; 0 for anything else. */
static double size_mib(const char *at)
{
    static const struct {
        const char *unit;
        double mib;
    } units[] = {{"GiB", 1024}, {"MiB", 1}, {"KiB", 1.0 / 1024}, {"bytes", 1.0 / (1 << 20)}};
    char digits[24] = "";
    size_t count = 0;
    for (; at && (isdigit((unsigned char)*at) || *at == '.' || *at == ','); at++)
        if (*at != ',' && count < sizeof digits - 1)
            digits[count++] = *at;
    gw_cell number = {digits, count};
    double value;
    for (size_t i = 0; count && i < GW_COUNT(units); i++)
        if (gw_starts_with(at + (*at == ' '), units[i].unit))
            return gw_cell_number(&number, false, &value) ? value * units[i].mib : 0;
    return 0;
}

/* The size that `phrase` follows. */
static double size_before_mib(const char *line, const char *phrase)
{
    const char *at = strstr(line, phrase);
    for (int spaces = 0; at && at > line && (at[-1] != ' ' || !spaces++);)
        at--;
    return size_mib(at);
}

static gw_ordinal ordinal_after(const char *line, const char *phrase)
{
    const char *at = after(line, phrase);
    size_t digits = at ? strspn(at, "0123456789") : 0;
    return digits && digits < 5 ? (gw_ordinal){true, (int)strtol(at, NULL, 10)} : (gw_ordinal){0};
}

/* PyTorch has had three wordings, and one of them misspelt "capacity". A line that was wrapped or
 * cut lacks the last figures, and the others alone would blame another process. */
static void read_torch_sizes(const char *text, gw_message *message)
{
    if (strstr(text, " total capacity;") &&
        (strstr(text, " reserved in total") || strstr(text, " cached)"))) {
        double used_mib = size_before_mib(text, " already allocated");
        message->capacity_mib = size_before_mib(text, " total capacity;");
        message->free_mib = size_before_mib(text, " free;");
        message->own_mib = GW_MAX(size_before_mib(text, " reserved in total"),
                                  used_mib + size_before_mib(text, " cached)"));
        message->cached_mib = message->own_mib - used_mib;
    } else if (strstr(text, " is reserved by PyTorch but")) {
        message->capacity_mib = size_mib(after(text, "ty of "));
        message->free_mib = size_before_mib(text, " is free");
        message->cached_mib = size_before_mib(text, " is reserved by PyTorch but");
        message->own_mib = size_before_mib(text, " is allocated by PyTorch") + message->cached_mib;
        message->process_mib = size_mib(after(text, "this process has "));
    }
    message->allowed_mib = size_before_mib(text, " allowed;");
}

static void read_sizes(const char *text, gw_message *message)
{
    static const char *const asks[] = {"to allocate ", "request for ", "allocating "};
    static const char *const devices[] = {"GPU ", "device ordinal ", "on device "};
    for (size_t i = 0; i < GW_COUNT(asks) && message->asked_mib <= 0; i++)
        message->asked_mib = size_mib(after(text, asks[i]));
    for (size_t i = 0; i < GW_COUNT(devices) && !message->ordinal.known; i++)
        message->ordinal = ordinal_after(text, devices[i]);
    read_torch_sizes(text, message);
}

static void note(gw_sink *sink, gw_message_kind kind, const char *line, const char *phrase)
{
    enum {
        LEAD_IN = 80
    };
    gw_message *message = &sink->timeline->messages.first[kind];
    if (message->count++)
        return;
    const char *start = phrase - line > LEAD_IN ? phrase : line + strspn(line, " \t");
    message->line = sink->lines->number;
    GW_COPY(message->file, sink->lines->name);
    /* What follows PyTorch's first two sentences is figures, read below, and stock advice. */
    const char *rest = strstr(phrase, ". GPU ");
    gw_copy_cell(message->text, sizeof message->text,
                 gw_trimmed(start, rest ? rest + 1 : start + strlen(start)));
    read_sizes(phrase, message);
}

/* "Creating TensorFlow device (/gpu:0) -> (device: 0, name: Tesla K80, pci bus id: 0000:00:04.0)",
 * and later "Created device /job:localhost/replica:0/task:0/device:GPU:0 with 9 MB memory:  ->
 * device: 0, name: ...". */
static bool note_placement(gw_messages *messages, const char *line)
{
    const char *bus_id = after(line, "pci bus id: "), *name = after(line, ", name: ");
    const char *device = strcasestr(line, "gpu:");
    gw_ordinal number = ordinal_after(device ? device : "", ":"),
               cuda = ordinal_after(line, "device: ");
    if (!bus_id || !name || !number.known || !cuda.known || !strstr(line, "->"))
        return false;
    gw_placement found = {.tensorflow = number.value, .cuda = cuda.value};
    gw_copy_cell(found.name, sizeof found.name, (gw_cell){name, strcspn(name, ",")});
    gw_copy_cell(found.pci_bus_id, sizeof found.pci_bus_id,
                 (gw_cell){bus_id, strspn(bus_id, "0123456789abcdefABCDEF:.")});
    if (!strchr(found.pci_bus_id, '.') || !gw_parse_pci(found.pci_bus_id, &(gw_pci_address){0}))
        return false;
    for (size_t i = 0; i < messages->placement_count; i++) {
        const gw_placement *known = &messages->placements[i];
        if (known->tensorflow == found.tensorflow && known->cuda == found.cuda &&
            strcmp(known->pci_bus_id, found.pci_bus_id) == 0)
            return true;
    }
    if (messages->placement_count < GW_MAX_PLACEMENTS)
        messages->placements[messages->placement_count++] = found;
    return true;
}

/* /proc/driver/nvidia/version */
static bool note_driver(gw_driver *driver, const char *line)
{
    gw_cell words[12];
    size_t count = gw_cell_words(gw_cell_of(line), "\t", words, GW_COUNT(words));
    for (size_t i = 0; i < count; i++) {
        if (!isdigit((unsigned char)words[i].at[0]) || !gw_cell_find(words[i], "."))
            continue;
        if (!driver->version[0])
            gw_copy_cell(driver->version, sizeof driver->version, words[i]);
        return true;
    }
    return false;
}

bool gw_scan_message(gw_sink *sink, const char *line)
{
    if (strstr(line, "pci bus id: "))
        return note_placement(&sink->timeline->messages, line);
    if (gw_starts_with(line, "NVRM version:"))
        return note_driver(&sink->timeline->driver, line);
    const char *phrase = NULL;
    for (size_t i = 0; i < GW_COUNT(SAYINGS); i++) {
        /* Equal literals mostly share an address, which spares a search. */
        if (!i || SAYINGS[i].phrase != SAYINGS[i - 1].phrase)
            phrase = strstr(line, SAYINGS[i].phrase);
        if (!phrase || (SAYINGS[i].with && !strcasestr(line, SAYINGS[i].with)) ||
            (SAYINGS[i].without && strcasestr(line, SAYINGS[i].without)))
            continue;
        if (SAYINGS[i].kind == SAYS_NOTHING || is_source_code(line, phrase) ||
            is_advice(line, phrase))
            return false;
        note(sink, SAYINGS[i].kind, line, phrase);
        return true;
    }
    return false;
}

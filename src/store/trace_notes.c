#include "model/trace_note.h"
#include "store/notes.h"

#include <math.h>
#include <string.h>

enum {
    /* The rest still count in the sums and classes. A week's recording has to stay small. */
    NAMED_KERNELS = 24,
    MAX_FIELD_NUMBERS = sizeof(gw_trace_sums) / sizeof(uint64_t),
};

#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(gw_trace_sums, name), sizeof((gw_trace_sums *)0)->name                     \
    }
static const struct {
    const char *key;
    size_t offset, size;
} FIELDS[] = {
    FIELD(kernels),   FIELD(graphs), FIELD(untimed),         FIELD(layer_ns),   FIELD(lengths),
    FIELD(gaps),      FIELD(waits),  FIELD(read_backs),      FIELD(sync_gaps),  FIELD(launch_gaps),
    FIELD(copy_gaps), FIELD(copies), FIELD(opening_copy_ns), FIELD(copy_bouts),
};

/* `data` is made of uint64_t. Zeros at its end are left out. */
static json_t *pack_numbers(const void *data, size_t size)
{
    uint64_t numbers[MAX_FIELD_NUMBERS];
    size_t count = size / sizeof *numbers;
    memcpy(numbers, data, size);
    while (count && !numbers[count - 1])
        count--;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)numbers[i]));
    return list;
}

static uint64_t number_of(const json_t *value)
{
    return (uint64_t)GW_MAX(json_integer_value(value), 0);
}

static void unpack_numbers(const json_t *list, void *data, size_t size)
{
    uint64_t numbers[MAX_FIELD_NUMBERS];
    for (size_t i = 0; i < size / sizeof *numbers; i++)
        numbers[i] = number_of(json_array_get(list, i));
    memcpy(data, numbers, size);
}

json_t *gw_note_trace_event(const char *event, uint64_t count, const char *text)
{
    return json_pack("{ss ss sI so}", "type", "trace", "event", event, "count", (json_int_t)count,
                     "text", gw_json_text(text));
}

json_t *gw_note_trace_work(const gw_gpu_trace *trace, int pid, int ordinal,
                           uint64_t dropped_records)
{
    const gw_kernel *top[NAMED_KERNELS];
    json_t *named = json_array();
    for (size_t i = 0, count = gw_kernels_top(&trace->kernels, top, NAMED_KERNELS); i < count; i++)
        json_array_append_new(named,
                              json_pack("[oo]", gw_json_text(top[i]->name),
                                        pack_numbers(&top[i]->totals, sizeof top[i]->totals)));
    json_t *note =
        json_pack("{ss ss si si ss si sI sI sI so so}", "type", "trace", "event", "work", "pid",
                  pid, "cuda", ordinal, "uuid", trace->uuid, "sm_count", trace->sm_count, "from_us",
                  (json_int_t)floor(trace->from_s * 1e6), "to_us",
                  (json_int_t)ceil(trace->to_s * 1e6), "dropped", (json_int_t)dropped_records,
                  "named", named, "classes", pack_numbers(trace->classes, sizeof trace->classes));
    for (size_t i = 0; i < GW_COUNT(FIELDS); i++)
        json_object_set_new(
            note, FIELDS[i].key,
            pack_numbers((const char *)&trace->sums + FIELDS[i].offset, FIELDS[i].size));
    return note;
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static int integer_of(const json_t *note, const char *key)
{
    return (int)GW_MIN(number_of(json_object_get(note, key)), INT32_MAX);
}

static void add_kernels(const json_t *note, gw_gpu_trace *trace)
{
    gw_kernel_totals classes[GW_KERNEL_CLASS_COUNT], totals;
    unpack_numbers(json_object_get(note, "classes"), classes, sizeof classes);
    for (size_t i = 0; i < GW_KERNEL_CLASS_COUNT; i++)
        gw_kernel_totals_add(&trace->classes[i], &classes[i]);
    const json_t *named = json_object_get(note, "named");
    for (size_t i = 0; i < json_array_size(named); i++) {
        const json_t *kernel = json_array_get(named, i);
        unpack_numbers(json_array_get(kernel, 1), &totals, sizeof totals);
        gw_kernels_add(&trace->kernels, text_of(json_array_get(kernel, 0)), &totals);
    }
}

static void apply_work(const json_t *note, gw_timeline *timeline)
{
    double from_s = (double)number_of(json_object_get(note, "from_us")) / 1e6;
    double half_s = fmax((double)number_of(json_object_get(note, "to_us")) / 1e6 - from_s, 0) / 2;
    double middle_s = from_s + half_s;
    const char *uuid = text_of(json_object_get(note, "uuid"));
    if (!uuid[0] || !gw_timeline_admits(timeline, &middle_s))
        return;
    timeline->traces.dropped_records += number_of(json_object_get(note, "dropped"));
    gw_gpu_trace *trace = gw_traces_gpu(&timeline->traces, uuid, 0);
    if (!trace)
        return;
    from_s = fmax(middle_s - half_s, 0);
    trace->from_s = trace->to_s > 0 ? fmin(trace->from_s, from_s) : from_s;
    trace->to_s = fmax(trace->to_s, middle_s + half_s);
    trace->sm_count = integer_of(note, "sm_count");
    gw_trace_sums sums = {0};
    for (size_t i = 0; i < GW_COUNT(FIELDS); i++)
        unpack_numbers(json_object_get(note, FIELDS[i].key), (char *)&sums + FIELDS[i].offset,
                       FIELDS[i].size);
    gw_trace_sums_add(&trace->sums, &sums);
    add_kernels(note, trace);
    gw_traced_process *process = gw_trace_process(trace, integer_of(note, "pid"));
    if (process) {
        process->ordinal = (gw_ordinal){true, integer_of(note, "cuda")};
        process->kernels += sums.kernels;
        process->bytes_to_device += gw_trace_copies(&sums, GW_TO_DEVICE).bytes;
    }
}

static void remark_on_losses(gw_timeline *timeline)
{
    const gw_traces *traces = &timeline->traces;
    if (!traces->started && !traces->problem[0])
        gw_timeline_remark(timeline, "Nothing was traced: no process of the job started CUDA with "
                                     "gpuwhy's CUDA_INJECTION64_PATH in its environment.");
    if (traces->started > traces->ended)
        gw_timeline_remark(timeline,
                           "The trace lacks the last second or so of %llu of %llu traced "
                           "process%s (killed, ended by _exit or exec, or still running).",
                           (unsigned long long)(traces->started - traces->ended),
                           (unsigned long long)traces->started, traces->started == 1 ? "" : "es");
    if (traces->dropped_records)
        gw_timeline_remark(timeline, "CUPTI dropped %llu records, so the trace's counts are low.",
                           (unsigned long long)traces->dropped_records);
}

bool gw_note_apply_trace(const json_t *note, gw_timeline *timeline)
{
    gw_traces *traces = &timeline->traces;
    const char *event = text_of(json_object_get(note, "event"));
    const char *text = text_of(json_object_get(note, "text"));
    uint64_t count = number_of(json_object_get(note, "count"));
    traces->asked = true;
    if (strcmp(event, "work") == 0) {
        apply_work(note, timeline);
    } else if (strcmp(event, "started") == 0) {
        traces->started += count;
        GW_COPY(traces->library, text);
    } else if (strcmp(event, "ended") == 0) {
        traces->ended += count;
        remark_on_losses(timeline);
    } else if (strcmp(event, "aside") == 0 && !traces->problem[0]) {
        GW_COPY(traces->problem, text);
        gw_timeline_remark(timeline, "--trace stepped aside: %s.", text);
    }
    return true;
}

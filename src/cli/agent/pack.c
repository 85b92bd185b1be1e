/* A report as the block that the library hands out. Names and findings come from its JSON, so that
 * the two cannot disagree. */
#include "cli/agent/agent.h"

#include "identity/lookup.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static const gw_metric METRICS[GW_API_METRICS] = {
    [GPUWHY_UTIL_PCT] = GW_UTIL_PCT,
    [GPUWHY_SM_ACTIVE_PCT] = GW_SM_ACTIVE_PCT,
    [GPUWHY_MEMORY_UTIL_PCT] = GW_MEMORY_UTIL_PCT,
    [GPUWHY_MEMORY_USED_MIB] = GW_MEMORY_USED_MIB,
    [GPUWHY_MEMORY_TOTAL_MIB] = GW_MEMORY_TOTAL_MIB,
    [GPUWHY_TEMPERATURE_C] = GW_TEMPERATURE_C,
    [GPUWHY_POWER_W] = GW_POWER_W,
    [GPUWHY_POWER_LIMIT_W] = GW_POWER_LIMIT_W,
    [GPUWHY_SM_CLOCK_MHZ] = GW_SM_CLOCK_MHZ,
    [GPUWHY_MEMORY_CLOCK_MHZ] = GW_MEMORY_CLOCK_MHZ,
};

static const char *const NAME_KEYS[GW_API_NAMES] = {
    [GPUWHY_PRODUCT] = "name",
    [GPUWHY_UUID] = "uuid",
    [GPUWHY_PCI_BUS_ID] = "pci_bus_id",
    [GPUWHY_PARENT_UUID] = "parent_uuid",
    [GPUWHY_SCHEDULER_NAME] = "scheduler_name",
    [GPUWHY_HOST] = "host",
};

typedef struct {
    const gw_agent *agent;
    const gw_diagnosis *diagnosis;
    gw_bytes block;
    gw_offset gpus[GW_MAX_TEAM_GPUS];
    size_t gpu_count;
} packer;

/* A GPU that cannot be read at all has its reason only under utilisation. */
static void take_reasons(void *context, const gw_sample *sample)
{
    gw_agent *agent = context;
    const gw_readings *readings = sample->readings;
    if (sample->gpu >= GW_MAX_GPUS)
        return;
    bool instance = gw_is_instance(&agent->timeline->gpus[sample->gpu]->names);
    gw_reason of_all = !readings->known ? (gw_reason)readings->reason[GW_UTIL_PCT]
                       : instance       ? GW_UNSUPPORTED
                                        : GW_NOT_READ;
    for (size_t i = 0; i < GW_API_METRICS; i++) {
        gw_reason own = (gw_reason)readings->reason[METRICS[i]];
        if (own != GW_NOT_READ || of_all != GW_NOT_READ)
            agent->reasons[sample->gpu][i] = own != GW_NOT_READ ? own : of_all;
    }
}

void gw_agent_keep_reasons(gw_agent *agent)
{
    agent->timeline->tap = (gw_tap){take_reasons, agent};
}

static gw_offset next_place(packer *self)
{
    static const char padding[alignof(double)];
    gw_bytes_append(&self->block, padding, -self->block.size % sizeof padding);
    return (gw_offset)self->block.size;
}

static gw_offset put(packer *self, const void *data, size_t size)
{
    gw_offset place = next_place(self);
    gw_bytes_append(&self->block, data, size);
    return place;
}

static gw_offset put_text(packer *self, const char *text)
{
    return text ? put(self, text, strlen(text) + 1) : 0;
}

static gw_offset put_key(packer *self, const json_t *object, const char *key)
{
    return put_text(self, json_string_value(json_object_get(object, key)));
}

static gw_wire_list put_list(packer *self, const gw_offset *places, size_t count)
{
    return (gw_wire_list){put(self, places, count * sizeof *places), (uint32_t)count};
}

static int32_t number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value)   ? (int32_t)json_integer_value(value)
           : json_is_boolean(value) ? json_is_true(value)
                                    : -1;
}

static gw_offset put_gpu(packer *self, const json_t *entry, size_t position)
{
    const gw_timeline *timeline = self->diagnosis->timeline;
    gw_ordinal tensorflow = gw_tensorflow_number(timeline, &self->diagnosis->view, position);
    gpuwhy_gpu gpu = {
        .numbers = {[GPUWHY_CUDA] = number_at(entry, "cuda"),
                    [GPUWHY_TENSORFLOW] = tensorflow.known ? tensorflow.value : -1,
                    [GPUWHY_SMI_INDEX] = number_at(entry, "index"),
                    [GPUWHY_MINOR] = number_at(entry, "minor"),
                    [GPUWHY_RANK] = number_at(entry, "rank")},
        .allotted = number_at(entry, "allotted"),
    };
    for (size_t i = 0; i < GW_API_NAMES; i++)
        gpu.names[i] = put_key(self, entry, NAME_KEYS[i]);
    for (size_t i = 0; i < GW_API_METRICS; i++) {
        gw_stat stat = i == GPUWHY_UTIL_PCT ? gw_timeline_stated_util(timeline, position)
                                            : timeline->gpus[position]->stats[METRICS[i]];
        gw_reason reason = position < GW_MAX_GPUS ? self->agent->reasons[position][i] : GW_NOT_READ;
        gpu.readings[i] = stat.count
                              ? (gw_wire_reading){gw_stat_mean(&stat), stat.max, GPUWHY_KNOWN}
                              : (gw_wire_reading){NAN, NAN, reason + 1};
    }
    gpu.place = next_place(self);
    return put(self, &gpu, sizeof gpu);
}

/* Ranks with lists of their own each have a cuda:0, so an ordinal can come more than once. */
static gw_wire_list put_my_gpus(packer *self, const json_t *entries)
{
    gw_offset places[GW_MAX_TEAM_GPUS];
    size_t count = 0;
    for (int32_t ordinal = 0; ordinal < (int32_t)GW_MAX_GPUS && count < self->gpu_count; ordinal++)
        for (size_t i = 0; i < self->gpu_count; i++)
            if (number_at(json_array_get(entries, i), "cuda") == ordinal)
                places[count++] = self->gpus[i];
    return put_list(self, places, count);
}

static gw_offset put_finding(packer *self, const json_t *entry, gw_severity severity)
{
    const json_t *lost = json_object_get(entry, "lost_gpu_s"), *item;
    gpuwhy_finding finding = {
        .lost_gpu_s = json_is_number(lost) ? json_number_value(lost) : NAN,
        .severity = severity == GW_ERROR     ? GPUWHY_ERROR
                    : severity == GW_WARNING ? GPUWHY_WARNING
                                             : GPUWHY_INFO,
    };
    finding.id = put_key(self, entry, "id");
    finding.summary = put_key(self, entry, "summary");
    finding.fix = put_key(self, entry, "fix");
    gw_offset places[GW_MAX_TEAM_GPUS];
    size_t i, count = 0;
    json_array_foreach (json_object_get(entry, "evidence"), i, item)
        if (json_is_string(item) && count < GW_COUNT(places))
            places[count++] = put_text(self, json_string_value(item));
    finding.evidence = put_list(self, places, count);
    count = 0;
    json_array_foreach (json_object_get(entry, "gpus"), i, item)
        if ((size_t)json_integer_value(item) < self->gpu_count && count < GW_COUNT(places))
            places[count++] = self->gpus[json_integer_value(item)];
    finding.gpus = put_list(self, places, count);
    finding.place = next_place(self);
    return put(self, &finding, sizeof finding);
}

static void put_parts(packer *self, const json_t *report, gw_wire_report *head)
{
    const json_t *gpus = json_object_get(report, "gpus");
    const json_t *findings = json_object_get(report, "findings");
    const gw_diagnosis *diagnosis = self->diagnosis;
    head->verdict = put_key(self, report, "verdict");
    head->order_guessed = number_at(report, "cuda_order_guessed") == 1;
    self->gpu_count = GW_MIN(json_array_size(gpus), diagnosis->timeline->gpu_count);
    for (size_t i = 0; i < self->gpu_count; i++)
        self->gpus[i] = put_gpu(self, json_array_get(gpus, i), i);
    head->gpus = put_list(self, self->gpus, self->gpu_count);
    head->my_gpus = put_my_gpus(self, gpus);
    gw_offset places[GW_MAX_FINDINGS];
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        places[i] = put_finding(self, json_array_get(findings, i), diagnosis->findings[i].severity);
    head->findings = put_list(self, places, diagnosis->finding_count);
}

/* The same bytes that the command prints. */
static gw_offset put_form(packer *self, gw_form form)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    /* Redaction changes the diagnosis itself, so the first form does it for all. */
    gw_output output = {.printed = form, .redact = self->agent->redact && form == GW_FORM_TEXT};
    bool written = out && gw_output_report(&output, self->diagnosis, out) == GW_EXIT_DONE;
    if (out && fclose(out) != 0)
        written = false;
    gw_offset place = written ? put_text(self, text) : 0;
    self->block.failed |= !written;
    free(text);
    return place;
}

static bool pack(packer *self)
{
    gw_wire_report head = {0};
    put(self, &head, sizeof head);
    head.text = put_form(self, GW_FORM_TEXT);
    head.json = put_form(self, GW_FORM_JSON);
    head.markdown = put_form(self, GW_FORM_MARKDOWN);
    head.html = put_form(self, GW_FORM_HTML);
    json_t *report =
        self->block.failed ? NULL : json_loads((char *)self->block.data + head.json, 0, NULL);
    if (!report)
        return false;
    put_parts(self, report, &head);
    json_decref(report);
    memcpy(self->block.data, &head, sizeof head);
    return !self->block.failed;
}

int gw_agent_report(const gw_agent *agent)
{
    gw_diagnosis *diagnosis = gw_diagnose(agent->timeline);
    packer self = {.agent = agent, .diagnosis = diagnosis};
    bool packed = diagnosis && pack(&self);
    if (packed)
        gw_agent_say(GW_SAYS_REPORT, self.block.data, self.block.size);
    gw_bytes_free(&self.block);
    free(diagnosis);
    if (!packed)
        gw_complain("out of memory.");
    return packed ? GW_EXIT_DONE : GW_EXIT_NO_MEMORY;
}

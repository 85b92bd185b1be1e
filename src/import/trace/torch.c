/* PyTorch profiler traces, in Chrome's trace format, an event at a time. */
#include "import/trace/readers.h"
#include "import/trace/scan.h"

#include <math.h>
#include <string.h>

typedef struct {
    char phase[4], category[32], name[GW_MAX_KERNEL_NAME_BYTES + 1];
    char label[256]; /* args.name */
    long double start_us, length_us, pid, device, bytes, blocks, graph;
} entry;

typedef struct {
    gw_scan scan;
    gw_profile *profile;
    gw_timeline *timeline;
    bool has_list, clock_is_far;
    int pid; /* a trace is of one process */
    char command[256];
} reader;

static bool is(const char *text, const char *wanted)
{
    return text[0] == wanted[0] && strcmp(text, wanted) == 0;
}

/* 0 for anything else than a number from 0 to `max`. */
static uint64_t whole(long double number, uint64_t max)
{
    return number >= 0 && number <= (long double)max ? (uint64_t)number : 0;
}

static long double read_product(gw_scan *scan)
{
    long double product = 1;
    if (!gw_scan_enter(scan, '['))
        return NAN;
    while (gw_scan_item(scan))
        product *= gw_scan_number(scan);
    return product;
}

static void read_arguments(gw_scan *scan, entry *event)
{
    if (!gw_scan_enter(scan, '{'))
        return;
    for (char key[32]; gw_scan_key(scan, key, sizeof key);) {
        if (is(key, "device") || is(key, "inDevice"))
            event->device = gw_scan_number(scan);
        else if (is(key, "bytes"))
            event->bytes = gw_scan_number(scan);
        else if (is(key, "grid"))
            event->blocks = read_product(scan);
        else if (is(key, "graph id"))
            event->graph = gw_scan_number(scan);
        else if (is(key, "name"))
            gw_scan_text(scan, event->label, sizeof event->label);
        else
            gw_scan_skip(scan);
    }
}

static void read_entry(gw_scan *scan, entry *event)
{
    event->phase[0] = event->category[0] = event->name[0] = event->label[0] = '\0';
    event->start_us = event->length_us = event->pid = event->device = NAN;
    event->bytes = event->blocks = event->graph = 0;
    if (!gw_scan_enter(scan, '{'))
        return;
    for (char key[32]; gw_scan_key(scan, key, sizeof key);) {
        if (is(key, "ph"))
            gw_scan_text(scan, event->phase, sizeof event->phase);
        else if (is(key, "cat"))
            gw_scan_text(scan, event->category, sizeof event->category);
        else if (is(key, "name"))
            gw_scan_text(scan, event->name, sizeof event->name);
        else if (is(key, "ts"))
            event->start_us = gw_scan_number(scan);
        else if (is(key, "dur"))
            event->length_us = gw_scan_number(scan);
        else if (is(key, "pid"))
            event->pid = gw_scan_number(scan);
        else if (is(key, "args"))
            read_arguments(scan, event);
        else
            gw_scan_skip(scan);
    }
}

/* "Memcpy HtoD (Pageable -> Device)". False for a copy within the host. */
static bool describe_copy(const char *name, gw_trace_event *event)
{
    /* In the order of CUPTI's numbers, from 1. */
    static const char *const kinds[] = {"HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                        "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    unsigned kind = 0;
    for (unsigned i = 0; i < GW_COUNT(kinds); i++)
        if (strstr(name, kinds[i]))
            kind = i + 1;
    event->memory = strstr(name, "Pageable") ? GW_PAGEABLE
                    : strstr(name, "Pinned") ? GW_PINNED
                                             : GW_MEMORY_UNKNOWN;
    return gw_direction_of(kind, &event->direction);
}

static bool is_wait(const char *name, uint64_t ns)
{
    bool for_event = strstr(name, "Event");
    return strstr(name, "Sync") && !strstr(name, "Wait") && gw_is_host_wait(for_event ? 1 : 3, ns);
}

/* The categories with capitals are those of 2021. False for an event that says nothing of a GPU. */
static bool describe(reader *self, const entry *from, gw_trace_event *event)
{
    const char *category = from->category, *name = from->name;
    uint64_t ns = (uint64_t)(event->end_ns - event->start_ns);
    if (is(category, "kernel") || is(category, "Kernel")) {
        event->kind = from->graph > 0 ? GW_EVENT_GRAPH_KERNEL : GW_EVENT_KERNEL;
        event->size = whole(from->blocks, INT64_MAX);
        return true;
    }
    event->size = whole(from->bytes, INT64_MAX);
    if (is(category, "gpu_memcpy") || is(category, "Memcpy")) {
        event->kind = GW_EVENT_COPY;
        return describe_copy(name, event);
    }
    if (is(category, "gpu_memset") || is(category, "Memset")) {
        event->kind = GW_EVENT_MEMSET;
        return true;
    }
    if (is(category, "cuda_sync")) {
        event->kind = GW_EVENT_WAIT;
        return is_wait(name, ns);
    }
    /* The host's annotations are repeated on the GPU's track. */
    if (gw_starts_with(category, "gpu_"))
        return false;
    if (!self->pid)
        self->pid = (int)whole(from->pid, INT32_MAX);
    if (gw_starts_with(name, "ProfilerStep#")) {
        event->kind = GW_EVENT_STEP;
        return true;
    }
    if (gw_starts_with(name, "enumerate(DataLoader)#")) {
        self->timeline->traces.loader_has_workers |= strstr(name, "MultiProcessing") != NULL;
        event->kind = GW_EVENT_LOADER;
        return true;
    }
    event->kind = GW_EVENT_WAIT_CALL;
    return gw_starts_with(name, "cu") && strstr(name, "Synchronize") && is_wait(name, ns);
}

static void add_entry(reader *self, const entry *from)
{
    static const long double LATEST_US = 4e15L, HOUR_US = 3600e6L;
    if (is(from->phase, "M") && is(from->name, "process_name") && !self->command[0])
        GW_COPY(self->command, from->label);
    if (!is(from->phase, "X"))
        return;
    /* CUPTI gives zeros for a time that it does not know. A clock may start at zero too. */
    self->clock_is_far |= from->start_us > HOUR_US;
    bool timed = fabsl(from->start_us) < LATEST_US && from->length_us >= 0 &&
                 from->length_us < LATEST_US &&
                 (from->start_us != 0 ||
                  (from->length_us > 0 && from->length_us < HOUR_US && !self->clock_is_far));
    gw_trace_event event = {0};
    if (timed) {
        event.start_ns = llroundl(from->start_us * 1000);
        event.end_ns = event.start_ns + llroundl(from->length_us * 1000);
    }
    if (is(from->category, "Trace"))
        self->profile->session_ns = event.end_ns - event.start_ns;
    if (!describe(self, from, &event))
        return;
    /* The GPU's track has its number for a PID. */
    long double device = isnan(from->device) ? from->pid : from->device;
    bool on_gpu = event.kind <= GW_EVENT_WAIT;
    if (!timed || (on_gpu && !(device >= 0 && device < GW_PROFILE_GPUS))) {
        /* A wait for an event may name no GPU, and nothing is lost with it. */
        self->profile->unusable += event.kind < GW_EVENT_WAIT;
        return;
    }
    event.device = on_gpu ? (uint8_t)device : 0;
    if (event.kind < GW_EVENT_WAIT)
        event.process =
            gw_profile_process_of(self->profile, 0, event.device, (gw_ordinal){true, event.device});
    gw_profile_add(self->profile, event, event.kind <= GW_EVENT_GRAPH_KERNEL ? from->name : NULL);
}

static void read_events(reader *self)
{
    if (!gw_scan_enter(&self->scan, '['))
        return;
    self->has_list = true;
    for (entry event; gw_scan_item(&self->scan);) {
        read_entry(&self->scan, &event);
        add_entry(self, &event);
    }
}

static void read_device(gw_scan *scan, gw_profile *profile)
{
    gw_gpu_names names = {0};
    long double id = NAN, sm_count = 0, memory_bytes = 0;
    if (!gw_scan_enter(scan, '{'))
        return;
    for (char key[32]; gw_scan_key(scan, key, sizeof key);) {
        if (is(key, "name")) {
            gw_scan_text(scan, names.name, sizeof names.name);
            continue;
        }
        long double number = gw_scan_number(scan);
        id = is(key, "id") ? number : id;
        sm_count = is(key, "numSms") ? number : sm_count;
        memory_bytes = is(key, "totalGlobalMem") ? number : memory_bytes;
        if (is(key, "computeMajor") || is(key, "computeMinor"))
            names.capability += (int)whole(number, 99) * (is(key, "computeMajor") ? 10 : 1);
    }
    if (!(id >= 0 && id < GW_PROFILE_GPUS))
        return;
    gw_profile_gpu *gpu = &profile->gpus[(size_t)id];
    gpu->listed = true;
    gpu->names = names;
    gpu->sweep.sm_count = (int)whole(sm_count, UINT16_MAX);
    gpu->memory_total_mib = (double)whole(memory_bytes, INT64_MAX) / (1 << 20);
}

static void read_document(reader *self)
{
    gw_scan *scan = &self->scan;
    if (gw_scan_peek(scan) == '[') {
        read_events(self);
        return;
    }
    gw_scan_enter(scan, '{');
    for (char key[32]; gw_scan_key(scan, key, sizeof key);) {
        if (is(key, "traceEvents"))
            read_events(self);
        else if (is(key, "host_name"))
            gw_scan_text(scan, self->timeline->host, sizeof self->timeline->host);
        else if (!is(key, "deviceProperties"))
            gw_scan_skip(scan);
        else if (gw_scan_enter(scan, '['))
            while (gw_scan_item(scan))
                read_device(scan, self->profile);
    }
}

bool gw_torch_read(gw_lines *lines, gw_profile *profile, gw_timeline *timeline, gw_error *error)
{
    reader self = {.scan.lines = lines, .profile = profile, .timeline = timeline};
    read_document(&self);
    /* Reading to the end also makes zlib check its sum. */
    if (gw_scan_peek(&self.scan) != EOF)
        self.scan.fault = "damaged";
    if (lines->problem[0])
        return gw_fail(error, "cannot read %s: %s", lines->name, lines->problem);
    if (self.scan.fault)
        return gw_fail(error, "%s is a profiler trace, but its JSON is %s. Export it again",
                       lines->name, self.scan.fault);
    if (!self.has_list)
        return gw_fail(error, "%s is JSON, but not a PyTorch trace: it has no list of traceEvents",
                       lines->name);
    if (!profile->work.known)
        return gw_fail(error,
                       "%s is a trace without GPU kernels or copies. If the job uses a GPU, give "
                       "torch.profiler ProfilerActivity.CUDA",
                       lines->name);
    for (int i = 0; i < GW_PROFILE_GPUS; i++)
        profile->gpus[i].ordinal = (gw_ordinal){true, i};
    for (size_t i = 0; i < profile->process_count; i++) {
        profile->processes[i].traced.pid = self.pid;
        GW_COPY(profile->processes[i].command, self.command);
    }
    return true;
}

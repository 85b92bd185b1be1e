/* Nsight Systems' SQLite exports: devices, processes, kernels, copies and waits. */
#include "import/trace/nsys_tables.h"
#include "import/trace/readers.h"
#include "store/recording.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_MAPPINGS = 4096,
    CACHED_NAMES = 1 << 14,
    NO_GPU = UINT8_MAX,
};

/* Every table of GPU work is read with these first. */
#define WORK_COLUMNS "start end deviceId globalPid"
enum {
    START,
    END,
    DEVICE,
    PROCESS,
    OWN
};

typedef struct {
    int64_t pid, ordinal;
    uint8_t device;
} mapping;

typedef struct {
    gw_export export;
    /* An event's deviceId is its process's CUDA ordinal, which is not the id in TARGET_INFO_GPU. */
    mapping mappings[MAX_MAPPINGS], last;
    size_t mapping_count;
    gw_ordinal listed_ordinals[GW_PROFILE_GPUS]; /* as nsys itself saw them */
    uint16_t last_process;
    bool has_last;
    sqlite3_stmt *string;
    struct {
        bool known;
        uint8_t device;
        uint16_t number;
        int64_t id;
    } names[CACHED_NAMES];
} reader;

static uint8_t device_number(int64_t id)
{
    return id >= 0 && id < GW_PROFILE_GPUS ? (uint8_t)id : NO_GPU;
}

static int bounded(sqlite3_stmt *row, int column, int max)
{
    int64_t value = gw_integer_or(row, column, 0);
    return value >= 0 && value <= max ? (int)value : 0;
}

static void read_gpus(reader *self, const char *table)
{
    sqlite3_stmt *row = gw_select(
        &self->export, table,
        "id|deviceId name uuid busLocation totalMemory|globalMemorySize smCount|numMultiprocessors "
        "computeMajor|computeCapabilityMajor computeMinor|computeCapabilityMinor cuDevice",
        NULL);
    while (gw_next_row(&self->export, row)) {
        uint8_t device = device_number(gw_integer_or(row, 0, -1));
        if (device == NO_GPU || self->export.profile->gpus[device].listed)
            continue;
        gw_profile_gpu *gpu = &self->export.profile->gpus[device];
        const char *uuid = gw_text_or_empty(row, 2), *bus = gw_text_or_empty(row, 3);
        gpu->listed = true;
        GW_COPY(gpu->names.name, gw_text_or_empty(row, 1));
        /* As the driver spells them. */
        if (uuid[0])
            GW_APPENDF(gpu->names.uuid, "%s%s", strcspn(uuid, "-") == 3 ? "" : "GPU-", uuid);
        gw_pci_address address;
        if (gw_parse_pci(bus, &address))
            GW_APPENDF(gpu->names.pci_bus_id, "%08lX:%02lX:%02lX.0", GW_MAX(address.domain, 0),
                       address.bus, address.device);
        gpu->memory_total_mib = sqlite3_column_double(row, 4) / (1 << 20);
        gpu->sweep.sm_count = bounded(row, 5, UINT16_MAX);
        gpu->names.capability = 10 * bounded(row, 6, 99) + bounded(row, 7, 9);
        uint8_t ordinal = device_number(gw_integer_or(row, 8, -1));
        self->listed_ordinals[device] = (gw_ordinal){ordinal != NO_GPU, ordinal};
    }
}

static void add_mappings(reader *self, const char *table, const char *columns)
{
    sqlite3_stmt *row = gw_select(&self->export, table, columns, NULL);
    while (gw_next_row(&self->export, row))
        if (self->mapping_count < MAX_MAPPINGS && gw_integer_or(row, 1, -1) >= 0)
            self->mappings[self->mapping_count++] =
                (mapping){gw_integer_or(row, 0, -1), gw_integer_or(row, 1, -1),
                          device_number(gw_integer_or(row, 2, -1))};
}

/* Older exports have no table of each process's ordinals. */
static uint8_t listed_device(const reader *self, int64_t ordinal)
{
    size_t matches = 0, match = 0;
    for (size_t i = 0; i < GW_PROFILE_GPUS; i++) {
        if (self->listed_ordinals[i].known && self->listed_ordinals[i].value == ordinal) {
            matches++;
            match = i;
        }
    }
    return matches == 1 ? (uint8_t)match : device_number(ordinal);
}

/* The process's own mapping; else the one that all processes agree on; else nsys's. */
static uint8_t device_of(const reader *self, int64_t pid, int64_t ordinal)
{
    const mapping *agreed = NULL;
    bool disputed = false;
    for (const mapping *one = self->mappings; one < self->mappings + self->mapping_count; one++) {
        if (one->ordinal != ordinal)
            continue;
        if (one->pid == pid)
            return one->device;
        disputed |= agreed && agreed->device != one->device;
        agreed = one;
    }
    return disputed ? NO_GPU : agreed ? agreed->device : listed_device(self, ordinal);
}

/* False, and counted, if the row has no GPU or no time. */
static bool begin_event(reader *self, sqlite3_stmt *row, gw_event_kind kind, gw_trace_event *event)
{
    gw_profile *profile = self->export.profile;
    int64_t pid = sqlite3_column_int64(row, PROCESS) >> 24 & 0xFFFFFF;
    int64_t ordinal = gw_integer_or(row, DEVICE, -1);
    if (!self->has_last || pid != self->last.pid || ordinal != self->last.ordinal) {
        self->last = (mapping){pid, ordinal, device_of(self, pid, ordinal)};
        self->has_last = true;
        if (self->last.device != NO_GPU)
            self->last_process = gw_profile_process_of(profile, (int)pid, self->last.device,
                                                       (gw_ordinal){true, (int)ordinal});
    }
    *event = (gw_trace_event){.kind = (uint8_t)kind,
                              .start_ns = gw_integer_or(row, START, INT64_MIN),
                              .end_ns = gw_integer_or(row, END, INT64_MIN),
                              .device = self->last.device,
                              .process = self->last_process};
    bool usable = event->device != NO_GPU && event->start_ns > INT64_MIN / 2 &&
                  event->end_ns >= event->start_ns && event->end_ns < INT64_MAX / 2;
    profile->unusable += !usable && kind != GW_EVENT_WAIT;
    return usable;
}

static uint16_t name_of(reader *self, uint8_t device, int64_t id)
{
    __typeof__(*self->names) *slot = &self->names[((uint64_t)id * 8 + device) % CACHED_NAMES];
    if (!slot->known || slot->id != id || slot->device != device) {
        gw_kernels *kernels = &self->export.profile->gpus[device].sweep.kernels;
        sqlite3_reset(self->string);
        sqlite3_bind_int64(self->string, 1, id);
        bool found = self->string && sqlite3_step(self->string) == SQLITE_ROW;
        slot->number = gw_kernel_number(kernels, found ? gw_text_or_empty(self->string, 0) : NULL);
        slot->known = true;
        slot->device = device;
        slot->id = id;
    }
    return slot->number;
}

static void read_kernels(reader *self)
{
    self->string = gw_select(&self->export, "StringIds", "value", "id = ?");
    sqlite3_stmt *row =
        gw_select(&self->export, "CUPTI_ACTIVITY_KIND_KERNEL",
                  WORK_COLUMNS " demangledName shortName gridX gridY gridZ graphNodeId", NULL);
    for (gw_trace_event event; gw_next_row(&self->export, row);) {
        bool in_graph = sqlite3_column_int64(row, OWN + 5);
        if (!begin_event(self, row, in_graph ? GW_EVENT_GRAPH_KERNEL : GW_EVENT_KERNEL, &event))
            continue;
        int64_t name = gw_integer_or(row, OWN, -1);
        event.name = name_of(self, event.device, name < 0 ? gw_integer_or(row, OWN + 1, -1) : name);
        event.size = 1;
        for (int axis = 0; axis < 3; axis++)
            event.size *= (uint64_t)sqlite3_column_int64(row, OWN + 2 + axis);
        gw_profile_add(self->export.profile, event, NULL);
    }
    sqlite3_finalize(self->string);
}

static void read_plain(reader *self, const char *table, gw_event_kind kind)
{
    sqlite3_stmt *row = gw_select(&self->export, table, WORK_COLUMNS, NULL);
    for (gw_trace_event event; gw_next_row(&self->export, row);)
        if (begin_event(self, row, kind, &event))
            gw_profile_add(self->export.profile, event, NULL);
}

static void read_copies(reader *self)
{
    sqlite3_stmt *row = gw_select(&self->export, "CUPTI_ACTIVITY_KIND_MEMCPY",
                                  WORK_COLUMNS " bytes copyKind srcKind dstKind", NULL);
    for (gw_trace_event event; gw_next_row(&self->export, row);) {
        if (!begin_event(self, row, GW_EVENT_COPY, &event) ||
            !gw_direction_of((unsigned)bounded(row, OWN + 1, UINT8_MAX), &event.direction))
            continue;
        event.size = (uint64_t)GW_MAX(sqlite3_column_int64(row, OWN), 0);
        /* One less than CUPTI's numbers: 0 is pageable and 1 pinned. */
        int64_t host_end =
            gw_integer_or(row, event.direction == GW_TO_HOST ? OWN + 3 : OWN + 2, -1);
        event.memory = host_end == 0 ? GW_PAGEABLE : host_end == 1 ? GW_PINNED : GW_MEMORY_UNKNOWN;
        gw_profile_add(self->export.profile, event, NULL);
    }
}

static void read_waits(reader *self)
{
    sqlite3_stmt *row = gw_select(&self->export, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                                  WORK_COLUMNS " syncType", NULL);
    for (gw_trace_event event; gw_next_row(&self->export, row);)
        if (device_number(gw_integer_or(row, DEVICE, -1)) != NO_GPU &&
            begin_event(self, row, GW_EVENT_WAIT, &event) &&
            gw_is_host_wait((unsigned)bounded(row, OWN, UINT8_MAX),
                            (uint64_t)(event.end_ns - event.start_ns)))
            gw_profile_add(self->export.profile, event, NULL);
}

/* For an export without those records, the calls that would have made them. */
static void read_wait_calls(reader *self)
{
    static const char table[] = "CUPTI_ACTIVITY_KIND_RUNTIME";
    if (self->export.profile->has_waits || !gw_has_table(&self->export, "StringIds") ||
        sqlite3_table_column_metadata(self->export.db, NULL, table, "nameId", NULL, NULL, NULL,
                                      NULL, NULL) != SQLITE_OK)
        return;
    sqlite3_stmt *row =
        gw_select(&self->export, table, "start end",
                  "nameId IN (SELECT id FROM StringIds WHERE value GLOB 'cu*Synchronize*')");
    while (gw_next_row(&self->export, row))
        gw_profile_add(self->export.profile,
                       (gw_trace_event){.kind = GW_EVENT_WAIT_CALL,
                                        .start_ns = gw_integer_or(row, START, INT64_MIN),
                                        .end_ns = gw_integer_or(row, END, INT64_MIN)},
                       NULL);
}

/* A GPU has one CUDA ordinal only if its processes agree on it. */
static void settle_ordinals(reader *self)
{
    gw_profile *profile = self->export.profile;
    bool disputed[GW_PROFILE_GPUS] = {0};
    for (const mapping *one = self->mappings; one < self->mappings + self->mapping_count; one++)
        if (one->device != NO_GPU && one->ordinal < GW_PROFILE_GPUS)
            profile->gpus[one->device].ordinal = (gw_ordinal){true, (int)one->ordinal};
    for (size_t i = 0; i < profile->process_count; i++)
        profile->gpus[profile->processes[i].device].ordinal = profile->processes[i].traced.ordinal;
    for (size_t a = 0; a < GW_PROFILE_GPUS; a++)
        for (size_t b = 0; b < GW_PROFILE_GPUS; b++)
            disputed[a] |= a != b && profile->gpus[b].ordinal.known &&
                           profile->gpus[a].ordinal.value == profile->gpus[b].ordinal.value;
    for (size_t a = 0; a < GW_PROFILE_GPUS; a++)
        profile->gpus[a].ordinal.known &= !disputed[a];
}

static void read_session(reader *self, gw_timeline *timeline)
{
    gw_export *export = &self->export;
    sqlite3_stmt *row = gw_select(export, "PROCESSES", "pid name", NULL);
    while (gw_next_row(export, row))
        for (size_t i = 0; i < export->profile->process_count; i++)
            if (export->profile->processes[i].traced.pid == gw_integer_or(row, 0, -1))
                GW_COPY(export->profile->processes[i].command, gw_text_or_empty(row, 1));
    row = gw_select(export, "ANALYSIS_DETAILS", "duration", NULL);
    while (gw_next_row(export, row))
        export->profile->session_ns = gw_integer_or(row, 0, 0);
    row = gw_select(export, "TARGET_INFO_SYSTEM_ENV", "name value", NULL);
    while (gw_next_row(export, row))
        if (strcmp(gw_text_or_empty(row, 0), "Hostname") == 0)
            GW_COPY(timeline->host, gw_text_or_empty(row, 1));
}

static bool is_export(gw_export *export)
{
    static const char *const signs[] = {"CUPTI_ACTIVITY_KIND_KERNEL",
                                        "CUPTI_ACTIVITY_KIND_MEMCPY",
                                        "ANALYSIS_DETAILS",
                                        "TARGET_INFO_GPU",
                                        "GPU_METRICS",
                                        "GENERIC_EVENTS"};
    /* nvprof's databases have the first two as well, with other meanings. */
    for (size_t i = 0; i < GW_COUNT(signs); i++)
        if (gw_has_table(export, signs[i]))
            return !gw_has_table(export, "StringTable");
    return false;
}

/* SQLite itself reads a last page that was cut as if it ended in zeros. */
static bool is_cut(gw_export *export, const char *path)
{
    struct stat status;
    int64_t page_bytes = 0;
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(export->db, "PRAGMA page_size", -1, &row, NULL);
    while (gw_next_row(export, row))
        page_bytes = sqlite3_column_int64(row, 0);
    return page_bytes > 0 && stat(path, &status) == 0 && status.st_size % page_bytes;
}

static void read_tables(reader *self, gw_timeline *timeline)
{
    read_gpus(self, "TARGET_INFO_GPU");
    read_gpus(self, "TARGET_INFO_CUDA_GPU");
    add_mappings(self, "TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId");
    read_kernels(self);
    /* Unless asked for their nodes, nsys traces CUDA graphs whole. */
    read_plain(self, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", GW_EVENT_GRAPH);
    read_plain(self, "CUPTI_ACTIVITY_KIND_MEMSET", GW_EVENT_MEMSET);
    read_copies(self);
    read_waits(self);
    read_wait_calls(self);
    gw_nsys_read_metrics(&self->export, timeline);
    settle_ordinals(self);
    read_session(self, timeline);
}

static bool read_export(reader *self, const char *path, gw_timeline *timeline, gw_error *error)
{
    gw_export *export = &self->export;
    const gw_profile *profile = export->profile;
    sqlite3_exec(export->db, "PRAGMA trusted_schema=OFF", NULL, NULL, NULL);
    bool known = is_export(export);
    if (is_cut(export, path))
        GW_COPY(export->damage, "it is cut off");
    if (known && !export->damage[0])
        read_tables(self, timeline);
    if (export->damage[0])
        return gw_fail(error,
                       "%s is a damaged SQLite file: %s. If it came from `nsys export`, export "
                       "it again",
                       profile->name, export->damage);
    if (!known)
        return gw_fail(error,
                       "%s is an SQLite database, but not a recording from `gpuwhy run -o` or an "
                       "export from Nsight Systems",
                       profile->name);
    if (!profile->work.known && !profile->readings.known)
        return gw_fail(error, "%s is from Nsight Systems, but %s", profile->name,
                       profile->unusable ? "none of its events has a GPU and a proper time"
                                         : "holds no kernels, copies or GPU metrics. If the job "
                                           "uses a GPU, profile it with `nsys profile -t cuda`");
    return true;
}

bool gw_nsys_read(const char *path, gw_profile *profile, gw_timeline *timeline, gw_error *error)
{
    reader *self = calloc(1, sizeof *self);
    if (!self)
        return gw_fail(error, "out of memory");
    self->export.profile = profile;
    /* Without `immutable`, even a reader may leave -shm and -wal files beside the input. */
    char *uri = gw_sqlite_uri(path, "immutable=1");
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    bool read =
        uri && sqlite3_open_v2(uri, &self->export.db, flags, NULL) == SQLITE_OK
            ? read_export(self, path, timeline, error)
            : gw_fail(error, "cannot open %s: %s", profile->name, sqlite3_errmsg(self->export.db));
    sqlite3_close(self->export.db);
    sqlite3_free(uri);
    free(self);
    return read;
}

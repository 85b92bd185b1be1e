/* Later versions of a record add fields at its end, so the oldest that has what is needed reads
 * them all. The simulated CUPTI hands out the newest, which puts that to the test. */
#include "records.h"

#include "collector.h"

enum {
    CONTEXTS = 256
};

/* A wait names its context but not its GPU. */
static struct {
    uint32_t id;
    bool known;
    uint8_t device;
} contexts[CONTEXTS];

static void add_work(gw_trace_event event, uint64_t start_ns, uint64_t end_ns, uint32_t device,
                     uint32_t context, const char *name)
{
    if (device >= MAX_DEVICES) {
        collector_add_dropped(1);
        return;
    }
    event.device = (uint8_t)device;
    contexts[context % CONTEXTS].known = true;
    contexts[context % CONTEXTS].id = context;
    contexts[context % CONTEXTS].device = event.device;
    if (start_ns && end_ns >= start_ns && end_ns <= INT64_MAX) {
        event.start_ns = (int64_t)start_ns;
        event.end_ns = (int64_t)end_ns;
    }
    collector_add(event, name);
}

static void read_kernel(const CUpti_ActivityKernel5 *kernel)
{
    gw_trace_event event = {
        .kind = kernel->graphId ? GW_EVENT_GRAPH_KERNEL : GW_EVENT_KERNEL,
        .size = (uint64_t)kernel->gridX * (uint64_t)kernel->gridY * (uint64_t)kernel->gridZ,
    };
    add_work(event, kernel->start, kernel->end, kernel->deviceId, kernel->contextId, kernel->name);
}

static void read_copy(const CUpti_ActivityMemcpy *copy)
{
    gw_trace_event event = {.kind = GW_EVENT_COPY, .size = copy->bytes};
    if (!gw_direction_of(copy->copyKind, &event.direction))
        return;
    uint8_t host_end = event.direction == GW_TO_HOST ? copy->dstKind : copy->srcKind;
    event.memory = host_end == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? GW_PAGEABLE
                   : host_end == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ? GW_PINNED
                                                                   : GW_MEMORY_UNKNOWN;
    add_work(event, copy->start, copy->end, copy->deviceId, copy->contextId, NULL);
}

static void read_peer_copy(const CUpti_ActivityMemcpyPtoP *copy)
{
    gw_trace_event event = {.kind = GW_EVENT_COPY, .direction = GW_TO_PEER, .size = copy->bytes};
    add_work(event, copy->start, copy->end, copy->deviceId, copy->contextId, NULL);
}

static void read_memset(const CUpti_ActivityMemset *set)
{
    gw_trace_event event = {.kind = GW_EVENT_MEMSET, .size = set->bytes};
    add_work(event, set->start, set->end, set->deviceId, set->contextId, NULL);
}

static void read_wait(const CUpti_ActivitySynchronization *wait)
{
    size_t slot = wait->contextId % CONTEXTS;
    if (!contexts[slot].known || contexts[slot].id != wait->contextId || !wait->start ||
        wait->end < wait->start || !gw_is_host_wait(wait->type, wait->end - wait->start))
        return;
    gw_trace_event event = {.kind = GW_EVENT_WAIT, .size = wait->end - wait->start};
    add_work(event, wait->end, wait->end, contexts[slot].device, wait->contextId, NULL);
}

void records_read(const cupti_library *cupti, uint8_t *buffer, size_t size)
{
    CUpti_Activity *record = NULL;
    while (size && cupti->cuptiActivityGetNextRecord(buffer, size, &record) == CUPTI_SUCCESS) {
        const void *body = record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            read_kernel(body);
        else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            read_copy(body);
        else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
            read_peer_copy(body);
        else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
            read_memset(body);
        else if (record->kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION)
            read_wait(body);
    }
}

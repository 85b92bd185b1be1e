/* CUPTI's activity API over the simulated libcuda, with the newest records that the headers have.
 * As in the real one: there is one subscriber, the last to register gets every buffer, a buffer is
 * kept until all its work has ended, and a flush in a forked child hangs. A clock of the client's
 * own shows in cuptiGetTimestamp only. */
#include "cuda/observe.h"

#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivitySynchronization2 wait_record;
#else
typedef CUpti_ActivityKernel5 kernel_record;
typedef CUpti_ActivityMemcpy3 copy_record;
typedef CUpti_ActivitySynchronization wait_record;
#endif

enum {
    MAX_BUFFERS = 256,
    STREAM = 7,
};

typedef struct {
    uint8_t *data;
    size_t size, used;
    uint64_t ends_ns; /* when the last of its work does */
} activity_buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static activity_buffer buffers[MAX_BUFFERS]; /* oldest first; the last is being filled */
static size_t buffer_count;
static atomic_size_t dropped_records;
static atomic_bool subscribed, enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint64_t (*_Atomic client_clock)(void);
static pid_t owner;
static uint64_t realtime_lead_ns;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

__attribute__((constructor)) static void set_clock(void)
{
    realtime_lead_ns = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
}

static uint64_t now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC) + realtime_lead_ns;
}

static size_t size_of(const CUpti_Activity *record)
{
    return record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? sizeof(kernel_record)
           : record->kind == CUPTI_ACTIVITY_KIND_MEMCPY          ? sizeof(copy_record)
                                                                 : sizeof(wait_record);
}

static void blank_unfinished(const activity_buffer *buffer, uint64_t at_ns)
{
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer->data, buffer->used, &record) == CUPTI_SUCCESS) {
        kernel_record *kernel = (void *)record;
        copy_record *copy = (void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end > at_ns)
            kernel->end = 0;
        else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY && copy->end > at_ns)
            copy->end = 0;
    }
}

static void deliver(bool only_full, bool forced)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        activity_buffer first = buffers[0];
        uint64_t at_ns = now_ns();
        bool ready = buffer_count > (only_full ? 1U : 0U) && (forced || first.ends_ns <= at_ns);
        if (ready)
            memmove(buffers, buffers + 1, --buffer_count * sizeof *buffers);
        pthread_mutex_unlock(&lock);
        if (!ready)
            return;
        if (first.ends_ns > at_ns)
            blank_unfinished(&first, at_ns);
        complete(NULL, 0, first.data, first.size, first.used);
    }
}

static void append(const void *record, uint64_t end_ns)
{
    const CUpti_Activity *head = record;
    size_t size = size_of(head), max_records;
    if (!enabled[head->kind] || !request)
        return;
    pthread_mutex_lock(&lock);
    activity_buffer *last = buffer_count ? &buffers[buffer_count - 1] : NULL;
    bool full = !last || last->used + size > last->size;
    if (full && buffer_count < MAX_BUFFERS) {
        last = &buffers[buffer_count];
        *last = (activity_buffer){0};
        request(&last->data, &last->size, &max_records);
        buffer_count += last->data != NULL;
    }
    if (last && last->data && last->used + size <= last->size) {
        memcpy(last->data + last->used, record, size);
        last->used += size;
        last->ends_ns = end_ns > last->ends_ns ? end_ns : last->ends_ns;
    } else {
        dropped_records++;
    }
    pthread_mutex_unlock(&lock);
    if (full)
        deliver(true, false);
}

/* What all the records have in common. */
#define TIMES(activity)                                                                            \
    .start = (activity)->start_ns + realtime_lead_ns,                                              \
    .end = (activity)->end_ns + realtime_lead_ns, .contextId = (uint32_t)(activity)->ordinal + 1,  \
    .streamId = STREAM

static void record_kernel(const struct sim_activity *activity)
{
    kernel_record record = {
        .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        TIMES(activity),
        .deviceId = (uint32_t)activity->ordinal,
        .gridX = (int32_t)activity->grid[0],
        .gridY = (int32_t)activity->grid[1],
        .gridZ = (int32_t)activity->grid[2],
        .blockX = (int32_t)activity->block[0],
        .blockY = (int32_t)activity->block[1],
        .blockZ = (int32_t)activity->block[2],
        .name = activity->name,
    };
    append(&record, record.end);
}

static void record_copy(const struct sim_activity *activity, CUpti_ActivityMemcpyKind direction)
{
    uint8_t device = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    uint8_t host =
        activity->pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    copy_record record = {
        .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
        TIMES(activity),
        .deviceId = (uint32_t)activity->ordinal,
        .copyKind = (uint8_t)direction,
        .srcKind = direction == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? host : device,
        .dstKind = direction == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? host : device,
        .bytes = activity->bytes,
    };
    append(&record, record.end);
}

static void record_wait(const struct sim_activity *activity, CUpti_ActivitySynchronizationType type)
{
    wait_record record = {
        .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, TIMES(activity), .type = type};
    append(&record, record.end);
}

static void observe(const struct sim_activity *activity)
{
    if (activity->kind == SIM_KERNEL)
        record_kernel(activity);
    else if (activity->kind == SIM_COPY_TO_DEVICE)
        record_copy(activity, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
    else if (activity->kind == SIM_COPY_TO_HOST)
        record_copy(activity, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
    else if (activity->kind == SIM_COPY_ON_DEVICE)
        record_copy(activity, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
    else if (activity->kind == SIM_STREAM_SYNC)
        record_wait(activity, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE);
    else if (activity->kind == SIM_CONTEXT_SYNC)
        record_wait(activity, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE);
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = client_clock ? client_clock() : now_ns();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(uint64_t (*funcTimestamp)(void))
{
    client_clock = funcTimestamp;
    return funcTimestamp ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    (void)callback, (void)userdata;
    if (atomic_exchange(&subscribed, true))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *subscriber = (void *)&subscribed;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    return subscriber && atomic_exchange(&subscribed, false) ? CUPTI_SUCCESS
                                                             : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    (void)attr;
    return valueSize && value ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    if (!funcBufferRequested || !funcBufferCompleted)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    owner = getpid();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, "cuSimObserve") : NULL;
    if (!symbol)
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    __typeof__(cuSimObserve) *observe_driver;
    memcpy((void *)&observe_driver, (const void *)&symbol, sizeof symbol);
    observe_driver(observe);
    enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    if (kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    if (!complete)
        return CUPTI_ERROR_INVALID_OPERATION;
    while (owner != getpid())
        pause();
    deliver(false, flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    size_t at = *record ? (size_t)((uint8_t *)*record - buffer) + size_of(*record) : 0;
    if (at >= validBufferSizeBytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (void *)(buffer + at);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = atomic_exchange(&dropped_records, 0);
    return CUPTI_SUCCESS;
}

/* The library that the driver loads into the job at cuInit. It asks CUPTI for activity records
 * only, so none of its code runs in a launch, and it prints nothing. */
#include "collector.h"
#include "post.h"
#include "profilers.h"
#include "records.h"

#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const double ROUND_S = 0.25, FIRST_ROUNDS_S = 0.02;
/* The most that a stopped gpuwhy or a stuck CUPTI can delay the job's start, and its exit or
 * its profiler. */
static const double POST_WAIT_S = 0.5, EXIT_WAIT_S = 3;
/* From one round to the next, no clock drifts this far from the system's. */
static const double CLOCK_JUMP_S = 1;
static const unsigned MOST_ROUNDS_BETWEEN_TRIES = 32;
/* CUPTI keeps a buffer until all its work has ended, which on a busy GPU is not before it is full.
 * So buffers are sized to last about a round: larger ones would be lost with a killed job. */
static const size_t SMALLEST_BUFFER = 16 << 10, LARGEST_BUFFER = 2 << 20;
/* CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, which headers before CUDA 12.3 lack. */
static const int PER_THREAD_BUFFERS = 9;

static const CUpti_ActivityKind KINDS[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,           CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
};

static cupti_library cupti;
static void *driver;
static pid_t traced_pid;
static pthread_mutex_t collector_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t stopping, finished;
static atomic_bool profiler_waits;
static atomic_bool had_buffers; /* since the last round */

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    static _Atomic double last_s;
    static atomic_size_t last_size;
    double now_s = gw_now_s(), lasted_s = now_s - atomic_exchange(&last_s, now_s);
    size_t wanted = lasted_s < ROUND_S / 4   ? last_size * 2
                    : lasted_s > ROUND_S * 2 ? last_size / 4
                                             : last_size;
    last_size = wanted = GW_MIN(GW_MAX(wanted, SMALLEST_BUFFER), LARGEST_BUFFER);
    *buffer = malloc(wanted);
    *size = *buffer ? wanted : 0;
    *max_records = 0;
    had_buffers = true;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t valid_size)
{
    (void)size;
    /* A forked child has the parent's records, and maybe its lock. */
    if (getpid() == traced_pid) {
        size_t dropped = 0;
        cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
        pthread_mutex_lock(&collector_lock);
        collector_add_dropped(dropped);
        records_read(&cupti, buffer, valid_size);
        pthread_mutex_unlock(&collector_lock);
        had_buffers = true;
    }
    free(buffer);
}

/* False until cuInit has returned. None of these calls makes a context. */
static bool name_devices(void)
{
    CUresult (*get_count)(int *), (*get_uuid)(CUuuid *, CUdevice);
    CUresult (*get_attribute)(int *, CUdevice_attribute, CUdevice);
    int count;
    /* Only the second version tells MIG instances apart. */
    if (!gw_resolve(driver, "cuDeviceGetCount", &get_count) ||
        !gw_resolve(driver, "cuDeviceGetAttribute", &get_attribute) ||
        !(gw_resolve(driver, "cuDeviceGetUuid_v2", &get_uuid) ||
          gw_resolve(driver, "cuDeviceGetUuid", &get_uuid)) ||
        get_count(&count) != CUDA_SUCCESS)
        return false;
    for (int ordinal = 0; ordinal < GW_MIN(count, MAX_DEVICES); ordinal++) {
        CUuuid uuid;
        int sm_count = 0;
        if (get_uuid(&uuid, ordinal) != CUDA_SUCCESS)
            continue;
        get_attribute(&sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal);
        pthread_mutex_lock(&collector_lock);
        collector_name_device(ordinal, (const uint8_t *)uuid.bytes, sm_count);
        pthread_mutex_unlock(&collector_lock);
    }
    return true;
}

static void CUPTIAPI ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *details)
{
    (void)data, (void)domain, (void)id, (void)details;
}

/* CUPTI has one place for a subscriber, and profilers claim it before they start. Holding it would
 * make a later one fail, so it is only tried. */
static CUptiResult try_subscribing(void)
{
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = cupti.cuptiSubscribe(&subscriber, ignore, NULL);
    if (result == CUPTI_SUCCESS)
        cupti.cuptiUnsubscribe(subscriber);
    return result;
}

static void send_sums(bool all, double deadline_s)
{
    uint64_t cupti_ns = 0;
    static int64_t clock_ns;
    /* Measured once: a profiler that takes over may change CUPTI's clock. */
    if (!clock_ns && cupti.cuptiGetTimestamp(&cupti_ns) == CUPTI_SUCCESS)
        clock_ns = (int64_t)(gw_now_s() * 1e9) - (int64_t)cupti_ns;
    pthread_mutex_lock(&collector_lock);
    collector_send(all, clock_ns, deadline_s);
    pthread_mutex_unlock(&collector_lock);
}

/* sem_clockwait is newer than glibc 2.28. A step of the clock changes only one wait. */
static bool await(sem_t *semaphore, double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t ns = until.tv_nsec + (int64_t)(seconds * 1e9);
    until = (struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000};
    while (sem_timedwait(semaphore, &until) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* torch.profiler makes CUPTI count processor cycles. By itself it follows one of these clocks. */
static bool clock_was_changed(void)
{
    static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC};
    static double last_lead_s[GW_COUNT(clocks)];
    static bool known;
    uint64_t cupti_ns;
    if (cupti.cuptiGetTimestamp(&cupti_ns) != CUPTI_SUCCESS)
        return false;
    bool changed = known;
    for (size_t i = 0; i < GW_COUNT(clocks); i++) {
        struct timespec now;
        clock_gettime(clocks[i], &now);
        double lead_s = ((double)cupti_ns - (double)now.tv_nsec) / 1e9 - (double)now.tv_sec;
        changed &= fabs(lead_s - last_lead_s[i]) > CLOCK_JUMP_S;
        last_lead_s[i] = lead_s;
    }
    known = true;
    return changed;
}

/* For a profiler that profilers_watch() cannot see. Buffers stop coming when the job is idle, or
 * when they go to somebody else. A try can collide with a profiler's start, so they thin out. */
static bool was_taken_over(bool last)
{
    static unsigned quiet;
    quiet = atomic_exchange(&had_buffers, false) ? 0 : quiet + 1;
    bool due = last || (quiet & (quiet - 1)) == 0 || quiet % MOST_ROUNDS_BETWEEN_TRIES == 0;
    return clock_was_changed() ||
           (quiet && due && try_subscribing() == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
}

static void switch_off(void)
{
    for (size_t i = 0; i < GW_COUNT(KINDS); i++)
        cupti.cuptiActivityDisable(KINDS[i]);
    if (cupti.enable_all_sync_records)
        cupti.enable_all_sync_records(1);
}

/* False if a profiler has taken CUPTI unannounced. */
static bool flush_in_rounds(void)
{
    bool named = false, last = false;
    for (int round = 0; !last; round++) {
        last = await(&stopping, named || round > 100 ? ROUND_S : FIRST_ROUNDS_S);
        named = named || name_devices();
        if (!named && !last)
            continue;
        if (named && was_taken_over(last))
            return false;
        /* With gpuwhy gone, a job that lives on should not pay for tracing. */
        last |= post_is_closed();
        if (last && (profiler_waits || post_is_closed()))
            switch_off();
        if (named)
            cupti.cuptiActivityFlushAll(last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
        send_sums(false, 0);
    }
    return true;
}

static void *trace_until_stopped(void *unused)
{
    pthread_setname_np(pthread_self(), "gpuwhy-trace");
    send_sums(false, 0);
    bool taken = !flush_in_rounds();
    if (taken) {
        /* Profilers want the other kinds too, and switch them off when they are done. */
        cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
        cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY2);
    }
    double deadline_s = gw_now_s() + POST_WAIT_S;
    if (taken || profiler_waits)
        post_text(GW_WIRE_ASIDE,
                  "another profiler took over CUPTI, so the trace covers only the time before that",
                  deadline_s);
    send_sums(true, deadline_s);
    post_text(GW_WIRE_ENDED, "", deadline_s);
    sem_post(&finished);
    return unused;
}

/* The last flush is left to our thread, because exit() may have been called from a signal handler
 * that interrupted CUPTI. In a forked child, flushing would hang. */
static void stop(void)
{
    if (getpid() != traced_pid)
        return;
    int saved_errno = errno;
    sem_post(&stopping);
    await(&finished, EXIT_WAIT_S);
    sem_post(&finished); /* so that nobody waits again */
    errno = saved_errno;
}

static void make_way(void)
{
    profiler_waits = true;
    stop();
}

static bool check(CUptiResult result, gw_error *error)
{
    const char *text = "an unknown error";
    if (result == CUPTI_SUCCESS)
        return true;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return gw_fail(error, "another profiler holds CUPTI");
    cupti.cuptiGetResultString(result, &text);
    return gw_fail(error, "%s fails with %s", cupti.path, text);
}

static bool start_thread(gw_error *error)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, trace_until_stopped, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        return gw_fail(error, "no thread could be started");
    pthread_detach(thread);
    return true;
}

static bool start(gw_error *error)
{
    CUresult (*get_version)(int *);
    int version = 0;
    driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return gw_fail(error, "libcuda.so.1 is not loaded");
    if (gw_resolve(driver, "cuDriverGetVersion", &get_version))
        get_version(&version);
    if (!cupti_open(&cupti, version / 1000, error) || !check(try_subscribing(), error))
        return false;
    if (!collector_init() || sem_init(&stopping, 0, 0) || sem_init(&finished, 0, 0))
        return gw_fail(error, "out of memory");
    /* One thread's buffer could be withheld for long, and its kernels would look like gaps. */
    cupti.cuptiActivitySetAttribute(PER_THREAD_BUFFERS, &(size_t){1}, &(uint8_t){0});
    if (!check(cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer), error) ||
        !check(cupti.cuptiActivityEnable(KINDS[0]), error))
        return false;
    for (size_t i = 1; i < GW_COUNT(KINDS); i++)
        cupti.cuptiActivityEnable(KINDS[i]);
    /* A loop that polls a stream would otherwise leave a record on each turn. */
    if (cupti.enable_all_sync_records)
        cupti.enable_all_sync_records(0);
    clock_was_changed();
    if (start_thread(error))
        return true;
    switch_off();
    return false;
}

int InitializeInjection(void);

__attribute__((visibility("default"))) int InitializeInjection(void)
{
    static atomic_flag entered = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&entered) || !post_init())
        return 1;
    int saved_errno = errno;
    gw_error error;
    traced_pid = getpid();
    if (start(&error)) {
        post_text(GW_WIRE_STARTED, cupti.path, gw_now_s() + POST_WAIT_S);
        atexit(stop);
        profilers_watch(cupti.handle, make_way);
    } else {
        post_text(GW_WIRE_ASIDE, error.text, gw_now_s() + POST_WAIT_S);
    }
    dlerror(); /* the job must not find ours */
    errno = saved_errno;
    return 1;
}

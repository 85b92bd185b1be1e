#include "node/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

static struct sim_state *attached;

static void *map_file(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status;
    void *memory = MAP_FAILED;
    if (fstat(fd, &status) == 0 && status.st_size == sizeof(struct sim_state))
        memory = mmap(NULL, sizeof(struct sim_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static void *map_segment(const char *id)
{
    void *memory = shmat((int)strtol(id, NULL, 10), NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

static void attach_once(void)
{
    const char *path = getenv(SIM_STATE_VARIABLE);
    const char *id = getenv(SIM_SEGMENT_VARIABLE);
    struct sim_state *state = NULL;
    if (path && *path)
        state = map_file(path);
    else if (id && *id)
        state = map_segment(id);
    if (state && state->magic == SIM_MAGIC)
        attached = state;
}

struct sim_state *sim_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach_once);
    return attached;
}

static bool is_alive(struct sim_client *client)
{
    int status = pthread_mutex_trylock(&client->alive);
    if (status == EBUSY)
        return true;
    if (status == EOWNERDEAD)
        pthread_mutex_consistent(&client->alive);
    pthread_mutex_unlock(&client->alive);
    return false;
}

void sim_lock(struct sim_state *state)
{
    if (pthread_mutex_lock(&state->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&state->lock);
    for (unsigned i = 0; i < state->client_end; i++) {
        if (!state->clients[i].in_use || is_alive(&state->clients[i]))
            continue;
        for (unsigned c = 0; c < state->context_end; c++)
            if (state->contexts[c].client == i)
                state->contexts[c].in_use = false;
        state->clients[i].in_use = false;
    }
}

void sim_unlock(struct sim_state *state)
{
    pthread_mutex_unlock(&state->lock);
}

void sim_hold_driver(struct sim_state *state, unsigned length_us)
{
    if (pthread_mutex_lock(&state->driver_lock) == EOWNERDEAD)
        pthread_mutex_consistent(&state->driver_lock);
    uint64_t end_ns = length_us ? sim_clock_ns(CLOCK_THREAD_CPUTIME_ID) + length_us * 1000ULL : 0;
    while (end_ns && sim_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
    pthread_mutex_unlock(&state->driver_lock);
}

uint64_t sim_age_ns(const struct sim_state *state)
{
    return sim_clock_ns(CLOCK_MONOTONIC) - state->start_ns;
}

/* A handled signal does not cut it short, as it would not a call into the real driver. */
void sim_sleep(double seconds)
{
    if (seconds <= 0)
        return;
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * SIM_NS_PER_S);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool sim_is_lost(const struct sim_state *state, const struct sim_gpu *gpu)
{
    double since_s = (double)sim_age_ns(state) / SIM_NS_PER_S - gpu->lost_after_s;
    return since_s >= 0 && since_s < gpu->lost_for_s;
}

unsigned sim_accessible(const struct sim_node *node, const struct sim_gpu *gpus[SIM_MAX_GPUS])
{
    unsigned count = 0;
    for (unsigned i = 0; i < node->gpu_count; i++) {
        const struct sim_gpu *gpu = &node->gpus[i];
        if (gpu->accessible && (!gpu->device_file[0] || access(gpu->device_file, R_OK) == 0))
            gpus[count++] = gpu;
    }
    return count;
}

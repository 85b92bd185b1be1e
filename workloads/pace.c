/* Keeps work to the clock, so that a busy host shifts it without changing its share. */
#include "gpu.h"

#include <errno.h>
#include <time.h>

#define TURN_S 0.025 /* several turns fit the shortest window that a driver averages over */
#define TURNS_PER_WAIT 16
#define LONGEST_CATCH_UP_S 0.5
#define CPU_TURN_S 0.1
#define ALLOCATION_UNIT_BYTES ((size_t)2 << 20) /* a real driver rounds up to this */

double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void sleep_until(double time_s)
{
    struct timespec until = {.tv_sec = (time_t)time_s};
    until.tv_nsec = (long)((time_s - (double)until.tv_sec) * 1e9);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

void sleep_for(double seconds)
{
    sleep_until(now_s() + seconds);
}

void compute_on_cpu(double seconds, double util_percent)
{
    double end_s = now_s() + seconds;
    while (now_s() < end_s) {
        double turn_s = now_s(), rest_s = turn_s + CPU_TURN_S * util_percent / 100;
        while (now_s() < rest_s)
            for (volatile unsigned i = 0; i < 10000; i++)
                continue;
        if (util_percent < 100)
            sleep_until(turn_s + CPU_TURN_S < end_s ? turn_s + CPU_TURN_S : end_s);
    }
}

static double thread_cpu_s(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

void burn_cpu(double seconds)
{
    if (seconds <= 0)
        return;
    /* The thread's clock costs a system call, so the wall clock times the stretches between. */
    double end_s = thread_cpu_s() + seconds, left_s = seconds;
    while (left_s > 0) {
        double until_s = now_s() + left_s;
        while (now_s() < until_s)
            continue;
        left_s = end_s - thread_cpu_s();
    }
}

/* SplitMix64 */
double random_share(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

double vary(uint64_t *state, double value, double percent)
{
    return value * (1 + (2 * random_share(state) - 1) * percent / 100);
}

void work(struct gpu *gpus, int count, struct stretch stretch)
{
    double start_s = now_s(), end_s = start_s + stretch.seconds, due_s = start_s;
    size_t allocated_bytes = 0;
    for (unsigned turn = 1; due_s < end_s - TURN_S / 2 && now_s() < end_s; turn++) {
        due_s += TURN_S;
        size_t owed_bytes = (size_t)((due_s - start_s) * stretch.bytes_per_s) - allocated_bytes;
        owed_bytes -= owed_bytes % ALLOCATION_UNIT_BYTES;
        allocated_bytes += owed_bytes;
        for (int i = 0; i < count; i++) {
            gpu_allocate(&gpus[i], owed_bytes);
            gpu_launch(&gpus[i], TRAINING, 100, TURN_S * stretch.util_percent / 100);
        }
        /* On a shared GPU the queue would otherwise grow, and the job would overrun. */
        for (int i = 0; turn % TURNS_PER_WAIT == 0 && i < count; i++)
            gpu_wait(&gpus[i]);
        if (now_s() > due_s + LONGEST_CATCH_UP_S)
            due_s = now_s();
        sleep_until(due_s);
    }
    for (int i = 0; i < count; i++)
        gpu_wait(&gpus[i]);
    sleep_until(end_s);
}

/* Leaks, what only looks like one, and running out. */
#include "scene.h"

#include <math.h>
#include <signal.h>
#include <string.h>

/* From a MiB, b MiB more every c seconds. */
static moment leaking(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){95, fmin(s->a + s->b * floor(at_s / s->c), CAPACITY_MIB), 0};
}

/* Rises to 20 GiB over a seconds, in a line or (with b) ever more slowly. */
static moment warming(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    double done = s->b > 0 ? 1 - exp(-3 * at_s / s->a) : fmin(at_s / s->a, 1);
    return (moment){95, 500 + round(20000 * done), 0};
}

static moment sawtooth(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){95, 10000 + round(s->b * fmod(at_s, s->a) / s->a), 0};
}

static moment loading(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){at_s > s->a ? 95 : 0, 500 + 1000 * fmin(at_s, s->a), 0};
}

static moment still(const scene *s, size_t gpu, double at_s)
{
    (void)gpu, (void)at_s;
    return (moment){s->a, s->b * CAPACITY_MIB, 0};
}

static void leaks_are_found_with_rate_and_time_to_full(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        double seconds = exp(random_between(log(12), log(3000)));
        double turn_s = seconds / random_between(12, 100);
        double rate = random_between(3000, 25000) / seconds;
        scene job = {leaking,
                     2000,
                     rate * turn_s,
                     turn_s,
                     .seconds = seconds,
                     .interval_s = seconds > 60 ? 1 : 0.2};
        const gw_diagnosis *result = play(job);
        assert_string_equal(findings_of(result), "memory-growth:warning");
        double full_in_s = (CAPACITY_MIB - 2000) / rate - seconds;
        assert_float_equal(result->findings[0].rate_mib_per_s, rate, 0.15 * rate);
        assert_float_equal(result->findings[0].full_in_s, full_in_s, 0.3 * full_in_s);
    }
}

static void an_allocator_warming_up_is_no_leak(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        double seconds = exp(random_between(log(10), log(1000)));
        scene job = {warming, seconds * random_between(0.05, 0.8), i % 2, .seconds = seconds};
        assert_string_equal(findings_of(play(job)), "");
    }
}

static void memory_that_is_given_back_is_no_leak(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        scene job = {sawtooth, random_between(1, 25), random_between(100, 20000), .seconds = 60};
        assert_string_equal(findings_of(play(job)), "");
    }
}

static void loading_a_model_or_one_late_step_is_no_leak(void **state)
{
    (void)state;
    assert_null(strstr(findings_of(play((scene){loading, 18, .seconds = 20})), "memory-growth"));
    assert_string_equal(findings_of(play((scene){leaking, 8000, 6000, 50, .seconds = 60})), "");
}

static void a_leak_that_ends_in_failure_is_out_of_memory(void **state)
{
    (void)state;
    scene job = {leaking, 1000, 5000, 2, .seconds = 15, .ending.status = 1};
    assert_string_equal(findings_of(play(job)), "out-of-memory:error memory-growth:warning");
    job.ending.status = 0;
    assert_string_equal(findings_of(play(job)), "memory-growth:warning");
}

static void only_a_failure_near_capacity_is_out_of_memory(void **state)
{
    (void)state;
    assert_string_equal(
        findings_of(play((scene){still, 95, 0.97, .seconds = 12, .ending.status = 1})),
        "out-of-memory:error");
    assert_string_equal(
        findings_of(play((scene){still, 95, 0.5, .seconds = 12, .ending.status = 1})), "");
    const gw_ending told_to_stop[] = {
        {.signal = SIGTERM}, {.signal = SIGKILL}, {.status = 130}, {.status = 124}};
    for (size_t i = 0; i < GW_COUNT(told_to_stop); i++)
        assert_string_equal(
            findings_of(play((scene){still, 95, 0.97, .seconds = 12, .ending = told_to_stop[i]})),
            "");
}

static void a_reservation_proves_no_shortage(void **state)
{
    (void)state;
    scene job = {still, 95, 0.97, .seconds = 12, .ending.status = 1, .traits = GW_TRAIT_TENSORFLOW};
    const gw_diagnosis *result = play(job);
    assert_string_equal(findings_of(result), "");
    assert_true(is_unchecked(result, "out-of-memory"));
    assert_string_equal(
        findings_of(play((scene){still, 0, 0.95, .seconds = 12, .ending.status = 1})),
        "idle-holding-memory:warning");
}

/* Leaks a MiB a second, and takes b more for the share d of every c seconds. */
static moment leaking_in_turns(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){95, 2000 + round(s->a * at_s) + (fmod(at_s, s->c) < s->d * s->c ? s->b : 0), 0};
}

static void a_leak_shows_under_what_each_turn_gives_back(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        double seconds = random_between(14, 600), rate = i % 2 ? 20000 / seconds : 0;
        scene job = {leaking_in_turns,
                     rate,
                     random_between(1000, 12000),
                     seconds / random_between(10, 30),
                     random_between(0.1, 0.7),
                     .seconds = seconds};
        assert_string_equal(findings_of(play(job)), i % 2 ? "memory-growth:warning" : "");
    }
}

static moment interrupted_leak(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    double memory_mib = 2000 + 20 * fmod(at_s, 1000);
    if (s->a == 0) /* a spike */
        return (moment){95, memory_mib + (at_s > 300 && at_s < 310 ? 15000 : 0), 0};
    if (s->a == 1) /* brief releases */
        return (moment){95, fmod(at_s, 300) < 298 ? memory_mib : 1000, 0};
    if (s->a == 2) /* restarts */
        return fmod(at_s, 1000) < 980 ? (moment){95, memory_mib, 0} : (moment){0};
    return at_s < 700 ? (moment){95, memory_mib, 0} : (moment){0, 16000, 0};
}

static void a_leak_shows_through_spikes_releases_restarts_and_a_hang(void **state)
{
    (void)state;
    for (int shape = 0; shape < 4; shape++) {
        scene job = {interrupted_leak, shape, .seconds = shape == 2 ? 2900 : 990, .interval_s = 1};
        assert_non_null(strstr(findings_of(play(job)), "memory-growth"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_are_found_with_rate_and_time_to_full),
        cmocka_unit_test(an_allocator_warming_up_is_no_leak),
        cmocka_unit_test(memory_that_is_given_back_is_no_leak),
        cmocka_unit_test(loading_a_model_or_one_late_step_is_no_leak),
        cmocka_unit_test(a_leak_that_ends_in_failure_is_out_of_memory),
        cmocka_unit_test(only_a_failure_near_capacity_is_out_of_memory),
        cmocka_unit_test(a_reservation_proves_no_shortage),
        cmocka_unit_test(a_leak_shows_under_what_each_turn_gives_back),
        cmocka_unit_test(a_leak_shows_through_spikes_releases_restarts_and_a_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

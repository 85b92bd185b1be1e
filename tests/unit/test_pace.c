/* Findings about when and how hard the GPU worked. */
#include "scene.h"

#include <math.h>
#include <string.h>

/* a% for b seconds, then nothing for c. */
static moment swinging(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){fmod(at_s + s->d, s->b + s->c) < s->b ? s->a : 0, 8000, 0};
}

/* The same, seen through a driver that averages over the last second. */
static moment blurred(const scene *s, size_t gpu, double at_s)
{
    double sum = 0;
    for (int i = 0; i < 20; i++)
        sum += swinging(s, gpu, at_s + 100 * (s->b + s->c) - i * 0.05).util_pct;
    return (moment){sum / 20, 8000, 0};
}

/* Works at about a% from b to c seconds. With d, holds no memory outside that. */
static moment stretch(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    bool on = at_s > s->b && at_s <= s->c;
    return (moment){on ? s->a * random_between(0.9, 1) : 0, on || s->d == 0 ? 8000 : 0, 0};
}

static moment loads_then_works(const scene *s, size_t gpu, double at_s)
{
    (void)s, (void)gpu;
    return (moment){at_s > 2 && at_s < 2.5 ? 60 : at_s > 40 ? 95 : 0, 8000, 0};
}

static moment pauses_once(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){at_s > s->b && at_s <= s->c ? 0 : 95, 8000, 0};
}

/* GPU 0 works. The others hold a MiB, and a neighbour runs on them at b%. */
static moment one_of_many(const scene *s, size_t gpu, double at_s)
{
    (void)at_s;
    return gpu == 0 ? (moment){95, 30000, 0} : (moment){0, s->a, s->b};
}

static moment beside_neighbour(const scene *s, size_t gpu, double at_s)
{
    (void)gpu, (void)at_s;
    return (moment){s->a, s->c, s->b};
}

static void healthy_jobs_of_any_length_get_no_warning(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        double seconds = exp(random_between(log(10), log(2000)));
        scene job = {stretch,
                     random_between(65, 100),
                     seconds * random_between(0, 0.14),
                     seconds * random_between(0.88, 1),
                     i % 2,
                     .seconds = seconds,
                     .interval_s = seconds > 60 ? 1 : 0.2,
                     .is_log = i % 3 == 0};
        assert_null(strstr(findings_of(play(job)), "warning"));
    }
}

static void rare_checkpoints_are_no_stalls(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){swinging, 97, 60, 3, .seconds = 600})), "");
    assert_string_equal(findings_of(play((scene){pauses_once, 0, 5, 7, .seconds = 12})), "");
}

static void stalls_come_first_with_their_period_and_share(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++) {
        double period_s = random_between(2, 60), share = random_between(0.35, 0.8);
        scene job = {swinging,
                     random_between(30, 100),
                     period_s * (1 - share),
                     period_s * share,
                     random_between(0, period_s),
                     .seconds = period_s * random_between(6, 30)};
        const gw_diagnosis *result = play(job);
        assert_true(gw_starts_with(findings_of(result), "stalls:warning"));
        assert_float_equal(result->findings[0].period_s, period_s, 0.1 * period_s);
        assert_float_equal(result->findings[0].share, share, 0.1);
    }
}

static void ten_seconds_are_enough_for_stalls(void **state)
{
    (void)state;
    const double lengths_s[] = {0.5, 1, 1.5, 2};
    for (size_t i = 0; i < GW_COUNT(lengths_s); i++)
        assert_string_equal(
            findings_of(play((scene){swinging, 50, lengths_s[i], lengths_s[i], .seconds = 10})),
            "stalls:warning");
}

static void stalls_show_through_a_one_second_window(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){blurred, 50, 1, 1, .seconds = 12})),
                        "stalls:warning");
    assert_string_equal(findings_of(play((scene){blurred, 50, 2, 2, .seconds = 14})),
                        "stalls:warning");
}

static void a_shorter_job_gets_no_guess(void **state)
{
    (void)state;
    const gw_diagnosis *result = play((scene){swinging, 50, 1, 1, .seconds = 8});
    assert_string_equal(findings_of(result), "");
    assert_true(is_unchecked(result, "stalls"));
}

static void low_use_is_graded(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){stretch, 4, 0, 20, .seconds = 20})),
                        "low-utilization:warning");
    assert_string_equal(findings_of(play((scene){stretch, 30, 0, 20, .seconds = 20})),
                        "low-utilization:warning");
    assert_string_equal(findings_of(play((scene){stretch, 48, 0, 20, .seconds = 20})),
                        "low-utilization:info");
    assert_string_equal(findings_of(play((scene){stretch, 60, 0, 20, .seconds = 20})), "");
}

static void idle_ends_are_told_apart(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){stretch, 95, 55, 60, .seconds = 60})),
                        "slow-start:warning");
    assert_string_equal(findings_of(play((scene){stretch, 95, 0, 5, .seconds = 60})),
                        "idle-tail:warning");
    assert_string_equal(findings_of(play((scene){stretch, 95, 0, 0.6, .seconds = 60})),
                        "idle-holding-memory:warning");
    assert_string_equal(findings_of(play((scene){loads_then_works, .seconds = 60})),
                        "slow-start:warning");
}

static void a_long_pause_is_idle_holding(void **state)
{
    (void)state;
    const gw_diagnosis *result =
        play((scene){pauses_once, 0, 1000, 1900, .seconds = 3600, .interval_s = 1});
    assert_string_equal(findings_of(result), "idle-holding-memory:warning");
    assert_float_equal(result->findings[0].lost_gpu_s, 900, 2);
}

static void a_logger_around_the_job_raises_no_warning(void **state)
{
    (void)state;
    scene log = {stretch, 95, 300, 400, 1, .seconds = 900, .interval_s = 1, .is_log = true};
    assert_null(strstr(findings_of(play(log)), "warning"));
}

static void only_held_gpus_are_unused(void **state)
{
    (void)state;
    const gw_diagnosis *result = play((scene){one_of_many, 30000, .seconds = 12, .gpus = 4});
    assert_string_equal(findings_of(result), "unused-gpus:warning");
    assert_false(result->findings[0].gpus[0]);
    assert_true(result->findings[0].gpus[3]);
    assert_float_equal(result->findings[0].lost_gpu_s, 36, 0.1);
    assert_string_equal(findings_of(play((scene){one_of_many, .seconds = 12, .gpus = 4})), "");
    assert_string_equal(findings_of(play((scene){one_of_many, 0, 5, .seconds = 12, .gpus = 4})),
                        "");
    assert_string_equal(
        findings_of(play((scene){one_of_many, .seconds = 12, .gpus = 4, .is_log = true})),
        "unused-gpus:info");
}

static void a_neighbours_work_is_not_the_jobs(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){beside_neighbour, 0, 90, 8000, .seconds = 12})),
                        "idle-holding-memory:warning shared-gpu:info");
    assert_string_equal(findings_of(play((scene){beside_neighbour, 0, 90, 0, .seconds = 12})),
                        "never-used:warning");
}

static void a_shared_gpu_gets_cannot_tell(void **state)
{
    (void)state;
    const gw_diagnosis *result = play((scene){beside_neighbour, 30, 70, 8000, .seconds = 12});
    assert_string_equal(findings_of(result), "shared-gpu:warning");
    assert_true(is_unchecked(result, "low-utilization"));
    result = play((scene){beside_neighbour, 0, 70, 8000, .seconds = 12, .no_shares = true});
    assert_string_equal(findings_of(result), "shared-gpu:warning");
    assert_true(is_unchecked(result, "idle-holding-memory"));
}

static void work_handed_to_a_daemon_is_not_never_used(void **state)
{
    (void)state;
    const gw_diagnosis *result =
        play((scene){beside_neighbour, 0, 90, 0, .seconds = 12, .traits = GW_TRAIT_DELEGATES});
    assert_string_equal(findings_of(result), "");
    assert_true(is_unchecked(result, "never-used"));
}

static void a_cpu_only_pytorch_is_named(void **state)
{
    (void)state;
    scene job = {beside_neighbour, .seconds = 12, .traits = GW_TRAIT_MAPS_READ | GW_TRAIT_TORCH};
    assert_non_null(strstr(play(job)->findings[0].summary, "CPU-only build"));
}

static void reservations_name_their_switch(void **state)
{
    (void)state;
    const struct {
        unsigned trait;
        double share;
        const char *knob;
    } cases[] = {
        {GW_TRAIT_TENSORFLOW, 0.95, "TF_FORCE_GPU_ALLOW_GROWTH"},
        {GW_TRAIT_JAX | GW_TRAIT_TENSORFLOW, 0.76, "XLA_PYTHON_CLIENT_PREALLOCATE"},
        {GW_TRAIT_VLLM | GW_TRAIT_TORCH, 0.9, "--gpu-memory-utilization"},
    };
    for (size_t i = 0; i < GW_COUNT(cases); i++) {
        scene job = {beside_neighbour,        0, 0, cases[i].share * CAPACITY_MIB, .seconds = 12,
                     .traits = cases[i].trait};
        assert_non_null(strstr(play(job)->findings[0].fix, cases[i].knob));
    }
    scene small = {beside_neighbour, 0, 0, 500, .seconds = 12, .traits = GW_TRAIT_TENSORFLOW};
    assert_null(strstr(play(small)->findings[0].fix, "TF_"));
}

static void two_periods_are_enough_for_stalls(void **state)
{
    (void)state;
    const double cases[][3] = {{3, 3, 12}, {2.5, 2.5, 10}, {4, 4, 14}, {4, 2, 12}};
    for (size_t i = 0; i < GW_COUNT(cases); i++) {
        const gw_diagnosis *result =
            play((scene){swinging, 50, cases[i][0], cases[i][1], .seconds = cases[i][2] - 0.1});
        assert_string_equal(findings_of(result), "stalls:warning");
        assert_float_equal(result->findings[0].period_s, cases[i][0] + cases[i][1], 0.4);
    }
}

/* GPU 0 works at a%. The others flicker up to b% and hold c MiB. */
static moment flickering(const scene *s, size_t gpu, double at_s)
{
    (void)at_s;
    return gpu == 0 && s->a > 0 ? (moment){s->a, 39000, 0}
                                : (moment){random_between(0, s->b), s->c, 0};
}

static void a_flicker_is_no_work(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){flickering, 0, 3, 39000, .seconds = 60})),
                        "idle-holding-memory:warning");
    assert_string_equal(
        findings_of(play((scene){flickering, 95, 3, 39000, .seconds = 60, .gpus = 4})),
        "unused-gpus:warning");
    assert_null(strstr(findings_of(play((scene){flickering, 95, 12, 450, .seconds = 60, .gpus = 2,
                                                .is_log = true})),
                       "warning"));
}

static moment one_after_another(const scene *s, size_t gpu, double at_s)
{
    return (size_t)((at_s - 0.1) / s->a) == gpu ? (moment){95, 8000, 0} : (moment){0};
}

static void a_released_gpu_is_not_charged_to_the_job(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){one_after_another, 10, .seconds = 40, .gpus = 4})),
                        "");
}

static moment late_beside_neighbour(const scene *s, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){at_s > s->a ? 95 : 0, 8000, 0.1};
}

static void work_that_cannot_be_divided_is_not_zero(void **state)
{
    (void)state;
    const gw_diagnosis *result =
        play((scene){late_beside_neighbour, 11, .seconds = 20, .no_shares = true});
    assert_true(is_unchecked(result, "idle-holding-memory"));
    assert_null(strstr(result->verdict, "worked for"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(healthy_jobs_of_any_length_get_no_warning),
        cmocka_unit_test(rare_checkpoints_are_no_stalls),
        cmocka_unit_test(stalls_come_first_with_their_period_and_share),
        cmocka_unit_test(ten_seconds_are_enough_for_stalls),
        cmocka_unit_test(stalls_show_through_a_one_second_window),
        cmocka_unit_test(a_shorter_job_gets_no_guess),
        cmocka_unit_test(low_use_is_graded),
        cmocka_unit_test(idle_ends_are_told_apart),
        cmocka_unit_test(a_long_pause_is_idle_holding),
        cmocka_unit_test(a_logger_around_the_job_raises_no_warning),
        cmocka_unit_test(only_held_gpus_are_unused),
        cmocka_unit_test(a_neighbours_work_is_not_the_jobs),
        cmocka_unit_test(a_shared_gpu_gets_cannot_tell),
        cmocka_unit_test(work_handed_to_a_daemon_is_not_never_used),
        cmocka_unit_test(a_cpu_only_pytorch_is_named),
        cmocka_unit_test(reservations_name_their_switch),
        cmocka_unit_test(two_periods_are_enough_for_stalls),
        cmocka_unit_test(a_flicker_is_no_work),
        cmocka_unit_test(a_released_gpu_is_not_charged_to_the_job),
        cmocka_unit_test(work_that_cannot_be_divided_is_not_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A GPU that reads as busy: is it? */
#include "scene.h"

#include <math.h>
#include <string.h>

/* GPU 1 reads `a` percent, if that is given; any other is always busy. */
static moment busy(const scene *setting, size_t gpu, double at_s)
{
    (void)at_s;
    return (moment){gpu == 1 && setting->a > 0 ? setting->a : 100, 20000, 0};
}

/* `share` of the SMs have real work. `d` says whether there is GPM. */
static void work(const scene *setting, gw_readings *readings, double share)
{
    gw_set(readings, GW_POWER_LIMIT_W, 400);
    gw_set(readings, GW_POWER_W, 60 + 300 * share);
    gw_set(readings, GW_MEMORY_UTIL_PCT, round(40 * share));
    gw_set(readings, GW_SM_CLOCK_MHZ, 1400);
    gw_set(readings, GW_MAX_SM_CLOCK_MHZ, 1410);
    gw_set(readings, GW_CLOCK_REASONS, 0);
    if (setting->d > 0) {
        gw_set(readings, GW_SM_ACTIVE_PCT, 3 + 95 * share);
        gw_set(readings, GW_TENSOR_PCT, 50 * share);
        gw_set(readings, GW_FP32_PCT, 5 * share);
    }
}

/* Hard work until `b`, and from then on next to none. */
static void fades(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu;
    work(setting, readings, at_s < setting->b ? 1 : 0.02);
}

static void prints(const scene *setting, double at_s, gw_readings *host)
{
    (void)setting;
    gw_set(host, GW_PRINTED_KIB_S, fmod(at_s, 1) < 0.3 ? 0.2 : 0);
}

static void empty_sms_are_small_kernels_and_without_gpm_the_evidence_is_called_weak(void **state)
{
    (void)state;
    const gw_diagnosis *result = play((scene){busy, .gpu_at = fades, .d = 1, .seconds = 30});
    assert_string_equal(findings_of(result), "small-kernels:warning");
    assert_string_equal(result->account[0].cause, "working");
    assert_true(result->account[0].gpu_s < 2);
    result = play((scene){busy, .gpu_at = fades, .seconds = 30});
    assert_string_equal(findings_of(result), "small-kernels:warning");
    assert_non_null(strstr(result->findings[0].evidence[0], "weak"));
    assert_non_null(strstr(result->findings[0].evidence[0], "--trace"));
    assert_true(is_unchecked(play((scene){busy, .seconds = 30}), "small-kernels"));
}

static moment dips_once(const scene *setting, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){at_s > setting->c && at_s < 9.1 ? setting->a : 100, 20000, 0};
}

static void a_dip_in_a_run_of_small_kernels_does_not_make_it_a_last_stretch(void **state)
{
    (void)state;
    const gw_diagnosis *result =
        play((scene){dips_once, .gpu_at = fades, .a = 80, .c = 8, .seconds = 30});
    assert_string_equal(findings_of(result), "small-kernels:warning");
    assert_non_null(strstr(result->findings[0].evidence[0], "weak"));
    assert_true(result->findings[0].lost_gpu_s > 27);
    result = play(
        (scene){dips_once, .gpu_at = fades, .a = 96, .c = 0.5, .seconds = 30, .host_at = prints});
    assert_string_equal(findings_of(result), "small-kernels:warning");
    assert_non_null(strstr(result->findings[0].evidence[0], "weak"));
    assert_true(result->findings[0].lost_gpu_s > 27);
}

static void a_hang_needs_earlier_progress_or_several_ranks_and_silence(void **state)
{
    (void)state;
    for (int gpm = 0; gpm <= 1; gpm++) {
        assert_string_equal(findings_of(play((scene){busy, .gpu_at = fades, .b = 10, .d = gpm,
                                                     .seconds = 30, .ending.signal = 15})),
                            "hang:error");
        assert_string_equal(findings_of(play((scene){busy, .gpu_at = fades, .d = gpm, .seconds = 30,
                                                     .gpus = 4, .rank_on_each = true})),
                            "hang:warning");
        assert_string_equal(
            findings_of(play((scene){busy, .gpu_at = fades, .d = gpm, .seconds = 30, .gpus = 4})),
            "small-kernels:warning");
        assert_string_equal(
            findings_of(play((scene){busy, .gpu_at = fades, .host_at = prints, .d = gpm,
                                     .seconds = 30, .gpus = 4, .rank_on_each = true})),
            "small-kernels:warning");
        assert_string_equal(
            findings_of(play((scene){busy, .gpu_at = fades, .b = 27, .d = gpm, .seconds = 30})),
            "");
    }
}

static void prints_rarely(const scene *setting, double at_s, gw_readings *host)
{
    (void)setting;
    gw_set(host, GW_PRINTED_KIB_S, fabs(at_s - 20) < 0.01);
}

static void a_spin_with_output_is_small_kernels_and_hang_is_left_open(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){busy, .gpu_at = fades, .host_at = prints_rarely,
                                                 .seconds = 30, .gpus = 2, .rank_on_each = true})),
                        "small-kernels:warning");
    const gw_diagnosis *result =
        play((scene){busy, .gpu_at = fades, .host_at = prints, .b = 18, .d = 1, .seconds = 30});
    assert_string_equal(findings_of(result), "small-kernels:warning");
    assert_true(is_unchecked(result, "hang"));
}

static void two_models(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)at_s;
    work(setting, readings, gpu ? 1 : 0.6);
}

static void two_busy_gpus_that_differ_may_be_independent(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){busy, .gpu_at = two_models, .d = 1, .seconds = 30,
                                                 .gpus = 2, .rank_on_each = true})),
                        "straggler:info");
}

static void in_lock_step(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu, (void)at_s;
    work(setting, readings, setting->a / 100);
}

static void each_at_its_pace(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu, (void)at_s;
    work(setting, readings, readings->value[GW_UTIL_PCT] / 100);
}

static void the_straggler_is_the_gpu_that_looks_least_busy(void **state)
{
    (void)state;
    for (int gpm = 0; gpm <= 1; gpm++) {
        const gw_diagnosis *result = play((scene){busy, .gpu_at = in_lock_step, .a = 40, .d = gpm,
                                                  .seconds = 30, .gpus = 4, .rank_on_each = true});
        const gw_finding *found = result->findings;
        assert_string_equal(findings_of(result), "straggler:warning");
        assert_true(found->gpus[1] && !found->gpus[0] && found->pid_count == 1 &&
                    found->pids[0] == JOB_PID + 1);
        assert_true(fabs(found->speedup_max - 2.5) < 0.1);
        assert_string_equal(
            findings_of(play((scene){busy, .gpu_at = each_at_its_pace, .a = 60, .d = gpm,
                                     .seconds = 30, .gpus = 4, .rank_on_each = true})),
            "");
    }
}

/* For the reasons `b`, at the clock `c`. */
static void slowed(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu, (void)at_s;
    work(setting, readings, 1);
    gw_set(readings, GW_CLOCK_REASONS, setting->b);
    gw_set(readings, GW_SM_CLOCK_MHZ, setting->c);
}

static void heat_is_throttling_and_a_power_cap_is_routine(void **state)
{
    (void)state;
    const gw_diagnosis *result =
        play((scene){busy, .gpu_at = slowed, .b = 0x20, .c = 705, .seconds = 30});
    assert_string_equal(findings_of(result), "throttled:warning");
    assert_true(fabs(result->findings[0].speedup_max - 2) < 0.05);
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = slowed, .b = 0x4, .c = 1050, .seconds = 30})), "");
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = slowed, .b = 0x4, .c = 500, .seconds = 30})),
        "throttled:warning");
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = slowed, .b = 0x113, .c = 900, .seconds = 30})),
        "");
}

static moment starts_late(const scene *setting, size_t gpu, double at_s)
{
    (void)setting, (void)gpu;
    return (moment){at_s < 4 ? 0 : 100, 20000, 0};
}

/* Generation `b` and width `c` under load, and Gen1 at rest. */
static void linked(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu;
    work(setting, readings, 1);
    gw_set(readings, GW_MAX_LINK_GEN, 4);
    gw_set(readings, GW_MAX_LINK_WIDTH, 16);
    gw_set(readings, GW_LINK_GEN, at_s < 4 ? 1 : setting->b);
    gw_set(readings, GW_LINK_WIDTH, setting->c);
}

static void only_the_link_under_load_counts(void **state)
{
    (void)state;
    assert_string_equal(
        findings_of(play((scene){starts_late, .gpu_at = linked, .b = 4, .c = 16, .seconds = 30})),
        "");
    assert_string_equal(
        findings_of(play((scene){starts_late, .gpu_at = linked, .b = 4, .c = 8, .seconds = 30})),
        "slow-link:info");
    assert_string_equal(
        findings_of(play((scene){starts_late, .gpu_at = linked, .b = 2, .c = 16, .seconds = 30})),
        "slow-link:warning");
}

/* No tensor work, with the FP32 units at `b` percent. */
static void plain_arithmetic(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu, (void)at_s;
    work(setting, readings, 1);
    gw_set(readings, GW_TENSOR_PCT, 0);
    gw_set(readings, GW_FP32_PCT, setting->b);
}

static void fp32_without_tensor_cores_is_worth_a_word_and_fp64_is_not(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){busy, .gpu_at = plain_arithmetic, .b = 70, .d = 1,
                                                 .seconds = 30})),
                        "no-tensor-cores:info");
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = plain_arithmetic, .b = 1, .d = 1, .seconds = 30})),
        "");
    assert_true(is_unchecked(play((scene){busy, .gpu_at = fades, .b = 99, .seconds = 30}),
                             "no-tensor-cores"));
}

static void reports_xid(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)gpu;
    if (fabs(at_s - 5) < 0.01)
        gw_set(readings, GW_XID, setting->b);
}

static void xids_are_told_apart_by_whose_fault_they_are(void **state)
{
    (void)state;
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = reports_xid, .b = 79, .seconds = 30})),
        "gpu-error:error");
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = reports_xid, .b = 31, .seconds = 30})),
        "gpu-error:warning");
    assert_string_equal(
        findings_of(play((scene){busy, .gpu_at = reports_xid, .b = 45, .seconds = 30})), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_sms_are_small_kernels_and_without_gpm_the_evidence_is_called_weak),
        cmocka_unit_test(a_dip_in_a_run_of_small_kernels_does_not_make_it_a_last_stretch),
        cmocka_unit_test(a_hang_needs_earlier_progress_or_several_ranks_and_silence),
        cmocka_unit_test(a_spin_with_output_is_small_kernels_and_hang_is_left_open),
        cmocka_unit_test(two_busy_gpus_that_differ_may_be_independent),
        cmocka_unit_test(the_straggler_is_the_gpu_that_looks_least_busy),
        cmocka_unit_test(heat_is_throttling_and_a_power_cap_is_routine),
        cmocka_unit_test(only_the_link_under_load_counts),
        cmocka_unit_test(fp32_without_tensor_cores_is_worth_a_word_and_fp64_is_not),
        cmocka_unit_test(xids_are_told_apart_by_whose_fault_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

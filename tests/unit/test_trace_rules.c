/* A run's samples and its trace together: who gets the idle time, and that it is booked once. */
#include "scene.h"

#include <stdlib.h>

static const double RUN_S = 12;

typedef struct {
    double util_pct; /* as the driver reads it */
    double copy_us, kernel_us, gap_us;
    bool waits;
    double until_s; /* 0: to the end */
    double load_s;  /* of copying, after a first step */
} job;

static moment steady(const scene *setting, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){.util_pct = at_s <= setting->b ? setting->a : 0, .memory_mib = 30000};
}

static void add_step(gw_sweep *sweep, const job *plan, int64_t *at_ns)
{
    gw_trace_event event = {.kind = GW_EVENT_COPY, .size = 1 << 20, .start_ns = *at_ns};
    event.end_ns = event.start_ns + (int64_t)(plan->copy_us * 1000);
    if (plan->copy_us > 0)
        gw_sweep_add(sweep, &event);
    event = (gw_trace_event){.kind = GW_EVENT_KERNEL, .size = 1000, .start_ns = event.end_ns};
    event.end_ns = event.start_ns + (int64_t)(plan->kernel_us * 1000);
    gw_sweep_add(sweep, &event);
    if (plan->waits)
        gw_sweep_add(sweep, &(gw_trace_event){.kind = GW_EVENT_WAIT,
                                              .start_ns = event.end_ns,
                                              .end_ns = event.end_ns,
                                              .size = (uint64_t)(plan->kernel_us * 1000)});
    *at_ns = event.end_ns + (int64_t)(plan->gap_us * 1000);
}

static const char *findings_when_traced(job plan)
{
    double until_s = plan.until_s > 0 ? plan.until_s : RUN_S;
    gw_timeline *timeline =
        (gw_timeline *)play((scene){steady, plan.util_pct, until_s, .seconds = RUN_S})->timeline;
    gw_sweep sweep = {.sm_count = 108};
    int64_t at_ns = 1;
    add_step(&sweep, &plan, &at_ns);
    if (plan.load_s > 0)
        add_step(&sweep, &(job){.copy_us = plan.load_s * 1e6, .kernel_us = 1}, &at_ns);
    while (at_ns < (int64_t)(until_s * 1e9))
        add_step(&sweep, &plan, &at_ns);
    gw_gpu_trace *trace = gw_traces_gpu(&timeline->traces, "", 0);
    trace->sums = sweep.sums;
    trace->to_s = until_s;
    gw_trace_add_kernels(trace, &sweep.kernels);

    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    double booked_s = 0;
    for (size_t i = 0; i < diagnosis->account_count; i++)
        booked_s += diagnosis->account[i].gpu_s;
    const char *findings = findings_of(diagnosis);
    free(diagnosis);
    assert_float_equal(booked_s, RUN_S, 1e-3);
    return findings;
}

static void the_same_samples_have_three_causes(void **state)
{
    (void)state;
    assert_string_equal(findings_when_traced((job){25, .kernel_us = 10, .gap_us = 30}),
                        "launch-bound:warning");
    assert_string_equal(
        findings_when_traced((job){25, .kernel_us = 10, .gap_us = 30, .waits = true}),
        "sync-bound:warning");
    assert_string_equal(findings_when_traced((job){25, .copy_us = 3000, .kernel_us = 1000}),
                        "transfer-bound:warning");
}

static void copies_that_the_driver_reads_as_work_are_still_lost(void **state)
{
    (void)state;
    assert_string_equal(findings_when_traced((job){98, .copy_us = 3000, .kernel_us = 1000}),
                        "transfer-bound:warning");
}

static void only_copies_that_recur_are_transfer_bound(void **state)
{
    (void)state;
    assert_string_equal(findings_when_traced((job){98, .kernel_us = 1000, .load_s = 4}), "");
    for (int kernel_us = 50; kernel_us < 20000; kernel_us *= 2)
        assert_string_equal(
            findings_when_traced((job){98, .copy_us = 8000, .kernel_us = kernel_us}),
            "transfer-bound:warning");
}

static void kernels_too_short_for_the_driver_are_not_an_idle_gpu(void **state)
{
    (void)state;
    assert_string_equal(findings_when_traced((job){1, .kernel_us = 1, .gap_us = 99}),
                        "launch-bound:warning");
}

static void a_short_burst_does_not_explain_an_idle_job(void **state)
{
    (void)state;
    assert_string_equal(
        findings_when_traced((job){25, .kernel_us = 10, .gap_us = 30, .until_s = 0.6}),
        "idle-holding-memory:warning");
}

static void a_wait_in_each_long_step_is_healthy(void **state)
{
    (void)state;
    assert_string_equal(
        findings_when_traced((job){98, .kernel_us = 20000, .gap_us = 400, .waits = true}), "");
}

static void without_a_trace_the_three_are_unchecked(void **state)
{
    (void)state;
    const gw_diagnosis *diagnosis = play((scene){steady, 25, RUN_S, .seconds = RUN_S});
    assert_true(is_unchecked(diagnosis, "launch-bound") && is_unchecked(diagnosis, "sync-bound") &&
                is_unchecked(diagnosis, "transfer-bound"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_samples_have_three_causes),
        cmocka_unit_test(copies_that_the_driver_reads_as_work_are_still_lost),
        cmocka_unit_test(only_copies_that_recur_are_transfer_bound),
        cmocka_unit_test(kernels_too_short_for_the_driver_are_not_an_idle_gpu),
        cmocka_unit_test(a_short_burst_does_not_explain_an_idle_job),
        cmocka_unit_test(a_wait_in_each_long_step_is_healthy),
        cmocka_unit_test(without_a_trace_the_three_are_unchecked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

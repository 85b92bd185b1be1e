/* Which state of the host gets the blame for a GPU's idle time. */
#include "scene.h"

#include <math.h>
#include <string.h>

static moment steady(const scene *setting, size_t gpu, double at_s)
{
    (void)gpu, (void)at_s;
    return (moment){setting->a, setting->d > 0 ? setting->d : 20000, 0};
}

static bool in_gap(const scene *setting, double at_s)
{
    return fmod(at_s - 0.01, setting->b) > setting->b - setting->c;
}

/* At `a` percent, but for the last `c` seconds of every `b`. */
static moment with_gaps(const scene *setting, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){in_gap(setting, at_s) ? 0 : setting->a, 20000, 0};
}

static void feed(gw_readings *host, double cores)
{
    gw_set(host, GW_THREAD_CORES, cores);
    gw_set(host, GW_FEEDER_CORES, cores);
}

static void load(gw_readings *host, double count, double demand, double cores)
{
    gw_set(host, GW_LOADER_COUNT, count);
    gw_set(host, GW_LOADER_LOAD, demand);
    gw_set(host, GW_LOADER_CORES, cores);
    gw_set(host, GW_QUEUED_CORES, count * demand - cores);
}

/* It spins while the GPU works, and sleeps while that waits. */
static void spins(const scene *setting, double at_s, gw_readings *host)
{
    feed(host, setting->at(setting, 0, at_s).util_pct / 100);
}

static void computes(const scene *setting, double at_s, gw_readings *host)
{
    (void)setting, (void)at_s;
    feed(host, 1);
}

static void saturated_loaders(const scene *setting, double at_s, gw_readings *host)
{
    spins(setting, at_s, host);
    load(host, 2, 1, 2);
}

static void crowded_loaders(const scene *setting, double at_s, gw_readings *host)
{
    (void)setting, (void)at_s;
    load(host, 8, 1, 2);
    gw_set(host, GW_ALLOWED_CORES, 2);
}

static void blocked_loaders(const scene *setting, double at_s, gw_readings *host)
{
    spins(setting, at_s, host);
    load(host, 4, 0.1, 0.4);
    gw_set(host, GW_BLOCKED_TASKS, round(random_between(2.6, 4)));
    gw_set(host, GW_READ_MIB_S, 12);
}

/* The write is over before the GPU's reading, which lags, shows the gap. */
static void saves(const scene *setting, double at_s, gw_readings *host)
{
    feed(host, 1);
    if (in_gap(setting, at_s + 0.2) && !in_gap(setting, at_s))
        gw_set(host, GW_WRITTEN_MIB_S, 2000);
}

static void saves_and_starves(const scene *setting, double at_s, gw_readings *host)
{
    saves(setting, at_s, host);
    if (!in_gap(setting, at_s))
        saturated_loaders(setting, at_s, host);
}

static void logs(const scene *setting, double at_s, gw_readings *host)
{
    spins(setting, at_s, host);
    gw_set(host, GW_WRITTEN_MIB_S, 5);
}

static void each_limit_gets_its_own_name_and_replaces_the_symptom(void **state)
{
    (void)state;
    static const struct {
        void (*host_at)(const scene *, double, gw_readings *);
        const char *findings;
    } cases[] = {
        {saturated_loaders, "input-cpu:warning"}, {crowded_loaders, "too-few-cores:warning"},
        {blocked_loaders, "input-io:warning"},    {computes, "host-bound:warning"},
        {spins, "low-utilization:warning"},
    };
    for (size_t i = 0; i < GW_COUNT(cases); i++) {
        for (int turn = 0; turn < 20; turn++) {
            double util_pct = round(random_between(15, 38));
            const gw_diagnosis *result =
                play((scene){steady, .host_at = cases[i].host_at, .a = util_pct, .seconds = 40,
                             .interval_s = turn % 2 ? 1 : 0.2});
            assert_string_equal(findings_of(result), cases[i].findings);
            assert_true(fabs(result->findings[0].speedup_max * util_pct / 100 - 1) < 0.15);
        }
    }
}

static void a_full_core_or_busy_loaders_beside_a_busy_gpu_are_normal(void **state)
{
    (void)state;
    assert_string_equal(
        findings_of(play((scene){steady, .host_at = computes, .a = 85, .seconds = 30})), "");
    assert_string_equal(
        findings_of(play((scene){steady, .host_at = crowded_loaders, .a = 95, .seconds = 30})), "");
    assert_string_equal(
        findings_of(play((scene){steady, .host_at = spins, .a = 60, .seconds = 30})), "");
}

static void gaps_with_a_burst_of_writing_are_checkpoints(void **state)
{
    (void)state;
    const gw_diagnosis *result =
        play((scene){with_gaps, .host_at = saves, .a = 98, .b = 6, .c = 2, .seconds = 63});
    assert_string_equal(findings_of(result), "checkpoint:warning");
    assert_true(fabs(result->findings[0].period_s - 6) < 0.1);
    assert_int_equal(result->findings[0].span_count, 10);
    assert_string_equal(findings_of(play((scene){with_gaps, .host_at = saves, .a = 98, .b = 30,
                                                 .c = 1, .seconds = 100})),
                        "");
    assert_string_equal(findings_of(play((scene){with_gaps, .host_at = logs, .a = 98, .b = 6,
                                                 .c = 2, .seconds = 63})),
                        "stalls:warning");
}

static void two_causes_are_ranked_by_their_shares(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){with_gaps, .host_at = saves_and_starves, .a = 30,
                                                 .b = 10, .c = 2, .seconds = 65})),
                        "input-cpu:warning checkpoint:warning");
    assert_string_equal(findings_of(play((scene){with_gaps, .host_at = saves_and_starves, .a = 45,
                                                 .b = 10, .c = 4.4, .seconds = 65})),
                        "checkpoint:warning input-cpu:warning");
}

static void half_busy_loader(const scene *setting, double at_s, gw_readings *host)
{
    (void)setting, (void)at_s;
    load(host, 1, 0.5, 0.5);
}

static void low_use_with_little_memory_and_no_limit_is_a_small_batch(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){steady, .host_at = half_busy_loader, .a = 25,
                                                 .d = 3000, .seconds = 30})),
                        "low-utilization:warning");
    assert_string_equal(
        findings_of(play((scene){steady, .host_at = spins, .a = 25, .d = 3000, .seconds = 30})),
        "small-batch:warning oversized:info");
    assert_string_equal(findings_of(play((scene){steady, .host_at = saturated_loaders, .a = 25,
                                                 .d = 3000, .seconds = 30})),
                        "input-cpu:warning");
}

static void without_the_host_no_cause_is_named(void **state)
{
    (void)state;
    const gw_diagnosis *result = play((scene){steady, .a = 25, .seconds = 30, .is_log = true});
    assert_string_equal(findings_of(result), "low-utilization:warning");
    static const char *const ids[] = {"input-cpu",  "too-few-cores", "input-io",
                                      "checkpoint", "host-bound",    "small-batch"};
    for (size_t i = 0; i < GW_COUNT(ids); i++)
        assert_true(is_unchecked(result, ids[i]));
}

static void the_fix_names_the_frameworks_and_the_schedulers_knob(void **state)
{
    (void)state;
    scene starved = {steady, .host_at = saturated_loaders, .a = 30, .seconds = 20,
                     .traits = GW_TRAIT_TORCH};
    assert_non_null(strstr(play(starved)->findings[0].fix, "num_workers"));
    starved.traits = GW_TRAIT_TENSORFLOW;
    assert_non_null(strstr(play(starved)->findings[0].fix, "num_parallel_calls"));
    scene crowded = {steady, .host_at = crowded_loaders, .a = 30, .seconds = 20,
                     .scheduler = "Slurm"};
    assert_non_null(strstr(play(crowded)->findings[0].fix, "--cpus-per-task=8"));
    crowded.scheduler = "HTCondor";
    assert_non_null(strstr(play(crowded)->findings[0].fix, "request_cpus = 8"));
}

static moment imports_first(const scene *setting, size_t gpu, double at_s)
{
    (void)gpu;
    return (moment){at_s < setting->a ? 0 : 95, at_s < setting->a - setting->b ? 0 : 20000, 0};
}

static void a_frameworks_ordinary_start_is_no_finding(void **state)
{
    (void)state;
    scene job = {imports_first, .a = 10, .b = 2, .seconds = 22, .traits = GW_TRAIT_TORCH};
    assert_string_equal(findings_of(play(job)), "");
    job.b = 8;
    assert_string_equal(findings_of(play(job)), "slow-start:warning");
    job = (scene){imports_first, .a = 40, .b = 2, .seconds = 60, .traits = GW_TRAIT_TORCH};
    assert_string_equal(findings_of(play(job)), "slow-start:warning");
}

static moment serving(const scene *setting, size_t gpu, double at_s)
{
    (void)setting, (void)gpu;
    static const double changes_s[] = {2, 2.6, 3.4, 6, 9.6, 10.2, 11, 12.6, 17, 17.8, 18.4, 21};
    size_t passed = 0;
    while (passed < GW_COUNT(changes_s) && at_s > changes_s[passed])
        passed++;
    return (moment){passed % 2 ? 0 : 95, 20000, 0};
}

static void random_gaps_on_a_quiet_host_are_a_server_and_no_warning(void **state)
{
    (void)state;
    assert_string_equal(findings_of(play((scene){serving, .host_at = spins, .seconds = 24})),
                        "stalls:info");
    assert_string_equal(
        findings_of(play((scene){serving, .host_at = saturated_loaders, .seconds = 24})),
        "input-cpu:warning");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_gets_its_own_name_and_replaces_the_symptom),
        cmocka_unit_test(a_full_core_or_busy_loaders_beside_a_busy_gpu_are_normal),
        cmocka_unit_test(gaps_with_a_burst_of_writing_are_checkpoints),
        cmocka_unit_test(two_causes_are_ranked_by_their_shares),
        cmocka_unit_test(low_use_with_little_memory_and_no_limit_is_a_small_batch),
        cmocka_unit_test(without_the_host_no_cause_is_named),
        cmocka_unit_test(the_fix_names_the_frameworks_and_the_schedulers_knob),
        cmocka_unit_test(a_frameworks_ordinary_start_is_no_finding),
        cmocka_unit_test(random_gaps_on_a_quiet_host_are_a_server_and_no_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

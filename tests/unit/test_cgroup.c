/* Limits and counters, from made-up cgroup trees of both versions. */
#include "scene.h"

#include "proc/cgroup.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static gw_phrase top;

static void put(const char *path, const char *text)
{
    gw_phrase whole = gw_phrasef("%s/%s", top.text, path);
    if (!text) {
        assert_int_equal(mkdir(whole.text, 0700), 0);
        return;
    }
    FILE *file = fopen(whole.text, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int make_top(void **state)
{
    (void)state;
    top = gw_phrasef("/tmp/gpuwhy-cgroup-XXXXXX");
    return mkdtemp(top.text) ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_top(void **state)
{
    (void)state;
    return nftw(top.text, remove_one, 8, FTW_DEPTH);
}

static void version_2_takes_the_tightest_limit_on_the_way_up(void **state)
{
    (void)state;
    put("job", NULL);
    put("job/step", NULL);
    put("job/cpu.max", "150000 100000\n");
    put("job/cpu.stat", "usage_usec 9\nnr_periods 40\nnr_throttled 30\n");
    put("job/memory.max", "2147483648\n");
    put("job/step/cpu.max", "max 100000\n");
    put("job/step/memory.max", "max\n");
    put("job/step/memory.events", "low 0\noom 5\noom_kill 2\noom_group_kill 0\n");
    put("job/step/io.pressure", "some avg10=0.00 total=2500000\nfull avg10=0.00 total=1\n");
    gw_cgroup cgroup = {0};
    gw_cgroup_add(&cgroup, "0::/job/step\n", (gw_hierarchy){"/", top.text, NULL});
    double all, throttled;
    gw_cgroup_periods(&cgroup, &all, &throttled);
    assert_true(cgroup.quota_cores == 1.5 && cgroup.memory_limit_mib == 2048);
    assert_true(all == 40 && throttled == 30);
    assert_true(gw_cgroup_oom_kills(&cgroup) == 2);
    assert_true(gw_cgroup_stalled_s(&cgroup, "io") == 2.5);
}

static void version_1_in_a_container_is_mounted_at_its_own_group(void **state)
{
    (void)state;
    put("cpu.cfs_quota_us", "50000\n");
    put("cpu.cfs_period_us", "100000\n");
    put("memory.limit_in_bytes", "9223372036854771712\n");
    put("memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
    const char *membership = "5:cpuset:/\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n";
    gw_cgroup cgroup = {0};
    gw_cgroup_add(&cgroup, membership, (gw_hierarchy){"/", top.text, "rw,cpuset"});
    assert_true(cgroup.quota_cores == 0 && gw_cgroup_oom_kills(&cgroup) == -1);
    gw_cgroup_add(&cgroup, membership, (gw_hierarchy){"/docker/ab", top.text, "rw,cpu,cpuacct"});
    gw_cgroup_add(&cgroup, membership, (gw_hierarchy){"/docker/ab", top.text, "rw,memory"});
    assert_true(cgroup.quota_cores == 0.5 && cgroup.memory_limit_mib == 0);
    assert_true(gw_cgroup_oom_kills(&cgroup) == 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_limit_on_the_way_up, make_top,
                                        remove_top),
        cmocka_unit_test_setup_teardown(version_1_in_a_container_is_mounted_at_its_own_group,
                                        make_top, remove_top),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

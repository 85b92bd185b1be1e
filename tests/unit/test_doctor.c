/* The states of a node that no tree of files can stand in for. */
#include "doctor/doctor.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static gw_node_facts facts;

static int make_healthy(void **state)
{
    (void)state;
    facts = (gw_node_facts){.kernel.is_loaded = true,
                            .devices = {.gpu_files = 2, .gpu_files_open = 2},
                            .nvml.state = GW_PROBE_ANSWERED,
                            .cuda.state = GW_PROBE_ANSWERED};
    return 0;
}

/* The one finding, if `id` is not NULL, has `words` in its summary or its fix. */
static void expect(gw_driver_state driver, const char *id, const char *words)
{
    gw_timeline *timeline = gw_timeline_new();
    timeline->snapshot = true;
    timeline->driver.state = driver;
    if (driver == GW_DRIVER_OK)
        gw_timeline_gpu(timeline, 0)->names.index.known = true;
    gw_diagnosis *diagnosis = gw_doctor_diagnose(&facts, timeline);
    const gw_finding *first = diagnosis->findings;
    assert_int_equal(diagnosis->finding_count, id != NULL);
    if (id) {
        assert_string_equal(first->id, id);
        assert_true(strstr(first->summary, words) || strstr(first->fix, words));
    }
    free(diagnosis);
    gw_timeline_free(timeline);
}

static void a_container_whose_cgroup_blocks_everything_lost_its_gpus(void **state)
{
    (void)state;
    facts.devices = (gw_device_facts){.control = EPERM, .container = true};
    expect(GW_DRIVER_BROKEN, "device-denied", "lost its GPUs");
}

static void a_scheduler_may_deny_some_gpus_but_not_all(void **state)
{
    (void)state;
    facts.devices = (gw_device_facts){.gpu_files = 2, .gpu_files_open = 1, .gpu_error = EPERM};
    expect(GW_DRIVER_OK, NULL, NULL);
    facts.devices.gpu_files_open = 0;
    expect(GW_DRIVER_DENIED, "device-denied", "--gres");
}

static void a_file_of_another_group_asks_to_join_it(void **state)
{
    (void)state;
    facts.devices = (gw_device_facts){.control = EACCES, .group = "44"};
    expect(GW_DRIVER_DENIED, "device-denied", "usermod -aG 44");
}

static void each_failure_of_cuinit_has_its_cure(void **state)
{
    (void)state;
    facts.cuda.status = 34;
    expect(GW_DRIVER_OK, "driver-missing", "stub");
    facts.cuda.status = 802;
    expect(GW_DRIVER_OK, "gpu-error", "fabricmanager");
    facts.cuda.status = 804;
    expect(GW_DRIVER_OK, "driver-mismatch", "compat");
    facts.cuda.status = 999;
    expect(GW_DRIVER_OK, "gpu-error", "nvidia_uvm");
    facts.devices.uvm = ENOENT;
    expect(GW_DRIVER_OK, "device-denied", "nvidia-modprobe");
}

static void libraries_that_the_loader_misses_are_located(void **state)
{
    (void)state;
    facts.cuda.state = GW_PROBE_ABSENT;
    expect(GW_DRIVER_OK, "driver-missing", "libcuda.so.1");
    facts.nvml.state = GW_PROBE_ABSENT;
    GW_COPY(facts.unfound_library, "/usr/local/nvidia/lib64");
    expect(GW_DRIVER_MISSING, "driver-missing", "LD_LIBRARY_PATH=/usr/local/nvidia/lib64");
}

static void a_forward_compatible_libcuda_makes_the_driver_new_enough(void **state)
{
    (void)state;
    facts.nvml.cuda_version = 12020;
    facts.needs[facts.need_count++] = (gw_cuda_need){.cuda_version = 13000, .in_use = true};
    expect(GW_DRIVER_OK, "driver-too-old", "at most 12.2");
    facts.cuda.cuda_version = 13000;
    expect(GW_DRIVER_OK, NULL, NULL);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, make_healthy)
    const struct CMUnitTest tests[] = {
        TEST(a_container_whose_cgroup_blocks_everything_lost_its_gpus),
        TEST(a_scheduler_may_deny_some_gpus_but_not_all),
        TEST(a_file_of_another_group_asks_to_join_it),
        TEST(each_failure_of_cuinit_has_its_cure),
        TEST(libraries_that_the_loader_misses_are_located),
        TEST(a_forward_compatible_libcuda_makes_the_driver_new_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

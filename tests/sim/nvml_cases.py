"""NVIDIA's binding reads what the node file and the workloads put there."""

import ctypes
import os
import signal
import struct
import subprocess
import sys
import threading
import time
from functools import partial

from harness import (
    MIB,
    eventually,
    gpu,
    nvml,
    on,
    processes,
    running,
    status_of,
    used_mib,
    util,
    with_node,
)

UUID = "GPU-97364847-0123-4567-89ab-cdef01234567"
RTX = {
    "name": "RTX 3090",
    "uuid": UUID,
    "pci": "0000:5e:00.0",
    "minor": 2,
    "cc": "8.6",
    "sms": 82,
}


@on({"driver": "570.1.2", "gpus": [RTX, {"pci": "0000:01:00.0"}]})
def identity_follows_the_file_in_pci_order() -> None:
    device = gpu(1)
    assert nvml.nvmlSystemGetDriverVersion() == "570.1.2"
    assert nvml.nvmlDeviceGetCount() == 2
    assert nvml.nvmlDeviceGetName(device) == "RTX 3090"
    assert nvml.nvmlDeviceGetUUID(device) == UUID
    assert nvml.nvmlDeviceGetMinorNumber(device) == 2
    assert nvml.nvmlDeviceGetPciInfo(device).busId == "00000000:5E:00.0"
    assert nvml.nvmlDeviceGetCudaComputeCapability(device) == (8, 6)
    assert nvml.nvmlDeviceGetNumGpuCores(device) == 10496
    assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByUUID(UUID)) == 1
    assert (
        nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByPciBusId("0000:5E:00.0")) == 1
    )


@on(
    {
        "gpus": [
            {"accessible": False},
            {"device_file": "/nonexistent"},
            {"device_file": "/"},
        ]
    }
)
def hidden_gpus_renumber_the_rest_and_keep_minors() -> None:
    assert nvml.nvmlDeviceGetMinorNumber(gpu(0)) == 2
    assert nvml.nvmlDeviceGetCount() == 1


@on({"gpus": [{"memory_mib": 1000, "reserved_mib": 100}]})
def only_memory_v1_counts_the_reserve_as_used() -> None:
    old = nvml.nvmlDeviceGetMemoryInfo(gpu())
    new = nvml.nvmlDeviceGetMemoryInfo(gpu(), nvml.nvmlMemory_v2)
    assert (old.total, old.used, old.free) == (1000 * MIB, 100 * MIB, 900 * MIB)
    assert (new.total, new.reserved, new.used, new.free) == (
        1000 * MIB,
        100 * MIB,
        0,
        900 * MIB,
    )
    assert status_of(nvml.nvmlDeviceGetMemoryInfo, gpu(), 2) == 25


@on("a100x4")
def work_shows_on_its_own_gpu_and_ends_with_the_process() -> None:
    device = gpu(2)
    idle_mw = nvml.nvmlDeviceGetPowerUsage(device)
    idle_c = nvml.nvmlDeviceGetTemperature(device, nvml.NVML_TEMPERATURE_GPU)
    assert (
        status_of(nvml.nvmlDeviceGetProcessUtilization, device, 0)
        == nvml.NVML_ERROR_NOT_FOUND
    )
    with running("healthy", "--device", "2") as job:
        eventually(lambda: 90 <= util(device) <= 99)
        eventually(lambda: nvml.nvmlDeviceGetPowerUsage(device) > 3 * idle_mw)
        eventually(lambda: nvml.nvmlDeviceGetTemperature(device, 0) > idle_c)
        eventually(
            lambda: nvml.nvmlDeviceGetClockInfo(device, nvml.NVML_CLOCK_SM) == 1410
        )
        (entry,) = processes(device)
        assert (entry.pid, entry.usedGpuMemory // MIB) == (job.pid, used_mib(device))
        (sample,) = nvml.nvmlDeviceGetProcessUtilization(device, 0)
        assert sample.pid == job.pid and 0 < sample.smUtil <= 100
        assert (util(gpu(0)), processes(gpu(0))) == (0, [])

        job.kill()
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)  # a zombie holds nothing
        assert (processes(device), used_mib(device)) == ([], 0)
        eventually(lambda: util(device) == 0)


@on({"window_ms": 1000, "gpus": [{}]})
def utilisation_is_the_mean_of_a_window() -> None:
    device = gpu()
    with running("stalls", "--util=100", "--on-s=0.25", "--off-s=0.25"):
        eventually(lambda: util(device) > 0)
        time.sleep(1)
        eventually(lambda: 40 <= util(device) <= 60)


@on("a100")
def two_busy_processes_share_the_time() -> None:
    device = gpu()

    def recent_shares() -> list[int]:
        since_us = int((time.time() - 1) * 1e6)
        return [
            entry.smUtil
            for entry in nvml.nvmlDeviceGetProcessUtilization(device, since_us)
        ]

    with running("healthy"), running("healthy"):
        eventually(lambda: util(device) == 100)
        eventually(
            lambda: [35 <= share <= 65 for share in recent_shares()] == [True, True]
        )


RESIDENTS = [{"pid": 11, "util": 30}, {"pid": 12}, {"pid": 13, "kind": "graphics"}]


@on(
    {
        "gpus": [
            {"processes": RESIDENTS, "process_memory": False, "garbage_samples": True}
        ]
    }
)
def quirks_of_process_lists() -> None:
    assert [(p.pid, p.usedGpuMemory) for p in processes(gpu())] == [
        (11, None),
        (12, None),
    ]
    assert [p.pid for p in nvml.nvmlDeviceGetGraphicsRunningProcesses_v3(gpu())] == [13]
    assert util(gpu()) == 30
    shares = [
        sample.smUtil for sample in nvml.nvmlDeviceGetProcessUtilization(gpu(), 0)
    ]
    assert shares[0] == 30 and max(shares) > 100


@on({"driver": "535.54.03", "gpus": [{"processes": RESIDENTS}]})
def early_535_has_wide_v3_entries() -> None:
    device, library = gpu(), ctypes.CDLL("libnvidia-ml.so.1")
    assert hasattr(library, "nvmlDeviceGetConfComputeMemSizeInfo")
    assert not hasattr(library, "nvmlDeviceGetRunningProcessDetailList")
    for suffix, stride in ("", 16), ("_v2", 24), ("_v3", 32):
        function = getattr(library, "nvmlDeviceGetComputeRunningProcesses" + suffix)
        count, entries = ctypes.c_uint(0), ctypes.create_string_buffer(64)
        assert (
            function(device, ctypes.byref(count), None)
            == nvml.NVML_ERROR_INSUFFICIENT_SIZE
        )
        assert function(device, ctypes.byref(count), entries) == 0 and count.value == 2
        assert struct.unpack_from("I4xQ", entries, stride) == (12, 300 * MIB)


@on({"pids": "host", "pid_offset": 1000, "gpus": [{}]})
def host_pids_are_offset() -> None:
    with running("idle-holding") as job:
        assert eventually(partial(processes, gpu()))[0].pid == job.pid + 1000


@on({"pids": "omitted", "gpus": [{}]})
def omitted_processes_still_use_memory() -> None:
    with running("idle-holding"):
        eventually(partial(used_mib, gpu()))
        assert processes(gpu()) == []


@on({"pids": "mps", "mps_server_pid": 77, "gpus": [{}]})
def mps_clients_are_in_their_own_list() -> None:
    with running("idle-holding") as job:
        assert [p.pid for p in eventually(partial(processes, gpu()))] == [77]
        assert [
            p.pid for p in nvml.nvmlDeviceGetMPSComputeRunningProcesses_v3(gpu())
        ] == [job.pid]


@on("mig")
def mig_instances_have_memory_and_no_utilisation() -> None:
    parent = gpu()
    first, second = (
        nvml.nvmlDeviceGetMigDeviceHandleByIndex(parent, i) for i in (0, 1)
    )
    assert nvml.nvmlDeviceGetMigMode(parent) == [1, 1]
    assert status_of(nvml.nvmlDeviceGetMigDeviceHandleByIndex, parent, 3) == 6
    assert nvml.nvmlDeviceGetMemoryInfo(second).total == 10240 * MIB
    os.environ["CUDA_VISIBLE_DEVICES"] = nvml.nvmlDeviceGetUUID(second)
    with running("healthy") as job:
        (entry,) = eventually(partial(processes, second))
        assert (entry.pid, entry.gpuInstanceId) == (job.pid, 3)
        assert nvml.nvmlDeviceGetGpuInstanceId(second) == 3
        assert (processes(first), len(processes(parent))) == ([], 1)
        assert (
            status_of(util, parent)
            == status_of(util, second)
            == nvml.NVML_ERROR_NOT_SUPPORTED
        )


@on({"gpus": [{}, {"lost_after_s": 1}]})
def a_lost_gpu_leaves_the_others_alone() -> None:
    assert (
        eventually(lambda: status_of(lambda: util(gpu(1))))
        == nvml.NVML_ERROR_GPU_IS_LOST
    )
    assert (nvml.nvmlDeviceGetCount(), util(gpu(0))) == (2, 0)


@on({"gpus": [{"unsupported": ["nvmlDeviceGetMemoryInfo*"]}, {}]})
def unsupported_is_per_gpu() -> None:
    assert status_of(used_mib, gpu(0)) == nvml.NVML_ERROR_NOT_SUPPORTED
    assert used_mib(gpu(1)) == 0


@on("old-driver")
def an_old_driver_lacks_new_functions() -> None:
    assert status_of(processes, gpu()) == nvml.NVML_ERROR_FUNCTION_NOT_FOUND
    assert (
        status_of(nvml.nvmlDeviceGetMigMode, gpu())
        == nvml.NVML_ERROR_FUNCTION_NOT_FOUND
    )
    assert nvml.nvmlDeviceGetMemoryInfo(gpu()).total == 16130 * MIB


@on({"missing": ["nvmlDeviceGetPowerUsage"], "gpus": [{}]})
def any_function_can_be_missing() -> None:
    assert (
        status_of(nvml.nvmlDeviceGetPowerUsage, gpu())
        == nvml.NVML_ERROR_FUNCTION_NOT_FOUND
    )


@on({"init_error": 18, "init_s": 0.3, "gpus": [{}]})
def init_can_be_slow_and_fail() -> None:
    start = time.monotonic()
    assert status_of(nvml.nvmlInit) == nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
    assert time.monotonic() - start >= 0.3
    assert status_of(nvml.nvmlDeviceGetCount) == nvml.NVML_ERROR_UNINITIALIZED


@on(
    {
        "gpus": [
            {"faults": [{"call": "nvmlDeviceGetUtilizationRates", "action": "block"}]},
            {},
        ]
    }
)
def a_blocked_call_holds_up_only_its_caller() -> None:
    blocked = threading.Thread(target=util, args=[gpu(0)], daemon=True)
    blocked.start()
    blocked.join(0.5)
    assert (util(gpu(1)), used_mib(gpu(0)), blocked.is_alive()) == (0, 0, True)


@on("a100")
def a_call_can_crash() -> None:
    node = {"faults": [{"call": "nvmlInit*", "action": "crash"}], "gpus": [{}]}
    result = with_node(node, sys.executable, "-c", "import pynvml; pynvml.nvmlInit()")
    assert result.returncode == -signal.SIGSEGV


@on("a100")
def a_program_outside_the_node_finds_no_driver() -> None:
    del os.environ["GPUWHY_SIM_SEGMENT"]
    command = [sys.executable, "-c", "import pynvml; pynvml.nvmlInit()"]
    assert (
        b"DriverNotLoaded"
        in subprocess.run(command, capture_output=True, check=False).stderr
    )


@on({"gpus": [{"encoder_util": 30, "decoder_util": 40, "pcie_replays": 7}]})
def exporters_readings_follow_the_file() -> None:
    device = gpu()
    assert nvml.nvmlDeviceGetEncoderUtilization(device)[0] == 30
    assert nvml.nvmlDeviceGetDecoderUtilization(device)[0] == 40
    assert nvml.nvmlDeviceGetPcieReplayCounter(device) == 7
    (field,) = nvml.nvmlDeviceGetFieldValues(device, [nvml.NVML_FI_DEV_MEMORY_TEMP])
    assert (field.nvmlReturn, field.value.uiVal) == (0, 38)


@on("geforce")
def a_geforce_card_has_no_gpm_or_memory_sensor() -> None:
    device = gpu()
    assert not nvml.nvmlGpmQueryDeviceSupport(device).isSupportedDevice
    (field,) = nvml.nvmlDeviceGetFieldValues(device, [nvml.NVML_FI_DEV_MEMORY_TEMP])
    assert field.nvmlReturn == nvml.NVML_ERROR_NOT_SUPPORTED


@on({"reload_after_s": 2, "reload_for_s": 0.5, "gpus": [{}]})
def a_reload_voids_the_session_until_it_is_started_again() -> None:
    device = gpu()
    eventually(lambda: status_of(util, device) == nvml.NVML_ERROR_UNKNOWN)
    nvml.nvmlShutdown()
    assert util(gpu()) == 0


@on({"gpus": [{"faults": [{"call": "nvmlDeviceGetUtil*", "action": "garbage"}]}]})
def garbage_comes_with_success_and_only_from_the_named_call() -> None:
    assert util(gpu()) > 100
    assert used_mib(gpu()) == 0


@on({"costs": [{"call": "nvmlDeviceGetUtil*", "us": 50000}], "gpus": [{}]})
def a_costly_call_burns_cpu_time() -> None:
    device = gpu()
    before_s = time.thread_time()
    util(device)
    assert time.thread_time() - before_s >= 0.05

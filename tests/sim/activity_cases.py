"""GPM, power, clocks, the link and Xids follow the work and the node file."""

import math
import time
from typing import Any

from harness import eventually, gpu, nvml, on, running, status_of, util

ANY, SM, TENSOR, DRAM, FP32, PCIE_RX = 1, 2, 5, 10, 12, 21


def gpm(device: Any, seconds: float = 0.3) -> dict[int, float]:
    ids = ANY, SM, TENSOR, DRAM, FP32, PCIE_RX
    request = nvml.c_nvmlGpmMetricsGet_t()
    request.version, request.numMetrics = 1, len(ids)
    request.sample1, request.sample2 = (nvml.nvmlGpmSampleAlloc() for _ in range(2))
    for i, metric in enumerate(ids):
        request.metrics[i].metricId = metric
    nvml.nvmlGpmSampleGet(device, request.sample1)
    if seconds:
        time.sleep(seconds)
    nvml.nvmlGpmSampleGet(device, request.sample2)
    nvml.nvmlGpmMetricsGet(request)
    assert all(request.metrics[i].nvmlReturn == 0 for i in range(len(ids)))
    return {metric: request.metrics[i].value for i, metric in enumerate(ids)}


def busy_gpm(device: Any) -> dict[int, float]:
    return dict(eventually(lambda: (found := gpm(device))[ANY] > 90 and found))


def watts(device: Any) -> float:
    return float(nvml.nvmlDeviceGetPowerUsage(device) / 1000)


def clock(device: Any) -> tuple[int, int]:
    return (
        nvml.nvmlDeviceGetClockInfo(device, nvml.NVML_CLOCK_SM),
        nvml.nvmlDeviceGetCurrentClocksEventReasons(device),
    )


@on({"gpus": [{}, {"cc": "9.0"}]})
def gpm_needs_hopper_and_samples_that_are_apart() -> None:
    supported = [
        nvml.nvmlGpmQueryDeviceSupport(gpu(i)).isSupportedDevice for i in (0, 1)
    ]
    assert supported == [0, 1]
    assert status_of(gpm, gpu(0)) == nvml.NVML_ERROR_NOT_SUPPORTED
    eventually(lambda: math.isnan(gpm(gpu(1), 0)[DRAM]))
    assert gpm(gpu(1), 0.05)[DRAM] == 0


@on("h100")
def a_hang_is_busy_on_few_sms_at_the_power_of_a_bare_context() -> None:
    device = gpu()
    with running("hang", "--hang-at-s=0"):
        metrics = busy_gpm(device)
        assert 5 < metrics[SM] < 7 and metrics[TENSOR] == metrics[DRAM] == 0
        eventually(lambda: util(device) > 95 and 119 < watts(device) < 130)
        assert nvml.nvmlDeviceGetUtilizationRates(device).memory == 0


@on("h100x8")
def the_kind_of_kernel_shows_in_gpm_and_power() -> None:
    with (
        running("healthy"),
        running("no-tensor-cores", "--device=1"),
        running("power-capped", "--device=2"),
    ):
        healthy, fp32 = busy_gpm(gpu(0)), busy_gpm(gpu(1))
        assert healthy[SM] > 85 and healthy[TENSOR] > 40 and healthy[DRAM] > 10
        assert fp32[TENSOR] == 0 and fp32[FP32] > 50
        eventually(lambda: watts(gpu(0)) > 500 and watts(gpu(2)) > 690)
        mhz, reasons = clock(gpu(2))
        assert (clock(gpu(0)), reasons) == ((1980, 0), 4) and mhz < 1980
        assert clock(gpu(3)) == (210, 1)


@on("h100")
def pageable_copies_count_as_utilisation_but_not_in_gpm() -> None:
    device = gpu()
    with running("transfer-bound", "--gpu-ms=0.01", "--kernels=1"):
        metrics = eventually(lambda: (found := gpm(device))[PCIE_RX] > 3000 and found)
        assert metrics[ANY] < 1 and metrics[PCIE_RX] < 7500
        eventually(lambda: 5 < util(device) < 20)


@on({"window_ms": 10, "gpus": [{"processes": [{"pid": 7, "util": 40}]}]})
def the_sample_buffer_keeps_the_last_71_windows() -> None:
    device, kind = gpu(), nvml.NVML_GPU_UTILIZATION_SAMPLES
    time.sleep(0.8)
    samples = nvml.nvmlDeviceGetSamples(device, kind, 0)[1]
    assert [sample.sampleValue.uiVal for sample in samples] == [40] * 71
    assert samples[70].timeStamp - samples[0].timeStamp == 700_000
    assert abs(samples[70].timeStamp / 1e6 - time.time()) < 5
    future_us = samples[70].timeStamp + 10**9
    assert status_of(nvml.nvmlDeviceGetSamples, device, kind, future_us) == 6


@on("a100")
def energy_is_the_sum_of_power() -> None:
    device = gpu()
    with running("healthy"):
        eventually(lambda: watts(device) > 300)
        start_mj, start_s = (
            nvml.nvmlDeviceGetTotalEnergyConsumption(device),
            time.monotonic(),
        )
        time.sleep(1)
        used_mj = nvml.nvmlDeviceGetTotalEnergyConsumption(device) - start_mj
        assert 200 < used_mj / 1000 / (time.monotonic() - start_s) < 420


@on({"gpus": [{"throttle": {"reasons": 64, "sm_clock_mhz": 700, "for_s": 4}}]})
def throttling_shows_its_clock_and_reason_while_it_lasts() -> None:
    device = gpu()
    with running("healthy"):
        eventually(lambda: clock(device) == (700, 64))
        assert nvml.nvmlDeviceGetMaxClockInfo(device, nvml.NVML_CLOCK_SM) == 1410
        eventually(lambda: clock(device) == (1410, 0))


@on({"gpus": [{"pcie_gen": 2, "pcie_width": 8}]})
def a_link_is_gen1_at_rest_and_at_its_own_best_under_load() -> None:
    device = gpu()
    assert nvml.nvmlDeviceGetCurrPcieLinkGeneration(device) == 1
    assert nvml.nvmlDeviceGetMaxPcieLinkGeneration(device) == 4
    assert nvml.nvmlDeviceGetMaxPcieLinkWidth(device) == 16
    with running("healthy"):
        eventually(lambda: nvml.nvmlDeviceGetCurrPcieLinkGeneration(device) == 2)
        assert nvml.nvmlDeviceGetCurrPcieLinkWidth(device) == 8


@on({"gpus": [{}, {"xids": [{"xid": 79, "after_s": 4}, {"xid": 48, "after_s": 0}]}]})
def only_xids_after_registration_arrive_and_each_once() -> None:
    devices, events = [gpu(0), gpu(1)], nvml.nvmlEventSetCreate()
    for device in devices:
        nvml.nvmlDeviceRegisterEvents(
            device, nvml.nvmlEventTypeXidCriticalError, events
        )
    event = nvml.nvmlEventSetWait_v2(events, 10_000)
    assert (event.eventData, nvml.nvmlDeviceGetIndex(event.device)) == (79, 1)
    assert status_of(nvml.nvmlEventSetWait_v2, events, 0) == nvml.NVML_ERROR_TIMEOUT
    nvml.nvmlEventSetFree(events)

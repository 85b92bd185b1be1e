"""libcuda's kernels, copies and waits, as its observer sees them."""

import ctypes as c
import subprocess
import tempfile
import time
from typing import Any

from harness import MIB, on, with_node, workload

KERNEL, TO_DEVICE, TO_HOST, ON_DEVICE, CONTEXT_SYNC, STREAM_SYNC = range(6)
BLOCKING_SYNC = 4
PTX = b".version 6.0 .entry work(.param .u64 duration_ns) {}"


class Activity(c.Structure):
    _fields_ = (
        ("kind", c.c_int),
        ("ordinal", c.c_int),
        ("start_ns", c.c_uint64),
        ("end_ns", c.c_uint64),
        ("name", c.c_char_p),
        ("grid", c.c_uint * 3),
        ("block", c.c_uint * 3),
        ("bytes", c.c_uint64),
        ("pinned", c.c_bool),
    )

    def ms(self) -> float:
        return float(self.end_ns - self.start_ns) / 1e6


class Cuda:
    def __init__(self, ordinal: int = 0, flags: int = BLOCKING_SYNC) -> None:
        self.library = c.CDLL("libcuda.so.1")
        self.seen: list[Activity] = []
        self.observer = c.CFUNCTYPE(None, c.POINTER(Activity))(
            lambda seen: self.seen.append(Activity.from_buffer_copy(seen.contents))
        )
        self.library.cuSimObserve(self.observer)
        self.call("cuInit", 0)
        self.make("cuCtxCreate_v2", flags, ordinal)
        module = self.make("cuModuleLoadData", PTX)
        self.function = self.make("cuModuleGetFunction", module, b"work")

    def call(self, name: str, *arguments: Any) -> None:
        assert getattr(self.library, name)(*arguments) == 0, name

    def make(self, name: str, *arguments: Any) -> c.c_void_p:
        result = c.c_void_p()
        self.call(name, c.byref(result), *arguments)
        return result

    def launch(self, ms: int) -> None:
        duration = c.c_uint64(ms * 10**6)
        parameters = (c.c_void_p * 1)(c.addressof(duration))
        self.call(
            "cuLaunchKernel",
            self.function,
            3,
            2,
            1,
            64,
            1,
            1,
            0,
            None,
            parameters,
            None,
        )


@on({"gpus": [{}, {"throttle": {"sm_clock_mhz": 470}}]})
def kernels_queue_in_order_and_take_longer_when_throttled() -> None:
    cuda = Cuda(1)
    cuda.launch(100)
    cuda.launch(10)
    cuda.call("cuStreamSynchronize", None)
    first, second, wait = cuda.seen
    assert (first.kind, first.ordinal, first.name) == (KERNEL, 1, b"work")
    assert (list(first.grid), list(first.block)) == ([3, 2, 1], [64, 1, 1])
    assert (round(first.ms()), round(second.ms())) == (300, 30)
    assert first.end_ns <= second.start_ns and second.end_ns <= wait.end_ns
    assert wait.kind == STREAM_SYNC and wait.end_ns <= time.monotonic_ns()


@on("a100")
def a_wait_spins_unless_the_context_asks_to_sleep() -> None:
    def cpu_s(flags: int) -> float:
        cuda = Cuda(flags=flags)
        cuda.launch(400)
        start_s = time.thread_time()
        cuda.call("cuCtxSynchronize")
        return time.thread_time() - start_s

    assert cpu_s(BLOCKING_SYNC) < 0.02 < cpu_s(0)


@on({"gpus": [{"cc": "9.0"}, {"cc": "9.0", "pcie_gen": 1}]})
def copies_are_slow_from_pageable_memory_or_on_a_bad_link() -> None:
    size = c.c_size_t(64 * MIB)

    def copy(ordinal: int, pinned: bool) -> Activity:
        cuda = Cuda(ordinal)
        data = cuda.make("cuMemAlloc_v2", size)
        pageable = c.create_string_buffer(size.value)
        host = cuda.make("cuMemAllocHost_v2", size) if pinned else pageable
        cuda.call("cuMemcpyHtoDAsync_v2", data, host, size, None)
        (seen,) = cuda.seen
        assert (seen.kind, seen.bytes, seen.pinned) == (TO_DEVICE, size.value, pinned)
        assert pinned or seen.end_ns <= time.monotonic_ns()
        assert cuda.library.cuMemcpyDtoH_v2(host, data, c.c_size_t(size.value + 1)) == 1
        return seen

    copies = copy(0, True), copy(0, False), copy(1, True)
    assert [round(size.value / seen.ms() / 1e6) for seen in copies] == [
        50,
        7,
        3,
    ]  # GB/s


@on("a100")
def cuinit_calls_the_injected_library_once() -> None:
    source = """#include <stdio.h>
        int cuInit(unsigned);
        int InitializeInjection(void) { return printf("injected %d\\n", cuInit(0)) > 0; }"""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/inject.so"
        driver = (
            with_node("a100", "printenv", "LD_LIBRARY_PATH")
            .stdout.split(":")[0]
            .strip()
        )
        command = [
            "cc",
            "-shared",
            "-fPIC",
            "-o",
            path,
            "-xc",
            "-",
            f"-L{driver}",
            "-lcuda",
        ]
        subprocess.run(command, input=source, text=True, check=True)
        result = with_node("a100", *workload("probe"), CUDA_INJECTION64_PATH=path)
        assert result.stdout.splitlines()[:2] == ["injected 0", "1 CUDA device"]
    assert (
        with_node("a100", *workload("probe"), CUDA_INJECTION64_PATH=path).returncode
        == 0
    )

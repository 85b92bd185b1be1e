"""A job for trace.bats, on the driver API. Its arguments name the steps that it takes in turn."""

import ctypes
import os
import signal
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
NAME = b"_ZN2at6native18elementwise_kernelINS0_10MulFunctorIfEEEEviT_"
PTX = b".version 7.0 .entry " + NAME + b"(.param .u64 duration_ns)"
function = c_void_p()


def check(status):
    if status:
        sys.exit(f"CUDA status {status}")


def device(ordinal):
    context, module = c_void_p(), c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), int(ordinal)))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuModuleLoadData(byref(module), PTX))
    check(cuda.cuModuleGetFunction(byref(function), module, NAME))


def queue(count, length_us="100"):
    length_ns = c_uint64(int(length_us) * 1000)
    parameters = (c_void_p * 1)(ctypes.addressof(length_ns))
    for _ in range(int(count)):
        check(cuda.cuLaunchKernel(function, 27, 1, 1, 32, 1, 1, 0, None, parameters, None))


def launch(*arguments):
    queue(*arguments)
    check(cuda.cuCtxSynchronize())


def copy():
    size, address, pinned = c_size_t(1 << 20), c_uint64(), c_void_p()
    check(cuda.cuMemAlloc_v2(byref(address), size))
    check(cuda.cuMemAllocHost_v2(byref(pinned), size))
    check(cuda.cuMemcpyHtoD_v2(address, ctypes.create_string_buffer(size.value), size))
    check(cuda.cuMemcpyDtoH_v2(pinned, address, size))


def subscribe():
    """As a profiler begins."""
    check(ctypes.CDLL("libcupti.so.11").cuptiSubscribe(byref(c_void_p()), None, None))


def profiler():
    return ctypes.CDLL("libsim-profiler.so")


def fork():
    if not os.fork():
        sys.exit(0)
    check(os.wait()[1])


STEPS = {
    "device": device,
    "queue": queue,
    "launch": launch,
    "copy": copy,
    "subscribe": subscribe,
    "import-profiler": profiler,
    "start-profiler": lambda: profiler().profiler_start(),
    "stop-profiler": lambda: print(profiler().profiler_stop(), flush=True),
    "fork": fork,
    "load": ctypes.CDLL,
    "sleep": lambda seconds: time.sleep(float(seconds)),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "signal-parent": lambda name: os.kill(os.getppid(), signal.Signals[name]),
    "close": lambda: os.closerange(3, 1024),
    "exec": lambda *steps: os.execv(sys.executable, [sys.executable, __file__, *steps]),
    "say": lambda text: print(text, flush=True),
}

for step in sys.argv[1:]:
    name, _, arguments = step.partition("=")
    STEPS[name](*filter(None, arguments.split(",")))

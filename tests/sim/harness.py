"""What the cases share. Each case runs in a process of its own, on a fresh node."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import pynvml  # type: ignore[import-untyped]

MIB = 1 << 20
PATIENCE_S = 15

Node = str | dict[str, Any]
Case = Callable[[], None]
CASES: dict[str, tuple[Node, Case]] = {}

nvml: Any = pynvml


def on(node: Node) -> Callable[[Case], Case]:
    def register(case: Case) -> Case:
        CASES[case.__name__] = (node, case)
        return case

    return register


def built(path: str) -> str:
    return os.path.join(os.environ["SIM_CHECK_BUILD"], path)


def with_node(
    node: Node, *command: str, **env: str
) -> subprocess.CompletedProcess[str]:
    name, text = (
        (node, "") if isinstance(node, str) else ("/dev/stdin", json.dumps(node))
    )
    return subprocess.run(
        [built("sim/with-node"), name, *command],
        input=text,
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_S,
        check=False,
    )


def workload(*arguments: str) -> list[str]:
    return [built("workloads/gpuwhy-workload"), *arguments]


@contextlib.contextmanager
def running(name: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    command = workload(name, "--seconds", "40", *arguments)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def gpu(index: int = 0) -> Any:
    nvml.nvmlInit()
    return nvml.nvmlDeviceGetHandleByIndex(index)


def eventually(question: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while not (answer := question()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return answer


def status_of(function: Callable[..., Any], *arguments: Any) -> int:
    try:
        function(*arguments)
    except nvml.NVMLError as error:
        return int(error.value)
    return 0


def processes(device: Any) -> list[Any]:
    return list(nvml.nvmlDeviceGetComputeRunningProcesses_v3(device))


def util(device: Any) -> int:
    return int(nvml.nvmlDeviceGetUtilizationRates(device).gpu)


def used_mib(device: Any) -> int:
    return int(nvml.nvmlDeviceGetMemoryInfo(device, nvml.nvmlMemory_v2).used // MIB)

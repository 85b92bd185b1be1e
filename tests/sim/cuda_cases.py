"""libcuda's enumeration, and what each workload does to the node."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from harness import (
    MIB,
    built,
    eventually,
    gpu,
    on,
    processes,
    running,
    used_mib,
    util,
    with_node,
    workload,
)

ENUMERATE = os.path.join(os.path.dirname(__file__), "enumerate.py")


def seen(node: dict[str, Any], **env: str) -> str:
    """The visible devices, each as the first two digits of its UUID."""
    result = with_node(node, sys.executable, "-S", ENUMERATE, **env)
    assert result.returncode == 0, result.stderr
    return " ".join(uuid[4:6] for uuid in json.loads(result.stdout))


@on("a100")
def the_fastest_gpu_comes_first_unless_pci_order_is_asked_for() -> None:
    node = {"gpus": [{"sms": 20}, {"sms": 80}, {"sms": 128}]}
    assert seen(node) == "a2 a0 a1"
    assert seen(node, CUDA_VISIBLE_DEVICES="1") == "a0"
    assert seen(node, CUDA_DEVICE_ORDER="PCI_BUS_ID") == "a0 a1 a2"


@on("a100")
def visible_devices_is_read_as_cuda_reads_it() -> None:
    node = {"gpus": [{}, {}, {}, {"accessible": False}]}
    for text, expected in {
        "": "",
        "2, 0": "a2 a0",
        "1gpu2,-1,0": "a1",
        "0,3,1": "a0",
        "1,0,1": "",
        "all": "",
        "GPU-a2,GPU-a0a0,1": "a2 a0",
        "GPU-a1,GPU-a,GPU-a0": "a1",
        "GPU-a1,GPU-a1a1": "",
        "4294967297": "a1",
        "GPU-A1A1": "a1",
        "GPU-a1a1a1a11111": "a1",
        "GPU-a1a1a1a1-1111-2222-3333-0000000000010 ,MIG-a2": "a1 a2",
        "gpu-a1": "",
    }.items():
        assert seen(node, CUDA_VISIBLE_DEVICES=text) == expected, text
    assert seen({"gpus": [{}]}, CUDA_VISIBLE_DEVICES="GPU-") == ""


@on("a100")
def one_mig_instance_is_visible_before_570() -> None:
    gpus = [{}, {"mig": [{"gi": 1}, {"gi": 2}]}]
    both = "MIG-b1,MIG-b0"
    assert seen({"gpus": gpus}) == "b0"
    assert seen({"gpus": gpus}, CUDA_VISIBLE_DEVICES=both) == "b1"
    assert seen({"gpus": gpus}, CUDA_VISIBLE_DEVICES="MIG-GPU-a1/2/0") == "b1"
    assert (
        seen({"gpus": gpus, "driver": "570.86"}, CUDA_VISIBLE_DEVICES=both) == "b1 b0"
    )


@on("a100")
def probe_says_whether_there_is_a_device() -> None:
    found = with_node("h100x8", *workload("probe"))
    assert found.returncode == 0 and found.stdout.count("H100") == 8
    assert (
        with_node("a100", *workload("probe"), CUDA_VISIBLE_DEVICES="").returncode == 1
    )


@on("a100x4")
def bare_contexts_cost_memory_and_do_no_work() -> None:
    with running("contexts", "--work-on", "1", "--context-on", "0,3"):
        eventually(lambda: util(gpu(1)) > 80)
        assert [used_mib(gpu(i)) for i in (0, 2, 3)] == [300, 0, 300]
        assert util(gpu(0)) == 0


@on("a100x4")
def unused_gpus_holds_all_and_works_on_one() -> None:
    with running("unused-gpus"):
        eventually(lambda: util(gpu(0)) > 80)
        assert all(used_mib(gpu(i)) > 30000 and util(gpu(i)) == 0 for i in (1, 2, 3))


@on("a100")
def stalls_swing_between_half_and_nothing() -> None:
    device = gpu()
    with running("stalls"):
        eventually(lambda: 45 <= util(device) <= 55)
        eventually(lambda: util(device) == 0)
        eventually(lambda: 45 <= util(device) <= 55)


@on("a100")
def only_no_context_maps_libcuda_and_neither_is_listed() -> None:
    with running("cpu-only") as plain, running("no-context") as initialised:
        eventually(
            lambda: "libcuda" in Path(f"/proc/{initialised.pid}/maps").read_text()
        )
        assert "libcuda" not in Path(f"/proc/{plain.pid}/maps").read_text()
        assert processes(gpu()) == []


@on("a100")
def a_leak_ends_out_of_memory_unless_it_is_slow() -> None:
    fast = with_node("a100", *workload("leak", "--seconds=0.5"))
    assert fast.returncode == 1 and "CUDA out of memory" in fast.stderr
    with running("leak", "--rate-mib=100", "--memory-pct=0", "--seconds=2") as job:
        eventually(lambda: any(p.usedGpuMemory > 320 * MIB for p in processes(gpu())))
        assert job.wait() == 0


@on("a100")
def every_workload_and_wait_ends_by_itself() -> None:
    names = "healthy warm-up cpu-only no-context unused-gpus stalls low-utilization"
    commands = [[name] for name in f"{names} slow-start idle-tail contexts".split()]
    waits = ["sleep", "pipe", "lock", "futex", "socket", "terminal", "stop", "spin"]
    commands += [["idle-holding", "--memory-pct=1", "--wait", wait] for wait in waits]
    # Each gets a node of its own, or they would compete for memory.
    launcher = [built("sim/with-node"), "a100"]
    jobs = [
        subprocess.Popen(
            launcher + workload(*command, "--seconds=0.3"), stdin=subprocess.DEVNULL
        )
        for command in commands
    ]
    assert [job.args for job in jobs if job.wait() != 0] == []

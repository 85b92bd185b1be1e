"""What watching costs on a real GPU: the job's slowdown, and CPU and memory beside nvidia-smi dmon.

usage: cost.py GPUWHY

One process launches small kernels as fast as it can, which is the kind of job that a driver call
can slow down most. It is timed by turns alone and with `gpuwhy attach` on it.
"""

import os
import statistics
import subprocess
import sys
import time

import psutil
import torch

TURNS = 8
TURN_S = 1.0
SETTLE_S = 0.4
SIDE_BY_SIDE_S = 8


def launches_per_s(seconds):
    value = torch.zeros(1 << 16, device="cuda")
    count, start_s = 0, time.perf_counter()
    while time.perf_counter() < start_s + seconds:
        for _ in range(200):
            value.add_(1)
        torch.cuda.synchronize()
        count += 200
    return count / (time.perf_counter() - start_s)


def attach(*options):
    command = [sys.argv[1], "attach", str(os.getpid()), *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def cpu_s(process):
    total_ns = 0
    for member in family(process):
        for thread in member.threads():
            with open(f"/proc/{member.pid}/task/{thread.id}/schedstat", encoding="ascii") as file:
                total_ns += int(file.read().split()[0])
    return total_ns / 1e9


def slowdown():
    ratios = []
    for _ in range(TURNS):
        alone = launches_per_s(TURN_S)
        watcher = attach()
        launches_per_s(SETTLE_S)
        ratios.append(alone / launches_per_s(TURN_S))
        watcher.terminate()
        watcher.wait()
    spread = ", ".join(f"{100 * (ratio - 1):+.1f}" for ratio in sorted(ratios))
    print(f"      slowdown at 200 ms: median {100 * (statistics.median(ratios) - 1):+.2f}% of {spread}")


def side_by_side():
    watchers = {
        "gpuwhy at 1 s": attach("--interval", "1000"),
        "gpuwhy at 200 ms": attach(),
        "nvidia-smi dmon": subprocess.Popen(["nvidia-smi", "dmon"], stdout=subprocess.DEVNULL),
    }
    launches_per_s(2)
    before = {name: cpu_s(process) for name, process in watchers.items()}
    launches_per_s(SIDE_BY_SIDE_S)
    for name, process in watchers.items():
        share = (cpu_s(process) - before[name]) / SIDE_BY_SIDE_S
        mib = sum(member.memory_full_info().pss for member in family(process)) / (1 << 20)
        print(f"      {name}: {100 * share:.2f}% of a core, {mib:.1f} MiB")
    for process in watchers.values():
        process.terminate()
        process.wait()


if __name__ == "__main__":
    launches_per_s(SETTLE_S)
    slowdown()
    side_by_side()

"""gpuwhy and its peers watch one job at the same time."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from machine import Node, cpu_s, helpers_of, memory_mib, on_terminal

WARM_UP_S = 10


@dataclass
class Cost:
    cpu_pct: float = 0
    pss_mib: float = 0
    rss_mib: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.cpu_pct + other.cpu_pct,
            self.pss_mib + other.pss_mib,
            self.rss_mib + other.rss_mib,
        )


@dataclass
class Watch:
    """PIDs by name: gpuwhy's processes, and the peers."""

    ours: dict[str, int]
    peers: dict[str, int]
    started_s: float
    costs: dict[str, Cost] = field(default_factory=dict)

    def measure(self, seconds: float) -> None:
        pids = self.ours | self.peers
        time.sleep(max(self.started_s + WARM_UP_S - time.monotonic(), 0))
        before = {name: cpu_s(pid) for name, pid in pids.items()}
        time.sleep(seconds)
        used = {name: cpu_s(pid) - before[name] for name, pid in pids.items()}
        for name, pid in pids.items():
            memory = memory_mib(pid, "Pss"), memory_mib(pid, "Rss")
            if not memory[0]:
                raise SystemExit(f"{name} ended while it was measured")
            self.costs[name] = Cost(100 * used[name] / seconds, *memory)

    def total(self, recording: bool) -> Cost:
        names = [name for name in self.ours if recording or "recorder" not in name]
        return sum((self.costs[name] for name in names), Cost())


@contextlib.contextmanager
def watched(
    build: Path, node: Node, kind: str, peers: dict[str, list[str]]
) -> Iterator[Watch]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        job = [sys.executable, "-B", str(Path(__file__).with_name("job.py"))]
        job += [str(build / "workloads/gpuwhy-workload"), kind, str(node.gpus)]
        options = ["--interval=1000", f"--json={folder}/r.json", f"-o{folder}/r.gpuwhy"]
        started_s = time.monotonic()
        run = subprocess.Popen(
            [str(build / "gpuwhy"), "run", *options, "--", *job],
            env=node.env,
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        with run:
            time.sleep(2)
            env = node.env | {"XDG_CONFIG_HOME": folder}
            pids = {
                name: stack.enter_context(on_terminal(command, env))
                for name, command in peers.items()
            }
            yield Watch(helpers_of(run.pid), pids, started_s)
        # A cost counts only if the job was really watched.
        report = json.loads(Path(folder, "r.json").read_text())
        seen = sum(gpu["job"]["used"] == "yes" for gpu in report["gpus"])
        if seen != node.gpus:
            raise SystemExit(f"gpuwhy saw the job on {seen} of {node.gpus} GPUs")


@dataclass
class DriverUse:
    calls_per_s: float
    held_pct: float


def driver_use(log: Path, pid: int, last_s: float | None = None) -> DriverUse:
    """From the simulated driver's log, over a process's whole life or its last seconds."""
    rows = [line.split() for line in log.read_text().splitlines()]
    calls = [(float(row[0]), int(row[4])) for row in rows if int(row[1]) == pid]
    end_s = calls[-1][0]
    span_s = min(last_s or end_s, end_s - calls[0][0])
    costs_us = [us for at_s, us in calls if at_s >= end_s - span_s]
    return DriverUse(len(costs_us) / span_s, sum(costs_us) / span_s / 1e4)

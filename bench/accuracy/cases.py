"""The benchmark's jobs, drawn at random from a seed. Nothing here knows gpuwhy's rules."""

import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HEALTHY = "healthy"
TRACE_CAUSES = ("launch-bound", "sync-bound", "transfer-bound")
LANE_MIB_PER_MS = {1: 0.19, 2: 0.38, 3: 0.75, 4: 1.5, 5: 3.0}  # by PCIe generation

Keys = dict[str, Any]


@dataclass
class Job:
    workload: str
    options: Keys
    node: Keys
    cores: float = 0.0  # about how much CPU it burns
    pinned: bool = False  # to the one core that it is given
    traced: bool = False
    may_fail: bool = False

    def arguments(self) -> list[str]:
        return [self.workload] + [
            f"--{name.replace('_', '-')}={round(value, 3) if isinstance(value, float) else value}"
            for name, value in self.options.items()
        ]


@dataclass
class Case:
    name: str
    kind: str
    label: str
    job: Job
    twin: Job | None


@dataclass
class Draw:
    """The dice for one case. Cases of a kind take the two models of GPU by turns."""

    dice: random.Random
    number: int
    nodes: Path
    has_quota: bool
    seconds: float = field(init=False)

    def __post_init__(self) -> None:
        self.seconds = self.between(12.3, 14.5)

    def between(self, low: float, high: float) -> float:
        return self.dice.uniform(low, high)

    def scale(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def one_in(self, count: int) -> bool:
        """Not left to chance, so that each variant is run, and on both models."""
        return self.number // 2 % count == count - 1

    def node(self, gpus: int = 1, model: str = "") -> Keys:
        model = model or ("h100", "a100")[self.number % 2]
        node: Keys = json.loads((self.nodes / f"{model}.json").read_text())
        if model == "a100":
            node["window_ms"] = self.dice.choice([167, 200])
            node["defaults"] = {
                "sm_clock_mhz": 1410,
                "power_context_w": self.dice.randint(55, 85),
            }
        node["defaults"]["pcie_max_gen"] = 5 if model == "h100" else 4
        return node | {"gpus": [{} for _ in range(gpus)]}

    def job(self, workload: str, cores: float = 0.0, **options: Any) -> Job:
        common = {
            "seconds": self.seconds,
            "seed": self.dice.randrange(10**6),
            "noise_pct": self.between(2, 25),
            "memory_pct": self.between(30, 80),
            "start_s": self.between(0, 0.4),
            "gpu_ms": self.scale(25, 250),
            "spin": 0,
        }
        node = self.node(options.get("ranks", 1))
        return Job(workload, common | options, node, cores)

    def ranks(self, workload: str, cores: float = 0.0, **options: Any) -> Job:
        lock_step = {
            "ranks": self.dice.choice([2, 3, 4]),
            "gpu_ms": self.between(150, 350),
            "noise_pct": self.between(0.5, 3),
        }
        return self.job(workload, cores, **lock_step | options)

    def slowdown(self) -> float:
        return self.scale(1.6, 6)


Pair = tuple[Job, Job | None]
Maker = Callable[[Draw], Pair]
KINDS: list[tuple[str, str, int, Maker]] = []


def kind(label: str, count: int) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        KINDS.append((maker.__name__.replace("_", "-"), label, count, maker))
        return maker

    return register


def with_fix(job: Job, cores: float = 0.0) -> Pair:
    """The twin needs only its time, so it does not spin."""
    options = job.options | {"fixed": 1, "spin": 0}
    return job, replace(job, options=options, cores=cores, pinned=False, traced=False)


def with_healthy_node(job: Job) -> Pair:
    return job, replace(job, node=job.node | {"gpus": [{} for _ in job.node["gpus"]]})


def slow_down(draw: Draw, job: Job, speed: float, after_s: float = 0) -> None:
    """Throttles the job's GPU, and gives it as much less work as keeps the run's length."""
    job.node["gpus"][0]["throttle"] = {
        "reasons": draw.dice.choice([0x20, 0x20, 0x48, 0x88]),
        "sm_clock_mhz": round(job.node["defaults"]["sm_clock_mhz"] * speed),
        "after_s": after_s,
    }
    job.options["seconds"] = after_s + (draw.seconds - after_s) * speed
    job.options["start_s"] = 0


def add_small_saves(draw: Draw, pair: Pair) -> Pair:
    """About a tenth of the run."""
    saves = {"save_every_s": draw.between(4, 5), "save_s": draw.between(0.4, 0.7)}
    for job in filter(None, pair):
        job.options |= saves
    return pair


# Causes. Those that burn a core have fewer cases, because each needs the core to itself.


@kind("input-cpu", 12)
def input_cpu(draw: Draw) -> Pair:
    job = draw.job("input-cpu-threads" if draw.one_in(3) else "input-cpu", cores=1)
    job.options["load_ms"] = job.options["gpu_ms"] * draw.slowdown()
    job.options["copy_mib"] = draw.dice.choice([0, 16])
    return with_fix(job, cores=0.15)


@kind("too-few-cores", 12)
def too_few_cores(draw: Draw) -> Pair:
    slowdown, gpu_ms = draw.scale(1.6, 4), draw.scale(20, 60)
    loaders = draw.dice.randint(math.ceil(slowdown) + 1, 8)
    options: Keys = {"gpu_ms": gpu_ms, "loaders": loaders, "load_ms": gpu_ms * slowdown}
    if draw.has_quota and draw.one_in(3):
        share = draw.between(0.4, 0.8)
        options |= {"quota_pct": 100 * share, "load_ms": gpu_ms * slowdown * share}
        return with_fix(draw.job("cpu-quota", share, **options), cores=0.15)
    job = draw.job("too-few-cores", 1, **options)
    return with_fix(replace(job, pinned=True), cores=0.15)


def slow_disk(draw: Draw, slowdown: float) -> Pair:
    job = draw.job("input-io", 0.06, gpu_ms=draw.scale(40, 200))
    job.options |= {
        "read_ms": job.options["gpu_ms"] * slowdown,
        "load_ms": job.options["gpu_ms"] * draw.between(0.01, 0.08),
        "loaders": draw.dice.randint(1, 4),
        "iops": draw.dice.randint(150, 600),
    }
    return with_fix(job, cores=0.08)


@kind("input-io", 15)
def input_io(draw: Draw) -> Pair:
    return slow_disk(draw, draw.slowdown())


@kind("checkpoint", 15)
def checkpoint(draw: Draw) -> Pair:
    every_s = draw.between(1.2, 3)
    saves: Keys = {
        "save_every_s": every_s,
        "save_s": every_s * draw.between(0.45, 1),
        "disk_mib": draw.between(40, 100),
    }
    make = draw.ranks if draw.one_in(7) else draw.job
    return with_fix(make("checkpoint", 0.02, **saves), cores=0.03)


@kind("host-bound", 12)
def host_bound(draw: Draw) -> Pair:
    gpu_ms = draw.scale(5, 100)
    job = draw.job(
        "host-bound", 1, gpu_ms=gpu_ms, host_ms=gpu_ms * draw.slowdown(), spin=1
    )
    if draw.one_in(3):  # loaders that keep up with ease
        job.options |= {"loaders": 2, "load_ms": gpu_ms * 0.05}
    else:
        job.pinned = draw.one_in(2)
    return with_fix(job, cores=0.2)


@kind("small-kernels", 15)
def small_kernels(draw: Draw) -> Pair:
    job = draw.job("small-kernels", sm_pct=draw.scale(2, 20))
    job.options["kernels"] = round(job.options["gpu_ms"] * draw.between(0.5, 2))
    return with_fix(job, cores=0.05)


@kind("small-batch", 15)
def small_batch(draw: Draw) -> Pair:
    step_ms, busy = draw.scale(15, 50), draw.between(0.1, 0.45)
    job = draw.job(
        "small-batch",
        gpu_ms=step_ms * busy,
        idle_ms=step_ms * (1 - busy),
        memory_pct=draw.between(2, 13),
    )
    return with_fix(job, cores=0.02)


@kind("no-tensor-cores", 15)
def no_tensor_cores(draw: Draw) -> Pair:
    """Without a trace only GPM shows it. The twin's gain is assumed, so it is not timed."""
    return replace(draw.job("no-tensor-cores"), node=draw.node(model="h100")), None


@kind("oversized", 15)
def oversized(draw: Draw) -> Pair:
    step_ms, busy = draw.scale(20, 80), draw.between(0.72, 1)
    job = draw.job(
        "oversized",
        gpu_ms=step_ms * busy,
        idle_ms=step_ms * (1 - busy),
        sm_pct=draw.between(35, 45),
        memory_pct=draw.between(2, 9),
    )
    return job, None


@kind("hang", 15)
def hang(draw: Draw) -> Pair:
    at_s = draw.seconds * draw.between(0.15, 0.4)
    if draw.one_in(7):
        return draw.job("hang", 1, hang_at_s=at_s, spin=1), None
    if draw.one_in(2):
        return draw.ranks("hang-ranks", hang_at_s=draw.dice.choice([0, 0, at_s])), None
    return draw.job("hang", hang_at_s=at_s), None


@kind("straggler", 15)
def straggler(draw: Draw) -> Pair:
    job, slowdown = draw.ranks("straggler", 0.03, slow_ms=0), draw.scale(1.4, 2.5)
    slow_rank = job.options["slow_rank"] = draw.dice.randrange(job.options["ranks"])
    if draw.one_in(2):
        job.options["slow_ms"] = job.options["gpu_ms"] * (slowdown - 1)
        job.cores = 0.6
        return with_fix(job, cores=0.03)
    # Application clocks: slow, and no fault that the driver would report.
    mhz = round(job.node["defaults"]["sm_clock_mhz"] / slowdown)
    job.node["gpus"][slow_rank]["throttle"] = {"reasons": 0x2, "sm_clock_mhz": mhz}
    job.options |= {"seconds": draw.seconds / slowdown, "start_s": 0}
    return with_healthy_node(job)


@kind("throttled", 15)
def throttled(draw: Draw) -> Pair:
    job = draw.job("throttled")
    after_s = draw.between(2, 5) if draw.one_in(2) else 0
    slow_down(draw, job, draw.between(0.3, 0.75), after_s)
    return with_healthy_node(job)


@kind("slow-link", 15)
def slow_link(draw: Draw) -> Pair:
    job = draw.job("slow-link", gpu_ms=draw.scale(25, 100))
    best = job.node["defaults"]["pcie_max_gen"]
    generation, width = draw.dice.choice(
        [(1, 16), (2, 16), (2, 8), (best, 2), (best, 1)]
    )
    job.node["gpus"][0] = {"pcie_gen": generation, "pcie_width": width}
    copy_ms = job.options["gpu_ms"] * draw.between(0.5, 1.5)
    job.options["copy_mib"] = copy_ms * LANE_MIB_PER_MS[generation] * width
    job.options["steps"] = math.ceil(
        1000 * draw.seconds / (job.options["gpu_ms"] + copy_ms)
    )
    return with_healthy_node(job)


@kind("gpu-error", 15)
def gpu_error(draw: Draw) -> Pair:
    job = draw.job("gpu-error")
    if draw.one_in(4):  # it falls off the bus, and takes the job with it
        end_s = draw.seconds - 0.2
        job.node["gpus"][0] = {
            "xids": [{"xid": 79, "after_s": end_s - 0.5}],
            "lost_after_s": end_s,
        }
        job.options["seconds"] += 2
        return replace(job, may_fail=True), None
    xid = draw.dice.choice([48, 64, 74, 95, 119])
    times = [draw.between(2, 11) for _ in range(draw.dice.randint(1, 3))]
    job.node["gpus"][0] = {"xids": [{"xid": xid, "after_s": at_s} for at_s in times]}
    return job, None


# Two causes at once. The label is the larger, and the twin fixes only that.


@kind("input-cpu", 2)
def mixed_loader_and_saves(draw: Draw) -> Pair:
    job = draw.job("input-cpu", 1, gpu_ms=draw.scale(25, 60))
    job.options["load_ms"] = job.options["gpu_ms"] * draw.between(3, 5)
    return add_small_saves(draw, with_fix(job, cores=0.15))


@kind("input-io", 4)
def mixed_disk_and_saves(draw: Draw) -> Pair:
    return add_small_saves(draw, slow_disk(draw, draw.between(3, 5)))


@kind("checkpoint", 4)
def mixed_saves_and_disk(draw: Draw) -> Pair:
    job = draw.job("checkpoint", 0.05, gpu_ms=draw.between(40, 80), loaders=2)
    job.options |= {
        "read_ms": job.options["gpu_ms"] * draw.between(1.15, 1.3),
        "save_every_s": draw.between(1.8, 2.2),
        "save_s": draw.between(1.8, 2.4),
    }
    return with_fix(job, cores=0.05)


@kind("host-bound", 2)
def mixed_host_and_fp32(draw: Draw) -> Pair:
    job = draw.job("host-bound", 1, gpu_ms=draw.scale(10, 50), kernel="fp32", spin=1)
    job.options["host_ms"] = job.options["gpu_ms"] * draw.between(3, 5)
    return with_fix(job, cores=0.15)


@kind("input-io", 2)
def mixed_disk_and_heat(draw: Draw) -> Pair:
    job, _ = slow_disk(draw, draw.between(4, 6))
    slow_down(draw, job, draw.between(0.8, 0.9))
    job.options["seconds"] = draw.seconds  # the disk sets the pace
    return with_fix(job, cores=0.08)


@kind("throttled", 2)
def mixed_heat_and_saves(draw: Draw) -> Pair:
    job = draw.job("throttled", save_every_s=1.8, save_s=draw.between(0.4, 0.6))
    slow_down(draw, job, draw.between(0.35, 0.45))
    job.options["seconds"] += 0.8  # the saves do not slow down
    return with_healthy_node(job)


@kind("small-kernels", 2)
def mixed_small_kernels_and_saves(draw: Draw) -> Pair:
    return add_small_saves(draw, small_kernels(draw))


# Causes that only a trace shows.


@kind("launch-bound", 4)
def launch_bound(draw: Draw) -> Pair:
    kernels, launch_us = draw.dice.randint(300, 1500), draw.between(10, 25)
    gpu_ms = kernels * launch_us / draw.between(2.5, 5) / 1000
    job = draw.job(
        "launch-bound", 1, kernels=kernels, launch_us=launch_us, gpu_ms=gpu_ms, spin=1
    )
    job.options["seconds"] *= (
        0.93  # tracing and the simulated driver add to each launch
    )
    return with_fix(replace(job, traced=True), cores=0.1)


@kind("sync-bound", 4)
def sync_bound(draw: Draw) -> Pair:
    kernels, kernel_us = draw.dice.randint(100, 400), draw.between(50, 300)
    job = draw.job(
        "sync-bound", 1, kernels=kernels, gpu_ms=kernels * kernel_us / 1000, spin=1
    )
    job.options["launch_us"] = kernel_us * draw.between(0.6, 0.9)
    return with_fix(replace(job, traced=True), cores=1)


@kind("transfer-bound", 4)
def transfer_bound(draw: Draw) -> Pair:
    copy_mib = draw.between(64, 256)
    gpu_ms = (
        copy_mib / 6.8 / draw.between(1, 4)
    )  # a pageable copy moves 6.8 MiB a millisecond
    job = draw.job("transfer-bound", 1, copy_mib=copy_mib, gpu_ms=gpu_ms, spin=1)
    return with_fix(replace(job, traced=True), cores=0.02)


# Healthy jobs of awkward shapes.


@kind(HEALTHY, 12)
def steady(draw: Draw) -> Pair:
    return draw.job("train", copy_mib=draw.between(0, 32)), None


@kind(HEALTHY, 12)
def warm_up(draw: Draw) -> Pair:
    if draw.one_in(2):
        return draw.job("train", start_s=draw.between(0.5, 1.2)), None
    options = {
        "seconds": draw.seconds,
        "util": draw.between(88, 100),
        "memory_pct": draw.between(30, 80),
    }
    return Job("warm-up", options, draw.node()), None


@kind(HEALTHY, 14)
def rare_checkpoints(draw: Draw) -> Pair:
    job = draw.job("rare-checkpoints", save_every_s=draw.between(6.5, 10))
    if draw.one_in(3):
        job.options |= {
            "save_async": 1,
            "save_s": 1.5,
            "save_every_s": draw.between(3, 5),
        }
    else:
        job.options["save_s"] = draw.between(0.2, 0.6)
    return job, None


@kind(HEALTHY, 14)
def validation(draw: Draw) -> Pair:
    job = draw.job("validation", validate_every_s=draw.between(2.5, 6))
    job.options["validate_s"] = draw.between(0.5, 1.5)
    return job, None


@kind(HEALTHY, 14)
def inference(draw: Draw) -> Pair:
    burst_s = draw.between(0.5, 2)
    job = draw.job(
        "inference", gpu_ms=draw.scale(15, 40), noise_pct=50, burst_s=burst_s
    )
    job.options["lull_s"] = burst_s * draw.between(0.04, 0.1)
    return job, None


@kind(HEALTHY, 10)
def fed(draw: Draw) -> Pair:
    share = draw.between(0.5, 0.8) if draw.number < 4 else draw.between(0.05, 0.15)
    job = draw.job(
        "fed", share, loaders=draw.dice.randint(1, 4), gpu_ms=draw.scale(40, 150)
    )
    job.options["load_ms"] = job.options["gpu_ms"] * share
    if draw.one_in(2):
        job.options["read_ms"] = job.options["gpu_ms"] * draw.between(0.1, 0.2)
    return job, None


@kind(HEALTHY, 6)
def spinning(draw: Draw) -> Pair:
    job = draw.job("spinning", 1, spin=1)
    job.options["host_ms"] = job.options["gpu_ms"] * draw.between(0, 0.6)
    return replace(job, pinned=draw.one_in(2)), None


@kind(HEALTHY, 10)
def power_capped(draw: Draw) -> Pair:
    return draw.job("power-capped"), None


@kind(HEALTHY, 12)
def even_ranks(draw: Draw) -> Pair:
    return draw.ranks("ranks"), None


@kind(HEALTHY, 6)
def traced(draw: Draw) -> Pair:
    job = draw.job("train", 0.02, copy_mib=draw.between(0, 32))
    job.options["kernels"] = round(job.options["gpu_ms"] * draw.between(0.5, 3))
    return replace(job, traced=True), None


def draw_cases(
    seed: int, nodes: Path, has_quota: bool, limit: int | None
) -> list[Case]:
    """Each case has dice of its own, so that adding one leaves the others as they were."""
    cases = []
    for name, label, count, maker in KINDS:
        for number in range(count)[:limit]:
            dice = random.Random(f"{seed} {name} {number}")
            job, twin = maker(Draw(dice, number, nodes, has_quota))
            cases.append(Case(f"{name}-{number:02}", name, label, job, twin))
    return cases

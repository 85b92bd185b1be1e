"""Runs the jobs, as many at once as leaves their timing alone, and keeps what they made."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from cases import Case, Job

OWN_CORE_FROM = 0.3  # a job that burns more gets a core to itself
WATCHING_CORES = 0.03  # gpuwhy and the simulated driver, for one job
LIGHT_SHARE = (
    0.5  # of the machine, for all light jobs together: more would make them queue
)
PATIENCE_S = 90
STAGGER_S = 0.1  # a job is at its busiest as it starts


@dataclass
class Run:
    job: Job
    stem: Path
    is_twin: bool

    def file(self, suffix: str) -> Path:
        return self.stem.with_name(self.stem.name + suffix)

    def recipe(self) -> str:
        return json.dumps(
            [self.job.arguments(), self.job.node, self.job.pinned, self.job.traced]
        )

    def is_done(self) -> bool:
        done = self.file(".done")
        kept = self.file(".log" if self.is_twin else ".gpuwhy").exists()
        return kept and done.exists() and done.read_text() == self.recipe()

    def wall_s(self) -> float | None:
        """The job's own measure, which leaves out gpuwhy's start and report."""
        found = re.search(
            r"^\d+ steps in ([\d.]+) s$", self.file(".log").read_text(), re.MULTILINE
        )
        return float(found[1]) if found else None


def runs_of(case: Case, folder: Path) -> list[Run]:
    twin = [Run(case.twin, folder / f"{case.name}.twin", True)] if case.twin else []
    return [Run(case.job, folder / case.name, False), *twin]


def clean_environment() -> dict[str, str]:
    """This shell's GPUs and scheduler have nothing to do with the simulated node."""
    prefixes = ("CUDA_", "GPUWHY_SIM_", "SLURM_", "NVIDIA_")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(prefixes)
    }


@dataclass
class Running:
    run: Run
    process: subprocess.Popen[bytes]
    core: int | None
    start_s: float

    def stop(self) -> None:
        os.killpg(self.process.pid, signal.SIGTERM)


def start(build: Path, run: Run, core: int | None) -> Running:
    run.file(".done").unlink(missing_ok=True)
    run.file(".node.json").write_text(json.dumps(run.job.node))
    command = [str(build / "sim/with-node"), str(run.file(".node.json"))]
    if not run.is_twin:
        command += [
            str(build / "gpuwhy"),
            "run",
            "--force",
            "-o",
            str(run.file(".gpuwhy")),
        ]
        command += ["--trace", "--"] if run.job.traced else ["--"]
    if run.job.pinned:
        command += ["taskset", "--cpu-list", str(core)]
    command += [str(build / "workloads/gpuwhy-workload"), *run.job.arguments()]
    with run.file(".log").open("wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=clean_environment() | {"TMPDIR": str(run.stem.parent)},
            start_new_session=True,
        )
    return Running(run, process, core, time.monotonic())


def has_ended(running: Running) -> bool:
    status = running.process.poll()
    run = running.run
    if status is None:
        if time.monotonic() > running.start_s + PATIENCE_S:
            running.stop()
    elif status == 0 or (status == 1 and run.job.may_fail):
        run.file(".done").write_text(run.recipe())
    else:
        print(
            f"{run.stem.name} ended with {status}: see {run.file('.log')}",
            file=sys.stderr,
        )
    return status is not None


def run_all(build: Path, waiting: list[Run], own_cores: bool) -> None:
    cores = os.sched_getaffinity(0)
    active: list[Running] = []
    try:
        while waiting or active:
            active = [running for running in active if not has_ended(running)]
            free = cores - {running.core for running in active}
            load = sum(running.run.job.cores + WATCHING_CORES for running in active)
            if waiting and own_cores and free:
                active.append(start(build, waiting.pop(), min(free)))
            elif waiting and not own_cores and load < LIGHT_SHARE * len(cores):
                active.append(start(build, waiting.pop(), None))
            time.sleep(STAGGER_S)
    finally:
        for running in active:
            if running.process.poll() is None:
                running.stop()
                running.process.wait()


def record(build: Path, folder: Path, cases: list[Case], again: bool) -> None:
    folder.mkdir(exist_ok=True)
    runs = [
        run
        for case in cases
        for run in runs_of(case, folder)
        if again or not run.is_done()
    ]
    random.Random(0).shuffle(
        runs
    )  # so that the jobs that use the disk do not all come together
    for own_cores, text in (False, "many at a time"), (True, "one to a core"):
        batch = [run for run in runs if (run.job.cores >= OWN_CORE_FROM) == own_cores]
        if batch:
            print(f"Recording {len(batch)} runs, {text}", file=sys.stderr)
            run_all(build, batch, own_cores)

"""A training job's twin does the same steps sooner, and neither leaves anything behind."""

import os
import signal
import tempfile
from pathlib import Path

from harness import eventually, gpu, on, processes, running, util, with_node, workload

CAUSES = {
    "input-cpu": [],
    "input-cpu-threads": [],
    "too-few-cores": ["--loaders=2"],
    "checkpoint": ["--save-every-s=0.1", "--save-s=0.3", "--disk-mib=20"],
    "host-bound": ["--spin=0"],
    "small-kernels": [],
    "small-batch": [],
    "no-tensor-cores": [],
    "straggler": ["--gpu-ms=40", "--slow-ms=80"],
    "launch-bound": ["--spin=0"],
    "transfer-bound": ["--spin=0"],
}


def steps_and_time(*arguments: str) -> tuple[int, float]:
    result = with_node("a100x4", *workload(*arguments, "--seconds=0.6"))
    assert result.returncode == 0, result.stderr
    words = result.stdout.split()
    return int(words[0]), float(words[3])


@on("a100")
def a_twin_does_the_same_steps_sooner() -> None:
    for name, options in CAUSES.items():
        steps, slow_s = steps_and_time(name, *options)
        twin_steps, fast_s = steps_and_time(name, *options, "--fixed")
        assert steps == twin_steps > 0 and fast_s < slow_s, (name, slow_s, fast_s)


@on("a100")
def a_hang_ends_by_itself_with_its_steps_undone() -> None:
    assert steps_and_time("hang-ranks")[0] == 0
    assert 0 < steps_and_time("hang")[0] < steps_and_time("hang", "--fixed")[0]


@on("a100x4")
def the_ranks_that_wait_for_a_straggler_look_busiest() -> None:
    with running("straggler", "--gpu-ms=20", "--slow-ms=60") as job:
        eventually(
            lambda: min(util(gpu(i)) for i in (0, 1, 3)) > 70 and 0 < util(gpu(2)) < 40
        )
        pids = {entry.pid for i in range(4) for entry in processes(gpu(i))}
        assert len(pids) == 4 and job.pid not in pids


@on("a100")
def a_job_that_is_told_to_end_removes_its_files_and_cgroups() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = folder
        with running("fed", "--save-every-s=5") as job:
            eventually(lambda: util(gpu()) > 0)
            assert len(os.listdir(folder)) == 2
            job.terminate()
            assert job.wait() == -signal.SIGTERM
        assert os.listdir(folder) == []
        assert not list(Path("/sys/fs/cgroup").rglob(f"gpuwhy-workload.{job.pid}"))


@on("a100")
def bad_options_are_refused() -> None:
    for option in (
        "--ranks=0",
        "--loaders=1.5",
        "--kernel=int8",
        "--slow-rank=1",
        "--util=5",
    ):
        result = with_node("a100", *workload("train", option))
        assert result.returncode == 2 and option.split("=")[0] in result.stderr, option
    assert "need a GPU each" in with_node("a100", *workload("ranks")).stderr

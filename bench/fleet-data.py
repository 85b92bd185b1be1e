"""Backfills a made-up week of 1,000 GPUs with promtool, and writes down the true answers."""

import json
import random
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

START_S = 1_767_225_600  # 2026-01-01 00:00 UTC
WEEK_S = 7 * 86400
BLOCK_S = (
    6 * 3600
)  # promtool reads its whole input for every block, so each gets its own
SCRAPE_S = 60
NODES, GPUS_PER_NODE = 125, 8
# The cause, and the utilisation that goes with it.
KINDS = [
    ("unexplained", 94),
    ("unexplained", 85),
    ("input-cpu", 30),
    ("idle-holding-memory", 0),
]


@dataclass
class Job:
    id: int  # 0 while the GPUs are free
    node: int
    gpus: range
    from_s: int
    to_s: int
    cause: str
    util: int


def schedule() -> list[Job]:
    rng = random.Random(1)
    jobs: list[Job] = []
    for node in range(NODES):
        size = rng.choice([1, 2, 4, 4, 8, 8])
        for first in range(0, GPUS_PER_NODE, size):
            at_s = START_S
            while at_s < START_S + WEEK_S:
                free = rng.random() < 0.2
                length_s = SCRAPE_S * (
                    5 + int(rng.expovariate(1 / (180 if free else 600)))
                )
                to_s = min(at_s + length_s, START_S + WEEK_S)
                cause, util = ("", 0) if free else rng.choice(KINDS)
                gpus = range(first, first + size)
                jobs.append(
                    Job(
                        0 if free else len(jobs) + 1,
                        node,
                        gpus,
                        at_s,
                        to_s,
                        cause,
                        util,
                    )
                )
                at_s = to_s
    return jobs


def gpu_labels(job: Job, gpu: int) -> str:
    return f'gpu="{gpu}",UUID="GPU-{job.node:08x}-0000-4000-8000-{gpu:012x}"'


def dcgm_lines(job: Job, times: range) -> Iterator[str]:
    for gpu in job.gpus:
        labels = (
            f'{gpu_labels(job, gpu)},modelName="NVIDIA H100",Hostname="n{job.node}",'
            f'instance="n{job.node}:9400",job="dcgm"'
            + (f',hpc_job="{job.id}"' if job.id else "")
        )
        sway = 3 if job.util else 0
        for name, base, swing in (
            ("GPU_UTIL", job.util, sway),
            ("FB_USED", 40000 if job.id else 0, 0),
            ("POWER_USAGE", 70 + 6 * job.util, 1.37),
        ):
            head = f"DCGM_FI_DEV_{name}{{{labels}}} "
            values = [f"{head}{base + swing * step:g} " for step in (-1, 0, 1)]
            yield "".join([f"{values[t // SCRAPE_S % 3]}{t}\n" for t in times])


def serve_lines(job: Job, times: range) -> Iterator[str]:
    if not job.id:
        return
    labels = (
        f'Hostname="n{job.node}",instance="n{job.node}:9401",job="gpuwhy",'
        f'hpc_job="{job.id}",user="u{job.id % 90}"'
    )
    for gpu in job.gpus:
        head = f"gpuwhy_job_gpu_info{{{labels},{gpu_labels(job, gpu)}}} 1 "
        yield "".join([f"{head}{t}\n" for t in times])
    for head, rate in (
        (f'gpuwhy_job_gpu_seconds_total{{{labels},cause="working"}}', job.util / 100),
        (
            f'gpuwhy_job_gpu_seconds_total{{{labels},cause="{job.cause}"}}',
            1 - job.util / 100,
        ),
        (f"gpuwhy_job_energy_joules_total{{{labels}}}", 70 + 6 * job.util),
    ):
        rate *= len(job.gpus)
        yield "".join([f"{head} {rate * (t - job.from_s):.1f} {t}\n" for t in times])


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    jobs = schedule()
    text = folder / "block.txt"
    for kind, lines in (("dcgm", dcgm_lines), ("serve", serve_lines)):
        for block_s in range(START_S, START_S + WEEK_S, BLOCK_S):
            with text.open("w") as out:
                for job in jobs:
                    # Scrapes fall on the half minute.
                    first_s = max(job.from_s, block_s) + SCRAPE_S // 2
                    times = range(first_s, min(job.to_s, block_s + BLOCK_S), SCRAPE_S)
                    if times:
                        out.writelines(lines(job, times))
                out.write("# EOF\n")
            backfill = [
                "promtool",
                "tsdb",
                "create-blocks-from",
                "--max-block-duration=6h",
            ]
            subprocess.run(
                [*backfill, "openmetrics", "-q", text, folder / kind], check=True
            )
    text.unlink()
    real = [job for job in jobs if job.id]
    lost_s = sum(
        len(job.gpus) * (job.to_s - job.from_s) * (1 - job.util / 100) for job in real
    )
    truth = {"to": START_S + WEEK_S, "jobs": len(real), "lost_gpu_h": lost_s / 3600}
    (folder / "truth.json").write_text(json.dumps(truth))


main()

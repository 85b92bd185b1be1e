"""Replays recordings, and holds what gpuwhy says against their labels."""

import json
import statistics
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import HEALTHY, TRACE_CAUSES

RIGHT_GOAL, CAUSE_RUNS = 0.95, 200
ALARM_GOAL, HEALTHY_RUNS = 0.01, 100
ERROR_GOAL = 0.2
NO_RECORDING = "(unreadable)"


@dataclass
class Result:
    name: str
    label: str
    first: str
    alarm: bool  # a warning or an error, or no answer at all
    predicted: float | None
    measured: float | None

    def is_right(self) -> bool:
        return not self.alarm if self.label == HEALTHY else self.first == self.label

    def error(self) -> float | None:
        """Of the predicted speed-up. A wrong finding's says nothing about this twin."""
        if self.is_right() and self.predicted and self.measured:
            return abs(self.predicted / self.measured - 1)
        return None


def replay(gpuwhy: Path, recording: Path, label: str, measured: float | None) -> Result:
    command = [str(gpuwhy), "explain", "--json", str(recording)]
    output = subprocess.run(command, capture_output=True, check=False)
    if output.returncode != 0:
        return Result(recording.stem, label, NO_RECORDING, True, None, measured)
    findings = json.loads(output.stdout)["findings"]
    first: dict[str, Any] = findings[0] if findings else {"id": "(none)"}
    alarm = any(finding["severity"] != "info" for finding in findings)
    return Result(
        recording.stem, label, first["id"], alarm, first.get("speedup_max"), measured
    )


def errors_of(results: list[Result]) -> list[float]:
    return [error for result in results if (error := result.error()) is not None]


def print_table(results: list[Result]) -> None:
    print(f"{'planted':16} {'right':>7}  {'speed-up error':>14}  first finding")
    for label in sorted(
        {result.label for result in results}, key=lambda x: (x == HEALTHY, x)
    ):
        own = [result for result in results if result.label == label]
        right = f"{sum(result.is_right() for result in own)}/{len(own)}"
        errors = errors_of(own)
        error = f"{statistics.median(errors):.0%} of {len(errors):2}" if errors else "-"
        counts = Counter(result.first for result in own).most_common()
        said = ", ".join(f"{first} {count}" for first, count in counts)
        print(f"{label:16} {right:>7}  {error:>14}  {said}")
    for result in results:
        if not result.is_right():
            print(f"wrong: {result.name}: {result.first}")


def figures(results: list[Result]) -> list[tuple[str, str, bool]]:
    """Each is a figure, its goal, and whether that is met."""

    def share(part: int, whole: int) -> str:
        return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")

    healthy = [result for result in results if result.label == HEALTHY]
    traced = [result for result in results if result.label in TRACE_CAUSES]
    causes = [
        result for result in results if result.label not in (HEALTHY, *TRACE_CAUSES)
    ]
    right, traced_right = (
        sum(one.is_right() for one in group) for group in (causes, traced)
    )
    alarms = sum(result.alarm for result in healthy)
    errors = errors_of(results)
    twins = sum(result.measured is not None for result in results)
    median = f"{statistics.median(errors):.1%}" if errors else "none"
    rows = [
        (
            f"First finding right: {share(right, len(causes))}",
            f"at least {RIGHT_GOAL:.0%} of at least {CAUSE_RUNS}",
            len(causes) >= CAUSE_RUNS and right >= RIGHT_GOAL * len(causes),
        ),
        (
            f"Healthy runs with a warning or error: {share(alarms, len(healthy))}",
            f"at most {ALARM_GOAL:.0%} of at least {HEALTHY_RUNS}",
            len(healthy) >= HEALTHY_RUNS and alarms <= ALARM_GOAL * len(healthy),
        ),
        (
            f"Median error of the speed-up: {median}, predicted for {len(errors)} of {twins} twins",
            f"at most {ERROR_GOAL:.0%}",
            bool(errors) and statistics.median(errors) <= ERROR_GOAL,
        ),
    ]
    if traced:
        text = f"First finding right, of causes that need a trace: {share(traced_right, len(traced))}"
        rows.append(
            (
                text,
                f"at least {RIGHT_GOAL:.0%}",
                traced_right >= RIGHT_GOAL * len(traced),
            )
        )
    return rows


def read_real(gpuwhy: Path, folder: Path) -> list[Result]:
    labels = folder / "labels.tsv"
    results = []
    for number, line in enumerate(labels.read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            name, label, speedup = line.split("\t")
            measured = None if speedup == "-" else float(speedup)
        except ValueError:
            raise ValueError(
                f"{labels}:{number}: expected FILE, a finding's id or healthy, "
                "and a speed-up or -, with tabs between"
            ) from None
        results.append(replay(gpuwhy, folder / name, label, measured))
    return results

"""The library's reports, copied into plain values."""

from __future__ import annotations

import ctypes
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

from ._library import call, items

# In the order of gpuwhy.h's enumerations.
_NAMES = ("name", "uuid", "pci_bus_id", "parent_uuid", "scheduler_name", "host")
_NUMBERS = ("cuda", "tensorflow", "index", "minor", "rank")
_METRICS = (
    "util_pct",
    "sm_active_pct",
    "memory_util_pct",
    "memory_used_mib",
    "memory_total_mib",
    "temperature_c",
    "power_w",
    "power_limit_w",
    "sm_clock_mhz",
    "memory_clock_mhz",
)
_SEVERITIES = ("info", "warning", "error")


@dataclass(frozen=True)
class GPU:
    """A GPU or MIG instance. What is unknown is None, never zero.

    Readings are of the whole device, whoever uses it. After a watch or from a file they are means.
    """

    cuda: int | None
    """The N of cuda:N in the process; None if CUDA does not see it."""
    tensorflow: int | None
    """The N of /gpu:N."""
    index: int | None
    """nvidia-smi's number."""
    minor: int | None
    """The N of /dev/nvidiaN."""
    rank: int | None
    """Of the task that had it, in a job of several."""
    name: str | None
    """The product."""
    uuid: str | None
    pci_bus_id: str | None
    parent_uuid: str | None
    """Set for a MIG instance."""
    scheduler_name: str | None
    """Such as HTCondor's CUDA1."""
    host: str | None
    allotted: bool | None
    """Whether the scheduler gave it to the job."""
    util_pct: float | None
    sm_active_pct: float | None
    memory_util_pct: float | None
    memory_used_mib: float | None
    memory_total_mib: float | None
    temperature_c: float | None
    power_w: float | None
    power_limit_w: float | None
    sm_clock_mhz: float | None
    memory_clock_mhz: float | None
    missing: Mapping[str, str] = field(repr=False, compare=False)
    """Why each reading that is None is so, as in {"power_w": "not supported"}."""


@dataclass(frozen=True)
class Finding:
    """`gpuwhy explain --finding ID` describes each kind."""

    id: str
    severity: str
    """info, warning or error."""
    summary: str
    evidence: tuple[str, ...]
    fix: str | None
    lost_gpu_s: float | None
    gpus: tuple[GPU, ...] = field(repr=False)


@dataclass(frozen=True)
class Report:
    """Prints as the command's text, and shows as its page in a notebook."""

    verdict: str
    findings: tuple[Finding, ...]
    """The one to read first comes first."""
    gpus: tuple[GPU, ...] = field(repr=False)
    """Every GPU, in nvidia-smi's order."""
    my_gpus: tuple[GPU, ...] = field(repr=False)
    """Those that the process's CUDA sees, by ordinal."""
    order_guessed: bool = field(repr=False)
    text: str = field(repr=False)
    json: str = field(repr=False)
    markdown: str = field(repr=False)
    html: str = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON, parsed."""
        parsed: dict[str, Any] = json.loads(self.json)
        return parsed

    def __str__(self) -> str:
        return self.text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.text)

    def _repr_html_(self) -> str:
        # The frame keeps the page's style and script away from the notebook. Without the base, a
        # link within the page would load the notebook's address.
        page = self.html.replace("<meta", '<base href="about:srcdoc"><meta', 1)
        return (
            '<iframe sandbox="allow-scripts" title="gpuwhy report" '
            f'style="width:100%;height:44em;border:0;resize:vertical" srcdoc="{escape(page)}">'
            "</iframe>"
        )


def _gpu(handle: int) -> GPU:
    values: dict[str, Any] = {"missing": {}}
    for code, name in enumerate(_NAMES):
        values[name] = call("gpu_name", handle, code)
    for code, name in enumerate(_NUMBERS):
        number = call("gpu_number", handle, code)
        values[name] = None if number < 0 else number
    for code, name in enumerate(_METRICS):
        reading = ctypes.c_double()
        reason = call("gpu_reading", handle, code, reading)
        values[name] = None if reason else reading.value
        if reason:
            values["missing"][name] = call("reason_text", reason)
    allotted = call("gpu_allotted", handle)
    return GPU(allotted=None if allotted < 0 else bool(allotted), **values)


def _finding(handle: int, gpus: Mapping[int, GPU]) -> Finding:
    lost_gpu_s = call("finding_lost_gpu_s", handle)
    return Finding(
        id=call("finding_id", handle),
        severity=_SEVERITIES[call("finding_severity", handle)],
        summary=call("finding_summary", handle),
        evidence=items("finding_evidence", handle),
        fix=call("finding_fix", handle),
        lost_gpu_s=None if math.isnan(lost_gpu_s) else lost_gpu_s,
        gpus=tuple(gpus[gpu] for gpu in items("finding_gpu", handle)),
    )


def take_report(handle: int) -> Report:
    """Copies a gpuwhy_report and frees it."""
    try:
        gpus = {gpu: _gpu(gpu) for gpu in items("report_gpu", handle)}
        return Report(
            verdict=call("report_verdict", handle),
            findings=tuple(_finding(one, gpus) for one in items("report_finding", handle)),
            gpus=tuple(gpus.values()),
            my_gpus=tuple(gpus[gpu] for gpu in items("report_my_gpu", handle)),
            order_guessed=bool(call("report_order_guessed", handle)),
            text=call("report_text", handle),
            json=call("report_json", handle),
            markdown=call("report_markdown", handle),
            html=call("report_html", handle),
        )
    finally:
        call("report_free", handle)

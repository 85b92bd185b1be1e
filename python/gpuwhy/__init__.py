"""Which GPU is my job on, is it really being used, and if not, why?

>>> gpuwhy.gpus()[0].uuid
>>> with gpuwhy.watch() as w:
...     train()
>>> print(w)
"""

from __future__ import annotations

import os

from ._library import Error, NoDriverError, call, call_or_raise, options, strings
from ._report import GPU, Finding, Report, take_report
from ._watch import Watch

__all__ = [
    "GPU",
    "Error",
    "Finding",
    "NoDriverError",
    "Report",
    "Watch",
    "explain",
    "gpus",
    "look",
    "watch",
]
__version__: str = call("version")


def gpus(pid: int = 0) -> list[GPU]:
    """The GPUs that CUDA sees in this process, or in another, by ordinal: [0] is cuda:0.

    It goes by os.environ as it is now, and does not start CUDA. Raises NoDriverError.
    """
    return list(look(pid).my_gpus)


def look(pid: int = 0) -> Report:
    """The whole of `gpuwhy which`: the hidden GPUs too, and what is wrong with the choice."""
    return take_report(call_or_raise("look", pid))


def watch(
    pid: int = 0,
    *,
    interval_ms: int | None = None,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    expect: str | None = None,
    stacks: bool = False,
    redact: bool = False,
    show: bool = True,
) -> Watch:
    """Starts to watch this process, or another, with its children. A verdict needs ten seconds.

    The keywords are the options of `gpuwhy attach`; `output` is a recording. With `show`, a
    notebook shows the page when the `with` block ends.
    """
    chosen = options(
        interval=interval_ms,
        output=None if output is None else os.fspath(output),
        force=force,
        expect=expect,
        stacks=stacks,
        redact=redact,
    )
    return Watch(call_or_raise("watch_start", pid, chosen), show)


def explain(
    *paths: str | os.PathLike[str],
    from_: str | None = None,
    to: str | None = None,
    gpu: str | int | None = None,
    fields: str | None = None,
    interval_ms: int | None = None,
    gpu_count: int | None = None,
    redact: bool = False,
) -> Report:
    """The report of a job's recordings, logs or traces, as `gpuwhy explain` with these options."""
    chosen = options(
        from_=from_,
        to=to,
        gpu=gpu,
        fields=fields,
        interval=interval_ms,
        gpu_count=gpu_count,
        redact=redact,
    )
    return take_report(call_or_raise("explain", strings(paths), chosen))

"""A gpuwhy_watch as a context manager."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
import weakref
from typing import Any

from ._library import Error, call, call_or_raise
from ._report import Finding, Report, take_report

# Python handles Ctrl-C only between calls.
_LONGEST_CALL_S = 0.1


def _stop(handle: int) -> Report | Error:
    try:
        return take_report(call_or_raise("watch_stop", handle))
    except Error as error:
        return error


class Watch:
    """What `gpuwhy.watch()` returns. Prints and shows as its report."""

    def __init__(self, handle: int, show: bool) -> None:
        self._handle = handle
        self._show = show
        self._lock = threading.RLock()
        self._outcome: Report | Error = Error("the watch was interrupted as it stopped")
        self._stop = weakref.finalize(self, _stop, handle)

    def __enter__(self) -> Watch:  # noqa: PYI034 (typing.Self needs Python 3.11)
        return self

    def __exit__(self, *_: object) -> None:
        # A failure of ours is not the block's. It is raised when the report is asked for.
        with contextlib.suppress(Exception):
            report = self.stop()
            ipython = sys.modules.get("IPython")
            if self._show and ipython and hasattr(ipython.get_ipython(), "kernel"):
                ipython.display.display(report)

    def stop(self) -> Report:
        """Ends the watch, if it still runs, and returns its report."""
        with self._lock:
            self._outcome = self._stop() or self._outcome
            return self.report

    def wait(self, timeout_s: float = math.inf) -> bool:
        """Waits for the watched process to end. False if the time ran out first."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            left_s = min(deadline_s - time.monotonic(), _LONGEST_CALL_S)
            with self._lock:
                if not self._stop.alive or call("watch_wait", self._handle, left_s):
                    return True
            if left_s < _LONGEST_CALL_S:
                return False
            time.sleep(0.001)  # lets another thread take the lock

    @property
    def report(self) -> Report:
        """The report so far, or the final one once the watch has stopped."""
        with self._lock:
            if self._stop.alive:
                return take_report(call_or_raise("watch_report", self._handle))
            if isinstance(self._outcome, Error):
                raise self._outcome
            return self._outcome

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.report.findings

    def __str__(self) -> str:
        return self.report.text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        self.report._repr_pretty_(printer, cycle)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

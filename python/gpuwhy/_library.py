"""gpuwhy.h, declared for ctypes."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
_NO_DRIVER = 2


class Error(Exception):
    """A call failed. The message says on what, and what to do."""


class NoDriverError(Error):
    """The NVIDIA driver is missing, broken or does not answer."""


class _CError(ctypes.Structure):
    _fields_ = (("status", c_int), ("text", ctypes.c_char * 1024))


_LIST = POINTER(c_char_p)
_ERROR = POINTER(_CError)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "look": (c_void_p, c_int, _ERROR),
    "watch_start": (c_void_p, c_int, _LIST, _ERROR),
    "watch_wait": (c_int, c_void_p, c_double),
    "watch_report": (c_void_p, c_void_p, _ERROR),
    "watch_stop": (c_void_p, c_void_p, _ERROR),
    "explain": (c_void_p, _LIST, _LIST, _ERROR),
    "report_free": (None, c_void_p),
    "report_verdict": (c_char_p, c_void_p),
    "report_text": (c_char_p, c_void_p),
    "report_json": (c_char_p, c_void_p),
    "report_markdown": (c_char_p, c_void_p),
    "report_html": (c_char_p, c_void_p),
    "report_my_gpu": (c_void_p, c_void_p, c_size_t),
    "report_gpu": (c_void_p, c_void_p, c_size_t),
    "report_finding": (c_void_p, c_void_p, c_size_t),
    "report_order_guessed": (c_int, c_void_p),
    "gpu_name": (c_char_p, c_void_p, c_int),
    "gpu_number": (c_int, c_void_p, c_int),
    "gpu_allotted": (c_int, c_void_p),
    "gpu_reading": (c_int, c_void_p, c_int, POINTER(c_double)),
    "reason_text": (c_char_p, c_int),
    "finding_id": (c_char_p, c_void_p),
    "finding_severity": (c_int, c_void_p),
    "finding_summary": (c_char_p, c_void_p),
    "finding_fix": (c_char_p, c_void_p),
    "finding_lost_gpu_s": (c_double, c_void_p),
    "finding_evidence": (c_char_p, c_void_p, c_size_t),
    "finding_gpu": (c_void_p, c_void_p, c_size_t),
}

_library = ctypes.CDLL(os.path.join(FOLDER, "libgpuwhy.so.0"))
for _name, (_result, *_arguments) in _SIGNATURES.items():
    _function = getattr(_library, "gpuwhy_" + _name)
    _function.restype, _function.argtypes = _result, _arguments


def call(name: str, *arguments: object) -> Any:
    """Calls gpuwhy_NAME. Text comes back as str."""
    result = getattr(_library, "gpuwhy_" + name)(*arguments)
    return result.decode(errors="replace") if isinstance(result, bytes) else result


def call_or_raise(name: str, *arguments: object) -> int:
    """The same for a function that takes a gpuwhy_error last."""
    error = _CError()
    handle: int | None = call(name, *arguments, error)
    if handle is None:
        kind = NoDriverError if error.status == _NO_DRIVER else Error
        raise kind(error.text.decode(errors="replace"))
    return handle


def items(name: str, owner: int) -> tuple[Any, ...]:
    """All of a list that gives NULL past its end."""
    found: list[Any] = []
    while (item := call(name, owner, len(found))) is not None:
        found.append(item)
    return tuple(found)


def strings(words: Iterable[str | os.PathLike[str]]) -> ctypes.Array[c_char_p]:
    encoded = [os.fsencode(word) for word in words]
    if any(b"\0" in word for word in encoded):
        raise ValueError("embedded null byte")
    return (c_char_p * (len(encoded) + 1))(*encoded, None)


def options(**values: object) -> ctypes.Array[c_char_p]:
    """Keywords as options of the command: gpu_count=2 is --gpu-count=2."""
    return strings(
        "--" + name.strip("_").replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in values.items()
        if value is not None and value is not False
    )

#!/usr/bin/env python3
"""Prints as JSON the UUIDs of the devices that libcuda.so.1 enumerates, by ordinal."""

import ctypes
import json
import sys
import uuid

CUDA_ERROR_NO_DEVICE = 100


def call(cuda: ctypes.CDLL, name: str, *arguments: object) -> None:
    status = getattr(cuda, name)(*arguments)
    if status:
        sys.exit(f"{name} failed with status {status}")


def device_uuid(cuda: ctypes.CDLL, ordinal: int) -> str:
    device = ctypes.c_int()
    call(cuda, "cuDeviceGet", ctypes.byref(device), ordinal)
    # The two versions differ only for a MIG instance, where the first names the parent.
    board, own = ctypes.create_string_buffer(16), ctypes.create_string_buffer(16)
    newest = (
        "cuDeviceGetUuid_v2"
        if hasattr(cuda, "cuDeviceGetUuid_v2")
        else "cuDeviceGetUuid"
    )
    call(cuda, "cuDeviceGetUuid", board, device)
    call(cuda, newest, own, device)
    return f"{'GPU' if own.raw == board.raw else 'MIG'}-{uuid.UUID(bytes=own.raw)}"


def enumerate_devices() -> list[str]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit(str(error))
    status = cuda.cuInit(0)
    if status == CUDA_ERROR_NO_DEVICE:
        return []
    if status:
        sys.exit(f"cuInit failed with status {status}")
    count = ctypes.c_int()
    call(cuda, "cuDeviceGetCount", ctypes.byref(count))
    return [device_uuid(cuda, ordinal) for ordinal in range(count.value)]


if __name__ == "__main__":
    print(json.dumps(enumerate_devices()))

"""Starting programs on a real or simulated node, and reading what they cost."""

import contextlib
import ctypes
import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DRIVER_MAPPING = re.compile(r"libnvidia-|libcuda\.so|/dev/nvidia|\.sim-state")


@dataclass(frozen=True)
class Node:
    """`env` puts a program on it."""

    env: dict[str, str]
    gpus: int = 0


def simulate(build: Path, name: str, folder: Path) -> dict[str, str]:
    """Makes a node that outlasts its commands, so that no figure includes with-node."""
    env = os.environ | {"GPUWHY_SIM_STATE": str(folder / f"{name}.sim-state")}
    subprocess.run([build / "sim/with-node", name, "true"], env=env, check=True)
    return env | {"LD_LIBRARY_PATH": str(build / "sim")}


def wall_ms(command: list[str], env: dict[str, str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    start = time.perf_counter()
    pid = os.posix_spawnp(command[0], command, env, file_actions=quiet)
    _, status = os.waitpid(pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return (time.perf_counter() - start) * 1000


def cpu_s(pid: int) -> float:
    """By the process's CPU clock, which counts threads that have ended."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise SystemExit(f"process {pid} ended while it was measured")
    return time.clock_gettime(clock.value)


def memory_mib(pid: int, field: str) -> float:
    """Pss or Rss, less the driver's files. What a driver takes from the heap counts as ours."""
    kib, counts = 0, True
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        first = line.split(maxsplit=1)[0]
        if not first.endswith(":"):
            counts = not DRIVER_MAPPING.search(line)
        elif counts and first == f"{field}:":
            kib += int(line.split()[1])
    return kib / 1024


def helpers_of(pid: int) -> dict[str, int]:
    """gpuwhy and those of its children that are the same program, by their names."""
    program = os.readlink(f"/proc/{pid}/exe")
    family = {"gpuwhy": pid}
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        if os.readlink(f"/proc/{child}/exe") == program:
            name = Path(f"/proc/{child}/cmdline").read_text().split("\0")[0]
            family[name] = int(child)
    return family


def drain(fd: int) -> None:
    with contextlib.suppress(OSError):
        while os.read(fd, 1 << 16):
            pass
    os.close(fd)


@contextlib.contextmanager
def on_terminal(command: list[str], env: dict[str, str]) -> Iterator[int]:
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    with subprocess.Popen(
        command,
        env=env | {"TERM": "xterm"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        threading.Thread(target=drain, args=(ours,), daemon=True).start()
        try:
            yield process.pid
        finally:
            process.kill()


@contextlib.contextmanager
def sleepers(count: int) -> Iterator[None]:
    """They end by themselves, should this program be killed."""
    pids: list[int] = []
    try:
        for _ in range(count):
            pids.append(os.posix_spawnp("sleep", ["sleep", "150"], {}))
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        for pid in pids:
            os.waitpid(pid, 0)

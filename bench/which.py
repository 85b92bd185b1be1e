"""Measures the wall time of `gpuwhy which` against a minimal nvidia-ml-py script.

Usage: with-node NODE PYTHON which.py GPUWHY
"""

import json
import os
import statistics
import subprocess
import sys
import time

RUNS = 51

SCRIPT = """
import pynvml as n
n.nvmlInit()
for i in range(n.nvmlDeviceGetCount()):
    h = n.nvmlDeviceGetHandleByIndex(i)
    print(n.nvmlDeviceGetUUID(h), i, n.nvmlDeviceGetMinorNumber(h),
          n.nvmlDeviceGetPciInfo(h).busId, n.nvmlDeviceGetName(h))
"""


def wall_ms(command: list[str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status:
        sys.exit(f"{command[0]} failed")
    return elapsed * 1000


def main() -> None:
    which, script = [sys.argv[1], "which"], [sys.executable, "-c", SCRIPT]

    # A time counts only if both programs list the same GPUs.
    ours = [gpu["uuid"] for gpu in json.loads(subprocess.check_output([*which, "--json"]))["gpus"]]
    theirs = [line.split()[0] for line in subprocess.check_output(script, text=True).splitlines()]
    if not ours or ours != theirs:
        sys.exit("gpuwhy and nvidia-ml-py disagree about the GPUs")

    pairs = [(wall_ms(which), wall_ms(script)) for _ in range(RUNS)]
    which_ms, script_ms = map(statistics.median, zip(*pairs))
    print(f"{len(ours)} simulated GPUs; median wall time of {RUNS} runs")
    print(f"{'gpuwhy which':34} {which_ms:6.2f} ms")
    print(f"{'nvidia-ml-py script':34} {script_ms:6.2f} ms")
    print(f"{'gpuwhy / nvidia-ml-py':34} {which_ms / script_ms:6.2f} x")


if __name__ == "__main__":
    main()

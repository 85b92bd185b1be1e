"""Runs every case on its node. `main.py BUILD CASE` runs one, on the node it is already on."""

import importlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from harness import CASES, with_node

CASES_AT_ONCE = 4  # they mostly sleep


def failure_of(name: str) -> str:
    try:
        result = with_node(
            CASES[name][0], sys.executable, "-B", __file__, sys.argv[1], name
        )
    except subprocess.TimeoutExpired:
        return "timed out\n"
    return f"status {result.returncode}\n{result.stderr}" if result.returncode else ""


def main() -> int:
    for topic in "nvml", "activity", "cuda", "queue", "training", "launcher":
        importlib.import_module(f"{topic}_cases")
    os.environ["SIM_CHECK_BUILD"] = sys.argv[1]
    if len(sys.argv) > 2:
        CASES[sys.argv[2]][1]()
        return 0

    for variable in "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "GPUWHY_SIM_STATE":
        os.environ.pop(variable, None)
    os.environ.pop("PYTHONOPTIMIZE", None)  # it would switch the assertions off
    failed = 0
    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        for name, failure in zip(CASES, pool.map(failure_of, CASES), strict=True):
            print(f"FAILED {name}: {failure}" if failure else f"ok {name}", flush=True)
            failed += bool(failure)
    print(f"{len(CASES) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

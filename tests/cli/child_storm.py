"""Starts short-lived children under `gpuwhy run`, and writes what that cost the sampler as JSON.

Usage: child_storm.py FILE
"""

import json
import os
import sys
import time
from pathlib import Path

WAVES, WAVE = 10, 150


def stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def find_sampler():
    pid = os.getppid()
    while True:
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/cmdline").read_text().startswith("gpuwhy-sampler"):
                return child
        pid = stat(pid)[1]


def cost(pid):
    fields = stat(pid)
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[21]) * os.sysconf("SC_PAGESIZE") // 1024


sampler = find_sampler()
descriptors, costs = 0, []
for _ in range(WAVES):
    pids = [os.posix_spawnp("sleep", ["sleep", "0.5"], {}) for _ in range(WAVE)]
    time.sleep(0.3)
    descriptors = max(descriptors, len(os.listdir(f"/proc/{sampler}/fd")))
    for child_pid in pids:
        os.waitpid(child_pid, 0)
    costs.append(cost(sampler))
figures = {
    "children": WAVES * WAVE,
    "descriptors": descriptors,
    "grown_kib": costs[-1][1] - costs[WAVES // 2][1],
    "sampler_cpu_s": costs[-1][0],
    "storm_cpu_s": sum(os.times()[:4]),
}
Path(sys.argv[1]).write_text(json.dumps(figures))

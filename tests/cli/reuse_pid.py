"""Gives a stranger the PID of a process of the job, as soon as that has ended.

Usage, as root in a PID namespace: reuse_pid.py job|stranger
"""

import os
import subprocess
import sys

WORKLOAD = ["./gpuwhy-workload", "healthy"]

if sys.argv[1] == "job":
    worker = subprocess.Popen([*WORKLOAD, "--seconds=3"])
    worker.wait()
    with open("reuse.fifo", "w", encoding="ascii") as fifo:
        fifo.write(str(worker.pid))
    with open("reuse.fifo", encoding="ascii") as fifo:
        fifo.read()
else:
    with open("reuse.fifo", encoding="ascii") as fifo:
        wanted = int(fifo.read())
    # Another fork in the namespace can take the number first.
    while True:
        with open("/proc/sys/kernel/ns_last_pid", "w", encoding="ascii") as last:
            last.write(str(wanted - 1))
        if not (pid := os.fork()):
            if os.getpid() == wanted:
                os.execv(WORKLOAD[0], [*WORKLOAD, "--device=1", "--seconds=7"])
            os._exit(0)
        os.waitpid(pid, 0)
        if pid == wanted:
            break
    with open("reuse.fifo", "w", encoding="ascii"):
        pass

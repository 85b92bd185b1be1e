"""The job that is watched: 32 processes with about 400 threads.

usage: job.py WORKLOAD KIND GPUS

One process works on each GPU. The others are loaders, which each take 0.5% of a core in ten small
turns a second, beside a pool of sleeping threads. It ends when its standard input does.
"""

import os
import signal
import subprocess
import sys
import threading
import time

PROCESSES = 32
POOL_THREADS = 16


def load() -> None:
    for _ in range(POOL_THREADS):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    parent = os.getppid()
    while os.getppid() == parent:
        end_s = time.thread_time() + 0.0005
        while time.thread_time() < end_s:
            pass
        time.sleep(0.1)


def main() -> None:
    workload, kind, gpus = sys.argv[1], sys.argv[2], int(sys.argv[3])
    children = []
    for _ in range(PROCESSES - 1 - gpus):
        if not (pid := os.fork()):
            load()
            os._exit(0)
        children.append(pid)
    for device in range(gpus):
        command = [workload, kind, f"--device={device}", "--seconds=600"]
        children.append(subprocess.Popen(command).pid)
    sys.stdin.read()
    for pid in children:
        os.kill(pid, signal.SIGTERM)
        os.waitpid(pid, 0)


if __name__ == "__main__":
    main()

"""Leaves a process behind in one of the ways that jobs do, and prints its PID.

Usage: leftover.py fork|daemon|program|forkserver [LIBRARY]
"""

import ctypes
import multiprocessing
import os
import sys
import time

kind = sys.argv[1]
if kind == "forkserver":
    # The server and its worker must neither keep our output open nor run this file again.
    out = os.fdopen(os.dup(1), "w")
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    del sys.modules["__main__"].__file__
    worker = multiprocessing.get_context(kind).Process(target=time.sleep, args=(60,))
    worker.start()
    print(worker.pid, file=out, flush=True)
    os._exit(0)
if len(sys.argv) > 2:
    ctypes.CDLL(sys.argv[2])
# A group that is not its session's, as a shell with job control makes.
os.setpgid(0, 0)
if os.fork():
    os._exit(0)
if kind == "daemon":
    os.setsid()
    if os.fork():
        os._exit(0)
print(os.getpid(), flush=True)
null = os.open(os.devnull, os.O_RDWR)
for descriptor in range(4):
    os.dup2(null, descriptor)
if kind == "program":
    os.execvp("nohup" if "NOHUP" in os.environ else "env", ["env", "sleep", "60"])
time.sleep(60)

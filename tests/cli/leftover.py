"""Leaves a process behind in one of the ways that jobs do, and prints its PID.

Usage: leftover.py fork|daemon|program [LIBRARY]
"""

import ctypes
import os
import sys
import time

kind = sys.argv[1]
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

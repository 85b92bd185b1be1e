"""Writes 10 MiB a second to the file that it is given, for four seconds."""

import sys
import time

with open(sys.argv[1], "wb", buffering=0) as file:
    for _ in range(40):
        file.write(bytes(1 << 20))
        time.sleep(0.1)

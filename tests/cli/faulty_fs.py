"""usage: unshare -m faulty_fs.py COMMAND...

Runs the command with a small FUSE file system of its own at ./mnt, which starts as a copy of ./kept
and is copied back at the end. While ./fault holds "hang", no request is answered; "hang-writes"
spares all but writes; with an errno's name, such as ENOSPC, files cannot be made or grow.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys
import threading
from pathlib import Path

LOOKUP, FORGET, GETATTR, SETATTR, UNLINK, OPEN, READ, WRITE = 1, 2, 3, 4, 10, 14, 15, 16
INIT, CREATE, INTERRUPT, BATCH_FORGET = 26, 35, 36, 42
ROOT, HEADER, SETS_SIZE = 1, 40, 8
names, contents = {}, [None, None]


def add(name, data):
    names[name] = len(contents)
    contents.append(bytearray(data))
    return names[name]


def attributes(node):
    size, mode = (0, 0o40755) if node == ROOT else (len(contents[node]), 0o100644)
    return struct.pack("6Q10I", node, size, *[0] * 7, mode, 1, 0, 0, 0, 4096, 0)


def entry(node):
    return struct.pack("4Q2I", node, *[0] * 5) + attributes(node)


def answer(operation, node, body, full):
    """The reply's body, or an errno."""
    if operation == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 1, 1, 65536)
    if operation == LOOKUP:
        return entry(names[body[:-1]]) if body[:-1] in names else errno.ENOENT
    if operation == CREATE:
        return full or entry(add(body[16:-1], b"")) + bytes(16)
    if operation == UNLINK:
        del names[body[:-1]]
        return b""
    if operation == OPEN:
        return bytes(16)
    if operation == SETATTR and struct.unpack_from("I", body)[0] & SETS_SIZE:
        del contents[node][struct.unpack_from("Q", body, 16)[0] :]
    if operation in (GETATTR, SETATTR):
        return bytes(16) + attributes(node)
    if operation not in (READ, WRITE):
        return errno.ENOSYS
    data, (offset, size) = contents[node], struct.unpack_from("QI", body, 8)
    if operation == READ:
        return bytes(data[offset : offset + size])
    if full and offset + size > len(data):
        return full
    data.extend(bytes(max(offset - len(data), 0)))
    data[offset : offset + size] = body[40:]
    return struct.pack("2I", size, 0)


def serve(device):
    while True:
        request = os.read(device, 1 << 17)
        _, operation, unique, node = struct.unpack_from("2I2Q", request)
        fault = Path("fault").read_text().strip() if operation != INIT else ""
        if operation in (FORGET, INTERRUPT, BATCH_FORGET) or fault == "hang":
            continue
        if fault == "hang-writes" and operation == WRITE:
            continue
        reply = answer(operation, node, request[HEADER:], getattr(errno, fault, 0))
        error, reply = (-reply, b"") if isinstance(reply, int) else (0, reply)
        os.write(device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)


def main():
    for folder in "mnt", "kept":
        os.makedirs(folder, exist_ok=True)
    Path("fault").touch()
    for file in Path("kept").iterdir():
        add(os.fsencode(file.name), file.read_bytes())
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
    if ctypes.CDLL(None).mount(b"faulty", b"mnt", b"fuse", ctypes.c_ulong(0), options.encode()):
        sys.exit("cannot mount")
    threading.Thread(target=serve, args=[device], daemon=True).start()
    # Reading to the end shows that no process that is left behind holds the job's output open.
    job = subprocess.run(sys.argv[1:], capture_output=True, timeout=60, check=False)
    for name, node in list(names.items()):
        Path("kept", os.fsdecode(name)).write_bytes(contents[node])
    os.write(1, job.stdout)
    os.write(2, job.stderr)
    os._exit(job.returncode)


main()

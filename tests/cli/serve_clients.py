"""Misbehaves as many clients of our own exporter at once, and scrapes it meanwhile.

Usage: serve_clients.py HOST:PORT PID
"""

import contextlib
import http.client
import os
import signal
import socket
import sys

host, port = sys.argv[1].rsplit(":", 1)
pid = sys.argv[2]
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"


def connect():
    return socket.create_connection((host, int(port)), timeout=15)


def scrape():
    connection = http.client.HTTPConnection(host, int(port), timeout=15)
    connection.request("GET", "/metrics")
    assert b"DCGM_FI_DEV_GPU_UTIL{" in connection.getresponse().read()
    connection.close()


def status_of(request):
    with connect() as client:
        with contextlib.suppress(ConnectionError):
            client.sendall(request)
        try:
            return client.recv(100).split(b" ")[1:2]
        except ConnectionError:
            return []


def anonymous_kib():
    with open(f"/proc/{pid}/status") as status:
        return int(next(line for line in status if line.startswith("RssAnon")).split()[1])


scrape()
before_kib = anonymous_kib()

# The reset that follows an error can overtake it.
assert status_of(b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 100_000 + b"\r\n\r\n") in ([b"400"], [b"413"], [])
assert status_of(b"GET /metrics HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n") == [b"413"]
assert status_of(b"\x00\xff nonsense\r\n\r\n") == [b"400"]

# They all wait when it next accepts.
os.kill(int(pid), signal.SIGSTOP)
try:
    with open("/proc/sys/net/core/somaxconn") as limit:
        burst = [connect() for _ in range(min(300, int(limit.read())))]
finally:
    os.kill(int(pid), signal.SIGCONT)
scrape()
assert len(os.listdir(f"/proc/{pid}/fd")) < 160

crowd = [connect() for _ in range(400)]
for client in crowd[-100:]:
    client.sendall(REQUEST[:20])
scrape()
assert len(os.listdir(f"/proc/{pid}/fd")) < 160

# It asks without end, and reads nothing.
greedy = connect()
greedy.settimeout(0.5)
sent = 0
with contextlib.suppress(socket.timeout):
    while sent < 200 << 20:
        sent += greedy.send(REQUEST * 10_000)
assert sent < 50 << 20, sent
scrape()

for _ in range(50):
    with connect() as client:
        client.sendall(REQUEST)
scrape()

# A sanitizer keeps what was freed.
with open(f"/proc/{pid}/maps") as maps:
    assert "libasan" in maps.read() or anonymous_kib() - before_kib < 4096

"""Stands in for Prometheus on loopback. The first part of the path says how it behaves.

Prints the ports of two HTTP servers and an HTTPS one, and logs requests to ./requests.
Its one job, 7, has an idle GPU that was scraped every minute for the hour before END_S.
"""

import json
import re
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

END_S = int(sys.argv[1])
TIMES = range(END_S - 3570, END_S, 60)
LABELS = {"Hostname": "node", "UUID": "GPU-1", "gpu": "0", "hpc_job": "7"}


def result(asked):
    query = asked["query"]
    if "DCGM_FI_DEV_GPU_UTIL" not in query:
        return []
    length_s = int(re.search(r"\[(\d+)ms\]", query)[1]) / 1000
    if "time" in asked:
        at = float(asked["time"])
        values = [[t, "0"] for t in TIMES if at - length_s <= t <= at]
    else:
        start, step = float(asked["start"]), int(asked["step"][:-2]) / 1000
        ends = [
            start + i * step
            for i in range(round((float(asked["end"]) - start) / step) + 1)
        ]
        counts = [
            (end, sum(end - length_s <= t <= end for t in TIMES))
            for end in ends
            if end >= TIMES[0]
        ]
        values = [[end, str(n * query.startswith("count"))] for end, n in counts if n]
    return [{"metric": LABELS, "values": values}] if values else []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_GET(self):
        _, mode, rest = self.path.split("/", 2)
        asked = dict(parse_qsl(urlsplit(self.path).query))
        credentials = self.headers.get("Authorization", "none")
        with open("requests", "a") as log:
            log.write(f"{mode} {credentials}\n")
        answer = {
            "status": "success",
            "data": {"resultType": "matrix", "result": result(asked)},
        }
        if mode in ("401", "403", "404", "502"):
            self.reply(int(mode), "<html>No</html>")
        elif mode == "page":
            self.reply(200, "<html>Welcome</html>")
        elif mode == "cut":
            self.reply(200, json.dumps(answer)[:40])
        elif mode == "silent":
            threading.Event().wait(60)
        elif mode == "echo":
            self.reply(400, {"status": "error", "error": f"bad header {credentials}"})
        elif mode == "hint":
            said = f"no such key: {asked.get('key', credentials[7:])[:12]}..."
            self.reply(400, {"status": "error", "error": said})
        elif mode == "full":
            self.reply(422, {"status": "error", "error": "would load too many samples"})
        elif mode == "slow" and 600 < float(asked.get("end", 0)) - float(
            asked.get("start", 0)
        ):
            self.reply(
                503,
                {
                    "status": "error",
                    "error": "query timed out in expression evaluation",
                },
            )
        elif mode == "token" and credentials != "Bearer s3cret":
            self.reply(401, "Unauthorized")
        elif mode == "here":
            self.reply(307, "", Location=f"/token/{rest}")
        elif mode == "away":
            self.reply(
                307,
                "",
                Location=f"http://localhost:{SERVERS[1].server_port}/other/{rest}",
            )
        elif mode == "empty":
            self.reply(
                200,
                {"status": "success", "data": {"resultType": "matrix", "result": []}},
            )
        else:
            self.reply(
                200,
                {**answer, "warnings": ["store eu-1 is down"] * (mode == "partial")},
            )


ThreadingHTTPServer.request_queue_size = 64
SERVERS = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(3)]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
SERVERS[2].socket = tls.wrap_socket(SERVERS[2].socket, server_side=True)
for server in SERVERS:
    threading.Thread(target=server.serve_forever).start()
print(*(server.server_port for server in SERVERS), flush=True)
threading.Event().wait()

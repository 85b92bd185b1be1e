"""Moves a recording's clock, and takes keys out of its site: FILE SECONDS [KEY...]"""

import json
import sqlite3
import sys
import zlib

NOTE = 1


def read_number(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def number_bytes(number):
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + number_bytes(number >> 7)


def change(body):
    note = json.loads(body)
    if note["type"] == "run":
        note["started_unix_s"] += float(sys.argv[2])
    if note["type"] == "placement":
        for key in sys.argv[3:]:
            del note["site"][key]
    return json.dumps(note).encode()


def rewrite(data):
    at, out = 0, b""
    while at < len(data):
        kind, at = read_number(data, at)
        size, at = read_number(data, at)
        body = change(data[at : at + size]) if kind == NOTE else data[at : at + size]
        out += number_bytes(kind) + number_bytes(len(body)) + body
        at += size
    return out


with sqlite3.connect(sys.argv[1]) as db:
    for key, packed in db.execute("SELECT id, data FROM block").fetchall():
        raw = rewrite(zlib.decompress(packed))
        db.execute(
            "UPDATE block SET raw_size = ?, data = ? WHERE id = ?",
            (len(raw), zlib.compress(raw), key),
        )

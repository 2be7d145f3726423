"""Read a client's files as `jq` would, and run programs that use the library."""

import json
import os
import subprocess
import sys
from textwrap import dedent

from truetally_core.accounting import book
from truetally_core.rows import parse_row

PATIENT_SECONDS = 90


def read_json_lines(*paths):
    return [json.loads(line) for path in paths for line in path.read_bytes().splitlines() if line]


def rows_in(folder):
    return read_json_lines(*sorted(folder.glob("ledger-*.jsonl")))


def rejected_in(folder):
    return read_json_lines(folder / "rejected.jsonl")


def only_row(client):
    assert client.flush()
    [row] = rows_in(client.folder)
    return row


def booked(row):
    return book(parse_row(row))


def start_python(code, *args, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", dedent(code), *map(str, args)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        out, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    assert "Traceback" not in errors
    return out


def run_python(code, *args, **environment):
    return output_of(start_python(code, *args, **environment))

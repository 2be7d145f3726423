"""Signals to, and the memory of, processes that a test started."""

import os
import re
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

MEMORY_CAP_BYTES = 200 * 10**6


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def workers(server):
    if server.workers == 1:
        return [server.process.pid]
    found = []
    for pid in children(server.process.pid):
        with suppress(OSError):
            if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.append(pid)
    return found


def signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _halt(daemon):
    """Each Postgres backend has a session of its own. A stopped postmaster starts no more."""
    os.kill(daemon.pid, signal.SIGSTOP)
    family = [daemon.pid, *children(daemon.pid)]
    signal_all(family, signal.SIGSTOP)
    return family


@contextmanager
def frozen(daemon):
    family = _halt(daemon)
    try:
        yield
    finally:
        signal_all(family, signal.SIGCONT)


@contextmanager
def killed(daemon):
    signal_all(_halt(daemon), signal.SIGKILL)
    try:
        yield
    finally:
        daemon.start()


def assert_memory_is_capped(server):
    for pid in workers(server):
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
        print(f"peak RSS: {int(peak[1]) * 1024 / 10**6:.0f} MB")
        assert int(peak[1]) * 1024 < MEMORY_CAP_BYTES

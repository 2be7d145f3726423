"""Signals to, and the memory of, processes that a test started."""

import os
import re
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.servers import eventually

# An idle worker takes about 100 MB, and each of the larger floods alone sends more than the cap.
MEMORY_CAP_BYTES = 250 * 10**6


def _status(pid, field):
    return re.search(rf"^{field}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def children(pid):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(_status(folder.name, "PPid")) == pid:
                found.append(int(folder.name))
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
    eventually(lambda: _status(daemon.pid, "State") == "T")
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
        peak_bytes = int(_status(pid, "VmHWM")) * 1024
        print(f"peak RSS: {peak_bytes / 10**6:.0f} MB")
        assert peak_bytes < MEMORY_CAP_BYTES

"""Stops the workers of a `serve` that was killed, since they would keep its port."""

import multiprocessing
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

REPORT_SECONDS = 0.2
# Its input ends when we do, however we die. It then stops the workers it heard of last.
WARDEN = 'while read -r line; do pids=$line; done; [ -z "$pids" ] || kill $pids'


@contextmanager
def workers_end_with_us() -> Iterator[None]:
    leaving = threading.Event()
    with subprocess.Popen(
        ["/bin/sh", "-c", WARDEN], stdin=subprocess.PIPE, text=True, start_new_session=True
    ) as warden:

        def report() -> None:
            while not leaving.wait(REPORT_SECONDS):
                pids = [child.pid for child in multiprocessing.active_children()]
                print(*pids, file=warden.stdin, flush=True)
            print(file=warden.stdin, flush=True)

        reporter = threading.Thread(target=report, name="report workers", daemon=True)
        reporter.start()
        try:
            yield
        finally:
            leaving.set()
            reporter.join()

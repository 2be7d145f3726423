"""Append rows to a ledger.

Processes share no lock: a line is one `write` to a file opened for appending, which the kernel
keeps whole. Files are never renamed or rewritten; a full one is followed by the next number.
"""

import os
import threading
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from truetally.ledger.folder import DESTINATION_FILE, Destination, Ledger
from truetally_core.keys import key_id_of

MAX_FILE_BYTES = 10 * 1024 * 1024


def ledger_for(home: Path, url: str | None, key: str | None) -> Ledger:
    """A key's team is unknown while the server is away, so each key gets a ledger of its own."""
    if url is None:
        return Ledger(home / "local")
    fingerprint = sha256(f"{url} {key}".encode()).hexdigest()[:16]
    return Ledger(home / f"{(urlsplit(url).hostname or '')[:64]}-{fingerprint}")


class Writer:
    def __init__(self, ledger: Ledger, url: str | None, key: str | None = None) -> None:
        self._ledger = ledger
        self._destination = url and Destination(url, key_id=key_id_of(key or ""))
        self._descriptor: int | None = None
        # Where this writer's last line ended, if nobody else has written since.
        self._end = 0
        # Reentrant: a signal handler or the garbage collector may record during a `record`.
        self._lock = threading.RLock()

    def append(self, line: bytes) -> None:
        """Raises `OSError` unless the whole line is in the file."""
        with self._lock:
            descriptor = self.open() if self._descriptor is None else self._descriptor
            status = os.fstat(descriptor)
            if status.st_size >= MAX_FILE_BYTES or not status.st_nlink:
                descriptor = self.open()
                status = os.fstat(descriptor)
            size = status.st_size
            if size and size != self._end and os.pread(descriptor, 1, size - 1) != b"\n":
                line = b"\n" + line
            if os.write(descriptor, line) != len(line):
                raise OSError("the disk took only part of a line")
            self._end = size + len(line)

    def open(self) -> int:
        """Open the newest file that has room, making the folder too if it was deleted."""
        self.close()
        ledger = self._ledger
        ledger.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._destination and not (ledger.folder / DESTINATION_FILE).exists():
            ledger.store(DESTINATION_FILE, self._destination)
        number = max(ledger.file_numbers(), default=0) or ledger.rollup().through_file + 1
        while True:
            descriptor = os.open(ledger.file(number), os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            if os.fstat(descriptor).st_size < MAX_FILE_BYTES:
                self._descriptor, self._end = descriptor, 0
                return descriptor
            os.close(descriptor)
            number += 1

    def close(self) -> None:
        with self._lock:
            descriptor, self._descriptor = self._descriptor, None
            if descriptor is not None:
                os.close(descriptor)

    def restart_in_child(self) -> None:
        self._lock = threading.RLock()
        self.close()

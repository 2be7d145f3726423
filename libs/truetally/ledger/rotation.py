"""Drop a ledger's oldest files, after adding their rows to the rollup."""

import os
import re
import threading
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import msgspec

from truetally.ledger.cursor import Cursor
from truetally.ledger.folder import ROLLUP_FILE, Ledger, Rollup, RollupGroup
from truetally.ledger.lines import read_line
from truetally.ledger.lock import try_lock
from truetally_core.accounting import book
from truetally_core.prices import SLOT_SECONDS, listed_price
from truetally_core.rows import Row, unix_seconds
from truetally_core.totals import Tally

# A month, the wait for its statement, and two more in which to dispute it.
KEEP_SECONDS = 100 * 24 * 3600

_find_quoted_ids = re.compile(rb'"request_id": ?("(?:[^"\\\n]|\\.)+")').findall
# A child forked in the middle of an import waits for ever when it imports the same module.
_importing = threading.Lock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


def drop_due_files(ledger: Ledger, max_bytes: int) -> int:
    """Gives the number of rows that went before they were shipped."""
    unshipped = 0
    if _due(ledger, max_bytes):
        with try_lock(ledger) as locked:
            while locked and _due(ledger, max_bytes):
                unshipped += _drop_oldest_file(ledger)
    return unshipped


def _drop_oldest_file(ledger: Ledger) -> int:
    number, *later = ledger.file_numbers()
    path, rollup, unshipped = ledger.file(number), ledger.rollup(), 0
    # Otherwise a crash came between storing the rollup and deleting the file.
    if number > rollup.through_file:
        unshipped = _unshipped_rows(ledger, path)
        rows = _rows_only_in(path, [ledger.file(each) for each in later])
        ledger.store(ROLLUP_FILE, _with_rows(rollup, rows, number, unshipped))
    path.unlink()
    return unshipped


def _due(ledger: Ledger, max_bytes: int) -> bool:
    paths = [ledger.file(number) for number in ledger.file_numbers()]
    try:
        statuses = [path.stat() for path in paths]
    except FileNotFoundError:
        return False
    if len(paths) < 2:
        return False
    if sum(status.st_size for status in statuses) > max_bytes:
        return True
    expired = statuses[0].st_mtime < time.time() - KEEP_SECONDS
    return expired and not _unshipped_rows(ledger, paths[0])


def _unshipped_rows(ledger: Ledger, path: Path) -> int:
    return Cursor(ledger).waiting_rows(path) if ledger.destination() else 0


def _rows_only_in(path: Path, later_paths: list[Path]) -> list[Row]:
    """An id that was recorded again is left to the later file, so that it counts once."""
    rows: dict[bytes, Row] = {}
    for line in path.read_bytes().splitlines():
        if isinstance(row := read_line(line), Row):
            rows.setdefault(msgspec.json.encode(row.request_id), row)
    for later in later_paths:
        for quoted_id in rows.keys() & _find_quoted_ids(later.read_bytes()):
            del rows[quoted_id]
    return list(rows.values())


def _with_rows(rollup: Rollup, rows: list[Row], file_number: int, unshipped: int) -> Rollup:
    with _importing:
        import_module("genai_prices.data")
    tallies = defaultdict(Tally, {(g.op, g.source, g.model): g.tally for g in rollup.groups})
    newest_ts = rollup.newest_ts
    for row in rows:
        ts = time.time() if row.ts is None else unix_seconds(row.ts)
        newest_ts = max(ts, newest_ts or 0)
        booking = book(row, listed_price(row.model, ts // SLOT_SECONDS))
        tallies[row.op, row.source, row.model].add(row, booking)
    groups = (RollupGroup(*key, msgspec.structs.asdict(tally)) for key, tally in tallies.items())
    return Rollup(file_number, newest_ts, rollup.unshipped_rows + unshipped, tuple(groups))

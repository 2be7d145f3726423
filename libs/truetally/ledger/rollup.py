"""Add a file's rows to a ledger's lifetime totals."""

import re
import time
from collections import defaultdict
from pathlib import Path

# Pricing would load this on first use, when no lock keeps a fork away.
import genai_prices.data  # noqa: F401
import msgspec

from truetally.ledger.folder import Rollup, RollupGroup
from truetally.ledger.lines import read_line
from truetally_core.accounting import book
from truetally_core.prices import SLOT_SECONDS, listed_price
from truetally_core.rows import Row, unix_seconds
from truetally_core.totals import Tally

_find_quoted_ids = re.compile(rb'"request_id": ?("(?:[^"\\\n]|\\.)+")').findall


def rows_only_in(path: Path, later_paths: list[Path]) -> list[Row]:
    """An id that was recorded again is left to the later file, so that it counts once."""
    rows: dict[bytes, Row] = {}
    for line in path.read_bytes().splitlines():
        if isinstance(row := read_line(line), Row):
            rows.setdefault(msgspec.json.encode(row.request_id), row)
    for later in later_paths:
        for quoted_id in rows.keys() & _find_quoted_ids(later.read_bytes()):
            del rows[quoted_id]
    return list(rows.values())


def with_rows(rollup: Rollup, rows: list[Row], file_number: int, unshipped: int) -> Rollup:
    tallies = defaultdict(Tally, {(g.op, g.source, g.model): g.tally for g in rollup.groups})
    newest_ts = rollup.newest_ts
    for row in rows:
        ts = time.time() if row.ts is None else unix_seconds(row.ts)
        newest_ts = max(ts, newest_ts or 0)
        booking = book(row, listed_price(row.model, ts // SLOT_SECONDS))
        tallies[row.op, row.source, row.model].add(row, booking)
    groups = (RollupGroup(*key, msgspec.structs.asdict(tally)) for key, tally in tallies.items())
    return Rollup(file_number, newest_ts, rollup.unshipped_rows + unshipped, tuple(groups))

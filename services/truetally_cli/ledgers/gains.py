"""Total the rows of ledger files as the server would, with the public price list."""

import math
from collections import defaultdict
from pathlib import Path

from truetally.ledger import Rollup
from truetally_cli.ledgers.causes import Causes
from truetally_cli.ledgers.reader import name_of, read_ledger
from truetally_cli.ledgers.seen import SeenIds
from truetally_core.accounting import book
from truetally_core.prices import SLOT_SECONDS, listed_price
from truetally_core.rows import Row, unix_seconds
from truetally_core.totals import Tally

DIMENSIONS = ("op", "source", "model")


class Gains:
    """Times are Unix seconds."""

    def __init__(self, now: float, since: float | None = None) -> None:
        self.causes = Causes()
        self.repeated_rows = 0
        self.first_ts, self.last_ts = math.inf, -math.inf
        self._now = now
        self._since = -math.inf if since is None else since
        self._tallies: defaultdict[tuple[str | None, ...], Tally] = defaultdict(Tally)

    def add_file(self, path: Path, seen: SeenIds, stdin_name: str | None = None) -> None:
        for parsed in read_ledger(path, stdin_name):
            self.causes.add_left_out(name_of(path), parsed)
            rows = seen.first_seen(parsed.rows)
            self.repeated_rows += len(parsed.rows) - len(rows)
            self._add_rows(rows)

    def add_rollup(self, rollup: Rollup) -> None:
        for group in rollup.groups:
            self._tallies[group.op, group.source, group.model] += group.tally

    def total(self) -> Tally:
        return sum(self._tallies.values(), Tally())

    def by(self, dimension: str) -> list[tuple[str | None, Tally]]:
        """The largest saving first."""
        position = DIMENSIONS.index(dimension)
        groups: defaultdict[str | None, Tally] = defaultdict(Tally)
        for key, tally in self._tallies.items():
            groups[key[position]] += tally
        return sorted(groups.items(), key=_rank)

    def _add_rows(self, rows: list[Row]) -> None:
        now, since, tallies = self._now, self._since, self._tallies
        times = []
        for row in rows:
            ts = now if row.ts is None else unix_seconds(row.ts)
            if not 0 <= ts <= now:
                # A wrong clock. The server books a row from the future at its time of receipt.
                ts = min(max(ts, 0), now)
            if ts >= since:
                times.append(ts)
                price = listed_price(row.model, ts // SLOT_SECONDS)
                tallies[row.op, row.source, row.model].add(row, book(row, price))
        if times:
            self.first_ts = min(self.first_ts, min(times))
            self.last_ts = max(self.last_ts, max(times))


def _rank(group: tuple[str | None, Tally]) -> tuple[bool, int, int, str]:
    label, tally = group
    saved = tally.totals().saved_tokens
    return saved is None, -(saved or 0), -tally.estimated_saved_tokens, label or ""

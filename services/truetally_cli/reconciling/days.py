"""Sort rows into the team's days, and ask the server which days it holds just so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby

import msgspec

from truetally_cli.connection import Api, path
from truetally_core.accounting import book
from truetally_core.periods import Calendar
from truetally_core.reconciliation import DIGEST_MODULUS, MAX_DAYS, MAX_ITEMS, fingerprint
from truetally_core.rows import Row, unix_seconds
from truetally_core.totals import Tally

# Every zone's offset is a whole number of these, so no day begins inside one.
QUARTER_HOUR_SECONDS = 900
# One request stays well within its timeout.
ROWS_FOR_EACH_REQUEST = 500_000

# A day and a member. The day is None for a row with no time, or with one that no row is booked at.
CellKey = tuple[date | None, str | None]


class Window(msgspec.Struct, dict=True):
    """The server's account of which rows it holds and takes."""

    timezone: str
    purged_before: date | None
    now: float
    oldest_ts: float
    newest_ts: float

    def __post_init__(self) -> None:
        self._days: dict[float, date | None] = {}

    @property
    def today(self) -> date:
        return Calendar(self.timezone).day_at(self.now)

    def day_of(self, row: Row) -> date | None:
        if row.ts is None:
            return None
        quarter = unix_seconds(row.ts) // QUARTER_HOUR_SECONDS
        if quarter not in self._days:
            seconds = max(0, quarter * QUARTER_HOUR_SECONDS)
            if seconds > self.newest_ts:
                return None
            # In zones behind UTC, time 0 is on a day earlier than the server's first.
            self._days[quarter] = max(date(1970, 1, 1), Calendar(self.timezone).day_at(seconds))
        return self._days[quarter]

    def is_purged(self, day: date | None) -> bool:
        return day is not None and day < (self.purged_before or date.min)


class Cell(msgspec.Struct, gc=False):
    tally: Tally = msgspec.field(default_factory=Tally)
    fingerprints: int = 0

    @property
    def rows(self) -> int:
        return self.tally.rows + self.tally.estimated_rows


def sum_cells(blocks: Iterable[list[Row]], window: Window) -> dict[CellKey, Cell]:
    cells: defaultdict[CellKey, Cell] = defaultdict(Cell)
    day_of = window.day_of
    for rows in blocks:
        for row in rows:
            cell = cells[day_of(row), row.member]
            cell.tally.add(row, book(row))
            cell.fingerprints += fingerprint(row)
    return cells


def matching_cells(api: Api, team: str, cells: dict[CellKey, Cell]) -> set[CellKey]:
    """Every cell must have a day, and a member that the key may ask about."""
    matching: set[CellKey] = set()
    for keys in _requests(cells):
        claims = [
            {
                "day": str(day),
                "member": member,
                "rows": cells[day, member].rows,
                "digest": cells[day, member].fingerprints % DIGEST_MODULUS,
            }
            for day, member in keys
        ]
        answer = api.post(path("teams", team, "reconciliation", "days"), {"days": claims})
        matching.update(key for key, same in zip(keys, answer["same"], strict=True) if same)
    return matching


def _requests(cells: dict[CellKey, Cell]) -> Iterator[list[CellKey]]:
    keys: list[CellKey] = []
    days = rows = 0
    for _, of_day in groupby(sorted(cells, key=lambda key: str(key[0])), lambda key: key[0]):
        if days >= MAX_DAYS or rows >= ROWS_FOR_EACH_REQUEST:
            yield keys
            keys, days, rows = [], 0, 0
        days += 1
        for key in of_day:
            if len(keys) == MAX_ITEMS:
                yield keys
                keys, days, rows = [], 1, 0
            keys.append(key)
            rows += cells[key].rows
    if keys:
        yield keys

"""Sum rows by day and member, and ask the server which of those cells it holds just so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import msgspec

from truetally_cli.connection import Api, path
from truetally_cli.reconciling.findings import Kind
from truetally_cli.reconciling.window import Window
from truetally_core.accounting import book
from truetally_core.reconciliation import DIGEST_MODULUS, MAX_DAYS, MAX_ITEMS, fingerprint
from truetally_core.rows import Row
from truetally_core.totals import Tally

ASK_EVERY_ROWS = 50_000
# So that one request stays well within its timeout.
ROWS_FOR_EACH_REQUEST = 500_000

# A day and a member.
CellKey = tuple[date | None, str | None]


class Cell(msgspec.Struct, gc=False):
    tally: Tally = msgspec.field(default_factory=Tally)
    fingerprints: int = 0


class _Claim(NamedTuple):
    day: date
    member: str | None
    rows: int
    digest: int


class DayComparison:
    def __init__(self, api: Api, team: str, window: Window) -> None:
        self.cells: defaultdict[CellKey, Cell] = defaultdict(Cell)
        self._api = api
        self._path = path("teams", team, "reconciliation", "days")
        self._window = window

    def out_of_reach(self, key: CellKey) -> Kind | None:
        """Why the server cannot be asked about a cell, if it cannot."""
        if self._api.me["member"] not in (None, key[1]):
            return "other_member"
        return "purged" if self._window.is_purged(key[0]) else None

    def matching(self, blocks: Iterable[list[Row]]) -> set[CellKey]:
        """Fills `cells`. The server checks the days that seem complete while reading goes on."""
        cells, day_of = self.cells, self._window.day_of
        early: dict[CellKey, _Claim] = {}
        answers = []
        rows_since_asking = 0
        # Its thread, unlike an executor's, does not hold up Ctrl-C while a server hangs.
        with ThreadPool(1) as thread:
            for rows in blocks:
                for row in rows:
                    cell = cells[day_of(row), row.member]
                    cell.tally.add(row, book(row))
                    cell.fingerprints += fingerprint(row)
                rows_since_asking += len(rows)
                if rows_since_asking >= ASK_EVERY_ROWS:
                    rows_since_asking, open_day = 0, day_of(rows[-1])
                    claims = self._claims(k for k in cells.keys() - early if k[0] != open_day)
                    early |= {claim[:2]: claim for claim in claims}
                    answers.append(thread.apply_async(self._confirmed, (claims,)))
            confirmed = {claim for answer in answers for claim in answer.get()}
        # A cell that grew after it was asked about makes another claim now.
        final = self._claims(cells)
        confirmed.update(self._confirmed([each for each in final if early.get(each[:2]) != each]))
        return {claim[:2] for claim in final if claim in confirmed}

    def _claims(self, keys: Iterable[CellKey]) -> list[_Claim]:
        claims = []
        for day, member in keys:
            if day is not None and not self.out_of_reach((day, member)):
                cell = self.cells[day, member]
                rows = cell.tally.rows + cell.tally.estimated_rows
                claims.append(_Claim(day, member, rows, cell.fingerprints % DIGEST_MODULUS))
        return claims

    def _confirmed(self, claims: list[_Claim]) -> list[_Claim]:
        confirmed: list[_Claim] = []
        for asked in _requests(claims):
            days = [claim._asdict() | {"day": str(claim.day)} for claim in asked]
            verdicts = self._api.post(self._path, {"days": days})["same"]
            confirmed += (claim for claim, same in zip(asked, verdicts, strict=True) if same)
        return confirmed


def _requests(claims: list[_Claim]) -> Iterator[list[_Claim]]:
    batch: list[_Claim] = []
    days: set[date] = set()
    rows = 0
    for claim in sorted(claims, key=lambda claim: claim.day):
        is_full = len(days) == MAX_DAYS or rows >= ROWS_FOR_EACH_REQUEST
        if len(batch) == MAX_ITEMS or (is_full and claim.day not in days):
            yield batch
            batch, days, rows = [], set(), 0
        batch.append(claim)
        days.add(claim.day)
        rows += claim.rows
    if batch:
        yield batch

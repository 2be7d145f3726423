"""Send what a ledger holds past its cursor to the server and team that it was written for."""

import codecs
import shlex
from collections import Counter
from contextlib import suppress

import msgspec

from truetally.delivery import Refused, Sender
from truetally.errors import Warnings
from truetally.ledger.cursor import Cursor
from truetally.ledger.folder import DESTINATION_FILE, Destination, Ledger, find_ledgers
from truetally.ledger.lines import REJECTED_FILE, keep_rejected, read_line
from truetally.ledger.lock import try_lock
from truetally_core.rows import Rejection, Row

TIMEOUT_SECONDS = 20.0

# Sockets import this on first use, and a child forked during an import can hang on it.
codecs.lookup("idna")


class Shipper:
    def __init__(self, ledger: Ledger, url: str, key: str, warnings: Warnings) -> None:
        self.outcomes: Counter[str] = Counter()
        self._ledger = ledger
        self._url = url
        self._warnings = warnings
        self._first_round = True
        # No patience: the caller waits between tries, when the ledger's lock is free for others.
        self.sender = Sender(url, key, patience_seconds=0, timeout_seconds=TIMEOUT_SECONDS)

    def destination(self) -> Destination | None:
        """None until the server has said whose key this is."""
        with suppress(ValueError):
            if (ours := self._ledger.destination()) and ours.team:
                return ours
        return None

    def ledgers(self) -> list[Ledger]:
        """This key's ledger, and those of other keys of the same server, team and member."""
        ours = self.destination()
        return [self._ledger, *(ledger for ledger, theirs in self._others() if theirs == ours)]

    def ship(self) -> bool:
        """False if another process is at work on rows that are waiting. Raises `Undelivered`."""
        if not self._ledger.folder.exists():
            return True
        ours = self.destination() or self._identify()
        if self._first_round:
            self._adopt_earlier_keys(ours)
            self._point_out_rows_left_behind(ours)
            self._first_round = False
        shipped = [self._ship_ledger(ledger) for ledger in self.ledgers()]
        return all(shipped)

    def _others(self) -> list[tuple[Ledger, Destination]]:
        others = []
        for ledger in find_ledgers(self._ledger.folder.parent):
            try:
                destination = ledger.destination()
            except (OSError, ValueError) as error:
                self._warnings.once(str(error))
                continue
            if ledger != self._ledger and destination and destination.url == self._url:
                others.append((ledger, destination))
        return others

    def _identify(self) -> Destination:
        identity = self.sender.identify()
        if identity.team is None:
            raise Refused("the key is not a team's key", 403)
        ours = Destination(self._url, identity.team, identity.member)
        self._ledger.store(DESTINATION_FILE, ours)
        return ours

    def _adopt_earlier_keys(self, ours: Destination) -> None:
        """A key that was replaced before the server ever answered it left its team unknown."""
        for ledger, theirs in self._others():
            if theirs.key_id and self.sender.succeeds(theirs.key_id):
                ledger.store(DESTINATION_FILE, ours)

    def _point_out_rows_left_behind(self, ours: Destination) -> None:
        for ledger, theirs in self._others():
            doubtful = theirs != ours and theirs.team in (None, ours.team)
            if doubtful and (rows := Cursor(ledger).waiting_rows()):
                self._warnings.once(
                    f"{rows} rows were recorded under a key that may be another team's or "
                    "member's, so they wait for that key. If they belong with this one, run: "
                    f"truetally import {shlex.quote(str(ledger.folder))}/ledger-*.jsonl"
                )

    def _ship_ledger(self, ledger: Ledger) -> bool:
        if not any(Cursor(ledger).batches()):
            return True
        with try_lock(ledger) as locked:
            if locked:
                cursor = Cursor(ledger)
                for batch in cursor.batches():
                    self._ship_lines(ledger, batch.lines)
                    cursor.move_past(batch)
            return locked

    def _ship_lines(self, ledger: Ledger, lines: list[bytes]) -> None:
        # Read and written again, so that nothing but rows leaves the machine whatever is in a file.
        entries = [read_line(line) for line in lines]
        rows = [entry for entry in entries if isinstance(entry, Row)]
        report = self.sender.send([msgspec.json.encode(row) for row in rows])
        self.outcomes.update(accepted=report.accepted, duplicate=report.duplicate)
        for entry in entries:
            if isinstance(entry, Rejection):
                self._keep(ledger, entry, None, "rejected")
        for problem in report.problems:
            row, code = rows[problem.index], problem.code or problem.outcome
            reason = Rejection(code, problem.field, problem.detail or "", row.request_id)
            self._keep(ledger, reason, row, problem.outcome)

    def _keep(self, ledger: Ledger, reason: Rejection, row: Row | None, outcome: str) -> None:
        keep_rejected(ledger, reason, row, outcome)
        self.outcomes[outcome] += 1
        path = ledger.folder / REJECTED_FILE
        self._warnings.once(f"a row was not stored ({reason.code!r}); the reason is in {path}")

"""From decoded rows to their outcomes."""

from dataclasses import dataclass

from truetally_core.rows import Rejection, Row
from truetally_server.ingest.flush import StaleTeam
from truetally_server.ingest.labels import LabelCache
from truetally_server.ingest.records import Batch, IdsNeeded, book_batch
from truetally_server.ingest.report import Report, report_of
from truetally_server.ingest.writer import Writer
from truetally_server.platform.clocks import ClockCheck
from truetally_server.platform.slices import wait_for_turn
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team

# Other requests get a turn after this many rows, which take about 3 ms to book.
_ROWS_AT_ONCE = 1000
# A new combination of many units takes a hundred times as long to price as a plain row.
_ROWS_WITH_UNITS_AT_ONCE = 50


@dataclass(frozen=True, slots=True)
class Pipeline:
    teams: Directory
    labels: LabelCache
    writer: Writer
    clock_check: ClockCheck
    retention_days: int

    async def ingest(
        self, credential: Credential, rows: list[Row] | list[Row | Rejection]
    ) -> Report:
        """Book and store rows, and return their outcomes once the new ones are committed."""
        now = self.clock_check.clock()
        team = self.teams.by_id.get(credential.team_id) or await self.teams.load(credential.team_id)
        step = _ROWS_WITH_UNITS_AT_ONCE
        if len(rows) > step and not any(isinstance(row, Row) and row.units for row in rows):
            step = _ROWS_AT_ONCE
        while True:
            batch = await self._book(team, credential.member, rows[:step], now)
            for start in range(step, len(rows), step):
                await wait_for_turn()
                batch.extend(
                    await self._book(team, credential.member, rows[start : start + step], now)
                )
            try:
                repeats = await self.writer.submit(batch) if batch.records else {}
                return report_of(batch, repeats, now)
            except StaleTeam:
                team = await self.teams.load(team.id)

    async def _book(
        self, team: Team, member: str | None, rows: list[Row] | list[Row | Rejection], now: float
    ) -> Batch:
        # `too_old` is final, so a jump of the date that nobody has confirmed ages no row.
        retention_days = self.retention_days + self.clock_check.unconfirmed_days
        label_ids = self.labels.ids
        while True:
            try:
                return book_batch(team, member, label_ids, rows, now, retention_days)
            except IdsNeeded as needed:
                if needed.members:
                    await self.teams.enrol(team, needed.members, member)
                if needed.label_sets:
                    # Into the dictionary in hand, which the cache may have replaced meanwhile.
                    label_ids |= await self.labels.fetch(needed.label_sets)

"""Void the rows that match a filter, in one team or in all, a batch at a time.

Each batch is a commit of its own, so a team's ingest waits only briefly, and a void that is
interrupted leaves every total right. Repeating it voids the rest.
"""

import asyncio
import time
from dataclasses import dataclass, replace
from datetime import date, datetime

import asyncpg
from pydantic import AwareDatetime, Field

from truetally_server.billing.corrections.amend import Amendment, amending
from truetally_server.billing.corrections.void_effects import Effect, FilterOutcome, outcome_of
from truetally_server.billing.corrections.voids import VOID_CHANGES, void_live_rows
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Database
from truetally_server.platform.errors import Problem, invalid
from truetally_server.platform.fields import FIRST_DAY, LAST_DAY, Note, RequestBody
from truetally_server.platform.slices import in_slices
from truetally_server.tenants.audit import Actor, audit_batch
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.members import OTHER
from truetally_server.tenants.team import shown_member_id
from truetally_server.usage.reports.dimensions import (
    FLEET_GROUPINGS,
    GROUPINGS,
    Arguments,
    Selection,
    parse_selection,
)
from truetally_server.usage.reports.selected_teams import SelectedTeam, selected_teams
from truetally_server.usage.rows.pages import PREFER_INDEX_ORDER
from truetally_server.usage.totals.sql import SUM_ROWS, SUM_TALLIES, tally_of

BATCH_ROWS = 2000

_STILL_LIVE = f"""
SELECT day, array_agg(request_id), {SUM_ROWS} FROM booked_rows
WHERE team_id = $1 AND request_id = ANY($2) AND voided_commit IS NULL GROUP BY day
"""


class VoidByFilter(RequestBody):
    where: dict[str, str] | None = Field(
        None,
        description="`from`, `to`, dimensions and `tag.NAME`. A row must match all of them.",
        examples=[{"tag.version": "1.4.2"}],
    )
    received_before: AwareDatetime | None = Field(
        None,
        description="Spare the rows that arrived from this time on, as when repeating a void.",
        examples=["2027-01-19T09:30:00Z"],
    )
    dry_run: bool = Field(False, description="Only say what would change.")
    reason: Note | None = Field(
        None, description="Required, except in a dry run.", examples=["A bad release"]
    )


async def void_by_filter(
    database: Database,
    directory: Directory,
    actor: Actor,
    void: VoidByFilter,
    team_name: str | None = None,
) -> FilterOutcome:
    """Void the matching rows that are stored by now, in the named team or else in all teams."""
    selection = _selection_of(void, team_name)
    if void.reason is None and not void.dry_run:
        raise invalid("reason", "is required, except in a dry run")
    # Each team's last commit is read here, before any work, so that later rows are safe.
    teams = await selected_teams(database, selection)
    effects = await _matching(database, teams, selection, void.received_before)
    if void.reason is not None and not void.dry_run:
        for team, expected in effects.items():
            effects[team] = Effect()
            job = _TeamVoid(
                database, actor, team, selection, void.received_before, void.reason, effects[team]
            )
            try:
                await job.run(directory, min(expected.days), max(expected.days))
            except Problem as problem:
                # A team that was erased meanwhile has nothing left to void.
                if problem.code != "team_not_found":
                    raise
    return await outcome_of(database, effects, void.dry_run)


def _selection_of(void: VoidByFilter, team_name: str | None) -> Selection:
    if not void.where:
        raise invalid("where", "must have at least one filter, such as from or tag.NAME")
    filters = GROUPINGS if team_name else FLEET_GROUPINGS
    selection = parse_selection(void.where.items(), filters, "where.")
    if selection == Selection(team=selection.team):
        raise invalid("where", "must have at least one filter besides team")
    for name, value in selection.labels.items():
        if value == OTHER:
            raise invalid(f"where.{name}", f"must be a row's own value, and {OTHER} is a group")
    return replace(selection, team=team_name or selection.team)


def _matching_rows(
    arguments: Arguments, teams: list[SelectedTeam], selection: Selection, before: datetime | None
) -> str:
    """Return the FROM and WHERE of the selected rows that are not voided or past retention."""
    conditions = [
        f"team_id = {arguments.bind(teams[0].id, 'int')}"
        if len(teams) == 1
        else f"team_id = ANY({arguments.bind([team.id for team in teams], 'int[]')})",
        f"day >= {arguments.bind(selection.start or FIRST_DAY, 'date')}",
        f"day < {arguments.bind(selection.end or LAST_DAY, 'date')}",
        "voided_commit IS NULL AND (purged_before IS NULL OR day >= purged_before)",
        *(arguments.matches(arguments.label(name), v) for name, v in selection.labels.items()),
    ]
    if before is not None:
        seconds = arguments.bind(before.timestamp(), "float8")
        conditions.append(f"received_at < to_timestamp({seconds})")
    if selection.member is not None:
        member_ids = [team.member_id for team in teams]
        conditions.append(f"member_id = ANY({arguments.bind(member_ids, 'bigint[]')})")
    return f"usage_rows JOIN team_state USING (team_id) WHERE {' AND '.join(conditions)}"


async def _matching(
    database: Database, teams: list[SelectedTeam], selection: Selection, before: datetime | None
) -> dict[SelectedTeam, Effect]:
    """Return the sums of the matching rows, for each team that has any. It takes no lock."""
    effects = {}
    async for some in in_slices(teams):
        arguments = Arguments()
        rows = _matching_rows(arguments, some, selection, before)
        query = f"""
            SELECT team_id, array_agg(day), {SUM_TALLIES} FROM (
                SELECT team_id, day, {SUM_ROWS} FROM {rows} GROUP BY team_id, day
            ) days GROUP BY team_id
        """
        async with database.connection(LONG_TIMEOUT_SECONDS) as connection:
            found = {record[0]: record for record in await connection.fetch(query, *arguments)}
        for team in some:
            if record := found.get(team.id):
                effects[team] = Effect(tally_of(record[2:]), set(record[1]))
    return effects


@dataclass
class _TeamVoid:
    """One team's part of a void. `effect` grows with each batch."""

    database: Database
    actor: Actor
    team: SelectedTeam
    selection: Selection
    received_before: datetime | None
    reason: str
    effect: Effect

    async def run(self, directory: Directory, first_day: date, last_day: date) -> None:
        """Void the team's matching rows, all of which lie in these days."""
        team, position = await directory.load(self.team.id), (first_day, 0)
        while True:
            found = await self._next_rows(position, last_day)
            is_last, started = len(found) <= BATCH_ROWS, time.monotonic()
            async with amending(self.database, self.actor.clock, team) as amendment:
                await self._void(amendment, [each[0] for each in found[:BATCH_ROWS]], is_last)
            if is_last:
                return
            position = found[BATCH_ROWS][1:]
            # Sleeping as long as the batch took leaves the team's ingest half of the time.
            await asyncio.sleep(time.monotonic() - started)

    async def _next_rows(self, position: tuple[date, int], last_day: date) -> list[asyncpg.Record]:
        """Return a batch and one more row, from a day and a commit on."""
        arguments = Arguments([*position, last_day, self.team.last_commit])
        query = f"""
            SELECT request_id, day, commit_number
            FROM {_matching_rows(arguments, [self.team], self.selection, self.received_before)}
              AND (day, commit_number) >= ($1, $2) AND day <= $3 AND commit_number <= $4
            ORDER BY day, commit_number LIMIT {BATCH_ROWS + 1}
        """
        async with self.database.transaction(LONG_TIMEOUT_SECONDS) as connection:
            await connection.execute(PREFER_INDEX_ORDER)
            return await connection.fetch(query, *arguments)

    async def _void(self, amendment: Amendment, request_ids: list[str], is_last: bool) -> None:
        connection, live = amendment.connection, []
        # The rows were found without the lock, so another void or a purge may have come between.
        for day, ids, *sums in await connection.fetch(_STILL_LIVE, self.team.id, request_ids):
            if day >= (amendment.team.purged_before or date.min):
                live += ids
                self.effect.tally += tally_of(sums)
                self.effect.days.add(day)
        if live:
            await void_live_rows(amendment, self.actor, live, self.reason)
        details = {"where": self._audited_filters(), "reason": self.reason}
        await audit_batch(
            connection,
            self.actor,
            "rows.voided",
            self.team.id,
            details,
            VOID_CHANGES,
            len(live),
            is_last,
        )

    def _audited_filters(self) -> dict[str, str]:
        """Return the filters for the audit log, which names a member only by id."""
        selection, member_id = self.selection, self.team.member_id
        member = member_id and shown_member_id(member_id)
        filters = {"from": selection.start, "to": selection.end, "member": member}
        return {name: str(value) for name, value in filters.items() if value} | selection.labels

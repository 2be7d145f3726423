"""Count each kind of rejection and conflict, without the values that caused it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from truetally_core.rows import CLOCK_TOLERANCE_SECONDS, is_label
from truetally_core.wording import counted
from truetally_server.ingest.report import RowProblem
from truetally_server.platform.coalesce import Coalescer
from truetally_server.platform.counters import DEGRADED, UNCHECKED_CALLS
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem, Unavailable
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.credentials import FLEET, Credential
from truetally_server.tenants.fleet_keys import UnknownTeam
from truetally_server.tenants.team import Team

KINDS_FOR_EACH_TEAM = 200
KINDS_FOR_EACH_REQUEST = 20

_ADD = """
INSERT INTO ingest_problems AS p
    (team_id, key_id, code, field, outcome, detail, last_request_id, count, first_at, last_at)
SELECT *, now(), now() FROM unnest(
    $1::int[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bigint[])
ON CONFLICT (team_id, key_id, code, field) DO UPDATE SET
    count = p.count + excluded.count, last_at = excluded.last_at, detail = excluded.detail,
    last_request_id = excluded.last_request_id
RETURNING team_id, first_at = last_at
"""
_TRIM = f"""
DELETE FROM ingest_problems WHERE team_id = $1 AND (key_id, code, field) IN (
    SELECT key_id, code, field FROM ingest_problems WHERE team_id = $1
    ORDER BY last_at DESC OFFSET {KINDS_FOR_EACH_TEAM})
"""
_WITHDRAW = "DELETE FROM ingest_problems WHERE team_id = $1 AND key_id = $2 AND code = $3"
_SHOWN = """
key_id, outcome, code, nullif(field, '') AS field, detail, count, last_request_id, first_at, last_at
"""
_LIST = f"""
SELECT {_SHOWN} FROM ingest_problems WHERE team_id = $1
ORDER BY last_at DESC, key_id, code, field OFFSET $2 LIMIT $3
"""
_REJECTION = f"""
SELECT {_SHOWN} FROM ingest_problems
WHERE team_id = $1 AND last_request_id = $2 AND outcome = 'rejected' ORDER BY last_at DESC LIMIT 1
"""
_LIST_ALL = f"""
SELECT t.name AS team, {_SHOWN} FROM ingest_problems p LEFT JOIN teams t ON t.id = p.team_id
WHERE p.team_id = {FLEET} OR NOT t.internal
ORDER BY last_at DESC, key_id, code, field OFFSET $1 LIMIT $2
"""

# (team id, key id, code, field)
_Kind = tuple[int, str, str, str]


class IngestProblem(BaseModel):
    key_id: str = Field(examples=["key_0a1b2c3d4e5f"])
    outcome: Literal["rejected", "conflict", "refused", "warning"] = Field(
        description="`refused` and `warning` count whole requests; the others count rows."
    )
    code: str = Field(examples=["invalid_field"])
    field: str | None = Field(examples=["billed_input_tokens"])
    detail: str = Field(examples=["must be a whole number from 0 to 2000000000"])
    count: int = Field(examples=[12])
    last_request_id: str | None = Field(examples=["r4"])
    first_at: datetime
    last_at: datetime


class TeamProblem(IngestProblem):
    team: str | None = Field(description="Null if a fleet key reached none.", examples=["acme"])


async def all_recent_problems(database: Database, cursor: int, limit: int) -> Page[TeamProblem]:
    """Return a page of every team's kinds of problem, the most recent first."""
    records = await database.fetch(_LIST_ALL, cursor, limit + 1)
    return page_of([TeamProblem(**record) for record in records], limit, lambda _: cursor + limit)


async def recent_problems(
    database: Database, team_id: int, cursor: int, limit: int
) -> Page[IngestProblem]:
    """Return a page of the team's kinds of problem, the most recent first."""
    records = await database.fetch(_LIST, team_id, cursor, limit + 1)
    return page_of([IngestProblem(**record) for record in records], limit, lambda _: cursor + limit)


async def rejection_of(database: Database, team_id: int, request_id: str) -> IngestProblem | None:
    """Return why a row was rejected, if it is the latest with its kind of problem."""
    for record in await database.fetch(_REJECTION, team_id, request_id):
        return IngestProblem(**record)
    return None


async def prune_problems(database: Database, oldest: datetime) -> None:
    """Delete the kinds of problem that were last seen before `oldest`."""
    key = "team_id, key_id, code, field"
    await delete_in_batches(database, "ingest_problems", key, "last_at < $1", oldest)


@dataclass(slots=True)
class _Count:
    outcome: str
    detail: str
    last_request_id: str | None = None
    count: int = 0


def _duration(seconds: float) -> str:
    for unit, unit_seconds in (("day", 86_400), ("hour", 3600)):
        if seconds >= 1.9 * unit_seconds:
            return counted(round(seconds / unit_seconds), unit)
    return counted(round(seconds / 60), "minute")


class ProblemLog:
    """Writes `ingest_problems`. Concurrent requests share one statement."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._write = Coalescer(self._add)
        self._fleet_refusals: dict[_Kind, _Count] = {}

    async def note_rows(self, key: Credential, problems: Sequence[RowProblem]) -> None:
        """Count a request's rejected and conflicting rows."""
        counts: dict[_Kind, _Count] = {}
        for problem in problems:
            # An unknown field's name is the sender's own text.
            kind = (key.team_id, key.id, problem.code, problem.field or "")
            if kind not in counts and not (
                is_label(problem.field) and len(counts) < KINDS_FOR_EACH_REQUEST
            ):
                kind = (key.team_id, key.id, problem.code, "")
            count = counts.setdefault(kind, _Count(problem.outcome, problem.detail))
            count.count += 1
            count.detail, count.last_request_id = problem.detail, problem.request_id
        await self._write(counts)

    async def note_refusal(self, key: Credential, problem: Problem) -> None:
        """Count a request that was refused as a whole."""
        if key.team_id != FLEET and not isinstance(problem, UnknownTeam):
            kind = (key.team_id, key.id, problem.code, "")
            await self._write({kind: _Count("refused", problem.detail, count=1)})
        elif key.is_fleet:
            self._count_fleet_refusal(key, problem)

    def _count_fleet_refusal(self, key: Credential, problem: Problem) -> None:
        # In memory, so that a flood of unknown names costs no statement each.
        name = problem.name if isinstance(problem, UnknownTeam) else None
        kind, detail = (FLEET, key.id, problem.code, name or ""), problem.detail
        counts = self._fleet_refusals
        if name and kind not in counts and len(counts) >= KINDS_FOR_EACH_REQUEST:
            kind, detail = (*kind[:3], ""), "The key named more unknown teams than can be listed."
        counts.setdefault(kind, _Count("refused", detail)).count += 1

    async def write_fleet_refusals(self) -> None:
        """Store the counts of fleet keys' requests that reached no team."""
        counts, self._fleet_refusals = self._fleet_refusals, {}
        if counts:
            await self._write(counts)

    async def note_skew(self, key: Credential, skew_seconds: float) -> None:
        """Warn of a sender whose clock is ahead by this much, unless that is within tolerance."""
        if abs(skew_seconds) > CLOCK_TOLERANCE_SECONDS:
            direction = "ahead of" if skew_seconds > 0 else "behind"
            detail = (
                f"The sender's clock is {_duration(abs(skew_seconds))} {direction} the server's. "
                "Set the clock that is wrong."
            )
            await self.note_warning(key, "clock_skew", detail)

    async def note_warning(self, key: Credential, code: str, detail: str) -> None:
        """Count a warning about a sender."""
        await self._write({(key.team_id, key.id, code, ""): _Count("warning", detail, count=1)})

    async def withdraw(self, key: Credential, code: str) -> None:
        """Delete a warning that no longer holds."""
        with suppress(Unavailable):
            await self._database.fetch(_WITHDRAW, key.team_id, key.id, code)

    async def note_unchecked_calls(
        self, key: Credential, team: Team, calls: int, now: float
    ) -> int:
        """Count calls that were made with no answer to their holds, and return how many counted.

        None count for a team that has neither a hard limit nor a stop.
        """
        if not team.rules_on(team.day_at(now)).is_enforced:
            return 0
        UNCHECKED_CALLS.inc(calls)
        detail = "Calls went on without a check of the hard limits, as their holds got no answer."
        kind = (team.id, key.id, "unchecked_calls", "")
        await self._write({kind: _Count("warning", detail, count=calls)})
        return calls

    async def _add(self, batches: list[dict[_Kind, _Count]]) -> None:
        merged: dict[_Kind, _Count] = {}
        for counts in batches:
            for kind, count in counts.items():
                if kind in merged:
                    count.count += merged[kind].count
                merged[kind] = count
        rows = [
            (*kind, each.outcome, each.detail, each.last_request_id, each.count)
            for kind, each in sorted(merged.items(), key=lambda item: item[0])
        ]
        # The rows' outcomes are final by now, and the sender must still hear them.
        with suppress(Unavailable):
            async with self._database.connection() as connection:
                added = await connection.fetch(_ADD, *zip(*rows, strict=True))
                for team_id in {team_id for team_id, is_new in added if is_new}:
                    await connection.execute(_TRIM, team_id)
            return
        DEGRADED.labels("problem_log").inc()

"""What holds read from Postgres. Each read is one statement, and so one snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from truetally_core.meters import Meter
from truetally_core.plans.holds import HoldDecision, HoldRequest, hold_claims
from truetally_core.plans.rules import DayRules
from truetally_server.limits.holds.redis_store import HoldTicket
from truetally_server.limits.readings import counters_for, rules_in_force, usage_for
from truetally_server.limits.shared_reads import read_team
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.team import Team

_VERSIONS = "SELECT team_id, version FROM team_state WHERE team_id = ANY($1)"
_STORED_ROWS = """
SELECT last_commit, (
    SELECT coalesce(jsonb_object_agg(request_id, commit_number), '{{}}') FROM ({rows}) arrived
) FROM team_state WHERE team_id = $1
"""
_WITH_IDS = _STORED_ROWS.format(
    rows="SELECT request_id, commit_number FROM booked_rows"
    " WHERE team_id = $1 AND request_id = ANY($2)"
)
# The index has the day ahead of the commit, so each day is probed for its newest rows.
_SINCE = _STORED_ROWS.format(
    rows="""
    SELECT request_id, commit_number
    FROM (SELECT min(day), max(day) FROM booked_rows
          WHERE team_id = $1 AND day > '-infinity') AS days (first, last),
         generate_series(0, last - first) AS back,
         LATERAL (SELECT request_id, commit_number FROM booked_rows
                  WHERE team_id = $1 AND day = last - back AND commit_number > $2
                  ORDER BY commit_number LIMIT $3) of_day
    LIMIT $3
    """
)

# The team's last commit, and the commit of each row found, by request id.
StoredRows = tuple[int, dict[str, int]]


class TeamChanged(Exception):
    """The cached team is out of date. Load it again, and start over."""


@dataclass(frozen=True, slots=True)
class QuotaSnapshot:
    """What a hold needs of each hard limit, by the usage that Postgres had at one commit."""

    commit: int
    # What was asked for, by meter.
    units: Mapping[Meter, int]
    needs: HoldDecision
    has_row: bool


async def require_current(database: Database, team: Team) -> None:
    """Raise `TeamChanged` unless this is the team's current version."""
    versions = await database.run_together(_read_versions, team.id, team.id)
    if versions.get(team.id) != team.version:
        raise TeamChanged


async def _read_versions(database: Database, team_ids: list[int]) -> dict[int, int]:
    return dict(map(tuple, await database.fetch(_VERSIONS, set(team_ids))))


async def read_snapshot(
    database: Database, team: Team, day: DayRules, ticket: HoldTicket, request: HoldRequest
) -> QuotaSnapshot:
    """Read the usage and limits that a hold is judged against, or raise `TeamChanged`."""
    counters = counters_for(team, day, with_member=bool(ticket.member))
    reading = await read_team(database, team, counters, ticket.member, ticket.request_id)
    if reading is None:
        raise TeamChanged
    rules = rules_in_force(team, day, reading.tallies, reading.caps)
    needs = hold_claims(day.terms, rules, usage_for(rules, reading.tallies), request)
    has_row = ticket.request_id in reading.stored_ids
    return QuotaSnapshot(reading.commit, request.units, needs, has_row)


async def rows_since(database: Database, team: Team, commit: int, limit: int) -> StoredRows:
    """Return up to `limit` of the rows stored after a commit."""
    ((last_commit, rows),) = await database.fetch(_SINCE, team.id, commit, limit)
    return last_commit, rows


async def rows_with_ids(database: Database, team: Team, request_ids: Sequence[str]) -> StoredRows:
    """Return the stored rows that have these ids."""
    ((last_commit, rows),) = await database.fetch(_WITH_IDS, team.id, request_ids)
    return last_commit, rows

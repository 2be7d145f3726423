"""Read a team's and a member's usage, in one query for all the callers who wait together.

That query starts after each of them has asked, so it sees every row acknowledged before.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from truetally_core.limits.period_terms import MemberCap
from truetally_server.limits.counter_windows import Counter, scope_id
from truetally_server.limits.readings import Tallies, sums_at, tally_from
from truetally_server.platform.db.columns import Columns, array_text, encode_rows
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.members import member_of, own_caps
from truetally_server.tenants.team import (
    NO_SUCH_MEMBER,
    WHOLE_TEAM,
    Team,
    days_since_1970,
    member_id_in,
)

# The last four are arrays, as text.
_QUESTIONS = Columns(
    place="int",
    team_id="int",
    member_name="text",
    member_id="bigint",
    request_ids="text",
    scopes="text",
    unix_starts="text",
    per_member="text",
)


def _query(team_id: str) -> str:
    sums = sums_at(team_id, f"CASE WHEN w.per_member THEN m.id ELSE {WHOLE_TEAM} END")
    # The subquery hides the number of questions from the planner, or it would plan each call.
    return f"""
    SELECT q.place, s.version, s.last_commit, s.last_row_at, {own_caps(team_id, "m.id")},
           ARRAY(SELECT request_id FROM booked_rows
                 WHERE team_id = {team_id} AND request_id = ANY(q.request_ids::text[])),
           (SELECT json_agg({sums})::text FROM (
                SELECT unnest(q.scopes::bigint[]) AS scope,
                       date '1970-01-01' + unnest(q.unix_starts::int[]) AS start,
                       unnest(q.per_member::bool[]) AS per_member) w)
    FROM ({_QUESTIONS.select("(SELECT $1::text[])")}) q,
    LATERAL (SELECT * FROM team_state WHERE team_id = {team_id} OFFSET 0) s,
    LATERAL (
        SELECT coalesce((SELECT id FROM members WHERE team_id = {team_id} AND id = q.member_id),
                        (SELECT id FROM members WHERE team_id = {team_id} AND name = q.member_name))
               AS id OFFSET 0
    ) m
    """


_OF_ANY_TEAMS = _query("q.team_id")
# With the team as an argument, Citus can send the query to that team's shard.
_OF_ONE_TEAM = _query("$2::int")
_decode_sums = msgspec.json.Decoder(list[list[int] | None]).decode


class _Question(NamedTuple):
    team_id: int
    member: str | None
    counters: frozenset[Counter]


@dataclass(frozen=True, slots=True)
class Reading:
    """A team's and one member's usage, as Postgres had it at one commit."""

    version: int
    commit: int
    last_row_at: datetime | None
    # The member's own, or None if no member was asked about.
    caps: tuple[MemberCap, ...] | None
    # Of the requests that were asked about, those whose rows are stored.
    stored_ids: Collection[str]
    tallies: Tallies


async def read_team(
    database: Database,
    team: Team,
    counters: Collection[Counter],
    member: str | None,
    request_id: str | None = None,
) -> Reading | None:
    """Read these counters, or return None if the team has changed. `member` is a name or an id."""
    question = _Question(team.id, member, frozenset(counters))
    readings = await database.run_together(_read, team.id, (question, request_id))
    reading = readings.get(question)
    return reading if reading and reading.version == team.version else None


async def _read(
    database: Database, asked: list[tuple[_Question, str | None]]
) -> dict[_Question, Reading]:
    request_ids: dict[_Question, list[str]] = {}
    for question, request_id in asked:
        request_ids.setdefault(question, []).extend([request_id] if request_id else [])
    questions = list(request_ids)
    rows = encode_rows(
        (place, team_id, member, member_id_in(member or ""), array_text(ids), *_listed(counters)[1])
        for place, ((team_id, member, counters), ids) in enumerate(request_ids.items())
    )
    if len({question.team_id for question in questions}) == 1:
        records = await database.fetch(_OF_ONE_TEAM, rows, questions[0].team_id)
    else:
        records = await database.fetch(_OF_ANY_TEAMS, rows)
    readings = {}
    for place, version, commit, last_row_at, caps, stored_ids, sums in records:
        question = questions[place]
        found = zip(_listed(question.counters)[0], _decode_sums(sums), strict=True)
        tallies = {counter: tally_from(counter.scope, values) for counter, values in found}
        own = member_of(NO_SUCH_MEMBER, caps).caps if question.member else None
        readings[question] = Reading(version, commit, last_row_at, own, stored_ids, tallies)
    return readings


@lru_cache(maxsize=16_384)
def _listed(counters: frozenset[Counter]) -> tuple[list[Counter], list[str]]:
    """Return the counters in a fixed order, and their scopes, starts and kinds as arrays."""
    keys = {
        each: (scope_id(each.scope), days_since_1970(each.window.start), each.scope.per == "member")
        for each in counters
    }
    ordered = sorted(counters, key=keys.__getitem__)
    return ordered, [array_text(column) for column in zip(*sorted(keys.values()), strict=True)]

"""Each worker's cache of teams and member ids. Users of an entry check its version in SQL."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import asyncpg
import msgspec
from msgspec.structs import replace

from truetally_core.bills.top_ups import TopUp
from truetally_core.periods import Calendar
from truetally_core.plans.plan import NO_PLAN, Plan
from truetally_core.plans.terms import load_change
from truetally_core.prices import PriceFinder
from truetally_server.platform.coalesce import Coalescer
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.errors import not_found
from truetally_server.tenants.members import (
    OTHER,
    Named,
    count_members,
    enrol_within_limit,
    find_members,
)
from truetally_server.tenants.team import UNKNOWN_MEMBER, Member, Team
from truetally_server.tenants.team_prices import fetch_prices

# In the cache, a team takes as much room as this many members.
_TEAM_WEIGHT = 12
MAX_CACHE_WEIGHT = 300_000
# The `plan_version` of a change that takes a team off its plan.
NO_PLAN_VERSION = 0

_LOAD = f"""
SELECT t.id, t.name, t.timezone, t.anchor_day, t.created_at, s.version, s.purged_before,
    t.stripe_customer,
    EXISTS (SELECT FROM members x WHERE x.team_id = s.team_id AND x.name = '{OTHER}') AS has_other,
    (SELECT jsonb_agg(jsonb_build_array(plan_version, change) ORDER BY number) FROM team_changes x
     WHERE x.team_id = s.team_id) AS changes,
    (SELECT jsonb_agg(jsonb_build_object('id', x.id, 'meter', meter, 'units', units,
                                         'period', period, 'expires', expires))
     FROM top_ups x WHERE x.team_id = s.team_id AND cancelled_at IS NULL) AS top_ups,
    (SELECT period_end FROM last_statements x WHERE x.team_id = s.team_id) AS last_statement_end,
    (SELECT jsonb_object_agg(period, settlement)::text FROM settlements x
     WHERE x.team_id = s.team_id) AS settlements
FROM team_state s JOIN teams t ON t.id = s.team_id
WHERE s.team_id = ANY($1)
"""
_PLANS = "SELECT id, definition::text FROM plan_versions WHERE id = ANY($1)"
_VERSION = """
SELECT t.id, s.version FROM teams t JOIN team_state s ON s.team_id = t.id WHERE t.name = $1
"""


class Directory:
    def __init__(self, database: Database, max_members: int) -> None:
        self._database = database
        self._max_members = max_members
        self.by_id: dict[int, Team] = {}
        self.by_name: dict[str, Team] = {}
        self._weight = 0
        self._load = Coalescer(self._fetch)
        self._enrol = Coalescer(self._fetch_members)

    async def load(self, team_id: int) -> Team:
        """Return a team, read from the database."""
        team = (await self._load(team_id)).get(team_id)
        if team is None:
            raise not_found("team")
        return team

    async def named(self, name: str) -> Team:
        """Return the current version of the team with this name, or raise a 404."""
        for team_id, version in await self._database.fetch(_VERSION, name):
            for team in await self.at_least([(team_id, version)]):
                return team
        raise not_found("team", name)

    async def at_least(self, versions: Sequence[tuple[int, int]]) -> list[Team]:
        """Return the teams for (id, least version) pairs, in order. Erased teams are left out."""
        teams = {
            team_id: team
            for team_id, version in versions
            if (team := self.by_id.get(team_id)) and team.version >= version
        }
        if stale := [team_id for team_id, _ in versions if team_id not in teams]:
            teams |= await self._fetch(stale)
        return [teams[team_id] for team_id, _ in versions if team_id in teams]

    async def member(self, team: Team, name: str) -> Member:
        """Return a member by name or by id, or `UNKNOWN_MEMBER`."""
        member = team.members.get(name)
        if member is None or member.stands_in:
            found = await find_members(self._database, [(team.id, name)])
            if (member := found.get((team.id, name))) is None:
                return UNKNOWN_MEMBER
            team.members[name] = member
            self._count_cached(1)
        return member

    async def counted_as(self, team: Team, name: str, key_member: str | None) -> str:
        """Return the member whose limits apply to a name: `OTHER`, if its rows would go there."""
        if not team.has_other_member or key_member:
            return name
        if await self.member(team, name) is not UNKNOWN_MEMBER:
            return name
        if not team.is_full:
            team.is_full = await count_members(self._database, team.id) >= self._max_members
        return OTHER if team.is_full else name

    async def enrol(self, team: Team, names: Collection[str], key_member: str | None) -> None:
        """Put these members in `team.members`, creating the new ones.

        An admin named the member that a key is bound to, so it is created past the limit too.
        """
        members = await self._enrol({(team.id, name): name == key_member for name in names})
        team.members |= {name: members[team.id, name] for name in names}
        self._count_cached(len(names))

    async def _fetch(self, team_ids: list[int]) -> dict[int, Team]:
        async with self._database.connection() as connection:
            teams = await fetch_teams(connection, team_ids)
        self._count_cached(sum(map(_weight_of, teams.values())))
        for team_id in set(team_ids) - teams.keys():
            if erased := self.by_id.pop(team_id, None):
                self.by_name.pop(erased.name, None)
        for team in teams.values():
            self.by_id[team.id] = self.by_name[team.name] = team
        return teams

    async def _fetch_members(self, requests: list[dict[Named, bool]]) -> dict[Named, Member]:
        wanted: dict[Named, bool] = {}
        for request in requests:
            wanted |= {
                named: exempt or wanted.get(named, False) for named, exempt in request.items()
            }
        async with self._database.connection() as connection:
            return await enrol_within_limit(connection, wanted, self._max_members)

    def _count_cached(self, weight: int) -> None:
        self._weight += weight
        if self._weight > MAX_CACHE_WEIGHT:
            self._weight = 0
            self.by_id.clear()
            self.by_name.clear()


async def fetch_teams(connection: Connection, team_ids: Collection[int]) -> dict[int, Team]:
    """Read these teams from the database, bypassing the cache."""
    records = await connection.fetch(_LOAD, set(team_ids))
    prices = await fetch_prices(connection, team_ids)
    versions = {version for record in records for version, _ in record["changes"] or () if version}
    plans = {NO_PLAN_VERSION: NO_PLAN}
    if versions:
        plans |= {each: _plan(text) for each, text in await connection.fetch(_PLANS, versions)}
    return {record["id"]: _team(record, plans, prices[record["id"]]) for record in records}


def _weight_of(team: Team) -> int:
    return _TEAM_WEIGHT + len(team.changes) + len(team.top_ups)


@lru_cache(maxsize=4096)
def _plan(definition: str) -> Plan:
    """Return a stored plan, as one object for all the teams that have it."""
    return msgspec.json.decode(definition, type=Plan)


def _team(record: asyncpg.Record, plans: Mapping[int, Plan], prices: PriceFinder) -> Team:
    return Team(
        id=record["id"],
        name=record["name"],
        version=record["version"],
        calendar=Calendar(record["timezone"], record["anchor_day"]),
        created_at=record["created_at"],
        purged_before=record["purged_before"],
        stripe_customer=record["stripe_customer"],
        changes=[
            replace(load_change(fields), plan=None if version is None else plans[version])
            for version, fields in record["changes"] or ()
        ],
        top_ups=msgspec.convert(record["top_ups"] or [], list[TopUp]),
        last_statement_end=record["last_statement_end"],
        settlements_json=record["settlements"],
        prices=prices,
        has_other_member=record["has_other"],
    )

"""Each worker's cache of teams and member ids. Users of an entry check its version in SQL."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import asyncpg
import msgspec

from truetally_core.meters import Meter
from truetally_core.money import Price, Rates
from truetally_core.periods import Calendar
from truetally_core.prices import Override, PriceFinder, price_finder
from truetally_server.coalesce import Coalescer
from truetally_server.db.pool import Connection, Database
from truetally_server.errors import not_found
from truetally_server.teams.names import Named, enrol_members, member_ids
from truetally_server.teams.team import MemberCap, Team, Terms

# A team weighs as much as this many members.
_TEAM_WEIGHT = 12
MAX_CACHE_WEIGHT = 300_000

_LOAD = """
SELECT t.id, t.name, t.timezone, t.anchor_day, t.created_at, s.version, s.purged_before,
    (SELECT jsonb_agg(to_jsonb(x) ORDER BY since DESC) FROM team_terms x
     WHERE x.team_id = s.team_id) AS terms,
    (SELECT jsonb_agg(jsonb_build_array(period, meter, units)) FROM top_ups x
     WHERE x.team_id = s.team_id) AS top_ups,
    (SELECT jsonb_agg(to_jsonb(x) ORDER BY since DESC) FROM member_caps x
     WHERE x.team_id = s.team_id) AS member_caps,
    (SELECT jsonb_agg(to_jsonb(x) ORDER BY since, model) FROM price_overrides x
     WHERE x.team_id = s.team_id) AS prices,
    ARRAY(SELECT id FROM members x WHERE x.team_id = s.team_id AND name IS NULL) AS anonymous
FROM team_state s JOIN teams t ON t.id = s.team_id
WHERE s.team_id = ANY($1)
"""
_SHARED_PRICES = """
SELECT jsonb_agg(to_jsonb(x) ORDER BY since, model) FROM price_overrides x WHERE team_id = 0
"""
_VERSION = """
SELECT t.id, s.version FROM teams t JOIN team_state s ON s.team_id = t.id WHERE t.name = $1
"""


class Directory:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.by_id: dict[int, Team] = {}
        self.by_name: dict[str, Team] = {}
        self._weight = 0
        self._load = Coalescer(self._fetch)
        self._enrol = Coalescer(self._fetch_members)

    async def load(self, team_id: int) -> Team:
        """Read the team afresh."""
        team = (await self._load(team_id)).get(team_id)
        if team is None:
            raise not_found("team")
        return team

    async def named(self, name: str) -> Team:
        for team_id, version in await self._database.fetch(_VERSION, name):
            for team in await self.at_least([(team_id, version)]):
                return team
        raise not_found("team", name)

    async def at_least(self, versions: Sequence[tuple[int, int]]) -> list[Team]:
        """For (team id, version) pairs, in order. A team erased meanwhile is left out."""
        teams = {
            team_id: team
            for team_id, version in versions
            if (team := self.by_id.get(team_id)) and team.version >= version
        }
        if stale := [team_id for team_id, _ in versions if team_id not in teams]:
            teams |= await self._fetch(stale)
        return [teams[team_id] for team_id, _ in versions if team_id in teams]

    async def member_id(self, team: Team, name: str) -> int | None:
        if name not in team.member_ids:
            team.member_ids.update(await member_ids(self._database, team.id, [name]))
        return team.member_ids.get(name)

    async def enrol(self, team: Team, names: Collection[str]) -> None:
        """Put these members in `team.member_ids`, creating the new ones."""
        ids = await self._enrol([(team.id, name) for name in names])
        team.member_ids |= {name: ids[team.id, name] for name in names}
        self._weigh(len(names))

    async def _fetch(self, team_ids: list[int]) -> dict[int, Team]:
        async with self._database.connection() as connection:
            teams = await fetch_teams(connection, team_ids)
        self._weigh(_TEAM_WEIGHT * len(teams))
        for team_id in set(team_ids) - teams.keys():
            if erased := self.by_id.pop(team_id, None):
                self.by_name.pop(erased.name, None)
        for team in teams.values():
            self.by_id[team.id] = self.by_name[team.name] = team
        return teams

    async def _fetch_members(self, asks: list[list[Named]]) -> dict[Named, int]:
        async with self._database.connection() as connection:
            return await enrol_members(connection, {member for ask in asks for member in ask})

    def _weigh(self, weight: int) -> None:
        self._weight += weight
        if self._weight > MAX_CACHE_WEIGHT:
            self._weight = 0
            self.by_id.clear()
            self.by_name.clear()


async def fetch_teams(connection: Connection, team_ids: Collection[int]) -> dict[int, Team]:
    records = await connection.fetch(_LOAD, set(team_ids))
    # Read second: if these are newer than a team's version, that version is stale already.
    shared = _overrides(await connection.fetchval(_SHARED_PRICES))
    find_shared = price_finder(shared)
    return {
        record["id"]: _team(
            record,
            price_finder(shared + _overrides(own)) if (own := record["prices"]) else find_shared,
        )
        for record in records
    }


def price_of(rates: str, tiers: list[Any]) -> Price:
    """From the columns of `price_overrides`."""
    return Price(Rates.from_text(rates), tuple((at, Rates.from_text(text)) for at, text in tiers))


def _overrides(prices: list[dict[str, Any]] | None) -> tuple[Override, ...]:
    return tuple(
        Override(p["model"], date.fromisoformat(p["since"]), price_of(p["rates"], p["tiers"]))
        for p in prices or ()
    )


def _team(record: asyncpg.Record, find_price: PriceFinder) -> Team:
    top_ups: dict[tuple[date, Meter], int] = {}
    for period, meter, units in record["top_ups"] or ():
        key = (date.fromisoformat(period), meter)
        top_ups[key] = top_ups.get(key, 0) + units
    caps: dict[int, list[MemberCap]] = {}
    for cap in msgspec.convert(record["member_caps"] or [], list[MemberCap]):
        caps.setdefault(cap.member_id, []).append(cap)
    return Team(
        id=record["id"],
        name=record["name"],
        version=record["version"],
        calendar=Calendar(record["timezone"], record["anchor_day"]),
        created_at=record["created_at"],
        purged_before=record["purged_before"],
        terms=msgspec.convert(record["terms"], list[Terms]),
        top_up_units=top_ups,
        member_caps=caps,
        find_price=find_price,
        anonymous_ids=frozenset(record["anonymous"]),
    )

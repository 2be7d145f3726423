"""Put an event in the outbox when a team or a member crosses a threshold of a limit.

An event's key names its limit, window, member and percent, and so it fires once. When usage is
back under the threshold, or the limit is gone, the event gives up that key and can fire again.
"""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from itertools import product, starmap
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from truetally_core.limits.scope import Scope
from truetally_core.limits.standing import threshold_level
from truetally_core.periods import ONE_DAY
from truetally_core.plans.rules import MAIN, MEMBER_CAP, DayRules, Rule
from truetally_server.limits.counter_sql import QUALITY_FIELDS
from truetally_server.limits.counter_windows import PERIOD_TOTALS, Counter, scope_id
from truetally_server.limits.readings import (
    earlier_counters,
    governing_day,
    read_teams,
    top_up_units,
)
from truetally_server.platform.clocks import Clock
from truetally_server.platform.db.columns import Columns, encode_rows
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.outbox import free_keys, holds_its_key, insert_events
from truetally_server.tenants.directory import fetch_teams
from truetally_server.tenants.members import member_of, own_caps
from truetally_server.tenants.team import UNKNOWN_MEMBER, WHOLE_TEAM, Member, Team, days_since_1970
from truetally_server.tenants.teams import lock_teams
from truetally_server.usage.totals.sql import used_units

EVENT_TYPE = "quota.threshold_crossed"
_MAX_BIGINT = 2**63 - 1
_TEAMS_AT_ONCE = 100
_MEMBERS_AT_ONCE = 1000
_DAY_AND_WEEK = (Scope("requests", "day"), Scope("requests", "week"))

# A limit in one window, for the team or one member. `name` is null for the main limit and the cap.
_WATCHES = Columns(
    team_id="int",
    scope="bigint",
    unix_start="int",
    unix_end="int",
    member_id="bigint",
    name="text",
    meter="text",
    limit_units="bigint",
    lowest_level="bigint",
    percents="text",
)
Watch = tuple[int, int, int, int, int, str | None, str, int, int, str]
# A team, and the first day of one of its periods.
TeamPeriod = tuple[Team, date]
# A team's id and an event's key.
EventKey = tuple[int, str]

_QUALITY = ", ".join(f"t.{name}" for name in QUALITY_FIELDS)
# Stored events have these keys. The main limit and the cap have no name in theirs.
_KEY = "concat_ws('/', 'threshold', unix_start, member_id, percent, name)"
# True from `threshold_level` on.
_IS_REACHED = "used > 0 AND used * 100 >= limit_units::numeric * percent"


class Watched:
    """The limits whose thresholds a change to one period's usage can cross."""

    def __init__(self, team_id: int, day: DayRules, top_up_units: int) -> None:
        self.team_id = team_id
        self.day = day
        watches = [self._watch(rule, WHOLE_TEAM) for rule in day.applying(top_up_units)]
        self._of_team = [each for each in watches if each]
        # Those of any member with no cap of their own, around the member's id.
        self._of_any_member = [(each[:4], each[5:]) for each in self._of_member(UNKNOWN_MEMBER)]

    def watches(self, members: Iterable[Member]) -> list[Watch]:
        """Return the team's limits to watch, and those of these members."""
        watches = self._of_team.copy()
        for member in members:
            if member.caps:
                watches += self._of_member(member)
            else:
                watches += [(*before, member.id, *after) for before, after in self._of_any_member]
        return watches

    def _of_member(self, member: Member) -> list[Watch]:
        rules = (rule for rule in self.day.applying(caps=member.caps) if rule.scope.per == "member")
        return [watch for rule in rules if (watch := self._watch(rule, member.id))]

    def _watch(self, rule: Rule, member_id: int) -> Watch | None:
        if rule.units is None:
            return None
        percents = self.day.terms.plan.thresholds
        level = threshold_level(rule.units, min(percents))
        if max(rule.units, level) > _MAX_BIGINT:
            return None
        return (
            self.team_id,
            scope_id(rule.scope),
            days_since_1970(rule.window.start),
            days_since_1970(rule.window.end),
            member_id,
            None if rule.name in (MAIN, MEMBER_CAP) else rule.name,
            rule.scope.meter,
            rule.units,
            level,
            "{" + ",".join(map(str, percents)) + "}",
        )


# What each cached team last watched, by period and day. Every flush asks for it.
_latest = WeakKeyDictionary[Team, tuple[tuple[date, date], Watched]]()


async def watched_limits(
    connection: Connection, periods: Iterable[TeamPeriod], now: float
) -> Mapping[TeamPeriod, Watched]:
    """Return what to watch in those of the periods that have thresholds.

    It makes a query only for a team whose top-ups carry in from a period that is not closed.
    """
    found: dict[TeamPeriod, Watched] = {}
    drawing: dict[TeamPeriod, DayRules] = {}
    wanted: dict[int, list[Counter]] = {}
    for period in periods:
        team, start = period
        today = team.day_at(now)
        known = _latest.get(team)
        if known and known[0] == (start, today):
            found[period] = known[1]
        elif start >= team.first_period:
            day = _rules_to_watch(team, start, today)
            if not day.terms.plan.thresholds:
                continue
            if earlier := earlier_counters(team, day):
                drawing[period] = day
                wanted.setdefault(team.id, []).extend(earlier)
            else:
                found[period] = Watched(team.id, day, top_up_units(team, day, {}))
                _latest[team] = (start, today), found[period]
    tallies = await read_teams(connection, wanted)
    for (team, start), day in drawing.items():
        found[team, start] = Watched(team.id, day, top_up_units(team, day, tallies[team.id]))
    return found


def _rules_to_watch(team: Team, period_start: date, today: date) -> DayRules:
    """A late row can cross yesterday's daily limit too. Older days and weeks are not announced."""
    last_day = governing_day(team, period_start, today)
    day, yesterday = team.rules_on(last_day), team.rules_on(today - ONE_DAY)
    if not day.further and not yesterday.further:
        return day
    further = [rule for rule in day.further if rule.scope.is_whole_period]
    further += [rule for rule in team.rules_on(today).further if not rule.scope.is_whole_period]
    further += [
        rule
        for rule in yesterday.further
        if rule.window.end == today and not rule.scope.is_whole_period
    ]
    return replace(day, further=tuple(further))


def _watched_usage(watches: str, totals: str, counters: str | None) -> str:
    same = "w.team_id = t.team_id AND w.member_id = t.member_id"
    start = "date '1970-01-01' + w.unix_start"
    usage = f"""
    SELECT w.*, {_QUALITY}, {used_units("w.meter")} AS used
    FROM {totals} t JOIN w ON {same} AND w.scope = {PERIOD_TOTALS} AND {start} = t.period
    """
    if counters:
        usage += f"""
        UNION ALL SELECT w.*, {_QUALITY}, t.units FROM {counters} t JOIN w
        ON {same} AND w.scope = t.scope AND {start} = t.window_start
        """
    listed = f"WITH w AS ({_WATCHES.select(watches)})"
    return f"({listed} {usage}) watched, unnest(percents::int[]) AS percent"


def insert_crossings(watches: str, totals: str, counters: str | None) -> str:
    """Return the SQL that adds an event for each threshold that is reached.

    `watches` is an argument with encoded `Watch`es. `totals` and `counters` are relations with
    rows of `period_totals` and of `limit_counters`.
    """
    return insert_events(f"""
    SELECT team_id, {_KEY}, '{EVENT_TYPE}',
           jsonb_build_object('period', date '1970-01-01' + unix_start,
                              'window_end', date '1970-01-01' + unix_end, 'limit_name', name,
                              'member_id', member_id, 'percent', percent,
                              'meter', meter, 'used_units', used, 'limit_units', limit_units,
                              {", ".join(f"'{name}', {name}" for name in QUALITY_FIELDS)})
    FROM {_watched_usage(watches, totals, counters)}
    WHERE used >= lowest_level AND {_IS_REACHED}
    ON CONFLICT DO NOTHING
    """)


_ANNOUNCE = insert_crossings("$1", "period_totals", "limit_counters")
_REACHED = f"""
SELECT team_id, {_KEY} FROM {_watched_usage("$1", "period_totals", "limit_counters")}
WHERE {_IS_REACHED}
"""
# The events that still hold their keys, in the windows that each team's prefixes name.
_FIRED = f"""
SELECT e.team_id, key FROM events e
JOIN (SELECT unnest($1::int[]), unnest($2::text[])) AS w (team_id, prefix)
  ON e.team_id = w.team_id AND key > prefix AND key < prefix || '~'
WHERE e.team_id = ANY($1) AND {holds_its_key("key")}
  AND ($3::bigint[] IS NULL OR (data ->> 'member_id')::bigint = ANY($3))
"""
_REARM = free_keys("SELECT unnest($1::int[]), unnest($2::text[])", "$3")
# The members whom a limit may concern: those past its first threshold ($4), and those with a cap
# of their own.
_CANDIDATES = f"""
SELECT member_id, {own_caps("$1", "found.member_id")} FROM (
    SELECT member_id FROM period_totals
    WHERE team_id = $1 AND period = $3 AND $2::bigint = {PERIOD_TOTALS}
      AND {used_units("$5::text")} >= $4::numeric
    UNION SELECT member_id FROM limit_counters
    WHERE team_id = $1 AND scope = $2 AND window_start = $3 AND units >= $4::numeric
    UNION SELECT member_id FROM member_caps WHERE team_id = $1
) found WHERE member_id <> {WHOLE_TEAM} AND ($6::bigint[] IS NULL OR member_id = ANY($6))
"""


async def announce_crossings(
    connection: Connection,
    teams: Collection[Team],
    seconds: float,
    member_ids: Collection[int] | None = None,
    days: Collection[date] = (),
) -> None:
    """Fire and re-arm the thresholds of these locked teams, after a change other than new rows.

    `member_ids` are the members that the change could have moved; the default is all of them.
    It checks the current period, and those that hold `days`.
    """
    periods = {
        (team, team.calendar.period_of(day).start)
        for team in teams
        for day in (team.day_at(seconds), *days)
    }
    fired = await _fired(connection, periods, seconds, member_ids)
    watches: list[Watch] = []
    for watched in (await watched_limits(connection, periods, seconds)).values():
        candidates = await _candidates(connection, watched, member_ids)
        for first in range(0, max(1, len(candidates)), _MEMBERS_AT_ONCE):
            some = candidates[first : first + _MEMBERS_AT_ONCE]
            watches += watched.watches(starmap(member_of, some))
            if len(watches) >= _MEMBERS_AT_ONCE:
                fired -= await _fire(connection, watches)
                watches = []
    # What is left is no longer reached: usage is back under it, or its limit is gone.
    if unreached := fired - await _fire(connection, watches):
        await connection.execute(_REARM, *zip(*unreached, strict=True), secrets.token_hex(8))


async def _fired(
    connection: Connection,
    periods: Collection[TeamPeriod],
    now: float,
    member_ids: Collection[int] | None,
) -> set[EventKey]:
    """Return the events that have fired in these periods, and in any window that is watched."""
    starts = {(team.id, start) for team, start in periods}
    for team, _ in periods:
        today = team.day_at(now)
        for scope, day in product(_DAY_AND_WEEK, (today, today - ONE_DAY)):
            starts.add((team.id, scope.window_of(day, team.calendar).start))
    team_ids = [team_id for team_id, _ in starts]
    prefixes = [f"threshold/{days_since_1970(start)}/" for _, start in starts]
    members = None if member_ids is None else [WHOLE_TEAM, *member_ids]
    return set(map(tuple, await connection.fetch(_FIRED, team_ids, prefixes, members)))


async def _candidates(
    connection: Connection, watched: Watched, member_ids: Collection[int] | None
) -> list[tuple[int, str | None]]:
    """Return the id and own caps of each member for whom a threshold may be reached."""
    found: dict[int, str | None] = {}
    lowest = min(watched.day.terms.plan.thresholds)
    for rule in watched.day.applying(caps=()):
        if rule.scope.per == "member":
            level = None if rule.units is None else threshold_level(rule.units, lowest)
            start, scope = rule.window.start, rule.scope
            arguments = (scope_id(scope), start, level, scope.meter, member_ids)
            records = await connection.fetch(_CANDIDATES, watched.team_id, *arguments)
            found.update(map(tuple, records))
    return list(found.items())


async def _fire(connection: Connection, watches: list[Watch]) -> set[EventKey]:
    """Announce the thresholds that are newly reached, and return all that are reached."""
    if not watches:
        return set()
    encoded = encode_rows(watches)
    await connection.execute(_ANNOUNCE, encoded)
    return set(map(tuple, await connection.fetch(_REACHED, encoded)))


async def announce_new_limits(database: Database, clock: Clock, team_ids: Sequence[int]) -> None:
    """Fire and re-arm the thresholds of these teams, whose limits have changed.

    This follows the change, a few teams at a time, so that a plan with thousands of teams does not
    stop their ingest. If it is cut short, each team's next row announces what it has crossed.
    """
    for first in range(0, len(team_ids), _TEAMS_AT_ONCE):
        some = team_ids[first : first + _TEAMS_AT_ONCE]
        async with database.transaction() as connection:
            await lock_teams(connection, some)
            teams = await fetch_teams(connection, some)
            await announce_crossings(connection, teams.values(), clock())

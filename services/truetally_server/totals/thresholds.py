"""Put an event in the outbox when a team or a member crosses a threshold of its limit."""

from collections.abc import Collection
from datetime import date
from functools import lru_cache

from truetally_server.db.pool import Connection
from truetally_server.teams.team import WHOLE_TEAM, Team, date_of
from truetally_server.totals.sql import used_units

EVENT_TYPE = "quota.threshold_crossed"
# The sums that an event keeps, to say how much of `used` was measured and priced.
QUALITY_FIELDS = (
    "measured_rows",
    "hole_rows",
    "unanswered_rows",
    "fail_open_rows",
    "unpriced_requests",
)
_MAX_BIGINT = 2**63 - 1

# The fields of the SQL type `limit_watch`.
Watch = tuple[int, int, int, str, int, int, str]


@lru_cache(maxsize=32_768)
def watches_for(team: Team, period: int, member_id: int | None) -> tuple[Watch, ...]:
    """The limits that a row of this member in this period counts against."""
    start = date_of(period)
    terms = team.terms_for(start)
    if start < team.first_period or not terms.thresholds:
        return ()
    percents = "{" + ",".join(map(str, terms.thresholds)) + "}"
    return tuple(
        (team.id, period, who, terms.meter, limit, level, percents)
        for who in {WHOLE_TEAM, member_id or WHOLE_TEAM}
        if (limit := team.limit_units(start, who)) is not None
        and max(limit, level := limit * terms.thresholds[0] // 100) <= _MAX_BIGINT
    )


def insert_crossings(totals: str, watches: str) -> str:
    """For `period_totals` rows in the relation `totals`, and an argument that lists `Watch`es."""
    return f"""
    INSERT INTO events (team_id, key, type, data)
    SELECT team_id, concat_ws('/', 'threshold', unix_period, member_id, percent), '{EVENT_TYPE}',
           jsonb_build_object('period', period, 'member_id', member_id, 'percent', percent,
                              'meter', meter, 'used_units', used, 'limit_units', limit_units,
                              {", ".join(f"'{name}', {name}" for name in QUALITY_FIELDS)})
    FROM (
        SELECT w.*, t.period, {", ".join(QUALITY_FIELDS)}, {used_units("w.meter")} AS used
        FROM {totals} t JOIN unnest({watches}::limit_watch[]) w
          ON w.team_id = t.team_id AND w.member_id = t.member_id
         AND date '1970-01-01' + w.unix_period = t.period
    ) watched, unnest(percents::int[]) AS percent
    WHERE used >= lowest_level AND used > 0 AND used * 100 >= limit_units::numeric * percent
    ON CONFLICT DO NOTHING
    """


_IN_PERIOD = """
SELECT t.team_id, t.period - date '1970-01-01', t.member_id
FROM unnest($1::int[], $2::date[]) AS p (team_id, period)
JOIN period_totals t ON t.team_id = p.team_id AND t.period = p.period
"""
_ANNOUNCE = insert_crossings("period_totals", "$1")


async def announce_crossings(
    connection: Connection, teams: Collection[Team], seconds: float
) -> None:
    """For changes other than new rows: check the current period of these locked teams."""
    by_id = {team.id: team for team in teams}
    periods: list[date] = [team.calendar.period_at(seconds).start for team in by_id.values()]
    watches = {
        watch
        for team_id, period, member_id in await connection.fetch(_IN_PERIOD, list(by_id), periods)
        for watch in watches_for.__wrapped__(by_id[team_id], period, member_id)
    }
    await connection.execute(_ANNOUNCE, list(watches))

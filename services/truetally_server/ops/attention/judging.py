"""Judge every team by its limits, its recent rows and its charges.

Postgres returns only the teams that may be in trouble. A cancelled team never is, but for a charge.
"""

from datetime import datetime, timedelta

import asyncpg

from truetally_core import trouble
from truetally_core.meters import WARNING_PERCENT
from truetally_core.plans.rules import MAIN
from truetally_core.trouble import Sample, bad_sample
from truetally_core.wording import counted, percent
from truetally_server.billing.stripe.store import IS_UNSENT
from truetally_server.limits.current_limits import TEAMS_WITH_WINDOWS, refresh_limits
from truetally_server.limits.fleet import FLEET
from truetally_server.ops.attention.concerns import Concern, Kind, replace_concerns
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import Database
from truetally_server.platform.slices import map_in_slices
from truetally_server.usage.reports.figures import SORT_KEYS
from truetally_server.usage.totals.sql import COARSEST_GRAIN, RECENT, slot_of

JUDGE_SECONDS = 15
_WEEK = 7
# After this long without a row, the week before was silent too.
_SILENCE_FORGOTTEN = timedelta(days=14)
# No row since then belongs to today or yesterday, in any zone.
_RECENTLY = timedelta(days=3)

_LIMITS = f"""
SELECT team_id,
       CASE WHEN bool_or(status = 'suspended' OR blocks_team AND used_units >= limit_units)
            THEN 'blocked'
            WHEN bool_or(used_units >= limit_units) THEN 'over_limit' ELSE 'near_limit' END,
       coalesce(round(max(used_units / nullif(limit_units, 0)), 2), 1)::float8
FROM ({FLEET}) fleet
WHERE status = 'suspended'
   OR status = 'active' AND used_units * 100 >= limit_units * {WARNING_PERCENT}
GROUP BY team_id
"""
# The teams `s` that are not cancelled, with their days `c.day`, whose last row came after $6.
_TEAMS = f"""
{TEAMS_WITH_WINDOWS} JOIN team_state s ON s.team_id = t.id AND s.last_row_at > $6
JOIN current_limits l ON l.team_id = s.team_id AND l.name = '{MAIN}' AND l.status <> 'cancelled'
"""
_SPANS = {"hour": "in the last hour", "today": "today", "days": "since yesterday"}
_COUNTS = {
    "fail_opens": "fail_open_rows",
    "attempted": "measured_rows + hole_rows + unanswered_rows",
    "holes": "hole_rows",
    "probed": "measured_rows + hole_rows",
}


def _days(grain: str) -> str:
    """Return a team's totals `d` from the day in $7 on. Citus cannot bound them by `c.day`."""
    return f"""LATERAL (SELECT * FROM daily_totals
                        WHERE team_id = s.team_id AND grain = '{grain}' AND day >= $7 OFFSET 0) d"""


def _sums(span: str, condition: str = "true") -> str:
    return ", ".join(
        f"coalesce(sum({rows}) FILTER (WHERE {condition}), 0)::bigint AS {span}_{name}"
        for name, rows in _COUNTS.items()
    )


_RATES = f"""
SELECT * FROM (
    SELECT s.team_id, {_sums("today", "d.day >= c.day")}, {_sums("days")}
    FROM {_TEAMS}, {_days(COARSEST_GRAIN)} WHERE d.day >= c.day - 1 GROUP BY s.team_id
) days, LATERAL (
    SELECT {_sums("hour")} FROM recent_totals
    WHERE team_id = days.team_id AND slot >= {slot_of("$8")}
) hour
WHERE days_fail_opens >= {trouble.FAIL_OPENS.severe.at_least}
   OR days_holes >= {trouble.HOLES.severe.at_least}
"""
# Rows that name no model can never be priced, so they are nobody's task.
_UNPRICED = f"""
SELECT s.team_id, sum(unpriced_rows)::bigint, count(DISTINCT model) FROM {_TEAMS}, {_days("model")}
WHERE d.day >= c.day - 1 AND model <> '' AND unpriced_rows > 0 GROUP BY s.team_id
"""
# The teams with no row since $8, each with how many days ago its rows were.
_QUIET = f"""
SELECT s.team_id, array_agg(c.day - d.day), array_agg({SORT_KEYS["rows"]})
FROM {_TEAMS}, {_days(COARSEST_GRAIN)} WHERE s.last_row_at < $8 AND d.day <= c.day
GROUP BY s.team_id HAVING sum({SORT_KEYS["rows"]}) >= {trouble.USUAL_ROWS}
"""
_STUCK = f"""
SELECT team_id, count(*) FROM stripe_charges
WHERE {IS_UNSENT}
  AND state_since <= ($2::timestamptz[])[array_position($1::text[], state)] GROUP BY team_id
"""


async def judge_teams(database: Database, clock: Clock) -> None:
    """Work out what needs attention in every team, and store it."""
    now = utc_now(clock)
    windows = await refresh_limits(database, clock())
    recent = (*windows, now - _RECENTLY, now.date() - _RECENTLY)
    first_day = now.date() - _SILENCE_FORGOTTEN - timedelta(days=_WEEK + 1)
    quiet = (*windows, now - _SILENCE_FORGOTTEN, first_day, now - timedelta(days=1))
    concerns: list[Concern] = []
    for query, arguments, judge in (
        (_LIMITS, windows, _limits),
        (_RATES, (*recent, now - RECENT), _rates),
        (_UNPRICED, recent, _unpriced),
        (_QUIET, quiet, _silence),
        (_STUCK, _stuck_since(now), _stuck_charges),
    ):
        for found in await map_in_slices(judge, await database.fetch(query, *arguments)):
            concerns += found
    await replace_concerns(database, concerns)


def _limits(team: asyncpg.Record) -> list[Concern]:
    return [Concern(*team)]


def _rates(team: asyncpg.Record) -> list[Concern]:
    def judged(kind: Kind, levels: trouble.Levels, bad: str, rows: str, what: str) -> list[Concern]:
        samples = (
            Sample(words, team[f"{span}_{bad}"], team[f"{span}_{rows}"])
            for span, words in _SPANS.items()
        )
        if (found := bad_sample(levels, samples)) is None:
            return []
        share = found.bad / found.rows
        detail = f"{percent(share)} of {counted(found.rows, 'row')} {what} {found.span}."
        return [Concern(team["team_id"], kind, share, detail)]

    return [
        *judged("failing_open", trouble.FAIL_OPENS, "fail_opens", "attempted", "failed open"),
        *judged("losing_coverage", trouble.HOLES, "holes", "probed", "could not be measured"),
    ]


def _unpriced(team: asyncpg.Record) -> list[Concern]:
    team_id, rows, models = team
    detail = f"{counted(rows, 'row')} of {counted(models, 'model')} had no price since yesterday."
    return [Concern(team_id, "unpriced", rows, detail)]


def _silence(team: asyncpg.Record) -> list[Concern]:
    """The same days of the week before know of weekends."""
    team_id, ages, rows = team
    silent_days = min(ages) - 1
    usual = sum(n for age, n in zip(ages, rows, strict=True) if 0 < age - _WEEK <= silent_days)
    if usual < trouble.USUAL_ROWS:
        return []
    detail = f"No row for {counted(silent_days, 'whole day')}, against {usual:,} a week earlier."
    return [Concern(team_id, "silent", usual, detail)]


def _stuck_charges(team: asyncpg.Record) -> list[Concern]:
    team_id, charges = team
    detail = f"{counted(charges, 'charge')} did not reach Stripe."
    return [Concern(team_id, "stuck_charge", charges, detail)]


def _stuck_since(now: datetime) -> tuple[list[str], list[datetime]]:
    waits = trouble.STUCK_AFTER_SECONDS
    return list(waits), [now - timedelta(seconds=seconds) for seconds in waits.values()]

"""Series over all teams, exact whether or not a team has series of its own."""

from datetime import datetime, timedelta

from prometheus_client import Metric

from truetally_server.limits.fleet import MAIN_LIMITS
from truetally_server.ops.metrics.exposition import gauge
from truetally_server.ops.metrics.series import (
    COUNTER_COLUMNS,
    COUNTERS,
    PERIOD_FIELDS,
    PERIOD_GAUGES,
    PERIOD_TOTALS,
    period_values,
)
from truetally_server.platform.db.pool import Connection

# An erased team keeps its row here, so these sums never fall.
_COUNTERS = f"""
SELECT {", ".join(f"coalesce(sum({column}), 0) AS {column}" for column in COUNTER_COLUMNS)}
FROM team_state WHERE team_id <> ALL($1)
"""
_TEAMS = """
SELECT count(*) FILTER (WHERE NOT internal), coalesce(array_agg(id) FILTER (WHERE internal), '{}')
FROM teams
"""
_PERIOD = f"""
SELECT {", ".join(f"sum(t.{name})" for name in PERIOD_FIELDS)}
FROM ({MAIN_LIMITS}) f JOIN {PERIOD_TOTALS}
"""
# Rows that name no model can never be priced, so they are nobody's task.
_UNPRICED = """
SELECT coalesce(sum(unpriced_rows), 0)::bigint
FROM team_state s,
LATERAL (SELECT unpriced_rows FROM daily_totals
         WHERE team_id = s.team_id AND grain = 'model' AND day >= $1
           AND model <> '' AND unpriced_rows > 0 OFFSET 0) d
WHERE s.unpriced_live > 0 AND s.last_row_at > $2
"""


async def read_fleet_series(
    connection: Connection, periods: list[list[object]], now: datetime, max_teams: int
) -> list[Metric]:
    """Return the series that sum over all teams."""
    ((teams, internal_ids),) = await connection.fetch(_TEAMS)
    (counts,) = await connection.fetch(_COUNTERS, internal_ids)
    (period,) = await connection.fetch(_PERIOD, *periods)
    yesterday = now - timedelta(days=1)
    unpriced = await connection.fetchval(_UNPRICED, yesterday.date(), yesterday)
    series = [
        gauge("teams", "Teams that exist.", teams),
        gauge("teams_without_series", "Teams past the bound on series.", max(0, teams - max_teams)),
        gauge("unpriced_model_rows", "Rows since yesterday with a model and no cost.", unpriced),
    ]
    for name, counter in COUNTERS.items():
        family = Metric(f"truetally_fleet_{name}", counter.meaning, "counter")
        for column, labels in counter.columns.items():
            family.add_sample(f"{family.name}_total", labels, counts[column])
        series.append(family)
    values = period_values(period[:])
    for name, meaning in PERIOD_GAUGES.items():
        series.append(gauge(f"fleet_{name}", meaning, values.get(name)))
    return series

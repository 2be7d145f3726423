"""Series read from Postgres, and so the same on every worker and replica."""

from collections.abc import Iterable

from truetally_core.meters import amount_of
from truetally_core.totals import Tally
from truetally_server.quota.fleet import FLEET, current_periods
from truetally_server.service import Service
from truetally_server.totals.rollup import RECENT, RECENT_FIELDS, UNROLLED_ROWS, slot_of
from truetally_server.totals.sql import AGGREGATES

READ_TIMEOUT_SECONDS = 5
STATES = ("measured", "hole", "unanswered", "estimated")
ARRIVALS = ("live", "late")

_TEAMS = f"SELECT * FROM ({FLEET}) fleet JOIN team_state USING (team_id) ORDER BY team_id"
_RECENT = f"""
SELECT team_id, {", ".join(f"sum({name})::bigint" for name in RECENT_FIELDS)} FROM (
    SELECT team_id, {", ".join(RECENT_FIELDS)} FROM recent_totals WHERE slot >= {slot_of("$1")}
    UNION ALL
    SELECT r.team_id, {", ".join(AGGREGATES[name] for name in RECENT_FIELDS)}
    FROM {UNROLLED_ROWS} WHERE ts >= {slot_of("$1")} GROUP BY r.team_id
) parts GROUP BY team_id
"""


def family(name: str, kind: str, meaning: str, samples: Iterable[tuple[str, object]]) -> str:
    """Labels are written as given: team names cannot hold a character that needs escaping."""
    lines = "".join(
        f"{name}{{{labels}}} {value}\n" for labels, value in samples if value is not None
    )
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n{lines}"


async def render_usage_series(service: Service) -> str:
    async with service.database.connection(READ_TIMEOUT_SECONDS) as connection:
        records = await connection.fetch(
            _TEAMS, *await current_periods(connection, service.clock())
        )
        recent = await connection.fetch(_RECENT, service.now() - RECENT)
    teams = [(f'team="{record["name"]}"', record) for record in records]
    labels = {record["team_id"]: label for label, record in teams}
    ratios = [(labels[row[0]], Tally(*row[1:]).totals()) for row in recent if row[0] in labels]

    def quota(column: str) -> Iterable[tuple[str, object]]:
        for label, team in teams:
            if team[column] is not None:
                yield (
                    f'{label},meter="{team["meter"]}"',
                    amount_of(team["meter"], int(team[column])),
                )

    rows = (
        (f'{label},state="{state}",arrival="{arrival}"', team[f"{state}_{arrival}"])
        for label, team in teams
        for state in STATES
        for arrival in ARRIVALS
    )
    fail_opens = (
        (f'{label},arrival="{arrival}"', team[f"fail_open_{arrival}"])
        for label, team in teams
        for arrival in ARRIVALS
    )
    last_rows = ((label, t["last_row_at"] and t["last_row_at"].timestamp()) for label, t in teams)
    coverage = ((label, totals.coverage) for label, totals in ratios)
    fail_open_rate = ((label, totals.fail_open_rate) for label, totals in ratios)
    return "".join(
        [
            family("truetally_rows_total", "counter", "Rows stored, after dedupe.", rows),
            family("truetally_fail_open_rows_total", "counter", "Fail-open rows.", fail_opens),
            family("truetally_coverage_ratio", "gauge", "Over the last hour.", coverage),
            family("truetally_fail_open_ratio", "gauge", "Over the last hour.", fail_open_rate),
            family("truetally_quota_used", "gauge", "This period.", quota("used_units")),
            family("truetally_quota_limit", "gauge", "This period.", quota("limit_units")),
            family("truetally_last_row_timestamp_seconds", "gauge", "Last receipt.", last_rows),
        ]
    )

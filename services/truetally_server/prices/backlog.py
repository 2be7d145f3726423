"""Count the rows that have no price and could still get one."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from truetally_server.db.pool import Connection
from truetally_server.service import Service
from truetally_server.statements.closing import closed_before
from truetally_server.teams.team import Team
from truetally_server.totals.rollup import unrolled_rows
from truetally_server.totals.sql import AGGREGATES

TEAMS_AT_ONCE = 100

_TEAM_IDS = "SELECT id FROM teams WHERE NOT internal ORDER BY name"
_COUNT = f"""
SELECT team_id, version, array_agg(day ORDER BY day, model), array_agg(model ORDER BY day, model),
       array_agg(rows ORDER BY day, model)
FROM (
    SELECT team_id, day, model, sum(unpriced_rows)::bigint AS rows FROM (
        SELECT team_id, day, nullif(model, '') AS model, unpriced_rows FROM daily_totals
        WHERE team_id = ANY($1) AND grain = 'model' AND unpriced_rows > 0
        UNION ALL
        SELECT r.team_id, day, model, {AGGREGATES["unpriced_rows"]} FROM {unrolled_rows()}
        WHERE s.team_id = ANY($1) GROUP BY r.team_id, day, model
    ) parts WHERE unpriced_rows > 0 GROUP BY team_id, day, model
) cells JOIN team_state USING (team_id)
GROUP BY team_id, version
"""


class UnpricedDay(NamedTuple):
    day: date
    model: str | None
    rows: int


@dataclass(frozen=True, slots=True)
class OpenDays:
    """The days whose amounts are not final."""

    team: Team
    closed_before: date

    def __contains__(self, day: date) -> bool:
        # No statement covers the imports from before a team's first period.
        is_stated = self.team.first_period <= day < self.closed_before
        return not is_stated and day >= (self.team.purged_before or date.min)


async def open_days(connection: Connection, team: Team) -> OpenDays:
    return OpenDays(team, await closed_before(connection, team))


async def backlogs(
    service: Service, only: Team | None
) -> AsyncIterator[tuple[Team, list[UnpricedDay]]]:
    """For one team or for all: the unpriced rows of open periods, oldest first."""
    ids = [only.id] if only else [team_id for (team_id,) in await service.database.fetch(_TEAM_IDS)]
    for first in range(0, len(ids), TEAMS_AT_ONCE):
        records = await service.database.fetch(_COUNT, ids[first : first + TEAMS_AT_ONCE])
        columns = {record["team_id"]: record[2:] for record in records}
        for team in await service.teams.at_least([(record[0], record[1]) for record in records]):
            async with service.database.connection() as connection:
                days = await open_days(connection, team)
            cells = map(UnpricedDay, *columns[team.id])
            yield team, [cell for cell in cells if cell.day in days]

"""Close the periods that are due."""

from datetime import date

from truetally_server.db.pool import Connection
from truetally_server.teams.team import Team


async def closed_before(connection: Connection, team: Team) -> date:
    """Periods that start before this day are closed by a statement, or predate the team."""
    query = "SELECT period_end FROM last_statements WHERE team_id = $1"
    last_end = await connection.fetchval(query, team.id)
    return max(team.first_period, team.calendar.period_of(last_end or team.first_period).start)

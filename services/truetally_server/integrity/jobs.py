"""Check a sample: the teams that have waited longest, each from where it last stopped."""

import time
from contextlib import suppress

from truetally_server.errors import Problem
from truetally_server.integrity.checking import check_team
from truetally_server.scheduler import Job
from truetally_server.service import Service

MAX_TEAMS = 200
BUDGET_SECONDS = 3
TEAM_BUDGET_SECONDS = 0.5

_LONGEST_WAITING = """
SELECT t.id, i.sampled_day FROM teams t LEFT JOIN integrity_samples i ON i.team_id = t.id
ORDER BY i.checked_at NULLS FIRST, t.id LIMIT $1
"""
_STOPPED_AT = "UPDATE integrity_samples SET sampled_day = $2 WHERE team_id = $1"


async def sample_integrity(service: Service) -> None:
    ends_at = time.monotonic() + BUDGET_SECONDS
    for team_id, cursor in await service.database.fetch(_LONGEST_WAITING, MAX_TEAMS):
        # The team was erased meanwhile, or the database is away and the pool has said so.
        with suppress(Problem):
            team = await service.teams.load(team_id)
            outcome = await check_team(service, team, cursor, TEAM_BUDGET_SECONDS)
            await service.database.fetch(_STOPPED_AT, team_id, outcome.next)
        if time.monotonic() >= ends_at:
            return


JOBS = [Job(sample_integrity, every_seconds=300)]

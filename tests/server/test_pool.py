import asyncio
import time

import pytest

from tests.server.in_process import in_process
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Unavailable
from truetally_server.platform.settings import Settings


@pytest.mark.parametrize("stall_seconds", [0.3, 1.4])
@pytest.mark.parametrize("turns_before_the_stall", range(0, 8, 2))
def test_a_deadline_that_passes_while_the_worker_is_stalled_is_an_outage(
    postgres_url, stall_seconds, turns_before_the_stall
):
    async def query(database):
        async with database.transaction(0.2) as connection:
            for number in range(10_000):
                await connection.fetch(f"SELECT {number}, $1::int", 1)

    async def run():
        async with Database.open(Settings(database_url=postgres_url), 1) as database:
            await database.fetchval("SELECT 1")
            task = asyncio.create_task(query(database))
            await asyncio.sleep(0.02)
            for _ in range(turns_before_the_stall):
                await asyncio.sleep(0)
            time.sleep(stall_seconds)  # noqa: ASYNC251 (the stall)
            with pytest.raises(Unavailable):
                await task
            assert await database.fetchval("SELECT 1") == 1

    asyncio.run(run())


def test_reports_never_reuse_a_plan_made_for_the_average_team(database_url):
    query = "SELECT version FROM team_state WHERE team_id = $1"
    plans = "SELECT custom_plans, generic_plans FROM pg_prepared_statements WHERE statement = $1"

    async def repeat(database):
        async with database.connection() as connection:
            for team_id in range(10):
                await connection.fetch(query, team_id)
            return tuple(await connection.fetchrow(plans, query))

    with in_process(database_url) as app:
        assert app.run(repeat(app.service.database)) == (10, 0)

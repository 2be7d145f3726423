"""The upgrade from the released database, when it is interrupted or old replicas are running."""

import asyncio

import asyncpg
import pytest

from tests.frozen.release import restore
from tests.support.locks import holding
from tests.support.servers import SECRET_KEY, Server, eventually, sql
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.settings import Settings

# The columns that the released table had.
ROWS = """SELECT to_jsonb(r) - ARRAY['usage_only', 'partial', 'provider', 'tier', 'units', 'tags',
                                     'label_set_id', 'replaced_prices', 'grouped_model']
          FROM usage_rows r WHERE team_id IN (SELECT id FROM teams WHERE NOT internal)
          ORDER BY team_id, request_id"""
WAITING = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = $1"
# With these, release 0.1.0 takes a job's turn, starts a delivery and replaces the signing key.
OLD_STATEMENTS = [
    "INSERT INTO job_runs (name, due_at) VALUES ('a_job', now())",
    "SELECT url, secret FROM webhook_endpoints",
    "UPDATE signing_keys SET private_key = NULL",
]


def upgrade(url):
    return prepare_database(Settings(database_url=url, secret_key=SECRET_KEY))


@pytest.fixture
def released_url(database_url):
    restore(database_url, "http://127.0.0.1:9/never-called")
    sql(database_url, "DELETE FROM webhook_deliveries")
    return database_url


def test_an_upgrade_that_is_killed_changes_nothing_and_the_next_keeps_every_row(released_url):
    before = sql(released_url, ROWS)
    server = Server(released_url)
    # This table is made when every row has been copied and the old table is dropped.
    with holding(released_url, "CREATE TABLE stripe_charges ()"):
        server.launch()
        eventually(lambda: sql(released_url, WAITING, "transactionid"), 120)
        server.kill()
    sql(released_url, "DROP TABLE stripe_charges")
    assert sql(released_url, ROWS) == before
    assert sql(released_url, "SELECT max(number) FROM migrations")[0][0] == 6
    asyncio.run(upgrade(released_url))
    assert sql(released_url, ROWS) == before
    assert len(before) > 20
    # The check for drift in tests/frozen holds these new sums to the rows.
    for table in ("period_totals", "daily_totals"):
        assert sql(released_url, f"SELECT max(unpriced_saving_rows) FROM {table}")[0][0] > 0


def test_an_upgrade_outlasts_a_deadlock_with_an_old_replica(released_url):
    async def run():
        replica = await asyncpg.connect(released_url)
        async with replica.transaction():
            # Postgres cancels whichever of the two looks for a deadlock first.
            await replica.execute("SET LOCAL deadlock_timeout = '1h'; SELECT FROM top_ups")
            upgrading = asyncio.create_task(upgrade(released_url))
            await asyncio.to_thread(eventually, lambda: sql(released_url, WAITING, "relation"))
            await replica.execute("SELECT FROM team_state")
        await replica.close()
        await upgrading

    asyncio.run(run())
    assert sql(released_url, "SELECT max(number) FROM migrations")[0][0] > 6


def test_an_old_replica_is_shut_out_afterwards(released_url):
    versions = "SELECT team_id, version FROM team_state"
    cached = set(map(tuple, sql(released_url, versions)))
    for statement in OLD_STATEMENTS:
        sql(released_url, statement)
    asyncio.run(upgrade(released_url))
    assert cached
    assert cached.isdisjoint(map(tuple, sql(released_url, versions)))
    for statement in OLD_STATEMENTS:
        with pytest.raises(asyncpg.UndefinedColumnError):
            sql(released_url, statement)

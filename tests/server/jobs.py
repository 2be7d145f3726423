"""Keep a server's own periodic job from racing a test."""

import asyncio

from tests.support.servers import SECRET_KEY, sql
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.settings import Settings


def hold_off(database_url, job):
    """Call it before the server starts, since a job first runs at once."""
    asyncio.run(prepare_database(Settings(database_url=database_url, secret_key=SECRET_KEY)))
    sql(database_url, "INSERT INTO job_runs VALUES ($1, 'infinity')", job.__name__)

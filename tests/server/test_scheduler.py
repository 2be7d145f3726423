import asyncio

from tests.server.in_process import in_process
from truetally_server.metrics.process import REGISTRY
from truetally_server.scheduler import Job, running


def failed_jobs():
    return REGISTRY.get_sample_value("truetally_degraded_total", {"component": "jobs"}) or 0


def test_a_job_that_times_out_is_counted_and_runs_again(database_url):
    runs = asyncio.Queue()

    async def stuck(service):
        runs.put_nowait(failed_jobs())
        async with service.database.connection(0.05) as connection:
            await connection.execute("SELECT pg_sleep(5)")

    async def counts_at_two_runs(service):
        async with asyncio.timeout(120), running(service, [Job(stuck, every_seconds=0.01)]):
            return await runs.get(), await runs.get()

    with in_process(database_url) as app:
        first, second = app.job(counts_at_two_runs)
    assert second == first + 1

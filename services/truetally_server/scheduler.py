"""Periodic work."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from truetally_server.errors import Unavailable
from truetally_server.logs import log
from truetally_server.metrics.process import DEGRADED
from truetally_server.service import Service

_CLAIM = """
INSERT INTO job_runs (name, due_at) VALUES ($1, now() + make_interval(secs => $2))
ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at WHERE job_runs.due_at <= now()
RETURNING true
"""


@dataclass(frozen=True)
class Job:
    """A run may outlast its interval or be killed, so it must be safe to overlap and to repeat."""

    run: Callable[[Service], Awaitable[object]]
    every_seconds: float
    # Otherwise Postgres elects one worker of the fleet for each interval.
    in_every_worker: bool = False


@asynccontextmanager
async def running(service: Service, jobs: Iterable[Job]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_repeat(service, job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)


async def _repeat(service: Service, job: Job) -> None:
    name = job.run.__name__
    task = asyncio.current_task()
    # An outage met while unwinding takes the place of the cancellation.
    while task and not task.cancelling():
        is_elected = False
        try:
            if not job.in_every_worker:
                is_elected = await service.database.fetchval(_CLAIM, name, job.every_seconds)
            if job.in_every_worker or is_elected:
                await job.run(service)
        except Unavailable:
            # An outage has alerts of its own. But Postgres just answered, so this job may be stuck.
            if is_elected and not task.cancelling():
                DEGRADED.labels("jobs").inc()
                log.warning("a job was cut short", extra={"job": name})
        except Exception:
            DEGRADED.labels("jobs").inc()
            log.exception("a job failed", extra={"job": name})
        await asyncio.sleep(0 if task.cancelling() else min(job.every_seconds, 60))

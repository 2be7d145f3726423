"""Run periodic jobs, in every worker or in one that Postgres elects."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from truetally_server.platform.clocks import Clock, ClockCheck
from truetally_server.platform.counters import DEGRADED
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Unavailable
from truetally_server.platform.logs import log

CLOCK_CHECK_SECONDS = 1
_CLOCK_JOB = "check_clock"

# A run that is due more than one interval ahead was set while Postgres's clock was ahead.
_CLAIM = """
INSERT INTO job_runs AS j (name, next_run_at) VALUES ($1, now() + make_interval(secs => $2))
ON CONFLICT (name) DO UPDATE SET next_run_at = excluded.next_run_at
WHERE j.next_run_at <= now()
   OR isfinite(j.next_run_at) AND j.next_run_at > excluded.next_run_at + interval '1 minute'
RETURNING true
"""


@dataclass(frozen=True)
class Job:
    """Periodic work. A run may outlast its interval or be killed, so it must be safe to repeat."""

    # Stored in `job_runs`, and shown in logs.
    name: str
    every_seconds: float
    run: Callable[[Clock], Awaitable[object]]
    # Otherwise Postgres elects one worker of the fleet for each interval.
    in_every_worker: bool = False
    # Set it where the date decides something that cannot be undone. The job then runs only while
    # the time is trusted, and its clock stands still at that time.
    is_irreversible: bool = False
    # How long a worker runs before it first takes the job on.
    first_after_seconds: float = 0


@asynccontextmanager
async def running(
    database: Database, clock_check: ClockCheck, jobs: Iterable[Job]
) -> AsyncIterator[None]:
    """Check the clock and run the jobs, each at its interval, until the block ends."""
    # Before the first request is served. A worker may start during an outage, though.
    with suppress(Unavailable):
        await clock_check.read()
    clock_job = Job(_CLOCK_JOB, CLOCK_CHECK_SECONDS, lambda _: clock_check.read(), True)
    tasks = [asyncio.create_task(_repeat(database, clock_check, job)) for job in (clock_job, *jobs)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)


async def _repeat(database: Database, clock_check: ClockCheck, job: Job) -> None:
    await asyncio.sleep(job.first_after_seconds)
    task = asyncio.current_task()
    # An outage during cancellation raises `Unavailable` instead of `CancelledError`.
    while task and not task.cancelling():
        is_elected = False
        try:
            # The clock comes first, so that a worker that may not run leaves the turn to another.
            if clock := await _clock_for(clock_check, job):
                if not job.in_every_worker:
                    is_elected = await database.fetchval(_CLAIM, job.name, job.every_seconds)
                if job.in_every_worker or is_elected:
                    await job.run(clock)
        except Unavailable:
            # An outage has alerts of its own. But Postgres just answered, so this job may be stuck.
            if is_elected and not task.cancelling():
                DEGRADED.labels("jobs").inc()
                log.warning("a job was cut short", extra={"job": job.name})
        except Exception:
            DEGRADED.labels("jobs").inc()
            log.exception("a job failed", extra={"job": job.name})
        await asyncio.sleep(0 if task.cancelling() else min(job.every_seconds, 60))


async def _clock_for(clock_check: ClockCheck, job: Job) -> Clock | None:
    """Return the clock to run the job with, or None while the time is not good enough for it."""
    if not job.is_irreversible:
        return clock_check.clock if job.name == _CLOCK_JOB or clock_check.may_serve() else None
    reading = await clock_check.read()
    return (lambda: reading.earlier_seconds) if reading.is_trusted else None

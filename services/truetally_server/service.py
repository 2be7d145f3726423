"""One worker's connections, caches and queues."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from truetally_server.ingest.labels import LabelCache
from truetally_server.ingest.pipeline import Pipeline
from truetally_server.ingest.problems import ProblemLog
from truetally_server.ingest.rate_limit import RateLimiter
from truetally_server.ingest.silent_senders import SilentSenders
from truetally_server.ingest.store import PLANNER
from truetally_server.ingest.twins import Twins
from truetally_server.ingest.writer import MAX_FLUSHES, Writer
from truetally_server.platform.admission import Admission, request_admission
from truetally_server.platform.clocks import ClockCheck
from truetally_server.platform.db.pool import Database
from truetally_server.platform.redis import SharedRedis
from truetally_server.platform.settings import Settings
from truetally_server.tenants.credentials import KeyRing
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.fleet_keys import TeamResolver
from truetally_server.tenants.sign_on import SignOn

PRIORITY_CONNECTIONS = 4
# Postgres would soon reuse a plan made for the average team, which is slow for a large one.
_PLAN_EACH_QUERY = {"plan_cache_mode": "force_custom_plan"}


@dataclass(frozen=True, slots=True)
class Service:
    settings: Settings
    # Unix seconds. Whatever decides a period, an age or a deadline reads this one clock.
    clock: Callable[[], float]
    clock_check: ClockCheck
    database: Database
    # For quota reads, holds, readiness and metrics, which must never wait behind a report or a job.
    priority_database: Database
    admission: Admission
    # For `/v1/me`, which a client asks before it ships, so that no report can hold up its rows.
    handshake_admission: Admission
    redis: SharedRedis
    keys: KeyRing
    sign_on: SignOn
    teams: Directory
    team_resolver: TeamResolver
    rate_limiter: RateLimiter
    writer: Writer
    pipeline: Pipeline
    twins: Twins
    problems: ProblemLog
    silent_senders: SilentSenders

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), UTC)


@asynccontextmanager
async def open_service(
    settings: Settings, clock: Callable[[], float] = time.time
) -> AsyncIterator[Service]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(
            Database.open(settings, settings.database_connections, _PLAN_EACH_QUERY)
        )
        # The write path has its own connections, so no report can starve it: one for each flush,
        # and one each for its lookups of keys, teams and members and for the problem log.
        write_path = await stack.enter_async_context(
            Database.open(settings, MAX_FLUSHES + 4, PLANNER)
        )
        priority = await stack.enter_async_context(Database.open(settings, PRIORITY_CONNECTIONS))
        redis = SharedRedis(settings.redis_url)
        stack.push_async_callback(redis.close)
        writer = Writer(write_path, settings.queue_rows, clock)
        stack.push_async_callback(writer.drain)
        clock_check = ClockCheck(database, clock)
        teams = Directory(write_path, settings.max_members)
        problems = ProblemLog(write_path)
        yield Service(
            settings=settings,
            clock=clock,
            clock_check=clock_check,
            database=database,
            priority_database=priority,
            admission=request_admission(),
            handshake_admission=request_admission(),
            redis=redis,
            keys=KeyRing(write_path, settings, clock),
            sign_on=SignOn(database, teams, settings),
            teams=teams,
            team_resolver=TeamResolver(write_path, teams),
            rate_limiter=RateLimiter(redis, settings.rate_limit_rows_per_minute),
            writer=writer,
            pipeline=Pipeline(
                teams, LabelCache(write_path), writer, clock_check, settings.retention_days
            ),
            twins=Twins(database),
            problems=problems,
            silent_senders=SilentSenders(redis, problems),
        )

"""Group commit: write at once when idle, and gather requests while a commit is in flight."""

import asyncio
import time
from collections.abc import Callable, Sequence

import msgspec

from truetally_core.bodies import MAX_ROWS
from truetally_server.ingest.duplicates import Repeats
from truetally_server.ingest.flush import Flusher
from truetally_server.ingest.records import Batch
from truetally_server.ingest.store import TeamLocked
from truetally_server.platform.counters import FLUSH_ROWS, QUEUE_ROWS
from truetally_server.platform.db.pool import OUTAGES, Connection, Database
from truetally_server.platform.errors import Unavailable
from truetally_server.platform.logs import log

MAX_FLUSHES = 4
# More than the largest request, so that a team's single rows can always join one of its batches.
MAX_FLUSH_ROWS = MAX_ROWS + 2000
# A request with this many rows is worth a commit of its own; smaller ones never wait behind it.
BULK_ROWS = 100
MAX_SINGLE_TEAM_FLUSHES = 3
# A commit of small requests that takes this long is waiting on a lock: the others bypass it.
STALLED_SECONDS = 0.05
# After an outage fails a flush, requests that have waited this long are failed with it.
OUTAGE_MAX_WAIT_SECONDS = 1


class _Request(msgspec.Struct, gc=False):
    batch: Batch
    team_id: int
    rows: int
    # Its flush holds no other team's rows.
    is_unshared: bool
    done: asyncio.Future[Repeats]
    queued_at: float


class Writer:
    def __init__(self, database: Database, capacity_rows: int, clock: Callable[[], float]) -> None:
        self._database = database
        self._capacity_rows = capacity_rows
        self._clock = clock
        self._flusher = Flusher()
        self._loop = asyncio.get_running_loop()
        self._waiting: list[_Request] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._flushes = 0
        # The teams in flight: those in shared flushes, and an entry for each unshared flush.
        self._sharing_teams: set[int] = set()
        self._unshared_teams: list[int] = []
        # Small requests gather while this runs: until the shared flush ends or counts as stalled.
        self._gathering: asyncio.TimerHandle | None = None
        self._dispatch_planned = False
        self.queued_rows = 0

    def check_room(self, rows: int) -> None:
        """Raise a 503 if the queue is full. Its last quarter is kept for small requests."""
        room = self._capacity_rows * 3 // 4 if rows >= BULK_ROWS else self._capacity_rows
        if self.queued_rows and self.queued_rows + rows > room:
            detail = "Rows arrive faster than they can be stored. Try again."
            raise Unavailable("queue_full", detail)

    def submit(self, batch: Batch) -> asyncio.Future[Repeats]:
        """Queue a batch. The future resolves once its new rows are committed."""
        rows = len(batch.records)
        self.check_room(rows)
        self.queued_rows += rows
        # Over several shards a flush would need a two-phase commit, and could deadlock.
        is_unshared = rows >= BULK_ROWS or self._database.is_sharded
        done = self._loop.create_future()
        request = _Request(batch, batch.team.id, rows, is_unshared, done, time.monotonic())
        self._waiting.append(request)
        if is_unshared:
            self._dispatch()
        elif not self._dispatch_planned and self._gathering is None:
            # Requests that arrived in this same turn of the loop get to join in.
            self._dispatch_planned = True
            self._loop.call_soon(self._dispatch)
        return request.done

    async def sample_queue(self) -> None:
        """Publish the length of the queue, which changes too often to publish each time."""
        QUEUE_ROWS.set(self.queued_rows)

    async def drain(self) -> None:
        """Wait until every queued row is answered."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _dispatch(self) -> None:
        self._dispatch_planned = False
        while self._flushes < MAX_FLUSHES and (leader := self._next_leader()):
            group = self._take_group(leader)
            self._flushes += 1
            timer = None
            if leader.is_unshared:
                self._unshared_teams.append(leader.team_id)
            else:
                timer = self._gathering = self._loop.call_later(
                    STALLED_SECONDS, self._bypass_stalled_flush
                )
                self._sharing_teams.update([request.team_id for request in group])
            task = self._loop.create_task(self._flush(group, timer))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def _bypass_stalled_flush(self) -> None:
        self._gathering = None
        self._dispatch()

    def _next_leader(self) -> _Request | None:
        """Return the oldest request that may start a flush.

        A team in a flush stays out of shared ones, since its lock would hold up the other teams.
        It may have a second flush of its own, which Postgres reads in while the first commits.
        """
        has_unshared_slot = len(self._unshared_teams) < MAX_SINGLE_TEAM_FLUSHES
        may_share = self._gathering is None
        for request in self._waiting:
            if request.team_id in self._sharing_teams:
                continue
            in_flight = self._unshared_teams.count(request.team_id)
            if request.is_unshared:
                if has_unshared_slot and in_flight < 2:
                    return request
            elif may_share and not in_flight:
                return request
        return None

    def _take_group(self, leader: _Request) -> list[_Request]:
        group, left, rows = [leader], [], leader.rows
        busy = self._sharing_teams.union(self._unshared_teams)
        for request in self._waiting:
            if request is leader:
                continue
            if leader.is_unshared:
                fits = request.team_id == leader.team_id
            else:
                fits = not request.is_unshared and request.team_id not in busy
            if fits and rows + request.rows <= MAX_FLUSH_ROWS:
                rows += request.rows
                group.append(request)
            else:
                left.append(request)
        self._waiting = left
        return group

    async def _flush(self, group: list[_Request], timer: asyncio.TimerHandle | None) -> None:
        outcomes = None
        try:
            async with self._database.connection() as connection:
                outcomes = await self._commit(connection, [request.batch for request in group])
                self._finish(group, timer, outcomes)
        except TeamLocked:
            self._release(group, timer)
            for request in group:
                request.is_unshared = True
            self._waiting = sorted(group + self._waiting, key=lambda request: request.queued_at)
            self._dispatch()
        except Exception as error:
            if not isinstance(error, Unavailable):
                log.exception("could not reach the database")
            if outcomes is None:
                self._fail_waiting_requests()
                self._finish(group, timer, [Unavailable() for _ in group])

    async def _commit(
        self, connection: Connection, batches: list[Batch]
    ) -> list[Repeats | Exception]:
        try:
            return await self._flusher.flush(connection, batches, self._clock())
        except (TeamLocked, *OUTAGES):
            raise
        except Exception:
            if len(batches) == 1:
                log.exception("could not store rows", extra={"team": batches[0].team.name})
                return [Unavailable()]
            # One request's failure must not be its neighbours'.
            return [(await self._commit(connection, [batch]))[0] for batch in batches]

    def _finish(
        self,
        group: list[_Request],
        timer: asyncio.TimerHandle | None,
        outcomes: Sequence[Repeats | Exception],
    ) -> None:
        self._release(group, timer)
        # The next flush goes first, so that Postgres works while these answers are written.
        self._dispatch()
        FLUSH_ROWS.observe(self._answer(group, outcomes))

    def _release(self, group: list[_Request], timer: asyncio.TimerHandle | None) -> None:
        self._flushes -= 1
        if group[0].is_unshared:
            self._unshared_teams.remove(group[0].team_id)
        else:
            self._sharing_teams.difference_update([request.team_id for request in group])
        if timer is not None and timer is self._gathering:
            timer.cancel()
            self._gathering = None

    def _fail_waiting_requests(self) -> None:
        since = time.monotonic() - OUTAGE_MAX_WAIT_SECONDS
        failed = [request for request in self._waiting if request.queued_at < since]
        del self._waiting[: len(failed)]
        self._answer(failed, [Unavailable() for _ in failed])

    def _answer(self, requests: list[_Request], outcomes: Sequence[Repeats | Exception]) -> int:
        rows = 0
        for request, outcome in zip(requests, outcomes, strict=True):
            rows += request.rows
            if request.done.done():
                continue
            if isinstance(outcome, Exception):
                request.done.set_exception(outcome)
            else:
                request.done.set_result(outcome)
        self.queued_rows -= rows
        return rows

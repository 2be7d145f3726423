"""Group commit: write at once when idle, and gather requests while a commit is in flight."""

import asyncio
import time
from collections.abc import Callable

import asyncpg
import msgspec

from truetally_server.db.pool import Connection, Database
from truetally_server.errors import Unavailable
from truetally_server.ingest.records import Batch, Record, differing_field
from truetally_server.ingest.store import find_stored, store
from truetally_server.logs import log
from truetally_server.metrics.process import FLUSH_ROWS

MAX_FLUSHES = 3
MAX_FLUSH_ROWS = 10_000
# A request with this many rows is worth a commit of its own; smaller ones never wait behind it.
BULK_ROWS = 100
# A commit of small requests that takes this long is waiting on a lock: the others go round it.
STALLED_SECONDS = 0.05
# Repeats come in runs, so after meeting one, this many flushes look for them before writing.
WARY_FLUSHES = 8

# For each record whose id was taken, by position: the field that differs, or None for a duplicate.
Repeats = dict[int, str | None]


class StaleTeam(Exception):
    """The team changed after the rows were booked. Nothing was stored; book them again."""


class _Request(msgspec.Struct, gc=False):
    batch: Batch
    done: asyncio.Future[Repeats]
    queued_at: float


class Writer:
    def __init__(
        self,
        database: Database,
        capacity_rows: int,
        clock: Callable[[], float],
        sharded: bool = False,
    ) -> None:
        self._database = database
        # A flush over several shards pays for a two-phase commit, and can deadlock across nodes.
        self._sharded = sharded
        self._capacity_rows = capacity_rows
        self._clock = clock
        self._waiting: list[_Request] = []
        self._flushes: set[asyncio.Task[None]] = set()
        self._busy_teams: set[int] = set()
        self._small_flush_due = 0.0
        self._bulk_flushes = 0
        self._wary_flushes = 0
        self._dispatch_planned = False
        self.queued_rows = 0

    def check_room(self, rows: int = 1) -> None:
        """Bulk requests leave a quarter of the queue to small ones, which are rarely resent."""
        room = self._capacity_rows * 3 // 4 if rows >= BULK_ROWS else self._capacity_rows
        if self.queued_rows and self.queued_rows + rows > room:
            raise Unavailable(
                "queue_full", "Rows arrive faster than they can be stored. Try again."
            )

    def submit(self, batch: Batch) -> asyncio.Future[Repeats]:
        """Resolves once the batch's new rows are committed."""
        rows = len(batch.records)
        self.check_room(rows)
        self.queued_rows += rows
        loop = asyncio.get_running_loop()
        request = _Request(batch, loop.create_future(), time.monotonic())
        self._waiting.append(request)
        if rows >= BULK_ROWS:
            self._dispatch()
        elif not self._dispatch_planned and request.queued_at >= self._small_flush_due:
            # Requests that arrived in this same turn of the loop get to join in.
            self._dispatch_planned = True
            loop.call_soon(self._dispatch)
        return request.done

    async def drain(self) -> None:
        while self._flushes:
            await asyncio.wait(self._flushes)

    def _dispatch(self) -> None:
        self._dispatch_planned = False
        now = time.monotonic()
        while self._waiting and len(self._flushes) < MAX_FLUSHES:
            small_may_go = now >= self._small_flush_due
            group, is_bulk = self._take_group(small_may_go, self._bulk_flushes < MAX_FLUSHES - 1)
            if not group:
                return
            due = 0.0
            if is_bulk:
                self._bulk_flushes += 1
            elif not self._sharded:
                due = self._small_flush_due = now + STALLED_SECONDS
            self._busy_teams.update(request.batch.team.id for request in group)
            self._flushes.add(asyncio.create_task(self._flush(group, is_bulk, due)))

    def _take_group(self, small_may_go: bool, bulk_may_go: bool) -> tuple[list[_Request], bool]:
        """The oldest request that may go, and those that can go with it.

        A team already in a flush waits here, since in Postgres it would hold up its whole group.
        """
        group: list[_Request] = []
        left: list[_Request] = []
        rows, is_bulk = 0, False
        for request in self._waiting:
            size = len(request.batch.records)
            team_id = request.batch.team.id
            if team_id in self._busy_teams:
                goes = False
            elif not group:
                is_bulk = size >= BULK_ROWS
                goes = bulk_may_go if is_bulk else small_may_go
            elif is_bulk:
                goes = team_id == group[0].batch.team.id and rows + size <= MAX_FLUSH_ROWS
            else:
                goes = size < BULK_ROWS and rows + size <= MAX_FLUSH_ROWS
                if self._sharded and team_id != group[0].batch.team.id:
                    goes = False
            if goes:
                rows += size
            (group if goes else left).append(request)
        self._waiting = left
        return group, is_bulk

    async def _flush(self, group: list[_Request], is_bulk: bool, due: float) -> None:
        rows = sum(len(request.batch.records) for request in group)
        try:
            await self._settle(group)
        finally:
            self.queued_rows -= rows
            self._busy_teams.difference_update(request.batch.team.id for request in group)
            self._bulk_flushes -= is_bulk
            if self._small_flush_due == due:
                self._small_flush_due = 0.0
            self._flushes.discard(asyncio.current_task())
            self._dispatch()
        FLUSH_ROWS.observe(rows)

    async def _settle(self, group: list[_Request]) -> None:
        """Gives every request of the group its answer."""
        try:
            async with self._database.connection() as connection:
                await self._write(connection, group)
        except Unavailable:
            # Whoever has waited through this failure would only wait through the next one too.
            patience_ends = time.monotonic() - 1
            expired = [r for r in self._waiting if r.queued_at < patience_ends]
            self._waiting = self._waiting[len(expired) :]
            self.queued_rows -= sum(len(request.batch.records) for request in expired)
            _fail([*group, *expired])
        except Exception:
            if len(group) == 1:
                log.exception("could not store rows", extra={"team": group[0].batch.team.name})
                _fail(group)
            else:
                # One request's failure must not be its neighbours'.
                for request in group:
                    await self._settle([request])

    async def _write(self, connection: Connection, group: list[_Request]) -> None:
        batches = [request.batch for request in group]
        everything = [record for batch in batches for record in batch.records]
        versions: dict[int, int] = {}
        for batch in batches:
            team = batch.team
            versions[team.id] = min(team.version, versions.get(team.id, team.version))
        watches = set().union(*[batch.watches for batch in batches])
        while True:
            new, repeats = everything, dict[int, Repeats]()
            if self._wary_flushes:
                new, repeats = _sift(batches, await find_stored(connection, everything))
                self._wary_flushes = WARY_FLUSHES if repeats else max(0, self._wary_flushes - 1)
            try:
                written = (
                    await store(connection, new, versions, watches, self._clock()) if new else ()
                )
                break
            except asyncpg.UniqueViolationError:
                # The unique key is the only judge of repeats; looking first just spares this retry.
                self._wary_flushes = WARY_FLUSHES
        stale = (
            {record[0] for record in new}.difference(written)
            if len(written) < len(versions)
            else ()
        )
        for number, request in enumerate(group):
            if request.done.done():
                continue
            if request.batch.team.id in stale:
                request.done.set_exception(StaleTeam())
            else:
                request.done.set_result(repeats.get(number, {}))


def _sift(
    batches: list[Batch], known: dict[tuple[int, str], Record]
) -> tuple[list[Record], dict[int, Repeats]]:
    """The records to store, and each batch's repeats, of stored rows or of one another."""
    new: list[Record] = []
    repeats: dict[int, Repeats] = {}
    for number, batch in enumerate(batches):
        for position, record in enumerate(batch.records):
            first = known.setdefault(record[:2], record)
            if first is record:
                new.append(record)
            else:
                repeats.setdefault(number, {})[position] = differing_field(record, first)
    return new, repeats


def _fail(requests: list[_Request]) -> None:
    for request in requests:
        if not request.done.done():
            request.done.set_exception(Unavailable())

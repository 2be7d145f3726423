"""Memory that requests share, so that no flood and no single team can take it all."""

import asyncio
import ctypes
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truetally_server.errors import Unavailable

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """glibc keeps what earlier bodies used, in holes too small for a large one to reuse."""
    if _malloc_trim:
        _malloc_trim(0)


def overloaded() -> Unavailable:
    return Unavailable("overloaded", "Too many uploads are under way. Try again.")


class Budget:
    """A team may hold half of it, or more for a single request."""

    def __init__(self, total_bytes: int) -> None:
        self._free_bytes = total_bytes
        self._share_bytes = total_bytes // 2
        self._held_bytes = Counter[int]()
        self._waiting: dict[asyncio.Future[None], tuple[int, int]] = {}

    def take(self, team_id: int, size_bytes: int) -> bool:
        held_bytes = self._held_bytes[team_id]
        over_share = held_bytes and held_bytes + size_bytes > self._share_bytes
        if over_share or size_bytes > self._free_bytes:
            return False
        self._free_bytes -= size_bytes
        self._held_bytes[team_id] += size_bytes
        return True

    def give_back(self, team_id: int, size_bytes: int) -> None:
        self._free_bytes += size_bytes
        self._held_bytes[team_id] -= size_bytes
        if not self._held_bytes[team_id]:
            del self._held_bytes[team_id]
        for turn, wanted in list(self._waiting.items()):
            if self.take(*wanted):
                del self._waiting[turn]
                turn.set_result(None)

    @asynccontextmanager
    async def room(
        self, team_id: int, size_bytes: int, patience_seconds: float
    ) -> AsyncIterator[None]:
        turn = None
        try:
            if not self.take(team_id, size_bytes):
                turn = asyncio.get_running_loop().create_future()
                self._waiting[turn] = (team_id, size_bytes)
                await asyncio.wait([turn], timeout=patience_seconds)
                if not turn.done():
                    raise overloaded()
            yield
        finally:
            if turn is None or turn.done():
                self.give_back(team_id, size_bytes)
            else:
                del self._waiting[turn]
